"""HLO text as XLA dumps it and as its tests write it: parsed, but with no meaning yet."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import lru_cache

from hlocheck.dsl.limits import MAX_DEPTH, MAX_SIZE
from hlocheck.dsl.source import Span
from hlocheck.errors import InputError, Place

_STRING = r'"(?:[^"\\]|\\.)*"'
_NAME = r"%?([A-Za-z_][\w.-]*)"
_ARRAY = r"([a-z]\w*)\[([\d\s,<=?]*)\](?:\s*\{([\d\s,]*)(:[^{}]*)?\})?"
_TABLES = r"(?:FileNames|FunctionNames|FileLocations|StackFrames)\b(?!\s*[({])"
_CLOSERS = {"{": "}", "(": ")", "[": "]"}


@dataclass(frozen=True)
class ArrayShape:
    """`layout` goes from the minor dimension to the major."""

    type: str
    sizes: tuple[int, ...]
    layout: tuple[int, ...] | None = None
    is_dynamic: bool = False
    is_tiled: bool = False


HloShape = ArrayShape | tuple["HloShape", ...]


@dataclass(eq=False)
class Instruction:
    """`literal` is what a constant or a parameter has in its brackets."""

    name: str
    offset: int
    opcode: str
    shape: HloShape | None
    operands: list[Instruction] = field(default_factory=list)
    attributes: dict[str, str] = field(default_factory=dict)
    literal: str = ""


@dataclass(eq=False)
class Computation:
    name: str
    offset: int
    instructions: list[Instruction]
    root: Instruction


@dataclass(frozen=True)
class Module:
    name: str
    source: Span
    computations: dict[str, Computation]
    entry: Computation

    def place(self, part: Instruction | Computation) -> Place:
        return self.source.place(part.offset)


@lru_cache(4096)
def in_order(computation: Computation) -> list[Instruction]:
    """With those that are written inside others."""
    order: dict[Instruction, None] = {}

    def add(instruction: Instruction) -> None:
        for each in instruction.operands:
            if each not in order:
                add(each)
        order[instruction] = None

    for instruction in computation.instructions:
        add(instruction)
    return list(order)


class _Parser:
    def __init__(self, source: Span) -> None:
        self._source, self._at = source, 0

        def blank(match: re.Match[str]) -> str:
            return match[0] if match[0].startswith('"') else re.sub(r".", " ", match[0])

        self._text = re.sub(rf"{_STRING}|//.*|/\*(?s:.*?)(?:\*/|\Z)", blank, source.text)

    def _take(self, pattern: str) -> re.Match[str] | None:
        match = re.compile(rf"\s*(?:{pattern})").match(self._text, self._at)
        self._at = match.end() if match else self._at
        return match

    def _sees(self, pattern: str) -> bool:
        return bool(self._take(f"(?={pattern})"))

    def _offset(self) -> int:
        self._take("")
        return self._at

    def _error(self, message: str, hint: str, offset: int | None = None) -> InputError:
        at = min(self._offset(), len(self._text.rstrip())) if offset is None else offset
        return InputError(message, hint, self._source.place(at))

    def _expect(self, pattern: str, wanted: str, hint: str) -> re.Match[str]:
        if match := self._take(pattern):
            return match
        found = self._text[self._offset() :][:20].split(maxsplit=1)
        raise self._error(
            f"expected {wanted}, but {f'found `{found[0]}`' if found else 'the file ends'}", hint
        )

    def _check_depth(self, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise self._error(f"this is nested past the limit of {MAX_DEPTH} levels", "check the brackets")

    def _balanced(self, ends: str) -> str:
        """Up to one of `ends` outside all brackets and strings."""
        start, closers = self._offset(), list[str]()
        for match in re.compile(rf"{_STRING}|[][(){{}}]|[{ends}]|\Z").finditer(self._text, start):
            mark = match[0]
            if mark in _CLOSERS:
                closers.append(_CLOSERS[mark])
                self._check_depth(len(closers))
            elif not closers and not mark.startswith('"'):
                break
            elif closers and mark == closers[-1]:
                closers.pop()
            elif mark in ("", *_CLOSERS.values()):
                raise self._error(f"`{closers[-1]}` is missing", "check that the brackets pair up", start)
        self._at = match.start()
        return self._text[start : self._at].strip()

    def _attributes(self) -> dict[str, str]:
        attributes = {}
        while self._take(","):
            key = self._expect(r"([\w-]+)\s*=", "an attribute", "write `, dimensions={0}`")[1]
            attributes[key] = self._balanced(r",\s")
        return attributes

    def _shape(self, depth: int = 0) -> HloShape:
        self._check_depth(depth)
        if self._take(r"\("):
            items: list[HloShape] = []
            while not self._take(r"\)"):
                if items:
                    self._expect(",", "`,` or `)`", "check the tuple's shape")
                items.append(self._shape(depth + 1))
            return tuple(items)
        start, match = self._offset(), self._expect(_ARRAY, "a shape", "write one such as `f32[2,3]`")
        sizes = [
            each.strip().removeprefix("<=").replace("?", "1")
            for each in match[2].split(",")
            if match[2].strip()
        ]
        if not all(each.isdecimal() and len(each) < 12 and int(each) <= MAX_SIZE for each in sizes):
            raise self._error("this is no size", f"write whole numbers up to {MAX_SIZE:,}", start)
        layout = None if match[3] is None else tuple(map(int, re.findall(r"\d{1,9}", match[3])))
        if layout and sorted(layout) != list(range(len(sizes))):
            raise self._error("the layout does not fit the rank", "name each dimension once", start)
        is_dynamic, is_tiled = bool(re.search(r"[<?]", match[2])), "T(" in (match[4] or "")
        return ArrayShape(match[1], tuple(map(int, sizes)), layout or None, is_dynamic, is_tiled)

    def _optional_shape(self) -> HloShape | None:
        return self._shape() if self._sees(r"\(|[a-z]\w*\[") else None

    def _operand(self, known: dict[str, Instruction], depth: int) -> Instruction:
        start, shape = self._offset(), self._optional_shape()
        if self._sees(r"[a-z][\w-]*\("):
            return self._call(f"(nested {start})", start, shape, known, depth + 1)
        start, name = self._offset(), self._expect(_NAME, "an operand", "name an earlier instruction")[1]
        if name not in known:
            raise self._error(f"`{name}` is not defined", "an operand must stand before its use", start)
        operand = known[name]
        while element := self._take(r"#(\d{1,9})"):
            operand = Instruction(name, start, "get-tuple-element", None, [operand], {"index": element[1]})
        return operand

    def _call(
        self, name: str, start: int, shape: HloShape | None, known: dict[str, Instruction], depth: int
    ) -> Instruction:
        self._check_depth(depth)
        opcode = self._expect(r"([a-z][a-z0-9-]*)\s*\(", "an opcode", "write `r = f32[] add(a, b)`")[1]
        instruction = Instruction(name, start, opcode, shape)
        if opcode in ("constant", "parameter"):
            instruction.literal = self._balanced(")")
        elif not self._sees(r"\)"):
            instruction.operands.append(self._operand(known, depth))
            while self._take(","):
                instruction.operands.append(self._operand(known, depth))
        self._expect(r"\)", "`,` or `)`", "check that the brackets pair up")
        return instruction

    def _computation(self) -> Computation:
        start, name = self._offset(), self._expect(_NAME, "a computation", "write `ENTRY main { … }`")[1]
        if self._take(r"\("):
            self._balanced(")")
            self._expect(r"\)\s*->", "`->`", "a signature is `(a: f32[]) -> f32[]`")
            self._shape()
        self._expect(r"\{", "`{`", "a computation is `name { … }`; is this HLO text?")
        known: dict[str, Instruction] = {}
        root = None
        while not (known and self._take(r"\}")):
            is_root, at = self._take(r"ROOT\s"), self._offset()
            defined = self._expect(
                rf"{_NAME}\s*=", "an instruction", "write `r = f32[] add(a, b)`, and end with `}`"
            )[1]
            if defined in known or (is_root and root):
                problem = f"`{defined}` is defined twice" if defined in known else "there is a second ROOT"
                raise self._error(problem, "keep one", at)
            known[defined] = self._call(defined, at, self._optional_shape(), known, 0)
            known[defined].attributes = self._attributes()
            root = known[defined] if is_root else root
        self._attributes()
        return Computation(name, start, list(known.values()), root or list(known.values())[-1])

    def module(self) -> Module:
        header = self._take(rf"HloModule\s+{_NAME}")
        self._attributes()
        while self._take(_TABLES):
            while self._take(rf"\d+\s+(?:{_STRING}|\{{[^{{}}]*\}})"):
                pass
        computations: dict[str, Computation] = {}
        entry = None
        while not (computations and self._sees(r"\Z")):
            is_entry, computation = self._take(r"ENTRY\s"), self._computation()
            if computation.name in computations or (is_entry and entry):
                problem = (
                    "there is a second ENTRY"
                    if is_entry and entry
                    else f"`{computation.name}` is defined twice"
                )
                raise self._error(problem, "a file holds one module", computation.offset)
            computations[computation.name] = computation
            entry = computation if is_entry else entry
        return Module(
            header[1] if header else computation.name, self._source, computations, entry or computation
        )


def parse_module(text: str, file: str) -> Module:
    return _Parser(Span.whole(text, file)).module()
