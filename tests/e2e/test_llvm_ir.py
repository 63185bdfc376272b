"""LLVM IR as libNVVM takes it and Numba writes it, and what PTX cannot say as it is."""

import re

import pytest

from harness import CASES
from matrices import ON_FLOATS, ON_INTEGERS, elementwise_kernel, elementwise_kernels
from sweep.batches import compile_batch

LIBNVVM = """target datalayout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64"
target triple = "nvptx64-nvidia-cuda"
!nvvmir.version = !{!0}
!0 = !{i32 2, i32 0}
"""
# clang inherits the version from libdevice.
CLANG = re.sub('"e-p.*"', '"e-i64:64-i128:128-v16:16-v32:32-n16:32:64"', LIBNVVM)


def kernel(body, parameters="ptr %p, float %x, float %y"):
    """The body starts in line 2."""
    return f"define ptx_kernel void @k({parameters}) {{\n{body}\nret void\n}}\n"


def storing(value, type_="float"):
    return kernel(f"%r = {value}\nstore {type_} %r, ptr %p")


MULTIPLY_ADD = kernel("%m = fmul float %x, %x\n%r = fadd float %m, %y\nstore float %r, ptr %p")


@pytest.mark.parametrize(
    ("more", "flags", "fuses"),
    [
        (LIBNVVM, [], True),
        (LIBNVVM, ["--fmad=true"], True),
        (LIBNVVM, ["--fmad=false"], False),
        (CLANG, [], False),
        ("", [], False),
        ("", ["--fmad=true"], True),
    ],
)
def test_fusing(cli, more, flags, fuses):
    cli.compile(cli.write("k.ll", more + MULTIPLY_ADD), *flags, "-o", "emitted.ll")
    for source in ["k.ll", "emitted.ll"]:
        assert ("FFMA" in cli.text(source, "sass", *flags)) == fuses


@pytest.mark.parametrize("flags", [[], ["--fast-math"]])
def test_frem_is_fmod(cli, flags):
    def ptx(text):
        return cli.text(cli.write("k.ll", text), "ptx", *flags)

    fmod = storing("call float @__nv_fmodf(float %x, float %y)")
    declaration = "declare float @__nv_fmodf(float, float)"
    assert ptx(storing("frem float %x, %y")) == ptx(fmod + declaration)


@pytest.mark.parametrize("exponent", ["i8", "i16", "i32", "i64"])
def test_an_exponent_of_any_width_keeps_its_sign(cli, exponent):
    source = f"""gpu.module @m {{ gpu.func @k(%out: memref<f32>, %x: f32) kernel {{
        %n = arith.constant -2 : {exponent}
        %y = math.fpowi %x, %n : f32, {exponent}
        memref.store %y, %out[] : memref<f32>
        gpu.return }} }}"""
    ptx = cli.text(cli.write("k.mlir", source), "ptx")
    found = re.findall(r"\b(mul|rcp|div)\.[\w.]*f32|\b(call)\.", ptx)
    # 1 / (1 * (x * x)). An exponent of 254 would take more products, and no reciprocal.
    assert ["".join(each) for each in found] == ["mul", "mul", "rcp"]


@pytest.mark.parametrize("level", ["-O0", "-O3"])
def test_libnvvms_intrinsics(cli, level):
    source = CASES / "libnvvm_intrinsics.ll"
    ptx = cli.text(source, "ptx", level, target="90")
    found = re.findall(r"^\s*((?:shfl|vote|match|membar|fence|barrier|wmma)\.[\w.]+)", ptx, re.M)
    assert [name.replace(".global", "").replace(".aligned", "") for name in found] == [
        *(f"shfl.sync.{mode}.b32" for mode in ["idx", "up", "down", "bfly"]),
        *(f"vote.sync.{mode}" for mode in ["all.pred", "any.pred", "uni.pred", "ballot.b32"]),
        *(f"match.all.sync.b{bits}" for bits in [32, 64]),
        *["membar.gl", "membar.cta", "membar.sys", "fence.sc.cluster"],
        *(f"barrier.cluster.{step}" for step in ["arrive", "wait", "arrive.relaxed", "wait"]),
        "wmma.load.a.sync.row.m16n16k16.f16",
        "wmma.load.b.sync.col.m16n16k16.f16",
        "wmma.load.c.sync.row.m16n16k16.f32",
        "wmma.mma.sync.row.col.m16n16k16.f32.f32",
        "wmma.store.d.sync.row.m16n16k16.f32",
    ]
    assert len(cli.compile(source, level, target="90")["kernels"]) == 3


def test_several_modules_in_one_file(cli):
    def module(name, text):
        return f'; ModuleID = "{name}"\n{LIBNVVM}{text}\n'

    main = "declare float @outer(float)\n" + storing("call float @outer(float %x)")
    inner = "define linkonce_odr float @inner(float %x) { ret float 42.0 }"
    outer = """declare float @inner(float)
        define linkonce_odr float @outer(float %x) {
            %r = call float @inner(float %x) ret float %r }"""
    text = module("k", main) + module("inner", inner) + module("outer", outer)
    ptx = cli.text(cli.write("k.ll", text), "ptx")
    assert "1109917696" in ptx
    assert ".func" not in ptx
    line = text.count("\n") + 1
    cli.write("k.ll", text + "nope")
    assert cli.refuse("k.ll").startswith(f"k.ll:{line}:1: error: ")


def test_a_call_with_a_barrier_is_not_copied_into_branches(cli):
    helper = """define void @wait() noinline { call void @llvm.nvvm.barrier0()  ret void }
        declare void @llvm.nvvm.barrier0()"""
    body = """%t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
        %first = icmp eq i32 %t, 0
        br i1 %first, label %before, label %both
        before: store volatile i32 1, ptr %p  br label %both
        both: call void @wait()  br i1 %first, label %after, label %end
        after: store volatile i32 2, ptr %p  br label %end
        end:"""
    assert cli.text(cli.write("k.ll", kernel(body) + helper), "ptx").count("call.uni") == 1


def test_odd_names_and_integers(cli):
    result = cli.compile(CASES / "odd_names_and_types.ll", "--Werror")
    (found,) = result["kernels"]
    assert found["name"] == "model_forward"
    assert [parameter["size"] for parameter in found["params"]] == [8, 4, 1, 8, 16]
    (note,) = result["warnings"]
    assert note["message"] == "PTX cannot spell 'model.forward'; this kernel is model_forward"


def test_kernels_that_are_renamed_stay_apart(cli):
    names = ["a_b", "a.b", "a-b", "7", "_", "%tid", "A7", "WARP_SZ", "function_name", "a\\0Ab"]
    text = "".join(kernel("").replace("@k", f'@"{name}"') for name in names)
    found = {each["symbol"] for each in cli.compile(cli.write("k.ll", text))["kernels"]}
    assert len(found) == len(names)
    assert {"a_b", "_7", "_tid", "_WARP_SZ"} < found


def test_renamed_functions_link(cli):
    library = """define float @"a.b"() { ret float 1.0 }
        define float @a_b() { ret float 2.0 }"""
    main = storing('call float @"a.b"()') + 'declare float @"a.b"()'
    for name, text in [("library", library), ("main", main)]:
        cli.compile(cli.write(f"{name}.ll", text), "--relocatable", "-o", f"{name}.ptx")
    cli.run("link", "main.ptx", "library.ptx", "-t", "sm_80", "-o", "k.cubin")
    assert b"a_b" not in cli.read("main.ptx")


def test_a_renamed_kernel_keeps_its_shared_memory(cli):
    text = (CASES / "branch_smem.mlir").read_text().replace("@either", "@model.either")
    result = cli.compile(cli.write("k.mlir", text), target="90")
    (found,) = result["kernels"]
    assert (found["name"], found["dynamic_shared_bytes"]) == ("model_either", 118784)
    assert [note["line"] for note in result["warnings"]] == [6]


@pytest.mark.parametrize(
    ("source", "line", "words"),
    [
        (
            kernel("call void @llvm.nvvm.nope()") + "declare void @llvm.nvvm.nope()",
            2,
            "'llvm.nvvm.nope' with these arguments is no intrinsic",
        ),
        (
            kernel("call void @llvm.nvvm.membar(i32 3)") + "declare void @llvm.nvvm.membar(i32)",
            2,
            "'llvm.nvvm.membar' with these arguments",
        ),
        (
            kernel("call void @llvm.nvvm.vote.sync()") + "declare void @llvm.nvvm.vote.sync()",
            2,
            "'llvm.nvvm.vote.sync' with these arguments",
        ),
        (
            kernel("call void @llvm.nvvm.membar(i32 4)") + "declare void @llvm.nvvm.membar(i32)",
            1,
            "sm_80 lacks 'llvm.nvvm.fence.sc.cluster'",
        ),
        (kernel("call void @llvm.nvvm.griddepcontrol.wait()"), 2, "sm_80 lacks"),
        (storing("call i1 @llvm.nvvm.vote.all(i1 true)", "i1"), 2, "use its .sync form"),
        (storing("call i32 @llvm.amdgcn.workitem.id.x()", "i32"), 2, "another kind of processor"),
        (storing("call ptr @llvm.sponentry()", "ptr"), 2, "nothing lowers 'llvm.sponentry"),
        (storing("fpext float %x to fp128", "fp128"), 2, "nothing computes with fp128"),
        (storing("atomicrmw add ptr %p, i128 1 monotonic", "i128"), 2, "has 128 bits"),
        (
            storing("call float @__nv_powif(float %x, i8 -2)")
            + "declare float @__nv_powif(float, i8)",
            2,
            "is called as float (float, i8), but it is float (float, i32)",
        ),
        (kernel("", "{} %empty"), 1, "PTX has no type for parameter 0 of 'k'"),
        (
            kernel("store i129 %x, ptr %p", "ptr %p, i129 %x"),
            1,
            "LLVM cannot compile 'k' for sm_80",
        ),
    ],
)
def test_a_refusal_has_its_place(cli, source, line, words):
    first = "define ptx_kernel void @before() { ret void }\n"
    last = "\ndefine ptx_kernel void @after() { ret void }"
    cli.write("k.ll", first + source + last)
    error, _ = cli.refuse("k.ll").splitlines()
    assert error.startswith(f"k.ll:{line + 1}:1: error: ")
    assert words in error


def test_code_for_other_targets_may_be_guarded(cli):
    body = """%arch = call i32 @__nvvm_reflect(ptr @name)
        %new = icmp sge i32 %arch, 2000
        br i1 %new, label %future, label %end
        future: call void @llvm.nvvm.future()  br label %end
        end:"""
    more = """@name = private constant [12 x i8] c"__CUDA_ARCH\\00"
        declare i32 @__nvvm_reflect(ptr)
        declare void @llvm.nvvm.future()"""
    assert len(cli.compile(cli.write("k.ll", kernel(body) + more))["kernels"]) == 1


def test_elementwise_operations_on_matrices(cli):
    cli.compile(cli.write("k.mlir", elementwise_kernels()))
    kernels = {}
    for name in [*ON_FLOATS, *ON_INTEGERS, "extf"]:
        for element, shape, role, operands in [
            ("f16", "16x16", "COp", 3),
            ("f16", "32x16", "AOp", None),
            ("f32", "16x8", "AOp", None),
            ("f64", "8x8", "COp", None),
            ("f64", "8x4", "AOp", None),
            ("si8", "16x16", "BOp", None),
            ("ui8", "5x3", "AOp", None),
            ("i32", "5x3", "COp", None),
        ]:
            text = elementwise_kernel(name, element, shape, role, operands)
            kernels[name, element, shape] = text.replace("@", f"@k{len(kernels)}_")
    refused = compile_batch(cli, "mlir", kernels, "k.cubin", target="sm_80")
    assert "takes two matrices of floats" in refused["addf", "f16", "16x16"]
    assert ("maxf", "f64", "8x8") not in refused


def test_half_of_a_packed_sum_keeps_its_constant(cli):
    """ptxas 13.0 would add 0 to the third element."""
    text = """define ptx_kernel void @k(ptr %p) {
          %a = load <3 x i16>, ptr %p
          %b = add <3 x i16> %a, splat (i16 4660)
          store <3 x i16> %b, ptr %p
          ret void
        }"""
    sass = cli.text(cli.write("k.ll", text), "sass", target="sm_90")
    assert sass.count("0x1234") >= 2
