"""Runs the compiler in a forked child, which survives an abort more cheaply than importing JAX again.

The process that forks must not have started JAX's back ends. Only its children start them.
"""

import multiprocessing
import os
import re
import signal
import tempfile
from collections.abc import Callable
from dataclasses import dataclass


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


def failure_of(action: Callable[[], object]) -> Failure | None:
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    with tempfile.TemporaryFile() as log, receiver:

        def child() -> None:
            os.dup2(log.fileno(), 2)
            signal.signal(signal.SIGFPE, signal.SIG_DFL)  # a solver may have installed its own handler
            try:
                action()
                sender.send(None)
            except Exception as error:
                sender.send(Failure(gist(str(error)), is_crash=False))
            os._exit(0)

        process = context.Process(target=child)
        with sender:
            process.start()
        try:
            return receiver.recv()
        except EOFError:
            process.join()
            log.seek(0)
            code = process.exitcode or 0
            check = re.search(r"Check failed.*", log.read().decode(errors="replace"))
            how = signal.Signals(-code).name if code < 0 else f"exit code {code}"
            return Failure(f"the process dies of {how}" + (f": {gist(check[0])}" if check else ""), True)
        finally:
            process.join()
