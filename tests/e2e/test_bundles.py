"""Building bundles, and the commands that read them."""

import shutil

import pytest

from harness import CASES, NUMBERED, ROOT, numbered_kernels, store_kernel

SAXPY = """targets = ["sm_80", "sm_90a", "sm_100a"]
[[kernel]]
id = "saxpy"
source = "saxpy.cu"
"""


@pytest.fixture
def cli(cli):
    shutil.copy(CASES / "saxpy.cu", cli.folder)
    cli.write("k.cu", NUMBERED)
    return cli


def ids(cli, *arguments):
    return [kernel["id"] for kernel in cli.json("list", "k.bundle", *arguments)["kernels"]]


def test_the_same_inputs_give_the_same_bytes(new_server, new_cli, tmp_path):
    bundles = []
    for folder, jobs, start, newline in [("a", 1, "", "\n"), ("é b", 8, "\ufeff", "\r\n")]:
        cli = new_cli(new_server(), tmp_path / folder)
        cli.write("k.cu", NUMBERED)
        cli.build(start + numbered_kernels(12).replace("\n", newline), "-j", jobs)
        bundles.append(cli.read("k.bundle"))
    assert bundles[0] == bundles[1]


def test_the_example_manifest_has_tags_and_provenance(cli):
    cli.run("build", ROOT / "examples" / "kernels.toml", "-o", "k.bundle")
    assert ids(cli, "--tag", "op=rms_norm", "--tag", "dtype=__half") == [
        "rms_norm___half_128",
        "rms_norm___half_256",
    ]
    listed = cli.json("list", "k.bundle", "--tag", "op=saxpy", "--device", "10.3")
    assert listed["kernels"][0]["targets"] == ["sm_100f"]
    assert {kernel["reason"] for kernel in listed["rejected"]} == {"its op is rms_norm, not saxpy"}
    first = cli.json("inspect", "k.bundle")["kernels"][0]
    assert (first["name"], first["source"]) == ("rms_norm<__half, 128, 4096>", "rms_norm.cu")
    assert first["toolchain"]["version"] == "13.0.88"


def test_all_input_kinds_share_a_manifest(cli):
    cli.write("saxpy.ptx", cli.text("saxpy.cu", "ptx"))
    sources = ["saxpy.cu", "saxpy.ptx", CASES / "no_triple.ll", CASES / "softplus.mlir"]
    tables = [f'[[kernel]]\nid = "k{n}"\nsource = "{source}"\n' for n, source in enumerate(sources)]
    cli.build('targets = "9.0+PTX"\ndefines = { A = 1 }\n' + "".join(tables))
    assert ids(cli, "--device", "12.0", "--allow-ptx") == ["k0", "k1", "k2", "k3"]
    assert ids(cli, "--device", "12.0") == []


def test_check(cli):
    cli.build(SAXPY)
    assert (
        cli.run("check", "k.bundle", "--device", "9.0", "--driver", 580).stdout == "saxpy: sm_90a\n"
    )
    answer = cli.run("check", "k.bundle", "--device", "10.3", "--driver", 580, status=1).stdout
    assert "sm_80, sm_90a, sm_100a" in answer
    assert "sm_100f" in answer
    assert "580" in cli.run("check", "k.bundle", "--device=9.0", "--driver=570", status=1).stdout
    cli.build(SAXPY.replace('"sm_100a"', '"sm_100a", "sm_100f"'))
    assert cli.json("check", "k.bundle", "--device=10.3")["kernels"][0]["target"] == "sm_100f"


def test_split_and_unpack_give_what_compile_does(cli):
    cli.build(SAXPY.replace('id = "saxpy"', 'id = "../a b"'))
    assert len(cli.run("split", "k.bundle", "-o", "parts").stdout.split()) == 3
    cli.run("unpack", "parts/k.sm_90a.bundle", "-o", "cubins")
    cli.compile("saxpy.cu", target="sm_90a")
    assert [path.name for path in (cli.folder / "cubins").iterdir()] == ["a_b.sm_90a.cubin"]
    assert cli.read("cubins/a_b.sm_90a.cubin") == cli.read("saxpy.cubin")


@pytest.mark.parametrize(
    "command",
    [["inspect"], ["check", "--device=8.0"], ["unpack"], ["split"], ["export", "-o", "out"]],
)
def test_damage_is_an_error(cli, command):
    cli.build(SAXPY)
    whole = cli.read("k.bundle")
    for damaged in [b"", whole[:-1], whole[:200] + bytes(50) + whole[250:], whole[:-9] + b"x" * 9]:
        cli.write("k.bundle", damaged)
        done = cli.run(*command, "k.bundle", status=1)
        assert "k.bundle" in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("manifest", "words"),
    [
        (SAXPY.replace("source", "sorce"), ["k.toml:4", "sorce", "source"]),
        (SAXPY + "options = { fastmath = true }", ["k.toml:5", "fast_math"]),
        (SAXPY + 'name = "{dtype}"', ["k.toml:5", "dtype"]),
        (SAXPY + "matrix = { n = [1, 2] }", ["k.toml:2", "two points"]),
        (SAXPY + 'expect = ["registers < 4"]', ["expected registers < 4", "sm_80"]),
        (SAXPY + "options = { dynamic_shared_bytes = 200000 }", ["200000", "166912"]),
        (SAXPY.replace("saxpy.cu", "absent.cu"), ["k.toml:2", "absent.cu"]),
        (SAXPY.replace("sm_80", "sm_8O"), ["k.toml:1", "sm_8O"]),
        (SAXPY + "tags = [", ["k.toml:5"]),
    ],
)
def test_a_mistake_is_located_and_the_old_bundle_stays(cli, manifest, words):
    cli.write("k.bundle", "old")
    error = cli.run("build", cli.write("k.toml", manifest).name, status=1).stderr
    assert [word for word in words if word not in error] == [], error
    assert cli.read("k.bundle") == b"old"


def test_keep_going(cli):
    cli.write("k.cu", "static_assert(N != 1);" + store_kernel("N"))
    cli.run("build", cli.write("k.toml", numbered_kernels(3)), "--keep-going", status=1)
    assert ids(cli) == ["k0", "k2"]


def test_export_refuses_ids_that_give_one_name(cli):
    cli.build(numbered_kernels(1).replace("[0]", "[1, -1]").replace("k{n}", "k_{n}"))
    error = cli.run("export", "k.bundle", "-o", "out", status=1).stderr
    assert "k_-1 and k_1 would both be called k_k_1" in error


def test_merge_joins_targets_and_refuses_a_conflict(cli):
    manifest = '[[kernel]]\nid = "k"\nsource = "k.cu"'
    cli.write("k.cu", store_kernel(1))
    for targets in ["80", "90a", "80,90a"]:
        cli.build(manifest, "-t", targets, "-o", f"{targets}.bundle")
    cli.run("merge", "90a.bundle", "80.bundle", "-o", "merged.bundle")
    assert cli.read("merged.bundle") == cli.read("80,90a.bundle")
    cli.write("k.cu", store_kernel(2))
    cli.build(manifest, "-t80")
    assert (
        "other code for sm_80"
        in cli.run("merge", "k.bundle", "80.bundle", "-o", "x", status=1).stderr
    )
