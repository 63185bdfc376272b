"""Kills, damage and load: short in `./dev test`, and at length in `./dev soak`."""

import contextlib
import hashlib
import itertools
import os
import random
import re
import shutil
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from harness import NUMBERED, noisy_source, numbered_kernels, put_noise, store_kernel, wait_until
from raw_grpc import SERVICE, RawCall, field, stalled_download

SOAK = bool(os.environ.get("CUBINET_SOAK"))


def peak_mebibytes(server):
    with open(f"/proc/{server.process.pid}/status") as status:
        return int(re.search(r"VmHWM:\s+(\d+)", status.read())[1]) >> 10


def upload(api, contents):
    digests = [hashlib.sha256(content).hexdigest() for content in contents]
    pairs = zip(digests, contents, strict=True)
    api.stub.Upload(api.service.UploadRequest(digest=d, chunk=c) for d, c in pairs)
    return digests


def test_kills_under_load_lose_nothing_acknowledged(new_server, stock_client):
    server = new_server()
    chance = random.Random(1)
    numbers = itertools.count()
    compiled, uploaded, restarts = {}, [], []

    def request(api, number):
        message = api.request(noisy_source(number, 1))
        message.request.sources[0].path = "k.ptx"
        return message

    def load(api, compiles):
        while True:
            number = next(numbers)
            if compiles:
                compiled[number] = api.stub.Compile(request(api, number)).result.artifact.content
            else:
                uploaded.extend(upload(api, [random.Random(number).randbytes(6000)]))

    for _ in range(1000 if SOAK else 6):
        api = stock_client(server.address)
        acknowledged = len(compiled)
        with ThreadPoolExecutor() as pool:
            loads = [pool.submit(load, api, compiles) for compiles in [True, True, False]]
            wait_until(lambda acknowledged=acknowledged: len(compiled) > acknowledged)
            time.sleep(chance.uniform(0, 0.05))
            server.process.kill()
        assert all(isinstance(each.exception(), grpc.RpcError) for each in loads)
        server.process.wait()
        start = time.monotonic()
        server.start()
        restarts.append(time.monotonic() - start)

    api, fresh = stock_client(server.address), stock_client(new_server().address)
    for number, content in compiled.items():
        assert content.startswith(b"\x7fELF")
        assert api.stub.Lookup(request(api, number)).result.artifact.content == content
        assert fresh.stub.Compile(request(fresh, number)).result.artifact.content == content
    assert not api.stub.FindMissing(api.service.FindMissingRequest(digests=uploaded)).digests
    assert api.stub.Scrub(api.service.ScrubRequest()).damaged_entries == 0
    print(f"\n{len(restarts)} kills, {len(compiled)} results, {len(uploaded)} uploads")
    print(f"restart: median {statistics.median(restarts):.2f} s, at most {max(restarts):.2f} s")


def damaged(chance, data):
    at = chance.randrange(len(data))
    flipped = data[:at] + bytes([data[at] ^ 1 << chance.randrange(8)]) + data[at + 1 :]
    return chance.choice(
        [flipped, flipped, data[: at or 1], data[:at] + b"\xa5" * 64 + data[at + 64 :]]
    )


def test_damage_is_never_served_and_heals(fleet, new_cli):
    chance = random.Random(2)
    cli = new_cli(**fleet.client_env | {"CUBINET_SERVER": fleet.address_of("node1")})
    data = fleet.folder / "node1"
    sources = [cli.write(f"{n}.ptx", noisy_source(n, 1 + 16 * (n % 2))) for n in range(4)]
    results = [cli.compile(source, "-o", "out") for source in sources]

    def check():
        for source, result in zip(sources, results, strict=True):
            cli.compile(source, "-o", "out")
            assert hashlib.sha256(cli.read("out")).hexdigest() == result["digest"]

    def damage_one_of(paths):
        path = chance.choice(sorted(path for path in paths if path.stat().st_size))
        path.write_bytes(damaged(chance, path.read_bytes()))

    for round_ in range(1000 if SOAK else 12):
        if round_ % 3 == 0:
            damage_one_of(cli.cache.glob("client/v1/[cr]*/*/*"))
            check()
            cli.env["CUBINET_OFFLINE"] = "1"
            check()
            del cli.env["CUBINET_OFFLINE"]
            continue
        fleet.kill("node1")
        shutil.rmtree(cli.cache)
        if round_ % 3 == 1:
            damage_one_of(path for path in data.glob("db/*") if path.is_file())
        else:
            kind, field = chance.choice([("records", "key"), ("content", "digest")])
            digest = chance.choice(results)[field]
            name = f"cache/v1/{kind}/{digest[:2]}/{digest}"
            spoilt = damaged(chance, fleet.s3("GET", name))
            assert fleet.s3("PUT", name, spoilt) is not None
            shutil.rmtree(data)
        fleet.start_node("node1")
        check()
        cli.run("scrub")
        assert "found: 0" in cli.run("scrub").stdout
        if round_ % 3 == 2:
            # The bucket alone has it all again.
            fleet.kill("node1")
            shutil.rmtree(data)
            shutil.rmtree(cli.cache)
            fleet.start_node("node1")
            check()
            stats = cli.json("stats")
            assert stats["compiles"] == stats["damaged_entries"] == 0


def test_a_build_outlasts_a_node(fleet, new_cli, new_server):
    jobs = 2000 if SOAK else 60
    cli = new_cli(**fleet.client_env)
    cli.write("k.cu", NUMBERED)
    build = cli.start("build", cli.write("k.toml", numbered_kernels(jobs)))
    wait_until(
        lambda: cli.json("stats", "--server", fleet.address_of("node2"))["compiles"] > jobs // 30,
        300,
    )
    fleet.kill("node2")
    assert build.poll() is None
    fleet.start_node("node4")
    fleet.route_to(["node1", "node2", "node3", "node4"])
    error = build.communicate()[1]
    assert build.returncode == 0, error
    alone = new_cli(new_server())
    alone.run("build", cli.folder / "k.toml", "-o", "k.bundle")
    assert cli.read("k.bundle") == alone.read("k.bundle")


def test_moving_work_outlasts_kills_and_damage(fleet, new_cli, new_server):
    """All requests go to one node. The two that take its jobs are killed in turn, and damaged."""
    chance = random.Random(3)
    takers = ["taker1", "taker2"]
    for name in ["sender", *takers]:
        fleet.start_node(name, "--jobs=1")
    fleet.route_to(["sender", *takers])
    cli = new_cli(**fleet.client_env | {"CUBINET_SERVER": fleet.address_of("sender")})
    alone = new_cli(new_server())
    cli.write("k.h", "constexpr int kShared = 7;")
    manifest = cli.write("k.toml", numbered_kernels(12))
    rounds = 200 if SOAK else 3
    for round_ in range(rounds):
        cli.write("k.cu", '#include "k.h"\n' + store_kernel(f"kShared + N + {100 * round_}"))
        sent = cli.json("stats")["jobs_sent"]
        build = cli.start("build", manifest)
        wait_until(
            lambda s=sent, b=build: cli.json("stats")["jobs_sent"] > s or b.poll() is not None
        )
        victim = chance.choice(takers)
        fleet.kill(victim)
        files = sorted(path for path in (fleet.folder / victim).glob("db/*") if path.is_file())
        path = chance.choice([path for path in files if path.stat().st_size])
        path.write_bytes(damaged(chance, path.read_bytes()))
        fleet.start_node(victim, "--jobs=1")
        error = build.communicate()[1]
        assert build.returncode == 0, error
        alone.run("build", manifest, "-o", "k.bundle")
        assert cli.read("k.bundle") == alone.read("k.bundle")
    stats = cli.json("stats")
    assert stats["compiles"] == 12 * rounds
    assert stats["jobs_sent"] > stats["jobs_returned"]
    print(f"\n{rounds} kills; {stats['jobs_sent']} jobs sent, {stats['jobs_returned']} came back")


@pytest.mark.skipif(not SOAK, reason="`./dev soak` runs it")
def test_many_artifacts_and_clients(new_server, stock_client):
    """Uploads of 8 KiB stand in for most artifacts; the store keeps both alike."""
    server = new_server("--max-size", "850MiB")
    clients = [stock_client(server.address) for _ in range(256)]
    requests = [clients[0].request(store_kernel(number)) for number in range(64)]
    for request in requests:
        clients[0].stub.Compile(request)
    stored = []

    def fill(count):
        def work(api):
            for _ in range(count // len(clients) // 10):
                stored.extend(upload(api, [os.urandom(8192) for _ in range(10)]))
                assert api.stub.Compile(random.choice(requests)).result.hit

        with ThreadPoolExecutor(len(clients)) as pool:
            list(pool.map(work, clients))

    def hit_time():
        api, times = clients[0], []
        for digest in random.sample(stored[-80_000:], 2000):
            start = time.perf_counter()
            assert api.stub.Compile(random.choice(requests)).result.hit
            assert list(api.stub.Fetch(api.service.FetchRequest(digest=digest)))
            times.append(time.perf_counter() - start)
        return statistics.median(times)

    fill(10_240)
    small = hit_time()
    fill(130_000)
    large = hit_time()
    stats = server.stats()
    assert stats["evicted_bytes"] > 0
    assert stats["calls_failed"] == stats["calls_busy"] == 0
    peak = peak_mebibytes(server)
    print(f"\n{len(stored)} written, {stats['disk_bytes'] >> 20} MiB kept, server peak {peak} MiB")
    print(f"a hit and a fetch: {small * 1e6:.0f} us at 10,000, then {large * 1e6:.0f} us")


@pytest.mark.skipif(not SOAK, reason="`./dev soak` runs it")
@pytest.mark.parametrize("load", ["strangers", "health checks", "senders", "stalled downloads"])
def test_hits_go_on_beside_two_hundred(new_server, new_cli, stock_client, load):
    cli = new_cli()
    token = cli.run("token", "a", "--access", "access.toml", "--role", "admin").stdout.strip()
    guard = (
        ["--access", cli.folder / "access.toml"] if load in ("strangers", "health checks") else []
    )
    server = new_server(*guard)
    api, metadata = stock_client(server.address), [("authorization", f"Bearer {token}")]
    request = api.request(store_kernel(1))
    api.stub.Compile(request, metadata=metadata)
    digests = [put_noise(new_cli(server), 50) for _ in range(40 * (load == "stalled downloads"))]
    message = field(1, field(1, field(2, bytes(60 << 20))))

    def call(number):
        if digests:
            return stalled_download(server.address, digests[number % len(digests)])
        path = "/grpc.health.v1.Health/Check" if load == "health checks" else SERVICE + "Compile"
        with contextlib.suppress(ConnectionError):
            sender = RawCall(server.address, path)
            sender.send(message)
            return sender.finish()

    times = []
    with ThreadPoolExecutor(200) as pool:
        calls = [pool.submit(call, number) for number in range(200)]
        end = time.monotonic() + 10
        while time.monotonic() < end or not all(each.done() for each in calls):
            start = time.monotonic()
            assert api.stub.Compile(request, metadata=metadata, timeout=30).result.hit
            times.append(time.monotonic() - start)
    for each in calls:
        each.result()
    peak = peak_mebibytes(server)
    print(f"\n200 {load}: peak {peak} MiB; {len(times)} hits, the slowest {max(times):.2f} s")
    assert peak < 1024
