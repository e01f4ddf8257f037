"""Sorts the files that a change touches into simplifiers, other passes, and the rest."""

import re
from collections.abc import Callable, Iterator

from hlocheck.commands.audit.headers import changed_headers
from hlocheck.commands.audit.helpers import changed_helpers
from hlocheck.commands.audit.passes import Passes
from hlocheck.commands.audit.versions import (
    Change,
    Tree,
    Version,
    Versions,
    back_end,
    header_of,
    is_cpp,
    is_simplifier,
)
from hlocheck.cpp.backends import backends_of, is_compiler
from hlocheck.results.backends import changed_settings

_INCLUDE = re.compile(r"#include.*\n")


def _source_of(path: str, trees: tuple[Tree, Tree]) -> str:
    """Returns the path of the source file that a header belongs to, even if no such file exists."""
    sources = [re.sub(r"\.h$", suffix, path) for suffix in (".cc", ".cpp")]
    return next((each for each in sources if any(each in tree.blobs for tree in trees)), sources[0])


def _partners(
    sources: list[str], old: Tree, new: Tree, kin: Callable[[str], str]
) -> Iterator[tuple[str, str]]:
    """Yields each file's old and new path. A deleted file has moved if a new one has the same `kin`."""
    gone = [path for path in sources if path in old.blobs and path not in new.blobs]
    # So has one whose text is the same but for its includes, under any name.
    by_text = {_INCLUDE.sub("", text): path for path, text in old.texts_of(gone).items()}
    for path in [path for path in sources if path not in gone]:
        is_new = path in new.blobs and path not in old.blobs
        origin = next((each for each in gone if is_new and kin(each) == kin(path)), path)
        if is_new and origin == path and (twin := by_text.get(_INCLUDE.sub("", new.text(path)))) in gone:
            origin = twin
        gone = [each for each in gone if each != origin]
        yield origin, path
    yield from ((path, path) for path in gone)


def _version(tree: Tree, path: str) -> Version:
    header = header_of(path)
    texts = tree.text(path), tree.text(header) if header != path else ""
    return Version(path, *texts, backends_of(path, *texts, tree.texts_of))


def _set_up_differently(old: Tree, new: Tree, touched: list[str]) -> Iterator[tuple[Version, Version]]:
    """Yields each simplifier that is left alone, but to which some back end now gives other options."""
    for path in (x for x in new.blobs if is_simplifier(x) and x.endswith(".cc") and x not in touched):
        before, after = _version(old, path), _version(new, path)
        if changed_settings(before.backends, after.backends):
            yield before, after


def _left_behind(pairs: Versions, old: Tree, new: Tree) -> Iterator[tuple[Version, Version]]:
    """Yields a header that stays at the old path of a pass that moved, or that stood at its new path."""
    for before, after in (pair for pair in pairs if pair[0].header_file != pair[1].header_file):
        if text := new.text(before.header_file):
            yield Version(before.file), Version(before.file, header=text)
        if text := old.text(after.header_file):
            yield Version(after.file, header=text), Version(after.file)


def change_between(old: Tree, new: Tree, passes: Passes) -> Change:
    paths = sorted({path for path, _ in old.blobs.items() ^ new.blobs.items()})
    sources = {path: _source_of(path, (old, new)) for path in paths if is_cpp(path)}
    for tree in (old, new):
        for path in sources.keys() - tree.texts_of(sources).keys():
            tree.text(path)  # raises for a file that cannot be read
    simplifiers, other_passes = [], []
    for source in dict.fromkeys(sources.values()):
        if is_simplifier(source) and any(source in tree.blobs for tree in (old, new)):
            simplifiers.append(source)
        elif any(passes.holds_one(tree, [source, header_of(source)]) for tree in (old, new)):
            other_passes.append(source)
    files, others = (
        tuple(
            (_version(old, before), _version(new, after)) for before, after in _partners(group, old, new, kin)
        )
        for group, kin in ((simplifiers, back_end), (other_passes, lambda path: path.rpartition("/")[2]))
    )
    files += tuple(_set_up_differently(old, new, simplifiers)) if any(map(is_compiler, paths)) else ()
    others += tuple(_left_behind((*files, *others), old, new))
    rest = tuple(path for path in paths if sources.get(path) not in (*simplifiers, *other_passes))
    headers = [path for path in rest if path.endswith(".h") and (files or others)]
    return Change(
        files,
        passes=others,
        others=rest,
        headers=changed_headers(headers, old, new),
        helpers=tuple(changed_helpers(old, new, rest, other_passes, None if files else passes)),
        trees=(old, new),
    )
