"""Decides which files define a pass: a class that derives, however indirectly, from a pass base class."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from hlocheck.commands.audit.versions import Tree, header_of, is_cpp

# The simplifier's visitor counts too, wherever its methods are defined.
_BASES = ("HloModulePass", "OpExpanderPass", "AlgebraicSimplifierVisitor")
_SHARED = re.compile(r"(^|/)xla/(hlo/transforms/.*|service/\w+)\.cc$")
_COMMENT = re.compile(r'"(?:\\.|[^"\\\n])*"|//.*|/\*(?s:.*?)\*/')
_INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)', re.MULTILINE)
_CLASS = re.compile(r"\b(?:class|struct)\s[^;{}:]*?(?:\w+::)*(\w+)\s*(?:final\s*)?:(?!:)([^;{}]*)\{")
_ALIAS = re.compile(r"\busing\s+(\w+)\s*=([^;(]*);")
_PLAIN_CLASS = re.compile(r"\b(?:class|struct)\s+(\w+)\s*(?:final\s*)?\{")
_METHOD = re.compile(r"^(?:\w[^;(){}=\n]*?)?\b(\w+)(?:<[\w, ]*>)?::\w+\(", re.MULTILINE)
# Where a line is indented, only a return type before it and a body after it tell a definition from a call.
_INDENTED_METHOD = re.compile(
    r"^[ \t]+(?!return\b)\w[\w:<>, *&]*?[\w>][*&]? [*&]?(\w+)(?:<[\w, ]*>)?::\w+\([^;{}]*\{", re.MULTILINE
)
_TYPEDEF = re.compile(r"\btypedef\s([^;(){}]*?)\b(\w+)\s*;")
_FOREIGN_BASE = re.compile(r"\b(?:std|absl|mlir|llvm)::[\w:]+(?:<(?:[^<>]|<[^<>]*>)*>)?")


@dataclass(frozen=True)
class _Declared:
    """Summarises a file. `bases` has the names in the base clause of each class or alias, and `defined` has
    the classes that the file defines, or defines methods of."""

    includes: tuple[str, ...]
    bases: dict[str, set[str]]
    defined: set[str]


def _declared(text: str) -> _Declared:
    code, bases = _COMMENT.sub(" ", text), dict[str, set[str]]()
    classes = _CLASS.findall(code)
    for name, clause in (
        *classes,
        *_ALIAS.findall(code),
        *((name, clause) for clause, name in _TYPEDEF.findall(code)),
        *((each, "") for each in _PLAIN_CLASS.findall(code)),
    ):
        names = re.findall(r"\b[A-Z]\w*\b(?!::)", _FOREIGN_BASE.sub("", clause))
        bases.setdefault(name, set()).update(names)
    defined = {*(name for name, _ in classes), *_METHOD.findall(code), *_INDENTED_METHOD.findall(code)}
    return _Declared(tuple(_INCLUDE.findall(text)), bases, defined)


class Passes:
    """Remembers what each file declares, since the commits of a history share most of their headers."""

    def __init__(self) -> None:
        self._by_blob: dict[str, _Declared] = {}
        self._includes: dict[str, tuple[str, ...]] = {}

    def including(self, tree: Tree, stems: Collection[str]) -> Iterator[str]:
        """Yields the passes of the folders for shared ones that include a header with one of these stems."""
        paths = [each for each in tree.blobs if _SHARED.search(each) and is_cpp(each)]
        unknown = (each for each in paths if tree.blobs[each] not in self._includes)
        self._includes |= {
            tree.blobs[x]: tuple(_INCLUDE.findall(y)) for x, y in tree.texts_of(unknown).items()
        }
        for path in paths:
            names = self._includes.get(tree.blobs[path], ())
            is_user = any(f"/{stem}.h".endswith(f"/{name}") for name in names for stem in stems)
            if is_user and self.holds_one(tree, [path, header_of(path)]):
                yield path

    def _read(self, tree: Tree, paths: list[str]) -> list[_Declared]:
        unknown = (path for path in paths if tree.blobs[path] not in self._by_blob)
        self._by_blob |= {tree.blobs[path]: _declared(text) for path, text in tree.texts_of(unknown).items()}
        return [self._by_blob[tree.blobs[path]] for path in paths if tree.blobs[path] in self._by_blob]

    def holds_one(self, tree: Tree, paths: list[str]) -> bool:
        """Whether a source or its header defines a pass. Includes are followed until every base is known."""
        paths = [path for path in paths if path in tree.blobs]
        # In TensorFlow's tree, XLA's includes start from a subfolder.
        folders = {path[: cut.end()] for path in paths for cut in re.finditer(r"^|/", path)}
        files, seen, bases = self._read(tree, paths), set(paths), dict[str, set[str]]()
        ancestors = set[str]().union(*(each.defined for each in files))
        while files:
            for name, clause in (pair for each in files for pair in each.bases.items()):
                bases.setdefault(name, set()).update(clause)
            while more := set[str]().union(*(bases.get(name, ()) for name in ancestors)) - ancestors:
                ancestors |= more
            if not ancestors.isdisjoint(_BASES) or ancestors <= bases.keys():
                break
            included = {
                folder + name for each in files for name in each.includes for folder in folders
            } - seen
            seen |= included
            files = self._read(tree, sorted(included & tree.blobs.keys()))
        return not ancestors.isdisjoint(_BASES)
