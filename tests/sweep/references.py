"""What operations mean, from the manuals of MLIR and LLVM, without a compiler's help.

A reference gets the case's types and one value for each operand. It gives a value, or a tuple with
one for each result, or None where the operation is undefined. A float result is exact, and the
check rounds it.
"""

import functools
import math
import operator
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from sweep.elements import F32, F64


@dataclass
class Near:
    """A float result that may be off by so many units in the last place."""

    value: object
    ulps: int


class AnyOf(list):
    """Results that are all right."""


def of_values(function):
    return lambda types, *values: function(*values)


def sign_of(number):
    return (number > 0) - (number < 0)


# Integers.


def division(rounding):
    def reference(types, a, b):
        if b == 0 or (b == -1 and a == types[0].limits(signed=True)[0]):
            return None
        return rounding(Fraction(a, b))

    return reference


def remainder(types, a, b):
    quotient = division(math.trunc)(types, a, b)
    return None if quotient is None else a - b * quotient


def shift(function):
    return lambda types, a, b: function(a, b) if 0 <= b < types[0].bits else None


def clamped(element, value, signed):
    least, most = element.limits(signed)
    return max(least, min(most, value))


def saturating(reference, signed):
    def saturated(types, *values):
        value = reference(types, *values)
        return None if value is None else clamped(types[-1], value, signed)

    return saturated


def with_overflow(function, signed):
    def reference(types, a, b):
        return function(a, b), function(a, b) != clamped(types[0], function(a, b), signed)

    return reference


def both_halves(types, a, b):
    return a * b, a * b >> types[0].bits


def leading_zeros(types, a):
    return types[0].bits - a.bit_length()


def trailing_zeros(types, a):
    return (a & -a).bit_length() - 1 if a else types[0].bits


def reversed_bits(types, a):
    return int(f"{a:0{types[0].bits}b}"[::-1], 2)


def reversed_bytes(types, a):
    return int.from_bytes(a.to_bytes(types[0].bits // 8, "big"), "little")


def funnel_left(types, a, b, count):
    bits = types[0].bits
    return (a << bits | b) << count % bits >> bits


def funnel_right(types, a, b, count):
    bits = types[0].bits
    return (a << bits | b) >> count % bits


def carryless_product(types, a, b):
    return functools.reduce(operator.xor, (a << n for n in range(types[0].bits) if b >> n & 1), 0)


def fixed_point(function, signed, saturates):
    """With three bits after the point. The result may be rounded either way."""

    def reference(types, a, b):
        if function is operator.truediv and b == 0:
            return None
        exact = function(Fraction(a, 8), Fraction(b, 8)) * 8
        both = [math.floor(exact), math.ceil(exact)]
        inside = [clamped(types[0], each, signed) for each in both]
        return AnyOf(inside) if saturates or inside == both else None

    return reference


def integer_power(types, a, b):
    if b >= 0:
        return pow(a, b, 1 << types[0].bits)
    return {0: None, 1: 1, -1: -1 if b % 2 else 1}.get(a, 0)


# Floats.


def in_long_double(function, *values):
    with np.errstate(all="ignore"):
        return function(*map(np.longdouble, values))


def exact(function):
    """Fractions have no infinity, NaN or signed zero, so long double decides those."""

    def reference(types, *values):
        rough = in_long_double(function, *values)
        if not np.isfinite(rough) or not all(map(math.isfinite, values)):
            return rough
        return function(*map(Fraction, values)) or rough

    return reference


def multiply_add(a, b, c):
    return a * b + c


def fused_or_not(types, a, b, c):
    product = types[0].round(exact(operator.mul)(types, a, b))
    return AnyOf([exact(multiply_add)(types, a, b, c), exact(operator.add)(types, product, c)])


def library(function, f32=0, f64=0):
    """The errors are the bounds in the CUDA C++ Programming Guide. 16 bits are computed as f32."""

    def reference(types, *values):
        ulps = {F32: f32, F64: f64}.get(types[0], min(f32, 1))
        return Near(in_long_double(function, *values), ulps)

    return reference


def square_root(types, a):
    if not 0 < a < math.inf:
        return in_long_double(np.sqrt, a)
    # With this many bits, the half that stands for the rest cannot change the rounding.
    square = int(Fraction(a) * 4**1200)
    root = math.isqrt(square)
    return Fraction(2 * root + (root * root != square), 2 * 2**1200)


def round_half_away(a):
    if not math.isfinite(a):
        return a
    return math.copysign(math.floor(abs(Fraction(a)) + Fraction(1, 2)), a)


def sine_and_cosine(types, a):
    return library(np.sin, 2, 2)(types, a), library(np.cos, 2, 2)(types, a)


def sine_and_cosine_of_turns(types, a):
    if not math.isfinite(a):
        return math.nan, math.nan

    def sine(turns, zero):
        whole = round(turns)
        rest = np.longdouble(float(turns - whole))
        value = np.sin(rest * np.arccos(np.longdouble(-1))) * (-1 if whole % 2 else 1)
        return Near(value if rest else zero, 2)

    return sine(Fraction(a), math.copysign(0, a)), sine(Fraction(a) + Fraction(1, 2), 0.0)


def float_power(types, a, n):
    """By multiplications in any order, each of which may round, and then a division."""
    size = in_long_double(np.power, abs(a), float(n))
    value = math.copysign(1, a) * size if n % 2 else size
    if abs(a) in (0, 1, math.inf) or a != a or n == 0:
        return value
    if abs(n) > 1000:
        return value if not 0.4 < abs(a) < 2.5 else None
    # The power may leave the normal numbers although its reciprocal does not, and the reverse.
    bias = max(types[0].bias, F32.bias)
    if size and bias - 2 < abs(np.log2(size)) < bias + 60:
        return None
    return Near(value, abs(n) + 1)


def scaled(types, a, n):
    return Fraction(a) * Fraction(2) ** max(-5000, min(5000, n)) if a and math.isfinite(a) else a


def fraction_and_exponent(types, a):
    return math.frexp(a) if math.isfinite(a) else None


def extreme(choose, keeps_nan, orders_zeros):
    def reference(types, a, b):
        if a != a or b != b:
            return math.nan if keeps_nan else (b if a != a else a)
        if a == b == 0 and not orders_zeros:
            return AnyOf([a, b])
        return choose(a, b, key=lambda value: (value, math.copysign(1, value)))

    return reference


maximum, minimum = (extreme(choose, True, True) for choose in [max, min])
maximumnum, minimumnum = (extreme(choose, False, True) for choose in [max, min])
maxnum, minnum = (extreme(choose, False, False) for choose in [max, min])


def clamp(types, a, least, most):
    return maximum(types, minimum(types, a, most), least) if least <= most else None


def is_normal(types, a):
    return 2.0 ** (1 - types[0].bias) <= abs(a) < math.inf


def float_comparison(predicate):
    def reference(types, a, b):
        unordered = a != a or b != b
        if predicate in ["false", "true", "ord", "uno"]:
            return {"false": False, "true": True, "ord": not unordered, "uno": unordered}[predicate]
        return predicate[0] == "u" if unordered else getattr(operator, predicate[1:])(a, b)

    return reference


# Conversions.


def to_integer(rounding, signed):
    def reference(types, a):
        least, most = types[-1].limits(signed)
        return int(rounding(a)) if math.isfinite(a) and least <= rounding(a) <= most else None

    return reference


def to_integer_saturating(signed):
    return lambda types, a: 0 if a != a else int(clamped(types[-1], a, signed))


def truncation(mode):
    return lambda types, a: types[-1].decode(types[-1].encode(a, mode))


def same_bits(types, a):
    return types[-1].decode(types[0].encode(a))


# Reductions. The first operand is a list.


def in_order(reference):
    """From the second operand, if there is one. A third says which elements count."""

    def reduce(types, values, start=None, mask=None):
        values = [value for n, value in enumerate(values) if mask is None or mask[n]]
        result, *rest = values if start is None else [start, *values]
        for value in rest:
            result = reference(types, result, value)
            result = result[0] if isinstance(result, AnyOf) else result
            result = types[0].round(result) if isinstance(value, float) else result
        return result

    return reduce


def with_either_zero(reference):
    def either(*arguments):
        result = reference(*arguments)
        return AnyOf([0.0, -0.0]) if result == 0 else result

    return either
