"""Finds the files of a checkout in which the helpers of a pass may be defined."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path, PurePosixPath

from hlocheck.language.limits import MAX_CPP_BYTES

# For each header that a file includes, its text and that of the source beside it.
Included = tuple[tuple[str, str], ...]

_INCLUDE = re.compile(r'^\s*#\s*include\s*"(\w[\w/-]*)\.h"', re.MULTILINE)


def included_stems(source: str, file: str) -> list[list[str]]:
    """The paths that each include may mean, without `.h`. It may start from any folder above `file`."""
    return [[str(x / each) for x in PurePosixPath(file).parents] for each in _INCLUDE.findall(source)]


def included_by(source: str, file: str, read: Callable[[list[str]], Mapping[str, str]]) -> Included:
    """`read` gives the texts of those paths that exist."""
    stems = included_stems(source, file)
    texts = read([stem + suffix for each in stems for stem in each for suffix in (".h", ".cc")])
    found = (next((x for x in each if f"{x}.h" in texts), None) for each in stems)
    own = str(PurePosixPath(file).with_suffix(""))
    return tuple((texts[f"{x}.h"], texts.get(f"{x}.cc", "")) for x in found if x and x != own)


def files_on_disk(paths: list[str]) -> dict[str, str]:
    files = (each for each in map(Path, paths) if each.is_file() and each.stat().st_size <= MAX_CPP_BYTES)
    return {each.as_posix(): each.read_text("utf-8-sig", "replace") for each in files}
