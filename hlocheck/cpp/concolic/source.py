"""A pass's file, ready to be run."""

import sys
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from hlocheck.cpp.concolic.machine.program import Program
from hlocheck.cpp.concolic.models.options import Defaults
from hlocheck.cpp.concolic.passes import Driver, Expander, OneOfSeveral
from hlocheck.cpp.concolic.runs import Handler
from hlocheck.cpp.entries import entries_of, is_handler, runs_to_a_fixed_point
from hlocheck.cpp.hlo import ANALYSES
from hlocheck.cpp.includes import Included
from hlocheck.cpp.parsing.unit import EXPANDER, Unit
from hlocheck.prover.smt.indices import Oracle
from hlocheck.results.backends import ANY_BACKEND, Backends

_DEEPEST_RECURSION = 3000


class Source:
    """`handlers` has each entry by name. `is_watched` is that of `Program`.

    `by_opcode` has the handlers that are sure to have run on an operand, which holds only in a simplifier.
    """

    def __init__(
        self,
        text: str,
        header: str,
        included: Included,
        backends: Backends = ANY_BACKEND,
        is_watched: Callable[[int], bool] = lambda _: False,
    ) -> None:
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _DEEPEST_RECURSION))
        np.seterr(all="ignore")
        self.program = Program(
            Unit(text), Unit(header) if header else None, included, tuple(ANALYSES), is_watched
        )
        is_a_simplifier = runs_to_a_fixed_point(unit := self.program.unit)
        defaults, oracle = Defaults.of(header, text, backends, is_a_simplifier), Oracle(is_quick=True)
        self.handlers: dict[str, Handler] = {}
        for each in entries_of(unit):
            kind = Handler if is_handler(each) else Expander if each.name == EXPANDER else Driver
            kind = OneOfSeveral if each.name in self.handlers else kind
            self.handlers[each.name] = kind(self.program, each, defaults, oracle)
        earlier = self.handlers.values() if is_a_simplifier else ()
        self.by_opcode = {each.opcodes[0]: each for each in earlier if not each.opcodes[1:]}


# The jobs of one worker are mostly about one file.
source_of = lru_cache(1)(Source)
