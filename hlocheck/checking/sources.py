"""The text of a module, which is what passes to a worker."""

from dataclasses import dataclass
from pathlib import Path

from hlocheck.dsl.limits import MAX_HLO_BYTES
from hlocheck.dsl.source import read_text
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
