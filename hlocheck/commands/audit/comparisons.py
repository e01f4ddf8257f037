"""Compares the two versions of each change in a worker. In a range of commits, several run at once."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from hlocheck.commands.audit.difference import Difference, compare, compare_helpers, compare_passes
from hlocheck.commands.audit.versions import Change, ChangedHeader, Helpers, Versions
from hlocheck.errors import InputError, InternalError
from hlocheck.runtime.executors import ending_of
from hlocheck.runtime.jobs import Job
from hlocheck.runtime.session import Session

# A change, and a function that waits for its differences.
Started = tuple[Change, Callable[[], list[Difference]]]
Compared = Callable[[], Started]

_SECONDS_A_CHANGE = 600


def compare_files(
    files: Versions, passes: Versions, headers: tuple[ChangedHeader, ...], helpers: tuple[Helpers, ...]
) -> Iterator[list[Difference]]:
    found = [*(compare(*versions, headers) for versions in files), *map(compare_helpers, helpers)]
    yield [*found, *(compare_passes(*versions, headers) for versions in passes)]


def _started(session: Session, read: Callable[[], Change]) -> Compared:
    try:
        change = read()
    except InputError as error:
        return partial(_raise, error)
    arguments = change.files, change.passes, change.headers, change.helpers
    if (known := session.cache.get(arguments)) or not (change.files or change.passes or change.helpers):
        return lambda: (change, lambda: known or [])
    job = session.submit(Job(compare_files, *arguments), _SECONDS_A_CHANGE)

    def compared() -> list[Difference]:
        if (differences := ending_of(job).last) is None:
            raise InternalError(f"the change {change.commit or ''} was not read in {_SECONDS_A_CHANGE} s")
        session.cache.put(arguments, differences)
        return differences

    return lambda: (change, compared)


def _raise(error: InputError) -> Started:
    raise error


def comparisons(session: Session, changes: Sequence[Callable[[], Change]]) -> Iterator[Compared]:
    """Yields a function for each change, which raises InputError if the change cannot be read."""
    ahead = deque[Compared]()
    for read in changes:
        ahead.append(_started(session, read))
        if len(ahead) > 2 * session.options.worker_count:
            yield ahead.popleft()
    yield from ahead
