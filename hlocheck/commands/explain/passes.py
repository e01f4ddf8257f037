"""Finds the passes that may be at fault, from what the compiler dumps of a program."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from hlocheck.commands.explain.bench import Bench, Results
from hlocheck.commands.explain.comparison import Array
from hlocheck.commands.explain.plans import Code
from hlocheck.xla.hlo.dumps import passes_in
from hlocheck.xla.installed.compiler import dumping_passes_to, without

_LAST_PASSES = 3


def passes_run_on(bench: Bench, code: Code, arguments: list[Array], fails: bool) -> list[str]:
    """Lists the passes that change the program, in order. If compiling `fails`, it lists the last few."""
    with tempfile.TemporaryDirectory() as folder:
        bench.run(code, arguments, dumping_passes_to(folder, even_idle_ones=fails))
        ended, started = passes_in(Path(folder))
    return list(dict.fromkeys(started[::-1][:_LAST_PASSES] if fails else ended))


def mending(
    bench: Bench, code: Code, arguments: list[Array], names: list[str], is_right: Callable[[Results], bool]
) -> Iterator[str]:
    """Yields those passes without which the program's results are right."""
    for at, name in enumerate(names, 1):
        bench.status(f"compiling without {name}, pass {at} of {len(names)}")
        if is_right(bench.run(code, arguments, without(name))):
            yield name
