"""Makes one concrete input of a path, and runs the handler on that.

Nothing is reported that has not been run so.
"""

import itertools
import math
import re
import string
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from hlocheck.cpp.concolic.graph import inputs
from hlocheck.cpp.concolic.graph.graphs import Array, Assignment, Rewrite, walk
from hlocheck.cpp.concolic.graph.module_text import module_text, parameters_of
from hlocheck.cpp.concolic.judging import Claim, Judge, stub
from hlocheck.cpp.concolic.machine.world import Key, Knowledge, Limits
from hlocheck.cpp.concolic.models.messages import UNSET_ALGORITHM
from hlocheck.cpp.concolic.runs import Ending, Handler, Outcome, Start
from hlocheck.ir.kinds import Level, Verdict
from hlocheck.ir.node import Node, substituted, variable
from hlocheck.ir.rule import Rule
from hlocheck.ir.types import TYPES
from hlocheck.ir.values import from_bits
from hlocheck.language.printer import print_expression
from hlocheck.prover.smt.indices import Model, Oracle
from hlocheck.prover.tensor.arrays import dense, read_tensor
from hlocheck.prover.tensor.general import space_of
from hlocheck.prover.tensor.paths import DeadEnd, TooLarge
from hlocheck.prover.tensor.suspects import Suspects
from hlocheck.prover.tensor.verifier import TensorVerifier
from hlocheck.prover.tensor.witness import NOT_THE_IDENTITY
from hlocheck.results.merge import merge
from hlocheck.results.policy import TypeResult
from hlocheck.results.records import NO_RESULT, Finding, RuleResult
from hlocheck.results.sites import Example
from hlocheck.semantics.ops.complex import NotModelled
from hlocheck.semantics.ops.table import OPS
from hlocheck.semantics.tensors.algebra import Polynomial, Symbol, atoms_of
from hlocheck.semantics.tensors.cases import Case, Cases
from hlocheck.semantics.tensors.shapes import ShapeError, gathered
from hlocheck.semantics.tensors.sizes import Sizes

_SECONDS_TO_SEARCH, _SECONDS_FOR_AN_EXAMPLE = 4.0, 1.0
_MOST_ELEMENTS_OF_A_CONSTANT = 512
_SAMPLES, _LARGEST_SAMPLED_SIZE = 6, 30
_LONGEST_RULE = 2000
_FAILURES = (DeadEnd, ShapeError, NotModelled, TooLarge, RecursionError)


@dataclass(frozen=True)
class Witness:
    """An example, with the `knowledge` and the `sizes` that make a handler run on it again."""

    example: Example
    knowledge: Knowledge
    sizes: Sizes

    @property
    def result(self) -> RuleResult:
        return self.example.result

    def having(self, result: RuleResult) -> "Witness":
        return replace(self, example=replace(self.example, result=result))


def place_of(outcome: Outcome) -> object:
    """Two outcomes with one place are the same rewrite, or the same crash."""
    return outcome.ending, outcome.sites, outcome.offsets if outcome.ending is Ending.CRASH else None


def _computation(root: str, reducer: str) -> dict[Any, Any]:
    """The choices that make a computation apply this op to its two parameters."""
    if reducer == "set":
        return {("in", ("opcode", root)): ("parameter",), ("in", ("parameter_number", root)): (1,)}
    choices: dict[Any, Any] = {("in", ("opcode", root)): (OPS[reducer].opcode,)}
    choices |= {("in", ("opcode", root[:-2])): ("tuple",)} if not root.endswith("@") else {}
    for at in range(2):
        choices |= {
            ("in", ("opcode", f"{root}.{at}")): ("parameter",),
            ("in", ("parameter_number", f"{root}.{at}")): (at,),
        }
    return choices


def _data(node: Node, finding: Finding | None) -> tuple[Any, ...]:
    """The elements of a constant: those of the finding, or else ordinary numbers that differ."""
    count = math.prod(node.shape)
    if finding and node.label in finding.inputs:
        bits = dense(read_tensor(node, finding.inputs[node.label]), node.shape).reshape(
            count, -1 if count else 1
        )
        return tuple(from_bits(node.type.part, int(each[0])) for each in bits)
    start = 5 + sum(node.label.encode()) % 7
    return tuple(at % 2 if node.type.name == "pred" else (start + at * at) % 101 for at in range(count))


def _oracle_for(seconds: float) -> Oracle:
    deadline = time.monotonic() + seconds
    return Oracle(lambda: deadline)


def _suspects_of(case: Case) -> Suspects:
    return Suspects(case, space_of(case, _oracle_for(_SECONDS_TO_SEARCH)))


def _whole(array: Array) -> tuple[int, ...]:
    return tuple(map(Model({}).value, array.sizes))


def _is_a_fault(result: RuleResult, claim: Claim) -> bool:
    is_unusual = any(NOT_THE_IDENTITY in (each.remark or "") for each in result.findings)
    return result.verdict is Verdict.UNSOUND and not (claim.is_usual and is_unusual)


def _has_no_text(key: Key, values: Any, known: Knowledge) -> bool:
    """A module is written with no algorithm for a `dot`, and with a `tuple` as a root of several values."""
    what, name = key[1][:2] if key[0] == "in" else ("", "")
    if what == "opcode" and name.endswith("@") and known.choices.get(("parts", name[:-1])):
        return "tuple" not in values
    return what == "algorithm" and UNSET_ALGORITHM not in values


def _can_be_written(run: Outcome, rewrite: Rewrite) -> bool:
    given = walk(*rewrite.before, into_computations=True)
    nodes = list(walk(*rewrite.before, *rewrite.after, into_computations=True))
    has_promise = any(x.attributes.get(y) for x in nodes for y in ("indices_are_sorted", "unique_indices"))
    return not (
        any(x.opcode == "constant" and not x.attributes for x in given)
        or any(x.opcode == "pad" and not x.arrays[0].sizes for x in nodes)
        or any(_has_no_text(*each, run.knowledge) for each in run.knowledge.choices.items())
        or (has_promise and run.ending is not Ending.CRASH)
    )


class Witnesses:
    def __init__(self, handler: Handler, judge: Judge, max_rank: int) -> None:
        self._handler, self._judge, self._max_rank = handler, judge, max_rank

    def _search(
        self, rewrite: Rewrite, case: Case, type_name: str, seconds: float = _SECONDS_TO_SEARCH
    ) -> TypeResult:
        options = replace(self._judge.options, seconds_left=seconds)
        for result in TensorVerifier(stub(rewrite), type_name, options).run(Cases([case])):
            if result.verdict is Verdict.UNSOUND:
                break
        return result

    def _choices(
        self, known: Knowledge, claim: Claim, assignment: Assignment, sizes: Sizes, finding: Finding | None
    ) -> Knowledge:
        """Adds what the path left open: its types, its reducers and what its constants hold."""
        choices = {key: value for key, value in known.choices.items() if key[0] != "is not"}
        for lazy, value in assignment.items():
            if lazy.key[0] == "reducer":
                root = lazy.key[1]
                choices = {
                    x: y
                    for x, y in choices.items()
                    if f"'{root}." not in repr(x) or (x[0] == "alias" and x[1] == root)
                }
                choices |= _computation(root, value)
            else:
                choices["in", lazy.key] = (value,)
        symbols = (
            x
            for key, each in choices.items()
            if key[0] == "content"
            for x in each
            if isinstance(x, Polynomial)
        )
        model = Model(
            {
                each: sizes.get(each.name, 0)
                for each in atoms_of(*symbols, *known.facts)
                if isinstance(each, Symbol)
            }
        )
        with gathered():
            meaning = self._judge.meaning(claim, assignment, model.value)
            constants = [
                x
                for each in walk(*claim.rewrite.before, into_computations=True)
                if each.opcode == "constant" and each.name and "value" not in each.attributes
                for x in meaning(each)
                if x.op == "var"
            ]
        is_reduced = any(each.opcode.startswith("reduce") for each in walk(*claim.rewrite.before))
        for node in constants:
            name = node.label.removesuffix(" first")
            is_uniform = name != node.label or math.prod(node.shape) > _MOST_ELEMENTS_OF_A_CONSTANT
            values = _data(
                variable(node.label, node.type) if is_uniform and node.shape else node,
                None if is_uniform and node.shape else finding,
            )
            # Zero is the identity of the first reducer, from which a usual reduction starts.
            values = (0,) if is_reduced and not (finding or node.shape) else values
            choices["content", name] = (
                ("value", values[0]) if is_uniform or not node.shape else ("data", values)
            )
        for name, identity in meaning.identities.items():
            choices |= {("in", ("opcode", name)): ("constant",), ("content", name): ("value", identity)}
        for key, content in [each for each in choices.items() if each[0][0] == "content"]:
            if content[0] == "value" and isinstance(content[1], Polynomial):
                choices[key] = "value", model.value(content[1])
            elif content[0] == "like":
                choices[key] = choices.get(("content", content[1]), ("value", 0))
            elif content[0] in ("iota", "strided"):
                step, count = sizes.get(f"{key[1]}=", 1), sizes.get(f"{key[1]}:0", 0)
                choices[key] = (
                    "data",
                    tuple(at * step for at in range(min(count, _MOST_ELEMENTS_OF_A_CONSTANT))),
                )
        return Knowledge(choices)

    def run(self, known: Knowledge, sizes: Sizes, handler: Handler | None = None) -> Outcome:
        return (handler or self._handler).run(Start(known), Limits(self._max_rank, True, sizes))

    def _runs(
        self, outcome: Outcome, claim: Claim, assignment: Assignment, sizes: Sizes, finding: Finding | None
    ) -> Iterator[Outcome]:
        """Yields the runs on concrete inputs that come to the same place."""
        thresholds: list[Key] = [("option", x) for x, y in self._handler.defaults.numbers.items() if "." in y]
        for values in dict.fromkeys([None, id(finding) if finding else None]):
            known = self._choices(outcome.knowledge, claim, assignment, sizes, finding if values else None)
            for more in ({}, *({each: 0.0} for each in thresholds)):
                if place_of(run := self.run(known.adding(more), sizes)) == place_of(outcome):
                    yield run
                    break

    def described(
        self, run: Outcome, sizes: Sizes, has_values: bool = True, seconds: float = _SECONDS_TO_SEARCH
    ) -> Witness | None:
        """Verifies the rewrite of a concrete run. Returns None if its input cannot be written as a module."""
        rewrite = run.rewrite
        assert rewrite
        nodes = list(walk(*rewrite.before, *rewrite.after, into_computations=True))
        if not _can_be_written(run, rewrite):
            return None
        assignment = {each: values[0] for each, values in rewrite.domains}
        case = self._judge.concrete_case(Claim(rewrite, False, has_values), assignment, {})
        given = parameters_of(*rewrite.before)
        letters = (f"{x}{y or ''}" for y in itertools.count() for x in string.ascii_uppercase if x != "T")
        names = dict(zip((each.name for each in given), letters, strict=False))
        new = {
            x: variable(
                re.sub(r"^[^#]*", lambda m: names.get(m[0], "Z"), x.label).replace("#", ""), x.type, x.shape
            )
            for x in case.variables
        }
        lhs, rhs = (tuple(substituted(each, new) for each in side) for side in (case.lhs, case.rhs))
        case = Case(lhs, rhs, tuple(new.values()), fault=case.fault)
        users = run.knowledge.choices.get(("in", ("users", inputs.ROOT)), (0,))[0]
        is_wrapped = bool(users) and not any(
            inputs.is_user(x[1]) for x in run.knowledge.choices if x[0] == "slot"
        )
        module = module_text(rewrite.before, given, names, is_wrapped)
        makes_unknowns = any(x.opcode == "constant" and not x.attributes for x in nodes)
        is_written = not case.fault and not makes_unknowns
        after = module_text(rewrite.after, given, names, is_wrapped) if is_written else None
        type_ = case.lhs[0].type
        if case.fault:
            case = replace(case, fault=run.message or case.fault)
        result = self._search(rewrite, case, type_.name, seconds)
        if makes_unknowns and not case.fault and result.findings:
            return None  # the search may have given the new constant a value that the C++ does not
        output = next((x.element.output for x in result.findings if x.element), 0)
        requires = self._handler.defaults.changed_in(run.knowledge.choices)
        opcodes = [
            x.opcode.replace("-", "_")
            for x in reversed(list(walk(*rewrite.before)))
            if x.opcode != "parameter"
        ]
        rule = Rule(
            "_".join(list(dict.fromkeys(opcodes))[:4]),
            case.lhs[output],
            (case.rhs or case.lhs)[output],
            None,
            (type_,),
            requires=requires,
            backends=self._handler.defaults.backends_for(run.knowledge.choices),
        )
        merged = merge(rule, [replace(result, is_met=True)], _LONGEST_RULE)
        assert isinstance(merged, RuleResult)
        if case.fault:
            merged = replace(merged, rule=f"{print_expression(rule.lhs)} => {NO_RESULT}")
        shown = merged.findings[:1] if merged.verdict is Verdict.UNSOUND else merged.findings
        findings = tuple(
            replace(x, module=module) for x in shown if not x.element or x.element.output == output
        )
        # The module has these even if neither side reads them, as with a part of a tuple.
        parameters = tuple(
            variable(f"{names[x.name]}{at if x.is_tuple else ''}", TYPES[str(array.type)], _whole(array))
            for x in given
            for at, array in enumerate(x.arrays)
        )
        example = Example(
            replace(merged, findings=findings), None if case.fault else rule, module, after, parameters
        )
        return Witness(example, run.knowledge, sizes)

    def of_a_fault(self, outcome: Outcome, claim: Claim, assignment: Assignment) -> Witness | None:
        """Searches a path whose proof failed at this assignment."""
        with suppress(*_FAILURES):
            claim = self._judge.trimmed(claim)
            # JAX has 32-bit indices, so a counterexample with those is the more useful.
            wide = [
                x for x, values in claim.rewrite.domains if assignment.get(x) == "s64" and "s32" in values
            ]
            if wide and (found := self.of_a_fault(outcome, claim, {**assignment, wide[0]: "s32"})):
                return found
            case = self._judge.general_case(self._judge.trimmed(claim), assignment)
            errors = (
                x
                for x in self._search(claim.rewrite, case, case.lhs[0].type.name).findings
                if x.level is Level.ERROR
            )
            for finding in itertools.islice(errors, 1):
                sizes = self._completed(outcome, finding.sizes)
                for run in self._runs(outcome, claim, assignment, sizes, finding):
                    found = self.described(run, sizes, claim.has_values)
                    if found and _is_a_fault(found.result, claim):
                        return found
        return None

    def sampled(
        self, outcome: Outcome, claim: Claim, assignment: Assignment
    ) -> Iterator[tuple[Outcome, Witness]]:
        """Yields the faults at some random sizes of a path, which is quicker than a proof that fails."""
        with suppress(*_FAILURES):
            claim = self._judge.trimmed(claim)
            case = self._judge.general_case(claim, assignment)
            for sample in _suspects_of(case).random(_SAMPLES):
                sizes = self._completed(outcome, sample.sizes)
                if max(map(abs, sizes.values()), default=0) > _LARGEST_SAMPLED_SIZE:
                    continue
                for run in self._runs(outcome, claim, assignment, sizes, None):
                    found = self.described(run, sizes, claim.has_values)
                    if found and _is_a_fault(found.result, claim):
                        yield run, found

    def _completed(self, outcome: Outcome, sizes: Sizes) -> Sizes:
        """Adds sizes for the instructions that the code looked at, but that the rewrite does not have."""
        rest = [each for each in outcome.knowledge.facts if each.names.isdisjoint(sizes)]
        model = _oracle_for(1).solve(rest) if rest else None
        symbols = (each for each in atoms_of(*rest) if isinstance(each, Symbol))
        return {
            **({x.name: model.value(x.value) for x in symbols} if isinstance(model, Model) else {}),
            **sizes,
        }

    def example(self, outcome: Outcome, claim: Claim, assignment: Assignment) -> Witness | None:
        """Returns an ordinary input of a path that is proved."""
        with suppress(*_FAILURES):
            claim = self._judge.trimmed(claim)
            case = self._judge.general_case(claim, assignment)
            samples = list(itertools.islice(_suspects_of(case).ordinary(), 2))
            for sample in samples[::-1]:
                sizes = self._completed(outcome, sample.sizes)
                for run in self._runs(outcome, claim, assignment, sizes, None):
                    if found := self.described(run, sizes, claim.has_values, _SECONDS_FOR_AN_EXAMPLE):
                        return found
        return None
