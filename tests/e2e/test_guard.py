"""Rules, `diff`, `bisect` and instruction counts, on real code."""

import json
import re
from html.parser import HTMLParser

import pytest

from harness import CASES, ROOT, store_kernel, toolchain_file

VECTOR, SCALAR = CASES / "tile_store.mlir", CASES / "tile_store_scalar.mlir"
TOOLCHAINS = "--toolchain=cuda-12.9,cuda-13.0,cuda-13.5"
SPILLS = """__global__ void k(float* p) {
  float v[64];
  for (int i = 0; i < 64; ++i) v[i] = p[i];
  __syncthreads();
  for (int i = 0; i < 64; ++i) p[i + threadIdx.x] = v[63 - i];
}"""


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_inspect_counts_instructions(cli):
    cli.compile(VECTOR, target="80,90a")
    for kernel in cli.json("inspect", "tile_store.fatbin")["kernels"]:
        ptx = cli.text(VECTOR, "ptx", target=kernel["target"])
        assert (
            kernel["instructions"]["ptx"]["st.global.v4.b32"] == ptx.count("st.global.v4.b32") > 0
        )
        assert kernel["instructions"]["sass"]["STG.E.128"] == 8
    assert "8 STG.E.128" in cli.run("inspect", "tile_store.fatbin").stdout


def test_inspect_takes_code_from_elsewhere_and_does_without_a_server(cli):
    ptx = cli.write("k.ptx", cli.text(SCALAR, "ptx"))
    cli.launch(toolchain_file("bin/ptxas", "cuda-13.5"), "-arch=sm_121", ptx, "-o", "k.cubin")
    done = cli.run("inspect", "k.cubin", CUBINET_OFFLINE="1")
    assert "registers" in done.stdout
    assert "SASS counts are left out" in done.stderr
    [kernel] = cli.json("inspect", "k.cubin")["kernels"]
    assert (kernel["instructions"]["ptx"], kernel["instructions"]["sass"]["STG.E.U16"]) == (
        None,
        64,
    )


@pytest.mark.parametrize("rule", ["ptx:st.global.b16 == 0", "sass:STG*.128 >= 1"])
def test_a_broken_rule_fails_on_a_miss_and_on_a_hit(cli, rule):
    cli.compile(VECTOR, "--expect", rule)
    manifest = f'targets = "80"\n[[kernel]]\nid = "t"\nsource = "{SCALAR}"\nexpect = ["{rule}"]'
    for _ in range(2):
        assert f"expected {rule}" in cli.refuse(SCALAR, "--expect", rule)
        assert (
            f"expected {rule}" in cli.run("build", cli.write("k.toml", manifest), status=1).stderr
        )
    assert not list(cli.folder.glob("*scalar*")) + list(cli.folder.glob("*.bundle"))


def test_a_rule_that_could_not_fail_is_refused(cli):
    assert "'registers'" in cli.refuse(VECTOR, "--expect", "regsters < 9", status=2)
    assert "only PTX" in cli.refuse(VECTOR, "--expect", "spills == 0", "--emit=ptx", status=2)
    cubin = cli.compile(VECTOR)["output"]
    assert "not known" in cli.refuse(cubin, "--expect", "ptx:st == 0", "-o", "again.cubin")


@pytest.mark.parametrize("form", [None, "cubin", "ptx", "fatbin"])
def test_diff_names_the_narrowed_stores(cli, form):
    files = [VECTOR, SCALAR]
    if form:
        files = [cli.compile(file, "--emit", form, target="103a")["output"] for file in files]
    out = cli.run("diff", *files, status=1, CUBINET_CACHE_DIR="empty").stdout
    found = re.search(
        r"REGRESSION  global stores narrowed: (\d+) x 16 bytes -> (\d+) x 2 bytes", out
    )
    assert int(found[2]) > int(found[1])
    assert "0 regressed, 0 changed, 1 unchanged" in cli.run("diff", files[0], files[0]).stdout
    cli.run("diff", *files, "--max-narrowing=90", "--max-occupancy-drop=100")


def test_diff_takes_renaming_for_no_change(cli):
    text = cli.text(VECTOR, "ptx")
    renamed = text.replace("global.v4.b32", "global.v4.u32")
    assert renamed != text
    assert (
        "1 unchanged"
        in cli.run("diff", cli.write("a.ptx", text), cli.write("b.ptx", renamed)).stdout
    )


def test_diff_ranks_bundles_and_keeps_names_as_text(cli):
    cli.write("spills.cu", SPILLS)
    name = "<script>alert(1)</script>\"'&"

    def build(output, kernels):
        lines = [json.dumps({"targets": "90a", **kernel}) for kernel in kernels]
        cli.run("build", cli.write("k.jsonl", "\n".join(lines)), "-o", output)

    same = {"id": "same", "source": str(VECTOR)}
    spills = {"id": name, "source": "spills.cu"}
    build(
        "old.bundle", [same, spills, same | {"id": "gone"}, {"id": "better", "source": str(SCALAR)}]
    )
    build(
        "new.bundle", [same, spills | {"options": {"max_registers": 24}}, same | {"id": "better"}]
    )
    done = cli.run("diff", "old.bundle", "new.bundle", "--html", "d.html", "--json", status=1)
    kernels = json.loads(done.stdout)["kernels"]
    assert [(k["id"], k["regression"]) for k in kernels] == [
        ("gone", True),
        (name, True),
        ("better", False),
    ]
    assert {"spills", "local memory"} <= {change["metric"] for change in kernels[1]["changes"]}

    page = Page(cli.read("d.html").decode())
    assert name in page.text
    assert "STL" in page.text
    assert [tag for tag, _ in page.tags].count("script") == 1
    links = [
        value for _, found in page.tags for key, value in found.items() if key in ("src", "href")
    ]
    assert links == ["#code1", "#code2", "#code3"]


def test_diff_of_one_manifest_under_two_toolchains(cli):
    cli.write("k.cu", "static_assert(__CUDACC_VER_MAJOR__ < 13 || N == 0);" + store_kernel(1))
    cli.write(
        "k.toml",
        'targets = "80"\n[[kernel]]\nid = "k{n}"\nsource = "k.cu"\n'
        'defines = { N = "{n}" }\nmatrix = { n = [0, 1] }\noptions = { frontend = "nvrtc" }',
    )
    out = cli.run("diff", "k.toml", "--toolchain=cuda-12.9,cuda-13.5", status=1).stdout
    assert "k1 (sm_80)\n  REGRESSION  the kernel is missing" in out
    assert "1 regressed" in out
    cli.run("diff", ROOT / "examples" / "saxpy.cu", "--toolchain=cuda-12.9,cuda-13.5")


@pytest.mark.parametrize(
    ("broken", "first"),
    [
        ("V >= 1300", "cuda-13.0"),
        ("V >= 1305", "cuda-13.5"),
        ("V == 1300", "cuda-13.0"),
        ("1", "cuda-12.9"),
    ],
)
def test_bisect(cli, broken, first):
    version = "#define V (100 * __CUDACC_VER_MAJOR__ + __CUDACC_VER_MINOR__)\n"
    cli.write("k.cu", version + store_kernel(f"({broken}) ? atomicAdd(out + 1, 1) : 0"))
    rule = ["k.cu", "-t", "80", "--frontend=nvrtc", "--expect", "ptx:atom == 0"]
    for arguments in [rule, ["--", "cubinet", "compile", *rule]]:
        assert (
            f"first failing toolchain: {first}" in cli.run("bisect", TOOLCHAINS, *arguments).stdout
        )


def test_bisect_blames_no_toolchain_wrongly(cli):
    assert (
        "no toolchain fails"
        in cli.run("bisect", TOOLCHAINS, "--", "test", "-n", "{toolchain}", status=1).stderr
    )
    done = cli.run("bisect", "--toolchain=cuda-12.9,cuda-99", "--", "false", status=2)
    assert (done.stdout, "cuda-99" in done.stderr) == ("", True)
    cli.write("k.cu", "#include <cstdint>\n" + store_kernel(1))
    done = cli.run("bisect", TOOLCHAINS, "k.cu", "-t80", status=2)
    assert "cuda-12.9 cannot be tried" in done.stderr
