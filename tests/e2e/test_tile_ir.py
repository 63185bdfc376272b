"""Tile IR, beside NVIDIA's own tileiras."""

import re

import pytest

from harness import CASES, toolchain_file

AXPY, MATMUL = CASES / "tile_axpy.tileirbc", CASES / "tile_matmul.tileirbc"
MANIFEST = f"""targets = ["sm_80", "sm_90", "sm_100"]
[[kernel]]
id = "axpy"
source = "{AXPY}"
"""


def stock(cli, source, *options):
    tileiras = toolchain_file("bin/tileiras", "cuda-13.5")
    cli.launch("env", "-i", tileiras, source, *options, "--host-os=linux", "-o", "stock.cubin")
    return cli.read("stock.cubin")


@pytest.mark.parametrize(
    ("source", "target", "ours", "theirs"),
    [
        (AXPY, "sm_80", [], []),
        (AXPY, "sm_90", ["--host=aarch64"], ["--host-arch=aarch64"]),
        (AXPY, "sm_120", ["-O1", "--lineinfo"], ["-O1", "--lineinfo"]),
        (MATMUL, "sm_90", [], []),
    ],
)
def test_it_gives_tileiras_bytes(cli, source, target, ours, theirs):
    result = cli.compile(source, *ours, "-o", "ours.cubin", target=target)
    assert cli.read("ours.cubin") == stock(cli, source, f"--gpu-name={target}", *theirs)
    assert result["toolchain"]["name"] == "cuda-13.5"
    [kernel] = result["kernels"]
    assert (kernel["name"], len(kernel["params"])) == (source.stem, 7 if source == AXPY else 15)


def test_the_key_has_the_host_and_not_the_files_name(new_server, new_cli):
    server = new_server("--sandbox=namespaces")
    cli = new_cli(server)
    first = cli.compile(AXPY, target="sm_90")
    assert first["targets"] == ["sm_90a"]
    again = new_cli(server).compile(
        cli.write("My Kérnel.TILEIRBC", AXPY.read_bytes()), target="90a"
    )
    assert (again["digest"], server.stats()["tileiras_runs"]) == (first["digest"], 1)
    assert cli.compile(AXPY, "--host=aarch64", target="sm_90")["digest"] != first["digest"]


def test_it_is_bundled_inspected_and_guarded(cli):
    cli.build(MANIFEST, "--lock")
    cli.run("build", "k.toml", "--locked")
    cli.run("check", "k.bundle", "--device=10.0")
    cli.run("check", "k.bundle", "--device=10.3", status=1)
    assert "built for" in cli.run("export", "k.bundle", "--host=aarch64", "-oout", status=1).stderr
    assert "LDG" in cli.text(AXPY, "sass", target="sm_90")
    assert "registers" in cli.refuse(AXPY, "--expect", "registers < 4", target="sm_90")
    cli.run("verify", "k.bundle", "--rebuild")
    cli.run("diff", AXPY, AXPY, "-t90")


@pytest.mark.parametrize(
    ("option", "status", "words"),
    [
        ("-tsm_75", 2, "needs sm_80"),
        ("-tsm_100f", 2, "whole family"),
        ("-t9.0+PTX", 2, "PTX for"),
        ("--toolchain=cuda-13.0", 1, "has no tileiras"),
        ("--fast-math", 2, "cannot apply"),
    ],
)
def test_what_cannot_be_is_refused(cli, option, status, words):
    assert words in cli.refuse(AXPY, option, status=status)


def test_a_damaged_file_is_refused(cli):
    for content in [AXPY.read_bytes()[:300], b"entry @k() {}", b""]:
        assert re.search("bytecode|magic", cli.refuse(cli.write("k.tileirbc", content)))
