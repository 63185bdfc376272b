"""A loader's way to code that it lacks, and `cubinet prefetch`."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import BIN, NUMBERED, numbered_kernels, store_kernel
from slow_link import SlowLink

LARGE = 4 << 20


def fetch(cli, file, *ids, mode="lookup", **env):
    return cli.launch(BIN / "fetch_kernels", file, mode, *ids, **env).split("\0")[:-1]


@pytest.fixture
def large_index(cli):
    """Lists k0, whose code has LARGE bytes."""
    cli.write("k.cu", f"__device__ char table[{LARGE}] = {{1}};" + store_kernel("table[*out]"))
    cli.build(numbered_kernels(1), "--index-only")
    return cli.folder / "k.bundle"


def test_it_compiles_only_where_allowed(new_server, new_cli):
    server = new_server()
    cli = new_cli(server)
    cli.write("k.cu", NUMBERED)
    cli.write("k.toml", numbered_kernels(2))
    [miss] = fetch(cli, "k.toml", "k1")
    for word in ["kernel k1", "sm_90", str(cli.cache), server.address, "compiling is not allowed"]:
        assert word in miss
    assert server.stats()["compiles"] == 0
    assert fetch(cli, "k.toml", "k1", mode="compile") == ["ok"]
    assert fetch(new_cli(server), cli.folder / "k.toml", "k1") == ["ok"]
    assert server.stats()["compiles"] == 1
    server.stop()
    assert fetch(cli, "k.toml", "k1") == ["ok"]


def test_settings_without_a_cache_folder_use_the_default_one(cli, shared_server, new_cli):
    cli.write("k.cu", NUMBERED)
    cli.build(numbered_kernels(1), "--index-only")
    user = new_cli(ONLY_SERVER=shared_server.address)
    assert fetch(user, cli.folder / "k.bundle", "k0") == ["ok"]
    assert list(user.folder.iterdir()) == [user.cache]


def test_eight_processes_share_one_download(large_index, shared_server, new_cli):
    with SlowLink(shared_server, bytes_per_second=LARGE) as link, ThreadPoolExecutor(8) as pool:
        cli = new_cli(link)
        assert list(pool.map(lambda _: fetch(cli, large_index, "k0"), range(8))) == [["ok"]] * 8
        assert LARGE < link.bytes_sent < 1.5 * LARGE


def test_a_stalled_download_is_resumed(large_index, shared_server, new_cli):
    with SlowLink(shared_server, stall_at=LARGE * 0.6) as link:
        assert fetch(new_cli(link, IMPATIENT="1"), large_index, "k0") == ["ok"]
        assert link.connections == 2
        assert link.bytes_sent < 1.5 * LARGE


def test_a_slow_download_outlasts_the_idle_limit(large_index, shared_server, new_cli):
    with SlowLink(shared_server, bytes_per_second=LARGE / 6) as link:
        assert fetch(new_cli(link, IMPATIENT="1"), large_index, "k0") == ["ok"]
        assert link.connections == 1


def test_a_silent_server_is_waited_for_once(cli, shared_server, new_cli):
    cli.write("k.cu", NUMBERED)
    cli.build(numbered_kernels(3), "--index-only")
    index = cli.folder / "k.bundle"
    with SlowLink(shared_server, stall_at=0) as link:
        fresh = new_cli(link, IMPATIENT="1")
        first, second = fetch(fresh, index, "k0", "k1")
        assert "did not answer in time" in first
        # Within that one wait, gRPC may have connected anew by itself.
        connections = link.connections
        for later in [second, *fetch(fresh, index, "k2")]:
            assert "is not asked again" in later
        assert link.connections == connections


def test_prefetch_names_the_one_of_100_that_is_absent(new_server, new_cli):
    server = new_server()
    builder, image = new_cli(server), new_cli(server)
    builder.write("k.cu", NUMBERED)
    builder.build(numbered_kernels(99))
    manifest = builder.write("k.toml", numbered_kernels(100))
    error = image.run("prefetch", manifest, status=1).stderr
    assert error.count("for sm_90") == 1
    assert "k99 for sm_90" in error
    assert "99 of 100" in error
    image.run("prefetch", manifest, "--allow-compile")
    server.stop()
    assert fetch(image, manifest, "k0", "k99", CUBINET_OFFLINE="1") == ["ok", "ok"]


def test_a_prefetched_cache_serves_the_runtime_alone(cli, shared_server, new_cli):
    cli.write("k.cu", NUMBERED)
    cli.build(numbered_kernels(1), "--index-only")
    image = new_cli(shared_server)
    image.use_fake_driver()
    run = ["run", cli.folder / "k.bundle", "--block=1", "null"]
    assert "client cache" in image.run(*run, status=1).stderr
    image.run("prefetch", cli.folder / "k.bundle", "--device=9.0")
    image.run(*run)
    [code] = image.cache.glob("client/v1/code/*/*")
    code.write_bytes(code.read_bytes()[:-1])
    assert "damaged" in image.run(*run, status=1).stderr
    assert [line[0] for line in image.driver_log()] == ["load", "launch"]


def test_prefetch_refuses_what_the_device_could_not_run(cli):
    cli.write("k.cu", NUMBERED)
    cli.build(numbered_kernels(1))
    assert "580" in cli.run("prefetch", "k.toml", "--device=9.0", "--driver=570", status=1).stderr
    cli.run("prefetch", "k.toml", "--device=9.0", "--driver=580")
