"""Three nodes behind nginx, over one bucket."""

import pytest

from harness import (
    NUMBERED,
    noisy_source,
    numbered_kernels,
    store_kernel,
    toolchain_folder,
    wait_until,
)


@pytest.fixture
def client(fleet, new_cli):
    """Makes one with an empty cache, of nginx or of one node."""

    def make(node=None):
        cli = new_cli(**fleet.client_env)
        if node:
            cli.env["CUBINET_SERVER"] = fleet.address_of(node)
        return cli

    return make


def counts(fleet, client, counter):
    return [client(node).json("stats")[counter] for node in ["node1", "node2", "node3"]]


def test_one_compile_serves_the_fleet_and_a_new_node(fleet, client):
    before = counts(fleet, client, "compiles")
    builders = [client() for _ in range(3)]
    for cli in builders:
        cli.write("k.cu", '#include "k.h"')
        cli.write("k.h", NUMBERED)
        cli.write("k.toml", numbered_kernels(45))
    for process in [cli.start("build", "k.toml") for cli in builders]:
        error = process.communicate()[1]
        assert process.returncode == 0, error
    shares = [
        now - then for now, then in zip(counts(fleet, client, "compiles"), before, strict=True)
    ]
    assert sum(shares) == 45
    assert min(shares) > 0

    fleet.start_node("fresh")
    cli = client("fresh")
    cli.run("build", builders[0].folder / "k.toml", "-o", "k.bundle")
    assert cli.read("k.bundle") == builders[0].read("k.bundle")
    stats = cli.json("stats")
    assert (stats["compiles"], stats["hits_from_bucket"]) == (0, 45)
    cli.compile(builders[0].folder / "k.cu", "-DN=99")
    assert cli.json("stats")["uploads"] == 0
    fleet.kill("fresh")


def test_large_inputs_and_artifacts_pass_nginx(client):
    cli = client()
    cli.compile(cli.write("k.ptx", noisy_source(1, 2048)), "-o", "k.cubin")
    assert len(cli.read("k.cubin")) > 2 << 20


def test_an_entry_is_on_every_node(fleet, client):
    writer = client()
    for content in ["first", "second"]:
        writer.run("entry", "put", "key", writer.write("file", content))
        wait_until(lambda: counts(fleet, client, "bucket_backlog") == [0, 0, 0])
        for node in [None, "node1", "node2", "node3"]:
            assert client(node).run("entry", "get", "key").stdout == content
    assert [each["key"] for each in client("node1").json("entry", "list")["entries"]] == ["key"]
    writer.run("entry", "remove", "key")
    for node in ["node1", "node2", "node3"]:
        client(node).run("entry", "get", "key", status=1)


def test_a_pin_holds_on_every_node(client):
    cli = client("node1")
    cli.write("k.cu", store_kernel("N + 500"))
    cli.build(numbered_kernels(3))
    cli.run("pin", "k.bundle", "--name", "team/v1")
    client("node2").run("prefetch", "--release", "team/v1")
    assert [release["name"] for release in client().json("pin", "--list")["releases"]] == [
        "team/v1"
    ]
    client("node3").run("pin", "--remove", "team/v1")
    assert cli.json("pin", "--list")["releases"] == []


def test_whoever_writes_the_bucket_cannot_change_a_result(fleet, client):
    cli = client("node1")
    good, evil = (cli.compile(cli.write("k.cu", store_kernel(n))) for n in [600, 666])

    def name(kind, digest):
        return f"cache/v1/{kind}/{digest[:2]}/{digest}"

    for kind, field, node in [("records", "key", "node2"), ("content", "digest", "node3")]:
        forged = fleet.s3("GET", name(kind, evil[field]))
        assert forged
        assert fleet.s3("PUT", name(kind, good[field]), forged) is not None
        victim = client(node)
        assert victim.compile(victim.write("k.cu", store_kernel(600)))["digest"] == good["digest"]
        assert victim.json("stats")["damaged_entries"] > 0
        assert fleet.s3("GET", name(kind, good[field])) != forged


def test_a_name_that_differs_between_nodes_means_one_toolchain_in_a_build(fleet, client, tmp_path):
    shelf = tmp_path / "toolchains"
    shelf.mkdir()
    # With its companion, as the other node has it. A bundle holds keys, and that is in them.
    for host in ["", "+x86_64-linux-gnu"]:
        (shelf / f"cuda-13.0{host}").symlink_to(toolchain_folder(f"cuda-13.5{host}"))
    fleet.start_node("upgraded", "--toolchain-dir", str(shelf))
    try:
        bundles = []
        for node in ["node1", "upgraded", None]:
            cli = client(node)
            cli.write("k.cu", store_kernel("N + 700"))
            bundles.append(cli.build(numbered_kernels(12))["digest"])
            fleet.route_to(["node1", "upgraded"])
        assert bundles[0] != bundles[1]
        assert bundles[2] in bundles[:2]
    finally:
        fleet.route_to(["node1", "node2", "node3"])
        fleet.kill("upgraded")


def test_a_release_outlasts_a_change_of_the_bucket_key(fleet, client):
    cli = client("node1")
    cli.write("k.cu", store_kernel("N + 750"))
    cli.build(numbered_kernels(1))
    cli.run("pin", "k.bundle", "--name", "old-key")
    old, new = (fleet.folder / "bucket.key").read_text(), "n" * 40
    cli.build(numbered_kernels(2))

    def restart_with(keys):
        fleet.start_node("rekeyed", keys=str(cli.write("keys", keys)))
        return client("rekeyed")

    stranger = restart_with(new)
    refusal = stranger.run("pin", cli.folder / "k.bundle", "--name", "old-key", status=3)
    assert "bucket key" in refusal.stderr
    for keys in [f"{new}\r\n{old}\r\n", new, f"{old}\n{new}"]:
        fleet.kill("rekeyed")
        restart_with(keys).run("scrub")
        client("rekeyed").run("prefetch", "--release", "old-key")
    fleet.kill("rekeyed")


def test_nodes_outlast_the_bucket(fleet, client):
    cli = client("node1")
    cli.compile(cli.write("old.cu", store_kernel(800)))
    cli.write("k.cu", store_kernel("N + 810"))
    cli.build(numbered_kernels(2))
    cli.run("pin", "k.bundle", "--name", "served")
    client("node1").run("prefetch", "--release", "served")
    fleet.kill("s3")
    client("node1").run("prefetch", "--release", "served")
    assert client("node1").compile(cli.folder / "old.cu")["cache"] == "hit"
    assert cli.compile(cli.write("new.cu", store_kernel(801)))["cache"] == "miss"
    assert "without the bucket" in cli.json("stats")["problems"][0]
    fleet.start_bucket()
    wait_until(lambda: cli.json("stats")["bucket_backlog"] == 0, 90)
    assert client("node2").compile(cli.folder / "new.cu")["cache"] == "hit"
