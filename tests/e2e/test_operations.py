"""Size limits, scrubs, backups, draining, the queue, metrics and logs."""

import json
import os
import re
import shutil
import signal
import subprocess
import urllib.request

import pytest

from harness import (
    BIN,
    NUMBERED,
    busy_process,
    disk_usage,
    noisy_source,
    numbered_kernels,
    slow_source,
    store_kernel,
    wait_until,
)


def pin_a_release(cli):
    cli.write("k.cu", NUMBERED)
    cli.build(numbered_kernels(3))
    cli.run("pin", "k.bundle", "--name", "v1")


def test_eviction_spares_pins_and_bounds_the_client_cache(new_server, new_cli):
    server = new_server("--max-size", "16MiB")
    cli = new_cli(server, CUBINET_CACHE_SIZE="4MiB")
    pin_a_release(cli)
    for number in range(48):
        cli.compile(cli.write("k.ptx", noisy_source(number, 300)))
        assert disk_usage(server.data) <= 20 << 20
        assert disk_usage(cli.cache) <= 5 << 20
    assert server.stats()["evicted_bytes"] > 8 << 20
    assert cli.compile("k.ptx", CUBINET_OFFLINE="1")["cache"] == "hit"
    assert cli.compile("k.cu", "-DN=0", target="90")["cache"] == "miss"
    new_cli(server).run("prefetch", "--release", "v1")
    assert "10GiB" in cli.refuse("k.ptx", status=2, CUBINET_CACHE_SIZE="large")


def test_a_background_scrub_mends_a_release(new_server, new_cli):
    server = new_server("--scrub-every", "1")
    cli = new_cli(server)
    pin_a_release(cli)
    files = [next(server.data.glob(f"pins/v1/{kind}/*/*")) for kind in ["content", "names"]]
    for path in files:
        whole = path.read_bytes()
        path.write_bytes(whole[:-3] + b"bad")
        wait_until(lambda path=path, whole=whole: path.read_bytes() == whole)
    assert server.stats()["damaged_entries"] >= 2
    assert "found: 0" in cli.run("scrub").stdout


def test_what_a_scrub_cannot_mend_is_reported_until_it_is_pinned_again(new_server, new_cli):
    server = new_server()
    cli = new_cli(server)
    pin_a_release(cli)
    server.stop()
    shutil.rmtree(server.data / "db")
    next(server.data.glob("pins/v1/content/*/*")).write_bytes(b"bad")
    server.start()
    assert "pin it again" in cli.run("scrub", status=1).stdout
    cli.run("pin", "k.bundle", "--name", "v1")
    cli.run("scrub")


def test_backup_and_restore(tmp_path, new_server, new_cli):
    server = new_server("--backup-dir", tmp_path / "back ups")
    cli = new_cli(server)
    pin_a_release(cli)
    backup = cli.run("backup", "--name", "monday").stdout.strip()
    assert "exists" in cli.run("backup", "--name", "monday", status=1).stderr
    assert "no name" in cli.run("backup", "--name", "../out", status=1).stderr
    server.stop()
    restore = [BIN / "cubinetd", "--data-dir", server.data, "--restore"]
    assert "has data" in cli.launch(*restore, backup, status=2)
    shutil.rmtree(server.data)
    assert "no backup" in cli.launch(*restore, tmp_path, status=2)
    damaged = shutil.copytree(backup, tmp_path / "damaged")
    next(damaged.glob("db/MANIFEST*")).write_bytes(b"cut")
    assert "damaged" in cli.launch(*restore, damaged, status=2)
    cli.launch(*restore, backup)
    server.start()
    shutil.rmtree(cli.cache)
    cli.run("prefetch", "--release", "v1")
    cli.run("build", "k.toml")
    assert server.stats()["compiles"] == 0


def test_sigterm_lets_running_calls_end(new_server, new_cli):
    server = new_server()
    cli = new_cli(server)
    running = cli.start("compile", cli.write("slow.cu", slow_source(14)), "-t80")
    job = busy_process(server)
    os.kill(job, signal.SIGSTOP)
    server.process.terminate()
    wait_until(lambda: "draining" in server.log.read_text())
    assert "unavailable" in cli.refuse(cli.write("k.cu", store_kernel(1)), status=3)
    os.kill(job, signal.SIGCONT)
    running.communicate()
    assert running.returncode == 0
    assert server.process.wait(30) == 0


def test_a_dead_socket_is_named_by_its_path(cli):
    address = f"unix:{cli.folder}/no one.sock"
    error = cli.run("stats", status=3, CUBINET_SERVER=address).stderr
    assert f"the server at {address} is unavailable" in error
    assert "No such file" in error
    assert "/proc/" not in error


def test_clients_wait_out_a_full_queue(new_server, new_cli):
    server = new_server("--max-queue", "1")
    cli = new_cli(server)
    first = cli.start("compile", cli.write("slow.cu", slow_source(40)), "-t80")
    busy_process(server)
    cli.write("k.cu", store_kernel(1))
    assert "queue is full; retry after" in cli.refuse("k.cu", "--timeout=1", status=3)
    refused = server.stats()["calls_busy"]
    second = cli.start("compile", "k.cu", "-t80")
    wait_until(lambda: server.stats()["calls_busy"] > refused)
    first.kill()
    first.communicate()
    second.communicate()
    assert second.returncode == 0


def test_metrics_and_logs(new_server, new_cli, stock_client):
    server = new_server("--metrics", "127.0.0.1:0", "--log-format", "json")
    api = stock_client(server.address)
    request = api.request(store_kernel(1))
    request.request.sources[0].path = 'a"{.cu'
    for _ in range(2):
        _, call = api.stub.Compile.with_call(request, metadata=[("x-request-id", 'job-7"')])
    assert dict(call.trailing_metadata())["x-request-id"] == "job-7"
    events = [json.loads(line) for line in server.log.read_text().splitlines()]
    assert [event["request"] for event in events if "compiled" in event["message"]] == ["job-7"]

    url = re.search(r"metrics at (\S+/metrics)", server.log.read_text())[1]
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as page:
        lines = page.read().decode().splitlines()
    values = {line.split()[0]: float(line.split()[1]) for line in lines if line[0] != "#"}
    assert values['cubinet_tier_hits_total{tier="store"}'] == values["cubinet_misses_total"] == 1
    assert values['cubinet_stage_seconds_total{stage="nvrtc"}'] > 0
    assert values["cubinet_disk_bytes"] > values["cubinet_problems"] == 0


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ('max-size = "1KiB"', "16MiB or more"),
        ('log-format = "xml"', "text or json"),
        ('metrics = "9455"', "HOST:PORT"),
        ('bucket = "s3://b"', "--bucket-key-file"),
        ('backup-dir = "open', "line 2"),
        ('max_size = "1GiB"', "nearest is max-size"),
        ("[server]", "heading"),
        ('tls-cert = "a.crt"', "--tls-key"),
    ],
)
def test_a_wrong_configuration(tmp_path, setting, words):
    (tmp_path / "c.toml").write_text(f'data-dir = "data"\n{setting}')
    command = [BIN / "cubinetd", "--config", "c.toml"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert words in done.stderr
