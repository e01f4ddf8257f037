"""The record of each elementwise op. The parser, the provers, the readers of HLO and C++, the reference
page and the conformance tests all work from these records."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hlocheck.ir.node import Node, walk
from hlocheck.ir.types import PRED, Family
from hlocheck.ir.values import is_negative
from hlocheck.semantics.ops import complex_formulas, expansions, scalars
from hlocheck.semantics.ops.expansions import cosine_of_asin, exp, keeping_zero, log, sqrt
from hlocheck.semantics.ops.op import Binding, Fold, Function, Op, Signature, Trait
from hlocheck.semantics.ops.term import Term, truth

ANY, NUMBER, FLOAT, INTEGER, BITWISE = Family.ANY, Family.NUMBER, Family.FLOAT, Family.INTEGER, Family.BITWISE
SIGNED, COMPLEX, LOGICAL = Family.SIGNED, Family.COMPLEX, Family.PRED
_REALS, _POSITIVE, _UNIT = (-math.inf, math.inf), (0.0, math.inf), (-1.0, 1.0)

# These are the traits that often go together.
_TAME = Trait.IGNORES_BITS | Trait.TAME_AT_ZERO
_UNSIGNED_ZERO = _TAME | Trait.SAME_AT_BOTH_ZEROS
_PLAIN = _TAME | Trait.EXACT | Trait.NO_BRANCH_CUT
_SWAPS = Trait.COMMUTATIVE | Trait.MATCHES_SWAPPED
_GATE = _PLAIN | _SWAPS | Trait.MODULAR
_BASIC = Trait.IGNORES_BITS | Trait.BASIC | Trait.KEEPS_NAN | Trait.MONOTONE | Trait.JAX_BROADCASTS
_RING = _BASIC | _TAME | Trait.MODULAR | Trait.NO_BRANCH_CUT


# fmt: off
_ARITHMETIC = (
    Op("add", "sum; `or` on `pred`", _RING | _SWAPS | Trait.NEVER_UNDERFLOWS, "A B", ANY, symbol="+",
       binding=Binding.SUM, opcode="add", jax_accepts=NUMBER, tensorflow="tf.math.add",
       expand=lambda a, b: a | b if a.type is PRED else None, on_complex=lambda z, w: z + w,
       on_integers=lambda _, a, b: a + b, numpy="add", turns=((), ()),
       fold=Fold(lambda _: 0, "add", "tf.math.reduce_sum")),
    Op("sub", "difference", _RING, "A B", NUMBER, symbol="-", binding=Binding.SUM, opcode="subtract",
       tensorflow="tf.math.subtract", expand=lambda a, b: a - b, on_complex=lambda z, w: z + -w),
    Op("mul", "product; `and` on `pred`", _RING | _SWAPS, "A B", ANY, symbol="*", binding=Binding.PRODUCT,
       opcode="multiply", jax_accepts=NUMBER, tensorflow="tf.math.multiply",
       expand=lambda a, b: a & b if a.type is PRED else None, on_complex=lambda z, w: z * w,
       on_integers=lambda _, a, b: a * b, numpy="multiply", turns=((), ()),
       fold=Fold(lambda _: 1, "multiply", "tf.math.reduce_prod")),
    Op("div", "quotient; integers truncate, and `A / 0` has all bits set", _BASIC, "A B", NUMBER, symbol="/",
       binding=Binding.PRODUCT, cost=8, opcode="divide", on_complex=complex_formulas.divide,
       tensorflow={INTEGER: "tf.truncatediv", FLOAT | COMPLEX: "tf.realdiv"}, on_integers=scalars.divide,
       numpy="divide", turns=((), (0,))),
    Op("rem", "remainder, with the sign of `A`; on integers `A % 0` is `A`",
       _TAME | Trait.EXACT | Trait.KEEPS_NAN | Trait.JAX_BROADCASTS, "A B", NUMBER, aliases=("fmod",),
       symbol="%", binding=Binding.PRODUCT, cost=20, opcode="remainder", tensorflow="tf.truncatemod",
       on_integers=lambda type_, a, b: a - b * scalars.divide(type_, a, b), mpfr="fmod", numpy="fmod"),
    # NumPy gets copies, since for a broadcast exponent of 0.5 it takes a square root, which differs at -inf.
    Op("pow", "power; an integer to a negative power is 0 unless it is 1 or -1",
       Trait.IGNORES_BITS | Trait.MONOTONE | Trait.JAX_BROADCASTS, "A B", NUMBER, cost=50, opcode="power",
       jax_on_integers="hlo('stablehlo.power', {to}, {0}, {1})", tensorflow="tf.pow",
       on_complex=complex_formulas.power, on_integers=scalars.power, turns=((-1, 0, 1), (0,)),
       numpy=lambda np, a, b: np.power(np.array(a), np.array(b))),
    Op("neg", "negation", _PLAIN | Trait.MODULAR | Trait.MONOTONE, "A", NUMBER, symbol="-", opcode="negate",
       xla_accepts=NUMBER | COMPLEX, tensorflow="tf.math.negative", on_complex=lambda z: -z,
       on_integers=lambda _, a: -a, on_floats=lambda a: -a, numpy="negative"),
    Op("abs", "absolute value; the smallest signed integer stays as it is",
       _PLAIN | _UNSIGNED_ZERO | Trait.MONOTONE | Trait.GIVES_PART, "A", NUMBER, opcode="abs",
       xla_accepts=SIGNED | FLOAT | COMPLEX, cpp_test="std::abs({0})", jax_accepts=FLOAT | SIGNED,
       tensorflow="tf.math.abs", expand=expansions.absolute, on_complex=abs, on_floats=abs, numpy="abs"),
    Op("sign", "-1 or 1; a zero or NaN gives itself", _TAME, "A", NUMBER, aliases=("sgn",), opcode="sign",
       xla_accepts=SIGNED | FLOAT | COMPLEX, tensorflow="tf.math.sign", expand=expansions.sign,
       on_complex=complex_formulas.sign),
    Op("max", "the larger; NaN if either is; 0.0 is above -0.0", _PLAIN | _SWAPS | Trait.JAX_BROADCASTS,
       "A B", ANY, opcode="maximum", tensorflow="tf.math.maximum", expand=expansions.maximum,
       fold=Fold(scalars.least, "maximum", "tf.math.reduce_max", is_idempotent=True)),
    Op("min", "the smaller; NaN if either is; -0.0 is below 0.0", _PLAIN | _SWAPS | Trait.JAX_BROADCASTS,
       "A B", ANY, opcode="minimum", tensorflow="tf.math.minimum", expand=expansions.minimum,
       fold=Fold(scalars.greatest, "minimum", "tf.math.reduce_min", is_idempotent=True)),
    Op("clamp", "`min(max(A, L), H)`", _PLAIN, "L A H", ANY, opcode="clamp", jax_accepts=NUMBER,
       expand=lambda low, a, high: a.apply("max", low).apply("min", high)),
    Op("mulhi", "the high half of the double-width product", _PLAIN | Trait.COMMUTATIVE, "A B", INTEGER,
       opcode="mulhi", xla_accepts=INTEGER, on_integers=lambda type_, a, b: a * b >> type_.bits),
    Op("copy", "`A`", _PLAIN, "A", ANY, opcode="copy", jax="{0}", tensorflow={ANY | COMPLEX: "tf.identity"},
       expand=lambda a: a, on_complex=lambda z: z),
    Op("real", "the real part", _PLAIN | Trait.GIVES_PART, opcode="real", jax="jax.numpy.real({0})",
       tensorflow="tf.math.real", expand=lambda a: a, on_complex=lambda z: z.re),
    Op("imag", "the imaginary part", _PLAIN | Trait.GIVES_PART, opcode="imag", jax="jax.numpy.imag({0})",
       tensorflow="tf.math.imag", expand=lambda a: a.like(0), on_complex=lambda z: z.im),
    Op("complex", "`A + Bi`, of f32 or f64", _PLAIN, "A B", opcode="complex", xla_accepts=FLOAT,
       tensorflow="tf.complex"),
)

_FUNCTIONS = (
    Function("exp", "exponential", _UNSIGNED_ZERO | Trait.NO_BRANCH_CUT, slope=1, domain=_REALS,
             opcode="exponential", cpp_name="Exp", tensorflow="tf.math.exp", on_complex=complex_formulas.exp),
    Function("expm1", "`exp(A) - 1`", _TAME, slope=1, domain=_REALS, opcode="exponential-minus-one",
             cpp_name="Expm1", tensorflow="tf.math.expm1", formula=lambda x: keeping_zero(x, exp(x) - 1)),
    Function("log", "natural logarithm", _UNSIGNED_ZERO | Trait.NEVER_UNDERFLOWS, slope=1, domain=_POSITIVE,
             aliases=("ln",), opcode="log", tensorflow="tf.math.log", on_complex=complex_formulas.log),
    Function("log1p", "`log(1 + A)`", _TAME, slope=1, domain=(-1.0, math.inf), opcode="log-plus-one",
             cpp_name="Log1p", tensorflow="tf.math.log1p", formula=lambda x: keeping_zero(x, log(x + 1))),
    Function("logistic", "`1 / (1 + exp(-A))`", _UNSIGNED_ZERO, slope=1, domain=_REALS, aliases=("sigmoid",),
             opcode="logistic", tensorflow="tf.math.sigmoid", formula=lambda x: 1 / (exp(-x) + 1),
             on_complex=complex_formulas.logistic,
             numpy=lambda np, a: np.where(a < 0, np.exp(a) / (1 + np.exp(a)), 1 / (1 + np.exp(-a)))),
    Function("sqrt", "square root", _TAME | Trait.BASIC, slope=1, domain=_POSITIVE, cost=8, opcode="sqrt",
             tensorflow="tf.math.sqrt", on_complex=complex_formulas.sqrt),
    Function("rsqrt", "`1 / sqrt(A)`", Trait.ALGEBRAIC, slope=-1, domain=_POSITIVE, cost=8, opcode="rsqrt",
             tensorflow="tf.math.rsqrt", formula=lambda x: 1 / sqrt(x), on_complex=complex_formulas.rsqrt,
             mpfr="rec_sqrt", numpy=lambda np, a: 1 / np.sqrt(a)),
    Function("cbrt", "cube root", _TAME | Trait.ALGEBRAIC, slope=1, domain=_REALS, symmetry="odd",
             opcode="cbrt"),
    Function("erf", "error function", _TAME, slope=1, domain=_REALS, symmetry="odd", opcode="erf",
             xla_accepts=FLOAT, tensorflow="tf.math.erf",
             numpy=lambda np, a: np.fromiter(map(math.erf, a), a.dtype, len(a))),
    Function("sin", "sine", _TAME, slope=0, domain=_REALS, symmetry="odd", opcode="sine", cpp_name="Sin",
             tensorflow="tf.math.sin"),
    Function("cos", "cosine", _UNSIGNED_ZERO, slope=0, domain=_REALS, symmetry="even", opcode="cosine",
             cpp_name="Cos", tensorflow="tf.math.cos"),
    Function("tan", "tangent", _TAME, slope=0, domain=_REALS, symmetry="odd", opcode="tan",
             tensorflow="tf.math.tan", formula=lambda x: x.apply("sin") / x.apply("cos")),
    Function("asin", "inverse sine", _TAME, slope=1, domain=_UNIT, symmetry="odd", aliases=("arcsin",),
             opcode="asin", tensorflow="tf.math.asin", formula=lambda x: x.apply("atan2", cosine_of_asin(x))),
    Function("acos", "inverse cosine", _UNSIGNED_ZERO | Trait.NEVER_UNDERFLOWS, slope=-1, domain=_UNIT,
             aliases=("arccos",), opcode="acos", tensorflow="tf.math.acos",
             formula=lambda x: cosine_of_asin(x).apply("atan2", x)),
    Op("atan2", "the angle of the point (X, Y)", Trait.IGNORES_BITS | Trait.KEEPS_NAN | Trait.JAX_BROADCASTS,
       "Y X", aliases=("arctan2",), cost=50, opcode="atan2", xla_accepts=FLOAT | COMPLEX,
       tensorflow="tf.math.atan2", numpy="arctan2", turns=((0,), (0,))),
    Op("hypot", "`sqrt(A * A + B * B)`, rounded once; infinite if either is",
       _UNSIGNED_ZERO | Trait.COMMUTATIVE | Trait.ALGEBRAIC, "A B", jax="jax.numpy.hypot({0}, {1})",
       numpy="hypot", turns=((0,), (0,))),
    Function("sinh", "hyperbolic sine", _TAME, slope=1, domain=_REALS, symmetry="odd", opcode="sinh",
             tensorflow="tf.math.sinh", formula=lambda x: (exp(x) - 1 / exp(x)) / 2),
    Function("cosh", "hyperbolic cosine", _UNSIGNED_ZERO, slope=1, domain=_REALS, symmetry="even",
             opcode="cosh", tensorflow="tf.math.cosh", formula=lambda x: (exp(x) + 1 / exp(x)) / 2),
    Function("tanh", "hyperbolic tangent", _TAME, slope=1, domain=_REALS, symmetry="odd", opcode="tanh",
             tensorflow="tf.math.tanh", formula=lambda x: -2 / (exp(x) * exp(x) + 1) + 1),
    Function("asinh", "inverse hyperbolic sine", _TAME, slope=1, domain=_REALS, symmetry="odd",
             aliases=("arcsinh",), opcode="asinh", tensorflow="tf.math.asinh",
             formula=lambda x: log(x + sqrt(x * x + 1))),
    Function("acosh", "inverse hyperbolic cosine", _UNSIGNED_ZERO | Trait.NEVER_UNDERFLOWS, slope=1,
             domain=(1.0, math.inf), aliases=("arccosh",), opcode="acosh", tensorflow="tf.math.acosh",
             formula=lambda x: (x < 1).select(x.like(math.nan), log(x + sqrt(x * x - 1)))),
    Function("atanh", "inverse hyperbolic tangent", _TAME, slope=1, domain=_UNIT, symmetry="odd",
             aliases=("arctanh",), opcode="atanh", tensorflow="tf.math.atanh",
             formula=lambda x: (log(x + 1) - log(-x + 1)) / 2),
)

_ROUNDINGS = (
    Op("floor", "round down", _PLAIN | Trait.MONOTONE, opcode="floor", xla_accepts=FLOAT,
       tensorflow="tf.math.floor", on_floats=scalars.whole(math.floor), numpy="floor"),
    Op("ceil", "round up", _PLAIN, opcode="ceil", xla_accepts=FLOAT, tensorflow="tf.math.ceil",
       expand=lambda a: -(-a).apply("floor")),
    Op("round_nearest_afz", "round to nearest, ties away from zero", _PLAIN | Trait.MONOTONE,
       opcode="round-nearest-afz", jax="lax.round({0}, lax.RoundingMethod.AWAY_FROM_ZERO)",
       aliases=("round",), xla_accepts=FLOAT, on_floats=scalars.whole(scalars.away_from_zero),
       numpy=lambda np, a: np.copysign((parts := np.modf(np.abs(a)))[1] + (parts[0] >= 0.5), a)),
    Op("round_nearest_even", "round to nearest, ties to even", _PLAIN | Trait.MONOTONE,
       opcode="round-nearest-even", jax="lax.round({0}, lax.RoundingMethod.TO_NEAREST_EVEN)",
       xla_accepts=FLOAT, tensorflow="tf.math.rint", on_floats=scalars.whole(round), numpy="rint"),
    Op("reduce_precision", "round to a narrower format, whose subnormals become zero", _TAME | Trait.NARROWS,
       attributes=("exponent_bits", "mantissa_bits"), opcode="reduce-precision", xla_accepts=FLOAT,
       expand=expansions.reduce_precision),
)

_CONVERSIONS = (
    Op("convert", "to a float: round; float to integer: truncate, saturate, NaN to 0; integer to integer: "
       "wrap; to `pred`: `A != 0`", _TAME | Trait.NARROWS | Trait.MONOTONE | Trait.NO_BRANCH_CUT, "A", ANY,
       signature=Signature.CONVERT, opcode="convert", jax="lax.convert_element_type({0}, {to})",
       expand=expansions.convert, on_integers=lambda _, a: a),
    Op("bitcast_convert", "the same bits, in a type of the same width", Trait.EXACT, "A", NUMBER,
       signature=Signature.CONVERT, aliases=("bitcast",), opcode="bitcast-convert",
       jax="lax.bitcast_convert_type({0}, {to})", expand=expansions.bitcast),
    Op("stochastic_convert", "float to signed integer, away from zero if the fraction exceeds `R` / 2^width; "
       "`R` is unsigned and as wide as `A`", _TAME, "A R", signature=Signature.CONVERT,
       opcode="stochastic-convert", jax="hlo('mhlo.stochastic_convert', {to}, {0}, {1})",
       expand=expansions.stochastic_convert),
)

_LOGIC = (
    Op("select", "`A` if `P`, else `B`", _PLAIN, "P A B", ANY, signature=Signature.SELECT, opcode="select",
       tensorflow={ANY | COMPLEX: "tf.where"}, on_complex=complex_formulas.select),
    Op("and", "bitwise and", _GATE, "A B", BITWISE, symbol="and", binding=Binding.AND, opcode="and",
       xla_accepts=BITWISE, jax="lax.bitwise_and({0}, {1})", on_integers=lambda _, a, b: a & b,
       tensorflow={INTEGER: "tf.bitwise.bitwise_and", LOGICAL: "tf.math.logical_and"}, numpy="bitwise_and",
       fold=Fold(lambda type_: type_.wrap(-1), "bitwise_and", is_idempotent=True)),
    Op("or", "bitwise or", _GATE, "A B", BITWISE, symbol="or", binding=Binding.OR, opcode="or",
       xla_accepts=BITWISE, jax="lax.bitwise_or({0}, {1})", on_integers=lambda _, a, b: a | b,
       tensorflow={INTEGER: "tf.bitwise.bitwise_or", LOGICAL: "tf.math.logical_or"}, numpy="bitwise_or",
       fold=Fold(lambda _: 0, "bitwise_or", is_idempotent=True)),
    Op("xor", "bitwise exclusive or", _GATE, "A B", BITWISE, opcode="xor", xla_accepts=BITWISE,
       jax="lax.bitwise_xor({0}, {1})", on_integers=lambda _, a, b: a ^ b, numpy="bitwise_xor",
       tensorflow={INTEGER: "tf.bitwise.bitwise_xor", LOGICAL: "tf.math.logical_xor"},
       fold=Fold(lambda _: 0, "bitwise_xor")),
    Op("not", "bitwise complement", _PLAIN | Trait.MODULAR, "A", BITWISE, symbol="not", opcode="not",
       xla_accepts=BITWISE, cpp_test="!{0}", jax="lax.bitwise_not({0})", on_integers=lambda _, a: ~a,
       tensorflow={INTEGER: "tf.bitwise.invert", LOGICAL: "tf.math.logical_not"}, numpy="invert"),
    Op("shift_left", "0 if `N`, read as unsigned, is the width or more", _PLAIN, "A N", INTEGER,
       aliases=("shl",), opcode="shift-left",
       on_integers=lambda type_, a, n: a << scalars.shift_count(type_, n)),
    Op("shift_right_logical", "fills with zeros", _PLAIN, "A N", INTEGER, aliases=("lshr",),
       opcode="shift-right-logical",
       on_integers=lambda type_, a, n: scalars.unsigned(type_, a) >> scalars.shift_count(type_, n)),
    Op("shift_right_arithmetic", "fills with the top bit", _PLAIN, "A N", INTEGER, aliases=("ashr",),
       opcode="shift-right-arithmetic",
       on_integers=lambda type_, a, n: scalars.signed(type_, a) >> scalars.shift_count(type_, n)),
    Op("clz", "the number of leading zero bits", _PLAIN, "A", INTEGER, opcode="count-leading-zeros",
       cpp_name="Clz", xla_accepts=INTEGER,
       on_integers=lambda type_, a: type_.bits - scalars.unsigned(type_, a).bit_length()),
    Op("popcnt", "the number of set bits", _PLAIN, "A", INTEGER, aliases=("population_count",),
       opcode="popcnt", cpp_name="PopulationCount", xla_accepts=INTEGER, jax="lax.population_count({0})",
       on_integers=lambda type_, a: scalars.unsigned(type_, a).bit_count()),
)


@dataclass(frozen=True, eq=False)
class _Predicate(Op):
    accepts: Family = NUMBER
    signature: Signature = Signature.TEST
    jax_accepts: Family = FLOAT


def _comparison(name: str, symbol: str, traits: Trait = Trait.NONE, **meanings: Any) -> Op:
    return Op(name, f"`A {symbol} B`; {'true' if name == 'ne' else 'false'} if either is NaN",
              _PLAIN | Trait.JAX_BROADCASTS | traits, "A B", ANY, signature=Signature.TEST, symbol=symbol,
              opcode="compare", **meanings)


def _total_order(name: str, jax: str, expand: Callable[[Term, Term], Term]) -> Op:
    return _Predicate(f"{name}_total_order", f"`{name}` in the order -NaN, -inf, -0.0, 0.0, inf, NaN",
                      Trait.TOTAL_ORDER, "A B", ANY, opcode="compare", jax=jax, expand=expand)


_COMPARISONS = (
    _comparison("eq", "==", _SWAPS, tensorflow={ANY | COMPLEX: "tf.math.equal"}, expand=expansions.equal,
                on_complex=lambda z, w: z.equals(w), on_integers=lambda _, a, b: a == b,
                on_floats=lambda a, b: int(a == b), numpy="equal"),
    _comparison("ne", "!=", _SWAPS, tensorflow={ANY | COMPLEX: "tf.math.not_equal"},
                expand=lambda a, b: ~a.equals(b), on_complex=lambda z, w: ~z.equals(w)),
    _comparison("lt", "<", tensorflow="tf.math.less", expand=expansions.less,
                on_integers=lambda _, a, b: a < b, on_floats=lambda a, b: int(a < b), numpy="less"),
    _comparison("le", "<=", tensorflow="tf.math.less_equal", expand=expansions.at_most),
    _comparison("gt", ">", tensorflow="tf.math.greater", expand=lambda a, b: b < a),
    _comparison("ge", ">=", tensorflow="tf.math.greater_equal", expand=lambda a, b: expansions.at_most(b, a)),
    _total_order("eq", "lax.eq_to_p.bind({0}, {1})", expansions.equal_in_total_order),
    _total_order("ne", "lax.bitwise_not(lax.eq_to_p.bind({0}, {1}))",
                 lambda a, b: ~expansions.equal_in_total_order(a, b)),
    _total_order("lt", "lax.lt_to_p.bind({0}, {1})", expansions.less_in_total_order),
    _total_order("le", "lax.le_to_p.bind({0}, {1})", lambda a, b: ~expansions.less_in_total_order(b, a)),
    _total_order("gt", "lax.lt_to_p.bind({1}, {0})", lambda a, b: expansions.less_in_total_order(b, a)),
    _total_order("ge", "lax.le_to_p.bind({1}, {0})", lambda a, b: ~expansions.less_in_total_order(a, b)),
)

_PREDICATES = (
    _Predicate("is_nan", "NaN", _PLAIN | Trait.SAME_AT_ANY_WIDTH, aliases=("isnan",), jax="lax.ne({0}, {0})",
               cpp_test="std::isnan({0})", tensorflow={FLOAT | COMPLEX: "tf.math.is_nan"},
               expand=expansions.never_on_integers, on_complex=lambda z: z.any("is_nan"),
               on_floats=lambda a: int(math.isnan(a)), numpy="isnan"),
    _Predicate("is_inf", "either infinity", _PLAIN | Trait.SAME_AT_ANY_WIDTH, aliases=("isinf",), cost=2,
               cpp_test="std::isinf({0})", jax="lax.eq(lax.abs({0}), {of}(np.inf))",
               tensorflow={FLOAT | COMPLEX: "tf.math.is_inf"}, expand=expansions.never_on_integers,
               on_complex=lambda z: z.any("is_inf"), on_floats=lambda a: int(math.isinf(a)), numpy="isinf"),
    _Predicate("is_finite", "neither NaN nor infinite", _PLAIN | Trait.SAME_AT_ANY_WIDTH,
               aliases=("isfinite",), opcode="is-finite", xla_accepts=FLOAT, cpp_test="std::isfinite({0})",
               tensorflow={FLOAT | COMPLEX: "tf.math.is_finite"}, on_complex=lambda z: z.all("is_finite"),
               expand=lambda a: ~a.test("is_nan") & ~a.test("is_inf")),
    _Predicate("is_integer", "a finite whole number", _PLAIN, cost=3, cpp_test="(std::fmod({0}, 1.0) == 0)",
               jax="lax.eq(lax.sub({0}, lax.floor({0})), {of}(0))",
               expand=lambda a: None if a.type.is_float else truth(True),
               on_floats=lambda a: int(a.is_integer()), numpy=lambda np, a: a - np.floor(a) == 0),
    _Predicate("is_even", "a finite whole number that 2 divides", _PLAIN, cost=5,
               cpp_test="(std::fmod({0}, 2.0) == 0)", jax="lax.eq(lax.rem({0}, {of}(2)), {of}(0))",
               expand=expansions.is_even, on_floats=lambda a: int(a % 2 == 0),
               numpy=lambda np, a: (a == np.floor(a)) & (a - 2 * np.floor(a * 0.5) == 0)),
    _Predicate("is_power_of_two", "2 to a whole power, such as 8 or 0.25", _PLAIN | Trait.SAME_AT_ANY_WIDTH,
               cost=5, cpp_test="(std::frexp({0}, &exponent) == 0.5)", expand=expansions.is_power_of_two,
               jax="lax.eq(jax.numpy.frexp(lax.convert_element_type({0}, np.float64))[0], 0.5)",
               on_floats=lambda a: int(math.frexp(a)[0] == 0.5), numpy=lambda np, a: np.frexp(a)[0] == 0.5),
    _Predicate("signbit", "the sign bit is set", Trait.SAME_AT_ANY_WIDTH,
               jax="lax.le_to_p.bind({0}, {of}(-0.0))", expand=expansions.signbit),
    _Predicate("nonnegative", "NaN, or the sign bit is clear", Trait.IGNORES_BITS, cost=3,
               cpp_test="(std::isnan({0}) || !std::signbit({0}))", expand=expansions.nonnegative,
               jax="lax.bitwise_or(lax.ne({0}, {0}), lax.le_to_p.bind({of}(0), {0}))"),
)

# Only expansions use this op, and no rule can name it.
_IS_NEGATIVE = Op("is_negative", "not NaN, and the sign bit is set", Trait.EXACT, signature=Signature.TEST,
                  on_floats=lambda a: int(is_negative(a)), numpy=lambda np, a: np.signbit(a) & ~np.isnan(a))
# fmt: on

OPS: dict[str, Op] = {
    op.name: op
    for op in (*_ARITHMETIC, *_FUNCTIONS, *_ROUNDINGS, *_CONVERSIONS, *_LOGIC, *_COMPARISONS, *_PREDICATES)
}
EVALUATED_OPS = (*OPS.values(), _IS_NEGATIVE)
OPS_BY_SPELLING = {spelling: op for op in OPS.values() for spelling in op.spellings}
OPS_BY_OPCODE = {op.opcode: op for op in OPS.values() if op.opcode and not op.is_comparison}
DIRECTIONS = tuple(op.name for op in _COMPARISONS if op.symbol)
NOT_IN_HLO = frozenset(op.name for op in OPS.values() if not op.opcode)
FOLDS = {name: op.fold for name, op in OPS.items() if op.fold}
FUNCTIONS = {name: op for name, op in OPS.items() if isinstance(op, Function)}


def traits_of(name: str) -> Trait:
    """A variable, a literal or a tensor op has no traits."""
    return OPS[name].traits if name in OPS else Trait.NONE


def ops_with(traits: Trait) -> frozenset[str]:
    """Returns the names of the ops that have any of the traits."""
    return frozenset(op.name for op in EVALUATED_OPS if op.traits & traits)


# Neither solvers nor NumPy round these correctly. This is only meant for core ops.
TRANSCENDENTAL = OPS.keys() - ops_with(Trait.EXACT | Trait.BASIC | Trait.NARROWS)


def has_opcodes(root: Node) -> bool:
    """Whether each op of an expression is an elementwise instruction of HLO."""
    return all(each.op in OPS and OPS[each.op].opcode for each in walk(root) if each.operands)
