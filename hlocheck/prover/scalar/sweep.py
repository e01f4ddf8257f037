"""Tries many inputs at once. A sweep of samples can only find differences, while enumeration also proves."""

import time
from functools import cached_property

import numpy as np

from hlocheck.ir.kinds import Kind
from hlocheck.ir.node import walk
from hlocheck.ir.types import F64
from hlocheck.ir.values import tolerance
from hlocheck.prover.scalar.classify import Other, error_kind
from hlocheck.prover.scalar.ledger import Ledger, necessary_condition
from hlocheck.prover.scalar.plain import UNPORTABLE_ODDNESS
from hlocheck.prover.scalar.samples import Batch, every_input
from hlocheck.prover.smt.encoding import Outcome
from hlocheck.results.policy import Goal
from hlocheck.results.records import Gap
from hlocheck.semantics.evaluate.arrays import ArrayEvaluator, WideEvaluator
from hlocheck.semantics.evaluate.formats import Array, close_arrays, identical_arrays
from hlocheck.semantics.ops.instance import Instance
from hlocheck.semantics.ops.table import TRANSCENDENTAL

SWEEP = "the sweep"

_OFFERS_PER_GROUP = 4
_MOST_GUESSES = 6_000
_GUESSES_PER_GROUP = 16
_WIDE_ENOUGH = (None, Gap.EVERY_DIGIT)

# Cheap signs of an input's kind, as the bits of a number. The last four are guessed in wider floats.
_NONFINITE_INPUT, _LHS_SPECIAL, _RHS_SPECIAL, _OUT_OF_RANGE = 1, 2, 4, 8
_IDEALS_AGREE, _RHS_IS_NEARER, _IDEAL_LHS_SPECIAL, _IDEAL_RHS_SPECIAL = 16, 32, 64, 128


class _Scan:
    """The IEEE results at those inputs of a batch that meet `when:`."""

    def __init__(self, ledger: Ledger, batch: Batch, name: str) -> None:
        self.ledger, self.name = ledger, name
        instance = self.instance = ledger.instance
        met = ArrayEvaluator(batch.inputs, len(batch))(instance.when)
        rows = np.flatnonzero(met.values | met.undetermined)
        batch = self.batch = batch.subset(rows)
        self.evaluate = ArrayEvaluator(batch.inputs, len(batch))
        (self.lhs, lhs_unknown), (self.rhs, rhs_unknown) = (
            self.evaluate(instance.lhs),
            self.evaluate(instance.rhs),
        )
        self.undetermined = (
            np.broadcast_to(met.undetermined, met.values.shape)[rows] | lhs_unknown | rhs_unknown
        )
        type_, never = instance.lhs.type, np.zeros(len(batch), bool)
        differ = ~identical_arrays(type_, self.lhs, self.rhs) if type_ is instance.rhs.type else ~never
        zero_sign, far = differ & (self.lhs == self.rhs), never.copy()
        if type_ is instance.rhs.type:
            far[differ] = ~close_arrays(type_, self.lhs[differ], self.rhs[differ], ledger.ulps)
        nonfinite_input = never
        for node in instance.variables:
            nonfinite_input = nonfinite_input | ~np.isfinite(self.evaluate(node).values)
        specials = ~np.isfinite(self.lhs), ~np.isfinite(self.rhs)
        self.outcome = Outcome(
            differ, differ & ~zero_sign, far, ~never, zero_sign, nonfinite_input, *specials
        )

    def offer_a_few_of_each(self) -> None:
        """Group the inputs by cheap signs of their kind, and have a few of each group judged."""
        ledger, outcome = self.ledger, self.outcome
        ledger.inputs_tried += len(self.batch)
        ledger.reads_nan_bits |= bool(self.undetermined.any())
        if len(self.batch) and not outcome.differ.any() and not self.undetermined.any():
            self._offer(self.batch.oddness.argmin())  # as a witness
            return
        for flags in (~outcome.differ, outcome.zero_sign, outcome.beyond_zero_sign & ~outcome.far):
            if len(rows := np.flatnonzero(flags & ~self.undetermined)):
                self._offer(rows[self._oddness[rows].argmin()])
        if len(far := np.flatnonzero(outcome.far & ~self.undetermined)):
            self._offer_far_results(far[np.argsort(self._oddness[far], kind="stable")])

    def _offer(self, row: int) -> None:
        self.ledger.offer(self.batch.point(row), self.name)

    def _offer_far_results(self, rows: Array) -> None:
        """Offers a few of each group, and fewer once its likely kind has an example that is as plain."""
        outcome = self.outcome
        signs = (
            _NONFINITE_INPUT * outcome.nonfinite_input
            | _OUT_OF_RANGE * self.evaluate.out_of_range(self.instance.lhs, self.instance.rhs)
            | _LHS_SPECIAL * outcome.lhs_special
            | _RHS_SPECIAL * outcome.rhs_special
        )
        is_guessed = np.zeros(len(self.batch), bool)
        is_guessed[_spread(rows, _MOST_GUESSES)] = True
        is_guessed[_spread(self._with_wide_gaps(rows[signs[rows] == 0]), _MOST_GUESSES // 10)] = True
        for group in _groups(rows, signs[rows]):
            is_guessed[_spread(group, _GUESSES_PER_GROUP)] = True
        rows = rows[is_guessed[rows]]
        signs[rows] |= (guesses := self._ideal_guess(rows))
        # These come first, so that a small difference in rounding hides no large one.
        wide = self._with_wide_gaps(rows[guesses == _IDEALS_AGREE | _RHS_IS_NEARER])
        for row in _spread(wide, _OFFERS_PER_GROUP):
            if self.ledger.rounding_gap is not Gap.EVERY_DIGIT:
                self._offer(row)
        for group in _groups(rows, signs[rows]):
            likely = self._likely_goal(int(signs[group[0]]))
            # A guess can be wrong, but where an input is NaN or infinite there is only one kind of error.
            may_hide_an_error = not outcome.nonfinite_input[group[0]] or self.ledger.is_open(
                Goal(Kind.NONFINITE)
            )
            for row in _spread(group, _OFFERS_PER_GROUP):
                known = self.ledger.found.get(likely)
                is_outdone = known and known.oddness <= self._oddness[row] and known.gap in _WIDE_ENOUGH
                if not is_outdone or (row == group[0] and may_hide_an_error):
                    self._offer(row)

    def _likely_goal(self, signs: int) -> Goal:
        if signs & _IDEALS_AGREE:
            benign = Kind.ROUNDING if signs & _RHS_IS_NEARER else Kind.UNSTABLE
            return Goal(Kind.RANGE if signs & _OUT_OF_RANGE else benign)
        special = bool(signs & _IDEAL_LHS_SPECIAL), bool(signs & _IDEAL_RHS_SPECIAL)
        return self.ledger.policy.goal(error_kind(bool(signs & _NONFINITE_INPUT), *special), special[0])

    def _with_wide_gaps(self, rows: Array) -> Array:
        """Picks the rows at which the results share no digit."""
        lhs, rhs = (each[rows].astype(np.float64) for each in (self.lhs, self.rhs))
        return rows[np.abs(lhs - rhs) >= np.maximum(np.abs(lhs), np.abs(rhs)) / 2]

    @cached_property
    def _oddness(self) -> Array:
        return self.batch.oddness + UNPORTABLE_ODDNESS * self.evaluate.depends_on_device()

    def _ideal_guess(self, rows: Array) -> Array:
        """Returns the signs that depend on the ideal results."""
        instance, type_ = self.instance, self.instance.lhs.type
        lhs, rhs = self.lhs[rows], self.rhs[rows]
        if not instance.ideal_is_ieee:
            wide = WideEvaluator(self.batch.subset(rows).inputs, len(rows))
            lhs, rhs = wide(instance.lhs).values, wide(instance.rhs).values
        if not type_.is_float:
            return _IDEALS_AGREE * (lhs == rhs)
        slack = (tolerance(type_, self.ledger.ulps) + 1) * 2.0 ** (1 - type_.precision)
        same = (lhs == rhs) | (np.isnan(lhs) & np.isnan(rhs))
        near = same | (np.abs(lhs - rhs) <= slack * np.minimum(np.abs(lhs), np.abs(rhs)))
        return (
            _IDEALS_AGREE * near
            | _RHS_IS_NEARER * (near & (np.abs(self.rhs[rows] - lhs) < np.abs(self.lhs[rows] - lhs)))
            | _IDEAL_LHS_SPECIAL * ~np.isfinite(lhs)
            | _IDEAL_RHS_SPECIAL * ~np.isfinite(rhs)
        )


def _groups(rows: Array, keys: Array) -> list[Array]:
    """Splits the rows by their keys, and keeps their order."""
    return [rows[keys == key] for key in np.flatnonzero(np.bincount(keys))]


def _spread(rows: Array, count: int) -> Array:
    """Picks about `count` rows: half from the start, and half evenly from the rest."""
    first, rest = rows[: count // 2], rows[count // 2 :]
    return np.concatenate([first, rest[:: 2 * len(rest) // count + 1]])


def sweep(ledger: Ledger, batch: Batch) -> None:
    _Scan(ledger, batch, SWEEP).offer_a_few_of_each()


def can_enumerate(instance: Instance, most_bits: int) -> bool:
    nodes = walk(instance.lhs, instance.rhs, instance.when)
    approximate = any(node.type is F64 and node.op in TRANSCENDENTAL for node in nodes)
    return instance.input_bits <= most_bits and not approximate


def enumerate_inputs(ledger: Ledger, deadline: float, goals_to_judge: list[Goal]) -> None:
    """Tries every input. The IEEE results rule out some kinds; for `goals_to_judge` the rest are judged."""
    instance = ledger.instance
    possible: set[Goal] = set()
    any_met = False
    for batch in every_input(instance):
        scan = _Scan(ledger, batch, "enumeration")
        any_met |= len(scan.batch) > 0
        if time.monotonic() > deadline:
            return
        scan.offer_a_few_of_each()
        to_judge = np.zeros(len(scan.batch), bool)
        for goal in ledger.open_goals:
            suspects = necessary_condition(goal, scan.outcome, instance.ideal_is_ieee)
            if (
                scan.undetermined.any()
                or (goal not in goals_to_judge and suspects.any())
                or goal.kind is Kind.SHAPE
            ):
                possible.add(goal)
            elif goal in goals_to_judge:
                to_judge |= suspects
        for row in np.flatnonzero(to_judge).tolist():
            if time.monotonic() > deadline:
                return
            if ledger.offer(scan.batch.point(row), scan.name) is Other.UNCLEAR:
                possible.update(goals_to_judge)
    ledger.is_vacuous = not any_met
    count = 1 << instance.input_bits
    method = f"enumeration of all {count:,} inputs" if count > 1 else "evaluation, since there is no variable"
    ledger.prove([goal for goal in ledger.open_goals if goal not in possible], method)
