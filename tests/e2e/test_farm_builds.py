"""`cubinet build` as a release job uses it."""

import base64
import json
import random
import shutil
import subprocess
import xml.etree.ElementTree as ElementTree
from importlib.metadata import distribution

import pytest

from harness import BIN, CASES, NUMBERED, numbered_kernels, slow_source, store_kernel, wait_until


@pytest.fixture
def server(new_server):
    return new_server()


@pytest.fixture
def cli(server, new_cli):
    cli = new_cli(server)
    cli.write("k.cu", NUMBERED)
    return cli


def counts(report):
    return report["hits"], report["misses"]


def test_json_lines_give_what_toml_does(cli):
    cli.build(numbered_kernels(2), "-o", "toml.bundle")
    kernels = [{"id": f"k{n}", "source": "k.cu", "defines": {"N": n}, "name": None} for n in (0, 1)]
    lines = "\r\n\r\n".join(map(json.dumps, kernels))
    cli.run("build", cli.write("k.jsonl", "\ufeff" + lines), "-t", "90")
    command = [BIN / "cubinet", "build", "-", "-t", "90"]
    subprocess.run(command, input=lines, text=True, cwd=cli.folder, env=cli.env, check=True)
    assert cli.read("k.bundle") == cli.read("kernels.bundle") == cli.read("toml.bundle")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('{"id": "b", "sorce": "k.cu"}', "the nearest is 'source'"),
        ('{"id": "b", "source": "k.cu", "options": {"fastmath": true}}', "'fast_math'"),
        ('{"id": "b", "source": "k.cu", "expect": ["spils == 0"]}', "'spills'"),
        ('{"id": "b", "id": "c"}', "twice"),
        ('{"id": "b",', "one JSON object"),
        ("[" * 1000, "nested"),
    ],
)
def test_a_mistake_in_json_lines_gets_its_line(cli, line, words):
    cli.write("k.jsonl", '{"id": "a", "source": "k.cu"}\n\n' + line)
    error = cli.run("build", "k.jsonl", "-t", "90", status=1).stderr
    assert "k.jsonl:3" in error
    assert words in error


def test_a_dry_run_counts_and_compiles_nothing(cli, server, new_cli):
    cli.build(numbered_kernels(2))
    (cli.folder / "k.bundle").unlink()
    manifest = cli.write("k.toml", numbered_kernels(5))
    assert new_cli(server).run("build", manifest, "--dry-run").stdout == "2 hits, 3 misses\n"
    assert counts(cli.json("build", manifest, "--dry-run")) == (2, 3)
    assert server.stats()["compiles"] == 2
    assert not (cli.folder / "k.bundle").exists()


def test_it_shows_progress_and_resumes_after_a_kill(new_server, new_cli):
    server = new_server("--jobs", 1)
    cli = new_cli(server)
    cli.write("k.cu", NUMBERED)
    build = cli.start("build", cli.write("k.toml", numbered_kernels(150)))
    line = build.stderr.readline()
    build.kill()
    build.communicate()
    assert "/150] " in line
    assert line.endswith(" left\n")
    wait_until(lambda: server.stats()["callers_waiting"] == 0)
    assert [path.name for path in cli.folder.glob("*.bundle")] == []
    done = server.stats()["misses"]
    assert new_cli(server).json("build", cli.folder / "k.toml", "--dry-run")["hits"] >= done > 0


def test_a_crash_fails_only_itself_and_is_reported(cli):
    shutil.copy(CASES / "assembler_crash.ptx", cli.folder)
    cli.write("bad.cu", "<&\x01")
    tables = [
        f'[[kernel]]\nid = "<{s}>"\nsource = "{s}"\n' for s in ["assembler_crash.ptx", "bad.cu"]
    ]
    manifest = numbered_kernels(2).replace("[[kernel]]", "".join(tables) + "[[kernel]]")
    cli.write("k.toml", manifest.replace("sm_90", "sm_90a"))
    done = cli.run("build", "k.toml", "--keep-going", "--json", "--junit", "r.xml", status=3)
    report = json.loads(done.stdout)
    assert [failure["outcome"] for failure in report["failures"]] == ["fault", "rejected"]
    assert [kernel["id"] for kernel in cli.json("list", "k.bundle")["kernels"]] == ["k0", "k1"]
    assert len(list(cli.folder.glob("*.repro"))) == 1
    assert "--keep-going" in cli.run("pin", "k.bundle", "--name=v1", status=1).stderr
    suite = ElementTree.fromstring(cli.read("r.xml"))[0]
    assert [suite.get(name) for name in ["tests", "failures", "errors"]] == ["4", "1", "1"]
    assert suite[1].get("name") == "<bad.cu> for sm_90a"


def test_a_bundle_larger_than_what_is_kept_in_memory(cli):
    manifest = 'targets = "80"\n'
    for n in range(3):
        # PTX is stored as it is, and these comments do not compress.
        noise = base64.b64encode(random.Random(n).randbytes(7 << 20)).decode()
        cli.write(f"{n}.ptx", f"// {noise}\n.version 8.0\n.target sm_80\n.entry k() {{ ret; }}\n")
        manifest += f'[[kernel]]\nid = "k{n}"\nsource = "{n}.ptx"\n'
    assert cli.build(manifest, "-t", "compute_80")["size"] == len(cli.read("k.bundle")) > 20 << 20
    cli.run("unpack", "k.bundle")
    assert [cli.read(f"k{n}.compute_80.ptx") == cli.read(f"{n}.ptx") for n in range(3)] == [
        True
    ] * 3


def test_an_edited_header_recompiles_only_its_readers_beside_cutlass(cli):
    cutlass = distribution("nvidia-cutlass").locate_file("cutlass_library/source/include")
    manifest = f'targets = "80"\ninclude = ["{cutlass}", "include"]\n'
    for name in "ab":
        cli.write(f"include/{name}.h", "#define VALUE 1")
        includes = f'#include <cutlass/cutlass.h>\n#define MINE "{name}.h"\n#include MINE\n'
        cli.write(f"{name}.cu", includes + store_kernel("VALUE"))
        manifest += f'[[kernel]]\nid = "{name}"\nsource = "{name}.cu"\n'
    cli.build(manifest)
    cli.write("include/a.h", "#define VALUE 2")
    assert counts(cli.build(manifest, "--dry-run")) == (1, 1)
    assert [result["cache"] for result in cli.build(manifest)["results"]] == ["miss", "hit"]
    assert counts(cli.build(manifest)) == (2, 0)


def test_jobs_that_outgrow_the_servers_memory_all_finish(new_server, new_cli):
    server = new_server("--jobs", 4, "--memory", "300MiB")
    cli = new_cli(server)
    cli.write("k.cu", slow_source(13) + "__device__ int n = N;")
    assert counts(cli.build(numbered_kernels(6))) == (0, 6)
    assert server.stats()["jobs_requeued"] > 0
    assert "--memory" in cli.refuse(cli.write("large.cu", slow_source(22)), status=3)


def test_a_runtimes_miss_goes_ahead_of_a_build(new_server, new_cli):
    server = new_server("--jobs", 1)
    farm, runtime = new_cli(server), new_cli(server)
    farm.write("k.cu", slow_source(13) + "__device__ int n = N;")
    build = farm.start("build", farm.write("k.toml", numbered_kernels(40)), "-j40")
    wait_until(lambda: server.stats()["jobs_queued"] > 30)
    runtime.write("k.cu", NUMBERED)
    manifest = runtime.write("k.toml", numbered_kernels(1))
    assert runtime.launch(BIN / "fetch_kernels", manifest, "compile", "k0") == "ok\0"
    assert server.stats()["jobs_queued"] > 20
    build.kill()
    build.communicate()


def test_locked_fails_on_each_kind_of_drift(cli):
    manifest = numbered_kernels(2)
    assert (
        "--lock` writes it"
        in cli.run("build", cli.write("k.toml", manifest), "--locked", status=1).stderr
    )
    cli.build(manifest, "--lock", "--toolchain", "cuda-12.9")
    bundle, lock = cli.read("k.bundle"), cli.read("k.lock")
    cli.write("k.lock", b"\xef\xbb\xbf" + lock.replace(b"\n", b"\r\n"))
    cli.build(manifest, "--locked")
    assert cli.read("k.bundle") == bundle

    def drift(text, *options):
        return cli.run("build", cli.write("k.toml", text), "--locked", *options, status=1).stderr

    assert "the toolchain is cuda-13.0" in drift(manifest, "--toolchain", "cuda-13.0")
    assert "tags" in drift(manifest + 'tags = { op = "new" }')
    assert "k2 is not in the lock" in drift(numbered_kernels(3))
    assert "k1 is no longer in the manifest" in drift(numbered_kernels(1))
    cli.write("k.cu", store_kernel("N * 7"))
    error = drift(manifest)
    assert "k1 for sm_90: the code is" in error
    assert "k0" not in error
    cli.write("k.lock", lock.replace(b"format = 1", b"format = 2"))
    assert "newer Cubinet" in drift(manifest)
    assert cli.read("k.bundle") == bundle


def test_a_record_becomes_a_bundle_without_the_sources(cli, server, new_cli):
    record = {"CUBINET_RECORD": str(cli.folder / "record")}
    cli.write("src/include/v.h", "#define V 5\n")
    cli.write("src/one.cu", "#include <v.h>\n" + store_kernel("V"))
    digest = cli.compile("src/one.cu", "-Isrc/include", **record)["digest"]
    cli.compile("src/one.cu", "-Isrc/include", target="90", **record)
    for n in (1, 2, 2):
        cli.compile("k.cu", f"-DN={n}", **record)
    cli.launch(
        BIN / "fetch_kernels", cli.write("k.toml", numbered_kernels(9)), "compile", "k7", **record
    )
    cli.refuse("k.cu", **record)
    shutil.rmtree(cli.folder / "src")

    other = new_cli(server)
    shutil.copytree(cli.folder / "record", other.folder / "record")
    assert counts(other.json("build", "record")) == (5, 0)
    kernels = other.json("inspect", "record.bundle", "--sass=false")["kernels"]
    assert [k["digest"] for k in kernels if (k["id"], k["target"]) == ("one", "sm_80")] == [digest]
    assert "k7" in [k["id"] for k in kernels]
    assert len(other.json("list", "record.bundle", "--tag", "N=2")["kernels"]) == 1
    assert counts(other.json("build", "record", "-t", "sm_100a")) == (0, 4)


@pytest.mark.parametrize(
    ("options", "header", "subject"),
    [
        ([], "#define V 2", "header v.h"),
        (["--fast-math"], None, "option fast_math"),
        (["-DX=3"], None, "macro X"),
        (["--toolchain", "cuda-12.9"], None, "toolchain"),
    ],
)
def test_explain_names_the_difference_before_and_after_the_miss(
    cli, server, new_cli, options, header, subject
):
    cli.write("v.h", "#define V 1")
    source = cli.write("k.cu", '#include "v.h"\n' + store_kernel("V"))
    assert "no earlier request" in cli.run("explain", source, "-t", "80").stdout
    cli.compile(source, "-DOTHER", "-DVARIANT", "-O1", "--lineinfo")
    cli.compile(source)
    if header:
        cli.write("v.h", header)
    for cache in ["miss", "hit"]:
        answer = new_cli(server).json("explain", source, "-t", "80", *options)
        assert (answer["cache"], [d["subject"] for d in answer["differences"]]) == (
            cache,
            [subject],
        )
        assert cli.compile(source, *options)["key"] == answer["key"]


def test_explain_finds_a_variants_own_past_among_many(cli):
    cli.build(numbered_kernels(30))
    cli.write("k.cu", store_kernel("N + 1"))
    kernels = cli.json("explain", "k.toml")["kernels"]
    assert [[d["subject"] for d in k["differences"]] for k in kernels] == [["source content"]] * 30
