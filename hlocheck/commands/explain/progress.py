"""Says on standard error what a long run of `explain` is doing."""

import sys
import time

from hlocheck.runtime.session import Observer

_QUIET_SECONDS, _SECONDS_APART = 8.0, 2.0


class Progress(Observer):
    def __init__(self) -> None:
        self._start = time.monotonic()
        self._next = self._start + _QUIET_SECONDS

    def status(self, text: str) -> None:
        if (now := time.monotonic()) >= self._next:
            self._next = now + _SECONDS_APART
            print(f"hlocheck, {now - self._start:.0f} s: {text}", file=sys.stderr, flush=True)
