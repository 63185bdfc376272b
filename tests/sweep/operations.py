"""Every operation of arith and math, vector's reductions, and LLVM's arithmetic and math.

In a text the operands are %a, %b and %c, of the types {A}, {B} and {C}. The results are %r and %s,
of the types {R} and {S}.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sweep import references as ref
from sweep.elements import F32, FLOATS, I1, I8, I32, I64, INDEX, INTEGERS, UNCOMPUTED
from sweep.references import of_values


@dataclass(eq=False)
class Operation:
    language: str
    name: str
    text: str
    # Each is a pair: the types of the operands, and those of the results.
    signatures: list
    reference: Callable
    # Whether the reference takes integers as signed.
    signed: bool = False
    # The operands that stay scalars beside vectors, such as "b".
    scalars: str = ""
    reduces: bool = False
    # Floats from which operands are drawn, in place of the edge values.
    values: tuple = ()


OPERATIONS = []
ALL_INTEGERS = [*INTEGERS, INDEX]
ALL_FLOATS = [*FLOATS, *UNCOMPUTED]


def add(language, name, text, signatures, reference, **settings):
    """Keeps the signatures whose types the language has."""
    known = [s for s in signatures if all(getattr(t, language) for t in [*s[0], *s[1]])]
    OPERATIONS.append(Operation(language, name, text, known, reference, **settings))


def operands(signatures, spelling):
    return ", ".join(spelling.format(name, name.upper()) for name in "abc"[: len(signatures[0][0])])


def mlir(name, signatures, reference, types="{A}", **settings):
    results = "%r" if len(signatures[0][1]) == 1 else "%r, %s"
    text = f"{results} = {name} {operands(signatures, '%{}')} : {types}"
    add("mlir", name.rstrip(","), text, signatures, reference, **settings)


def instruction(name, signatures, reference, end="", **settings):
    text = f"%r = {name} {{A}} {operands(signatures, '%{}')}{end}"
    add("llvm", name, text, signatures, reference, **settings)


def intrinsic(name, signatures, reference, more="", **settings):
    call = f"@llvm.{name}({operands(signatures, '{{{1}}} %{0}')}{more})"
    text = f"%r = call {{R}} {call}"
    if len(signatures[0][1]) == 2:
        pair = "{{{R}, {S}}}"
        text = f"%p = call {pair} {call}\n"
        text += f"%r = extractvalue {pair} %p, 0\n%s = extractvalue {pair} %p, 1"
    add("llvm", f"llvm.{name}{more}", text, signatures, reference, **settings)


def both(mlir_name, llvm_name, signatures, reference, **settings):
    """Either name may be empty."""
    if mlir_name:
        mlir(mlir_name, signatures, reference, **settings)
    if llvm_name.startswith("llvm."):
        intrinsic(llvm_name.removeprefix("llvm."), signatures, reference, **settings)
    elif llvm_name:
        instruction(llvm_name, signatures, reference, **settings)


def alike(types, count, results=1):
    return [([each] * count, [each] * results) for each in types]


def giving(result, types, count):
    return [([each] * count, [result]) for each in types]


def casts(sources, results, allowed=lambda source, result: True):
    return [([s], [r]) for s in sources for r in results if allowed(s.bits, r.bits)]


def add_integer_arithmetic():
    unary, binary = alike(ALL_INTEGERS, 1), alike(ALL_INTEGERS, 2)
    for name in ["add", "sub", "mul", "and", "or", "xor"]:
        both(f"arith.{name}i", name, binary, of_values(getattr(operator, f"__{name}__")))
    both("arith.shli", "shl", binary, ref.shift(operator.lshift))
    for s, signed in [("s", True), ("u", False)]:
        for mlir_name, llvm_name, reference in [
            (f"arith.div{s}i", f"{s}div", ref.division(math.trunc)),
            (f"arith.ceildiv{s}i", "", ref.division(math.ceil)),
            (f"arith.rem{s}i", f"{s}rem", ref.remainder),
            (f"arith.shr{s}i", "ashr" if signed else "lshr", ref.shift(operator.rshift)),
            (f"arith.max{s}i", f"llvm.{s}max", of_values(max)),
            (f"arith.min{s}i", f"llvm.{s}min", of_values(min)),
            ("", f"llvm.{s}add.sat", ref.saturating(of_values(operator.add), signed)),
            ("", f"llvm.{s}sub.sat", ref.saturating(of_values(operator.sub), signed)),
            ("", f"llvm.{s}shl.sat", ref.saturating(ref.shift(operator.lshift), signed)),
        ]:
            both(mlir_name, llvm_name, binary, reference, signed=signed)
        mlir(f"arith.mul{s}i_extended", alike(ALL_INTEGERS, 2, 2), ref.both_halves, signed=signed)
        order = of_values(lambda a, b: ref.sign_of(a - b))
        intrinsic(f"{s}cmp", giving(I8, INTEGERS, 2), order, signed=signed)
        for name in ["add", "sub", "mul"]:
            flagged = [([each, each], [each, I1]) for each in ALL_INTEGERS]
            reference = ref.with_overflow(getattr(operator, name), signed)
            intrinsic(f"{s}{name}.with.overflow", flagged, reference, signed=signed)
            if name == "add" and not signed:
                mlir("arith.addui_extended", flagged, reference, "{A}, {S}")
        for name, function in [("mul", operator.mul), ("div", operator.truediv)]:
            for end in ["", ".sat"]:
                reference = ref.fixed_point(function, signed, saturates=bool(end))
                signatures = alike(INTEGERS[1:], 2)
                intrinsic(f"{s}{name}.fix{end}", signatures, reference, ", i32 3", signed=signed)
    mlir("arith.floordivsi", binary, ref.division(math.floor), signed=True)
    mlir("math.ipowi", binary, ref.integer_power, signed=True)
    both("math.ctpop", "llvm.ctpop", unary, of_values(int.bit_count))
    for mlir_name, llvm_name, reference in [
        ("absi", "abs", of_values(abs)),
        ("ctlz", "ctlz", ref.leading_zeros),
        ("cttz", "cttz", ref.trailing_zeros),
    ]:
        mlir(f"math.{mlir_name}", unary, reference, signed=llvm_name == "abs")
        intrinsic(llvm_name, unary, reference, ", i1 false", signed=llvm_name == "abs")
    intrinsic("bitreverse", unary, ref.reversed_bits)
    intrinsic("bswap", alike([t for t in INTEGERS if t.bits % 16 == 0], 1), ref.reversed_bytes)
    intrinsic("clmul", binary, ref.carryless_product)
    intrinsic("fshl", alike(INTEGERS, 3), ref.funnel_left)
    intrinsic("fshr", alike(INTEGERS, 3), ref.funnel_right)


def add_float_arithmetic():
    unary, binary, ternary = (alike(ALL_FLOATS, count) for count in [1, 2, 3])
    strict = ', metadata !"round.dynamic", metadata !"fpexcept.strict"'
    for name in ["add", "sub", "mul", "div"]:
        reference = ref.exact(getattr(operator, name.replace("div", "truediv")))
        both(f"arith.{name}f", f"f{name}", binary, reference)
        intrinsic(f"experimental.constrained.f{name}", binary, reference, strict)
    intrinsic("experimental.constrained.frem", binary, ref.library(np.fmod), strict)
    intrinsic("experimental.constrained.exp", unary, ref.library(np.exp, 2, 1), strict)
    both("arith.remf", "frem", binary, ref.library(np.fmod))
    both("arith.negf", "fneg", unary, of_values(operator.neg))
    both("math.absf", "llvm.fabs", unary, of_values(abs))
    both("math.copysign", "llvm.copysign", binary, of_values(math.copysign))
    both("math.sqrt", "llvm.sqrt", unary, ref.square_root)
    both("math.fma", "llvm.fma", ternary, ref.exact(ref.multiply_add))
    add("mlir", "vector.fma", "%r = vector.fma %a, %b, %c : {A}", ternary, ref.fused_or_not)
    intrinsic("fmuladd", ternary, ref.fused_or_not)
    intrinsic("canonicalize", unary, of_values(float))
    for name in ["maximum", "minimum", "maxnum", "minnum"]:
        both(f"arith.{name}f", f"llvm.{name}", binary, getattr(ref, name))
    intrinsic("maximumnum", binary, ref.maximumnum)
    intrinsic("minimumnum", binary, ref.minimumnum)
    add("mlir", "math.clampf", "%r = math.clampf %a to [%b, %c] : {A}", ternary, ref.clamp)
    for name in ["ceil", "floor", "trunc"]:
        both(f"math.{name}", f"llvm.{name}", unary, ref.library(getattr(np, name)))
    both("math.round", "llvm.round", unary, of_values(ref.round_half_away))
    both("math.roundeven", "llvm.roundeven", unary, ref.library(np.rint))
    intrinsic("rint", unary, ref.library(np.rint))
    intrinsic("nearbyint", unary, ref.library(np.rint))
    intrinsic("modf", alike(ALL_FLOATS, 1, 2), of_values(math.modf))
    for exponent in [I32, I64]:
        split = [([each], [each, exponent]) for each in ALL_FLOATS]
        intrinsic("frexp", split, ref.fraction_and_exponent)
    with_integer = [([f, i], [f]) for f in FLOATS for i in INTEGERS]
    with_integer += [([f, I32], [f]) for f in UNCOMPUTED]
    mlir("math.fpowi", with_integer, ref.float_power, "{A}, {B}", signed=True)
    intrinsic("powi", with_integer, ref.float_power, signed=True, scalars="b")
    intrinsic("ldexp", with_integer, ref.scaled, signed=True)


def add_library_functions():
    # With the largest errors in f32 and f64. Python's erf and erfc have errors of their own.
    for name, in_llvm, function, *ulps in [
        ("acos", True, np.arccos, 2, 2),
        ("acosh", False, np.arccosh, 4, 3),
        ("asin", True, np.arcsin, 2, 2),
        ("asinh", False, np.arcsinh, 3, 3),
        ("atan", True, np.arctan, 2, 2),
        ("atanh", False, np.arctanh, 3, 2),
        ("cbrt", False, np.cbrt, 1, 1),
        ("cos", True, np.cos, 2, 2),
        ("cosh", True, np.cosh, 2, 1),
        ("erf", False, math.erf, 2, 3),
        ("erfc", False, math.erfc, 4, 7),
        ("exp", True, np.exp, 2, 1),
        ("exp2", True, np.exp2, 2, 1),
        ("expm1", False, np.expm1, 1, 1),
        ("log", True, np.log, 1, 1),
        ("log10", True, np.log10, 2, 1),
        ("log1p", False, np.log1p, 1, 1),
        ("log2", True, np.log2, 1, 1),
        ("rsqrt", False, lambda a: 1 / np.sqrt(a), 2, 1),
        ("sin", True, np.sin, 2, 2),
        ("sinh", True, np.sinh, 3, 2),
        ("tan", True, np.tan, 4, 2),
        ("tanh", True, np.tanh, 2, 1),
    ]:
        llvm_name = f"llvm.{name}" if in_llvm else ""
        both(f"math.{name}", llvm_name, alike(ALL_FLOATS, 1), ref.library(function, *ulps))
    intrinsic("exp10", alike(ALL_FLOATS, 1), ref.library(lambda a: np.power(10, a), 2, 1))
    both("math.atan2", "llvm.atan2", alike(ALL_FLOATS, 2), ref.library(np.arctan2, 3, 2))
    both("math.powf", "llvm.pow", alike(ALL_FLOATS, 2), ref.library(np.power, 4, 2))
    both("math.sincos", "llvm.sincos", alike(ALL_FLOATS, 1, 2), ref.sine_and_cosine)
    intrinsic("sincospi", alike(ALL_FLOATS, 1, 2), ref.sine_and_cosine_of_turns)


def add_comparisons():
    relations = ["lt", "le", "gt", "ge"]
    for predicate in ["eq", "ne", *(s + name for s in "su" for name in relations)]:
        signatures = giving(I1, ALL_INTEGERS, 2)
        reference = of_values(getattr(operator, predicate[-2:]))
        names = f"arith.cmpi {predicate},", f"icmp {predicate}"
        both(*names, signatures, reference, signed=predicate[0] == "s")
    ordered = [order + name for order in "ou" for name in ["eq", "ne", *relations]]
    for predicate in [*ordered, "ord", "uno", "false", "true"]:
        names = f"arith.cmpf {predicate},", f"fcmp {predicate}"
        both(*names, giving(I1, ALL_FLOATS, 2), ref.float_comparison(predicate))
    for name, classes, reference in [
        ("isnan", 0b11, of_values(math.isnan)),
        ("isinf", 0b1000000100, of_values(math.isinf)),
        ("isfinite", 0b0111111000, of_values(math.isfinite)),
        ("isnormal", 0b0100001000, ref.is_normal),
    ]:
        mlir(f"math.{name}", giving(I1, ALL_FLOATS, 1), reference)
        intrinsic("is.fpclass", giving(I1, ALL_FLOATS, 1), reference, f", i32 {classes}")
    choices = [([I1, each, each], [each]) for each in [*ALL_INTEGERS, *ALL_FLOATS]]
    choose = of_values(lambda condition, a, b: a if condition else b)
    add("mlir", "arith.select", "%r = arith.select %a, %b, %c : {A}, {B}", choices, choose)
    add("llvm", "select", "%r = select {A} %a, {B} %b, {C} %c", choices, choose)


def add_conversions():
    def cast(mlir_name, llvm_name, signatures, reference, signed=False):
        mlir(f"arith.{mlir_name}", signatures, reference, "{A} to {R}", signed=signed)
        instruction(llvm_name, signatures, reference, " to {R}", signed=signed)

    same = of_values(lambda a: a)
    to_floats = casts(INTEGERS, FLOATS) + casts([I32], UNCOMPUTED)
    to_integers = casts(FLOATS, INTEGERS) + casts(UNCOMPUTED, [I32])
    narrowings = casts(ALL_FLOATS, ALL_FLOATS, operator.gt)
    cast("extsi", "sext", casts(INTEGERS, INTEGERS, operator.lt), same, signed=True)
    cast("extui", "zext", casts(INTEGERS, INTEGERS, operator.lt), same)
    cast("trunci", "trunc", casts(INTEGERS, INTEGERS, operator.gt), same)
    cast("extf", "fpext", casts(ALL_FLOATS, ALL_FLOATS, operator.lt), same)
    cast("truncf", "fptrunc", narrowings, same)
    cast("bitcast", "bitcast", casts(INTEGERS + FLOATS, FLOATS, operator.eq), ref.same_bits)
    for s, signed in [("s", True), ("u", False)]:
        cast(f"{s}itofp", f"{s}itofp", to_floats, same, signed)
        cast(f"fpto{s}i", f"fpto{s}i", to_integers, ref.to_integer(math.trunc, signed))
        intrinsic(f"fpto{s}i.sat", to_integers, ref.to_integer_saturating(signed))
        with_index = casts(INTEGERS, [INDEX]) + casts([INDEX], INTEGERS)
        name = "arith.index_cast" if signed else "arith.index_castui"
        mlir(name, with_index, same, "{A} to {R}", signed=signed)
    for name, rounding in [("rint", round), ("round", ref.round_half_away)]:
        intrinsic(f"l{name}", casts(ALL_FLOATS, [I32, I64]), ref.to_integer(rounding, True))
        intrinsic(f"ll{name}", casts(ALL_FLOATS, [I64]), ref.to_integer(rounding, True))
    for mode in ["to_nearest_even", "to_nearest_away", "toward_zero", "upward", "downward"]:
        signatures = casts(FLOATS, FLOATS, operator.gt)
        text = f"%r = arith.truncf %a {mode} : {{A}} to {{R}}"
        add("mlir", f"arith.truncf {mode}", text, signatures, ref.truncation(mode))
        word = mode.removesuffix("_even").replace("_", "")
        intrinsic("fptrunc.round", signatures, ref.truncation(mode), f', metadata !"round.{word}"')
    # These take floats of under 16 bits, and are refused.
    f4, scale = UNCOMPUTED[0], UNCOMPUTED[3]
    mlir("arith.scaling_extf", [([f4, scale], [F32])], None, "{A}, {B} to {R}")
    mlir("arith.scaling_truncf", [([F32, scale], [f4])], None, "{A}, {B} to {R}")


def add_reduction(kind, llvm_name, types, reference, **settings):
    settings["reduces"] = True
    needs_start = llvm_name in ["fadd", "fmul"]
    reference = ref.in_order(reference)
    if llvm_name in ["fmax", "fmin"]:
        reference = ref.with_either_zero(reference)
    name = f"llvm.vector.reduce.{llvm_name}"
    text = f"%r = call {{R}} @{name}({'{B} %b, ' * needs_start}{{A}} %a)"
    add("llvm", name, text, alike(types, 1 + needs_start), reference, scalars="b", **settings)

    # MLIR leaves the order open, so these floats add and multiply exactly.
    if needs_start:
        settings["values"] = (*[1, -1, 2, -0.5] * 6, 0.0, -0.0, math.inf, -math.inf, math.nan)
        reference = ref.with_either_zero(reference)
    alone, started = alike(types, 1), alike(types, 2)
    masked = [([each, each, I1], [each]) for each in types]
    flat = f"vector.reduction <{kind}>, %a, %b : {{A}} into {{R}}"
    deep = f"vector.multi_reduction <{kind}>, %a, %b [{{axes}}] : {{A}} to {{R}}"
    under_mask = "%r = vector.mask %c {{ OPERATION }} : {C} -> {R}"
    scan = f"""%start = vector.broadcast %b : {{B}} to vector<{{B}}>
        %all, %last = vector.scan <{kind}>, %a, %start
            {{{{inclusive = false, reduction_dim = 0}}}} : {{A}}, vector<{{B}}>
        %r = vector.extract %all[2] : {{R}} from {{A}}"""

    def of_first_two(types, values, start):
        return reference(types, values[:2], start)

    for name, signatures, text, meaning in [
        ("reduction", alone, "%r = " + flat.replace(", %b", ""), reference),
        ("reduction with a start", started, "%r = " + flat, reference),
        ("reduction with a mask", masked, under_mask.replace("OPERATION", flat), reference),
        ("multi_reduction", started, "%r = " + deep, reference),
        ("multi_reduction with a mask", masked, under_mask.replace("OPERATION", deep), reference),
        ("scan", started, scan, of_first_two),
    ]:
        add("mlir", f"vector.{name} {kind}", text, signatures, meaning, scalars="b", **settings)


def add_reductions():
    for name in ["add", "mul", "and", "or", "xor"]:
        add_reduction(name, name, ALL_INTEGERS, of_values(getattr(operator, f"__{name}__")))
    for name, choose in [("max", max), ("min", min)]:
        add_reduction(f"{name}si", f"s{name}", ALL_INTEGERS, of_values(choose), signed=True)
        add_reduction(f"{name}ui", f"u{name}", ALL_INTEGERS, of_values(choose))
        add_reduction(f"{name}numf", f"f{name}", ALL_FLOATS, getattr(ref, f"{name}num"))
        add_reduction(f"{name}imumf", f"f{name}imum", ALL_FLOATS, getattr(ref, f"{name}imum"))
    for name in ["add", "mul"]:
        add_reduction(name, f"f{name}", ALL_FLOATS, ref.exact(getattr(operator, name)))


add_integer_arithmetic()
add_float_arithmetic()
add_library_functions()
add_comparisons()
add_conversions()
add_reductions()
