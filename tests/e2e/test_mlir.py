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
