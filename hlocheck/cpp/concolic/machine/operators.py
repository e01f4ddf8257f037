"""C++'s operators and conversions on numbers, and the merging of branches that only compute scalars."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from hlocheck.cpp.concolic.machine.values import COMPARISONS, Lazy, Opaque, Place, Unsigned, Value
from hlocheck.cpp.concolic.machine.world import Crash, NeedsFork, NotRead, world
from hlocheck.semantics.tensors.algebra import (
    Condition,
    Integer,
    Polynomial,
    Truth,
    both,
    choose,
    either,
    negated,
)

_PLAIN: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "==": operator.eq, "!=": operator.ne,
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip
_BITWISE = {
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": operator.lshift,
    ">>": operator.rshift,
}
_MOST_VALUES_TO_TRY = 8
REAL = Opaque("floating-point arithmetic on sizes or constants")


def truth(value: Any) -> Truth:
    if type(value) is bool or isinstance(value, Condition):
        return value
    if isinstance(value, Value):
        return value.truth()
    if isinstance(value, str):
        raise NotRead("it tests an enumerator as a number")
    return value is not None and value != 0


def decided(value: Any) -> bool:
    return value if type(value) is bool else world.holds(truth(value))


def integer(value: Any) -> Integer:
    if type(value) is int or type(value) is Polynomial:
        return value
    if type(value) is bool or isinstance(value, Condition):
        return choose(value, 1, 0)
    if isinstance(value, Value):
        return value.integer()
    if isinstance(value, float) and abs(value) < 2**63:
        return int(value)
    raise NotRead(f"it takes `{value}` for an integer")


def concrete(value: Any) -> int:
    """Returns an integer that must be a number, such as an index into a list."""
    if isinstance(whole := integer(value), int):
        return whole
    for each in range(-1, _MOST_VALUES_TO_TRY):
        if world.holds(whole == each):
            return each
    raise NotRead("a size decides the length of a list, or an index into one")


def narrowed(value: Any, bits: int, is_signed: bool) -> Any:
    """Converts to an integer type."""
    if isinstance(value, Opaque):
        return value.derived("to an integer", value, bits, is_signed)
    if bits == 64 and not is_signed:
        if isinstance(value, Unsigned):
            return value
        return Unsigned(whole if world.holds((whole := integer(value)) >= 0) else whole + (1 << 64))
    whole, least = integer(value), -(1 << bits - 1) * is_signed
    if isinstance(whole, int) or not (
        bits == 64 or world.holds(both(whole >= least, whole < least + (1 << bits)))
    ):
        return (whole - least) % (1 << bits) + least
    return whole


def real(value: Any, bits: int = 64) -> Any:
    """Converts to a floating-point type."""
    if isinstance(value, Value) and not isinstance(value, Unsigned | Lazy):
        return value if bits == 64 else REAL.derived("32 bits", value)
    number = (
        value.value if isinstance(value, Unsigned) else value if isinstance(value, float) else integer(value)
    )
    if isinstance(number, Polynomial):
        return REAL.derived(f"{bits} bits", number)
    return float(number if bits == 64 else np.float32(number))


def _quotient(a: Integer, b: Integer) -> Integer:
    world.require(b != 0, "it divides by zero")
    sign, divisor = (1, b) if world.holds(b > 0) else (-1, -b)
    return sign * (a // divisor if world.holds(a >= 0) else -(-a // divisor))


def _on_integers(name: str, a: Integer, b: Integer) -> Any:
    if name in _PLAIN:
        return _PLAIN[name](a, b)
    if name in "/%":
        return _quotient(a, b) if name == "/" else a - b * _quotient(a, b)
    if name in ("<<", ">>"):
        world.require(0 <= (count := concrete(b)) < 64, "it shifts by more than the width")
        return a * (1 << count) if name == "<<" else a // (1 << count)
    if isinstance(a, Polynomial) or isinstance(b, Polynomial):
        raise NotRead(f"`{name}` is not modelled for sizes")
    return _BITWISE[name](a, b)


def _on_unsigned(name: str, a: Any, b: Any) -> Any:
    result = _on_integers(name, narrowed(a, 64, False).value, narrowed(b, 64, False).value)
    if name in COMPARISONS:
        return result
    return Unsigned(result % (1 << 64)) if isinstance(result, int) else narrowed(result, 64, False)


def _on_reals(name: str, a: Any, b: Any) -> Any:
    if not isinstance(a, float) or not isinstance(b, float):
        result = REAL.derived(name, a, b)
        return result.truth() if name in COMPARISONS else result
    if name == "/":
        return a / b if b else a * math.copysign(math.inf, b)
    return _PLAIN[name](a, b)


def _is_truth(value: Any) -> bool:
    return type(value) is bool or isinstance(value, Condition)


def equal(a: Any, b: Any) -> Truth:
    if type(a) is int and type(b) is int:
        return a == b
    # A container decides first, since it may hold the other value.
    for first, second in sorted(((a, b), (b, a)), key=lambda pair: not hasattr(pair[0], "is_empty")):
        if isinstance(first, Value) and not isinstance(first, Unsigned):
            is_number = isinstance(first, Lazy) and isinstance(second, Unsigned | Polynomial | Condition)
            return equal(first.value(), second) if is_number else first.equals(second)  # type: ignore[attr-defined]
    if isinstance(a, str) or isinstance(b, str):
        if not (isinstance(a, str) and isinstance(b, str)) or a.rpartition("::")[0] != b.rpartition("::")[0]:
            raise NotRead(f"it compares `{a}` with `{b}`")
        return a == b
    if a is None or b is None:
        return a is b
    return _on_numbers("==", a, b)


def _on_numbers(name: str, a: Any, b: Any) -> Any:
    if isinstance(a, float) or isinstance(b, float):
        return _on_reals(name, real(a), real(b))
    if isinstance(a, Unsigned) or (isinstance(b, Unsigned) and name not in ("<<", ">>")):
        return _on_unsigned(name, a, b)
    if name in "&|" and _is_truth(a) and _is_truth(b):
        return (both if name == "&" else either)(a, b)
    result = _on_integers(name, integer(a), integer(b))
    if type(result) is int and not -(1 << 63) <= result < 1 << 63:
        raise Crash("a signed integer overflows")
    return result


def binary(name: str, a: Any, b: Any) -> Any:
    if name == "==":
        return equal(a, b)
    if name == "!=":
        return negated(equal(a, b))
    for first, second, is_right in ((a, b, False), (b, a, True)):
        if isinstance(first, Value) and not isinstance(first, Unsigned | Lazy):
            return first.binary(name, second, is_right)
    return _on_numbers(name, a, b)


def merged(condition: Truth, if_true: Any, if_false: Any) -> Any:
    """Raises NeedsFork unless the two values are scalars of one kind."""
    if if_true is if_false:
        return if_true
    if _is_truth(if_true) and _is_truth(if_false):
        return either(both(condition, if_true), both(negated(condition), if_false))
    if {type(if_true), type(if_false)} <= {int, Polynomial}:
        return choose(condition, if_true, if_false)
    raise NeedsFork


def run_ahead(code: Callable[[], Any]) -> tuple[Any, dict[Place, Any]]:
    """Runs code whose condition is still open, and takes its writes back.

    Returns its result and those writes.

    Raises NeedsFork if it forks, fails, or changes more than scalars.
    """
    outer, epoch, offset, depth = world.undo, world.epoch, world.offset, len(world.calls)
    world.steps += 1
    world.undo, world.epoch = (olds := dict[Place, Any]()), world.steps
    try:
        return code(), {place: place.peek() for place in olds}
    except (Crash, NotRead):
        raise NeedsFork from None
    finally:
        for place, old in olds.items():
            place.put(old)
        world.undo, world.epoch, world.offset = outer, epoch, offset
        del world.calls[depth:]


def branched(condition: Truth, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
    """Runs one of two branches. If they can be merged it runs both, so that paths do not multiply by axis."""
    if isinstance(condition, Condition):
        try:
            (a, first), (b, second) = run_ahead(if_true), run_ahead(if_false)
            result = merged(condition, a, b)
            writes = {
                each: merged(condition, first.get(each, each.peek()), second.get(each, each.peek()))
                for each in (*first, *second)
            }
        except NeedsFork:
            pass
        else:
            for place, value in writes.items():
                place.set(value)
            return result
    return (if_true if world.holds(condition) else if_false)()


def short_circuit(is_and: bool, left: Truth, right: Callable[[], Truth]) -> Truth:
    if isinstance(left, Condition):
        try:
            value, writes = run_ahead(right)
            if not writes:
                return (both if is_and else either)(left, value)
        except NeedsFork:
            pass
    return right() if world.holds(left) == is_and else not is_and
