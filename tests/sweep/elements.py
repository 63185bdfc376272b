"""Element types. A value is a Python int or float, and its bits are an int."""

import math
from dataclasses import dataclass
from fractions import Fraction

# The bits of a significand in bf16, f16, f32 and f64.
PRECISIONS = [8, 11, 24, 53]


@dataclass(frozen=True)
class Element:
    mlir: str
    llvm: str
    bits: int

    @property
    def size(self):
        """In bytes, as a memref pads it."""
        return 1 << (max(self.bits, 8) - 1).bit_length() - 3


@dataclass(frozen=True)
class Int(Element):
    def encode(self, value):
        return int(value) % (1 << self.bits)

    def decode(self, bits, signed=False):
        value = self.encode(bits)
        return value - (1 << self.bits) if signed and value >> self.bits - 1 else value

    def limits(self, signed):
        half = 1 << self.bits - 1
        return (-half, half - 1) if signed else (0, 2 * half - 1)

    def edges(self):
        """As bits: the ends of both ranges, shift counts, and what crosses a byte or a word."""
        least, most = self.limits(signed=True)
        values = [0, 1, 2, 3, 7, 10, -1, -2, -3, -7, least, least + 1, most, most - 1]
        values += [self.bits - 1, self.bits, self.bits // 2, 0x55555555555555555555555555555555]
        values += [(1 << n) + step for n in [8, 16, 31, 32, 64] for step in [-1, 0]]
        return list(dict.fromkeys(map(self.encode, [*values, -149, -(1 << 32) - 1])))

    def ties(self):
        """Those that a float rounds one way or the other by their last bit."""
        tops = [(top, p) for top in [self.bits - 2, self.bits - 1] for p in PRECISIONS if top > p]
        values = [(1 << top) + (odd << top - p) for top, p in tops for odd in [1, 3]]
        return [self.encode(s * (v + step)) for v in values for step in [-1, 0, 1] for s in [1, -1]]

    def random(self, generator):
        size = generator.getrandbits(generator.randint(1, self.bits))
        return self.encode(size * generator.choice([1, -1]))


@dataclass(frozen=True)
class Float(Element):
    # 0 for a type that no GPU computes with, and that so needs no values.
    precision: int = 0

    @property
    def bias(self):
        return (1 << self.bits - self.precision - 1) - 1

    @property
    def infinity(self):
        return 2 * self.bias + 1 << self.precision - 1

    @property
    def sign(self):
        return 1 << self.bits - 1

    def encode(self, value, mode="to_nearest_even"):
        """Rounds an int, a Fraction, a float or a long double, once."""
        if value != value:
            return self.infinity | 1 << self.precision - 2
        negative = bool(value < 0 or (value == 0 and math.copysign(1, value) < 0))
        if value == 0 or abs(value) == math.inf:
            return negative * self.sign | (self.infinity if value else 0)
        above, below = abs(value).as_integer_ratio()
        exponent = above.bit_length() - below.bit_length()
        exponent -= (above << max(-exponent, 0)) < (below << max(exponent, 0))
        exponent = max(exponent, 1 - self.bias)
        shift = self.precision - 1 - exponent
        unit = below << max(-shift, 0)
        digits, rest = divmod(above << max(shift, 0), unit)
        grows = {
            "to_nearest_even": 2 * rest + digits % 2 > unit,
            "to_nearest_away": 2 * rest >= unit,
            "toward_zero": False,
            "upward": rest and not negative,
            "downward": rest and negative,
        }[mode]
        size = (exponent + self.bias - 1 << self.precision - 1) + digits + bool(grows)
        stays_finite = mode in ["toward_zero", "upward" if negative else "downward"]
        return negative * self.sign | min(size, self.infinity - stays_finite)

    def decode(self, bits, signed=True):
        size = bits & self.sign - 1
        exponent, digits = divmod(size, 1 << self.precision - 1)
        if size >= self.infinity:
            value = math.inf if size == self.infinity else math.nan
        else:
            digits += bool(exponent) << self.precision - 1
            value = math.ldexp(digits, max(exponent, 1) - self.bias - self.precision + 1)
        return -value if bits & self.sign else value

    def round(self, value):
        return self.decode(self.encode(value))

    def edges(self):
        """As bits: zeros, subnormals, the ends, ties of rounding to integers, and large angles."""
        one, half = self.encode(1), self.encode(0.5)
        smallest_normal = 1 << self.precision - 1
        both_signs = [0, 1, self.infinity - 1, self.infinity, one, half, self.encode(2.5)]
        both_signs += [self.encode(3), self.encode(100.75)]
        values = [math.nan, 1.5, 2, -2, 0.1, math.pi / 2, 10, 1e10, 2 ** (self.precision - 1) + 1]
        others = [smallest_normal, smallest_normal - 1, one + 1, one - 1, half - 1]
        others += map(self.encode, values)
        return list(dict.fromkeys([*both_signs, *(b | self.sign for b in both_signs), *others]))

    def ties(self):
        """Around the ties of narrower floats, their overflow and underflow, and integers' ends."""
        values = [1 + Fraction(odd, 1 << p) for p in PRECISIONS for odd in [1, 3]]
        values += [65520, 2**128 - 2**119, 2**128 - 2**103, 2**-25, 2**-134, 2**-150]
        values += [2**n for n in [7, 8, 15, 16, 23, 24, 31, 32, 63, 64, 127, 128]]
        near = [self.encode(value) + step for value in values for step in [-1, 0, 1]]
        return [b | sign for b in near if 0 <= b <= self.infinity for sign in [0, self.sign]]

    def random(self, generator):
        if generator.random() < 0.5:
            return self.encode(generator.uniform(-1, 1) * generator.choice([1, 4, 30]))
        return generator.randrange(self.infinity) | generator.choice([0, self.sign])


def integer(bits):
    return Int(f"i{bits}", f"i{bits}", bits)


INTEGERS = I1, I8, I16, I24, I32, I64, I128 = [integer(n) for n in [1, 8, 16, 24, 32, 64, 128]]
INDEX = Int("index", "", 64)
FLOATS = F16, BF16, F32, F64 = [
    Float("f16", "half", 16, 11),
    Float("bf16", "bfloat", 16, 8),
    Float("f32", "float", 32, 24),
    Float("f64", "double", 64, 53),
]
UNCOMPUTED = [
    Float("f4E2M1FN", "", 4),
    Float("f8E4M3FN", "", 8),
    Float("f8E5M2FNUZ", "", 8),
    Float("f8E8M0FNU", "", 8),
    Float("tf32", "", 19),
    Float("f80", "x86_fp80", 80),
    Float("f128", "fp128", 128),
    Float("", "ppc_fp128", 128),
]
