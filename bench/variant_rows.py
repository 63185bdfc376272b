"""The rows that build 48 instances of one kernel template for two targets, from cold."""

from compile_rows import RMS_NORM, TARGET, VARIANTS, instance_of, write_variant
from workbench import CUBINET, Command, Row, Workbench, require

NAME = 'name = "rms_norm<{t}, {n}, {w}>"'
ROUNDS = 3


def nvcc_commands(bench: Workbench, arguments: list[list[str]]) -> list[Command]:
    targets = [f"-gencode=arch=compute_{name},code=sm_{name}" for name in ["80", "90a"]]
    return [
        [bench.nvcc, "-fatbin", *targets, *own, "-o", f"peer{number}.fatbin"]
        for number, own in enumerate(arguments)
    ]


def build(bench: Workbench, entry: str, cache: str) -> float:
    """Of a manifest's entry with the matrix of VARIANTS."""
    dtypes, threads, widths = (list(dict.fromkeys(axis)) for axis in zip(*VARIANTS, strict=True))
    (bench.folder / "k.toml").write_text(
        f'[[kernel]]\nid = "{{t}}_{{n}}_{{w}}"\n{entry}\n'
        f"matrix = {{ t = {dtypes}, n = {threads}, w = {widths} }}\n"
    )
    with bench.cold_cache(cache):
        seconds = bench.time([CUBINET, "build", "k.toml", "-t", f"sm_80,{TARGET}"])
        require(bench.ask("stats")["ptxas_runs"] == 2 * len(VARIANTS), "a variant hit")
    return seconds


def require_each_as_its_peer(bench: Workbench) -> None:
    bench.run([CUBINET, "unpack", "k.bundle"])
    for number, variant in enumerate(VARIANTS):
        name = "{}_{}_{}".format(*variant)
        files = sorted(bench.folder.glob(f"*{name.strip('_')}.*.cubin"))
        ours = [kernel for file in files for kernel in bench.kernels_of(file.name)]
        require(ours == bench.kernels_of(f"peer{number}.fatbin"), f"{name} differs")


def against_one_nvcc_each(
    bench: Workbench, row: Row, entry: str, arguments: list[list[str]]
) -> Row:
    """Ours runs before each half of nvcc's work, which is long enough to need no repeat."""
    theirs = nvcc_commands(bench, arguments)
    row.theirs.append(0)
    for number, half in enumerate([theirs[::2], theirs[1::2]]):
        row.ours.append(build(bench, entry, f"cache{number}"))
        row.theirs[0] += bench.time(*half)
    require_each_as_its_peer(bench)
    return row


def write_instances(bench: Workbench, name: str, numbers: range) -> str:
    instances = "".join(instance_of(number) for number in numbers)
    (bench.folder / name).write_text(RMS_NORM.read_text() + instances)
    return name


def by_name(bench: Workbench) -> list[Row]:
    count = len(VARIANTS)
    work = f"{count} variants of `rms_norm.cu` by name, 2 targets, cold"
    sources = [[write_variant(bench, number)] for number in range(count)]
    each = Row(work, "one nvcc each", [], [], mark=15)
    against_one_nvcc_each(bench, each, f'source = "{RMS_NORM}"\n{NAME}', sources)

    peer = "nvcc, one file for each core"
    named = Row("The same", peer, each.ours, [], mark=1.2)
    explicit = Row("The same, where the source has the instances", peer, [], named.theirs, mark=1.2)
    shares = [
        [write_instances(bench, f"share{core}.cu", range(core, count, bench.jobs))]
        for core in range(bench.jobs)
    ]
    entry = f'source = "{write_instances(bench, "all.cu", range(count))}"\n{NAME}'
    for number in range(ROUNDS):
        named.theirs.append(bench.time(*nvcc_commands(bench, shares)))
        explicit.ours.append(build(bench, entry, f"explicit{number}"))
    return [each, named, explicit]


def by_macros(bench: Workbench) -> Row:
    row = Row("The same variants, chosen by `-D`", "one nvcc each", [], [], mark=4)
    instance = (
        "template __global__ void rms_norm<ELEM, THREADS, WIDTH>"
        "(const ELEM*, const ELEM*, ELEM*);\n"
    )
    (bench.folder / "k.cu").write_text(RMS_NORM.read_text() + instance)
    entry = 'source = "k.cu"\ndefines = { ELEM = "{t}", THREADS = "{n}", WIDTH = "{w}" }'
    flags = [["k.cu", f"-DELEM={t}", f"-DTHREADS={n}", f"-DWIDTH={w}"] for t, n, w in VARIANTS]
    return against_one_nvcc_each(bench, row, entry, flags)
