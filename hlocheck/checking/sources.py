"""The texts of modules, which are what pass to a worker."""

from dataclasses import dataclass
from pathlib import Path

from hlocheck.dsl.limits import MAX_HLO_BYTES
from hlocheck.dsl.source import read_text
from hlocheck.errors import InputError, Place
from hlocheck.hlo.dumps import steps_in
from hlocheck.hlo.reader import Program, read_program
from hlocheck.hlo.syntax import parse_module


@dataclass(frozen=True)
class ModuleText:
    text: str
    file: str

    @staticmethod
    def of(path: Path) -> "ModuleText":
        return ModuleText(read_text(path, MAX_HLO_BYTES), str(path))

    def read(self, like: Program | None = None) -> Program:
        return read_program(parse_module(self.text, self.file), like)


@dataclass(frozen=True)
class Pair:
    before: ModuleText
    after: ModuleText
    name: str | None = None  # in place of the module's own

    @property
    def is_rewritten(self) -> bool:
        second = self.after.read(first := self.before.read())
        return (first.results, first.effects, first.nesting) != (
            second.results,
            second.effects,
            second.nesting,
        )


def pairs_in(folder: Path) -> list[Pair]:
    """Each step of the simplifier."""
    try:
        steps = steps_in(folder)
    except OSError as error:
        raise InputError(
            f"cannot read the folder: {error.strerror}", "check the path", Place(str(folder))
        ) from None
    if not (
        pairs := [
            Pair(ModuleText.of(each.before), ModuleText.of(each.after), each.name)
            for each in steps
            if each.after
        ]
    ):
        hint = "run the program with XLA_FLAGS='--xla_dump_to=FOLDER --xla_dump_hlo_pass_re=algsimp'"
        raise InputError(
            "the folder has no dumps from before and after the simplifier", hint, Place(str(folder))
        )
    return pairs
