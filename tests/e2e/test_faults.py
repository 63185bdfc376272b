"""Crashes, limits, damage and full disks."""

import json
import os
import re
import resource
import shlex
import shutil
import signal
import subprocess

import pytest

from harness import CASES, busy_process, children_of, slow_source, store_kernel, wait_until

DAMAGE = {
    "emptied": lambda data: b"",
    "halved": lambda data: data[: len(data) // 2],
    "flipped": lambda data: bytes(b ^ (i == len(data) // 2) for i, b in enumerate(data)),
}


def test_a_crash_gives_a_reproducer_and_is_not_cached(new_server, new_cli):
    server = new_server()
    cli = new_cli(server)
    error = cli.refuse(CASES / "assembler_crash.ptx", "-o", "it's out.cubin", status=3)
    assert "ptxas crashed" in error
    command = shlex.split(re.search(r"^ +cubinet (replay .*)", error, re.M)[1])

    elsewhere = new_cli(server)
    shutil.copy(cli.folder / command[1], elsewhere.folder)
    assert "ptxas crashed" in elsewhere.run(*command, status=3).stderr
    assert server.stats()["ptxas_runs"] == 2
    cli.compile(CASES / "saxpy.cu")


@pytest.mark.parametrize(
    ("limit", "words"),
    [(["--job-timeout", "1"], "nvrtc timed out"), (["--job-memory", "200MiB"], "200 MiB")],
)
def test_a_job_past_its_limit(new_server, new_cli, limit, words):
    server = new_server(*limit)
    cli = new_cli(server)
    cli.write("endless.h", slow_source(40))
    assert words in cli.refuse(cli.write("k.cu", '#include "endless.h"'), status=3)
    (cli.folder / "endless.h").unlink()
    assert words in cli.run("replay", "k.cubin.repro", status=3).stderr
    cli.compile(CASES / "saxpy.cu")


def test_output_past_its_limit(new_server, new_cli):
    cli = new_cli(new_server("--job-output", "1MiB"))
    cli.write("k.cu", "__device__ char big[4 << 20] = {1};\n" + store_kernel("big[1]"))
    assert "--job-output" in cli.refuse("k.cu", status=3)


def running(server):
    return server.stats()["jobs_running"]


@pytest.mark.parametrize("kill_worker", [False, True])
def test_sixty_four_callers_share_one_compile(new_server, new_cli, kill_worker):
    server = new_server()
    cli = new_cli(server)
    cli.write("k.cu", slow_source(14))
    command = ["compile", "k.cu", "-t80", "--json"]
    first = cli.start(*command)
    job = busy_process(server)
    os.kill(job, signal.SIGSTOP)
    others = [cli.start(*command, "-o", f"{number}.cubin") for number in range(63)]
    wait_until(lambda: server.stats()["callers_waiting"] == 64)
    first.kill()
    first.communicate()
    wait_until(lambda: server.stats()["callers_waiting"] == 63)

    os.kill(job, signal.SIGKILL if kill_worker else signal.SIGCONT)
    outputs = [json.loads(process.communicate()[0]) for process in others]
    assert server.stats()["compiles"] == 1
    if kill_worker:
        assert {(p.returncode, out["stage"]) for p, out in zip(others, outputs, strict=True)} == {
            (3, "nvrtc")
        }
        assert cli.compile("k.cu")["cache"] == "miss"
    else:
        assert len({output["digest"] for output in outputs}) == 1


def test_a_job_that_nobody_waits_for_is_killed(new_server, new_cli):
    server = new_server()
    cli = new_cli(server)
    cli.write("k.cu", slow_source(40))
    process = cli.start("compile", "k.cu", "-t80")
    job = busy_process(server)
    process.kill()
    process.communicate()
    wait_until(lambda: not os.path.exists(f"/proc/{job}"))
    assert "did not answer in time" in cli.refuse("k.cu", "--timeout", "1", status=3)
    wait_until(lambda: running(server) == 0)


def test_a_hit_does_not_queue_behind_compiles(new_server, new_cli):
    server = new_server("--jobs", "1")
    cli = new_cli(server)
    cli.compile(CASES / "saxpy.cu")
    cli.write("k.cu", slow_source(40))
    blocked = [cli.start("compile", "k.cu", "-t80", f"-DUNUSED={number}") for number in range(8)]
    os.kill(busy_process(server), signal.SIGSTOP)
    wait_until(lambda: server.stats()["jobs_queued"] == 7)
    assert new_cli(server).compile(CASES / "saxpy.cu")["cache"] == "hit"
    for process in blocked:
        process.kill()
        process.communicate()


def test_dead_workers_are_replaced(new_server, new_cli):
    server = new_server()
    cli = new_cli(server)
    cli.compile(CASES / "softplus.mlir")
    for worker in children_of(server.process.pid):
        os.kill(worker, signal.SIGKILL)
    cli.compile(CASES / "softplus.mlir", target="sm_90")


def test_a_job_outlives_its_worker(new_server, new_cli):
    server = new_server()
    cli = new_cli(server)
    cli.write("k.cu", slow_source(14))
    process = cli.start("compile", "k.cu", "-t80")
    os.kill(busy_process(server), signal.SIGSTOP)
    for worker in children_of(server.process.pid):
        os.kill(worker, signal.SIGKILL)
    errors = process.communicate()[1]
    assert process.returncode == 0, errors


def test_a_worker_out_of_file_descriptors(new_server, new_cli):
    server = new_server()
    cli = new_cli(server)
    cli.compile(CASES / "saxpy.cu")
    cli.write("k.cu", "#include <cuda_fp16.h>\n" + store_kernel(1))
    # Room to receive the job, and none to open a header.
    for pid in wait_until(lambda: len(found := server.job_processes()) == 2 and found):
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (8, 8))
    assert "Too many open files" in cli.refuse("k.cu", status=3)
    assert cli.compile("k.cu")["cache"] == "miss"


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_restart_keeps_the_cache(new_server, new_cli, stop):
    server = new_server()
    first = new_cli(server).compile(CASES / "saxpy.cu")
    server.process.send_signal(stop)
    server.process.wait()
    server.start()
    assert new_cli(server).compile(CASES / "saxpy.cu") == first | {"cache": "hit"}
    assert server.stats()["compiles"] == 0


@pytest.mark.parametrize("how", DAMAGE)
@pytest.mark.parametrize("kind", ["results", "code"])
def test_a_damaged_client_cache(cli, kind, how):
    first = cli.compile(CASES / "saxpy.cu")
    assert cli.compile(CASES / "saxpy.cu", CUBINET_OFFLINE="1")["digest"] == first["digest"]
    (entry,) = cli.cache.glob(f"client/v1/{kind}/*/*")
    entry.write_bytes(DAMAGE[how](entry.read_bytes()))
    error = cli.refuse(CASES / "saxpy.cu", status=3, CUBINET_OFFLINE="1")
    assert "damaged" in error
    assert "CUBINET_OFFLINE" in error
    assert cli.compile(CASES / "saxpy.cu")["digest"] == first["digest"]
    cli.compile(CASES / "saxpy.cu", CUBINET_OFFLINE="1")


@pytest.mark.parametrize("how", DAMAGE)
@pytest.mark.parametrize("files", ["*.blob", "*.sst", "MANIFEST-*", "*"])
def test_damaged_server_files(new_server, new_cli, files, how):
    server = new_server()

    def compile_anew():
        cli = new_cli(server)
        cli.write("table.h", f"__device__ int table[] = {{{str(list(range(0, 90000, 7)))[1:-1]}}};")
        return cli.compile(cli.write("k.cu", '#include "table.h"\n' + store_kernel("table[*out]")))

    first = compile_anew()
    # A start moves the log's content into tables and blob files.
    server.stop()
    server.start()
    server.stop()
    damaged = list((server.data / "db").glob(files))
    assert damaged
    for path in damaged:
        path.write_bytes(DAMAGE[how](path.read_bytes()))
    server.start()
    assert compile_anew()["digest"] == first["digest"]
    assert compile_anew()["cache"] == "hit"
    wait_until(lambda: server.stats()["health"] == "ok")


def test_a_client_cache_that_cannot_be_written(cli):
    key = cli.compile(CASES / "saxpy.cu")["key"]
    (entry,) = cli.cache.glob(f"client/v1/results/*/{key}")
    # A write that was cut short, and a name that no rename can replace.
    (entry.parent / ".cubinet-123").write_bytes(entry.read_bytes()[:100])
    entry.unlink()
    (entry / "in-the-way").mkdir(parents=True)
    (cli.folder / "saxpy.cubin").unlink()
    assert cli.compile(CASES / "saxpy.cu")["size"] == len(cli.read("saxpy.cubin"))


def test_the_client_cache_serves_while_the_server_is_down(new_server, new_cli):
    server = new_server()
    cli = new_cli(server)
    cli.compile(CASES / "saxpy.cu")
    server.stop()
    assert cli.compile(CASES / "saxpy.cu")["cache"] == "hit"
    assert server.address in cli.refuse(CASES / "saxpy.cu", target="sm_90", status=3)


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "server" / "data"
    disk.mkdir(parents=True)
    if subprocess.call(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk]) != 0:
        pytest.skip("mounting a small disk needs root")
    yield disk
    subprocess.call(["umount", "--lazy", disk])


def test_the_disk_fills_and_is_freed(small_disk, new_server, new_cli):
    server = new_server(folder=small_disk.parent)
    new_cli(server).compile(CASES / "saxpy.cu")
    with pytest.raises(OSError, match="No space"):
        (small_disk / "filler").write_bytes(bytes(32 << 20))

    def compile_large():
        cli = new_cli(server)
        cli.write("v.h", f"// {list(range(20000))}\n#define V 5\n")
        return cli.compile(cli.write("k.cu", '#include "v.h"\n' + store_kernel("V")))

    assert compile_large()["cache"] == "miss"
    assert server.stats()["health"] == "degraded"
    assert new_cli(server).compile(CASES / "saxpy.cu")["cache"] == "hit"

    (small_disk / "filler").unlink()
    wait_until(lambda: server.stats()["health"] == "ok")
    server.stop()
    server.start()
    assert compile_large()["cache"] == "hit"
