"""Parses HLO text as XLA dumps it and as its tests write it. An attribute's value is kept as text."""

import re
from dataclasses import replace
from functools import cache

from hlocheck.errors import InputError
from hlocheck.language.limits import MAX_DEPTH
from hlocheck.language.source import Span
from hlocheck.xla.hlo.limits import MAX_DIMENSION, MAX_INSTRUCTIONS, MAX_RANK
from hlocheck.xla.hlo.syntax import (
    CALLEES,
    TOKEN,
    UNBOUNDED,
    ArrayShape,
    Computation,
    HloShape,
    Instruction,
    Module,
    are_compatible,
)

# The possessive repeats keep a long string from costing memory for each character.
STRING = r"""(?:"[^"\\]*+(?:\\[\s\S][^"\\]*+)*+"|'[^'\\\n]*+(?:\\.[^'\\\n]*+)*+')"""
_NAME = r"%?([A-Za-z_][\w.-]*+)"
_ARRAY = r"([a-z]\w*+)\s*\[([\d\s,<=?]*+)\](?:\s*\{([\d\s,]*+)(?::([^{}]*+))?\})?"
_SHAPE_START = r"(?=\(|b\s*\(|[a-z]\w*+\s*\[)"
_TABLES = r"(?:FileNames|FunctionNames|FileLocations|StackFrames)\b(?!\s*[({])"
_INLINE_COMPUTATION = rf"(?=\{{\s*(?:ROOT\s+)?{_NAME}\s*=)"
# After white space, these continue an attribute's value. A name would start the next instruction.
_MORE_OF_A_VALUE = r"(?=[{\[(<\d-]|T\s*\(|(?:true|false|inf|nan)\b(?![\w.-]|\s*=))"
_CLOSERS = {"{": "}", "(": ")", "[": "]"}


@cache
def _after_space(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\s*+(?:{pattern})")


class _Parser:
    def __init__(self, source: Span) -> None:
        self._source, self._at, self._count = source, 0, 0
        self._computations: dict[str, Computation] = {}
        self._known: dict[str, Instruction] = {}  # the instructions of the current computation, by name
        self._listed: list[Instruction] = []
        self._shapes: dict[str, ArrayShape] = {}
        self._text = re.sub(rf'{STRING}|"|//.*|/\*(?s:.*?)(?:\*/|\Z)', self._without_comment, source.text)

    def _without_comment(self, match: re.Match[str]) -> str:
        if match[0] == '"':
            raise self._error("this string has no end", 'close it with `"`', match.start())
        return " " * len(match[0]) if match[0].startswith("/") else match[0]

    def _take(self, pattern: str) -> re.Match[str] | None:
        match = _after_space(pattern).match(self._text, self._at)
        self._at = match.end() if match else self._at
        return match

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
        """Consumes text up to one of `ends` or a closing bracket, skipping nested brackets and strings."""
        start, closers = self._offset(), list[str]()
        for match in re.compile(rf"{STRING}|[][(){{}}{ends}]|\Z").finditer(self._text, start):
            mark = match[0]
            if mark in _CLOSERS:
                closers.append(_CLOSERS[mark])
                self._check_depth(len(closers))
            elif not closers and not mark.startswith(('"', "'")):
                break
            elif closers and mark == closers[-1]:
                closers.pop()
            elif mark in ("", *_CLOSERS.values()):
                raise self._error(f"`{closers[-1]}` is missing", "check that the brackets pair up", start)
        self._at = match.start()
        return self._text[start : self._at].strip()

    def _value(self) -> str:
        parts = [self._balanced(r",\s")]
        while self._take(_MORE_OF_A_VALUE):
            parts.append(self._balanced(r",\s"))
        return " ".join(parts)

    def _callees(self, depth: int) -> str:
        """Parses an attribute that calls computations, and returns their names. Inline ones are named."""
        if self._take(_INLINE_COMPUTATION):
            computation = self._body(f"inline.{self._at}", self._at, depth + 1)
            self._computations[computation.name] = computation
            return computation.name
        if not self._take(r"\{"):
            return self._expect(_NAME, "a computation", "name one that is defined above")[1]
        self._check_depth(depth)
        names: list[str] = []
        while not self._take(r"\}"):
            if names:
                self._expect(",", "`,` or `}`", "write `{first, second}`")
            names.append(self._callees(depth + 1))
        return f"{{{', '.join(names)}}}"

    def _attributes(self, depth: int = 0) -> dict[str, str]:
        attributes = {}
        while self._take(","):
            start, key = self._offset(), self._expect(r"([\w-]+)\s*=", "an attribute", "write `, index=0`")[1]
            if key in attributes:
                raise self._error(f"the attribute `{key}` is given twice", "keep one", start)
            attributes[key] = self._callees(depth) if key in CALLEES else self._value()
        return attributes

    def _shape(self, depth: int = 0) -> HloShape:
        self._check_depth(depth)
        if self._take(r"b\s*\("):
            buffer = replace(self._array(), is_buffer=True)
            self._expect(r"\)", "`)`", "a buffer is written `b(f32[2])`")
            return buffer
        if not self._take(r"\("):
            return self._array()
        items: list[HloShape] = []
        while not self._take(r"\)"):
            if items:
                self._expect(",", "`,` or `)`", "check the tuple's shape")
            items.append(self._shape(depth + 1))
        return tuple(items)

    def _array(self) -> ArrayShape:
        start, match = self._offset(), self._expect(_ARRAY, "a shape", "write one such as `f32[2,3]`")
        if match[0] in self._shapes:
            return self._shapes[match[0]]
        written = [each.strip() for each in match[2].split(",") if match[2].strip()]
        if len(written) > MAX_RANK:
            raise self._error(f"the rank is past the limit of {MAX_RANK}", "check the shape", start)
        bounds = [each.removeprefix("<=").strip() for each in written]
        if not all(
            each == "?" or (each.isdecimal() and len(each) < 20 and int(each) <= MAX_DIMENSION)
            for each in bounds
        ):
            raise self._error(
                "this is not a valid size", f"write whole numbers up to {MAX_DIMENSION:,}", start
            )
        layout = tuple(map(int, re.findall(r"\d{1,9}", match[3] or "")))
        if layout and sorted(layout) != list(range(len(written))):
            raise self._error("the layout does not fit the rank", "name each dimension once", start)
        sizes = tuple(UNBOUNDED if each == "?" else int(each) for each in bounds)
        dynamic = tuple(axis for axis, each in enumerate(written) if not each.isdecimal())
        shape = ArrayShape(match[1], sizes, layout or None, dynamic, "".join((match[4] or "").split()))
        return self._shapes.setdefault(match[0], shape)

    def _optional_shape(self) -> HloShape | None:
        return self._shape() if self._take(_SHAPE_START) else None

    def _earlier(self, name: str, start: int) -> Instruction:
        if name not in self._known:
            raise self._error(f"`{name}` is not defined", "an operand must stand before its use", start)
        return self._known[name]

    def _added(self, instruction: Instruction) -> Instruction:
        self._count += 1
        if self._count > MAX_INSTRUCTIONS:
            message = f"the module is past the limit of {MAX_INSTRUCTIONS:,} instructions"
            raise self._error(message, "check a smaller part of it", instruction.offset)
        self._listed.append(instruction)
        return instruction

    def _operand(self, depth: int) -> Instruction:
        start, shape = self._offset(), self._optional_shape()
        if self._take(r"(?=[a-z][\w-]*+\s*\()"):
            return self._call(f"inline.{start}", start, shape, depth + 1)
        at, name = self._offset(), self._expect(_NAME, "an operand", "name an earlier instruction")[1]
        operand = self._earlier(name, at)
        while index := self._take(r"#\s*(\d{1,9})"):
            name = f"inline.{index.end()}"
            operand = self._added(
                Instruction(name, at, "get-tuple-element", None, [operand], {"index": index[1]})
            )
        if shape is not None and operand.shape is not None and not are_compatible(shape, operand.shape):
            raise self._error(f"`{name}` is defined with another shape", "make the two agree", start)
        return operand

    def _call(self, name: str, start: int, shape: HloShape | None, depth: int) -> Instruction:
        self._check_depth(depth)
        opcode = self._expect(r"([a-z][a-z0-9-]*+)\s*\(", "an opcode", "write `r = f32[] add(a, b)`")[1]
        # XLA's parser gives these two a token, whatever shape is written.
        instruction = Instruction(
            name, start, opcode, TOKEN if opcode in ("send-done", "after-all") else shape
        )
        if opcode in ("constant", "parameter"):
            instruction.literal = self._balanced("")
        elif not self._take(r"(?=\))"):
            instruction.operands.append(self._operand(depth))
            while self._take(","):
                # XLA's parser skips a shape that is not followed by an operand's name.
                if not self._take(rf"{_ARRAY}\s*(?=,)"):
                    instruction.operands.append(self._operand(depth))
        self._expect(r"\)", "`,` or `)`", "check that the brackets pair up")
        return self._added(instruction)

    def _body(self, name: str, start: int, depth: int) -> Computation:
        self._expect(r"\{", "`{`", "a computation is `name { … }`; is this HLO text?")
        outer, self._known, self._listed = (self._known, self._listed), {}, []
        root = None
        while not (self._known and self._take(r"\}")):
            is_root, at = self._take(r"ROOT(?![\w.-])"), self._offset()
            defined = self._expect(
                rf"{_NAME}\s*=", "an instruction", "write `r = f32[] add(a, b)`, and end with `}`"
            )[1]
            if defined in self._known or (is_root and root):
                problem = "there is a second ROOT" if is_root and root else f"`{defined}` is defined twice"
                raise self._error(problem, "keep one", at)
            instruction = self._call(defined, at, self._optional_shape(), depth)
            instruction.attributes = self._attributes(depth)
            if names := instruction.attributes.get("control-predecessors"):
                instruction.predecessors = tuple(self._earlier(each, at) for each in re.findall(_NAME, names))
            self._known[defined] = instruction
            root = instruction if is_root else root
        computation = Computation(name, start, self._listed, root or instruction)
        self._known, self._listed = outer
        return computation

    def _computation(self) -> Computation:
        start, name = self._offset(), self._expect(_NAME, "a computation", "write `ENTRY main { … }`")[1]
        result = None
        if self._take(r"\("):
            self._balanced("")
            self._expect(r"\)\s*->", "`->`", "a signature is `(a: f32[]) -> f32[]`")
            result = self._shape()
        computation = self._body(name, start, 0)
        given = computation.root.shape
        if result is not None and given is not None and not are_compatible(result, given):
            raise self._error(
                f"the signature of `{name}` and its ROOT differ in shape", "make them agree", start
            )
        self._attributes()  # the only one, `execution_thread`, says where the computation runs
        return computation

    def module(self) -> Module:
        header = self._take(rf"HloModule\s+{_NAME}:?")
        attributes, tables = self._attributes(), dict[str, dict[str, str]]()
        while table := self._take(_TABLES):
            while row := self._take(rf"(\d+)\s+({STRING}|\{{[^{{}}]*\}})"):
                tables.setdefault(table[0].strip(), {})[row[1]] = row[2]
        entry = None
        while not (self._computations and self._take(r"\Z")):
            is_entry, computation = self._take(r"ENTRY(?![\w.-])"), self._computation()
            if computation.name in self._computations or (is_entry and entry):
                twice = f"`{computation.name}` is defined twice"
                problem = "there is a second ENTRY" if is_entry and entry else twice
                raise self._error(problem, "a file holds one module", computation.offset)
            self._computations[computation.name] = computation
            entry = computation if is_entry else entry
        name = header[1] if header else computation.name
        return Module(name, self._source, self._computations, entry or computation, attributes, tables)


def parse_module(text: str, file: str) -> Module:
    return _Parser(Span.whole(text, file)).module()
