"""Signatures, pins, rebuilds, and the way from a manifest to a wheel."""

import hashlib
import os
import re
import shutil
import struct
import subprocess
import sys
import tarfile

import pytest

from fleet import free_ports, is_listening
from harness import BIN, NUMBERED, ROOT, numbered_kernels, store_kernel, wait_until

RUN = ["--kernel=k1", "--block=1", "null"]


@pytest.fixture
def server(new_server):
    return new_server()


@pytest.fixture
def cli(server, new_cli):
    cli = new_cli(server)
    cli.use_fake_driver()
    cli.write("k.cu", NUMBERED)
    cli.run("keygen", "release")
    cli.run("keygen", "other")
    return cli


def test_signing_is_repeatable_and_keys_are_kept_safe(cli):
    cli.build(numbered_kernels(2), "--sign", "release.key", "-o", "signed.bundle")
    cli.build(numbered_kernels(2))
    for _ in range(2):
        cli.run("sign", "k.bundle", "--key", "release.key")
    assert cli.read("k.bundle") == cli.read("signed.bundle")
    assert (cli.folder / "release.key").stat().st_mode & 0o77 == 0
    assert "empty" in cli.run("build", "k.toml", "--sign", "", status=2).stderr
    assert (
        "would replace"
        in cli.run("build", "k.toml", "--sign=release.key", "-o", "release.key", status=2).stderr
    )
    assert "exists" in cli.run("keygen", "release", status=1).stderr
    assert "PRIVATE KEY" in cli.run("sign", "k.bundle", "--key", "release.pub", status=1).stderr


def test_openssl_makes_keys_and_checks_signatures(cli):
    cli.launch("openssl", "genpkey", "-algorithm", "ed25519", "-out", "o.key")
    public = cli.launch("openssl", "pkey", "-in", "o.key", "-pubout")
    assert cli.launch("openssl", "pkey", "-in", "release.key", "-pubout").encode() == cli.read(
        "release.pub"
    )
    digest = cli.build(numbered_kernels(2), "--sign", "o.key", "--release", "v1")["digest"]
    cli.run(
        "verify",
        "k.bundle",
        "--trust",
        cli.write("crlf.pub", "\ufeff" + public.replace("\n", "\r\n")),
    )
    cli.write("message", b"cubinet-bundle/2" + bytes.fromhex(digest) + b"v1")
    cli.write("signature", cli.read("k.bundle")[-64:])
    cli.launch(
        "openssl",
        "pkeyutl",
        "-verify",
        "-inkey",
        "o.key",
        "-rawin",
        "-in",
        "message",
        "-sigfile",
        "signature",
    )


def test_a_runtime_with_keys_refuses_all_else(cli):
    cli.build(numbered_kernels(2), "--sign", "release.key")
    good = cli.read("k.bundle")
    cli.write("k.cu", store_kernel("N + 666"))
    cli.build(numbered_kernels(2), "--sign", "other.key")
    forged = cli.read("k.bundle")
    code_end = 64 + struct.unpack_from("<Q", good, 16)[0]
    for content, cause in [
        (good[:-192], "not signed"),
        (good[:-192] + good[-96:], "signature does not match"),
        (forged, "trusted keys are"),
        (forged[:-96] + good[-96:], "changed after it was signed"),
        (good[:-1] + bytes([good[-1] ^ 1]), "signature does not match"),
        (good[: code_end - 9] + bytes(8) + good[code_end - 1 :], "damaged"),
    ]:
        cli.write("bad.bundle", content)
        assert (
            cause
            in cli.run(
                "run",
                "bad.bundle",
                "--trust",
                "release.pub",
                *RUN,
                status=1,
                CUBINET_CACHE_DIR="none",
            ).stderr
        )
        assert cause in cli.run("verify", "bad.bundle", "--trust", "release.pub", status=1).stderr
    cubin = cli.compile("k.cu", "-DN=1", target="90")["output"]
    assert "only a bundle" in cli.run("run", cubin, "--trust", "release.pub", status=1).stderr
    assert not (cli.folder / "driver").exists()
    cli.run(
        "run",
        cli.write("good.bundle", good),
        "--trust",
        "other.pub",
        "--trust",
        "release.pub",
        *RUN,
    )


def test_a_runtime_pulls_a_release_by_name_and_id(cli, new_server, new_cli):
    cli.build(numbered_kernels(3), "--sign", "release.key", "--release", "team/ops-1.0")
    # This server never compiled it.
    server = new_server()
    cli.run("pin", "k.bundle", "--name", "team/ops-1.0", "--server", server.address)
    server.process.kill()
    server.process.wait()
    server.start()

    runtime = new_cli(server)
    fetch = [BIN / "fetch_kernels", "team/ops-1.0", "release", "k2"]
    assert "trusted keys" in runtime.launch(
        *fetch, status=2, TRUSTED=cli.read("other.pub").decode()
    )
    trust = {"TRUSTED": cli.read("release.pub").decode()}
    assert runtime.launch(*fetch, **trust) == "ok\0"
    assert len(list(runtime.cache.glob("client/v1/code/*/*"))) == 2
    cli.run(
        "pin", "k.bundle", "--name=team/ops-1.0", "--sign=other.key", "--server", server.address
    )
    assert runtime.launch(*fetch, TRUSTED=cli.read("other.pub").decode()) == "ok\0"
    runtime.run("prefetch", "--release", "team/ops-1.0")
    server.stop()
    assert runtime.launch(*fetch, "k0", **trust) == "ok\0ok\0"


def test_a_signature_holds_under_its_own_name_only(cli, server, new_cli):
    long_name = "n" * 128 + "/" + "v" * 128
    cli.build(numbered_kernels(1), "--sign", "release.key")
    assert "not as v1" in cli.run("pin", "k.bundle", "--name", "v1", status=1).stderr
    cli.run("sign", "k.bundle", "--key", "release.key", "--release", long_name)
    verify = ["verify", "k.bundle", "--trust", "release.pub", "--release"]
    cli.run(*verify, long_name)
    assert "not as v1" in cli.run(*verify, "v1", status=1).stderr
    for name, *options in [[long_name], ["v1", "--sign", "release.key"]]:
        cli.run("pin", "k.bundle", "--name", name, *options)

    # As a server would that gives one release under the other's name.
    runtime = new_cli(server)
    runtime.run("prefetch", "--release", "v1")
    runtime.run("prefetch", "--release", long_name)
    indexes = [each["index"] for each in cli.json("pin", "--list")["releases"]]
    for link in runtime.cache.glob("client/v1/releases/*/*"):
        other = indexes[1 - indexes.index(link.read_bytes()[32:].decode())].encode()
        seal = hashlib.sha256(bytes.fromhex(link.name) + hashlib.sha256(other).digest())
        link.write_bytes(seal.digest() + other)
    trust = {"TRUSTED": cli.read("release.pub").decode(), "CUBINET_OFFLINE": "1"}
    assert "not as v1" in runtime.launch(BIN / "fetch_kernels", "v1", "release", status=2, **trust)


def test_a_name_stands_for_one_release(cli):
    cli.build(numbered_kernels(1))
    for _ in range(2):
        cli.run("pin", "k.bundle", "--name", "v1")
    assert [release["name"] for release in cli.json("pin", "--list")["releases"]] == ["v1"]
    cli.build(numbered_kernels(2))
    assert "another release" in cli.run("pin", "k.bundle", "--name", "v1", status=1).stderr
    cli.run("pin", "--remove", "v1")
    assert cli.json("pin", "--list")["releases"] == []
    assert "no such release" in cli.run("prefetch", "--release", "v1", status=1).stderr
    assert "another release" in cli.run("pin", "k.bundle", "--name", "v1", status=1).stderr
    for name in ["../x", "a/b/c", "/x", "a b"]:
        cli.run("pin", "k.bundle", "--name", name, status=2)


def test_a_rebuild_passes_every_cache(cli, server, new_server):
    cli.build(numbered_kernels(2))
    for number, arguments in enumerate(
        [["k.bundle"], ["k.bundle", "--manifest=k.toml"], ["k.toml"]]
    ):
        assert "2 of 2 rebuilds" in cli.run("verify", *arguments, "--rebuild").stdout
        assert server.stats()["nvrtc_runs"] == server.stats()["ptxas_runs"] == 4 + 2 * number
    elsewhere = ["verify", "k.bundle", "--rebuild", "--server", new_server().address]
    assert "--manifest" in cli.run(*elsewhere, status=1).stderr
    cli.write("k.cu", store_kernel("N * 7"))
    done = cli.run(*elsewhere, "--manifest=k.toml", status=1)
    assert "k1 for sm_90: a rebuild gives other bytes" in done.stderr
    assert "1 of 2" in done.stdout


@pytest.fixture
def project(cli, tmp_path):
    """A copy of the wheel example, with `cubinet` on PATH and the runtime installed."""
    shutil.copytree(ROOT / "examples" / "wheel", cli.folder, dirs_exist_ok=True)
    for key in cli.folder.glob("release.*"):
        key.unlink()
    prefix = tmp_path / "prefix"
    subprocess.run(
        ["cmake", "--install", BIN.parent, "--component=runtime", "--prefix", prefix], check=True
    )
    path = os.pathsep.join([str(BIN), os.path.dirname(sys.executable), cli.env["PATH"]])
    cli.env |= {"PATH": path, "CMAKE_PREFIX_PATH": str(prefix)}
    return cli


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_cmake_follows_a_bundles_headers(project, generator):
    project.run("keygen", "release")
    project.run("build", "kernels/kernels.toml", "--lock")
    project.launch("cmake", "-G", generator, "-B", "out dir")
    build = ["cmake", "--build", "out dir"]
    assert "Building the bundle" in project.launch(*build)
    assert "Building the bundle" not in project.launch(*build)
    project.write(
        "kernels/vectors.h", project.read("kernels/vectors.h").replace(b"v.w *", b"v.w +")
    )
    assert "drifted" in project.launch(*build, status=1 if generator == "Ninja" else 2)


def test_the_page_on_wheels(project, server):
    page = (ROOT / "docs" / "guides" / "wheels.md").read_text()
    *online, offline = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)
    project.launch("bash", "-ec", "".join(online))
    make_sdist = "from scikit_build_core.build import build_sdist; build_sdist('sdist')"
    project.launch("python", "-c", make_sdist)
    with tarfile.open(next(project.folder.glob("sdist/*"))) as sdist:
        keys = {name.split("/")[-1] for name in sdist.getnames() if "/release." in name}
    assert keys == {"release.pub"}
    server.stop()
    shutil.rmtree(project.cache)
    log = project.launch(
        BIN / "read_only_disk", "bash", "-ec", offline, FAKE_CUDA_LOG="/dev/stderr"
    )

    project.run("unpack", "installed/example_ops/kernels.bundle")
    load, launch = (line.split() for line in log.splitlines()[1:])
    assert load[1] == hashlib.sha256(project.read("scale.sm_90a.cubin")).hexdigest()
    assert launch[-2:] == ["01000000", struct.pack("<f", 10).hex()]


def test_the_page_on_mirrors(project, server):
    port = free_ports(1)[0]
    page = (ROOT / "docs" / "guides" / "mirror.md").read_text().replace("8000", str(port))
    publish, serve, package, launch, by_name = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)
    project.launch("bash", "-ec", publish + package)
    project.run("unpack", "kernels.bundle")
    code = project.read("scale.sm_90a.cubin")
    server.stop()
    del project.env["CUBINET_SERVER"]
    project.use_fake_driver()
    project.env |= {"PYTHONPATH": str(BIN.parent / "python"), "no_proxy": "*"}
    shutil.rmtree(project.cache)
    assert "the mirror http://127.0.0.1" in project.launch("bash", "-ec", launch, status=1)

    with subprocess.Popen(
        ["bash", "-c", "exec " + serve], cwd=project.folder, env=project.env
    ) as web:
        try:
            wait_until(lambda: is_listening(port))
            assert "sm_90a\n" in project.launch("bash", "-ec", by_name)
            shutil.rmtree(project.cache)
            project.launch("bash", "-ec", launch)
        finally:
            web.kill()
    project.launch("bash", "-ec", launch)
    *_, load, started = project.driver_log()
    assert load[1] == hashlib.sha256(code).hexdigest()
    assert started[-2:] == ["01000000", struct.pack("<f", 10).hex()]
