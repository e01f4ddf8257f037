"""Ops on complex numbers, as formulas in their real and imaginary parts. docs/tensors.md states each."""

from __future__ import annotations

import math
from dataclasses import dataclass

from hlocheck.semantics.ops.term import Term


@dataclass(frozen=True)
class Complex:
    re: Term
    im: Term

    def __add__(self, other: Complex) -> Complex:
        return Complex(self.re + other.re, self.im + other.im)

    def __neg__(self) -> Complex:
        return Complex(-self.re, -self.im)

    def __mul__(self, other: Complex) -> Complex:
        (a, b), (c, d) = self.parts, other.parts
        return Complex(a * c - b * d, a * d + b * c)

    def __abs__(self) -> Term:
        return self.re.apply("hypot", self.im)

    @property
    def parts(self) -> tuple[Term, Term]:
        return self.re, self.im

    @property
    def angle(self) -> Term:
        return self.im.apply("atan2", self.re)

    def like(self, number: float) -> Complex:
        return Complex(self.re.like(number), self.re.like(0))

    def equals(self, other: Complex) -> Term:
        return self.re.equals(other.re) & self.im.equals(other.im)

    def any(self, test: str) -> Term:
        return self.re.test(test) | self.im.test(test)

    def all(self, test: str) -> Term:
        return self.re.test(test) & self.im.test(test)

    def scaled(self, factor: Term) -> Complex:
        return Complex(factor * self.re, factor * self.im)


def select(condition: Term, a: Complex, b: Complex) -> Complex:
    return Complex(condition.select(a.re, b.re), condition.select(a.im, b.im))


def _with_sign_of(size: Term, other: Term) -> Term:
    return other.test("nonnegative").select(size, -size)


def _direction(z: Complex) -> Complex:
    """The direction of a number that has an infinite part, with parts that are 0, 1 or -1."""
    re, im = (_with_sign_of(each.test("is_inf").select(each.like(1), 0), each) for each in z.parts)
    return Complex(re, im)


def divide(z: Complex, w: Complex) -> Complex:
    """Divides by Smith's method. Where that gives two NaNs, C's rules for zeros and infinities apply."""
    (a, b), (c, d) = z.parts, w.parts
    flat, steep = d / c, c / d
    by_flat, by_steep = c + flat * d, d + steep * c
    plain = select(
        abs(c) < abs(d),
        Complex((steep * a + b) / by_steep, (steep * b - a) / by_steep),
        Complex((flat * b + a) / by_flat, (b - flat * a) / by_flat),
    )
    inf, unit = a.like(math.inf), _direction(w)
    recovered = select(
        w.equals(w.like(0)) & ~z.all("is_nan"),
        z.scaled(_with_sign_of(inf, c)),
        select(
            z.any("is_inf") & w.all("is_finite"),
            (_direction(z) * Complex(c, -d)).scaled(inf),
            select(
                z.all("is_finite") & w.any("is_inf"),
                (z * Complex(unit.re, -unit.im)).scaled(a.like(0)),
                plain,
            ),
        ),
    )
    return select(plain.all("is_nan"), recovered, plain)


def _polar(size: Term, angle: Term) -> Complex:
    return Complex(size * angle.apply("cos"), angle.equals(0).select(angle, size * angle.apply("sin")))


def exp(z: Complex) -> Complex:
    a, b = z.parts
    at_infinity = (a > 0).select(a, 0), (a > 0).select(a.like(math.nan), 0)
    return select(a.test("is_inf") & ~b.test("is_finite"), Complex(*at_infinity), _polar(a.apply("exp"), b))


def log(z: Complex) -> Complex:
    return Complex(abs(z).apply("log"), z.angle)


def sqrt(z: Complex) -> Complex:
    a, b = z.parts
    larger = (abs(z) * 0.5 + abs(a) * 0.5).apply("sqrt")
    smaller = larger.equals(0).select(larger, abs(b) / larger * 0.5)
    larger, smaller = (b.test("is_inf").select(abs(b), each) for each in (larger, smaller))
    larger = a.test("is_inf").select(abs(a), larger)
    return Complex((a < 0).select(smaller, larger), _with_sign_of((a < 0).select(larger, smaller), b))


def rsqrt(z: Complex) -> Complex:
    return divide(z.like(1), sqrt(z))


def logistic(z: Complex) -> Complex:
    """XLA has no other meaning for it than the formula into which it is expanded."""
    return divide(z.like(1), z.like(1) + exp(-z))


def power(z: Complex, w: Complex) -> Complex:
    (c, d), size, angle = w.parts, abs(z), z.angle
    is_real = d.equals(0)
    plain = _polar(
        is_real.select(size.apply("pow", c), size.apply("pow", c) * (-(d * angle)).apply("exp")),
        is_real.select(c * angle, c * angle + d * size.apply("log")),
    )
    vanishes = z.equals(z.like(0)) & is_real & (c > 0)
    return select(w.equals(w.like(0)) | z.equals(z.like(1)), z.like(1), select(vanishes, z.like(0), plain))


def sign(z: Complex) -> Complex:
    return select(abs(z).equals(0), z, Complex(z.re / abs(z), z.im / abs(z)))
