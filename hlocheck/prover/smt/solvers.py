"""Running Z3 and Bitwuzla within limits."""

import importlib.util
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

import z3

from hlocheck.runtime.log import LOG, QUERIES, timed
from hlocheck.runtime.workers import require_worker

Formula = Any  # a Z3 term


@dataclass(frozen=True)
class Effort:
    """`work` scales limits that count the solvers' steps, which do not depend on the machine's load.
    The `deadline`, on the monotonic clock, is the backstop."""

    work: int
    deadline: float

    @property
    def is_first(self) -> bool:
        return self.work == 1

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()


@dataclass(frozen=True)
class Answer:
    status: Literal["sat", "unsat", "unknown"]
    solver: str = "Z3"
    model: Any = None


UNKNOWN = Answer("unknown")

# At a `work` of 1, each of these is about a tenth of a second.
_BIT_STEPS = 150_000
_REAL_STEPS = 200_000
_BITWUZLA_POLLS = 600
_MEGABYTES = 2000
_HAS_BITWUZLA = importlib.util.find_spec("bitwuzla") is not None

# Z3 would otherwise model an out-of-range conversion by a function that cannot be bit-blasted.
# No encoding reads such a result.
z3.set_param("rewriter.hi_fp_unspecified", True)


# Its checks of Python's arguments take a third of the time that building a formula does.
z3.z3.Z3_DEBUG = False


def start_afresh() -> None:
    """Z3 orders terms by age, which steers its search, and a verdict must not depend on earlier rules.

    Z3 has no public way to replace its default context.
    """
    z3.z3._main_ctx = None


def all_of(*formulas: Formula) -> Formula:
    """Z3 prints an `and` of fewer than two operands as it is, which is not SMT-LIB."""
    return z3.And(*formulas) if len(formulas) > 1 else (*formulas, z3.BoolVal(True))[0]


def any_of(*formulas: Formula) -> Formula:
    return z3.Or(*formulas) if len(formulas) > 1 else (*formulas, z3.BoolVal(False))[0]


def _logged(name: str, script: Callable[[], str], run: Callable[[], Any]) -> Any:
    """Every query to a solver goes through here."""
    require_worker()
    if LOG.isEnabledFor(QUERIES):
        LOG.log(QUERIES, "%s(check-sat)\n", script())
    with timed(name) as remarks:
        result = run()
        remarks.append(str(result))
    return result


def ask_z3(solver: Any) -> Any:
    """Returns `z3.sat`, `z3.unsat` or `z3.unknown`."""
    return _logged("Z3", solver.sexpr, solver.check)


def _run_z3(
    make_solver: Callable[[Any], Any], formula: Formula, steps: int, effort: Effort, is_short: bool = False
) -> Answer:
    if effort.seconds_left <= 0:
        return UNKNOWN
    # A context that ran out of memory is unfit for further use. A new one costs more than a short query.
    context = formula.ctx if is_short else z3.Context()
    solver = make_solver(context)
    solver.set(rlimit=min(steps, 2**32 - 1), timeout=int(min(effort.seconds_left, 1e6) * 1000) + 1)
    solver.set(max_memory=_MEGABYTES)
    solver.add(formula if is_short else formula.translate(context))
    try:
        result = ask_z3(solver)
    except z3.Z3Exception:
        return UNKNOWN
    if result == z3.sat:
        return Answer("sat", model=solver.model() if is_short else solver.model().translate(formula.ctx))
    return Answer("unsat") if result == z3.unsat else UNKNOWN


def _first_answer(attempts: Iterable[Answer]) -> Answer:
    return next((answer for answer in attempts if answer.status != "unknown"), UNKNOWN)


def _nlsat(context: Any) -> Any:
    return z3.Tactic("qfnra-nlsat", context).solver()


def solve_reals(formula: Formula, integers: list[Formula], effort: Effort) -> Answer:
    """Each of Z3's two nonlinear engines is stuck on problems that the other finds easy.

    Knowing that some reals are `integers` settles linear problems, but can stall nonlinear ones.
    """
    if effort.is_first and z3.is_false(z3.simplify(formula)):
        return Answer("unsat")
    problems = [(_nlsat, formula), (z3.SimpleSolver, all_of(formula, *map(z3.IsInt, integers)))]
    ladder = (_REAL_STEPS // 4, _REAL_STEPS) if effort.is_first else (_REAL_STEPS * effort.work,)
    return _first_answer(
        _run_z3(*problem, steps, effort, steps < _REAL_STEPS) for steps in ladder for problem in problems
    )


def _bit_blaster(context: Any) -> Any:
    # Sums of monomials settle ring identities that are hopeless bit by bit.
    integers = z3.Then(z3.With(z3.Tactic("simplify", context), som=True), "qfbv", ctx=context)
    # This finds models several times as fast as `qffp`.
    steps = "simplify", "fpa2bv", "propagate-values", "solve-eqs", "simplify", "bit-blast", "aig", "sat"
    return z3.Cond(z3.Probe("is-qfbv", context), integers, z3.Then(*steps, ctx=context), ctx=context).solver()


def solve_bits(
    formula: Formula, inputs: dict[str, Formula], effort: Effort, only_z3: bool, is_hard: bool = False
) -> Answer:
    """The model gives the bits of each of `inputs`. Z3 starts sooner, so it is first unless `is_hard`."""
    if effort.is_first and z3.is_false(z3.simplify(formula)):
        return Answer("unsat")
    if only_z3 or not _HAS_BITWUZLA:
        return _z3_bits(formula, inputs, Effort(8 * effort.work, effort.deadline))
    solvers = (_z3_bits, _bitwuzla_bits) if effort.is_first and not is_hard else (_bitwuzla_bits, _z3_bits)
    return _first_answer(solve(formula, inputs, effort) for solve in solvers)


def _z3_bits(formula: Formula, inputs: dict[str, Formula], effort: Effort) -> Answer:
    answer = _run_z3(_bit_blaster, formula, _BIT_STEPS * effort.work, effort)
    if answer.status != "sat":
        return answer
    bits = {name: answer.model.eval(term, model_completion=True).as_long() for name, term in inputs.items()}
    return Answer("sat", model=bits)


def _bitwuzla_bits(formula: Formula, inputs: dict[str, Formula], effort: Effort) -> Answer:
    import bitwuzla

    options = bitwuzla.Options()
    options.set(bitwuzla.Option.PRODUCE_MODELS, True)
    options.set(bitwuzla.Option.MEMORY_LIMIT, _MEGABYTES)
    parser = bitwuzla.Parser(bitwuzla.TermManager(), options)
    script = z3.Solver()
    script.add(formula)
    try:
        # On a large formula, `sexpr` takes far longer.
        parser.parse(script.to_smt2().removesuffix("(check-sat)\n"), True, False)
    except bitwuzla.BitwuzlaException:
        return UNKNOWN  # its wheels know no bf16 and no 8-bit floats
    solver = parser.bitwuzla()
    polls = iter(range(_BITWUZLA_POLLS * effort.work))
    solver.configure_terminator(lambda: next(polls, None) is None or effort.seconds_left <= 0)
    result = _logged("Bitwuzla", script.sexpr, solver.check_sat)
    if result != bitwuzla.Result.SAT:
        return Answer("unsat", "Bitwuzla") if result == bitwuzla.Result.UNSAT else UNKNOWN
    declared = {term.symbol(): term for term in parser.get_declared_funs()}
    bits = {
        name: int(solver.get_value(declared[str(term)]).value(2), 2) if str(term) in declared else 0
        for name, term in inputs.items()
    }
    return Answer("sat", "Bitwuzla", bits)
