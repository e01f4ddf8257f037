"""Reading and comparing the versions of each change. A history is compared ahead, through the executor."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from functools import partial

from hlocheck.auditor.difference import Difference, compare
from hlocheck.auditor.versions import Change, Version
from hlocheck.cache import Cache
from hlocheck.errors import InputError
from hlocheck.execution import Job, ending_of, perform
from hlocheck.options import Options

Files = tuple[tuple[Version, Version], ...]
Compared = Callable[[], tuple[Change, list[Difference]]]

_SECONDS_A_CHANGE = 600


def compare_files(files: Files) -> Iterator[list[Difference]]:
    yield [compare(*versions) for versions in files]


def _started(read: Callable[[], Change], cache: Cache, executor: Executor | None) -> Compared:
    try:
        change = read()
    except InputError as error:
        return partial(_raise, error)
    if known := cache.get(change.files):
        return lambda: (change, known)
    job = executor and executor.submit(
        perform, Job(f"{__name__}:compare_files", (change.files,), _SECONDS_A_CHANGE)
    )

    def compared() -> tuple[Change, list[Difference]]:
        # What failed in a worker is done again here, where its error can be reported.
        differences = (job and ending_of(job).last) or next(compare_files(change.files))
        cache.put(change.files, differences)
        return change, differences

    return compared


def _raise(error: InputError) -> tuple[Change, list[Difference]]:
    raise error


def comparisons(
    changes: Sequence[Callable[[], Change]], options: Options, executor: Executor
) -> Iterator[Compared]:
    """Each waits for its result when it is called, or raises InputError."""
    cache, ahead = Cache(options.cache), deque[Compared]()
    for read in changes:
        ahead.append(_started(read, cache, executor if len(changes) > 1 else None))
        if len(ahead) > 2 * options.worker_count:
            yield ahead.popleft()
    yield from ahead
