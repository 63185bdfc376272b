"""What our MLIR passes, `cubinet trace` and `cubinet bench` do on a real GPU."""

import collections
import json

import ml_dtypes
import numpy as np
import pytest

import cubinet
from harness import EXAMPLES
from narrow_floats import FP8, WIDE
from on_gpu import llvm_case, needs_gpu

pytestmark = needs_gpu

DTYPES = {
    "f32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2": ml_dtypes.float8_e5m2,
}
PIPELINE = ["--grid=132", "--block=160"]


def values_of(kind):
    """All of them. Of f32: each first half, with second halves around the ties and at random."""
    dtype = np.dtype(DTYPES[kind])
    if kind != "f32":
        return np.arange(1 << 16).astype(f"u{dtype.itemsize}").view(dtype)
    low = [
        0,
        1,
        0x7FFF,
        0x8000,
        0x8001,
        0xFFFF,
        *np.random.default_rng(1).integers(1 << 16, size=250),
    ]
    return (np.arange(1 << 16)[:, None] << 16 | np.array(low)).astype("u4").ravel().view(dtype)


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("narrow", FP8)
@pytest.mark.parametrize("wide", WIDE)
def test_conversions_agree_with_ml_dtypes(cli, wide, narrow):
    import cupy

    # The driver would compile PTX too, but not with our toolchain.
    paths = [llvm_case(cli, f"{path}.ptx") for path in ["hardware", "software"]]
    assert ["e4m3x2" in path.read_text() for path in paths] == [True, False]
    bundles = [
        cubinet.Bundle(cli.folder / cli.compile(path, target="90,100")["output"]) for path in paths
    ]
    for source, result in [(wide, narrow), (narrow, wide)]:
        given = values_of(source)
        largest = float(ml_dtypes.finfo(DTYPES[narrow]).max) if result == narrow else np.inf
        wanted = np.clip(given.astype(np.float32), -largest, largest).astype(DTYPES[result])
        bits, numbers = f"u{wanted.itemsize}", ~np.isnan(given)
        outputs = set()
        for bundle in bundles:
            for width in [1, 4]:
                out = cupy.zeros(given.size, bits)
                kernel = bundle[f"{source}_{result}_{width}"]
                kernel.launch(given.size // width // 256, 256, cupy.asarray(given.view("u1")), out)
                np.testing.assert_array_equal(out.get()[numbers], wanted.view(bits)[numbers])
                assert np.isnan(out.get().view(wanted.dtype)[~numbers]).all()
                outputs.add(out.get().tobytes())
        assert len(outputs) == 1


@pytest.mark.parametrize(("case", "size"), [("summed", 118784), ("merged", 69632)])
def test_planned_shared_memory_needs_no_size(cli, case, size):
    import cupy

    kernel = cubinet.Bundle(llvm_case(cli, f"{case}.fatbin"))["either"]
    assert kernel.dynamic_shared_bytes == size
    y, lanes = cupy.zeros(32, "f4"), np.arange(32)
    for first, sign in [(True, 1), (False, -1)]:
        kernel.launch(1, 32, y, first)
        np.testing.assert_array_equal(y.get(), lanes + sign * lanes[::-1])


@pytest.mark.parametrize("case", ["tile_store", "tile_store_private"])
def test_the_tile_store(cli, case):
    import torch

    x = torch.randn(8, 256, dtype=torch.bfloat16, device="cuda")
    y = torch.zeros_like(x)
    cubinet.Bundle(llvm_case(cli, f"{case}.fatbin"))["tile_store"].launch(
        1, 32, x, y, np.float32(1.7)
    )
    assert torch.equal(y, (x.float() * 1.7).bfloat16())


@pytest.mark.parametrize(("threads", "least"), [(128, 0), (128, 1), (77, 0), (48, 1), (1, 1)])
def test_reductions_over_part_of_a_warp(cli, threads, least):
    import cupy

    random, lanes = np.random.default_rng(threads), np.arange(128)
    counts = random.integers(least, 4, 128, "i4") * (lanes < threads)
    x = random.integers(-1000, 1000, 128, "i4")
    sums, quads, largest = (cupy.zeros(128, kind) for kind in ["i4", "i4", "f8"])
    kernel = cubinet.Bundle(llvm_case(cli, "partial_warps.fatbin"))["reduce"]
    kernel.launch(1, threads, cupy.asarray(counts), cupy.asarray(x), sums, quads, largest)
    for t in np.flatnonzero(counts):
        warp = lanes // 32 == t // 32
        assert sums[t] == sum(x[warp & (counts > n)].sum() for n in range(counts[t]))
        assert quads[t] == x[(lanes & ~6 == t & ~6) & (counts > 0)].sum()
        assert largest[t] == x[warp & (counts > 0)].max()


def test_tma_and_wgmma(cli):
    import torch

    a, b = (torch.randint(-8, 8, (64, 64), device="cuda").half() for _ in range(2))
    c = torch.zeros(64, 64, device="cuda")
    maps = [cubinet.tensor_map(each, (64, 64), swizzle_bytes=128) for each in (a, b)]
    cubinet.Bundle(llvm_case(cli, "tma_gemm.cubin"))["tma_gemm"].launch(1, 128, *maps, c)
    assert torch.equal(c.cpu(), a.cpu().float() @ b.cpu().float())


def events_of(cli):
    return [e for e in json.loads(cli.read("trace.json"))["traceEvents"] if e["ph"] != "M"]


@pytest.mark.parametrize("frontend", ["nvrtc", "nvcc"])
def test_a_trace_shows_both_roles(cli, frontend):
    code = cli.compile(
        EXAMPLES / "pipeline.cu", "--trace", "--frontend", frontend, target="90,100"
    )["output"]
    x = np.random.default_rng(1).random((132, 16 * 8, 128), "f4")
    np.save(cli.folder / "x.npy", x)
    launch = ["trace", code, *PIPELINE, "x.npy", "out:f32:132x128=y.npy", 16]
    assert "wait for data" in cli.run(*launch).stdout
    np.testing.assert_allclose(np.load(cli.folder / "y.npy"), np.sin(x).sum(1), rtol=1e-5)
    events = events_of(cli)
    each_block = {"fetch": 16, "wait for room": 12, "wait for data": 64, "sum": 64, "done": 4}
    assert collections.Counter(e["name"] for e in events) == {
        k: 132 * n for k, n in each_block.items()
    }
    producers, consumers = (
        {e["tid"] for e in events if e["name"] == name} for name in ["fetch", "sum"]
    )
    assert (len(producers), len(consumers - producers)) == (132, 4 * 132)

    assert f"{len(events) - 100} events found no room" in cli.run(*launch, "--capacity=100").stderr
    assert len(events_of(cli)) == 100


def test_a_trace_from_mlir(cli):
    cli.run("trace", llvm_case(cli, "traced.fatbin"), "--block=64", "out:f32:64")
    found = sorted((e["name"], e["args"].get("payload")) for e in events_of(cli))
    assert found == [('done "é"', 0), ('done "é"', 32), ("exp", None), ("exp", None)]


def test_bench_rotates_its_buffers(cli):
    wide, scalar = (llvm_case(cli, f"tile_store{kind}.fatbin") for kind in ["", "_scalar"])
    arguments = ["--block=32", "rand:bf16:8x256", "out:bf16:8x256", "f32:2"]
    result = cli.json("bench", wide, "--against", scalar, *arguments)
    assert result["clocks"]["sm_median_mhz"] > 0
    assert len(result["variants"]) == 2
    for variant in result["variants"]:
        assert variant["rotated_bytes"] >= 2 * result["l2_bytes"]
        assert 0 < variant["p10_seconds"] <= variant["median_seconds"] <= variant["p90_seconds"]
