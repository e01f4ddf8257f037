"""What `audit` is asked about, as the changes to read."""

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from hlocheck.auditor.git import Repository
from hlocheck.auditor.patch import apply_patch, read_patch
from hlocheck.auditor.versions import Change, Version, touched_files
from hlocheck.dsl.limits import MAX_PATCH_BYTES
from hlocheck.errors import InputError, Place
from hlocheck.extraction import read_source
from hlocheck.extractor.account import require_handlers
from hlocheck.extractor.cpp.unit import Unit


@dataclass(frozen=True)
class Request:
    """`patch` is `-` for standard input."""

    revision: str | None = None
    repo: Path = Path()
    patch: Path | None = None
    old: Path | None = None
    new: Path | None = None
    each: bool = False
    reads_tests: bool = False


def _version(path: Path) -> Version:
    version = Version(str(path), *read_source(path))
    if version.source.strip():
        require_handlers(Unit(version.source), version.file)
    return version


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
    # Its other files may be in any encoding.
    return data.decode("utf-8-sig", errors="replace")


def _patched(request: Request, patch: Path) -> Change:
    text = _patch_text(patch)
    parts = read_patch(text, str(patch))
    if not parts and request.revision is None:
        return Change((), diff=text)
    repository = Repository(request.repo)
    before = repository.simplifiers(repository.commit(request.revision or "HEAD"))
    return Change(touched_files(before, apply_patch(parts, before, str(patch), text)), diff=text)


def changes_of(request: Request) -> list[Callable[[], Change]]:
    """Each is read when it is called, so that a long history is never held at once."""
    ends = re.fullmatch(r"(.*?)\.\.\.?(.*)", request.revision or "", re.DOTALL)
    if request.old or request.new:
        if not (request.old and request.new) or request.revision or request.patch or request.each:
            raise InputError("--old and --new go together, and with no revision, --patch or --each")
        if request.reads_tests:
            raise InputError(
                "--hlo-opt takes its modules from a patch's tests", "name a revision, or give --patch"
            )
        return [partial(Change, ((_version(request.old), _version(request.new)),))]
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
        return [partial(repository.of_commit, commit) for commit in repository.commits_in(first, last)]
    return [partial(repository.of_range, first, last)]
