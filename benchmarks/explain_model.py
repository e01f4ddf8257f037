"""Times `explain` on a small attention model's training loop with one bad line, against one `jit` call."""

import inspect
import time

import jax
import jax.numpy as jnp

import hlocheck

WIDTH, HEADS, WORDS, LAYERS = 32, 4, 50, 2


def normalised(x):
    return (x - x.mean(-1, keepdims=True)) * jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-6)


def layer(weights, x, has_bug):
    q, k, v = (
        (normalised(x) @ weights[each] + weights[f"{each} bias"]).reshape(*x.shape[:2], HEADS, -1)
        for each in "qkv"
    )
    x += jax.nn.dot_product_attention(q, k, v, is_causal=True).reshape(x.shape) @ weights["out"]
    y = jax.nn.gelu(normalised(x) @ weights["up"])
    if has_bug:
        y += 0.01 * jnp.log(jnp.power(y, weights["exponent"]))  # the bad line
    return x + y @ weights["down"]


def set_up(dtype=jnp.float32, has_bug=True):
    """Returns one step of Adam, the loop of three steps, their first state, and the batches."""
    keys = iter(jax.random.split(jax.random.key(0), 8 * LAYERS + 2))
    shapes = {"q": 1, "k": 1, "v": 1, "out": 1, "up": 4}

    def random(*shape):
        return jax.random.normal(next(keys), shape) * shape[0] ** -0.5

    def new_layer():
        plain = {f"{each} bias": jnp.zeros(WIDTH) for each in "qkv"} | {"exponent": jnp.full(4 * WIDTH, 1.5)}
        return (
            {x: random(WIDTH, y * WIDTH) for x, y in shapes.items()}
            | {"down": random(4 * WIDTH, WIDTH)}
            | plain
        )

    def loss(weights, tokens):
        weights = jax.tree.map(lambda each: each.astype(dtype), weights)
        x = weights["words"][tokens]
        for at, each in enumerate(weights["layers"]):
            x = layer(each, x, has_bug and not at)
        scores = jax.nn.log_softmax((normalised(x) @ weights["words"].T).astype(jnp.float32))
        return -jnp.take_along_axis(scores[:, :-1], tokens[:, 1:, None], -1).mean()

    def step(state, tokens):
        weights, means, squares = state
        value, gradients = jax.value_and_grad(loss)(weights, tokens)
        means = jax.tree.map(lambda a, g: 0.9 * a + 0.1 * g, means, gradients)
        squares = jax.tree.map(lambda a, g: 0.999 * a + 0.001 * g * g, squares, gradients)
        weights = jax.tree.map(lambda w, a, b: w - 1e-3 * a / (jnp.sqrt(b) + 1e-8), weights, means, squares)
        return (weights, means, squares), value

    def train(state, batches):
        return jax.lax.scan(step, state, batches)

    weights = {"words": random(WORDS, WIDTH), "layers": [new_layer() for _ in range(LAYERS)]}
    zeros = jax.tree.map(jnp.zeros_like, weights)
    return step, train, (weights, zeros, zeros), jax.random.randint(next(keys), (3, 4, 16), 0, WORDS)


def main() -> None:
    _, train, state, batches = set_up()
    start = time.perf_counter()
    jax.block_until_ready(jax.jit(train)(state, batches))
    once = time.perf_counter() - start
    jax.clear_caches()
    start = time.perf_counter()
    explanation = hlocheck.explain(train, state, batches)
    seconds = time.perf_counter() - start
    assert explanation.python and explanation.python.text in inspect.getsource(layer)
    print(f"blamed: {explanation.compiler_pass}, at `{explanation.python.text}`")
    print(f"jit: {once:.1f} s; explain: {seconds:.1f} s, which is {seconds / once:.1f} times as long")


if __name__ == "__main__":
    main()
