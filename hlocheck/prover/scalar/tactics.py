"""The ways to settle the goals of a scalar rule. `_TACTICS` lists them in the order in which they run."""

from collections.abc import Callable, Iterator
from functools import cached_property

from hlocheck.ir.kinds import IDEAL_KINDS, Kind, Level
from hlocheck.ir.node import Node, walk
from hlocheck.options import Engine, Options
from hlocheck.prover.scalar import intervals, orders
from hlocheck.prover.scalar.ledger import Ledger
from hlocheck.prover.scalar.samples import Sampler
from hlocheck.prover.scalar.search import End, Search, hunt
from hlocheck.prover.scalar.sweep import SWEEP, can_enumerate, enumerate_inputs, sweep
from hlocheck.prover.schedule import CHEAP, FIRST, SECOND, SOLVER_ROUNDS, Schedule
from hlocheck.prover.smt.arithmetic import ArithmeticEncoding
from hlocheck.prover.smt.bits import BitEncoding
from hlocheck.prover.smt.solvers import Effort
from hlocheck.results.policy import Goal
from hlocheck.results.records import Gap
from hlocheck.semantics.ops.instance import Instance
from hlocheck.semantics.ops.lower import rounds
from hlocheck.semantics.ops.table import TRANSCENDENTAL

SAME_EXPRESSION = "the ops' definitions, which make the sides one expression"
_ARITHMETIC = {"var", "const", "add", "neg", "div", "rem", "select"}
_ENUMERATED_AT_ONCE = 17  # bits of input
_ENUMERATED_AT_LAST = 25
_MOST_OF_A_SWEEP = 0.4  # a condition on a sign leaves about half


class Tactics:
    """Each tactic writes what it finds or proves into `ledger`. The tactics share their encodings."""

    def __init__(self, instance: Instance, options: Options, deadline: float) -> None:
        self.instance, self.options = instance, options
        self.ledger = Ledger(instance, options)
        self.only_z3 = options.engine is Engine.Z3
        self.sampler = Sampler(instance)
        nodes = list(walk(instance.lhs, instance.rhs))
        float_ops = {node.op for node in nodes if node.type.is_float}
        integer_ops = {node.op for node in nodes if node.type.is_integer}
        only_divides = not integer_ops.isdisjoint(("div", "rem")) and integer_ops <= _ARITHMETIC
        self.suits_arithmetic = bool(float_ops) or only_divides  # bit by bit, a division is hard
        self.has_floats = bool(float_ops)
        self.is_transcendental = not float_ops.isdisjoint(TRANSCENDENTAL)
        self.schedule = Schedule(
            self.ledger.policy,
            deadline,
            every_goal_until=FIRST if self.only_z3 else CHEAP,
            every_error_until=FIRST,
            lesser_goals_until=SECOND if self.only_z3 else FIRST,
            lesser_levels=(Level.WARNING,),
        )

    def apply(self, work: int) -> Iterator[None]:
        """Runs the tactics of one round, and yields after each."""
        ledger, effort = self.ledger, Effort(work, self.schedule.deadline)
        for tactic, its_rounds, needs_witness in _TACTICS:
            if work != CHEAP and (ledger.is_vacuous or not self.schedule.has_time):
                return
            if work in its_rounds and (ledger.witness is not None or not needs_witness):
                tactic(self, effort)
                yield

    def pursued(self, effort: Effort) -> list[Goal]:
        return self.schedule.pursued(effort.work, self.ledger.open_goals, self.ledger.found)

    @cached_property
    def bit_encoding(self) -> BitEncoding:
        return BitEncoding(self.instance, self.options.ulps, self.only_z3)

    @cached_property
    def bits(self) -> Search:
        return Search(self.ledger, self.bit_encoding, offers_models=True)

    def _in_real_arithmetic(self, is_ideal: bool) -> Search:
        encoding = ArithmeticEncoding(self.instance, self.options.ulps, is_ideal)
        return Search(self.ledger, encoding, offers_models=not self.only_z3)

    @cached_property
    def rounded(self) -> Search:
        return self._in_real_arithmetic(is_ideal=False)

    @cached_property
    def ideal(self) -> Search:
        return self.rounded if self.instance.ideal_is_ieee else self._in_real_arithmetic(is_ideal=True)

    @cached_property
    def outline(self) -> Search | None:
        """Searches the ideal results with the shared parts left unknown: a smaller but stronger claim."""
        instance = self.instance
        if instance.ideal_is_ieee or not instance.shared_parts:
            return None
        encoding = ArithmeticEncoding(instance, self.options.ulps, True, instance.shared_parts)
        return Search(self.ledger, encoding, offers_models=False)

    def cheap_evidence(self, effort: Effort) -> None:
        ledger = self.ledger
        self.rule_out_by_types()
        if not self.only_z3:
            if not ledger.open_goals:
                ledger.offer({node.label: 0 for node in self.instance.variables}, SWEEP)  # as a witness
            elif (witness := orders.proved_identical(self.instance)) is not None:
                ledger.prove(ledger.open_goals, orders.METHOD)
                ledger.offer(witness, SWEEP)
            if ledger.open_goals or ledger.witness is None:
                sweep(ledger, batch := self.sampler.sweep())
                # Its points beat a solver's guesses at a transcendental op, unless `when:` keeps most out.
                if self.is_transcendental and ledger.inputs_tried >= len(batch) * _MOST_OF_A_SWEEP:
                    self.schedule.lesser_goals_until = CHEAP
            if ledger.open_goals and can_enumerate(self.instance, _ENUMERATED_AT_ONCE):
                enumerate_inputs(ledger, effort.deadline, [])
        if ledger.is_open(Goal(Kind.RANGE)) and intervals.stays_in_range(self.instance):
            ledger.prove([Goal(Kind.RANGE)], intervals.METHOD)

    def rule_out_by_types(self) -> None:
        instance, ledger = self.instance, self.ledger

        def rule_out(reason: str, *kinds: Kind) -> None:
            ledger.prove([goal for goal in ledger.open_goals if goal.kind in kinds], reason)

        if instance.lhs.type is not instance.rhs.type:
            rule_out("the types", *set(Kind) - {Kind.SHAPE})
            return
        if instance.lhs is instance.rhs:
            rule_out(SAME_EXPRESSION, *Kind)
        rule_out("the types", Kind.SHAPE)
        if not any(node.type.is_float for node in instance.variables):
            rule_out("the types", Kind.NONFINITE)
        if not instance.lhs.type.is_float:
            rule_out("the types", Kind.DOMAIN, Kind.ZERO_SIGN, Kind.ROUNDING)
        nodes = walk(instance.lhs, instance.rhs)
        if instance.ideal_is_ieee:
            rule_out("the bitcast, which makes the ideal results the IEEE ones", Kind.RANGE, Kind.UNSTABLE)
        elif not any(rounds(node) or _is_inexact_literal(node) for node in nodes):
            rule_out(
                "the absence of any step that rounds" if self.has_floats else "the types",
                Kind.RANGE,
                Kind.UNSTABLE,
            )

    def meet_precondition(self, effort: Effort) -> None:
        ledger = self.ledger
        if ledger.witness is not None:
            return
        self.bits.find_witness(effort)
        if ledger.witness is None and not ledger.is_vacuous:
            self.rounded.find_witness(effort)
        if ledger.witness and not self.only_z3:
            sweep(ledger, self.sampler.around(ledger.witness))

    def prove_exact(self, effort: Effort) -> None:
        """Proves that the sides are identical, or that they differ only in the sign of a zero."""
        ledger = self.ledger
        for only_zeros in (False, True):
            for name in ("rounded", "bits") if self.suits_arithmetic else ("bits", "rounded"):
                seen = (
                    list(ledger.found) == [Goal(Kind.ZERO_SIGN)] if only_zeros else not ledger.has_difference
                )
                if seen and ledger.open_goals:
                    search: Search = getattr(self, name)
                    outcome = search.encoding.outcome
                    # Without a sweep the sides may well differ, which real arithmetic is slow to give up on.
                    is_brief = self.only_z3 and name == "rounded" and effort.is_first
                    condition = outcome.beyond_zero_sign if only_zeros else outcome.differ
                    search.ask(ledger.open_goals, condition, effort, is_brief)

    def prove_ideal(self, effort: Effort) -> None:
        ledger = self.ledger
        goals = ledger.open_goals if effort.is_first else self.pursued(effort)
        for goal in goals if self.has_floats else ():
            if goal.kind in IDEAL_KINDS and ledger.is_open(goal):
                ledger.obstacles[goal] = _IDEAL_OBSTACLES.get(self.ideal.settle(goal, effort), "")
                if ledger.is_open(goal) and effort.is_first and self.outline:
                    self.outline.settle(goal, effort, is_brief=True)

    def search_bits(self, effort: Effort) -> None:
        ledger = self.ledger
        for goal in ledger.open_goals:
            if goal not in self.pursued(effort):
                continue
            if self.only_z3:
                hunt(ledger, self.bit_encoding, goal, effort, short=True)
            is_denied_range = goal.kind is Kind.RANGE and ledger.policy.level(goal) is Level.ERROR
            if ledger.is_open(goal) and (goal.kind is Kind.ZERO_SIGN or is_denied_range):
                self.rounded.settle(goal, effort)
            if ledger.is_open(goal):
                self.bits.settle(goal, effort)
            if not self.has_floats or not (self.only_z3 or goal.kind in IDEAL_KINDS):
                continue
            for short in (False,) if self.only_z3 else (True, False):
                if ledger.is_open(goal):
                    hunt(ledger, self.bit_encoding, goal, effort, short)

    def widen_rounding(self, effort: Effort) -> None:
        """Where rounding changes more than the last bits, look for an input where it changes all."""
        ledger = self.ledger
        if ledger.rounding_gap is not Gap.SOME_DIGITS or ledger.has_found(Level.ERROR):
            return
        if not self.only_z3:
            sweep(ledger, self.sampler.around(ledger.found[Goal(Kind.ROUNDING)].inputs))
        if ledger.rounding_gap is Gap.SOME_DIGITS:
            encoding = self.bit_encoding
            # Values that are a whole binade apart differ by a factor of 2.
            apart = encoding.further_apart_than(1 << self.instance.lhs.type.precision - 1)
            answer = encoding.solve(apart & ~encoding.outcome.out_of_range, effort)
            if answer.status == "sat":
                ledger.offer(answer.model, encoding.method(answer.solver))

    def enumerate(self, effort: Effort) -> None:
        """Tries every input. This is the last resort, since it may judge a great many one by one."""
        if self.only_z3 or not can_enumerate(self.instance, _ENUMERATED_AT_LAST):
            return
        goals = self.pursued(effort)
        if goals or (self.ledger.open_goals and not self.ledger.has_difference):
            enumerate_inputs(self.ledger, effort.deadline, goals)


# Each tactic, the rounds in which it runs, and whether it waits for an input that meets `when:`.
_TACTICS: tuple[tuple[Callable[[Tactics, Effort], None], tuple[int, ...], bool], ...] = (
    (Tactics.cheap_evidence, (CHEAP,), False),
    (Tactics.meet_precondition, SOLVER_ROUNDS, False),
    (Tactics.prove_exact, SOLVER_ROUNDS, True),
    (Tactics.prove_ideal, SOLVER_ROUNDS, True),
    (Tactics.search_bits, SOLVER_ROUNDS, True),
    (Tactics.widen_rounding, (FIRST,), True),
    (Tactics.enumerate, (SECOND,), True),
)
_IDEAL_OBSTACLES = {
    End.STUCK: "in real arithmetic the sides may differ, but no input of the type was found that shows it",
    End.GAVE_UP: "the solvers reached their limits",
}


def _is_inexact_literal(node: Node) -> bool:
    return node.op == "const" and node.literal == node.literal and node.literal != node.rounded_literal
