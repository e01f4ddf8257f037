"""Parses the fields of a rule that are not expressions."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from hlocheck.errors import InputError, Place, suggest
from hlocheck.ir.kinds import Kind, Verdict, read_kind
from hlocheck.ir.node import Node, WrittenShape
from hlocheck.ir.rule import BACKENDS, Expectation
from hlocheck.ir.types import GENERIC, GROUPS, TYPES, ElementType
from hlocheck.language.limits import MAX_RANK, MAX_SIZE
from hlocheck.language.source import Span
from hlocheck.language.syntax import parse_syntax
from hlocheck.language.tensor_calls import Lets, read_size, too_many_dimensions
from hlocheck.semantics.tensors.sizes import SIZE

FIELDS = (
    "source",
    "types",
    "vars",
    "const",
    "broadcast",
    "when",
    "unread",
    "requires",
    "backends",
    "allow",
    "expect",
)

_WORDS = r"[^\s,]+"
_ITEMS = r"[^,]+"
_KINDS = {str(kind): kind for kind in Kind}
_VERDICTS = {str(verdict): verdict for verdict in Verdict}


def read_type(name: str, place: Place | None) -> ElementType:
    """Parses the name of one type. `T` is the rule's own type."""
    for generic in GENERIC:
        if name.lower() == generic.name.lower():
            return generic
    if name.lower() not in TYPES:
        raise InputError(f"unknown type `{name}`", _type_hint(name, list(TYPES)), place)
    return TYPES[name.lower()]


def _type_hint(name: str, choices: list[str]) -> str:
    by_numpy_name = {type_.numpy_name: type_.name for type_ in TYPES.values()}
    if name.lower() in by_numpy_name:
        return f"did you mean `{by_numpy_name[name.lower()]}`?"
    return suggest(name, choices)


def read_types(span: Span) -> tuple[ElementType, ...]:
    types: list[ElementType] = []
    for word in span.find_all(_WORDS):
        name = word.text.lower()
        if name not in TYPES and name not in GROUPS:
            raise InputError(f"unknown type `{word.text}`", _type_hint(name, [*TYPES, *GROUPS]), word.place())
        types += GROUPS.get(name) or [TYPES[name]]
    if not types:
        raise InputError("no type is named", "write one, such as `f32`", span.place())
    return tuple(dict.fromkeys(types))


def read_names(span: Span) -> dict[str, Place]:
    return {word.text: word.place() for word in span.find_all(_WORDS)}


@dataclass(frozen=True)
class Declaration:
    type: ElementType
    shape: WrittenShape
    place: Place


def _sizes_in(sizes: Span) -> Iterator[Span]:
    """Splits a list of sizes at its commas, except those inside the round brackets of a formula."""
    start = depth = 0
    for mark in re.finditer(r"[(),]|\Z", sizes.text):
        depth += {"(": 1, ")": -1}.get(mark[0], 0)
        if not mark[0] or (mark[0] == "," and not depth):
            if (size := sizes.part(start, mark.start())).text:
                yield size
            start = mark.end()


def _read_size(text: Span, lets: Lets) -> int | str | Node:
    """Parses one size, which is a number, the name of a symbol, or a formula."""
    if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", text.text) and text.text not in lets:
        return text.text
    parsed = parse_syntax(text, "entry")
    size = read_size(parsed, parsed.syntax, lets)
    if isinstance(size, int) and size < 0:
        raise InputError("this is no size", f"write a whole number from 0 to {MAX_SIZE:,}", text.place())
    return size.label if isinstance(size, Node) and size.op == SIZE else size


def read_vars(span: Span, lets: Lets) -> dict[str, Declaration]:
    declared = {}
    for item in span.find_all(r"(?:\[[^\[\]]*\]|[^,\[]+|\[)++"):
        match = re.fullmatch(r"(\w+)\s*:\s*(\w+)\s*(?:\[([^\]]*)\])?", item.text)
        if not match:
            raise InputError("expected a variable and its type", "write `P: pred, X: T[M, N]`", item.place())
        if match[1] in declared:
            raise InputError(f"`{match[1]}` is declared twice", "keep one", item.place())
        sizes = list(islice(_sizes_in(item.part(*match.span(3))), MAX_RANK + 1)) if match[3] else []
        if len(sizes) > MAX_RANK:
            raise too_many_dimensions(sizes[-1].place())
        shape = tuple(_read_size(each, lets) for each in sizes)
        declared[match[1]] = Declaration(read_type(match[2], item.place(match.start(2))), shape, item.place())
    return declared


def read_requires(span: Span) -> tuple[str, ...]:
    options = []
    for item in span.find_all(_ITEMS):
        match = re.fullmatch(r"(not\s+|!\s*)?(?:enable_)?([a-z_][a-z0-9_]*(?:=[-\w.:]+)?)", item.text.lower())
        if not match:
            hint = "write `fast_math, not minmax_propagate_nan`"
            raise InputError("expected the name of a compiler option", hint, item.place())
        options.append(f"not {match[2]}" if match[1] else match[2])
    return tuple(dict.fromkeys(options))


def read_backends(span: Span) -> tuple[str, ...]:
    named = {word.text.lower(): word for word in span.find_all(_WORDS)}
    for name, word in named.items():
        if name not in BACKENDS and list(named) != ["none"]:
            raise InputError(
                f"unknown back end `{word.text}`", "write `cpu`, `gpu`, both or `none`", word.place()
            )
    return tuple(each for each in BACKENDS if each in named or not named)


def read_kinds(span: Span) -> tuple[Kind, ...]:
    return tuple(dict.fromkeys(read_kind(word.text, word.place()) for word in span.find_all(_WORDS)))


def read_expectations(span: Span) -> tuple[Expectation, ...]:
    expectations = []
    for item in span.find_all(_ITEMS):
        match item.text.lower().split():
            case [word] if word in _VERDICTS:
                expectations.append(Expectation(_VERDICTS[word]))
            case [word] if word in _KINDS:
                expectations.append(Expectation(_KINDS[word]))
            case ["no", word]:
                expectations.append(Expectation(read_kind(word, item.place()), absent=True))
            case [word]:
                hint = suggest(word, [*_VERDICTS, *_KINDS])
                raise InputError(f"`{word}` is no verdict or kind", hint, item.place())
            case _:
                hint = "separate them with commas: `unsound, domain, no value`"
                raise InputError("expected a verdict, `KIND` or `no KIND`", hint, item.place())
    return tuple(expectations)
