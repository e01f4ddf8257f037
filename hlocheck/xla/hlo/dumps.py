"""Finds the runs of the simplifier in a folder of XLA's dumps. Each run is called a *step*."""

import itertools
import re
from dataclasses import dataclass
from pathlib import Path

_NAME = re.compile(r"(module_\d+\..*?)\.(\d{4,})\.(.*)\.after_(.*)\.before_(.*)\.txt")
_PASS = "algsimp"


@dataclass(frozen=True)
class Step:
    """The dumps from before and after one step. `after` is None if the compiler stopped during it."""

    name: str
    before: Path
    after: Path | None


def are_consecutive(before: Path, after: Path) -> bool:
    """Whether two files are named as the dumps before and after one pass, in one folder."""
    first, second = _NAME.fullmatch(before.name), _NAME.fullmatch(after.name)
    if not first or not second or before.parent.resolve() != after.parent.resolve():
        return False
    return first[1] == second[1] and int(first[2]) + 1 == int(second[2])


def passes_in(folder: Path) -> tuple[list[str], list[str]]:
    """Lists the passes after which a module was dumped, and those before which it was, but no pipeline."""
    dumps = sorted(
        filter(None, (_NAME.fullmatch(x.name) for x in folder.iterdir())), key=lambda x: (x[1], int(x[2]))
    )
    others = {"pipeline-start", "pipeline-end", *(each[3] for each in dumps)}
    return [x[4] for x in dumps if x[4] not in others], [x[5] for x in dumps if x[5] not in others]


def steps_in(folder: Path) -> list[Step]:
    matches = filter(None, (_NAME.fullmatch(path.name) for path in folder.iterdir()))
    dumps, steps = sorted(matches, key=lambda each: (each[1], int(each[2]))), []
    for this, following in itertools.zip_longest(dumps, dumps[1:]):
        name = f"{this[1]}.{this[2]}.{this[3]}"
        if following and following[1] == this[1]:
            # When all passes are dumped, XLA writes no dump after one that changed nothing.
            steps += [Step(name, folder / this[0], folder / following[0])] * (following[4] == _PASS)
        elif this[5] == _PASS:
            steps.append(Step(name, folder / this[0], None))
    return steps
