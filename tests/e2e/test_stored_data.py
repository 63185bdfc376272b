"""What users stored with a release opens whole in every later one.

Each archive in tests/stored was made by one release, and never changes. For a release that changes
a format, add one:

    PYTHONPATH=tests python tests/e2e/test_stored_data.py tests/stored/VERSION.tar.xz
"""

import hashlib
import json
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

import grpc
import pytest

from harness import (
    BIN,
    NUMBERED,
    ROOT,
    Cli,
    Server,
    noisy_source,
    numbered_kernels,
    toolchain_folder,
)

ARCHIVES = sorted((ROOT / "tests" / "stored").glob("[0-9]*.tar.xz"))
RELEASE = "team/ops-1.0"


def make(folder, archive):
    server = Server(folder / "server")
    cli = Cli(folder / "client", server)
    cli.write("k.cu", NUMBERED)
    cli.run("keygen", "release")
    cli.env["CUBINET_RECORD"] = "record"
    cli.build(
        numbered_kernels(2),
        "--lock",
        "--sign",
        "release.key",
        "--release",
        RELEASE,
        "-t",
        "80,90+PTX",
    )
    del cli.env["CUBINET_RECORD"]
    cli.run("pin", "k.bundle", "--name", RELEASE)
    cli.run("prefetch", "--release", RELEASE)
    cli.run("entry", "put", "key", "k.cu")
    cli.write(
        "result.json", json.dumps(cli.compile(cli.write("large.ptx", noisy_source(1, 4)).name))
    )
    # So that it has tables and blob files, and a log too.
    server.stop()
    server.start()
    cli.run("entry", "put", "later", "k.toml")
    server.stop()
    (cli.folder / "release.key").unlink()
    for options in (server.data / "db").glob("OPTIONS-*"):
        options.unlink()
    with tarfile.open(archive, "w:xz") as tar:
        tar.add(server.data, "server/data")
        tar.add(cli.folder, "client")


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name)
def stored(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path)
    return tmp_path


@pytest.fixture
def old_client(stored):
    return Cli(stored / "client", CUBINET_OFFLINE="1")


def test_there_is_an_archive():
    assert ARCHIVES


def test_the_data_folder(stored, old_client, new_server, new_cli, stock_client):
    server = new_server(folder=stored / "server")
    cli, api = new_cli(server), stock_client(server.address)
    for key, name in [("key", "k.cu"), ("later", "k.toml")]:
        assert cli.run("entry", "get", key).stdout.encode() == old_client.read(name)
    trust = {"TRUSTED": old_client.read("release.pub").decode()}
    assert cli.launch(BIN / "fetch_kernels", RELEASE, "release", "k1", **trust) == "ok\0"
    result = json.loads(old_client.read("result.json"))
    chunks = api.stub.Fetch(api.service.FetchRequest(digest=result["digest"]))
    assert b"".join(each.chunk for each in chunks) == old_client.read("large.cubin")
    request = api.stub.GetRequest(api.service.GetRequestRequest(key=result["key"])).request
    assert request.sources[0].digest == hashlib.sha256(old_client.read("large.ptx")).hexdigest()
    assert "found: 0" in cli.run("scrub").stdout
    assert server.stats()["health"] == "ok"


def test_an_entry_can_be_removed_and_a_release_pinned_again(
    stored, old_client, new_server, new_cli
):
    cli = new_cli(new_server(folder=stored / "server"))
    cli.run("entry", "remove", "key")
    cli.run("entry", "get", "key", status=1)
    cli.run("pin", old_client.folder / "k.bundle", "--name", RELEASE)


def test_a_signed_release_gets_no_second_name(stored, old_client, new_server, stock_client):
    server = new_server(folder=stored / "server")
    cli, api = Cli(stored / "other", server), stock_client(server.address)
    said = cli.run("pin", old_client.folder / "k.bundle", "--name", "v2", status=1).stderr
    assert "not as v2" in said
    (release,) = api.stub.ListReleases(api.service.ListReleasesRequest()).releases
    release.name.name = "v2"
    with pytest.raises(grpc.RpcError, match="not for the name team/v2"):
        api.stub.Pin(api.service.PinRequest(release=release))


def test_a_repair_keeps_large_values(stored, old_client, new_server, stock_client):
    (stored / "server/data/db/CURRENT").write_text("damaged")
    api = stock_client(new_server(folder=stored / "server").address)
    digest = json.loads(old_client.read("result.json"))["digest"]
    chunks = api.stub.Fetch(api.service.FetchRequest(digest=digest))
    assert b"".join(each.chunk for each in chunks) == old_client.read("large.cubin")


def test_the_log_of_calls(cli):
    report = cli.json("report", ROOT / "tests" / "stored" / "calls-1.jsonl")
    assert (report["hit_rate"], report["saved_seconds"], report["passed"]) == (0.5, 2.75, 1)
    assert report["dearest"] == [{"source": "/src/k.cu", "calls": 1, "seconds": 2.0}]


def test_a_record_of_a_program_and_the_image_filled_from_it(cli, new_cli):
    """The program compiled one kernel with NVRTC, and stored b"value" as the entry "stored/key"."""
    shutil.unpack_archive(ROOT / "tests" / "stored" / "calls-and-entries-1.tar.xz", cli.folder)
    image = new_cli(CUBINET_CACHE_DIR=str(cli.folder / "image"), CUBINET_OFFLINE="1")
    script = "from _cubinet_hooks import sharing; print(sharing.get('test', 'stored/key'))"
    assert image.run("exec", "--", sys.executable, "-c", script).stdout == "b'value'\n"
    cli.run("entry", "put", "stored/key", cli.write("value", "value"))
    assert "2 of 2 are in" in cli.run("prefetch", "record", "--allow-compile").stderr


@pytest.mark.parametrize("version", [2, 3])
def test_a_toolchains_lock(new_cli, tmp_path, version):
    # With that toolchain in place, reading the lock and comparing its digest is all there is to do.
    (tmp_path / "cuda-12.9").symlink_to(toolchain_folder("cuda-12.9"))
    cli = new_cli(CUBINET_TOOLCHAIN_DIR=str(tmp_path), CUBINET_OFFLINE="1")
    lock = ROOT / "tests" / "stored" / f"toolchain-{version}.lock"
    assert cli.run("toolchain", "add", lock).stdout.split()[-1] in lock.read_text()


def test_the_client_cache(old_client):
    result = json.loads(old_client.read("result.json"))
    # Only the cache knows the toolchain of a plain file.
    assert (
        result["toolchain"]["digest"] in old_client.run("inspect", "large.cubin", "--json").stdout
    )
    assert old_client.launch(BIN / "fetch_kernels", RELEASE, "release", "k1") == "ok\0"


def test_the_bundle(old_client):
    old_client.run("verify", "k.bundle", "--trust", "release.pub")
    old_client.use_fake_driver()
    old_client.run("run", "k.bundle", "--kernel=k1", "--block=1", "--trust=release.pub", "null")
    assert old_client.driver_log()[1][:2] == ["launch", "k"]
    assert old_client.driver_log()[0][1] in old_client.read("k.lock").decode()


def test_the_lock_file_and_the_record(old_client, cli):
    """If this fails for other code, a stage has changed what it makes of the simplest kernel."""
    cli.run("build", old_client.folder / "k.toml", "--locked", "-t", "80,90+PTX", "-o", "k.bundle")
    cli.run("build", old_client.folder / "record", "-o", "again.bundle")
    assert {kernel["id"] for kernel in cli.json("list", "again.bundle")["kernels"]} == {"k0", "k1"}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        make(Path(scratch), sys.argv[1])
