"""Talks to the driver, whose requests `driver.cc` describes. A driver that dies is started again."""

import os
import re
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from hlocheck.errors import InputError, suggest
from hlocheck.ir.types import TYPES
from hlocheck.ir.values import Value, from_bits
from hlocheck.results.records import Element
from hlocheck.xla.built.declarations import Interface
from hlocheck.xla.built.toolchain import Toolchain
from hlocheck.xla.hlo.text import with_signed_zeros

Settings = Mapping[str, float]  # the options of a pass, by the names of their setters without `set_`

_SECONDS_A_REQUEST = 60.0
_LONGEST_MESSAGE = 300
_MOST_BYTES_OF_LOG = 1 << 16


class DriverFailed(Exception):
    """The driver refused a request, crashed on it or did not answer in time."""


@dataclass(frozen=True)
class Array:
    """A result of XLA's evaluator. `shape` is as HLO writes it, such as `f32[2,3]`."""

    shape: str
    data: bytes

    def at(self, element: Element | None) -> Value:
        """Returns the value at the element's index. With no element, it is the first value."""
        name, _, sizes = self.shape.partition("[")
        type_, position = TYPES[name], 0
        for at, size in zip(element.index, re.findall(r"\d+", sizes), strict=True) if element else ():
            position = position * int(size) + at
        if type_.is_complex:
            position = 2 * position + bool(element and element.part == "imag")
        width = max(type_.part.bits // 8, 1)
        bits = int.from_bytes(self.data[position * width : (position + 1) * width], "little")
        return from_bits(type_.part, bits)


def _lines(message: str) -> str:
    return " ".join(message.split())[:_LONGEST_MESSAGE]


def _read_answer(stream: IO[bytes]) -> list[bytes]:
    """Raises ValueError if the stream ends first."""
    fields = []
    for _ in range(int(stream.readline())):
        length = int(stream.readline())
        fields.append(stream.read(length))
        if len(fields[-1]) != length:
            raise ValueError(length)
    return fields


class Driver:
    def __init__(
        self, toolchain: Toolchain, library: Path | None, program: Path, interface: Interface | None
    ) -> None:
        self.toolchain, self._program = toolchain, program
        self.options = [name for name, _ in interface.setters] if interface else []
        self.has_handlers = bool(interface and interface.visitor)
        folders = filter(None, (str(toolchain.wheel), os.environ.get("LD_LIBRARY_PATH")))
        self._environment = os.environ | {"LD_LIBRARY_PATH": os.pathsep.join(folders), "XLA_FLAGS": ""}
        # The path is relative since the loader would split one with a space in it.
        self._environment |= {"LD_PRELOAD": f"./{library.name}"} if library else {}
        self._process: subprocess.Popen[bytes] | None = None
        self._log, self._lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115
        self.seconds = _SECONDS_A_REQUEST

    def _stop(self) -> int:
        process, self._process = self._process, None
        if not process:
            return 0
        process.kill()
        with suppress(BrokenPipeError), process:
            pass
        return process.wait()

    def close(self) -> None:
        self._stop()
        self._log.close()

    def _cause_of_death(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            assert self._process
            self._process.wait(5)
        code = self._stop()
        self._log.seek(max(self._log.seek(0, os.SEEK_END) - _MOST_BYTES_OF_LOG, 0))
        log = self._log.read().decode(errors="replace")
        words = (
            re.findall(r"Check failed.*|undefined symbol.*|(?m:^F\d+ .*?\] ).*", log) or log.splitlines()[-1:]
        )
        how = signal.strsignal(-code) if code < 0 else f"exit code {code}"
        return ": ".join([str(how), *(re.sub(r"^F\d+ .*?\] ", "", each)[:1000] for each in words[:1])])

    def _ask(self, *fields: str | bytes) -> list[bytes]:
        encoded = [each.encode(errors="replace") if isinstance(each, str) else each for each in fields]
        with self._lock:
            self._log.truncate(self._log.seek(0))
            process = self._process = self._process or subprocess.Popen(
                [self._program], cwd=self._program.parent, env=self._environment, start_new_session=True,
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log,
            )  # fmt: skip
            assert process.stdin and process.stdout
            (watchdog := threading.Timer(self.seconds, process.kill)).start()
            try:
                process.stdin.write(b"%d\n" % len(encoded))
                process.stdin.writelines(b"%d\n%b" % (len(each), each) for each in encoded)
                process.stdin.flush()
                status, *answer = _read_answer(process.stdout)
            except (ValueError, BrokenPipeError):
                cause = self._cause_of_death()
                is_late = watchdog.finished.is_set()
                raise DriverFailed(f"it did not end in {self.seconds:g} s" if is_late else cause) from None
            finally:
                watchdog.cancel()
        if status != b"ok":
            is_the_result = status == b"ill-formed" and fields[0] == "run"
            raise DriverFailed(
                "its result is ill-formed: " * is_the_result + _lines(answer[0].decode(errors="replace"))
            )
        return answer

    def setter_of(self, name: str) -> str | None:
        """Returns the option that a name means. Rules leave out the `enable_` of an option's name."""
        return next((each for each in (name, f"enable_{name}") if each in self.options), None)

    def settings(self, words: Iterable[str]) -> dict[str, float]:
        """Reads options written as `fast_math`, `not fast_math` or `NAME=VALUE`. Raises InputError."""
        found = {}
        for word in words:
            name, has_value, value = (each.strip() for each in word.lower().partition("="))
            if not has_value:
                name, value = name.removeprefix("not "), "false" if name.startswith("not ") else "true"
            # Any pass can be run with layouts, which then only makes the verifier check them.
            if not (setter := self.setter_of(name) or (name if name == "is_layout_sensitive" else None)):
                raise InputError(
                    f"the pass has no option `{name}`", suggest(name, self.options, "see its header")
                )
            if not re.fullmatch(r"true|false|-?\d{1,15}(\.\d{1,15})?", value):
                raise InputError(f"the option `{name}` is given `{value}`", "write true, false or a number")
            found[setter] = float({"true": "1", "false": "0"}.get(value, value))
        return found

    @staticmethod
    def _fields(settings: Settings) -> tuple[str, list[str]]:
        layouts = "layouts" if settings.get("is_layout_sensitive") else ""
        return layouts, [f"{name}={value!r}" for name, value in settings.items()]

    def verified(self, module: str, settings: Settings | None = None) -> str:
        """Returns the module as XLA prints it. Raises DriverFailed if XLA's parser or verifier refuses it."""
        layouts, _ = self._fields(settings or {})
        return self._ask("verify", with_signed_zeros(module), layouts)[0].decode(errors="replace")

    def simplified(self, module: str, settings: Settings, is_root_only: bool = False) -> str:
        """Runs the pass, or only the handler of the module's root, and then XLA's verifier."""
        (layouts, options), scope = self._fields(settings), "root" if is_root_only else "pass"
        return self._ask("run", with_signed_zeros(module), layouts, scope, *options)[0].decode(
            errors="replace"
        )

    def accepts(self, analysis: str, module: str, settings: Settings) -> bool:
        """Calls an analysis of the source, such as `IsNonNegative`, on the module's root."""
        return self._ask("ask", with_signed_zeros(module), analysis, *self._fields(settings)[1]) == [b"true"]

    def evaluated(self, module: str, arrays: Sequence[bytes]) -> list[Array]:
        fields = self._ask("evaluate", with_signed_zeros(module), *arrays)
        return [Array(shape.decode(), data) for shape, data in zip(fields[::2], fields[1::2], strict=True)]
