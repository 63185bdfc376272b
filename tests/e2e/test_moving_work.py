"""A full node has others run its jobs. Every request here goes to node1."""

import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from beside_nvcc import NVCC
from harness import EXAMPLES, NUMBERED, numbered_kernels, slow_source, store_kernel, wait_until


class Pair:
    """Two new nodes of one job each."""

    def __init__(self, fleet, new_cli):
        self.fleet, self.new_cli = fleet, new_cli
        for name in [name for name in fleet.processes if name.startswith("node")]:
            fleet.kill(name)
        for name in ["node1", "node2"]:
            fleet.start_node(name, "--jobs=1")
        fleet.route_to(["node1", "node2"])

    def client(self, node="node1"):
        return self.new_cli(
            **self.fleet.client_env | {"CUBINET_SERVER": self.fleet.address_of(node)}
        )

    def stats(self, node):
        return self.client(node).json("stats")

    def restart_taker(self, *arguments, **settings):
        self.fleet.kill("node2")
        self.fleet.start_node("node2", "--jobs=1", *arguments, **settings)

    def occupy_node1(self):
        """All else must then run on node2, or wait."""
        cli = self.client()
        process = cli.start("compile", cli.write("endless.cu", slow_source(40)), "-tsm_80")
        wait_until(lambda: self.stats("node1")["jobs_running"] == 1)
        return process


@pytest.fixture
def pair(fleet, new_cli):
    return Pair(fleet, new_cli)


@pytest.fixture
def occupied(pair):
    with pair.occupy_node1() as process:
        yield process
        process.kill()


def test_each_job_of_a_build_runs_once_and_gives_the_same_bytes(pair, new_cli, new_server):
    cli = new_cli(new_server())
    builders = [pair.client() for _ in range(2)]
    for each in [*builders, cli]:
        each.write("k.cu", '#include "k.h"')
        each.write("k.h", NUMBERED)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda each: each.build(numbered_kernels(30)), builders))
    cli.build(numbered_kernels(30))
    assert builders[0].read("k.bundle") == builders[1].read("k.bundle") == cli.read("k.bundle")
    sender, taker = pair.stats("node1"), pair.stats("node2")
    for counter in ["nvrtc_runs", "ptxas_runs", "compiles"]:
        assert sender[counter] == cli.json("stats")[counter] >= 30
    assert taker["jobs_taken"] == sender["jobs_sent"] > 0
    assert taker["compiles"] == sender["jobs_returned"] == 0


@pytest.mark.parametrize(
    "arguments",
    [
        [EXAMPLES / "rms_norm.cu", "--name", "rms_norm<float, 256, 4096>", "--lineinfo"],
        [EXAMPLES / "saxpy.cu", "-tsm_90a", "--frontend=nvcc"],
        [EXAMPLES / "softplus.mlir"],
    ],
    ids=["nvcc's front end", "a fatbin", "mlir"],
)
def test_every_kind_of_job_moves(pair, occupied, cli, arguments):
    ours, alone = (each.compile(*arguments) for each in [pair.client(), cli])
    assert (ours["digest"], ours["kernels"]) == (alone["digest"], alone["kernels"])
    assert occupied.poll() is None


def test_messages_come_back(pair, occupied, cli):
    source = cli.write("bad.cu", "__global__ void k() { int unused; oops; }")
    assert pair.client().refuse(source) == cli.refuse(source) != ""
    assert occupied.poll() is None


def test_the_steps_of_an_object_move(pair, occupied, new_cli, nvcc_server):
    words = [
        "-c",
        "k.cu",
        "-gencode=arch=compute_80,code=sm_80",
        "-gencode=arch=compute_90,code=sm_90",
    ]
    cli = pair.client()
    cli.run("toolchain", "push", NVCC)
    cli.write("k.cu", '#include "k.h"\n__global__ void other() { int unused; }')
    cli.write("k.h", store_kernel(3))
    alone = new_cli(
        nvcc_server, folder=cli.folder, CUBINET_CACHE_DIR=str(cli.folder / "other cache")
    )

    def outcome(client):
        return client.run(NVCC, *words, CUBINET_STRICT="1").stderr, cli.read("k.o")

    moved = outcome(cli)
    assert moved == outcome(alone)
    assert "unused" in moved[0]
    assert pair.stats("node1")["cicc_runs"] == 2
    assert pair.stats("node2")["jobs_taken"] >= 10

    # The sender has cached them, for the whole fleet.
    pair.fleet.start_node("fresh")
    shutil.rmtree(cli.cache)
    cli.env["CUBINET_SERVER"] = pair.fleet.address_of("fresh")
    assert outcome(cli) == moved
    assert pair.stats("fresh")["cicc_runs"] == 0
    pair.fleet.kill("fresh")


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP], ids=["dies", "hangs"])
def test_a_job_outlasts_the_node_that_took_it(pair, occupied, fate):
    cli = pair.client()
    compiling = cli.start(
        "compile", cli.write("k.cu", slow_source(15) + f"int x{fate:d};"), "-tsm_80"
    )
    wait_until(lambda: pair.stats("node2")["jobs_taken"] == 1)
    os.killpg(pair.fleet.processes["node2"].pid, fate)
    wait_until(lambda: pair.stats("node1")["jobs_returned"] == 1, 60)
    occupied.kill()
    error = compiling.communicate()[1]
    assert compiling.returncode == 0, error


def test_a_job_ends_when_its_caller_leaves(pair, occupied):
    cli = pair.client()
    with cli.start("compile", cli.write("k.cu", slow_source(41)), "-tsm_80") as compiling:
        wait_until(lambda: pair.stats("node2")["jobs_taken"] == 1)
        compiling.kill()
    wait_until(lambda: pair.stats("node2")["jobs_running"] == 0)
    assert occupied.poll() is None


def test_a_limit_that_is_passed_elsewhere_is_the_jobs_fault(pair, occupied):
    pair.restart_taker("--job-timeout=1")
    cli = pair.client()
    assert "1 s" in cli.refuse(cli.write("k.cu", slow_source(42)), status=3)
    assert occupied.poll() is None


def test_a_node_with_other_tools_gives_the_job_back(pair, occupied, tmp_path):
    pair.restart_taker("--toolchain-dir", str(tmp_path))
    cli = pair.client()
    compiling = cli.start("compile", cli.write("k.cu", store_kernel(900)), "-tsm_80")
    wait_until(lambda: pair.stats("node1")["jobs_returned"] == 1)
    occupied.kill()
    error = compiling.communicate()[1]
    assert compiling.returncode == 0, error


def test_work_is_taken_only_from_a_node(pair, occupied, tmp_path):
    folder = pair.fleet.folder
    trust = grpc.ssl_channel_credentials((folder / "tls" / "ca.crt").read_bytes())
    with grpc.secure_channel(pair.fleet.address.removeprefix("https://"), trust) as channel:
        take_work = channel.stream_stream("/cubinet.fleet.v1.Fleet/TakeWork")
        for token in ["", (folder / "admin.token").read_text().strip()]:
            with pytest.raises(grpc.RpcError, match="only a node"):
                next(
                    take_work(iter([b"\x0a\x00"]), metadata=[("authorization", f"Bearer {token}")])
                )

    (tmp_path / "key").write_text("another fleet's" * 4)
    pair.restart_taker(keys=str(tmp_path / "key"))
    cli = pair.client()
    with cli.start("compile", cli.write("k.cu", store_kernel(901)), "-tsm_80") as compiling:
        wait_until(lambda: "only a node" in " ".join(pair.stats("node1")["problems"]))
        compiling.kill()
    assert pair.stats("node2")["jobs_taken"] == 0


@pytest.mark.parametrize("proxy", [[], ["--fleet-proxy=http://127.0.0.1:1"]], ids=["none", "http"])
def test_authorities_that_would_not_be_used_are_refused(new_server, proxy):
    with pytest.raises(AssertionError, match="--fleet-proxy-ca needs"):
        new_server(*proxy, "--fleet-proxy-ca=ca.crt")
