"""Tries to prove a whole pass with no rank decided, since its forms would multiply with each operand.

That suits a pass which only shifts ops that move elements. If any path needs more, the attempt is dropped, so
it reports no fault. A helper that tests shapes is answered both ways, and is then run alone, with shapes.
"""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from hlocheck.cpp.concolic.exploring import Paths
from hlocheck.cpp.concolic.judging import Claim, Judge, Judgement
from hlocheck.cpp.concolic.machine.world import Knowledge, Limits
from hlocheck.cpp.concolic.models.shapeless import Call
from hlocheck.cpp.concolic.passes import Probe
from hlocheck.cpp.concolic.runs import Ending, Handler, Outcome, Start
from hlocheck.cpp.parsing.unit import MATCHER, Function


class GivenUp(Exception):
    """`suspect` has the opcodes of the path that was not proved, if it rewrote or crashed."""

    def __init__(self, path: Outcome | None = None) -> None:
        self.suspect = None
        if path and (path.sites or path.ending is Ending.CRASH):
            choices = path.knowledge.choices.items()
            self.suspect = Knowledge({x: y for x, y in choices if x[0] == "in" and x[1][0] == "opcode"})


@dataclass(frozen=True)
class ProvedPath:
    outcome: Outcome
    proof: Judgement
    is_usual: bool  # as for a `Claim`


@dataclass
class _Attempt:
    handler: Handler
    judge: Judge
    limits: Limits
    deadline: float
    calls: dict[Call, None] = field(default_factory=dict)

    def _outcomes(self, handler: Handler, limits: Limits) -> Iterator[Outcome]:
        paths = Paths(lambda start: handler.run(start, limits), [Start(Knowledge())])
        for outcome in paths.with_dead_ends():
            if time.monotonic() > self.deadline:
                raise GivenUp
            yield outcome
        if not paths.is_finished:
            raise GivenUp

    def _test_at(self, outcome: Outcome) -> Function:
        """The innermost function under way that returns a `bool`."""
        unit = self.handler.program.unit
        for each in filter(None, map(unit.function_at, reversed(outcome.offsets))):
            is_test = re.match(rb"((static|inline)\s+)*bool\b", unit.code[each.start : each.end])
            # When it is run alone, its arguments do not have their real users.
            sees_users = any("users" in unit.names_in(x) for x in unit.reachable_from([each]))
            if is_test and not sees_users and each.name != MATCHER and each not in self.limits.guessed:
                return each
        raise GivenUp(outcome)

    def _proved(self, outcome: Outcome) -> ProvedPath:
        for is_usual in (False, True) if outcome.rewrite and outcome.sites else ():
            assert outcome.rewrite
            if not (proof := self.judge(Claim(outcome.rewrite, is_usual, True))).is_open:
                return ProvedPath(outcome, proof, is_usual)
        raise GivenUp(outcome)

    def _paths(self) -> list[ProvedPath]:
        found, self.calls = list[ProvedPath](), {}
        for outcome in self._outcomes(self.handler, replace(self.limits, is_shapeless=True)):
            self.calls |= {key[1]: None for key in outcome.knowledge.choices if key[0] == "call"}
            if outcome.ending is Ending.NOT_READ:
                self.limits = replace(self.limits, guessed=self.limits.guessed | {self._test_at(outcome)})
                return self._paths()
            if outcome.ending not in (Ending.NOTHING, Ending.NO_INPUT):
                found.append(self._proved(outcome))
        return found

    def run(self) -> list[ProvedPath]:
        self.judge.last_start, found = self.deadline, self._paths()
        for call in self.calls:
            outcomes = self._outcomes(Probe(self.handler, call), replace(self.limits, guessed=frozenset()))
            if any(each.ending not in (Ending.NOTHING, Ending.NO_INPUT) for each in outcomes):
                raise GivenUp
        return found


def shapeless_proof(handler: Handler, judge: Judge, max_rank: int, seconds: float) -> list[ProvedPath]:
    """Returns every path that rewrites. Raises GivenUp unless they are all proved."""
    return _Attempt(handler, judge, Limits(max_rank, is_coarse=True), time.monotonic() + seconds).run()
