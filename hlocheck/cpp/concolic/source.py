"""A simplifier's file, ready to be run."""

import sys
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from hlocheck.cpp.account import is_handler
from hlocheck.cpp.concolic.machine.program import Program
from hlocheck.cpp.concolic.models.options import Defaults
from hlocheck.cpp.concolic.runs import Handler
from hlocheck.cpp.hlo import ANALYSES
from hlocheck.cpp.includes import Included
from hlocheck.cpp.parsing.unit import Unit
from hlocheck.prover.smt.indices import Oracle

_DEEPEST_RECURSION = 3000


class Source:
    """`handlers` are by name. `is_watched` is that of `Program`."""

    def __init__(
        self, text: str, header: str, included: Included, is_watched: Callable[[int], bool] = lambda _: False
    ) -> None:
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _DEEPEST_RECURSION))
        np.seterr(all="ignore")
        self.program = Program(
            Unit(text), Unit(header) if header else None, included, tuple(ANALYSES), is_watched
        )
        defaults, oracle = Defaults.of(header, text), Oracle(is_quick=True)
        functions = filter(is_handler, self.program.unit.functions)
        self.handlers = {each.name: Handler(self.program, each, defaults, oracle) for each in functions}
        self.by_opcode = {each.opcodes[0]: each for each in self.handlers.values() if not each.opcodes[1:]}


# The jobs of one worker are mostly about one file.
source_of = lru_cache(1)(Source)
