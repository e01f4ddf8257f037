"""Holds modules as text, which is the form in which they are sent to a worker."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hlocheck.errors import InputError, Place
from hlocheck.language.limits import MAX_HLO_BYTES
from hlocheck.language.source import read_text
from hlocheck.xla.hlo.dumps import steps_in
from hlocheck.xla.hlo.parser import parse_module
from hlocheck.xla.hlo.program import Program, read_program
from hlocheck.xla.hlo.reader import Reader

_FUNCTION_OF_MLIR = re.compile(r'^[ \t]*(module\b[^\n"]*\{[ \t]*)?"?func\.func\b', re.MULTILINE)


@dataclass(frozen=True)
class ModuleText:
    text: str
    file: str

    @staticmethod
    def of(path: Path) -> "ModuleText":
        return ModuleText(read_text(path, MAX_HLO_BYTES), str(path))

    @property
    def is_stablehlo(self) -> bool:
        return bool(_FUNCTION_OF_MLIR.search(self.text))

    def read(self, like: Program | None = None, compilation: str | None = None) -> Program:
        module = parse_module(self.text, self.file)
        return read_program(module, like, Reader(module, compilation))


@dataclass(frozen=True)
class Pair:
    """Two modules to compare. If `before` is a dump of a module from the user, `given` is the original."""

    before: ModuleText
    after: ModuleText
    name: str | None = None  # overrides the module's own name
    is_one_compilation: bool = False
    given: ModuleText | None = None
    requires: tuple[str, ...] = ()  # the options under which `after` was made, as a rule would name them

    def read(self) -> tuple[Program, Program]:
        compilation = "both" if self.is_one_compilation else None
        first = self.before.read(compilation=compilation)
        if self.given:
            # The user's names for the parameters are kept, unless the parameters changed before the dump.
            with suppress(InputError):
                first = self.before.read(self.given.read(), compilation)
        return first, self.after.read(first, compilation)

    @property
    def is_rewritten(self) -> bool:
        first, second = self.read()
        return first.meaning != second.meaning


def pairs_in(folder: Path) -> list[Pair]:
    """Returns the pair of modules for each step of the simplifier in a folder of dumps."""
    place = Place(str(folder))
    try:
        steps = steps_in(folder)
    except OSError as error:
        raise InputError(f"cannot read the folder: {error.strerror}", "check the path", place) from None
    pairs = [
        Pair(ModuleText.of(each.before), ModuleText.of(each.after), each.name, is_one_compilation=True)
        for each in steps
        if each.after
    ]
    if not pairs:
        hint = "run the program with XLA_FLAGS='--xla_dump_to=FOLDER --xla_dump_hlo_pass_re=algsimp'"
        raise InputError("the folder has no dumps from before and after the simplifier", hint, place)
    return pairs
