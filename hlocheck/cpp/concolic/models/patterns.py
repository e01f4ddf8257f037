"""Models of the patterns of `xla::match`."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from hlocheck.cpp.concolic.graph.opcodes import ARITIES, DIRECTIONS, opcode_named
from hlocheck.cpp.concolic.machine.containers import Range
from hlocheck.cpp.concolic.machine.expressions import Callback
from hlocheck.cpp.concolic.machine.operators import binary, concrete, decided, equal, run_ahead
from hlocheck.cpp.concolic.machine.registry import CLASSES, FUNCTION_FAMILIES, Model, function, queries
from hlocheck.cpp.concolic.machine.values import (
    Lazy,
    Opaque,
    Pointer,
    Unsigned,
    Value,
    pointer_to,
    read,
    snapshot,
)
from hlocheck.cpp.concolic.machine.world import NeedsFork, world
from hlocheck.cpp.concolic.models.instructions import Instruction, has_changes, is_op, known_users, user_count
from hlocheck.cpp.concolic.models.literals import is_all
from hlocheck.cpp.concolic.models.shape_functions import compatible, is_effective_scalar, is_scalar
from hlocheck.cpp.concolic.models.shapes import Shape, are_alike


@dataclass
class Matching:
    """One call of `Match`. If it `insists`, only the inputs for which it succeeds are followed."""

    insists: bool = False
    captures: list[tuple[Pointer, Any]] = field(default_factory=list)


Test = Callable[[Any, Matching], Any]


@dataclass(frozen=True, eq=False)
class Pattern(Value):
    """Matches an instruction or a shape. `origin` is the statement that made it.

    Patterns with one `key` match alike. It is None if matching may run code. No opcode but
    its `opcodes` can match.
    """

    tests: tuple[Test, ...]
    capture: Pointer | None = None
    origin: int = 0
    key: Hashable = None
    opcodes: tuple[str, ...] = ()

    def matches(self, subject: Any, matching: Matching) -> bool:
        count = len(captures := matching.captures)
        subject = subject.actual if isinstance(subject, Instruction) else subject
        if subject is None or not all(decided(test(subject, matching)) for test in self.tests):
            del captures[count:]
            return False
        if self.capture:
            captures.append((self.capture, pointer_to(subject) if isinstance(subject, Shape) else subject))
        return True

    def is_known_to_match(self, subject: Any) -> bool | None:
        """None means that the answer needs a fork."""
        try:
            return bool(run_ahead(lambda: self.matches(subject, Matching()))[0])
        except NeedsFork:
            return None

    def testing(self, test: Test) -> "Pattern":
        return replace(self, tests=(*self.tests, test))

    def where(self, test: Callable[[Any], Any]) -> "Pattern":
        return self.testing(lambda subject, _: test(subject))

    def snapshot(self) -> Hashable:
        return Pattern, self.origin


def _keyed(name: str, make: Callable[..., Pattern], *arguments: Any) -> Pattern:
    keys = [x.key if isinstance(x, Pattern) else snapshot(x) for x in arguments]
    is_plain = None not in keys and not any(isinstance(x, Callback | Opaque | Range) for x in arguments)
    return replace(make(*arguments), key=(name, *keys) if is_plain else None)


def _coarsely(subject: Instruction, pattern: Pattern) -> Matching | None:
    """A deep pattern can fail in many ways. They are followed as one path, for which this gives None."""
    if pattern.opcodes and not is_op(subject, pattern.opcodes):
        return None
    if (answer := pattern.is_known_to_match(subject)) is not None:
        return Matching() if answer else None
    succeeds = world.choose(("matches", subject.actual.name, pattern.key), lambda: (False, True))
    return Matching(insists=True) if succeeds else None


@function("Match")
def _match(subject: Any, pattern: Pattern) -> bool:
    """Nothing is captured unless the whole pattern matches."""
    subject = read(subject.target()) if isinstance(subject, Pointer) else subject
    is_input = isinstance(subject, Instruction) and subject.name and "made" not in world.objects
    is_coarse = world.limits.is_coarse and pattern.key and is_input and not has_changes()
    if not (matching := _coarsely(subject, pattern) if is_coarse else Matching()):
        return False
    matches = pattern.matches(subject, matching)
    world.assume(matches or not matching.insists)
    for pointer, value in matching.captures:
        pointer.place.set(value)
    return matches


def _is(value: Any, wanted: Any, matching: Matching) -> Any:
    if matching.insists and isinstance(value, Lazy) and isinstance(wanted, str | int):
        value.insist((wanted,))
    return equal(value, wanted)


def _operand(slot: Any, pattern: Pattern) -> Test:
    return lambda x, matching: (
        decided(binary("<", slot, x.arity)) and pattern.matches(x.operand(slot), matching)
    )


def _any_of(patterns: Sequence[Pattern], subject: Any, matching: Matching) -> bool:
    if not matching.insists or not isinstance(subject, Instruction):
        attempt = Matching(False, matching.captures)
        return any(each.matches(subject, attempt) for each in patterns)
    viable = []
    for each in patterns:
        answer = each.is_known_to_match(subject)
        viable += [each] * (answer is not False)
        if answer:
            break
    keys = [each.key for each in patterns]
    chosen = world.choose(("matches by", subject.name, *keys), lambda: [*map(patterns.index, viable)])
    return patterns[chosen].matches(subject, matching)


def _in_any_order(a: Pattern, b: Pattern) -> Test:
    orders = [Pattern((_operand(at, a), _operand(1 - at, b)), key=(at, a.key, b.key)) for at in range(2)]
    return lambda x, matching: decided(_is(x.arity, 2, matching)) and _any_of(orders, x, matching)


def _has_one_use(instruction: Instruction) -> bool:
    if user_count(instruction) != 1:
        return False
    slots = (x for user in known_users(instruction) for x in user.operands.items if x.actual is instruction)
    return len(list(slots)) <= 1


def _is_constant(is_small: Callable[[Shape], Any], values: tuple[Any, ...], instruction: Instruction) -> Any:
    if not is_op(instruction, ("constant",)) or not decided(is_small(instruction.shape)):
        return False
    numbers = (each.value if isinstance(each, Unsigned) else each for each in values)
    return all(decided(is_all(instruction.attribute("literal"), each)) for each in numbers)


def _having(name: str, opcode: str) -> Callable[[Pattern, Any], Pattern]:
    return lambda p, value: p.testing(
        lambda x, how: _is(x.opcode, opcode, how) and _is(x.attribute(name), value, how)
    )


def _shape(subject: Any) -> Shape:
    return subject if isinstance(subject, Shape) else subject.shape


def _pointed(value: Any) -> Any:
    return read(value.target()) if isinstance(value, Pointer) else value


_METHODS: dict[str, Callable[..., Pattern]] = {
    "WithOpcode": lambda p, opcode: p.where(lambda x: equal(x.opcode, opcode)),
    "WithoutOpcode": lambda p, opcode: p.where(lambda x: binary("!=", x.opcode, opcode)),
    "WithNumOperands": lambda p, count: p.where(lambda x: equal(x.arity, count)),
    "WithOperand": lambda p, slot, inner: p.testing(_operand(slot, inner)),
    "WithBinaryOperandsAnyOrder": lambda p, a, b: p.testing(_in_any_order(a, b)),
    "WithShape": lambda p, inner: p.testing(lambda x, how: inner.matches(x.shape, how)),
    "WithPredicate": lambda p, test: p.where(lambda x: read(test.call([x]))),
    "Is": lambda p, other: p.where(lambda x: equal(x, other)),
    "WithOneUser": lambda p: p.where(lambda x: user_count(x) == 1),
    "WithOneUse": lambda p: p.where(_has_one_use),
    "WithNumUser": lambda p, count: p.where(lambda x: equal(user_count(x), count)),
    "WithComparisonDirection": _having("comparison_direction", "compare"),
    "WithTupleIndex": _having("tuple_index", "get-tuple-element"),
    "WithParameterNum": _having("parameter_number", "parameter"),
    "IsConstant": lambda p: p.where(lambda x: is_op(x, ("constant",))),
    "IsNonConstant": lambda p: p.where(lambda x: not is_op(x, ("constant",))),
    "IsConstantScalar": lambda p, *value: p.where(partial(_is_constant, is_scalar, value)),
    "IsConstantEffectiveScalar": lambda p, *value: p.where(partial(_is_constant, is_effective_scalar, value)),
    "WithElementType": lambda p, type_: p.where(lambda x: equal(_shape(x).type, type_)),
    "IsScalar": lambda p: p.where(is_scalar),
    "IsEffectiveScalar": lambda p: p.where(is_effective_scalar),
    "IsArray IsDenseArray": lambda p: p.where(lambda x: not x.parts),
    "IsTuple": lambda p: p.where(lambda x: bool(x.parts)),
    "WithRank": lambda p, rank: p.where(lambda x: not x.parts and len(x.sizes) == concrete(rank)),
    "EqualTo WithShapeEqualTo": lambda p, other: p.where(lambda x: are_alike(_shape(x), _pointed(other))),
    "CompatibleTo WithShapeCompatibleTo": lambda p, other: p.where(
        lambda x: compatible(_shape(x), _pointed(other))
    ),
}
queries(Pattern, {name: partial(_keyed, name, make) for name, make in _METHODS.items()})
_SHORTHANDS = {
    "NonConstant": "IsNonConstant",
    "ConstantScalar": "IsConstantScalar",
    "ConstantEffectiveScalar": "IsConstantEffectiveScalar",
}
_COMPARISONS = {each.rpartition("::k")[2]: each for each in DIRECTIONS}


def _of_an_op(pattern: Pattern, name: str, arguments: list[Any]) -> Pattern:
    base = name.removesuffix("AnyOrder")
    opcode = "compare" if base in _COMPARISONS else opcode_named(base)
    pattern = replace(pattern, opcodes=(opcode,)).testing(lambda x, how: _is(x.opcode, opcode, how))
    if opcode == "custom-call" and arguments and isinstance(arguments[0], Range):
        arguments, pattern = (
            arguments[1:],
            pattern.where(lambda _: world.guess("the target of a custom call")),
        )
    operands = [each for each in arguments if isinstance(each, Pattern)]
    if base != name:
        pattern = pattern.testing(_in_any_order(*operands))
    elif operands:
        is_counted = len(ARITIES[opcode]) > 1 or opcode == "scatter"
        pattern = _METHODS["WithNumOperands"](pattern, len(operands)) if is_counted else pattern
        pattern = replace(pattern, tests=(*pattern.tests, *(_operand(*each) for each in enumerate(operands))))
    for number in arguments[len(operands) :]:
        pattern = _METHODS[{"parameter": "WithParameterNum", "get-tuple-element": "WithTupleIndex"}[opcode]](
            pattern, number
        )
    return (
        _METHODS["WithComparisonDirection"](pattern, _COMPARISONS[base]) if base in _COMPARISONS else pattern
    )


def _plain_pattern(name: str, *rest: Any) -> Pattern:
    pattern = Pattern((), origin=world.offset)
    if name == "AnyOf":
        opcodes = [each.opcodes for each in rest]
        return replace(pattern, opcodes=sum(opcodes, ()) * all(opcodes)).testing(partial(_any_of, rest))
    if name == "AllOf":
        return pattern.testing(lambda x, how: all(each.matches(x, how) for each in rest))
    if name in _SHORTHANDS:
        return _METHODS[_SHORTHANDS[name]](pattern, *rest)
    return pattern if name in ("Op", "Shape") and not rest else _of_an_op(pattern, name, [*rest])


def _pattern(name: str, *arguments: Any) -> Pattern:
    has_capture = bool(arguments) and isinstance(arguments[0], Pointer)
    pattern = _keyed(name, partial(_plain_pattern, name), *arguments[has_capture:])
    return replace(pattern, capture=arguments[0]) if has_capture else pattern


def _constructor(scope: str, name: str) -> Model | None:
    base = name.removesuffix("AnyOrder")
    is_known = (
        base in ("Op", "Shape", "AnyOf", "AllOf", *_SHORTHANDS, *_COMPARISONS)
        or opcode_named(base) in ARITIES
    )
    return Model(partial(_pattern, name), is_query=True) if scope in ("m", "match") and is_known else None


FUNCTION_FAMILIES.append(_constructor)


class UniqueHloInstruction(Value):
    """Remembers the first instruction that it is shown, and then accepts only that."""

    instruction: Instruction | None = None

    def accepts(self, arguments: list[Any]) -> Any:
        world.forbid_running_ahead()
        self.instruction = self.instruction or read(arguments[0])
        return equal(self.instruction, read(arguments[0]))

    def snapshot(self) -> Hashable:
        return UniqueHloInstruction, self.instruction and self.instruction.snapshot()


CLASSES["UniqueHloInstruction"] = UniqueHloInstruction
queries(
    UniqueHloInstruction,
    {"instr": lambda x: x.instruction, "capture_or_verify_fn": lambda x: Callback(x.accepts, None)},
)
