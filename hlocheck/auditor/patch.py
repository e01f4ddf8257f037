"""Applying a patch to the simplifiers, in memory."""

import re
from collections.abc import Callable
from difflib import SequenceMatcher

from unidiff.errors import UnidiffParseError
from unidiff.patch import Hunk, PatchedFile, PatchSet

from hlocheck.auditor.versions import back_end, is_simplifier
from hlocheck.errors import InputError, Place

_HINT = "give the output of `git diff` or `git format-patch`, or a pull request's `.diff`"


def _lines(text: str) -> list[str]:
    return re.split(r"\r\n|\r|\n", text)


def read_patch(text: str, name: str, is_wanted: Callable[[str], bool] = is_simplifier) -> list[PatchedFile]:
    """The parts that touch such a file, in order. A series may have several for one file."""
    try:
        patch = PatchSet("\n".join(_lines(text)))
    except UnidiffParseError as error:
        raise InputError(f"the patch is damaged: {str(error).strip()}", _HINT, Place(name)) from None
    if text.strip() and not patch:
        raise InputError("this is not a patch", _HINT, Place(name))
    return [
        part for part in patch if is_wanted(_path(part.source_file)) or is_wanted(_path(part.target_file))
    ]


def _path(spelled: str) -> str:
    return re.sub(r"^[abciow]/", "", spelled.strip('"'))


def _locate(path: str, files: dict[str, str]) -> str | None:
    """The repository's name for a file that a patch may know by TensorFlow's path, or from before a move."""
    if path in files:
        return path
    alike = [each for each in files if each[-2:] == path[-2:] and back_end(each) == back_end(path)]
    # A header with no source beside it only forwards to the real one.
    real = [each for each in alike if each.rpartition(".")[0] + ".cc" in files]
    return max(real or alike, key=lambda each: SequenceMatcher(None, each, path).ratio(), default=None)


def _find(lines: list[str], wanted: list[str], near: int, start: int) -> int | None:
    """Where the lines stand, white space aside: mail and editors change that."""
    have, want = ([line.split() for line in each] for each in (lines, wanted))
    places = (at for at in range(start, len(have) - len(want) + 1) if have[at : at + len(want)] == want)
    return min(places, key=lambda at: abs(at - near), default=None)


def _does_not_apply(hunk: Hunk, lines: list[str], path: str, name: str, text: list[str]) -> InputError:
    at = min(each.diff_line_no for each in hunk if each.diff_line_no) - 1
    present = {tuple(line.split()) for line in lines}
    missing = next(
        (each.value.strip() for each in hunk.source_lines() if tuple(each.value.split()) not in present), None
    )
    if _find(lines, [each.value for each in hunk.target_lines()], 0, 0) is not None:
        hint = "it is applied there already: name the revision before it"
    else:
        hint = (
            f"the file has no line `{missing}`; " if missing else ""
        ) + "name the revision that the patch is for"
    message = f"the hunk for line {hunk.source_start} of {path} does not apply"
    return InputError(message, hint, Place(name, at, 1, text[at - 1]))


def apply_patch(parts: list[PatchedFile], files: dict[str, str], name: str, text: str) -> dict[str, str]:
    """`name` and `text` are the patch's, for an error to quote."""
    files, moved = dict(files), dict[str, str]()
    for part in parts:
        source, target = _path(part.source_file), _path(part.target_file)
        is_new = part.source_file == "/dev/null"
        path = target if is_new else moved.get(source) or _locate(source, files)
        if path is None:
            raise InputError(
                f"the patch changes {source}, which this revision lacks",
                "check --repo and the revision",
                Place(name),
            )
        lines, done, shift = [""] if is_new else _lines(files.pop(path)), 0, 0
        for hunk in part:
            before, after = (
                [each.value.rstrip("\n") for each in side]
                for side in (hunk.source_lines(), hunk.target_lines())
            )
            expected = hunk.source_start - bool(before)
            if (at := _find(lines, before, expected + shift, done)) is None:
                raise _does_not_apply(hunk, lines, path, name, _lines(text))
            lines[at : at + len(before)] = after
            done, shift = at + len(after), at - expected + len(after) - len(before)
        if part.target_file != "/dev/null":
            moved[target] = path if source == target else target
            files[moved[target]] = "\n".join(lines)
    return files
