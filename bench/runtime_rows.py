"""The rows that measure bundles and launches."""

import json
import statistics
import zipfile

from compile_rows import RMS_NORM, SAXPY, TARGET, VARIANTS, variant_commands
from workbench import BIN, CUBINET, Row, Workbench, require

GPU_TARGETS = "sm_80,sm_90,sm_100,sm_120"


def build(bench: Workbench, targets: str, kernels: list[dict[str, str]]) -> str:
    lines = []
    for kernel in kernels:
        lines += ["[[kernel]]", *(f"{key} = {json.dumps(text)}" for key, text in kernel.items())]
    (bench.folder / "kernels.toml").write_text("\n".join(lines))
    with bench.cold_cache("cache"):
        return str(bench.ask("build", "kernels.toml", "-t", targets)["output"])


def bundle_size(bench: Workbench) -> Row:
    names = ["rms_norm<{}, {}, {}>".format(*variant) for variant in VARIANTS]
    bundle = build(bench, TARGET, [{"id": n, "name": n, "source": str(RMS_NORM)} for n in names])
    require(len(bench.ask("check", bundle, "--device", "9.0")["kernels"]) == len(names), "a loss")
    bench.time(*(variant_commands(bench, number)[1] for number in range(len(names))))
    with zipfile.ZipFile(bench.folder / "peer.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for cubin in sorted(bench.folder.glob("peer*.cubin")):
            archive.write(cubin, cubin.name, compresslevel=9)
    ours, theirs = ((bench.folder / name).stat().st_size for name in (bundle, "peer.zip"))
    work = f"A bundle of {len(names)} `rms_norm` variants"
    return Row(work, "a zip of nvcc's cubins", [ours], [theirs], unit="B", mark=2)


def launch(bench: Workbench) -> Row:
    bundle = build(bench, GPU_TARGETS, [{"id": "saxpy", "source": str(SAXPY)}])
    ours, theirs = zip(
        *json.loads(bench.run([BIN / "time_runtime", "launch", bundle])), strict=True
    )
    return Row("A checked C++ launch", "`cuLaunchKernel`", list(ours), list(theirs), mark=1 / 1.05)


def first_result(bench: Workbench) -> Row:
    count = 20_000
    (bench.folder / "k.cu").write_text('extern "C" __global__ void k(int* p) { *p = 0x5eed5eed; }')
    one = build(bench, GPU_TARGETS, [{"id": "k", "source": "k.cu"}])
    bench.run([BIN / "many_kernels", one, str(count), "many.bundle"])
    bench.run([CUBINET, "unpack", one])
    cubin = f"k.{bench.ask('check', one)['kernels'][0]['target']}.cubin"
    row = Row(
        f"A bundle of {count:,} kernels, to the first result", "the driver, one cubin", [], []
    )
    growth = []
    for number in range(1, count, count // 15):
        ours = json.loads(bench.run([BIN / "time_runtime", "open", "many.bundle", f"k{number}"]))
        theirs = json.loads(bench.run([BIN / "time_runtime", "bare", cubin]))
        require((ours["value"], theirs["value"]) == (number, 0x5EED5EED), "a wrong result")
        row.ours.append(ours["seconds"])
        row.theirs.append(theirs["seconds"])
        growth.append(ours["bytes"])
    row.mark = statistics.median(row.theirs) / 0.002
    row.notes = f"the mark is 2 ms; {statistics.median(growth) / 1e6:.1f} MB more resident memory"
    return row
