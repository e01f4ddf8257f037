"""For users' own tests."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hlocheck.api import explain_within

__all__ = ["assert_jit_agrees"]


@dataclass(frozen=True)
class _Assertion:
    """Fails, with the explanation, if `jit` changes `fn(*args, **kwargs)` by more than rounding.

    It also fails if an op is wrong with and without `jit`. Every keyword goes to `fn`.
    """

    rtol: float = 0
    atol: float = 0

    def within(self, *, rtol: float = 0, atol: float = 0) -> "_Assertion":
        """Returns the assertion that also lets a finite element be off by `atol + rtol * abs(expected)`."""
        if not (0 <= rtol < math.inf and 0 <= atol < math.inf):
            raise ValueError("`rtol` and `atol` must be finite, and not negative")
        return _Assertion(rtol, atol)

    def __call__(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None:
        __tracebackhide__ = True  # for pytest
        explanation = explain_within(fn, args, kwargs, self.rtol, self.atol, minds_rounding=False)
        if explanation.wrong_without_jit or (explanation.differs and not explanation.only_rounding):
            raise AssertionError(str(explanation))


assert_jit_agrees = _Assertion()
