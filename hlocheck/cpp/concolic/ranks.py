"""Examines a handler at one rank after another, and reports on its lines."""

import gc
import time
from collections.abc import Collection, Iterator

from hlocheck.cpp.concolic.accounts import Tally
from hlocheck.cpp.concolic.examining import Examination
from hlocheck.cpp.concolic.source import source_of
from hlocheck.cpp.concolic.witnesses import Witness
from hlocheck.cpp.includes import Included
from hlocheck.options import Options
from hlocheck.results.backends import Backends
from hlocheck.results.sites import ExaminedLine, Example

_MOST_GAPS = 3
_GROWTH = 2.5  # of the time, from one rank to the next


def _example(witness: Witness | None) -> Example | None:
    return witness.example if witness else None


def examined_lines(examination: Examination) -> list[ExaminedLine]:
    def line(offset: int, tally: Tally) -> ExaminedLine:
        return ExaminedLine(
            at(offset), tally.paths, tally.verdict, tally.max_rank, tuple(tally.gaps)[:_MOST_GAPS],
            tuple(sorted(tally.notes)), tuple(sorted(map(at, tally.outer))),
            _example(tally.error), _example(tally.warning), _example(tally.example),
            tuple(sorted(tally.backends)), tally.is_reached_elsewhere and not tally.paths,
        )  # fmt: skip

    at = examination.handler.program.written.line_at
    return [line(*each) for each in sorted(examination.tallies.items())]


def examine(
    texts: tuple[str, str, Included, Backends],
    name: str,
    with_rules: Collection[int],
    options: Options,
    seconds: float,
) -> Iterator[list[ExaminedLine]]:
    """Yields the report so far after each rank.

    Sites on the lines `with_rules` need only their shapes proved.
    """
    gc.collect()  # the paths of the last handler are in cycles, and may take hundreds of megabytes
    source = source_of(*texts)
    at = source.program.written.line_at
    examination = Examination(source, name, options, lambda x: at(x) not in with_rules)
    start = time.monotonic()
    if examination.prove_without_shapes(options.rank, seconds):
        yield examined_lines(examination)
        return
    seconds -= time.monotonic() - start
    start = time.monotonic()
    # The low ranks come first, since they give the smallest counterexamples.
    for rank in range(min(options.rank, 1), options.rank + 1):
        deadline = start + seconds / _GROWTH ** (options.rank - rank)
        examination.run(rank, deadline - time.monotonic())
        yield examined_lines(examination)
