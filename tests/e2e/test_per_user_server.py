"""Without CUBINET_SERVER, the client starts a server of its own."""

import fcntl
import os
import shutil
import signal
import socket
import stat
import struct
import subprocess
import time
from pathlib import Path

from harness import (
    BIN,
    CASES,
    children_of,
    has_ended,
    numbered_kernels,
    process_state,
    slow_source,
    store_kernel,
    wait_until,
)


def data_folder(cli):
    return Path(cli.env["CUBINET_CACHE_DIR"]) / "server" / socket.gethostname()


def server_pid(cli):
    folder = os.open(data_folder(cli), os.O_PATH)
    with socket.socket(socket.AF_UNIX) as probe:
        probe.connect(f"/proc/self/fd/{folder}/cubinetd.sock")
        os.close(folder)
        return struct.unpack("3i", probe.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]


def other_installation(folder):
    programs = folder / "other" / "bin"
    programs.mkdir(parents=True)
    (programs.parent / "share").symlink_to(BIN.parent / "share")
    for program in ["cubinet", "cubinetd", "cubinet-worker-nvidia"]:
        shutil.copy(BIN / program, programs)
    return programs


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
    upgraded = other_installation(tmp_path)
    subprocess.run([upgraded / "cubinet", "stats"], env=cli.env, check=True)
    assert os.readlink(f"/proc/{server_pid(cli)}/exe") == str(upgraded / "cubinetd")
    wait_until(lambda: has_ended(old))


def test_a_running_compile_ends_before_it_is_replaced(new_cli, tmp_path):
    cli = new_cli()
    cli.write("cubinet/cubinetd.toml", "drain = 0\n")
    cli.run("stats")
    old = server_pid(cli)

    def busy_job():
        jobs = [job for worker in children_of(old) for job in children_of(worker)]
        return next((job for job in jobs if process_state(job).ticks > 2), None)

    compiling = cli.start("compile", cli.write("k.cu", slow_source(13)), "-t80")
    job = wait_until(busy_job)
    os.kill(job, signal.SIGSTOP)
    other = other_installation(tmp_path) / "cubinet"
    replacing = subprocess.Popen([other, "stats"], env=cli.env, stderr=subprocess.PIPE)
    wait_until(lambda: "draining" in (data_folder(cli) / "cubinetd.log").read_text())
    assert b"waiting for the earlier per-user server" in replacing.stderr.readline()
    assert (has_ended(job), replacing.poll()) == (False, None)
    os.kill(job, signal.SIGCONT)
    assert (compiling.wait(), replacing.wait()) == (0, 0)
    wait_until(lambda: has_ended(old))


def test_two_installations_take_turns(new_cli, tmp_path):
    cli = new_cli()
    builds = []
    for name, programs in [("a", BIN), ("b", other_installation(tmp_path))]:
        cli.write(f"{name}/k.cu", store_kernel(f"N + '{name}'"))
        manifest = cli.write(f"{name}/k.toml", numbered_kernels(60))
        builds.append(
            subprocess.Popen(
                [programs / "cubinet", "build", manifest], cwd=manifest.parent, env=cli.env
            )
        )
    assert [build.wait() for build in builds] == [0, 0]
    assert cli.read("a/k.bundle") != cli.read("b/k.bundle")


def test_a_server_that_holds_its_data_and_listens_late_is_joined(new_cli, tmp_path):
    """As when the client that started it was killed."""
    cli = new_cli()
    cli.run("stats")
    cli.run("stop")
    folder = data_folder(cli)
    with (folder / "lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        waiting = cli.start("stats")
        time.sleep(1)
        assert waiting.poll() is None
        options = ["--data-dir", tmp_path / "data", "--listen", f"unix:{folder}/cubinetd.sock"]
        with subprocess.Popen([BIN / "cubinetd", *options]) as late:
            try:
                assert waiting.wait(15) == 0
            finally:
                late.terminate()


def test_a_waiting_client_follows_a_folder_that_is_made_anew(new_cli):
    cli = new_cli()
    cli.run("stats")
    cli.run("stop")
    with (data_folder(cli) / "lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        waiting = cli.start("stats")
        time.sleep(1)
        waiting.send_signal(signal.SIGSTOP)
        shutil.rmtree(cli.cache)
    cli.run("stats")
    waiting.send_signal(signal.SIGCONT)
    assert waiting.wait(15) == 0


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


def test_stats_begin_with_the_outcomes(cli):
    names = [line.split()[0] for line in cli.run("stats").stdout.splitlines()]
    assert names[:5] == ["health", "sandbox", "requests", "hits", "misses"]
