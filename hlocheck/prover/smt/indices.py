"""Decides conditions on sizes and positions, which may multiply and divide unknown integers."""

import itertools
import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

import z3

from hlocheck.prover.smt.products import Lemmas
from hlocheck.prover.smt.samples import conflict_among
from hlocheck.prover.smt.solvers import ask_z3
from hlocheck.semantics.tensors.algebra import (
    Application,
    Atom,
    Choice,
    Comparison,
    Condition,
    Integer,
    Junction,
    Monomial,
    Quotient,
    Truth,
    atoms_of,
    comparisons_in,
    either,
)

_LINEAR_STEPS = 3_000_000
_FEW_STEPS, _MANY_STEPS = 20_000, 600_000
_MOST_ROUNDS_OF_LEMMAS = 40
_MODELS_KEPT, _MOST_SCRIPTS, _MOST_ANSWERS = 24, 20_000, 40_000
_SECONDS_A_QUICK_ANSWER = 0.5
_USES_OF_A_SOLVER = 200


class Model:
    """Gives every integer and condition a value. What it was not told of is 0, or as near to 0 as can be."""

    def __init__(self, values: dict[Atom, int]) -> None:
        self._values = {atom: value for atom, value in values.items() if not isinstance(atom, Application)}
        self._table: dict[tuple[object, ...], int] = {}
        for atom in sorted(values, key=lambda each: each.order):
            if isinstance(atom, Quotient | Choice):
                del self._values[atom]
            elif isinstance(atom, Application):
                self._table.setdefault((atom.name, *map(self.value, atom.arguments)), values[atom])

    def __or__(self, other: "Model") -> "Model":
        """Joins the models of conditions that share no symbol."""
        joined = Model({})
        joined._values = {
            each: value
            for one in (self, other)
            for each, value in one._values.items()
            if len(each.atoms) == 1 and not isinstance(each, Application)
        }
        joined._table = self._table | other._table
        return joined

    def only(self, names: frozenset[str]) -> "Model":
        part = Model({})
        part._values = {atom: value for atom, value in self._values.items() if atom.names <= names}
        part._table = {key: value for key, value in self._table.items() if key[0] in names}
        return part

    def _computed(self, atom: Atom) -> int:
        if isinstance(atom, Quotient):
            divisor = self.value(atom.divisor)
            return self.value(atom.dividend) // divisor if divisor > 0 else 0
        if isinstance(atom, Choice):
            return self.value(atom.if_true if self.holds(atom.condition) else atom.if_false)
        if isinstance(atom, Application):
            return self._table.get((atom.name, *map(self.value, atom.arguments)), 0)
        return 0

    def value(self, integer: Integer) -> int:
        if isinstance(integer, int):
            return integer
        total, values = 0, self._values
        for monomial, count in integer.terms:
            for atom in monomial:
                if atom not in values:
                    if not (atom.atoms[:-1] or isinstance(atom, Application)):
                        count = 0
                        break
                    values[atom] = self._computed(atom)
                count *= values[atom]
            total += count
        return total

    def holds(self, condition: Truth) -> bool:
        if isinstance(condition, Comparison):
            value = self.value(condition.polynomial)
            return value >= 0 if condition.relation == ">=" else (value == 0) == (condition.relation == "==")
        if isinstance(condition, Junction):
            return (all if condition.is_conjunction else any)(map(self.holds, condition.conditions))
        return condition is True


Outcome = Model | Literal["impossible", "unknown"]


def _defined(conditions: Sequence[Condition]) -> list[Condition]:
    """Adds what determines each atom, so that a solver may take the atoms as unknowns."""
    atoms = atoms_of(*conditions)
    facts = [atom.definition for atom in atoms]
    for a, b in itertools.combinations((each for each in atoms if isinstance(each, Application)), 2):
        if a.name == b.name:
            facts.append(
                either(*(x != y for x, y in zip(a.arguments, b.arguments, strict=True)), a.value == b.value)
            )
    return [*conditions, *(each for each in facts if isinstance(each, Condition))]


class _Script:
    """Writes conditions as SMT-LIB, which Z3 reads many times as fast as Python can build its terms.

    If it `is_linear`, each product of atoms is one more unknown.
    """

    def __init__(self, is_linear: bool) -> None:
        self._is_linear = is_linear
        self.unknowns: dict[Monomial, str] = {}
        self._assertions: list[str] = []

    def _term(self, monomial: Monomial, count: int) -> str:
        factors = [monomial] * bool(monomial) if self._is_linear else [(atom,) for atom in monomial]
        words = [self.unknowns.setdefault(each, f"n{len(self.unknowns)}") for each in factors]
        words = [str(count) if count >= 0 else f"(- {-count})"] * (count != 1 or not words) + words
        return f"(* {' '.join(words)})" if words[1:] else words[0]

    def _formula(self, condition: Condition) -> str:
        if isinstance(condition, Junction):
            parts = " ".join(map(self._formula, condition.conditions))
            return f"({'and' if condition.is_conjunction else 'or'} {parts})"
        assert isinstance(condition, Comparison)
        relation = {">=": ">=", "==": "=", "!=": "distinct"}[condition.relation]
        return f"({relation} (+ 0 {' '.join(self._term(*each) for each in condition.polynomial.terms)}) 0)"

    def add(self, conditions: Iterable[Condition]) -> None:
        self._assertions += (f"(assert {self._formula(each)})" for each in conditions)

    @property
    def text(self) -> str:
        return "".join(self._assertions)


def _make_room(answers: dict[Any, Any], most: int) -> None:
    """Forgets the older half, so that a long search keeps to its memory."""
    for each in list(itertools.islice(answers, most // 2)) if len(answers) > most else ():
        del answers[each]


class _Solver:
    """Remembers the answer to each script. Conditions that differ only in their symbols have one script."""

    def __init__(self) -> None:
        self._answers: dict[str, dict[str, int] | Literal["impossible"]] = {}
        self._shared: Any = None
        self._declared = self._uses = 0

    def _prepared(self, count: int, is_easy: bool) -> Any:
        """Returns a solver that knows this many unknowns. A new one takes longer than an easy question."""
        if not is_easy:
            (solver := z3.SimpleSolver()).from_string(_declarations(0, count))
            return solver
        if not self._uses % _USES_OF_A_SOLVER:
            self._shared, self._declared = z3.SimpleSolver(), 0
        else:
            self._shared.pop()
        if count > self._declared:
            self._shared.from_string(_declarations(self._declared, count))
        self._declared, self._uses = max(count, self._declared), self._uses + 1
        self._shared.push()
        return self._shared

    def __call__(
        self, script: _Script, steps: int, seconds: float, is_easy: bool = False
    ) -> dict[Monomial, int] | Literal["impossible", "unknown"]:
        if (text := script.text) not in self._answers:
            _make_room(self._answers, _MOST_SCRIPTS)
            solver = self._prepared(len(script.unknowns), is_easy)
            solver.set("rlimit", steps, "timeout", int(min(max(seconds, 0), 1e6) * 1000) + 1)
            solver.from_string(text)
            if (answer := ask_z3(solver)) == z3.unknown:
                return "unknown"
            self._answers[text] = _values_in(solver.model()) if answer == z3.sat else "impossible"
        if isinstance(values := self._answers[text], str):
            return values
        return {monomial: values.get(name, 0) for monomial, name in script.unknowns.items()}


def _declarations(first: int, end: int) -> str:
    return "".join(f"(declare-const n{each} Int)" for each in range(first, end))


def _values_in(model: Any) -> dict[str, int]:
    words = model.sexpr().replace("(- ", "-").replace(")", " ").split("(define-fun ")[1:]
    return {each.split()[0]: int(each.split()[-1]) for each in words}


def _model_of(values: dict[Monomial, int]) -> Model:
    return Model({monomial[0]: value for monomial, value in values.items() if len(monomial) == 1})


def linked(conditions: Iterable[Condition], names: frozenset[str]) -> list[Condition]:
    """Returns the conditions that bear on these symbols, however indirectly. Most axes have their own."""
    conditions, count = list(conditions), -1
    while count != len(names):
        count = len(names)
        names = names.union(*(each.names for each in conditions if not names.isdisjoint(each.names)))
    return [each for each in conditions if not names.isdisjoint(each.names)]


class Oracle:
    """Remembers its answers, and tries the models that it found before asking a solver."""

    def __init__(
        self, deadline: Callable[[], float] = lambda: time.monotonic() + 3600, is_quick: bool = False
    ) -> None:
        """One that `is_quick` gives up sooner."""
        self._deadline, self._is_quick, self._patience = deadline, is_quick, math.inf
        self._answers: dict[frozenset[Condition], Outcome] = {}
        self._models = deque([Model({})], _MODELS_KEPT)
        self._conflicts: dict[Condition, list[frozenset[Condition]]] = {}
        self._solver = _Solver()
        self.questions = 0  # that went to a solver

    @property
    def seconds_left(self) -> float:
        return min(self._deadline(), self._patience) - time.monotonic()

    def _by_lemmas(self, conditions: Sequence[Condition], defined: list[Condition]) -> Outcome:
        """Takes products as unknowns, and adds laws of multiplication that the solver's model breaks."""
        script, lemmas = _Script(is_linear=True), Lemmas(defined, lambda: self.seconds_left > 0)
        script.add(defined)
        for _ in range(_MOST_ROUNDS_OF_LEMMAS):
            if isinstance(values := self._solver(script, _LINEAR_STEPS, self.seconds_left), str):
                return values
            if all(map((model := _model_of(values)).holds, conditions)):
                return model
            if not (broken := lemmas.broken_by(values)):
                break
            script.add(broken)
        return "unknown"

    def _by_z3(self, defined: list[Condition], steps: int, is_easy: bool = False) -> Outcome:
        (script := _Script(is_linear=False)).add(defined)
        values = self._solver(script, steps, min(self.seconds_left, steps / 100_000 + 1), is_easy)
        return values if isinstance(values, str) else _model_of(values)

    def _solved(self, conditions: Sequence[Condition]) -> Outcome:
        self.questions += 1
        self._patience = time.monotonic() + (_SECONDS_A_QUICK_ANSWER if self._is_quick else math.inf)
        defined = _defined(conditions)
        if all(len(each.polynomial.terms[0][0]) == 1 for one in defined for each in comparisons_in(one)):
            return self._by_z3(defined, _LINEAR_STEPS, is_easy=True)
        outcome = self._by_z3(defined, _FEW_STEPS)
        outcome = (
            self._by_lemmas(conditions, defined)
            if outcome == "unknown" and self.seconds_left > 0
            else outcome
        )
        return self._by_z3(defined, _MANY_STEPS) if outcome == "unknown" and not self._is_quick else outcome

    def is_possible(self, conditions: Sequence[Condition]) -> bool:
        """False is a proof. The last condition should be the newest, since most conflicts involve it."""
        if (key := frozenset(conditions)) in self._answers:
            return self._answers[key] != "impossible"
        if any(each <= key for each in self._conflicts.get(conditions[-1], ())):
            return False
        if (suspects := conflict_among([conditions[-1], *conditions[:-1]])) is None:
            return True
        # A few conditions are quicker to refute than all, and will come up again.
        is_few = 1 < len(suspects) < len(conditions)
        if is_few and self.solve(sorted(suspects, key=lambda each: each.digest)) == "impossible":
            self._conflicts.setdefault(conditions[-1], []).append(frozenset(suspects))
            return False
        return self.solve(conditions) != "impossible"

    def solve(self, conditions: Sequence[Condition]) -> Outcome:
        """Finds values at which all the conditions hold, or proves that there are none."""
        if (key := frozenset(conditions)) not in self._answers:
            _make_room(self._answers, _MOST_ANSWERS)
            known = next((each for each in self._models if all(map(each.holds, reversed(conditions)))), None)
            self._answers[key] = outcome = known or self._solved(conditions)
            if isinstance(outcome, Model) and not known:
                self._models.appendleft(outcome)
        return self._answers[key]
