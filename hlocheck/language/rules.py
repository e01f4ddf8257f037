"""Builds one rule from the statements of its block."""

import re
from dataclasses import dataclass
from functools import cached_property

from hlocheck.errors import InputError, Place, suggest
from hlocheck.ir.rule import Rule
from hlocheck.ir.types import COMPLEX_OF_OWN, GENERIC, GROUPS, PRED, ElementType
from hlocheck.language import fields
from hlocheck.language.blocks import Form, Statement
from hlocheck.language.infer import Inference, Slot, Typed
from hlocheck.language.source import Span
from hlocheck.language.syntax import Parsed, Syntax, parse_syntax
from hlocheck.language.tensor_calls import attributes_in
from hlocheck.language.tokens import CONSTANTS
from hlocheck.language.typecheck import check_shapes, check_types
from hlocheck.semantics.tensors.sizes import symbols_in, symbols_of_shape


@dataclass(frozen=True)
class Overrides:
    """`--type` replaces each rule's types, and `--when` narrows its precondition."""

    types: tuple[ElementType, ...] = ()
    when: Parsed | None = None


class _Block:
    def __init__(self, statements: list[Statement]) -> None:
        self.statements = statements
        self.place = statements[0].whole.place()

    def of_form(self, form: Form) -> list[Statement]:
        return [statement for statement in self.statements if statement.form is form]

    @cached_property
    def fields(self) -> dict[str, Span]:
        found: dict[str, Span] = {}
        for statement in self.of_form(Form.FIELD):
            key, place = statement.key, statement.whole.place()
            if key not in fields.FIELDS:
                raise InputError(f"unknown field `{key}`", suggest(key, fields.FIELDS), place)
            if key in found:
                raise InputError(f"the rule has two `{key}:` lines", "join them into one", place)
            if not statement.body.text:
                raise InputError(f"`{key}:` is empty", "fill it in, or leave the line out", place)
            found[key] = statement.body
        return found

    def field(self, key: str) -> Span:
        return self.fields.get(key) or self.statements[0].whole.part(0, 0)

    def name(self) -> str | None:
        for header in self.of_form(Form.HEADER):
            name = header.body.text.removesuffix(":").rstrip()
            if not re.fullmatch(r"\S+", name):
                raise InputError("a rule's name is one word", "write `rule my_name`", header.body.place())
            return name
        return None

    def rewrite(self) -> Parsed:
        rewrites = [parse_syntax(statement.body, "rewrite") for statement in self.of_form(Form.REWRITE)]
        if not rewrites:
            raise InputError("the rule has no rewrite", "add a line `LEFT => RIGHT`", self.place)
        if len(rewrites) > 1:
            hint = "start the next one with `rule NAME`"
            raise InputError("the rule has a second rewrite", hint, rewrites[1].span.place())
        return rewrites[0]

    def lets(self) -> dict[str, Parsed]:
        lets: dict[str, Parsed] = {}
        used: set[str] = set()
        for statement in self.of_form(Form.LET):
            place = statement.body.place()
            match = re.match(r"([A-Za-z_][A-Za-z0-9_]*)\s*=(?![=>])", statement.body.text)
            if not match or match[1].lower() in (*CONSTANTS, "and", "or", "not"):
                raise InputError("expected a name and its definition", "write `let mask = C - 1`", place)
            definition = parse_syntax(statement.body.part(match.end()))
            used |= {each.text for each in definition.syntax.walk() if each.form == "name"}
            if match[1] in lets or match[1] in used:
                problem = "defined twice" if match[1] in lets else "used before it is defined"
                raise InputError(f"`{match[1]}` is {problem}", "give it another name", place)
            lets[match[1]] = definition
        return lets


def _require_bound(name: str, bound: set[str], where: str, place: Place) -> None:
    if name not in bound:
        other_case = next((each for each in sorted(bound) if each.lower() == name.lower()), None)
        hint = f"the left side has {', '.join(sorted(bound)) or 'no variable'}"
        if other_case:
            hint = f"letter case matters in variables: did you mean `{other_case}`?"
        raise InputError(f"`{name}` is {where}, but not on the left side", hint, place)


def _bound_expression(
    inference: Inference, parsed: Parsed, where: str, syntax: Syntax | None = None
) -> Typed:
    bound, start = set(inference.variables), len(inference.terms)
    expression = inference.expression(parsed, syntax)
    for term in inference.terms[start:]:
        if term.op == "var" and term.syntax.text not in bound:
            _require_bound(term.syntax.text, bound, where, term.place)
    return expression


def _types_to_check(inference: Inference, named: tuple[ElementType, ...]) -> tuple[ElementType, ...]:
    """A rule in which nothing has the rule's own type is checked once, at a type that it does have."""
    present = [term.slot.type for term in inference.terms]
    if any(each in present for each in GENERIC):
        return named or GROUPS["float"]
    shared = [type_ for type_ in named if type_ in present]
    return ((*shared, *(type_ for type_ in present if type_ is not PRED), PRED)[0],)


def _refuse_overruled_types(inference: Inference, named: ElementType) -> None:
    """Reports an undeclared variable whose inferred type leaves the rule none of the types in `types:`."""
    for term in inference.terms:
        name, type_ = term.syntax.text, term.slot.type
        if term.op == "var" and name not in inference.declared:
            message = f"`{name}` is used as {type_}, and nothing in the rule is {named}"
            raise InputError(message, f"check its uses, or write `types: {type_}`", term.place)


def _inference(
    declared: dict[str, fields.Declaration],
    lets: dict[str, Parsed],
    expressions: list[Parsed],
    types: tuple[ElementType, ...],
) -> Inference:
    everything = [*expressions, *lets.values()]
    symbols = {name for each in declared.values() for name in symbols_of_shape(each.shape)}
    symbols.update(*(symbols_in(each) for parsed in everything for each in attributes_in(parsed, lets)))
    for name in sorted(symbols & set(declared)):
        raise InputError(f"`{name}` is both a variable and a size", "rename one", declared[name].place)
    names_complex = any(
        re.search(r"(?i)\b(c64|c128|complex|complex_t|i?r?fft)\b", each.span.text) for each in everything
    )
    has_complex = any(
        each.is_complex or each is COMPLEX_OF_OWN
        for each in (*types, *(each.type for each in declared.values()))
    )
    return Inference(declared, lets, symbols, has_complex or names_complex)


def build_rule(statements: list[Statement], default_name: str, overrides: Overrides) -> Rule:
    block = _Block(statements)
    name = block.name() or default_name
    lets = block.lets()
    declared = fields.read_vars(block.field("vars"), lets)
    const = fields.read_names(block.field("const"))
    broadcast = fields.read_names(block.field("broadcast"))
    named_types = fields.read_types(block.fields["types"]) if "types" in block.fields else ()
    named_types = overrides.types or named_types
    rewrite = block.rewrite()
    conditions = [parse_syntax(block.fields["when"])] if "when" in block.fields else []
    conditions += [overrides.when] if overrides.when else []
    inference = _inference(declared, lets, [rewrite, *conditions], named_types)
    lhs = inference.expression(rewrite, rewrite.syntax.operands[0])
    rhs = _bound_expression(inference, rewrite, "on the right side", rewrite.syntax.operands[1])
    bound = set(inference.variables)
    for each, declaration in declared.items():
        _require_bound(each, bound, "in `vars:`", declaration.place)
    for key, names in (("const", const), ("broadcast", broadcast)):
        for each, place in names.items():
            _require_bound(each, bound, f"in `{key}:`", place)

    when = None
    for parsed in conditions:
        condition = _bound_expression(inference, parsed, "in the precondition")
        inference.unify(Slot(PRED), condition, "a precondition")
        when = Typed("and", condition.slot, parsed.syntax, parsed, (when, condition)) if when else condition
    # The sides may otherwise differ in type, which the verifier reports as a `shape` error.
    if lhs.slot.only_literals or rhs.slot.only_literals:
        inference.unify(lhs.slot, rhs, "the rule")

    inference.settle(is_complex=bool(named_types) and all(each.is_complex for each in named_types))
    types = _types_to_check(inference, named_types)
    for type_ in types:
        check_types(inference, type_, PRED in named_types)
    if named_types and types[0] not in named_types:
        _refuse_overruled_types(inference, named_types[0])
    rule = Rule(
        name=name,
        lhs=lhs.to_node(),
        rhs=rhs.to_node(),
        when=when.to_node() if when else None,
        types=types,
        const=tuple(const),
        requires=fields.read_requires(block.field("requires")),
        backends=fields.read_backends(block.field("backends")),
        allow=fields.read_kinds(block.field("allow")),
        expect=fields.read_expectations(block.field("expect")),
        source=block.field("source").text or None,
        place=block.place,
        when_place=conditions[-1].span.place() if conditions else None,
        broadcast=tuple(broadcast),
        unread=block.field("unread").text or None,
    )
    check_shapes(rule, inference)
    return rule
