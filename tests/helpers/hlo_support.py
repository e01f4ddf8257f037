"""Modules of HLO text for the tests of `check`."""

import jax
import jax.numpy as jnp
import numpy as np

from hlocheck.commands.check.modules import check_modules
from hlocheck.options import Options
from hlocheck.xla.hlo.sources import ModuleText, Pair


def module(body, shape="f32[64]", helpers=""):
    """`@` stands for the shape, and `x` is the first parameter."""
    lines = "".join(f"  {each.strip()}\n" for each in body.split(";"))
    return f"HloModule m\n{helpers}\nENTRY main {{\n  x = @ parameter(0)\n{lines}}}\n".replace("@", shape)


def checked(before, after, **options):
    """In this process, so that a failure shows its traceback."""
    texts = ModuleText(before, "before"), ModuleText(after, "after")
    return list(check_modules(Pair(*texts), Options(**{"timeout": 10, **options})))[-1]


def perceptron(weights, x):
    for w, b in weights:
        h = x @ w + b
        x = jnp.tanh((h - h.mean(-1, keepdims=True)) / jnp.sqrt(h.var(-1, keepdims=True) + 1e-5))
    return jax.nn.softmax(x)


def perceptron_inputs(size):
    random = np.random.default_rng(0)
    w, b, x = (random.normal(size=each).astype("float32") for each in ((size, size), size, (size // 2, size)))
    return [(w, b), (w.T, -b)], x
