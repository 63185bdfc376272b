"""What our MLIR passes and trace marks make of whole kernels. tests/lit has each pass alone."""

import re

import pytest

from harness import CASES, EXAMPLES
from narrow_floats import conversions

TARGETS = ["sm_80", "sm_89", "sm_90a", "sm_100a", "sm_103a", "sm_120"]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("case", ["tile_store.mlir", "tile_store_private.mlir"])
def test_the_tile_store_stays_wide(cli, case, target):
    ptx = cli.text(CASES / case, "ptx", target=target)
    assert set(re.findall(r"\bst\.\S+", ptx)) == {"st.global.v4.b32"}
    assert set(re.findall(r"cvt\.rn\.bf16\S+", ptx)) == {"cvt.rn.bf16x2.f32"}


def test_a_split_gets_a_remark(cli):
    (remark,) = cli.compile(CASES / "tile_store_scalar.mlir", "--Werror")["warnings"]
    assert (remark["line"], remark["severity"]) == (18, "note")
    assert "aligned to 2 bytes" in remark["message"]


@pytest.mark.parametrize("target", TARGETS)
def test_fp8_uses_the_hardware_where_there_is_some(cli, target):
    sass = cli.text(cli.write("k.mlir", conversions()), "sass", target=target)
    assert ("F2FP.SATFINITE.E4M3" in sass) == (target != "sm_80")


@pytest.mark.parametrize("target", ["sm_100a", "sm_103f", "sm_120a"])
def test_four_and_six_bits(cli, target):
    source = cli.write("k.mlir", conversions(["f4E2M1FN", "f6E2M3FN", "f6E3M2FN"]))
    sass = cli.text(source, "sass", target=target)
    assert all(f"F2FP.SATFINITE.{kind}" in sass for kind in ["E2M1", "E2M3", "E3M2"])
    assert re.match(
        r"k.mlir:\d+:\d+: error: sm_90a lacks .*sm_100a", cli.refuse("k.mlir", target="90a")
    )


@pytest.mark.parametrize(("flags", "size"), [([], 118784), (["--merge-branch-smem"], 69632)])
def test_a_launch_gets_the_planned_size(cli, flags, size):
    result = cli.compile(CASES / "branch_smem.mlir", *flags, "--bare-pointers", target="90")
    assert [p["kind"] for p in result["kernels"][0]["params"]] == ["pointer", "integer"]
    cli.use_fake_driver()
    cli.run("run", result["output"], "--block=32", "out:f32:32", "u8:1", CUBINET_CACHE_DIR="empty")
    assert cli.driver_log()[1][4] == str(size)


def kernel(parameters, body, more=""):
    return f"""gpu.module @m {{ {more}
      gpu.func @k{parameters} kernel {{
        %c0 = arith.constant 0 : index
        %t = gpu.thread_id x
        {body}
        gpu.return
    }} }}"""


def test_the_planned_buffer_is_dynamic(cli):
    (planned,) = cli.compile(CASES / "branch_smem.mlir")["kernels"]
    assert planned["static_shared_bytes"] == 0
    assert re.search(
        r"\.extern \.shared \.align 1024 ",
        cli.text(EXAMPLES / "tma_gemm.mlir", "ptx", target="90a"),
    )


def test_the_users_own_dynamic_memory_is_not_overlapped(cli):
    more = "llvm.mlir.global external @own() {addr_space = 3 : i32} : !llvm.array<0 x i8>"
    body = """%a = memref.alloc() : memref<64xindex, 3>
        memref.store %t, %a[%t] : memref<64xindex, 3>
        %p = llvm.mlir.addressof @own : !llvm.ptr<3>"""
    assert "no safe place" in cli.refuse(cli.write("k.mlir", kernel("()", body, more)))


def test_a_helpers_dynamic_memory_is_counted(cli):
    whole = "memref<?xi8, #gpu.address_space<workgroup>>"
    more = f"""func.func @f() {{
        %c0 = arith.constant 0 : index
        %all = gpu.dynamic_shared_memory : {whole}
        %view = memref.view %all[%c0][] : {whole} to {whole.replace("?xi8", "64xf32")}
        return }}"""
    source = cli.write("k.mlir", kernel("()", "func.call @f() : () -> ()", more))
    assert cli.compile(source)["kernels"][0]["dynamic_shared_bytes"] == 256


@pytest.mark.parametrize(("columns", "stride", "load"), [("?", "?", "b32"), ("12", "12", "v4.b32")])
def test_a_tile_is_as_aligned_as_its_matrixs_rows(cli, columns, stride, load):
    matrix, tile = f"memref<64x{columns}xf32>", f"memref<64x4xf32, strided<[{stride}, 1]>>"
    body = f"""%b = memref.assume_alignment %a, 16 : {matrix}
        %s = memref.subview %b[0, 0] [64, 4] [1, 1] : {matrix} to {tile}
        %v = vector.load %s[%t, %c0] : {tile}, vector<2x4xf32>
        vector.store %v, %o[%c0, %c0] : memref<2x4xf32>, vector<2x4xf32>"""
    ptx = cli.text(cli.write("k.mlir", kernel(f"(%a: {matrix}, %o: memref<2x4xf32>)", body)), "ptx")
    assert set(re.findall(r"ld\.global\.(\S+)", ptx)) == {load}


def test_a_copy_is_wide_and_helpers_keep_their_descriptors(cli):
    more = "func.func @f(%x: memref<?xf32>) { return }"
    body = """%x = memref.assume_alignment %a, 16 : memref<64xf32>
        %y = memref.assume_alignment %b, 16 : memref<64xf32>
        memref.copy %x, %y : memref<64xf32> to memref<64xf32>
        %any = memref.cast %x : memref<64xf32> to memref<?xf32>
        func.call @f(%any) : (memref<?xf32>) -> ()"""
    source = cli.write("k.mlir", kernel("(%a: memref<64xf32>, %b: memref<64xf32>)", body, more))
    assert set(re.findall(r"st\.global\S+", cli.text(source, "ptx", "--bare-pointers"))) <= {
        "st.global.v4.b32",
        "st.global.v2.b64",
    }
    assert len(cli.compile(source, "--bare-pointers")["kernels"][0]["params"]) == 2


def test_an_election_of_an_affine_loop_and_a_misspelt_one(cli):
    body = "affine.for %i = 0 to 4 { memref.store %t, %o[%i] : memref<4xindex> } {cubinet.elect}"
    text = kernel("(%o: memref<4xindex>)", body)
    assert "elect.sync" in cli.text(cli.write("k.mlir", text), "ptx", target="90")
    assert "is unknown" in cli.refuse(cli.write("k.mlir", text.replace("elect", "elected")))


def test_an_external_function_is_called_by_its_name(cli):
    more = """func.func private @__nv_erfinvf(f32) -> f32
        func.func private @__nv_erff(f32) -> f32
        func.func @helper(%x: f32) -> f32 { return %x : f32 }"""
    body = """%a = math.erf %x : f32
        %b = func.call @__nv_erfinvf(%a) : (f32) -> f32
        %c = func.call @__nv_erff(%b) : (f32) -> f32
        %d = func.call @helper(%c) : (f32) -> f32
        memref.store %d, %o[%t] : memref<4xf32>"""
    source = cli.write("k.mlir", kernel("(%x: f32, %o: memref<4xf32>)", body, more))
    assert "ciface" not in cli.text(source, "ptx")
    cli.compile(source)


def test_host_code_may_use_dialects_that_device_code_may_not(cli):
    fill = "linalg.fill ins(%x : f32) outs(%o : memref<4xf32>)"
    parameters = "(%x: f32, %o: memref<4xf32>)"
    host = f"""func.func @main{parameters} {{
        {fill}
        %empty = tensor.empty() : tensor<4xf32>
        %whole = bufferization.to_tensor %o : memref<4xf32> to tensor<4xf32>
        %done = async.execute {{ async.yield }}
        return }}"""
    cli.compile(cli.write("k.mlir", kernel(parameters, "") + host))
    assert "lower it to gpu" in cli.refuse(cli.write("k.mlir", kernel(parameters, fill)))


def test_complex_numbers(cli):
    shared = "memref<4xcomplex<f32>, 3>"
    body = f"""%s = memref.alloc() : {shared}
        %z = memref.load %s[%t] : {shared}
        %w = complex.mul %z, %z : complex<f32>
        %r = complex.abs %w : complex<f32>
        memref.store %r, %o[%t] : memref<4xf32>"""
    host = "func.func @main(%x: f32) { %z = complex.create %x, %x : complex<f32> return }"
    source = cli.write("k.mlir", kernel("(%o: memref<4xf32>)", body) + host)
    assert cli.compile(source)["kernels"][0]["dynamic_shared_bytes"] == 32


@pytest.mark.parametrize("flags", [[], ["--bare-pointers"]])
def test_an_index_of_32_bits(cli, flags):
    body = """%c2 = arith.constant 2 : index
        %i = arith.muli %t, %c2 : index
        %a = memref.assume_alignment %x, 16 : memref<64xindex>
        %v = vector.load %a[%i] : memref<64xindex>, vector<4xindex>
        vector.store %v, %o[%i] : memref<64xindex>, vector<4xindex>"""
    device = kernel("(%x: memref<64xindex>, %o: memref<64xindex>)", body)
    layout = "module attributes {dlti.dl_spec = #dlti.dl_spec<index = 32 : i32>}"
    for text in [f"{layout} {{ {device} }}", f"module {{ {layout} {{ {device} }} }}"]:
        ptx = cli.text(cli.write("k.mlir", text), "ptx", *flags)
        assert set(re.findall(r"ld\.global\.(\S+)", ptx)) <= {"v2.b32", "b64"}
        assert len(re.findall(r"ld\.global", ptx)) == 2


@pytest.mark.parametrize("type_", ["i8", "f16", "i32", "f64", "vector<3xf16>"])
def test_a_reduction_in_a_branch_shuffles_among_its_lanes(cli, type_):
    body = f"""%low = arith.cmpi ult, %t, %n : index
        scf.if %low {{
          %v = memref.load %o[%t] : memref<32x{type_}>
          %r = gpu.subgroup_reduce add %v : ({type_}) -> {type_}
          memref.store %r, %o[%t] : memref<32x{type_}>
        }}"""
    source = cli.write("k.mlir", kernel(f"(%o: memref<32x{type_}>, %n: index)", body))
    assert re.search(r"shfl\.sync\.idx.*, 31, %r\d+;", cli.text(source, "ptx"))
    cli.compile(source)


def test_ranges_may_share_a_scope(cli):
    text = (
        "#include <cubinet/trace.cuh>\n__global__ void k() {\n" + 'CUBINET_TRACE_RANGE("a");\n' * 2
    )
    assert cli.compile(cli.write("k.cu", text + "}"), "--trace")["warnings"] == []


def test_too_much_shared_memory_lists_the_allocations(cli):
    error = cli.refuse(CASES / "branch_smem.mlir", target="sm_86")
    assert re.findall(r":(\d+):\d+: note: (\d+) bytes", error) == [
        ("12", "4096"),
        ("15", "65536"),
        ("21", "49152"),
    ]


def test_tma_and_wgmma(cli):
    source = EXAMPLES / "tma_gemm.mlir"
    parameters = cli.compile(source, "--bare-pointers", target="90a")["kernels"][0]["params"]
    assert [parameter["size"] for parameter in parameters] == [128, 128, 8]
    sass = cli.text(source, "sass", target="90a")
    assert all(name in sass for name in ["UTMALDG", "HGMMA", "ELECT"])
    assert re.search(
        r"tma_gemm.mlir:\d+.*warpgroup.mma'; it needs sm_90a", cli.refuse(source, target="100a")
    )


@pytest.mark.parametrize(
    ("source", "flags"),
    [
        (EXAMPLES / "pipeline.cu", []),
        (EXAMPLES / "pipeline.cu", ["--frontend=nvcc"]),
        (CASES / "traced.mlir", []),
    ],
)
def test_marks_are_nothing_unless_tracing_is_on(cli, source, flags):
    marked = source.read_text()
    plain = re.sub(r".*(CUBINET_TRACE|cubinet.trace).*", "", marked)
    assert plain != marked

    def sass(text, *more):
        return cli.text(cli.write(source.name, text), "sass", *flags, *more, target="90a")

    assert sass(marked) == sass(plain)
    assert "GLOBALTIMER" not in sass(marked)
    assert "GLOBALTIMER" in sass(marked, "--trace")
