"""Without CUBINET_SERVER, the client starts a server of its own."""

import os
import shutil
import signal
import socket
import stat
import struct
import subprocess
from pathlib import Path

from harness import BIN, CASES, store_kernel, wait_until


def data_folder(cli):
    return Path(cli.env["CUBINET_CACHE_DIR"]) / "server" / socket.gethostname()


def server_pid(cli):
    folder = os.open(data_folder(cli), os.O_PATH)
    with socket.socket(socket.AF_UNIX) as probe:
        probe.connect(f"/proc/self/fd/{folder}/cubinetd.sock")
        os.close(folder)
        return struct.unpack("3i", probe.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_make_with_sixteen_jobs(new_cli):
    cli = new_cli()
    for number in range(32):
        cli.write(f"k{number}.cu", store_kernel(number))
    outputs = " ".join(f"k{number}.cubin" for number in range(32))
    cli.write(
        "Makefile", f"all: {outputs}\n%.cubin: %.cu\n\t+{BIN}/cubinet compile $< -t80 -o $@\n"
    )
    # Capturing the output would hang if the server kept make's pipes.
    subprocess.run(["make", "-j16"], cwd=cli.folder, env=cli.env, capture_output=True, check=True)
    assert len({cli.read(name) for name in outputs.split()}) == 32
    assert cli.json("stats")["compiles"] == 32


def test_it_inherits_nothing_and_is_private(new_cli, tmp_path):
    cli = new_cli(CUBINET_CACHE_DIR=str(tmp_path / ("long é %20 " * 20) / "cache"), SECRET="1")
    cli.compile(CASES / "saxpy.cu")
    pid = server_pid(cli)
    assert Path(f"/proc/{pid}/environ").read_bytes() == b"LC_ALL=C\0"
    assert os.readlink(f"/proc/{pid}/cwd") == "/"
    assert os.getsid(pid) != os.getsid(0)
    assert stat.S_IMODE(data_folder(cli).stat().st_mode) == 0o700


def test_it_is_started_again_after_a_kill(new_cli):
    cli = new_cli()
    cli.compile(CASES / "saxpy.cu")
    os.kill(server_pid(cli), signal.SIGKILL)
    assert cli.compile(CASES / "saxpy.cu", target="80,90")["cache"] == "miss"
    assert cli.json("stats")["compiles"] == 1


def test_another_version_replaces_it(new_cli, tmp_path):
    cli = new_cli()
    cli.compile(CASES / "saxpy.cu")
    old = server_pid(cli)
    upgraded = tmp_path / "upgraded" / "bin"
    upgraded.mkdir(parents=True)
    (upgraded.parent / "share").symlink_to(BIN.parent / "share")
    for program in ["cubinet", "cubinetd", "cubinet-worker-nvidia"]:
        shutil.copy(BIN / program, upgraded)
    subprocess.run([upgraded / "cubinet", "stats"], env=cli.env, check=True)
    assert os.readlink(f"/proc/{server_pid(cli)}/exe") == str(upgraded / "cubinetd")
    wait_until(lambda: has_ended(old))


def test_it_reads_its_configuration_and_exits_when_idle(new_cli):
    cli = new_cli()
    cli.write("cubinet/cubinetd.toml", "\ufeffidle-exit = 2\r\n")
    cli.compile(CASES / "saxpy.cu")
    pid = server_pid(cli)
    wait_until(lambda: has_ended(pid))
    cli.write("cubinet/cubinetd.toml", "idle-exti = 2\n")
    assert "idle-exti" in cli.run("stats", status=3).stderr


def test_deleting_the_cache_folder_gives_a_cold_start(new_cli):
    cli = new_cli()
    cli.compile(CASES / "saxpy.cu")
    old = server_pid(cli)
    shutil.rmtree(cli.cache)
    assert cli.compile(CASES / "saxpy.cu")["cache"] == "miss"
    wait_until(lambda: has_ended(old))
