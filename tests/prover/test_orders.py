"""A proof by the order of the values is held against every input of the 8-bit types."""

import random
import re
from contextlib import suppress

import pytest
from support import SCALE, check, instance_of

import hlocheck
from hlocheck.prover.scalar import orders
from hlocheck.prover.scalar.samples import every_input
from hlocheck.semantics.evaluate.arrays import ArrayEvaluator
from hlocheck.semantics.evaluate.formats import identical_arrays

PICKS = ["max(x, y)", "min(x, y)", "clamp(x, y, z)", "select(x < y, x, z)", "select(x == y, z, y)", "sign(x)"]
FLOAT_PICKS = [*PICKS, "-x", "abs(x)", "select(is_finite(x), y, z)", "select(nonnegative(x), y, z)"]
FLOAT_OTHERS = ["tanh(x)", "exp(x)", "cbrt(x)", "logistic(x)", "cos(x)", "log(x)", "cosh(x)", "x + y"]
FLOAT_OTHERS += ["select(is_integer(x), y, z)", "select(signbit(x), y, z)", "convert(x < y, T)"]
INTEGER_OTHERS = ["-x", "abs(x)", "not x", "x + y", "x and y", "select(is_power_of_two(x), y, z)"]
# Some hold, some hold only under a condition, and some fail only at a NaN, a zero or a tie.
CLAIMS = [
    "max(x, max(x, y)) = max(y, x)", "max(x, y) = select(x > y, x, y)", "max(x, y) = -min(-x, -y)", "x = max(x, y)",
    "max(f(x), f(y)) = f(max(x, y))", "min(f(x), f(y)) = f(max(x, y))", "max(x, min(y, z)) = clamp(x, y, z)",
    "select(f(x) < f(y), x, y) = select(x < y, x, y)", "select(x < y and y < z, x, z) = z", "f(min(x, y)) = f(x)",
    "select(x >= y, x, y) = select(x < y, y, x)", "select(x == y, x, y) = y", "max(x, min(x, y)) = x",
    "select(z < x and x < y and y < 3, x, y) = y", "select(is_nan(f(x)), x, y) = select(is_nan(x), x, y)",
]  # fmt: skip
CONDITIONS = ["x < y", "x <= z", "x > 0", "x != y", "not is_nan(x)", "x == 0", "f(x) < f(y)", "1 < x < y"]


def random_rule(seed, type_, others):
    chance = random.Random(f"{type_} {seed}")
    picks, literals = PICKS, ["0", "1", "2", "3", "126", "127"]
    if type_.startswith("f"):
        largest = "448" if type_ == "f8e4m3fn" else "inf"
        picks, literals = FLOAT_PICKS, ["0", "1", "2", "3", "-0.0", "1.25", "1.5", "-1", "nan", largest]
    functions = [each.removesuffix("(x)") for each in others if each.endswith("(x)")] or ["copy"]

    def filled(form, holes):
        return re.sub(r"\b[xyz]\b", lambda hole: f"({holes[hole[0]]})", form)

    def operand(name, depth):
        if depth == 0 or chance.random() < 0.6:
            return chance.choice([name] * 3 + ["A", "B", chance.choice(literals)])
        return filled(chance.choice(picks + others), {each: operand(name, depth - 1) for each in "xyz"})

    while True:
        holes = {"x": operand("A", 2), "y": operand("B", 1), "z": chance.choice(["A", *literals])}
        texts = [*chance.choice(CLAIMS).split(" = "), *chance.sample(CONDITIONS, chance.randrange(3))]
        call = f"{chance.choice(functions)}("
        lhs, rhs, *when = (filled(each.replace("f(", call), holes) for each in texts)
        only_picks = type_.startswith("f") or "-" not in rhs  # an integer's negation wraps
        if "A" in lhs and "B" in lhs and (only_picks or others):
            return f"{lhs} => {rhs}", " and ".join(f"({each})" for each in when) or None


TESTS = ["P", "Q", "x < y", "x <= y", "x == y", "x != y", "not p", "p and q", "p or q", "xor(p, q)", "p == q"]
FLOAT_TESTS = [*TESTS, "is_nan(x)", "is_inf(x)", "nonnegative(x)", "is_integer(x)", "convert(x, s8) < 1"]


def mutated_rule(seed, type_):
    """Two sides that are drawn alike but for one choice, with predicates among their variables."""
    is_float = type_.startswith("f")
    tests = FLOAT_TESTS if is_float else [*TESTS, "is_even(x)", "convert(x, f8e5m2) < 2"]
    forms = ["select(p, x, y)"] * 6 + (FLOAT_PICKS + FLOAT_OTHERS if is_float else PICKS + INTEGER_OTHERS)

    def drawn(form, path, depth, changed):
        def part(hole):
            at = f"{path}{hole.start()}"
            chance = random.Random(f"{type_} {seed} {at} {random.Random(f'{seed}{at}').random() < changed}")
            if hole[0] in "pq":
                return f"({drawn(chance.choice(tests if depth > 0 else tests[:6]), at, depth - 1, changed)})"
            if depth <= 0 or chance.random() < 0.4:
                return chance.choice("AAB" if hole[0] == "x" else "AB012")
            return f"({drawn(chance.choice(forms), at, depth - 1, changed)})"

        return re.sub(r"\b[pqxyz]\b", part, form)

    lhs, rhs = (drawn("select(p, x, y)", "side", 2, changed) for changed in (0, 0.1))
    return f"{lhs} => {rhs}", drawn("p", "when", 2, 0)


def is_identical_everywhere(instance):
    """None if no input meets `when:`."""
    is_met = None
    for batch in every_input(instance):
        evaluate = ArrayEvaluator(batch.inputs, len(batch))
        lhs, rhs, when = (evaluate(each).values for each in (instance.lhs, instance.rhs, instance.when))
        if (when & ~identical_arrays(instance.lhs.type, lhs, rhs)).any():
            return False
        is_met = is_met or when.any() or None
    return is_met


def answers(type_, others, count):
    for number in range(count):
        text, when = random_rule(number, type_, others)
        instance = instance_of(text, type_, when)
        yield text, when, orders.proved_identical(instance) is not None, is_identical_everywhere(instance)


@pytest.mark.parametrize("type_", ["f8e5m2", "f8e4m3fn", "s8", "u8"])
def test_a_rule_that_only_picks_is_proved_just_if_it_holds(type_):
    found = list(answers(type_, [], 100 * SCALE))
    assert [each for each in found if each[2] != bool(each[3])] == []
    assert 20 < sum(each[2] for each in found) < len(found) - 20


@pytest.mark.parametrize("type_", ["f8e5m2", "f8e4m3fn", "s8", "u8"])
def test_what_is_proved_around_other_ops_holds_at_every_input(type_):
    found = list(answers(type_, FLOAT_OTHERS if type_.startswith("f") else INTEGER_OTHERS, 100 * SCALE))
    assert [each for each in found if each[2] and each[3] is False] == []
    assert sum(each[2] for each in found) > 15


@pytest.mark.parametrize("type_", ["f8e5m2", "f8e4m3fn", "s8", "u8"])
def test_what_is_proved_of_a_changed_expression_holds_at_every_input(type_):
    proved = 0
    for number in range(250 * SCALE):
        text, when = mutated_rule(number, type_)
        with suppress(hlocheck.InputError):  # the right side may have a variable of its own
            instance = instance_of(text, type_, when)
            if instance.lhs is not instance.rhs and orders.proved_identical(instance) is not None:
                proved += 1
                assert is_identical_everywhere(instance) is not False, (text, when)
    assert proved > 3 * SCALE


@pytest.mark.parametrize(
    ("text", "type_", "holds"),
    [
        ("max(tanh(A), tanh(B)) => tanh(max(A, B))", "f64", True),
        ("max(cos(A), cos(B)) => cos(max(A, B))", "f64", False),
        ("max(exp(A), exp(B)) => tanh(max(A, B))", "f32", False),
        ("exp(A) < exp(B) => A < B", "f32", False),  # rounding makes ties
        ("min(exp(A), exp(B)) => exp(min(A, B))", "f8e4m3fn", False),  # an overflow is NaN
        ("1 < A and A < B and B < C and C < 1.00000036 => false", "f32", True),  # two floats lie between
        ("1 < A and A < B and B < C and C < 1.00000048 => false", "f32", False),
        ("0 < A and A < abs(B) and abs(B) < -C and -C < D and D < 1 => false", "f64", False),
        ("A < B and B < -9223372036854775807 => false", "s64", True),
        ("A < B and B < -9223372036854775806 => false", "s64", False),
        ("A > B and B > 18446744073709551613 => false", "u64", False),
        ("max(A, B) => -min(-A, -B)", "s32", False),
        ("signbit(max(A, A)) => signbit(A)", "f32", False),  # a NaN may lose its sign
    ],
)
def test_wide_types_and_many_variables(text, type_, holds):
    assert (orders.proved_identical(instance_of(text, type_)) is not None) == holds


@pytest.mark.parametrize("choice", ["P", "not P", "is_integer(A)", "not is_even(B)", "P == Q", "P < Q"])
@pytest.mark.parametrize("when", [None, "A > 0"])
def test_a_predicate_takes_both_values(choice, when):
    assert orders.proved_identical(instance_of(f"select({choice}, A, B) => B", "f32", when)) is None


def test_the_report_names_the_method_and_a_contradiction_is_still_refused():
    result = check("max(C, min(A, D)) => clamp(C, A, D)", "f64", "C < D")
    assert result.verdict == "exact" and orders.METHOD in {each.method for each in result.proofs}
    assert orders.proved_identical(instance_of("max(A, B) => A", "f32", "A < B and B < A")) is None
