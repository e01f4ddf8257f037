"""Audits the helpers that a pass calls in other files, by appending each version of them to its text.

A file's own definition of a function goes before the model of it, so the changed code is what runs.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice

from hlocheck.commands.audit.lexemes import lexemes_of
from hlocheck.commands.audit.passes import Passes
from hlocheck.commands.audit.versions import Helpers, Splice, Tree, Version, header_of, is_cpp, is_simplifier
from hlocheck.cpp.includes import included_stems
from hlocheck.cpp.parsing.syntax import Syntax
from hlocheck.cpp.parsing.unit import Function, Unit

_MOST_OTHER_CALLERS = 3


@dataclass(frozen=True)
class _Piece:
    """A definition or a declaration, with the classes and namespaces that it is in."""

    path: str
    line: int
    scopes: frozenset[str]
    text: str


class _Library:
    """A header and the source beside it."""

    def __init__(self, tree: Tree, stem: str) -> None:
        self._units = {path: Unit(tree.text(path), path) for path in (f"{stem}.h", f"{stem}.cc")}
        self._header = self._units[f"{stem}.h"]
        self.functions: dict[str, list[tuple[str, Function]]] = {}
        for path, unit in self._units.items():
            for each in filter(self._needs_no_object, unit.functions):
                self.functions.setdefault(each.name, []).append((path, each))

    def _needs_no_object(self, function: Function) -> bool:
        static = rb"\bstatic\b[^;{}()]*\b%b\(" % re.escape(function.name).encode()
        return function.name.isidentifier() and (
            not function.is_member or bool(re.search(static, self._header.code))
        )

    def _scopes(self, name: str) -> frozenset[str]:
        return frozenset(x for _, each in self.functions.get(name, ()) for x in each.classes) - {"xla", ""}

    def is_private(self, name: str) -> bool:
        return name not in self._header.definitions and not self._header.overloads(name)

    def callees(self, name: str) -> set[str]:
        names = (x for path, each in self.functions.get(name, ()) for x in self._units[path].names_in(each))
        return self.functions.keys() & names

    def is_called_in(self, source: str, name: str) -> bool:
        scopes = self._scopes(name)
        before = rf"\b({'|'.join(map(re.escape, scopes))})::" if scopes else r"(\bxla::|(?<![\w.>:]))"
        return bool(re.search(rf"{before}{re.escape(name)}\b", source))

    def pieces(self, name: str) -> Iterator[_Piece]:
        """The declarations come too, since they have the default arguments."""
        functions, scopes = self.functions.get(name, []), self._scopes(name)
        spans = [(path, _start(each.node, each.start), each.end) for path, each in functions]
        declarations = self._header.definitions.get(name, ()) if functions else ()
        header = next(iter(self._units))
        for path, start, end in [
            *((header, _start(x, x.start_byte), x.end_byte) for x in declarations),
            *spans,
        ]:
            unit = self._units[path]
            yield _Piece(path, unit.line_at(start), scopes, unit.source[start:end].decode(errors="replace"))

    def spelling(self, name: str) -> list[list[str]]:
        return [[x.text for x in lexemes_of(each.text.encode())] for each in self.pieces(name)]


def _start(node: Syntax | None, start: int) -> int:
    return (
        node.parent.start_byte
        if node and node.parent and node.parent.type == "template_declaration"
        else start
    )


def _closure(names: set[str], libraries: tuple[_Library, _Library]) -> set[str]:
    while more := {x for name in names for each in libraries for x in each.callees(name)} - names:
        names = names | more
    return names


def _names_to_append(source: str, libraries: tuple[_Library, _Library]) -> list[str]:
    """The changed functions that the source can reach, those on the way, and the private ones of both."""
    old, new = libraries
    kept = old.functions.keys() & new.functions.keys()
    reach = _closure({each for each in kept if new.is_called_in(source, each)}, libraries)
    changed = {each for each in reach if old.spelling(each) != new.spelling(each)}
    needed = {each for each in reach if not changed.isdisjoint(_closure({each}, libraries))}
    return sorted(needed | {each for each in _closure(needed, libraries) if new.is_private(each)})


def _spliced(simplifier: Version, pieces: list[_Piece]) -> tuple[Version, tuple[Splice, ...]]:
    source, splices = f"{simplifier.source}\n", []
    for each in pieces:
        source += "".join(f"namespace {scope} {{ " for scope in ("xla", *sorted(each.scopes))) + "\n"
        splices.append(Splice(source.count("\n") + 1, each.path, each.line))
        source += f"{each.text}\n{'}' * (1 + len(each.scopes))}\n"
    return replace(simplifier, source=source), tuple(splices)


def changed_helpers(
    old: Tree, new: Tree, paths: tuple[str, ...], touched: Iterable[str] = (), passes: Passes | None = None
) -> Iterator[Helpers]:
    """Yields an entry for each simplifier or `touched` pass that calls a function which changed in `paths`.

    If there is none, a few of the other `passes` that do so are taken.
    """
    changed = {each.rpartition(".")[0] for each in paths if is_cpp(each) and each.endswith((".cc", ".h"))}
    libraries_of = cache(lambda stem: (_Library(old, stem), _Library(new, stem)))

    def of(file: str) -> Helpers | None:
        caller = Version(file, new.text(file), new.text(header_of(file)))
        pieces: tuple[list[_Piece], list[_Piece]] = [], []
        for stem in (x for each in included_stems(caller.source, file) for x in each if x in changed):
            for name in _names_to_append(caller.source, libraries_of(stem)):
                for found, library in zip(pieces, libraries_of(stem), strict=True):
                    found += library.pieces(name)
        (before, old_splices), (after, new_splices) = (_spliced(caller, each) for each in pieces)
        return Helpers(before, after, old_splices, new_splices) if any(pieces) else None

    simplifiers = (each for each in new.blobs if is_simplifier(each) and each.endswith(".cc"))
    yield from (found := list(filter(None, map(of, (*simplifiers, *touched) if changed else ()))))
    if changed and passes and not found:
        smallest = sorted(passes.including(new, changed), key=lambda each: len(new.text(each)))
        yield from islice(filter(None, map(of, smallest)), _MOST_OTHER_CALLERS)
