"""Runs jobs in processes that can be killed. A solver may ignore its time limit, and a compiler may abort.

`multiprocessing` is not used, since it would fork a caller that has JAX loaded, or import its script again.
"""

import gc
import logging.handlers
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import IO

from hlocheck.errors import InputError, InternalError
from hlocheck.runtime.jobs import Item, Job
from hlocheck.runtime.log import LOG, timed

# These make glibc keep freed memory. Each Z3 context would otherwise fault its pages in again.
_KEEPS_FREED_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(256 << 20), "MALLOC_MMAP_THRESHOLD_": str(32 << 20)}
# A framework would otherwise take most of a GPU's memory, and leave none for the next worker.
_SHARES_THE_GPU = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "TF_FORCE_GPU_ALLOW_GROWTH": "true"}
# This script kills a worker when its own input closes, which happens however the parent ends. A thread
# of the worker could not do that, since a solver may hold the GIL for as long as it runs.
_WATCHDOG = 'read -r _; kill -s KILL -- "-$1"; rm -rf -- "$2"'
_is_worker = False


class WorkerFailed(InternalError):
    """The job raised an exception, or its process died.

    `is_own` says that the exception came from hlocheck's code, and not from a library that it called.
    """

    def __init__(self, message: str, details: str = "", is_own: bool = False) -> None:
        super().__init__(message)
        self.is_own = is_own
        if details:
            self.add_note(f"In the worker:\n{details}")


class WorkerTimedOut(WorkerFailed):
    pass


def _kill(process: subprocess.Popen[bytes]) -> None:
    """Kills a process and all the processes that it forked."""
    if process.returncode is None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)


class Worker:
    """Runs one job at a time. The process starts with the first job, and again after it has died."""

    def __init__(self, environment: dict[str, str] | None = None) -> None:
        self._environment = _KEEPS_FREED_MEMORY | _SHARES_THE_GPU | os.environ | (environment or {})
        self._environment["PYTHONPATH"] = os.pathsep.join(sys.path)
        self._process: subprocess.Popen[bytes] | None = None
        self._watchdog: subprocess.Popen[bytes] | None = None
        self._log: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115 (closed by `close`)
        self._lock = threading.Lock()
        self._closed = False
        self._scratch: tempfile.TemporaryDirectory[str] | None = None

    def _started(self) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._closed:
                raise WorkerFailed("the run was stopped")
            # The worker's temporary files are removed with it, however it ends.
            self._scratch = self._scratch or tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
            # In a POSIX session of its own, the worker does not get Ctrl-C. The parent stops it.
            self._process = self._process or subprocess.Popen(
                [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                env=self._environment | {"TMPDIR": self._scratch.name},
                start_new_session=True,
            )
            self._watchdog = self._watchdog or subprocess.Popen(
                ["/bin/sh", "-c", _WATCHDOG, "watchdog", str(self._process.pid), self._scratch.name],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            return self._process

    def stream(self, job: Job[Item], seconds: float) -> Iterator[Item]:
        """Yields the job's items as they come, and kills the process if the job takes longer than `seconds`.

        Raises the job's InputError as it is, and WorkerFailed for any other failure.
        """
        process = self._started()
        assert process.stdin and process.stdout
        timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), _kill, (process,))
        raised: Exception | None = None
        try:
            pickle.dump((job, LOG.getEffectiveLevel()), process.stdin)
            process.stdin.flush()
            while (message := pickle.load(process.stdout))[0] != "done":
                if message[0] == "loaded":
                    timer.start()
                elif message[0] == "log":
                    LOG.handle(message[1])
                elif message[0] == "raised":
                    raised = message[1]
                else:
                    yield message[1]
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            timed_out = timer.finished.wait(0.05)
            failure = self._stop()
            LOG.debug("%s ended early: %s", job.name, "it was killed at its limit" if timed_out else failure)
            raise (WorkerTimedOut("it did not stop in time") if timed_out else failure) from None
        finally:
            timer.cancel()
        if raised:
            raise raised

    def _stop(self) -> WorkerFailed:
        """Kills the process, and returns an error that says how it ended."""
        with self._lock:
            process, self._process = self._process, None
            if process is None:
                return WorkerFailed("the run was stopped")
            _kill(process)
            if self._watchdog:
                with self._watchdog as watchdog:
                    watchdog.kill()
                self._watchdog = None
            with suppress(OSError), process:
                pass  # leaving the `with` closes the pipes
            code = process.wait()
            self._log.seek(0)
            log = self._log.read().decode(errors="replace").strip()
            self._log.seek(0)
            self._log.truncate()
        how = signal.strsignal(-code) if code < 0 else f"exit code {code}"
        last_words = (line[:200] for line in log.splitlines()[-1:])
        return WorkerFailed(": ".join([f"the process died ({how})", *last_words]), log[-10_000:])

    def close(self) -> None:
        self._closed = True
        self._stop()
        self._log.close()
        if self._scratch:
            self._scratch.cleanup()


def _as_failure(error: Exception) -> WorkerFailed:
    origin = Path(traceback.extract_tb(error.__traceback__)[-1].filename)
    details = "".join(traceback.format_exception(error))
    # A library's compiled code has no frame, but its exceptions have types of their own.
    is_plain = type(error).__module__ == "builtins" and not isinstance(error, ImportError | MemoryError)
    is_own = is_plain and origin.is_relative_to(Path(__file__).parents[1])
    return WorkerFailed(f"{type(error).__name__}: {error}"[:500], details, is_own)


def become_a_worker() -> None:
    global _is_worker
    _is_worker = True
    sys.set_int_max_str_digits(0)  # solvers exchange rationals of any length as text


def require_worker() -> None:
    """Raises unless this process is a worker. Solvers call it, since they may have to be killed."""
    if not _is_worker:
        raise InternalError("a solver was called outside a worker")


def serve() -> None:
    become_a_worker()
    gc.set_threshold(50_000)  # jobs build large graphs that live long, and make few cycles
    sys.setrecursionlimit(10_000)  # an element of a module is read through every instruction before it
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what libraries print must not mix with the replies

    def reply(*message: object) -> None:
        replies.write(pickle.dumps(message))  # a value that cannot be pickled writes nothing
        replies.flush()

    LOG.addHandler(logging.handlers.QueueHandler(SimpleNamespace(put_nowait=lambda each: reply("log", each))))
    LOG.propagate = False
    with suppress(EOFError, BrokenPipeError):
        while True:
            job, level = pickle.load(sys.stdin.buffer)
            LOG.setLevel(level)
            LOG.debug("%s starts", job.name)
            try:
                with timed(job.name):
                    items = job.start()
                    reply("loaded")
                    for item in items:
                        reply("item", item)
            except Exception as error:
                LOG.debug("%s failed", job.name, exc_info=not isinstance(error, InputError))
                reply("raised", error if isinstance(error, InputError) else _as_failure(error))
            reply("done")
