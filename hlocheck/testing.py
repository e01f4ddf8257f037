"""For users' own tests."""

from collections.abc import Callable
from typing import Any

from hlocheck.api import explain

__all__ = ["assert_jit_agrees"]


def assert_jit_agrees(fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None:
    """Fails, with the explanation, if `jit` changes `fn(*args, **kwargs)` by more than rounding."""
    __tracebackhide__ = True  # for pytest
    explanation = explain(fn, *args, **kwargs)
    if explanation.differs and not explanation.only_rounding:
        raise AssertionError(str(explanation))
