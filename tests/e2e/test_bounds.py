"""Nothing that a caller, a file or a stuck process does makes a server or a client grow or hang."""

import os
import re
import signal
import socket
import subprocess
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest

from harness import BIN, CASES, children_of, disk_usage, put_noise, store_kernel, wait_until
from raw_grpc import SERVICE, WINDOW_UPDATE, RawCall, field, stalled_download


@pytest.mark.parametrize(
    "path", [SERVICE + "Compile", "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"]
)
def test_a_caller_is_checked_before_its_message_is_read(new_server, new_cli, path):
    operator = new_cli()
    operator.run("token", "a", "--access", "access.toml", "--role", "read")
    server = new_server("--access", operator.folder / "access.toml")
    call = RawCall(server.address, path)
    assert call.send(field(1, bytes(60 << 20))) < 1 << 20
    assert b"needs a token" in call.finish()


def test_a_message_of_countless_empty_fields_is_refused_unparsed(shared_server):
    call = RawCall(shared_server.address, SERVICE + "Compile")
    call.send(field(1, field(2, b"") * 2_000_000))
    assert b"more than 1100000 fields" in call.finish()


def test_stalled_downloads_share_their_content_and_give_way(new_server, new_cli):
    server = new_server("--transfer-memory", "400MiB")
    cli = new_cli(server)
    first, second = put_noise(cli, 60), put_noise(cli, 60)
    stalled = [stalled_download(server.address, first) for _ in range(20)]
    wait_until(lambda: server.stats()["transfer_bytes"] == 60 << 20)
    cli.compile(CASES / "saxpy.cu")
    # There is no room for this until the others have been cut off.
    cli.run("entry", "get", second, "-o", "out")
    assert server.stats()["calls_busy"] > 0
    for call in stalled:
        call.finish()
    assert server.stats()["transfer_bytes"] == 0


def test_a_slow_download_and_a_silent_call_give_way(new_server, new_cli):
    server = new_server("--transfer-memory", "400MiB")
    cli = new_cli(server)
    first, second = put_noise(cli, 60), put_noise(cli, 60)
    silent = RawCall(server.address, SERVICE + "Compile")
    slow = stalled_download(server.address, first)
    wait_until(lambda: server.stats()["transfer_bytes"] == 60 << 20)
    other = cli.start("entry", "get", second, "-o", "out", "--timeout=40")
    while other.poll() is None:
        for stream in [0, 1]:
            slow.send_frame(WINDOW_UPDATE, 0, stream, (66 << 10).to_bytes(4, "big"))
        time.sleep(1)
    assert other.wait() == 0
    silent.socket.settimeout(30)
    silent.finish()


def test_a_look_up_cannot_name_more_than_a_request_may_hold(new_server, new_cli, stock_client):
    server = new_server()
    digest, api = put_noise(new_cli(server), 40), stock_client(server.address)
    sources = [api.types.File(path=f"{n}.ltoir", digest=digest) for n in range(40)]
    with pytest.raises(grpc.RpcError, match="larger than 1024 MiB"):
        api.stub.Lookup(api.request("", sources=sources, link=True))


def test_large_uploads_take_turns(new_server, new_cli):
    server = new_server("--transfer-memory", "400MiB")
    clients = [new_cli(server) for _ in range(4)]
    with ThreadPoolExecutor() as pool:
        digests = list(pool.map(lambda cli: put_noise(cli, 40), clients))
    assert {entry["digest"] for entry in clients[0].json("entry", "list")["entries"]} == {*digests}


def test_the_client_cache_trims_all_that_it_keeps(cli):
    for number in range(1000):
        cli.write(f"inc/h{number}.h", f"// {number}\n")
    cli.write("inc/all.h", "".join(f"#include <h{number}.h>\n" for number in range(1000)))
    for number in range(12):
        cli.write("k.cu", f"#if 0\n#include <all.h>\n#endif\n// {number}\n" + store_kernel(1))
        cli.compile("k.cu", "-Iinc", "--frontend=nvrtc", CUBINET_CACHE_SIZE="1MiB")
    assert disk_usage(cli.cache) < 1.2 * (1 << 20)


def test_idle_connections_hold_up_no_scrape(new_server):
    server = new_server("--metrics", "127.0.0.1:0")
    url, port = re.search(r"(http://[\d.]+:(\d+)/metrics)", server.log.read_text()).groups()
    idle = [socket.create_connection(("127.0.0.1", int(port))) for _ in range(300)]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert b"cubinet_problems 0" in direct.open(url, timeout=9).read()
    for connection in idle:
        connection.close()


def test_a_key_of_countless_parts_is_refused_in_every_file(new_server, new_cli):
    cli = new_cli()
    deep = cli.write("deep.lock", "version = 1\n" + "'a'.b." * 100_000 + "a = 1\n")
    cli.write("k.toml", 'targets = ["90"]\n[[kernel]]\nid = "' + "a." * 99 + '"\nsource = "k.cu"\n')
    for command in [
        ["build", deep],
        ["build", "k.toml", "--locked", "--lock-file", deep],
        ["toolchain", "add", deep],
    ]:
        assert "2: a key has more than 16 parts" in cli.run(*command, status=1).stderr
    assert "16 parts" in cli.launch(BIN / "cubinetd", "--config", deep, status=2)

    token = cli.run("token", "a", "--access", "access.toml", "--role", "read").stdout.strip()
    server = new_server("--access", cli.folder / "access.toml")
    cli.write("access.toml", cli.read("access.toml") + deep.read_bytes().partition(b"\n")[2])
    (problem,) = new_cli(server, CUBINET_TOKEN=token).json("stats")["problems"]
    assert "16 parts" in problem


@pytest.mark.parametrize(
    ("text", "folder"),
    [
        ('data-dir = "team#1"', "team#1"),
        (r'data-dir = "caf\u00e9"', "café"),
        ("data-dir = '''[a, b]'''\njob-timeout = 1_000\nmax-size = '1.5GiB'", "[a, b]"),
        ('data-dir = "d"\ntoolchain-dir = [\n "/a", # main\n "/b",\n]\nper-user = false', "d"),
    ],
)
def test_a_configuration_is_read_as_toml_defines_it(cli, text, folder):
    config = cli.write("config.toml", text)
    cli.launch(BIN / "cubinetd", "--config", config, "--listen=unix:socket", "--idle-exit=1")
    assert (cli.folder / folder / "FORMAT").exists()


@pytest.mark.parametrize(("value", "status"), [("2", 0), ("mistake", 1)])
def test_a_worker_that_stops_answering_is_replaced(new_server, new_cli, value, status):
    server = new_server()
    cli = new_cli(server)
    cli.compile(cli.write("k.cu", store_kernel(1)))
    for worker in children_of(server.process.pid):
        if b"nvidia" in Path(f"/proc/{worker}/cmdline").read_bytes():
            os.kill(worker, signal.SIGSTOP)
    cli.run(
        "compile", cli.write("k.cu", store_kernel(value)), "-t80", "--timeout=50", status=status
    )
    stats = server.stats()
    assert (stats["workers_replaced"], stats["health"]) == (1, "degraded")


def test_a_frozen_server_is_called_that(new_server, new_cli, tmp_path):
    server = new_server(address=f"unix:{tmp_path}/socket")
    cli = new_cli(server)
    cli.compile(cli.write("k.cu", store_kernel(1)))
    server.process.send_signal(signal.SIGSTOP)
    said = cli.refuse(cli.write("k.cu", store_kernel(2)), "--idle-timeout=1", status=3)
    assert said.endswith("did not answer in time\n")


def test_the_timeout_covers_all_attempts(cli):
    """Each attempt is told how much time is left."""
    times_left = []

    def fail_slowly(_request, context):
        times_left.append(context.time_remaining())
        time.sleep(0.9)
        context.abort(grpc.StatusCode.UNAVAILABLE, "not now")

    server = grpc.server(ThreadPoolExecutor())
    methods = {"Scrub": grpc.unary_unary_rpc_method_handler(fail_slowly)}
    server.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler(SERVICE.strip("/"), methods)]
    )
    address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    cli.run("scrub", "--timeout=3", "--server", address, status=3)
    server.stop(0)
    assert times_left[1] < 2.2


def test_inputs_that_cannot_fit_name_the_limit(new_server, new_cli):
    cli = new_cli(new_server("--max-size", "16MiB"))
    for number in range(40):
        cli.write(f"h{number}.h", f"// {os.urandom(700_000).hex()}\n")
    cli.write("k.cu", "".join(f'#include "h{n}.h"\n' for n in range(40)) + store_kernel(1))
    assert "--max-size" in cli.refuse("k.cu", status=3)


def test_scrubs_go_on_after_the_clock_was_ahead(new_server, tmp_path):
    clock = tmp_path / "clock"

    def set_clock(offset):
        (tmp_path / "next").write_text(offset)
        (tmp_path / "next").rename(clock)

    set_clock("+400d")
    (library,) = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
    env = {"LD_PRELOAD": str(library), "FAKETIME_TIMESTAMP_FILE": str(clock)}
    env |= dict.fromkeys(["FAKETIME_NO_CACHE", "FAKETIME_DONT_FAKE_MONOTONIC", "NO_FAKE_STAT"], "1")
    server = new_server("--scrub-every", "1", env=env)
    wait_until(lambda: "a scrub" in server.log.read_text())
    set_clock("+0")
    before = server.log.read_text().count("a scrub")
    wait_until(lambda: server.log.read_text().count("a scrub") > before + 1)


@pytest.mark.skipif(os.geteuid() != 0, reason="it takes root to mount a small disk")
def test_a_release_can_be_removed_from_a_full_disk(new_server, new_cli, tmp_path):
    data = tmp_path / "small" / "data"
    data.mkdir(parents=True)
    mount = f'mount -t tmpfs -o size=20m none {data} && exec "$@"'
    server = new_server(folder=data.parent, prefix=["unshare", "-m", "sh", "-c", mount, "-"])
    cli = new_cli(server)
    cli.compile(CASES / "saxpy.cu", "--bundle", "k.bundle")
    for name in ["kept", "removed"]:
        cli.run("pin", "k.bundle", "--name", name)
    fill = f"of=/proc/{server.process.pid}/root{data}/fill"
    subprocess.run(["dd", "if=/dev/zero", fill, "status=none"], capture_output=True, check=False)
    cli.run("pin", "--remove", "removed")
    assert [each["name"] for each in cli.json("pin", "--list")["releases"]] == ["kept"]
