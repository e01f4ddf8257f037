"""Encodes a rule's IEEE meaning in the floating-point and bit-vector theories."""

from collections.abc import Callable
from functools import cached_property

import z3

from hlocheck.ir.node import Interpreter, Node, walk
from hlocheck.ir.types import PRED, ElementType
from hlocheck.ir.values import tolerance
from hlocheck.prover.smt import floats
from hlocheck.prover.smt.axioms import Axioms, Use
from hlocheck.prover.smt.bitvectors import INTEGER_OPS, LOGIC, resize
from hlocheck.prover.smt.encoding import Outcome
from hlocheck.prover.smt.floats import float_constant, float_from_bits, is_finite, is_regular, round_float
from hlocheck.prover.smt.solvers import Answer, Effort, Formula, all_of, any_of, solve_bits
from hlocheck.semantics.evaluate.ieee import IeeeEvaluator, is_literal_out_of_range
from hlocheck.semantics.evaluate.point import UNDETERMINED
from hlocheck.semantics.ops.instance import Inputs, Instance
from hlocheck.semantics.ops.lower import rounds
from hlocheck.semantics.ops.reduce_precision import reduce_bits

_ROUNDED: dict[str, Callable[..., Formula]] = {
    "add": z3.fpAdd,
    "mul": z3.fpMul,
    "div": z3.fpDiv,
    "sqrt": z3.fpSqrt,
}
_EXACT: dict[str, Callable[..., Formula]] = {
    "neg": z3.fpNeg,
    "abs": z3.fpAbs,
    "floor": lambda a: z3.fpRoundToIntegral(z3.RTN(), a),
    "round_nearest_even": lambda a: z3.fpRoundToIntegral(z3.RNE(), a),
    "round_nearest_afz": lambda a: z3.fpRoundToIntegral(z3.RNA(), a),
    "lt": z3.fpLT,
    "eq": z3.fpEQ,
    "is_nan": z3.fpIsNaN,
    "is_inf": z3.fpIsInf,
    "is_negative": z3.fpIsNegative,
    "is_integer": floats.is_integer,
}
_SHORT_PRECISION = 4


class BitEncoding(Interpreter[Formula]):
    def __init__(self, instance: Instance, ulps: int, only_z3: bool = False) -> None:
        super().__init__()
        self._instance, self._ulps, self._only_z3 = instance, ulps, only_z3
        self._axioms = Axioms()
        self._is_hard = False  # Z3 did not answer the last query
        self._uses: dict[Node, Use] = {}
        self.inputs = {
            node.label: z3.BitVec(f"in_{node.label}", node.type.bits) for node in instance.variables
        }
        self._axioms.facts.append(self(instance.when))

    @property
    def facts(self) -> list[Formula]:
        """These are the precondition and the axioms of the ops that have been encoded so far."""
        return self._axioms.facts

    @property
    def is_ideal(self) -> bool:
        return self._instance.ideal_is_ieee

    def method(self, solver: str) -> str:
        nodes = (*self.meanings, *self._instance.variables)
        has_floats = any(node.type.is_float for node in nodes)
        theory = "floating-point theory" if has_floats else "bit-vector theory"
        ops = sorted({use.op for use in self._uses.values()})
        return f"{solver}'s {theory}" + (f", with axioms for {', '.join(ops)}" if ops else "")

    def solve(self, goal: Formula, effort: Effort) -> Answer:
        formula = all_of(goal, *self._axioms.facts)
        # Division by an unknown power of two is hard, and by each known one easy.
        divisors = [
            node for node in self._instance.variables_assumed("is_power_of_two") if node.type.is_integer
        ]
        for node in divisors[:1]:
            unknown, bits = self(node), node.type.bits
            powers = (z3.BitVecVal(1 << place, bits) for place in range(bits))
            formula = any_of(
                *(all_of(unknown == each, z3.substitute(formula, (unknown, each))) for each in powers)
            )
        return self._solved(formula, effort)

    def _solved(self, formula: Formula, effort: Effort) -> Answer:
        answer = solve_bits(formula, self.inputs, effort, self._only_z3, self._is_hard)
        self._is_hard = answer.status == "unknown" or answer.solver != "Z3"
        return answer

    def candidates(self, model: Inputs) -> list[Inputs]:
        return [model]

    def refine(self, model: Inputs) -> bool:
        truth = IeeeEvaluator(model)
        points = [(use, [truth(operand) for operand in node.operands]) for node, use in self._uses.items()]
        return sum(self._axioms.visit(use, *point) for use, point in points if UNDETERMINED not in point) > 0

    def is_at(self, inputs: Inputs) -> Formula:
        return all_of(*(term == inputs[name] for name, term in self.inputs.items()))

    def _bits_of(self, type_: ElementType, x: Formula) -> Formula:
        """Returns the bits of `x`. Where `x` is NaN, they may be the bits of any NaN."""
        bits = z3.BitVec(f"bits_{len(self._axioms.facts)}", type_.bits)
        self._axioms.facts.append(float_from_bits(type_, bits) == x)
        return bits

    def interpret(self, node: Node, operands: list[Formula]) -> Formula:
        type_ = node.type
        source = node.operands[0].type if operands else type_
        match node.op:
            case "var":
                bits = self.inputs[node.label]
                return (
                    bits == 1 if type_ is PRED else float_from_bits(type_, bits) if type_.is_float else bits
                )
            case "const" if type_.is_float:
                return float_constant(type_, node.rounded_literal)
            case "const":
                return (
                    z3.BoolVal(bool(node.literal))
                    if type_ is PRED
                    else z3.BitVecVal(node.literal, type_.bits)
                )
            case "select":
                return z3.If(*operands)
            case "input_bits":
                return self.inputs[node.operands[0].label]
            case "from_bits":
                return float_from_bits(type_, *operands)
            case "convert" if source.is_integer and type_.is_float:
                return floats.float_from_integer(type_, operands[0], source.is_signed)
            case "convert" if source.is_integer:
                return resize(source, type_.bits, *operands)
        if source.is_float:
            return self._float_op(node, source, operands)
        return LOGIC[node.op](*operands) if source is PRED else INTEGER_OPS[node.op](source, *operands)

    def _float_op(self, node: Node, source: ElementType, operands: list[Formula]) -> Formula:
        a = operands[0]
        match node.op:
            case op if op in _EXACT:
                return _EXACT[op](*operands)
            case op if op in _ROUNDED:
                return round_float(source, _ROUNDED[op](z3.RNE(), *operands))
            case "convert":
                return (round_float if node.type.is_float else floats.integer_from_float)(node.type, a)
            case "computed_bits":
                return self._bits_of(source, a)
            case "is_even":
                return floats.is_even(source, a)
            case "is_power_of_two":
                bits, fraction = self._bits_of(source, a), (1 << source.precision - 1) - 1
                one_bit = z3.If(z3.ULE(bits, fraction), bits & bits - 1, bits & fraction) == 0
                return z3.And(is_regular(a), z3.fpIsPositive(a), one_bit)
            case "reduce_precision":
                reduced = reduce_bits(node, self._bits_of(source, a), z3.If)
                return z3.If(z3.fpIsNaN(a), a, float_from_bits(source, reduced))
        result, self._uses[node] = self._axioms.apply(node.op, source, operands)
        return result

    @cached_property
    def outcome(self) -> Outcome:
        instance, false = self._instance, z3.BoolVal(False)
        lhs, rhs = self(instance.lhs), self(instance.rhs)
        is_float = instance.lhs.type.is_float
        differ = z3.Not(lhs == rhs)
        zeros = z3.And(z3.fpIsZero(lhs), z3.fpIsZero(rhs)) if is_float else false
        return Outcome(
            differ=differ,
            beyond_zero_sign=z3.And(differ, z3.Not(zeros)),
            far=self.further_apart_than(tolerance(instance.lhs.type, self._ulps) + 1),
            out_of_range=any_of(*map(self._out_of_range, walk(instance.lhs, instance.rhs))),
            zero_sign=z3.And(differ, zeros),
            nonfinite_input=any_of(*(z3.Not(is_finite(self(node))) for node in self._float_variables)),
            lhs_special=z3.Not(is_finite(lhs)) if is_float else false,
            rhs_special=z3.Not(is_finite(rhs)) if is_float else false,
        )

    @cached_property
    def _float_variables(self) -> list[Node]:
        return [node for node in self._instance.variables if node.type.is_float]

    @cached_property
    def _distance(self) -> Formula:
        type_ = self._instance.lhs.type
        places = []
        for side in (self._instance.lhs, self._instance.rhs):
            size = z3.ZeroExt(2, self._bits_of(type_, z3.fpAbs(self(side))))
            places.append(z3.If(z3.fpIsNegative(self(side)), -size, size))
        return places[0] - places[1]

    def further_apart_than(self, places: int) -> Formula:
        lhs, rhs, type_ = self(self._instance.lhs), self(self._instance.rhs), self._instance.lhs.type
        if not type_.is_float:
            return z3.Not(lhs == rhs)
        places = min(places, 1 << type_.bits)
        apart = z3.Or(z3.fpIsNaN(lhs), z3.fpIsNaN(rhs), self._distance > places, self._distance < -places)
        return z3.And(z3.Not(lhs == rhs), apart)

    def _out_of_range(self, node: Node) -> Formula:
        if not rounds(node):
            return z3.BoolVal(is_literal_out_of_range(node))
        result, type_ = self(node), node.type
        ordinary = all_of(*(is_regular(self(each)) for each in node.operands if each.type.is_float))
        # A type without infinities overflows to NaN, even where the exact result is infinite.
        overflows = z3.And(ordinary, z3.fpIsInf(result)) if type_.has_infinity else z3.fpIsNaN(result)
        if node.op == "add":
            return overflows
        is_tiny = z3.fpLEQ(z3.fpAbs(result), float_constant(type_, type_.smallest_normal))
        return z3.Or(overflows, z3.And(ordinary, is_tiny))

    def solve_among_short(self, goal: Formula, effort: Effort, moderate: bool) -> Answer:
        """Searches only floats with few significant bits and, if `moderate`, of no extreme size. Such
        circuits are far smaller. An answer of `unsat` proves nothing."""
        conditions, substitutions, spare_bits = [goal, *self._axioms.facts], [], {}
        for node in self._float_variables:
            bits, spare = self.inputs[node.label], max(node.type.precision - _SHORT_PRECISION, 1)
            shortened = z3.Concat(z3.Extract(node.type.bits - 1, spare, bits), z3.BitVecVal(0, spare))
            substitutions.append((bits, shortened))
            spare_bits[node.label] = spare
            if moderate:
                size = z3.fpAbs(self(node))
                low, high = (float_constant(node.type, limit) for limit in (1 / 64, 256.0))
                conditions.append(
                    z3.Implies(is_regular(size), z3.And(z3.fpGEQ(size, low), z3.fpLEQ(size, high)))
                )
        formula = z3.substitute(all_of(*conditions), *substitutions)
        answer = self._solved(formula, effort)
        if answer.status == "sat":
            for name, spare in spare_bits.items():
                answer.model[name] &= -1 << spare
        return answer
