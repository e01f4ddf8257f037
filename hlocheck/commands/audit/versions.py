"""Represents the files of a repository before and after a change."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from hashlib import sha256

from hlocheck.errors import InputError, Place
from hlocheck.language.limits import MAX_CPP_BYTES
from hlocheck.results.backends import ANY_BACKEND, Backends

_SIMPLIFIER = re.compile(r"(?:.*/)?\w*algebraic_simplifier\.(?:cc|h)", re.DOTALL)


@dataclass(frozen=True)
class Version:
    """Holds a C++ file and its header. A text is empty where there is no such file."""

    file: str
    source: str = ""
    header: str = ""
    backends: Backends = ANY_BACKEND

    @property
    def header_file(self) -> str:
        return header_of(self.file)


Versions = tuple[tuple[Version, Version], ...]


@dataclass(frozen=True)
class ChangedHeader:
    """Names a header of the old or the new tree. If it only moved, `twin` is its path in the other tree."""

    path: str
    is_old: bool
    twin: str


@dataclass(frozen=True)
class Splice:
    """From the line `start` on, a text has the lines of another file from `line` on."""

    start: int
    file: str
    line: int


@dataclass(frozen=True)
class Helpers:
    """A pass with the old and with the new version of its helpers in other files appended."""

    old: Version
    new: Version
    old_splices: tuple[Splice, ...]
    new_splices: tuple[Splice, ...]

    def place_of(self, line: int, is_old: bool = False) -> tuple[str, int]:
        """The file and the line that a line of the longer text comes from."""
        splices = (each for each in reversed(self.old_splices if is_old else self.new_splices))
        last = next((each for each in splices if each.start <= line), Splice(1, self.new.file, 1))
        return last.file, last.line + line - last.start


@dataclass(frozen=True)
class Change:
    """A change is one commit or patch. `files` has both versions of each simplifier that it touches, `passes`
    has those of each other pass, and `others` has the paths of the remaining files."""

    files: Versions
    commit: str | None = None
    subject: str = ""
    diff: str = ""  # includes the changes to tests, if they were asked for
    passes: Versions = ()
    others: tuple[str, ...] = ()
    skipped_commits: int = 0
    headers: tuple[ChangedHeader, ...] = ()  # those among `others`
    helpers: tuple[Helpers, ...] = ()
    trees: "tuple[Tree, Tree] | None" = field(default=None, compare=False, repr=False)  # the old, and the new


@dataclass(frozen=True)
class Tree:
    """Holds the files of a revision, and reads their texts on demand.

    `blobs` maps each path to a hash of its content. `read` fetches texts by hash, and omits any that are
    missing or too large. `texts` has the edited ones, which the repository does not hold.
    """

    blobs: Mapping[str, str]
    read: Callable[[Collection[str]], Mapping[str, str]] = lambda _: {}
    texts: Mapping[str, str] = field(default_factory=dict)

    def texts_of(self, paths: Iterable[str]) -> dict[str, str]:
        blobs = {path: self.blobs[path] for path in paths if path in self.blobs}
        found = {**self.read({each for each in blobs.values() if each not in self.texts}), **self.texts}
        return {path: found[blob] for path, blob in blobs.items() if blob in found}

    def text(self, path: str) -> str:
        """Returns the text of a file, which is empty if the tree has no such path."""
        text = self.texts_of([path]).get(path) if path in self.blobs else ""
        if text is None or len(text) > MAX_CPP_BYTES:
            message = f"the file is missing from this clone, or is past the limit of {MAX_CPP_BYTES:,} bytes"
            raise InputError(message, "fetch it, or split it", Place(path))
        return text

    def edited(self, files: Mapping[str, str | None]) -> "Tree":
        """Returns a copy of the tree with new texts for some paths, where None deletes the file."""
        blobs, texts = dict(self.blobs), dict(self.texts)
        for path, text in files.items():
            blobs.pop(path, None)
            if text is not None:
                blobs[path] = sha256(text.encode(errors="replace")).hexdigest()
                texts[blobs[path]] = text
        return Tree(blobs, self.read, texts)


def is_simplifier(path: str) -> bool:
    return "algebraic_simplifier." in path and bool(_SIMPLIFIER.fullmatch(path))


def is_cpp(path: str) -> bool:
    """Whether the file is C++ that may hold a pass. A test's passes are not part of the compiler."""
    return path.endswith((".cc", ".cpp", ".cxx", ".h", ".hpp")) and not path.endswith("_test.cc")


def back_end(path: str) -> str:
    """Returns `gpu`, `cpu` or nothing, which identifies a simplifier even after its file has moved."""
    return next((name for name in ("gpu", "cpu") if re.search(rf"(^|/){name}[/_]", path)), "")


def header_of(path: str) -> str:
    return re.sub(r"\.\w+$", "", path) + ".h"
