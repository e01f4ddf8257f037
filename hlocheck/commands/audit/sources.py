"""Turns the arguments of `audit`, such as a revision, a patch or two files, into the changes to read."""

import os
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from hlocheck.commands.audit.diffs import NO_FILE, read_patch
from hlocheck.commands.audit.folders import tree_of_folder
from hlocheck.commands.audit.git import Repository
from hlocheck.commands.audit.helpers import changed_helpers
from hlocheck.commands.audit.passes import Passes
from hlocheck.commands.audit.patch import apply_patch, needs_the_repository, plain_path
from hlocheck.commands.audit.touched import change_between
from hlocheck.commands.audit.versions import Change, Tree, Version
from hlocheck.commands.extract import read_source
from hlocheck.cpp.account import require_a_pass
from hlocheck.cpp.backends import backends_of
from hlocheck.cpp.entries import runs_to_a_fixed_point
from hlocheck.cpp.includes import files_on_disk, included_stems
from hlocheck.cpp.parsing.unit import Unit
from hlocheck.errors import InputError, Place
from hlocheck.language.limits import MAX_PATCH_BYTES
from hlocheck.xla.built.sources import split_root

_MOST_OTHER_COMMITS = 500


@dataclass(frozen=True)
class Request:
    """Says what to audit. `patch` is `-` for standard input."""

    revision: str | None = None
    repo: Path = Path()
    patch: Path | None = None
    old: Path | None = None
    new: Path | None = None
    each: bool = False
    reads_tests: bool = False


def _holds_a_pass(version: Version) -> bool:
    tree = Tree({}).edited({version.file: version.source, version.header_file: version.header})
    return Passes().holds_one(tree, list(tree.blobs))


def _with_checkouts(change: Change) -> Change:
    """Adds the files that two versions of a pass include, and their back ends.

    A version that lies in no folder with XLA's layout is taken to belong where the other lies.
    """
    ((old, new),) = change.files or change.passes
    places = [Path(each.file).absolute().as_posix() for each in (old, new)]
    if not (
        in_checkouts := [
            each for each in places if (Path(split_root(each)[0] or os.devnull) / "xla").is_dir()
        ]
    ):
        return change
    places = [each if each in in_checkouts else in_checkouts[0] for each in places]
    old, new = (
        replace(each, backends=backends_of(place, each.source, each.header, files_on_disk))
        for each, place in zip((old, new), places, strict=True)
    )
    change = replace(change, **{"files" if change.files else "passes": ((old, new),)})  # type: ignore[arg-type]
    stems, roots = [included_stems(new.source, each) for each in places], list(map(split_root, places))
    trees, prefix = [], split_root(new.file)[0]
    for (root, _), found in zip(roots, stems, strict=True):
        texts = files_on_disk([x + suffix for each in found for x in each for suffix in (".h", ".cc")])
        own = {new.file: new.source, new.header_file: new.header}
        trees.append(Tree({}).edited({prefix + x.removeprefix(root): y for x, y in texts.items()} | own))
    others = tuple(sorted({path for path, _ in trees[0].blobs.items() ^ trees[1].blobs.items()}))
    helpers = tuple(changed_helpers(trees[0], trees[1], others, [new.file] * bool(change.passes)))
    return replace(change, others=change.others + others, helpers=helpers, trees=(trees[0], trees[1]))


def _of_two_files(old_path: Path, new_path: Path) -> Change:
    """Makes a change of two files. A file with handlers and no driver is a simplifier, whatever its name."""
    if old_path.is_dir() and new_path.is_dir():
        return change_between(tree_of_folder(old_path), tree_of_folder(new_path), Passes())
    old, new = (Version(str(path), *read_source(path)) for path in (old_path, new_path))
    lone = (
        tuple(each.header_file for each in (old, new) if each.header)
        if not (old.header and new.header)
        else ()
    )
    if lone:  # there is nothing to compare that header with, so it serves both
        old, new = (replace(each, header=old.header or new.header) for each in (old, new))
    units = {each.file: Unit(each.source, each.file) for each in (old, new) if each.source.strip()}
    try:
        for file, unit in units.items():
            require_a_pass(unit, file)
    except InputError:
        if not any(map(_holds_a_pass, (old, new))):
            raise
        return Change((), passes=((old, new),), others=lone)
    if all(map(runs_to_a_fixed_point, units.values())):
        return _with_checkouts(Change(((old, new),), others=lone))
    return _with_checkouts(Change((), passes=((old, new),), others=lone))


def _patch_text(path: Path) -> str:
    try:
        with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file:
            data = file.read(MAX_PATCH_BYTES + 1)
    except OSError as error:
        raise InputError(
            f"cannot read the file: {error.strerror}", "check the path", Place(str(path))
        ) from None
    if len(data) > MAX_PATCH_BYTES:
        raise InputError(
            f"the patch is past the limit of {MAX_PATCH_BYTES:,} bytes", "split it", Place(str(path))
        )
    # The files of a patch that are not C++ may be in any encoding.
    return data.decode("utf-8-sig", errors="replace")


def _is_a_plain_checkout(folder: Path) -> bool:
    """Whether it has XLA's layout, and git knows nothing of it."""
    is_in_git = any((each / ".git").exists() for each in (folder, *folder.absolute().parents))
    return (folder / "xla").is_dir() and not is_in_git


def _patched(request: Request, patch: Path) -> Change:
    text = _patch_text(patch)
    diffs = read_patch(text, str(patch))
    cpp, change = list(filter(needs_the_repository, diffs)), Change(())
    if cpp and request.revision is None and _is_a_plain_checkout(request.repo):
        before = tree_of_folder(request.repo)
        change = change_between(before, apply_patch(cpp, before), Passes())
    elif cpp or request.revision is not None:
        repository = Repository(request.repo)
        before = repository.tree(repository.commit(request.revision or "HEAD"))
        change = repository.change(before, apply_patch(cpp, before))
    rest = (diff for diff in diffs if not needs_the_repository(diff))
    others = {plain_path(diff.source if diff.target == NO_FILE else diff.target) for diff in rest}
    return replace(change, others=tuple(sorted({*change.others, *others})), diff=text)


def _changes_a_pass(repository: Repository, commit: str) -> bool:
    try:
        return bool((change := repository.of_commit(commit)).passes or change.helpers or change.files)
    except InputError:
        return True  # the error is reported when the commit is audited


def _each_commit(repository: Repository, first: str, last: str) -> list[Callable[[], Change]]:
    """Lists the commits that change a pass. A long range keeps only the simplifier's, and counts the rest."""
    chosen, commits = (repository.commits_in(first, last, any_cpp) for any_cpp in (False, True))
    if (skipped := len(commits) - len(chosen)) <= _MOST_OTHER_COMMITS:
        kept = (each for each in commits if each in chosen or _changes_a_pass(repository, each))
        return [partial(repository.of_commit, commit) for commit in kept]
    return [
        *(partial(repository.of_commit, each) for each in chosen),
        partial(Change, (), skipped_commits=skipped),
    ]


def changes_of(request: Request) -> list[Callable[[], Change]]:
    """Returns a function that reads each change, so that a long range is never in memory all at once."""
    ends = re.fullmatch(r"(.*?)\.\.\.?(.*)", request.revision or "", re.DOTALL)
    if request.old or request.new:
        if not (request.old and request.new) or request.revision or request.patch or request.each:
            raise InputError("--old and --new go together, and with no revision, --patch or --each")
        if request.reads_tests:
            raise InputError(
                "--hlo-opt takes its modules from a patch's tests", "name a revision, or give --patch"
            )
        return [partial(_of_two_files, request.old, request.new)]
    if request.patch and (ends or request.each):
        raise InputError(
            "a patch applies to one revision, not to a range", "name the revision that it is for"
        )
    if request.each and not ends:
        raise InputError("--each needs a range", "write `hlocheck audit main~20..main --each`")
    if request.patch:
        return [partial(_patched, request, request.patch)]
    repository = Repository(request.repo, request.reads_tests)
    if request.revision is None:
        return [repository.of_work_tree]
    if not ends:
        return [partial(repository.of_commit, repository.commit(request.revision))]
    first, last = (repository.commit(end or "HEAD") for end in ends.groups())
    if request.each:
        return _each_commit(repository, first, last)
    return [partial(repository.of_range, first, last)]
