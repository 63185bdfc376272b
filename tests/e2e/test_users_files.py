"""No command deletes or overwrites what Cubinet did not make, and a replaced file stays itself."""

import contextlib
import os
import signal
import stat
import subprocess
import xml.etree.ElementTree as ET

import pytest

from harness import BIN, NUMBERED, numbered_kernels, store_kernel, wait_until

MANIFEST = 'targets = ["sm_90"]\n[[kernel]]\nid = "k"\nsource = "k.cu"\n'


def files_below(folder):
    return {
        path: path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and ".cache" not in path.parts
    }


def test_a_server_leaves_other_files_in_its_folders(new_server, new_cli, tmp_path):
    for name in ["s/data/checkpoint/model.pt", "s/data/db.partial/x", "backups/b.partial/x"]:
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text("mine")
    before = files_below(tmp_path)
    server = new_server("--backup-dir", tmp_path / "backups", folder=tmp_path / "s")
    new_cli(server).run("backup", "--name", "b")
    server.stop()
    assert before.items() <= files_below(tmp_path).items()


@pytest.mark.parametrize("name", ["FORMAT", "db/CURRENT", "db/notes", "pins/board", "scrubbed"])
def test_a_server_refuses_a_folder_in_which_its_names_are_taken(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    command = [BIN / "cubinetd", "--data-dir", tmp_path, "--listen=127.0.0.1:0", "--idle-exit=1"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, files_below(tmp_path)) == (2, {tmp_path / name: b"mine"})
    assert name.split("/")[0] + " is not a server's" in done.stderr


def test_only_a_toolchain_is_removed_as_one(cli):
    notes = cli.write("tools/notes/todo", "mine")
    cli.run("toolchain", "remove", "notes", status=1, CUBINET_TOOLCHAIN_DIR=str(notes.parents[1]))
    assert notes.exists()


@pytest.mark.parametrize(
    "command",
    [
        "compile k.cu -t90 -o values.inc --emit cubin",
        "compile k.cu -t90 -o soft.cubin",
        "compile k.cu -t90 -o hard.cubin",
        "compile k.cu -t90 --bundle values.inc",
        "compile k.cu -t90 -o other.cu --emit cubin",
        "compile k.cu -t90 -o new --bundle ./new",
        "compile k.cu -t90 -o dangling --bundle new",
        "build k.toml -o k.cu",
        "build k.toml --junit values.inc",
        "build k.toml --depfile values.inc",
        "build k.toml -o new --junit new",
        "build k.toml --depfile k.bundle",
        "build k.toml --lock --lock-file poetry.lock",
        "merge k.bundle -o k.bundle",
        "split k.bundle -o parts",
        "unpack k.bundle -o parts",
        "export k.bundle -o . --name other",
        "diff k.cu k.bundle --html values.inc",
        "run k.bundle out:i32:1=k.bundle",
        "trace k.bundle out:i32:1=new -o new",
    ],
)
def test_no_output_replaces_an_input_or_another_output(cli, command):
    header = cli.write("values.inc", "#define N 1\n")
    cli.write("k.cu", '#include "values.inc"\n' + NUMBERED)
    for name in ["other.cu", "other.h", "poetry.lock"]:
        cli.write(name, "mine")
    cli.build(MANIFEST)
    (cli.folder / "soft.cubin").symlink_to(header)
    (cli.folder / "hard.cubin").hardlink_to(header)
    (cli.folder / "dangling").symlink_to("new")
    (cli.folder / "parts").mkdir()
    for name in ["k.sm_90.bundle", "k.sm_90.cubin"]:
        (cli.folder / "parts" / name).symlink_to("../k.bundle")
    before = files_below(cli.folder)
    said = cli.run(*command.split(), status=2).stderr
    assert "would replace" in said or "are one file" in said
    assert files_below(cli.folder) == before


def test_what_a_command_made_it_may_replace(cli):
    cli.write("k.cu", store_kernel(1))
    for _ in range(2):
        cli.build(MANIFEST, "--lock", "--junit", "/dev/null", "--depfile", "/dev/null")
        cli.run("export", "k.bundle", "-o", "out", "--abi", "tvm-ffi")


def test_a_replaced_file_keeps_its_owner_mode_and_links(cli):
    old = cli.write("k.cubin", "old")
    old.chmod(0o640)
    owner = (54321, 54322) if os.geteuid() == 0 else (os.getuid(), os.getgid())
    os.chown(old, *owner)
    (cli.folder / "soft.cubin").symlink_to("k.cubin")
    for value in [1, 2]:
        cli.compile(cli.write("k.cu", store_kernel(value)), "-o", "soft.cubin")
        info = old.stat()
        assert (info.st_uid, info.st_gid, stat.S_IMODE(info.st_mode)) == (*owner, 0o640)
        if value == 1:
            (cli.folder / "hard.cubin").hardlink_to(old)
    cli.compile("k.cu", "-o", "fresh.cubin")
    assert len({cli.read(f"{name}.cubin") for name in ["k", "soft", "hard", "fresh"]}) == 1


def test_a_token_leaves_the_access_file_as_readable_as_it_was(cli):
    cli.run("token", "a", "--access", "access.toml", "--role", "read")
    (cli.folder / "access.toml").chmod(0o604)
    cli.launch("sh", "-c", f"umask 077; {BIN}/cubinet token b --access access.toml --role read")
    assert stat.S_IMODE((cli.folder / "access.toml").stat().st_mode) == 0o604


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_no_temporary_file(cli, how):
    cli.run("entry", "put", "large", cli.write("in", os.urandom(64 << 20)))
    out = cli.write("out/file", "old")
    process = cli.start("entry", "get", "large", "-o", out)

    def is_writing():
        links = [f"/proc/{process.pid}/fd/{fd}" for fd in range(3, 32)]
        with contextlib.suppress(OSError):
            return any(os.path.realpath(link).startswith(str(out.parent)) for link in links)

    wait_until(lambda: process.poll() is not None or is_writing(), pause=0)
    process.send_signal(how)
    process.communicate()
    assert list(out.parent.iterdir()) == [out]
    assert out.read_bytes() in (b"old", cli.read("in"))


def test_reports_are_well_formed_whatever_an_id_holds(cli):
    cli.write("k.cu", NUMBERED)
    manifest = numbered_kernels(1).replace('"k{n}"', r'"<&\"]]>\uFFFE\uFFFF{n}"')
    cli.build(manifest, "--junit", "report.xml")
    assert ET.parse(cli.folder / "report.xml").find("*/testcase").get("name").startswith('<&"]]>')


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("build k.toml --depfile", "Makefile"),
        ("build k.toml --junit", "k.lock"),
        ("build k.toml -o", "other.mlir"),
        ("compile k.cu -t90 -o", "secret"),
        ("compile k.cu -t90 --emit ptx -o", "notes.txt"),
        ("entry get e -o", "release.key"),
    ],
)
def test_no_output_replaces_text_of_another_kind(cli, command, name):
    cli.write("k.cu", store_kernel(1))
    cli.write("k.toml", MANIFEST)
    cli.run("entry", "put", "e", "k.cu")
    for _ in range(2):
        cli.run(*command.split(), "earlier")
    cli.write(name, "k.bundle: mine\n")
    assert "did not make" in cli.run(*command.split(), name, status=2).stderr
    assert cli.read(name) == b"k.bundle: mine\n"


def test_a_token_that_nobody_got_leaves_nothing(cli):
    command = f"{BIN}/cubinet token a --access access.toml --role admin >/dev/full"
    cli.launch("sh", "-c", command, status=3)
    assert not files_below(cli.folder)
