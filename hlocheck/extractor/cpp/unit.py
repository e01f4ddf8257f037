"""A C++ file as its functions and constants, and the calls in it that replace an instruction."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise

import tree_sitter_cpp
from tree_sitter import Language, Parser

from hlocheck.extractor.cpp.respell import respell
from hlocheck.extractor.cpp.syntax import Syntax, declared_name, descendants, field, line_of, name_of, text

_PARSER = Parser(Language(tree_sitter_cpp.language()))

REPLACING_CALL = re.compile(
    r"Replace(?:Instruction|With(?:New|Bitcast)|Operand|AllUses|Uses?With)\w*|set_root_instruction"
)
_REPLACING_CALL = re.compile(rb"\b(?:%b)(?=\s*\()" % REPLACING_CALL.pattern.encode())
# Where a definition starts in formatted code: at the margin, after the end of something else.
_DEFINITION_START = re.compile(rb"[;{}][ \t]*\n(?:[ \t]*\n|#.*\n)*(?=[A-Za-z_][^;{}()]*\()")
_HEAD = re.compile(rb"[^;{}()]*?(?:(\w+)::)?\b(\w+)\s*\([^;{}]*\{")
_CONTAINERS = (
    *("translation_unit", "namespace_definition", "declaration_list", "template_declaration", "ERROR"),
    *("linkage_specification", "field_declaration_list", "class_specifier", "struct_specifier"),
    *("preproc_if", "preproc_ifdef", "preproc_else", "preproc_elif"),
)


@dataclass(frozen=True, eq=False)
class Function:
    """`node` is None, and `error_line` is set, if it does not parse."""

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
    """A call that replaces an instruction, or a `return` that vouches for one."""

    offset: int
    line: int
    function: Function | None


def _error_line(root: Syntax) -> int:
    """The first error may be all of the function, and then the second says more."""
    faults = (
        node for node in descendants(root) if node.is_error or any(each.is_missing for each in node.children)
    )
    return max(map(line_of, islice(faults, 2)), default=line_of(root))


class Unit:
    def __init__(self, source: str) -> None:
        self.source = re.sub(r"\r\n?", "\n", source).encode(errors="replace")
        self.code = respell(self.source)
        self.functions: list[Function] = []
        self.constants: dict[str, Syntax] = {}
        self.types: dict[str, Syntax] = {}
        self.namespace_aliases: dict[str, str] = {}
        self._line_starts = [0, *(match.end() for match in re.finditer(rb"\n", self.code))]
        self._names: dict[Function, dict[str, None]] = {}
        self._prototypes: list[range] = []
        root = _PARSER.parse(self.code).root_node
        self.is_well_formed = not root.has_error
        if root.has_error:
            self._read_piecewise()
        else:
            self._read(root)
        self._by_name: dict[str, list[Function]] = {}
        for function in self.functions:
            self._by_name.setdefault(function.name, []).append(function)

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
            if node.type == "function_definition":
                self._read_function(node)
            elif node.type in ("declaration", "field_declaration"):
                self._read_declaration(node)
            elif node.type == "namespace_alias_definition":
                self.read_alias(node)
            elif node.type == "preproc_if" and text(field(node, "condition")) == "0":
                otherwise = node.child_by_field_name("alternative")
                self._prototypes.append(
                    range(node.start_byte, (otherwise.start_byte if otherwise else node.end_byte))
                )
                stack += [otherwise] if otherwise else []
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
        for declarator in node.children_by_field_name("declarator"):
            name = declared_name(declarator)[0]
            if name.type == "function_declarator":
                self._prototypes.append(range(name.start_byte, name.end_byte))
            elif not node.has_error and b"const" in (node.text or b"").partition(b"=")[0]:
                self.constants[text(name)] = node

    def _read_piecewise(self) -> None:
        """A parser's recovery may swallow the functions after an error, so each is parsed alone."""
        starts = [0, *(match.end() for match in _DEFINITION_START.finditer(self.code)), len(self.code)]
        for start, end in pairwise(starts):
            before = b"\n" * (self.line_at(start) - 1)
            root = _PARSER.parse(before.rjust(start) + self.code[start:end]).root_node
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
                owner, name = (head[1] or b"").decode(), head[2].decode()
                self.functions.append(Function(name, owner, start, end, error_line=_error_line(root)))

    def function_at(self, offset: int) -> Function | None:
        return next((each for each in self.functions if each.start <= offset < each.end), None)

    @cached_property
    def sites(self) -> dict[int, Place]:
        """By the offset of the called name. They are found in the text, so no syntax error hides one."""
        sites = {}
        for match in _REPLACING_CALL.finditer(self.code):
            offset, function = match.start(), self.function_at(match.start())
            is_signature = function and b"{" not in self.code[function.start : offset]
            if not is_signature and not any(offset in span for span in self._prototypes):
                sites[offset] = Place(offset, self.line_at(offset), function)
        return sites

    def names_in(self, function: Function) -> dict[str, None]:
        if function not in self._names:
            code = self.code[function.start : function.end].decode()
            self._names[function] = dict.fromkeys(re.findall(r"[A-Za-z_]\w*", code))
        return self._names[function]

    @cached_property
    def _callees(self) -> dict[Function, list[Function]]:
        return {
            function: [each for name in self.names_in(function) for each in self.overloads(name)]
            for function in self.functions
        }

    def reachable_from(self, functions: Iterable[Function]) -> Iterator[Function]:
        """Those given, and every function that they may call."""
        seen: set[Function] = set()
        stack = list(functions)
        while stack:
            if (function := stack.pop()) not in seen:
                seen.add(function)
                yield function
                stack += self._callees[function]
