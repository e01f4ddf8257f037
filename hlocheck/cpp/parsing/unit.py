"""Indexes the functions, definitions and sites of a C++ file."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from operator import attrgetter, itemgetter

from tree_sitter import Parser, Point, Range

from hlocheck.cpp.parsing.limits import first_excess
from hlocheck.cpp.parsing.preprocessor import Preprocessed
from hlocheck.cpp.parsing.respell import respell, silence
from hlocheck.cpp.parsing.syntax import (
    CPP,
    PARSER,
    Syntax,
    declared_name,
    defined_types,
    descendants,
    enclosing_scopes,
    field,
    is_in_class,
    name_of,
    text,
)
from hlocheck.errors import InputError
from hlocheck.errors import Place as FilePlace

REPLACING_CALL = re.compile(
    r"Replace(?:Instruction|With(?:New|Bitcast)|Operand|AllUses|Uses?With)\w*|set_root_instruction"
)
_REPLACING_CALL = re.compile(rb"\b(?:%b)(?=\s*\()" % REPLACING_CALL.pattern.encode())
# XLA calls the second on each instruction, and puts what the first returns in the place of those it accepts.
EXPANDER, MATCHER = "ExpandInstruction", "InstructionMatchesPattern"
_RETURNS_NO_INSTRUCTION = re.compile(
    r"return\s+(nullptr|\w+\.status\(|(absl::)?(\w+Error|InvalidArgument\w*|Unimplemented\w*|Internal\w*)\()"
)
# In formatted code, a definition starts in the first column, after a line that ends in `;` or a brace.
_DEFINITION_START = re.compile(rb"[;{}][ \t]*\n(?:[ \t]*\n|#.*\n)*(?=[A-Za-z_][^;{}()]*\()")
_HEAD = re.compile(rb"[^;{}()]*?(?:(\w+)::)?\b(\w+)\s*\([^;{}]*\{")
_CONTAINERS = (
    *("translation_unit", "namespace_definition", "declaration_list", "template_declaration", "ERROR"),
    *("linkage_specification", "field_declaration_list", "class_specifier", "struct_specifier"),
    *("preproc_if", "preproc_ifdef", "preproc_else", "preproc_elif"),
)


@dataclass(frozen=True, eq=False)
class Function:
    """A function's definition. If it does not parse, `node` is None and `error_line` is set."""

    name: str
    owner: str
    start: int
    end: int
    node: Syntax | None = None
    error_line: int | None = None

    @cached_property
    def signature(self) -> Syntax:
        assert self.node
        return declared_name(field(self.node, "declarator"))[0]

    @cached_property
    def parameters(self) -> list[Syntax]:
        return field(self.signature, "parameters").named_children

    @cached_property
    def scopes(self) -> frozenset[str]:
        return enclosing_scopes(self.node) if self.node else frozenset()

    @property
    def classes(self) -> frozenset[str]:
        """The classes and namespaces that the body is in, even if it is defined outside its class."""
        return self.scopes | {self.owner} - {""}

    @property
    def is_member(self) -> bool:
        return bool(self.owner or (self.node and is_in_class(self.node)))

    @cached_property
    def template_parameters(self) -> list[str]:
        template = self.node and self.node.parent
        if not template or template.type != "template_declaration":
            return []
        parameters = field(template, "parameters").named_children
        return [
            text(each.child_by_field_name("declarator") or (each.named_children or [each])[0])
            for each in parameters
        ]


@dataclass(frozen=True)
class Place:
    """The location of a site, or of a `return` at which an analysis may say yes."""

    offset: int
    line: int
    function: Function | None


def _error_offset(root: Syntax) -> int:
    """Locates a syntax error. The first error node may span a function, so one inside it is preferred."""
    faults = (
        node for node in descendants(root) if node.is_error or any(each.is_missing for each in node.children)
    )
    first = next(faults, root)
    second = next(faults, first)
    fault = second if second.start_byte < first.end_byte else first
    return next((each.start_byte for each in fault.children if each.is_missing), fault.start_byte)


def _expansions(expander: Function) -> Iterator[int]:
    """Yields the offset of each `return` of an instruction, or that of the function if it does not parse."""
    if not expander.node:
        yield expander.start
    stack = [field(expander.node, "body")] if expander.node else []
    for node in stack:
        if node.type == "return_statement" and not _RETURNS_NO_INSTRUCTION.match(text(node)):
            yield node.start_byte
        stack += node.named_children if node.type != "lambda_expression" else []


class Unit:
    """A parsed file. `code` is `source` with comments and dead `#if` branches blanked, so offsets agree.

    `definitions` has each definition of a type, a variable or an enumerator, and each function's prototypes.
    """

    def __init__(self, source: str, file: str = "") -> None:
        self.source = re.sub(r"\r\n?", "\n", source).encode(errors="replace")
        self._line_starts = [0, *(match.end() for match in re.finditer(rb"\n", self.source))]
        self._file, silenced = file, silence(self.source)
        if excess := first_excess(silenced):
            raise InputError(excess.message, excess.hint, self.place_at(excess.offset))
        self._preprocessed = Preprocessed(silenced)
        self.code = respell(self._preprocessed.code)
        self.functions: list[Function] = []
        self.constants: dict[str, Syntax] = {}
        self.types: dict[str, Syntax] = {}
        self.definitions: dict[str, list[Syntax]] = {}
        self.namespace_aliases: dict[str, str] = {}
        self._origins: list[tuple[int, int]] = [(0, 0)]
        self._names: dict[Function, dict[str, None]] = {}
        self._prototypes: set[int] = set()
        root = PARSER.parse(self.code).root_node
        self.is_well_formed = not root.has_error
        self.error_offset = _error_offset(root) if root.has_error else None
        if root.has_error:
            self._read_piecewise()
        else:
            self._read(root)
        self._by_name: dict[str, list[Function]] = {}
        for function in self.functions:
            self._by_name.setdefault(function.name, []).append(function)

    @cached_property
    def expanded(self) -> "Unit":
        """The file with its own macros expanded, which is what the interpreter runs."""
        tokens = self._preprocessed.expansion
        if tokens is None:
            return self
        unit = Unit(b"".join(each.text for each in tokens).decode(errors="replace"), self._file)
        starts = accumulate((len(each.text) for each in tokens), initial=0)
        unit._origins = list(zip(starts, (each.offset for each in tokens), strict=False)) or unit._origins
        return unit

    @cached_property
    def used_namespaces(self) -> frozenset[str]:
        """Every scope that a `using` anywhere in the file opens, in whole or in part."""
        usings = re.findall(rb"\busing\s+([\w:\s]+);", self.code)
        return frozenset(word.decode() for each in usings for word in re.findall(rb"\w+", each))

    def origin(self, offset: int) -> int:
        """Maps an offset in this macro-expanded unit back to the offset in the original file."""
        start, origin = self._origins[bisect_right(self._origins, offset, key=itemgetter(0)) - 1]
        return origin + offset - start

    def place_at(self, offset: int) -> FilePlace:
        line = self.line_at(offset)
        start = self._line_starts[line - 1]
        before, whole = self.source[start:offset], self.source[start:].partition(b"\n")[0]
        return FilePlace(self._file, line, len(before.decode(errors="replace")) + 1, whole.decode()[:200])

    def line_at(self, offset: int) -> int:
        return bisect_right(self._line_starts, offset)

    def overloads(self, name: str, owner: str = "") -> list[Function]:
        return [each for each in self._by_name.get(name, ()) if owner in ("", each.owner)]

    def _read(self, root: Syntax) -> None:
        stack = [root]
        while stack:
            node = stack.pop()
            if node.type in ("struct_specifier", "alias_declaration") and node.child_by_field_name("name"):
                self.types[text(field(node, "name"))] = node
            for name, definition in () if node.has_error else defined_types(node):
                self.definitions.setdefault(name, []).append(definition)
            if node.type == "function_definition":
                self._read_function(node)
            elif node.type in ("declaration", "field_declaration", "type_definition"):
                self._read_declaration(node)
                stack += filter(None, [node.child_by_field_name("type")])
            elif node.type == "namespace_alias_definition" and not node.has_error:
                self.read_alias(node)
            elif node.type in _CONTAINERS:
                stack += reversed(node.named_children)

    def read_alias(self, node: Syntax) -> None:
        self.namespace_aliases[text(field(node, "name"))] = re.findall(r"\w+", text(node))[-1]

    def _read_function(self, node: Syntax) -> None:
        signature = declared_name(field(node, "declarator"))[0]
        if (
            signature.type == "function_declarator"
            and not node.has_error
            and node.child_by_field_name("body")
        ):
            name = name_of(field(signature, "declarator"))
            self.functions.append(Function(name.last, name.scope, node.start_byte, node.end_byte, node))

    def _read_declaration(self, node: Syntax) -> None:
        for declarator in () if node.type == "type_definition" else node.children_by_field_name("declarator"):
            name = declared_name(declarator)[0]
            if name.type == "function_declarator":
                self._prototypes.update(
                    each.start() for each in _REPLACING_CALL.finditer(self.code, *name.byte_range)
                )
                name = field(name, "declarator")
            elif not node.has_error and b"const" in (node.text or b"").partition(b"=")[0]:
                self.constants[text(name)] = node
            if not node.has_error:
                # A specialisation is one more definition of its template's name.
                self.definitions.setdefault(text(name).partition("<")[0], []).append(node)

    def _read_piecewise(self) -> None:
        """A parser's recovery may swallow the functions after an error, so each is parsed alone."""
        starts = [0, *(match.end() for match in _DEFINITION_START.finditer(self.code)), len(self.code)]
        for start, end in pairwise(starts):
            span = Range(Point(self.line_at(start) - 1, 0), Point(self.line_at(end) - 1, 0), start, end)
            root = Parser(CPP, included_ranges=[span]).parse(self.code).root_node
            known = len(self.functions)
            self._read(root)
            head = _HEAD.match(self.code, start, end)
            if head is None:
                continue
            inside = [
                head.start(2),
                *(each.start() for each in _REPLACING_CALL.finditer(self.code, start, end)),
            ]
            if root.has_error and not all(map(self.function_at, inside)):
                del self.functions[known:]
                self.error_offset = _error_offset(root)
                owner, name = (head[1] or b"").decode(), head[2].decode()
                self.functions.append(
                    Function(name, owner, start, end, error_line=self.line_at(self.error_offset))
                )

    def function_at(self, offset: int) -> Function | None:
        index = bisect_right(self.functions, offset, key=attrgetter("start"))
        return self.functions[index - 1] if index and offset < self.functions[index - 1].end else None

    @cached_property
    def sites(self) -> dict[int, Place]:
        """The sites, by the offset of the called name. A text search finds them, so no error hides one.

        Each `return` of an instruction from an expander is a site too.
        """
        offsets = set(map(self.expanded.origin, self.expanded.sites)) if self.expanded is not self else set()
        for match in _REPLACING_CALL.finditer(self.code):
            offset, function = match.start(), self.function_at(match.start())
            is_signature = function and self.code.find(b"{", function.start, offset) < 0
            if not is_signature and offset not in self._prototypes:
                offsets.add(offset)
        offsets.update(x for each in self.overloads(EXPANDER) for x in _expansions(each))
        return {each: Place(each, self.line_at(each), self.function_at(each)) for each in sorted(offsets)}

    def names_between(self, start: int, end: int) -> dict[str, None]:
        """The names in a span of the code, and in the macros that it uses."""
        names: dict[str, None] = {}
        pending = re.findall(r"[A-Za-z_]\w*", self.code[start:end].decode(errors="replace"))
        for name in pending:
            if name not in names:
                names[name] = None
                pending += sorted(self._preprocessed.names_in_macros.get(name, ()))
                pending += [MATCHER] * (name == EXPANDER)
        return names

    def names_in(self, function: Function) -> dict[str, None]:
        if function not in self._names:
            self._names[function] = self.names_between(function.start, function.end)
        return self._names[function]

    @cached_property
    def _callees(self) -> dict[Function, list[Function]]:
        return {
            function: [each for name in self.names_in(function) for each in self.overloads(name)]
            for function in self.functions
        }

    def reachable_from(self, functions: Iterable[Function]) -> Iterator[Function]:
        """Yields the given functions, and every function that they may call, directly or not."""
        seen: set[Function] = set()
        stack = list(functions)
        while stack:
            if (function := stack.pop()) not in seen:
                seen.add(function)
                yield function
                stack += self._callees[function]
