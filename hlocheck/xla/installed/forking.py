"""Runs the compiler in a forked child, which survives an abort more cheaply than importing JAX again.

The process that forks must not have started JAX's back ends. Only its children start them.
"""

import multiprocessing
import os
import re
import signal
import tempfile
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any


@dataclass(frozen=True)
class Failure:
    """How compiling failed. `is_crash` is true if the process died, and false if XLA reported an error."""

    message: str
    is_crash: bool

    @property
    def is_internal(self) -> bool:
        """Whether the compiler is at fault, and did not just refuse its input."""
        return self.is_crash or self.message.startswith("INTERNAL")


def gist(message: str) -> str:
    """Returns the first line of an error, and the lines after it for as long as they follow a colon."""
    lines = [" ".join(each.split()) for each in message.splitlines() if each.strip()]
    count = next((at for at, each in enumerate(lines, 1) if not each.endswith(":")), len(lines))
    return " ".join(lines[:count])[:500]


class Child:
    """Calls one function in a child process. The child stays up, and a new one is forked if it dies."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._process: BaseProcess | None = None

    def _serve(self, pipe: Connection) -> None:
        self._pipe.close()  # so that the child sees its parent go
        os.dup2(self._log.fileno(), 2)
        signal.signal(signal.SIGFPE, signal.SIG_DFL)  # a solver may have installed its own handler
        with suppress(EOFError, OSError):
            while True:
                arguments = pipe.recv()
                try:
                    answer = self._function(*arguments)
                except Exception as error:
                    answer = Failure(gist(str(error)), is_crash=False)
                pipe.send(answer)
        os._exit(0)

    def _started(self) -> BaseProcess:
        if not self._process:
            context = multiprocessing.get_context("fork")
            self._log = tempfile.TemporaryFile()  # noqa: SIM115
            self._pipe, other_end = context.Pipe()
            self._process = context.Process(target=self._serve, args=(other_end,))
            with other_end:
                self._process.start()
        return self._process

    def __call__(self, *arguments: object, seconds: float | None = None) -> Any:
        """Returns the function's result, or a `Failure`."""
        process = self._started()
        try:
            self._pipe.send(arguments)
            if self._pipe.poll(seconds):
                return self._pipe.recv()
            message = f"it does not end in {seconds:g} s"
        except (EOFError, ConnectionError):
            process.join()
            self._log.seek(0)
            code = process.exitcode or 0
            check = re.search(r"Check failed.*", self._log.read().decode(errors="replace"))
            how = signal.Signals(-code).name if code < 0 else f"exit code {code}"
            message = f"the process dies of {how}" + (f": {gist(check[0])}" if check else "")
        self.close()
        return Failure(message, is_crash=True)

    def close(self) -> None:
        if process := self._process:
            process.kill()
            process.join()
            self._process = None
            self._pipe.close()
            self._log.close()


def failure_of(action: Callable[[], object]) -> Failure | None:
    def without_its_result() -> None:
        action()

    with closing(Child(without_its_result)) as child:
        return child()
