"""What the tests on a real GPU share."""

import ctypes
import os

import pytest

from harness import CASES, EXAMPLES
from matrices import elementwise_kernels
from narrow_floats import conversions
from sweep.batches import SEEDS, batches_to_run, compile_cases, compile_programs
from sweep.programs import FAMILIES

TARGETS = "8.0;9.0;10.0;12.0+PTX"
BARE = "--bare-pointers"
# The source and options of each file.
LLVM_CASES = {
    "no_triple.fatbin": [CASES / "no_triple.ll"],
    "softplus.fatbin": [CASES / "softplus.mlir"],
    "summed.fatbin": [CASES / "branch_smem.mlir", BARE, "-t9.0;10.0"],
    "merged.fatbin": [CASES / "branch_smem.mlir", BARE, "--merge-branch-smem"],
    "tile_store.fatbin": [CASES / "tile_store.mlir", BARE],
    "tile_store_private.fatbin": [CASES / "tile_store_private.mlir", BARE],
    "tile_store_scalar.fatbin": [CASES / "tile_store_scalar.mlir", BARE],
    "partial_warps.fatbin": [CASES / "partial_warps.mlir", BARE],
    "tma_gemm.cubin": [EXAMPLES / "tma_gemm.mlir", BARE, "-t9.0a"],
    "traced.fatbin": [CASES / "traced.mlir", BARE, "--trace"],
    "hardware.ptx": ["conversions.mlir", BARE, "-t8.9"],
    "software.ptx": ["conversions.mlir", BARE, "-t8.0"],
    "libnvvm_intrinsics.ptx": [CASES / "libnvvm_intrinsics.ll", "-t9.0"],
    "odd_names_and_types.ptx": [CASES / "odd_names_and_types.ll", "-t9.0"],
    "matrices.ptx": ["matrices.mlir", BARE, "-t9.0"],
}
SWEEP_BATCHES = batches_to_run()
# The family of random programs in each file, and whether they are the plain twins.
SWEEP_PROGRAMS = {
    f"{family}{'_plain' * plain}.ptx": (family, plain)
    for family in FAMILIES
    for plain in [False, True]
}


def has_gpu():
    try:
        return ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False


needs_gpu = pytest.mark.skipif(
    not has_gpu() and not os.environ.get("CUBINET_TEST_GPU"),
    reason="needs an NVIDIA GPU and its driver",
)


def llvm_case(cli, name):
    output = cli.folder / name
    if name in SWEEP_BATCHES:
        target, cases = SWEEP_BATCHES[name]
        assert compile_cases(cli, cases, output, target=target) == {}
    elif name in SWEEP_PROGRAMS:
        family, plain = SWEEP_PROGRAMS[name]
        assert compile_programs(cli, family, SEEDS, plain, output, target="sm_90") == {}
    else:
        cli.write("conversions.mlir", conversions())
        cli.write("matrices.mlir", elementwise_kernels())
        words = LLVM_CASES[name]
        targets = [] if str(words[-1]).startswith("-t") else ["-t", TARGETS]
        cli.run("compile", *words, *targets, "-o", output)
    return output


def cupy_module(cli, name):
    """Assembles a case of PTX with our toolchain. Gives the module, and the kernels by name."""
    import cupy

    result = cli.compile(llvm_case(cli, name), target=cupy.cuda.Device().compute_capability)
    module = cupy.RawModule(path=str(cli.folder / result["output"]))
    return module, {kernel["name"]: kernel for kernel in result["kernels"]}
