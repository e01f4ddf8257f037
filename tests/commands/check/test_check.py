"""`hlocheck check`, on pairs of HLO modules."""

import json
import re

import jax
import pytest
from hlo_support import checked, module, perceptron, perceptron_inputs
from support import IS_OLDEST, ROOT, run_cli

import hlocheck

CASES = ROOT / "tests/cases/hlo"


def pair(name):
    return CASES / f"{name}.before.hlo", CASES / f"{name}.after.hlo"


@pytest.mark.parametrize("name", sorted(path.name.split(".")[0] for path in CASES.glob("*.before.hlo")))
def test_a_reference_pair_meets_its_expectation(name):
    before, after = (path.read_text() for path in pair(name))
    result = checked(before, after)
    facts = {
        result.verdict,
        *(each.kind for each in result.findings),
        *(f"no {each.kind}" for each in result.proofs),
    }
    assert set(re.match(r"// expect: (.*)", before)[1].split(", ")) <= facts


ZEROS = "c = f32[] constant(0); z = @ broadcast(c), dimensions={}"
RECIPROCAL = "d = f32[] constant(1); o = @ broadcast(d), dimensions={}; ROOT r = @ divide(o, y)"
SORT = (
    "less { a = f32[] parameter(0)\n b = f32[] parameter(1)\n ROOT c = pred[] compare(a, b), direction=LT }"
)
SORTED = "s = @ sort(x), dimensions={0}, to_apply=less"


def scaled(op, number):
    constants = f"c = f32[] constant({number}); k = @ broadcast(c), dimensions={{}}; y = @ {op}(x, k)"
    return f"{constants}; d = f32[] constant(1e-5); e = @ broadcast(d), dimensions={{}}; ROOT r = @ add(y, e)"


@pytest.mark.parametrize(
    ("before", "after", "verdicts"),
    [
        ("e = @ exponential(x); ROOT r = @ abs(e)", "ROOT e = @ exponential(x)", "exact"),
        ("e = @ tanh(x); ROOT r = @ abs(e)", "ROOT e = @ tanh(x)", "unsound"),
        (f"{ZEROS}; ROOT y = @ add(x, z)", "ROOT y = @ copy(x)", "sound"),
        (f"{ZEROS}; y = @ add(x, z); {RECIPROCAL}", f"y = @ copy(x); {RECIPROCAL}", "unsound"),
        (f"n = @ negate(x); y = @ negate(n); {RECIPROCAL}", f"y = @ copy(x); {RECIPROCAL}", "exact"),
        (scaled("divide", 96), scaled("multiply", 0.010416667), "sound fragile"),
        (scaled("divide", 96), scaled("multiply", 0.0105), "unsound"),
        (f"{SORTED}; n = @ negate(s); ROOT r = @ negate(n)", f"ROOT {SORTED}", "exact"),
        (f"ROOT {SORTED}", "ROOT r = @ copy(x)", "unknown"),
        ("n = @ negate(x); ROOT t = (@, @) tuple(x, n)", "n = @ negate(x); ROOT t = (@, @) tuple(n, x)", "unsound"),
        ("ROOT t = (@) tuple(x)", "ROOT r = @ copy(x)", "unsound"),
    ],
)  # fmt: skip
def test_what_both_modules_share_is_cut_with_care(before, after, verdicts):
    assert checked(module(before, helpers=SORT), module(after, helpers=SORT)).verdict in verdicts.split()


def test_an_op_that_is_not_modelled_is_named():
    result = checked(module(f"ROOT {SORTED}", helpers=SORT), module("ROOT r = @ copy(x)"))
    assert "`sort`" in result.undecided[0].reason


def test_fusions_layouts_metadata_and_percent_signs_are_read():
    fused = "%f (p: f32[2,3]) -> f32[3,2] {\n %p = f32[2,3]{1,0} parameter(0)\n ROOT %t = f32[3,2]{0,1} transpose(f32[2,3]{1,0} %p), dimensions={1,0}\n}"
    call = (
        'ROOT %r = f32[3,2]{1,0} fusion(%x), kind=kLoop, calls=%f, metadata={op_name="a}, b" source_line=3}'
    )
    before = module(call, "f32[2,3]", fused)
    assert (
        checked(before, module("ROOT r = f32[3,2] transpose(x), dimensions={1,0}", "f32[2,3]")).verdict
        == "exact"
    )
    assert checked(before, module("ROOT r = f32[3,2] reshape(x)", "f32[2,3]")).verdict == "unsound"


def test_a_real_model_and_its_gradient_have_no_false_error(tmp_path):
    options = {"xla_dump_to": str(tmp_path), "xla_dump_hlo_pass_re": "algsimp"}
    gradient = jax.value_and_grad(lambda weights, x: (perceptron(weights, x) ** 2).sum())
    jax.jit(gradient).lower(*jax.device_put(perceptron_inputs(96), jax.devices("cpu")[0])).compile(options)
    dumps = sorted(tmp_path.glob("*algsimp*.txt"))
    at = next(at for at, path in enumerate(dumps) if "after_algsimp" in path.name)
    result = checked(dumps[at - 1].read_text(), dumps[at].read_text())
    inverts = any(each.rule == "A / B => A * (1.0 / B)" for each in result.rewrites)
    assert inverts or not IS_OLDEST
    assert (result.verdict, result.basis) == ("fragile" if inverts else "sound", "rewrite by rewrite")


def test_a_counterexample_is_run_as_whole_modules_however_the_files_were_saved(tmp_path):
    paths = [tmp_path / path.name for path in pair("nested_dynamic_slice")]
    for path in paths:
        path.write_text((CASES / path.name).read_text(), encoding="utf-8-sig", newline="\r\n")
    run = run_cli("check", *paths, "--format", "json")
    finding = (report := json.loads(run.stdout))["rules"][0]["findings"][0]
    assert (run.returncode, finding["kind"], set(finding["inputs"])) == (1, "value", {"x", "i", "j"})
    assert finding["runs"][0]["status"] in ("live", "reproduced")
    with pytest.raises(hlocheck.InputError, match="does not hold its modules"):
        hlocheck.confirm(report)


@pytest.mark.parametrize(
    ("after", "line", "cause"),
    [
        (module("ROOT r = @ negate(y)"), 5, "`y`"),
        (module("ROOT r = @ negate(x"), 6, "expected"),
        (module("ROOT r = f32[3] negate(x)"), 5, "declared f32[3]"),
        (module("ROOT r = @ negate(x)", "f32[2]"), 4, "parameter 0 is f32[2]"),
    ],
)
def test_bad_modules_get_their_line(after, line, cause):
    with pytest.raises(hlocheck.InputError) as raised:
        hlocheck.check(module("ROOT r = @ negate(x)"), after)
    assert cause in raised.value.problem.message
    assert raised.value.problem.place.line == line


ADD = "add {\n  a = s32[] parameter(0)\n  b = s32[] parameter(1)\n  ROOT c = s32[] add(a, b)\n}"


def filled_with(value):
    return f"ROOT r = @ broadcast(s32[] constant({value})), dimensions={{}}"


@pytest.mark.parametrize(
    ("operand", "attributes", "total", "verdict"),
    [
        ("twos", "replica_groups={{0,1,2},{3,4,5}}", 6, "exact"),
        ("twos", "replica_groups=[2,3]<=[6]", 6, "exact"),
        ("twos", "replica_groups={{0,1,2},{3,4,5}}", 12, "unsound"),
        ("twos", "replica_groups={{0,1,2},{3}}", 6, "unknown"),
        ("twos", "replica_groups={}", 2, "unknown"),
        ("twos", "replica_groups={{0,1,2}}, channel_id=1", 6, "unknown"),
        ("x", "replica_groups={{0,1,2}}", 6, "unknown"),
    ],
)
def test_a_sum_over_replicas_is_known_only_for_a_constant_and_groups_of_one_size(
    operand, attributes, total, verdict
):
    twos = "twos = @ broadcast(s32[] constant(2)), dimensions={}"
    before = module(f"{twos}; ROOT r = @ all-reduce({operand}), to_apply=add, {attributes}", "s32[4]", ADD)
    assert checked(before, module(filled_with(total), "s32[4]")).verdict == verdict


def test_a_long_running_sum_of_constants_is_computed():
    window = "window={size=100 pad=99_0}, to_apply=add"
    ones = "ones = @ broadcast(s32[] constant(1)), dimensions={}"
    before = module(f"{ones}; ROOT r = @ reduce-window(ones, s32[] constant(0)), {window}", "s32[100]", ADD)
    counting = f"{ones}; i = @ iota(), iota_dimension=0; ROOT r = @ add(i, ones)"
    assert checked(before, module(counting, "s32[100]")).verdict == "exact"
    wrong = module(counting.replace("add(i", "multiply(i"), "s32[100]")
    assert checked(before, wrong, timeout=2).verdict in ("unsound", "unknown")


@pytest.mark.parametrize(
    ("indices", "updates", "start", "passes"),
    [("i, j", "u, v", "x", True), ("j, i", "v, u", "x", True), ("j, i", "u, v", "x", False), ("i, j", "u, v", "y", False)],
)  # fmt: skip
def test_two_large_scatters_are_one_only_if_each_update_keeps_its_index(indices, updates, start, passes):
    declared = "i = s32[20] parameter(1); j = s32[20] parameter(2); u = s32[20,4] parameter(3)"
    declared += "; v = s32[20,4] parameter(4); y = @ parameter(5)"
    numbers = "to_apply=add, update_window_dims={1}, inserted_window_dims={0}"
    numbers += ", scatter_dims_to_operand_dims={0}, index_vector_dim=1"
    two = f"first = @ scatter(x, i, u), {numbers}; ROOT r = @ scatter(first, j, v), {numbers}"
    one = f"k = s32[40] concatenate({indices}), dimensions={{0}}"
    one += f"; w = s32[40,4] concatenate({updates}), dimensions={{0}}; ROOT r = @ scatter({start}, k, w), {numbers}"
    result = checked(*(module(f"{declared}; {each}", "s32[100,4]", ADD) for each in (two, one)), timeout=2)
    assert (result.verdict in ("exact", "sound")) == passes
