"""Uses a machine in a worker, which may abort or hang with no harm to the caller."""

import re
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from hlocheck.commands.explain.machine import ask
from hlocheck.options import Device
from hlocheck.runtime.jobs import Item, Job
from hlocheck.runtime.session import Session
from hlocheck.runtime.workers import WorkerFailed, WorkerTimedOut
from hlocheck.xla.confirmation.confirmer import framework_environment
from hlocheck.xla.installed.forking import Failure, gist

SECONDS_A_JOB = 300.0


class Examiner:
    """Runs its jobs in order, in one worker, while the caller goes on."""

    def __init__(self, session: Session, platform: str, devices: int) -> None:
        # The session closes these in reverse order, so the thread is not waited for while its job runs.
        self._thread = session.enter_context(ThreadPoolExecutor(1))
        self._worker = session.worker(framework_environment(Device.AUTO))
        self._machine = platform, devices
        self.start("compile", (), {})

    def _items(self, job: Job[Item]) -> list[Item | Failure]:
        found: list[Item | Failure] = []
        try:
            found.extend(self._worker.stream(job, SECONDS_A_JOB))
        except WorkerTimedOut:
            found.append(Failure(f"it does not end in {SECONDS_A_JOB:g} s", is_crash=True))
        except WorkerFailed as failure:
            if failure.is_own:
                raise
            check = re.search(r"Check failed.*", "\n".join(getattr(failure, "__notes__", ())))
            how = str(failure).partition("): ")[0].removesuffix(")")
            has_died = how.startswith("the process died")
            message = f"{how})" + (f": {gist(check[0])}" if check else "") if has_died else gist(str(failure))
            found.append(Failure(message, has_died))
        return found

    def all_of(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        """Gathers what a job yields. If it fails, the last item is a `Failure`."""
        return self._thread.submit(self._items, Job(function, *arguments)).result()

    def start(self, method: str, *arguments: Any) -> "Future[Any]":
        """Calls a method of the worker's machine."""
        return self._thread.submit(lambda: self._items(Job(ask, *self._machine, method, *arguments))[-1])
