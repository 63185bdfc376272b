"""What another user of the machine can do: by default, nothing."""

import os
import shutil
import stat
import tempfile
from pathlib import Path

import pytest

from harness import BIN, NUMBERED, ROOT, Cli, numbered_kernels

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="it takes root to be another user")


def as_user(number):
    return ["setpriv", f"--reuid={number}", f"--regid={number}", "--clear-groups"]


OTHER = as_user(54322)


@pytest.fixture
def home():
    """A folder that all may use, with the programs."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o777)
        for program in ["cubinet", "cubinetd"]:
            shutil.copy(BIN / program, name)
        yield Path(name)


def readable_by_others(cli, *folders):
    found = cli.launch(*OTHER, "sh", "-c", 'find "$@" -type f -readable 2>&-; true', "-", *folders)
    return found.split()


@pytest.mark.parametrize("host", ["127.0.0.1", "127.0.0.2", "localhost", "unix"])
def test_a_server_serves_its_own_user_and_root(home, new_server, host):
    address = f"unix:{home}/socket" if host == "unix" else f"{host}:0"
    server = new_server(
        folder=home, prefix=as_user(54321), program=home / "cubinetd", address=address
    )
    cli = Cli(home / "work", server)
    put = [home / "cubinet", "entry", "put", "key", "/dev/null"]
    cli.launch(*put)
    cli.launch(*as_user(54321), *put)
    assert "`cubinet token NAME" in cli.launch(*OTHER, *put, status=3)
    assert "uid 54321" in cli.run("entry", "list").stdout


@pytest.mark.parametrize("address", ["127.0.0.1:0", "unix:{home}/data/socket"])
def test_a_token_lets_another_user_in(home, new_server, address):
    cli = Cli(home / "work")
    token = cli.run("token", "them", "--access", "access.toml", "--role", "read").stdout.strip()
    (home / "data").mkdir()
    access = ["--access", cli.folder / "access.toml"]
    server = new_server(*access, folder=home, address=address.format(home=home))
    ask = [*OTHER, home / "cubinet", "pin", "--list", "--server", server.address]
    cli.launch(*ask, CUBINET_TOKEN=token)
    assert "CUBINET_TOKEN" in cli.launch(*ask, status=3)


def test_what_is_stored_is_closed_until_it_is_shared(home, new_server):
    server = new_server("--backup-dir", home / "backups", folder=home)
    cli = Cli(home / "work", server, CUBINET_RECORD=str(home / "record"))
    cli.write("k.cu", NUMBERED)
    cli.build(numbered_kernels(1))
    cli.run("pin", "k.bundle", "--name", "v1")
    cli.run("backup", "--name", "b")
    cli.launch(home / "cubinetd", "--data-dir", home / "restored", "--restore", home / "backups/b")
    folders = [server.data, home / "backups/b", home / "restored", home / "record", cli.cache]
    assert readable_by_others(cli, *folders) == []
    for folder in folders:
        cli.run("share", folder)
    server.stop()
    server.start()
    cli.build(numbered_kernels(2))
    assert all(readable_by_others(cli, folder) for folder in folders)


def test_a_prefetched_cache_is_shared_with_one_flag(home, new_server):
    cli = Cli(home / "work", new_server())
    cli.write("k.cu", NUMBERED)
    cli.build(numbered_kernels(1))
    cli.run("pin", "k.bundle", "--name", "v1")
    cli.env["CUBINET_CACHE_DIR"] = str(home / "image")
    cli.run("prefetch", "--release", "v1", "--share")
    cli.launch(*OTHER, home / "cubinet", "prefetch", "--release", "v1", CUBINET_OFFLINE="1")


def test_the_folders_of_an_earlier_release_are_closed(home, new_server):
    shutil.unpack_archive(ROOT / "tests" / "stored" / "0.1.0.tar.xz", home)
    backup = shutil.copytree(home / "server/data", home / "backups/old")
    (backup / "SHA256SUMS").touch()
    folders = [home / "server/data", backup, home / "client/.cache", home / "client/record"]
    cli = Cli(home / "client")
    cli.launch("chmod", "-R", "a+rX", *folders)
    server = new_server("--backup-dir", home / "backups", folder=home / "server")
    cli.run("build", "record", "--dry-run", "--server", server.address)
    assert readable_by_others(cli, *folders) == []


def test_a_team_keeps_a_cache_that_it_has_set_up_for_its_group(home, new_server):
    cli = Cli(home / "work", new_server())
    cli.cache.mkdir()
    cli.cache.chmod(0o2775)
    cli.run("compile", cli.write("k.cu", NUMBERED), "-t90", "-DN=1")
    assert (cli.cache / "client").stat().st_mode & (stat.S_IRGRP | stat.S_IROTH) == stat.S_IRGRP
