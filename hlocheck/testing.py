"""For users' own tests."""

import math
from collections.abc import Callable
from typing import Any, Protocol, cast

from hlocheck.api import explain_within

__all__ = ["assert_jit_agrees"]


class _Assertion(Protocol):
    def __call__(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None: ...

    def within(self, *, rtol: float = 0, atol: float = 0) -> "_Assertion": ...


def _within(*, rtol: float = 0, atol: float = 0) -> _Assertion:
    """Returns the assertion that also lets a finite element be off by `atol + rtol * abs(expected)`."""
    if not (0 <= rtol < math.inf and 0 <= atol < math.inf):
        raise ValueError("`rtol` and `atol` must be finite, and not negative")

    def assert_jit_agrees(fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None:
        """Fails, with the explanation, if `jit` changes `fn(*args, **kwargs)` by more than rounding.

        It also fails if an op is wrong with and without `jit`. Every keyword goes to `fn`, so a tolerance is
        given as `assert_jit_agrees.within(rtol=..., atol=...)(fn, *args)`.
        """
        __tracebackhide__ = True  # for pytest
        explanation = explain_within(fn, args, kwargs, rtol, atol, minds_rounding=False)
        if explanation.wrong_without_jit or (explanation.differs and not explanation.only_rounding):
            raise AssertionError(str(explanation))

    assert_jit_agrees.__qualname__ = assert_jit_agrees.__name__  # so that pickle finds the public one
    vars(assert_jit_agrees)["within"] = _within
    return cast(_Assertion, assert_jit_agrees)


assert_jit_agrees = _within()
