"""From syntax to nodes: names are resolved, `let`s expanded, and types inferred by unification.

Whatever nothing pins to a type has the rule's own.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from hlocheck.dsl.fields import read_type
from hlocheck.dsl.limits import MAX_DEPTH, MAX_TERMS
from hlocheck.dsl.syntax import Parsed, Syntax, too_large
from hlocheck.errors import InputError, Place, suggest
from hlocheck.ir.node import Attribute, Node, make
from hlocheck.ir.types import OWN, PRED, ElementType
from hlocheck.ops.table import OPS, OPS_BY_SPELLING, Op, Signature

_DIRECTIONS = ("eq", "ne", "lt", "le", "gt", "ge")


@dataclass(eq=False)
class Slot:
    """A type that may not be known yet, shared by all terms that must agree on it."""

    pinned: ElementType | None = None
    holds_variable: bool = False
    merged_into: Slot | None = None

    @property
    def root(self) -> Slot:
        slot = self
        while slot.merged_into:
            slot = slot.merged_into
        return slot

    @property
    def type(self) -> ElementType:
        return self.root.pinned or OWN

    @property
    def only_literals(self) -> bool:
        return not self.root.pinned and not self.root.holds_variable


@dataclass(eq=False)
class Typed:
    """One use of an op, a variable or a literal, at its place in the text."""

    op: str
    slot: Slot
    syntax: Syntax
    parsed: Parsed
    operands: tuple[Typed, ...] = ()
    attributes: tuple[Attribute, ...] = ()

    @property
    def place(self) -> Place:
        return self.parsed.place(self.syntax)

    def to_node(self) -> Node:
        return make(self.op, self.slot.type, tuple(each.to_node() for each in self.operands), self.attributes)


@dataclass
class Inference:
    declared: dict[str, ElementType]
    lets: dict[str, Parsed]
    variables: dict[str, Slot] = field(default_factory=dict)
    terms: list[Typed] = field(default_factory=list)
    # Pairs that agree only if the rule's own type is the named one.
    own_type_must_be: list[tuple[ElementType, Typed]] = field(default_factory=list)

    def expression(self, parsed: Parsed, syntax: Syntax | None = None, depth: int = 0) -> Typed:
        syntax = syntax or parsed.syntax
        if len(self.terms) > MAX_TERMS:
            raise too_large(parsed.place(syntax))
        if depth > MAX_DEPTH:
            message = (
                f"with its `let`s expanded, the expression is nested past the limit of {MAX_DEPTH} levels"
            )
            raise InputError(message, "check a smaller part of it", parsed.place(syntax))
        if syntax.form == "name" and syntax.text in self.lets:
            definition = self.lets[syntax.text]
            return self.expression(definition, None, depth + (definition.syntax.form == "name"))
        if syntax.form == "call":
            term = self._call(parsed, syntax, depth)
        elif syntax.form == "name":
            fresh = Slot(self.declared.get(syntax.text), holds_variable=True)
            term = Typed(
                "var", self.variables.setdefault(syntax.text, fresh), syntax, parsed, (), (syntax.text,)
            )
        else:
            slot = Slot(PRED if syntax.text in ("true", "false") else None)
            term = Typed("const", slot, syntax, parsed, (), (syntax.text,))
        self.terms.append(term)
        return term

    def unify(self, slot: Slot, term: Typed, user: str) -> None:
        wanted, given = slot.root, term.slot.root
        if wanted is given:
            return
        if wanted.pinned and given.pinned and wanted.pinned is not given.pinned:
            if OWN in (wanted.pinned, given.pinned):
                self.own_type_must_be.append((given.pinned if wanted.pinned is OWN else wanted.pinned, term))
                return
            message = f"{user} needs {wanted.pinned} here, but this is {given.pinned}"
            hint = "write a comparison" if wanted.pinned is PRED else f"write `convert(…, {wanted.pinned})`"
            raise InputError(message, hint, term.place)
        # The side with a variable stays the root, which keeps chains short.
        root, other = (
            (given, wanted) if given.holds_variable and not wanted.holds_variable else (wanted, given)
        )
        root.pinned = root.pinned or other.pinned
        other.merged_into = root

    def _call(self, parsed: Parsed, syntax: Syntax, depth: int) -> Typed:
        op, arguments = _resolve(parsed, syntax)
        operands = tuple(self.expression(parsed, argument, depth + 1) for argument in arguments[: op.arity])
        attributes = tuple(
            _attribute(parsed, argument, name)
            for name, argument in zip(op.attributes, arguments[op.arity :], strict=False)
        )
        user = f"`{op.symbol or op.name}`"
        if op.signature is Signature.CONVERT:
            target = arguments[-1]
            if target.form != "name":
                raise InputError(f"the last argument of {user} is a type", _usage(op), parsed.place(target))
            slot = Slot(read_type(target.text, parsed.place(target)))
            return Typed(op.name, slot, syntax, parsed, operands)
        first, *rest = operands
        if op.signature is Signature.SELECT:
            self.unify(Slot(PRED), first, user)
            first, *rest = rest
        for operand in rest:
            self.unify(first.slot, operand, user)
        slot = Slot(PRED) if op.signature is Signature.TEST else first.slot
        return Typed(op.name, slot, syntax, parsed, operands, attributes)


def _usage(op: Op) -> str:
    return f"write `{signature_of(op)}`"


def signature_of(op: Op) -> str:
    target = ["TYPE"] if op.signature is Signature.CONVERT else []
    return f"{op.name}({', '.join([*op.parameters.split(), *op.attributes, *target])})"


def _resolve(parsed: Parsed, syntax: Syntax) -> tuple[Op, tuple[Syntax, ...]]:
    arguments = syntax.operands
    if syntax.text == "compare":
        words = [argument.text.lower() for argument in arguments[2:]]
        if not words or words[0] not in _DIRECTIONS or words[1:] not in ([], ["totalorder"]):
            hint = "write `compare(A, B, LT)` or `compare(A, B, LT, TOTALORDER)`"
            raise InputError("`compare` takes two operands and a direction", hint, parsed.place(syntax))
        return OPS[words[0] + "_total_order" * len(words[1:])], arguments[:2]
    op = OPS_BY_SPELLING.get("pow" if syntax.text == "^" else syntax.text)
    if op is None:
        hint = suggest(syntax.text, [*OPS_BY_SPELLING, "compare"], "docs/language.md lists the ops")
        raise InputError(f"unknown op `{syntax.token}`", hint, parsed.place(syntax))
    expected = op.arity + len(op.attributes) + (op.signature is Signature.CONVERT)
    if len(arguments) != expected:
        message = f"`{syntax.token}` takes {expected} argument{'s' * (expected > 1)}, not {len(arguments)}"
        raise InputError(message, _usage(op), parsed.place(syntax))
    return op, arguments


def _attribute(parsed: Parsed, syntax: Syntax, name: str) -> int:
    least = int(name == "exponent_bits")
    if not (syntax.text.isdecimal() and least <= int(syntax.text) < 2**31):
        message = f"`{name}` must be a whole number, {least} or more"
        raise InputError(message, "f16 is `reduce_precision(A, 5, 10)`", parsed.place(syntax))
    return int(syntax.text)
