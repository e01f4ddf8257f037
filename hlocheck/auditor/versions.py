"""A simplifier's source before and after a change."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

_SIMPLIFIER = re.compile(r"(?:.*/)?\w*algebraic_simplifier\.(?:cc|h)")


@dataclass(frozen=True)
class Version:
    """The source is empty where there is no such file."""

    file: str
    source: str = ""
    header: str = ""


@dataclass(frozen=True)
class Change:
    """`files` has the old and the new version of each simplifier that it touches."""

    files: tuple[tuple[Version, Version], ...]
    commit: str | None = None
    subject: str = ""
    diff: str = ""  # with its tests, if they were asked for


def is_simplifier(path: str) -> bool:
    return bool(_SIMPLIFIER.fullmatch(path))


def back_end(path: str) -> str:
    """All that stays the same of a simplifier's path as the file moves."""
    return next((name for name in ("gpu", "cpu") if re.search(rf"(^|/){name}[/_]", path)), "")


def header_of(path: str) -> str:
    return path.removesuffix(".cc") + ".h"


def _partners(old: Iterable[str], new: Iterable[str]) -> list[tuple[str, str]]:
    old, new = ([path for path in sorted(side) if path.endswith(".cc")] for side in (old, new))
    gone, pairs = [path for path in old if path not in new], []
    for path in new:
        origin = (
            path if path in old else next((each for each in gone if back_end(each) == back_end(path)), path)
        )
        gone = [each for each in gone if each != origin]
        pairs.append((origin, path))
    return [*pairs, *((path, path) for path in gone)]


def touched_files(
    old: Mapping[str, str], new: Mapping[str, str], read: Callable[[str], str] = str
) -> tuple[tuple[Version, Version], ...]:
    """Each side maps the simplifiers' paths, headers included, to what `read` makes a text of."""

    def contents(side: Mapping[str, str], path: str) -> tuple[str, str]:
        return side.get(path, ""), side.get(header_of(path), "")

    def version(side: Mapping[str, str], path: str) -> Version:
        return Version(path, *(each and read(each) for each in contents(side, path)))

    return tuple(
        (version(old, before), version(new, after))
        for before, after in _partners(old, new)
        if before != after or contents(old, before) != contents(new, after)
    )
