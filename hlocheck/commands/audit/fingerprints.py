"""Computes fingerprints: values that are equal for two versions of code unless its meaning may differ."""

import re
from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property
from itertools import starmap

from hlocheck.commands.audit.outline import outline_of
from hlocheck.commands.audit.slices import Slice
from hlocheck.commands.audit.tokens import Body, Token, spelled
from hlocheck.commands.audit.versions import Version
from hlocheck.cpp.defaults import member_defaults
from hlocheck.cpp.entries import is_handler
from hlocheck.cpp.hlo import ANALYSES
from hlocheck.cpp.parsing.syntax import Syntax, descendants, field, text
from hlocheck.cpp.parsing.unit import REPLACING_CALL, Function, Place

_MACRO = re.compile(rb"^[ \t]*#[ \t]*define[ \t]+(\w+)((?:\\\n|[^\n])*)", re.MULTILINE)
_MARK_AS_CHANGED = re.compile(rb"\bMarkAs(?:Maybe)?Changed\s*\(|\bchanged_\s*\|?=(?!=|\s*false)")
_WORD = re.compile(r"[A-Za-z_]\w*")


class Fingerprints:
    def __init__(self, version: Version) -> None:
        self._outline = outline_of(version.source, version.file)
        self.version, self.unit = version, self._outline.unit
        self.former_names: dict[str, str] = {}  # maps a renamed function to its old name
        self._bodies = {function: Body(self.unit, function) for function in self.unit.functions}
        self._spellings: dict[Function, str] = {}
        self._contexts: dict[Function, Hashable] = {}

    @cached_property
    def _definitions(self) -> dict[str, str]:
        """Maps the name of each macro, constant, type and option to the text that defines it."""
        unit = self.unit
        definitions = {name.decode(): body.decode() for name, body in _MACRO.findall(unit.code)}
        definitions |= {name: text(node) for name, node in (unit.constants | unit.types).items()}
        for name, value in member_defaults(self.version.header, self.version.source).items():
            definitions |= {name: value, f"enable_{name}": value}
        return {name: " ".join(re.findall(r"\w+|\S", body)) for name, body in definitions.items()}

    def _defined(self, words: Iterable[str]) -> frozenset[tuple[str, str]]:
        found: dict[str, str] = {}
        stack = list(words)
        while stack:
            if (word := stack.pop()) in self._definitions and word not in found:
                found[word] = self._definitions[word]
                stack += _WORD.findall(found[word])
        return frozenset(found.items())

    @cached_property
    def roots(self) -> dict[str, list[Function]]:
        """Lists by name the roots: the handlers, the analyses, and any function that none of them calls."""
        entries = [each for each in self.unit.functions if is_handler(each) or each.name in ANALYSES]
        reached = set(self.unit.reachable_from(entries))
        others = (each for each in self.unit.functions if each not in reached)
        return {each.name: self.unit.overloads(each.name) for each in (*entries, *others)}

    def text_of(self, root: str) -> Hashable:
        """Returns a cheap fingerprint that is equal only if no byte differs in the root or what it uses."""
        functions = list(self.unit.reachable_from(self.roots.get(root, ())))
        texts = frozenset(self.unit.source[each.start : each.end] for each in functions)
        return texts, self._defined(word for each in functions for word in self.unit.names_in(each))

    def own_tokens(self, function: Function) -> str:
        """Spells a function with the file's function names masked, so that a renamed one is recognised."""
        tokens = self._bodies[function].whole
        return spelled(
            "@" if isinstance(each, str) and self.unit.overloads(each) else each for each in tokens
        )

    def _spelled(self, tokens: Iterable[Token]) -> str:
        names = self.former_names | self.unit.namespace_aliases
        return spelled(names.get(each, each) if isinstance(each, str) else each for each in tokens)

    def _meaning(self, functions: Iterable[Function], words: Iterable[str] = ()) -> Hashable:
        spellings = set()
        for function in self.unit.reachable_from(functions):
            if function not in self._spellings:
                self._spellings[function] = self._spelled([function.name, *self._bodies[function].whole])
            spellings.add(self._spellings[function])
        return frozenset(spellings), self._defined(
            [*words, *(word for each in spellings for word in each.split())]
        )

    def meaning_of(self, root: str) -> Hashable:
        return self._meaning(self.roots.get(root, ()))

    def _rewrites(self, node: Syntax) -> bool:
        code = text(node)
        return bool(REPLACING_CALL.search(code)) or not self._outline.rewriters.isdisjoint(
            _WORD.findall(code)
        )

    def _node_at(self, function: Function, offset: int) -> Syntax:
        assert function.node
        return function.node.descendant_for_byte_range(offset, offset + 1) or function.node

    def _of_slice(self, function: Function, node: Syntax) -> Hashable:
        tokens = Slice(self._bodies[function], node, self._rewrites).tokens
        parameters = self._bodies[function].tokens(field(function.signature, "parameters"))
        words = {each for each in tokens if isinstance(each, str)}
        helpers = (
            word for word in words if word not in self._outline.rewriters or REPLACING_CALL.fullmatch(word)
        )
        meaning = self._meaning((each for word in helpers for each in self.unit.overloads(word)), words)
        return self._spelled([*parameters, *tokens]), meaning, self._context(function)

    def _context(self, function: Function) -> Hashable:
        """Fingerprints the calls that lead to a function. Handlers and replacing calls need only a name."""
        if is_handler(function) or function.name in ANALYSES or REPLACING_CALL.fullmatch(function.name):
            return function.name
        if function not in self._contexts:
            self._contexts[function] = "recursion"
            callers = [
                each
                for each in self.unit.functions
                if each is not function and function.name in self.unit.names_in(each)
            ]
            calls = (
                (each, node) for each in callers if each.node for node in _mentions(each.node, function.name)
            )
            broken = self._meaning(each for each in callers if each.node is None)
            self._contexts[function] = frozenset(starmap(self._of_slice, calls)), broken
        return self._contexts[function]

    def of_place(self, place: Place) -> Hashable:
        function = place.function
        if function is None:
            return self.unit.code.split(b"\n")[place.line - 1].strip()
        if function.node is None or place.offset == function.start:
            return self._meaning([function])
        return self._of_slice(function, self._node_at(function, place.offset))

    def overrides(self, functions: set[Function]) -> Iterator[tuple[Place, Hashable]]:
        """Yields the visitor's methods that only its base class can call, such as a back end's overrides."""
        for function in self.unit.functions:
            is_method = function.owner.endswith("Visitor") and function.name not in (
                "Run",
                "ResetState",
                *ANALYSES,
            )
            is_uncalled = (
                function.name in self.roots
                and not is_handler(function)
                and function.name not in self._outline.rewriters
            )
            if function in functions and is_method and is_uncalled:
                yield (
                    Place(function.start, self.unit.line_at(function.start), function),
                    self._meaning([function]),
                )

    def silent_edits(self, functions: set[Function]) -> Iterator[tuple[Place, Hashable]]:
        """Yields the blocks that mark the graph as changed although they hold no site."""
        for match in _MARK_AS_CHANGED.finditer(self.unit.code):
            function = self.unit.function_at(match.start())
            if function and function.node and function in functions:
                block = self._node_at(function, match.start())
                while block.parent and block.type != "compound_statement":
                    block = block.parent
                if not self._rewrites(block):
                    yield (
                        Place(match.start(), self.unit.line_at(match.start()), function),
                        self._of_slice(function, block),
                    )


def _mentions(root: Syntax, name: str) -> list[Syntax]:
    return [node for node in descendants(root) if node.type.endswith("identifier") and text(node) == name]


def follow_renames(old: Fingerprints, new: Fingerprints) -> None:
    """Records in `new` the old name of each helper that was only renamed."""

    def only_in(one: Fingerprints, other: Fingerprints) -> dict[str, str]:
        functions = (each for each in one.unit.functions if not other.unit.overloads(each.name))
        return {
            one.own_tokens(each): each.name
            for each in functions
            if not is_handler(each) and each.name not in ANALYSES
        }

    gone = only_in(old, new)
    new.former_names = (
        {name: gone[tokens] for tokens, name in only_in(new, old).items() if tokens in gone} if gone else {}
    )
