"""Decides from the four runs of a counterexample whether it is live, reproduced or not reproduced."""

import math
import re
from dataclasses import dataclass
from typing import Any

from hlocheck.ir.kinds import Kind
from hlocheck.ir.types import TYPES, ElementType
from hlocheck.ir.values import Value, close, from_bits, identical, read_bits
from hlocheck.results.records import LIVE, NOT_REPRODUCED, REPRODUCED, Finding


@dataclass(frozen=True)
class Words:
    """The terms in which a status is explained."""

    live: str = "under jit the simplifier gives the right side's result"
    compiler: str = "jit"
    machine: str = "this device"


ON_A_BUILD = Words("the built pass gives the right side's result", "the pass", "XLA's evaluator")


@dataclass(frozen=True)
class Measurement:
    """The four runs on one machine. `values` and `failures` are keyed by the field names of `Run`."""

    type: ElementType
    finding: Finding
    ulps: int
    values: dict[str, Any]
    failures: dict[str, str]
    requires: tuple[str, ...] = ()
    library_call: str | None = None
    words: Words = Words()
    # XLA's CPU back end flushes subnormal numbers to zero, and its GPU back end keeps them.
    may_flush: bool = True

    def _differ(self, a: Value, b: Value) -> bool:
        """Whether two values differ by as much as the finding's kind claims."""
        if self.finding.kind in (Kind.ZERO_SIGN, Kind.ROUNDING):
            return not identical(a, b)
        return not close(self.type, a, b, self.ulps)

    def _is_about_rhs(self, value: Value) -> bool:
        """Whether a value is roughly the right side's. Fused code rounds differently from separate ops."""
        lhs, rhs, type_ = self.values["lhs"], self.values["rhs"], self.type
        if identical(value, rhs):
            return True
        if not type_.is_float or not self._differ(value, lhs) or close(type_, lhs, rhs, self.ulps):
            return False
        nearly = close(type_, value, rhs, self.ulps) or math.isclose(
            value, rhs, rel_tol=2 ** (-type_.precision / 2)
        )
        return nearly and not abs(value - lhs) <= abs(value - rhs)

    def _is_the_models_rhs(self, value: Value) -> bool:
        results = self.finding.element or self.finding
        lhs, rhs = (
            from_bits(self.type, read_bits(self.type, str(each))) for each in (results.lhs, results.rhs)
        )
        return self._differ(value, lhs) and not self._differ(value, rhs)

    def status(self) -> tuple[str, str]:
        """Returns the status, and the reason for it."""
        values = self.values
        if failure := self.failures.get("lhs") or self.failures.get("rhs"):
            return NOT_REPRODUCED, f"it could not be run on {self.words.machine}: {failure}"
        if self.finding.kind is Kind.SHAPE:
            if values["lhs"] == values["rhs"]:
                return NOT_REPRODUCED, "the two sides have one type and shape here"
            return REPRODUCED, "the two sides have different types or shapes"
        if not self._differ(values["lhs"], values["rhs"]):
            if self.library_call and self._is_the_models_rhs(values["lhs"]) and not self._subnormal():
                return LIVE, f"{self.library_call} gives the right side's result, with no compiler involved"
            return NOT_REPRODUCED, self._why_not()
        if self.failures:
            return (
                REPRODUCED,
                f"the sides differ here, but compiling the left failed: {min(self.failures.values())}",
            )
        jit, without = values["jit"], values["jit_without_simplifier"]
        if self._is_about_rhs(jit) and not self._is_about_rhs(without):
            return LIVE, self.words.live
        reason = "the sides differ here, but this simplifier does not apply the rule"
        if self._is_about_rhs(jit):
            reason = (
                "jit gives the right side's result even with the simplifier off, so something else does it"
            )
        elif self._differ(jit, values["lhs"]):
            reason += f"; {self.words.compiler} changes the result in another way"
        elif self.requires:
            reason += f" by default (it requires {', '.join(self.requires)})"
        return REPRODUCED, reason

    def _subnormal(self) -> str | None:
        """Returns a subnormal number among the finding's inputs or steps, if the machine may flush it."""
        if not self.may_flush:
            return None
        finding = self.finding
        spelled = [(TYPES[step.type], step.value) for step in finding.steps if step.value != "undetermined"]
        tiny = re.findall(r"[0-9.]+e-[0-9]+", str(finding.inputs))
        spelled = [*((TYPES[finding.type].part, each) for each in tiny), *spelled]
        for type_, text in spelled:
            if type_.is_float and 0 < abs(from_bits(type_, read_bits(type_, text))) < type_.smallest_normal:
                return text
        return None

    def _why_not(self) -> str:
        finding = self.finding
        if subnormal := self._subnormal():
            return (
                f"it needs the subnormal {subnormal}, and {self.words.machine} seems to flush those to zero"
            )
        type_, results = self.type, finding.element or finding
        agrees = identical(self.values["lhs"], from_bits(type_, read_bits(type_, str(results.lhs))))
        side, expected = ("right", results.rhs) if agrees else ("left", results.lhs)
        got, wanted = (
            self.values["rhs" if agrees else "lhs"],
            from_bits(type_, read_bits(type_, str(expected))),
        )
        # A tensor op that has two readings may give a number for a NaN, which no rounding does.
        may_round = type_.is_float and not (finding.element and math.isnan(got) != math.isnan(wanted))
        cause = "are not all correctly rounded" if may_round else "depart from the model"
        return f"{self.words.machine}'s ops {cause}: the {side} side should be {expected}"
