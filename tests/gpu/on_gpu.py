"""What the tests on a real GPU share.

CUBINET_TEST_PRECOMPILED may name a folder for a machine that has no LLVM worker. Run this file with
that variable, on a machine that has one, to fill it.
"""

import ctypes
import os
import tempfile
from pathlib import Path

import pytest

from harness import CASES, EXAMPLES, Cli
from narrow_floats import conversions

TARGETS = "8.0;9.0;10.0;12.0+PTX"
PRECOMPILED = os.environ.get("CUBINET_TEST_PRECOMPILED")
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


def compile_llvm_case(cli, name, folder):
    cli.write("conversions.mlir", conversions())
    words = LLVM_CASES[name]
    targets = [] if str(words[-1]).startswith("-t") else ["-t", TARGETS]
    cli.run("compile", *words, *targets, "-o", Path(folder, name).resolve())
    return Path(folder, name)


def llvm_case(cli, name):
    return Path(PRECOMPILED, name) if PRECOMPILED else compile_llvm_case(cli, name, cli.folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        local = Cli(Path(scratch))
        for case in LLVM_CASES:
            compile_llvm_case(local, case, PRECOMPILED)
