"""The rows that need a GPU and frameworks."""

import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

from workbench import BIN, CUBINET, ROOT, Command, Row, Workbench, cutlass_headers

PROGRAMS: Command = [sys.executable, ROOT / "bench" / "triton_programs.py"]
# The source and macros of each SM90 kernel in examples/cutlass.
GEMMS = {
    f"gemm_{dtype}_{activation}": ["sm90_gemm.cu", f"-DINPUT={dtype}", f"-DACTIVATION={activation}"]
    for dtype in ["fp16", "fp8"]
    for activation in ["silu", "gated_silu"]
} | {"grouped_gemm": ["sm90_grouped_gemm.cu"]}


def python_launch(bench: Workbench) -> list[Row]:
    with bench.cold_cache("cache"):
        times = json.loads(bench.run([*PROGRAMS, "launches"]))
    work = "A Python launch with PyTorch tensors"
    return [
        Row(work, "CuPy's `RawKernel`", times["ours"], times["cupy"], mark=1),
        Row(work, "Triton", times["ours"], times["triton"], mark=2),
    ]


def triton_bundle(bench: Workbench) -> Row:
    row = Row(
        "A Triton kernel from a bundle, to the first result", "Triton's warm cache", [], [], mark=50
    )
    bench.env["TRITON_CACHE_DIR"] = str(bench.folder / "triton")
    with bench.cold_cache("cache"):
        bench.run(
            [sys.executable, ROOT / "examples" / "frameworks" / "triton_bundle.py", "k.bundle"]
        )
    bench.run([*PROGRAMS, "first", "triton"])
    for _ in range(5):
        row.ours.append(float(bench.run([*PROGRAMS, "first", "bundle"])))
        row.theirs.append(float(bench.run([*PROGRAMS, "first", "triton"])))
    return row


def cutlass(bench: Workbench) -> list[Row]:
    """run.cu ends with an error unless both builds match its reference."""
    shutil.copytree(ROOT / "examples" / "cutlass", bench.folder, dirs_exist_ok=True)
    (bench.folder / "include").symlink_to(cutlass_headers())
    nvcc: Command = [
        bench.nvcc,
        "-std=c++17",
        "--expt-relaxed-constexpr",
        "-DNDEBUG",
        "-w",
        "-Iinclude",
        "-gencode=arch=compute_90a,code=sm_90a",
    ]
    runtime: Command = [
        f"-I{ROOT}/client/runtime/include",
        BIN.parent / "lib" / "libcubinet_runtime.a",
    ]
    commands: list[Command] = [[CUBINET, "build", "kernels.toml"]]
    for name, (source, *macros) in GEMMS.items():
        commands.append([*nvcc, *macros, "-cubin", source, "-o", f"{name}.cubin"])
        commands.append(
            [*nvcc, *macros, "-O2", f'-DSOURCE="{source}"', "run.cu", *runtime, "-o", name]
        )
    with bench.cold_cache("cache"), ThreadPoolExecutor(bench.jobs) as pool:
        list(pool.map(bench.run, commands))
    rows = []
    for name in GEMMS:
        lines = bench.run(
            [f"./{name}", "kernels.bundle", name, f"{name}.cubin", "gemm"]
        ).splitlines()
        ours, theirs = ([float(line.split()[side]) / 1000 for line in lines] for side in (0, 1))
        rows.append(Row(f"CUTLASS `{name}`, running", "nvcc's build", ours, theirs, mark=1 / 1.02))
    return rows
