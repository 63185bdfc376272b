"""Our own stages' output changes only together with their revisions.

If this fails, raise the stage's revision in core/request/stage_table.h: caches hold what the old
code made. Then record the new digests with CUBINET_UPDATE_GOLDEN=1, which refuses under an old
revision.
"""

import hashlib
import json
import os
import re
import sys
from pathlib import Path

import pytest

from harness import CASES, ROOT, toolchain_file

GOLDEN = Path(__file__).with_name("golden.json")
RMS_NORM = ["rms_norm.cu", "--name", "rms_norm<__half, 128, 512>"]
PROBES = {
    "nvrtc": [
        [*RMS_NORM, "--frontend=nvrtc", "--emit=ptx", "--fast-math"],
        ["private_names.cu", "--frontend=nvrtc", "--emit=ptx", "--rdc", "--lineinfo"],
        ["saxpy.cu", "--emit=ptx"],
    ],
    "cc1plus": [["saxpy.cu", "--frontend=nvcc", "--emit=ptx", "--trace"]],
    "cicc": [[*RMS_NORM, "--frontend=nvcc", "--emit=ptx", "--fast-math"]],
    "mlir": [
        ["dialects.mlir", "--emit=llvm"],
        ["launch_twice.mlir", "-olow.mlir", "--lineinfo"],
        ["branch_smem.mlir", "--emit=llvm", "--merge-branch-smem", "--bare-pointers"],
        ["fp8_saturate.mlir", "--emit=llvm"],
        ["tile_store_private.mlir", "--emit=llvm"],
        ["traced.mlir", "--emit=llvm", "--trace"],
    ],
    "llvm": [["no_triple.ll", "--emit=ptx"], ["dialects.mlir", "--emit=ptx", "--fast-math"]],
    "ptxas": [["saxpy.cu", "--debug"], ["saxpy.cu", "-O1", "--max-registers=32", "--lineinfo"]],
    "nvfatbin": [["saxpy.cu", "-t9.0a+PTX"], ["saxpy.cu", "--emit=fatbin", "--compress"]],
    "nvdisasm": [["saxpy.cu", "--emit=sass", "--lineinfo"]],
    "nvjitlink": [["k.ltoir"]],
    "tileiras": [["tile_axpy.tileirbc", "--lineinfo"]],
    "stock_nvrtc": [],
    "pipeline": [RMS_NORM, ["allowed.cu"], ["many_host_headers.cu"], ["launch_twice.mlir"]],
}


def llvm_version():
    header = Path("/usr/lib/llvm-22/include/llvm/Config/llvm-config.h").read_text()
    return re.search(r'LLVM_VERSION_STRING "(.*)"', header)[1]


def revisions():
    source = (ROOT / "core/request/stage_table.h").read_text()
    found = dict(re.findall(r'\.name = "(\w+)",\s+\.revision = (\d+)', source))
    return found | {"pipeline": re.search(r"kPipelineRevision = (\d+)", source)[1]}


def fingerprint(cli, stage):
    state = hashlib.sha256()
    if stage == "nvrtc":
        headers = (ROOT / "compiler/workers/nvidia/hermetic").glob("*_headers/**/*")
        for path in sorted(path for path in headers if path.is_file()):
            state.update(path.read_bytes())
    if stage == "stock_nvrtc":
        source = (CASES / "private_names.cu").read_text()
        cli.write(
            "programs.json", json.dumps([{"source": source, "options": ["-arch=sm_90", "-dc"]}])
        )
        probe = [CASES / "nvrtc_probe.py", toolchain_file("lib/libnvrtc.so.13"), "programs.json"]
        state.update(
            cli.run("exec", "--", sys.executable, *probe, CUBINET_STRICT="1").stdout.encode()
        )
    if stage == "nvjitlink":
        cli.compile(CASES / "saxpy.cu", "-o", "k.ltoir")
    for name, *arguments in PROBES[stage]:
        if (CASES / name).exists():
            cli.write(name, (CASES / name).read_bytes())
        result = cli.compile(name, *arguments)
        kept = ["kernels", "warnings", "targets"] if stage == "pipeline" else ["digest"]
        state.update(json.dumps([result[field] for field in kept]).encode())
    return state.hexdigest()


@pytest.mark.parametrize("stage", revisions())
def test_output_matches_its_revision(cli, stage):
    golden = json.loads(GOLDEN.read_text())
    names = [stage, *{"llvm": ["mlir"], "pipeline": ["mlir", "llvm"]}.get(stage, [])]
    # The probes of the stages after NVRTC start from its output.
    front_ends = ["nvrtc", "cc1plus", "cicc", "mlir", "llvm", "tileiras", "stock_nvrtc"]
    names += [] if stage in front_ends else ["nvrtc"]
    label = " ".join(f"{name}={revisions()[name]}" for name in names)
    found = fingerprint(cli, stage)
    if os.environ.get("CUBINET_UPDATE_GOLDEN") and golden.get(stage, [""])[0] != label:
        golden |= {stage: [label, found], "llvm_version": llvm_version()}
        GOLDEN.write_text(json.dumps(golden, indent=2, sort_keys=True) + "\n")
    if "mlir" in names and golden["llvm_version"] != llvm_version():
        pytest.skip(f"recorded with LLVM {golden['llvm_version']}, which is part of the key itself")
    assert golden[stage] == [label, found]
