"""Two real nodes that share the work of one, and a mirror behind a slow link."""

import asyncio
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import median

import launcher_rows
from real_builds import Compile, ggml_cuda
from replay import Replay, requests_in
from workbench import CUBINET, ROOT, Row, Workbench, require, seconds_of

sys.path.append(str(ROOT / "tools"))
from fleet import HOST, Fleet, free_ports, is_listening, make_certificate

IN_FLIGHT = 4
ROUND_TRIP = 0.05
KERNELS = 1000


def build_on_fleet(
    bench: Workbench, compiles: list[Compile], name: str, nodes: int
) -> tuple[float, int]:
    """On two cores in all, with every key hashed to one node. Gives the time, and the steps run."""
    (bench.folder / name).mkdir()
    fleet = Fleet(bench.folder / name)
    try:
        fleet.start(nodes, f"--jobs={2 // nodes}")
        fleet.kill("nginx")
        settings = fleet.folder / "nginx.conf"
        settings.write_text(settings.read_text().replace("default $http_x_route", "default one"))
        fleet.start_nginx()
        bench.env |= fleet.client_env | {"CUBINET_STRICT": "1"}
        bench.env["CUBINET_CACHE_DIR"] = str(fleet.folder / "client")
        bench.env["CUBINET_LOG"] = str(fleet.folder / "calls.jsonl")
        bench.run([CUBINET, "toolchain", "push", bench.nvcc])
        with ThreadPoolExecutor(IN_FLIGHT) as pool:
            compile_one = partial(launcher_rows.run, bench, [CUBINET])
            seconds = seconds_of(lambda: list(pool.map(compile_one, compiles)))
        stats = [bench.ask("stats", "--server", fleet.address_of(node)) for node in fleet.nodes]
    finally:
        fleet.stop()
    require(max(each["compiles"] for each in stats) == len(compiles), "keys went to both nodes")
    sent, taken = (sum(each[counter] for each in stats) for counter in ["jobs_sent", "jobs_taken"])
    require(sent == taken and (taken > 0) == (nodes > 1), f"{sent} sent, and {taken} taken")
    return seconds, sum(n for each in stats for key, n in each.items() if key.endswith("_runs"))


def two_nodes(bench: Workbench, what: str, compiles: list[Compile], rounds: int) -> Row:
    work = f"{what}, hashed to one of two nodes of one job"
    row = Row(work, "one node of two jobs", [], [], mark=0.85)
    predictions, outcomes = [], set()
    for number in range(rounds):
        for nodes, times in [(1, row.theirs), (2, row.ours)]:
            seconds, steps = build_on_fleet(bench, compiles, f"{number}-{nodes}", nodes)
            times.append(seconds)
            outcomes.add((steps, *(each.output.read_bytes() for each in compiles)))
        # The steps' times are those of the very run, since a shared core's speed comes and goes.
        requests = requests_in(bench.folder / f"{number}-2" / "calls.jsonl")
        replay = Replay(nodes=2, cores=1, moves_work=True)
        predictions.append(replay.duration([(0, each) for each in requests], IN_FLIGHT))
    require(len(outcomes) == 1, "the objects or the numbers of steps differ")
    row.notes = f"{steps} steps on both sides; the replay predicts {median(predictions):.1f} s"
    return row


def sample_on_two_nodes(bench: Workbench) -> Row:
    compiles = ggml_cuda(bench.folder / "tree", bench.nvcc, launcher_rows.TARGETS)[5::10]
    return two_nodes(bench, "Every tenth file of ggml-cuda", compiles, rounds=1)


def small_files_on_two_nodes(bench: Workbench) -> Row:
    compiles = launcher_rows.tree(bench, "tree")
    return two_nodes(bench, f"{len(compiles)} small files of ggml-cuda", compiles, rounds=3)


async def relay_late(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    later = partial(asyncio.get_running_loop().call_later, ROUND_TRIP / 2)
    while data := await source.read(1 << 16):
        later(sink.write, data)
    later(sink.close)


async def slow_link(port: int, server_port: int) -> None:
    async def connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # TCP's handshake.
        await asyncio.sleep(ROUND_TRIP)
        far_reader, far_writer = await asyncio.open_connection(HOST, server_port)
        ways = [relay_late(reader, far_writer), relay_late(far_reader, writer)]
        await asyncio.gather(*ways, return_exceptions=True)

    await (await asyncio.start_server(connect, HOST, port)).serve_forever()


def write_mirror(bench: Workbench) -> None:
    source = 'extern "C" __global__ void k(float* x) { x[threadIdx.x] = __sinf(x[0] * N); }'
    (bench.folder / "k.cu").write_text(source)
    (bench.folder / "k.toml").write_text(f"""targets = ["sm_90"]
        [[kernel]]
        id = "k{{n}}"
        source = "k.cu"
        defines = {{ N = "{{n}}" }}
        matrix = {{ n = {list(range(2, KERNELS + 2))} }}""")
    with bench.cold_cache("publisher"):
        bench.run([CUBINET, "keygen", "release"])
        bench.ask("build", "k.toml")
        bench.run([CUBINET, "mirror", "k.bundle", "--name=v1", "--sign=release.key", "-o", "site"])


def far_mirror(bench: Workbench) -> Row:
    write_mirror(bench)
    port, server_port = free_ports(2)
    make_certificate(bench.folder)
    scratch = "".join(
        f"{kind}_temp_path t;" for kind in ["client_body", "fastcgi", "proxy", "scgi", "uwsgi"]
    )
    (
        bench.folder / "nginx.conf"
    ).write_text(f"""daemon off; master_process off; pid pid; events {{}}
        http {{ access_log off; {scratch} server {{ listen {HOST}:{server_port} ssl; root site;
        ssl_certificate tls.crt; ssl_certificate_key tls.key; }} }}""")
    threading.Thread(target=asyncio.run, args=[slow_link(port, server_port)], daemon=True).start()
    bench.env |= {"CUBINET_MIRROR": f"https://{HOST}:{port}", "no_proxy": "*"}
    # As many authorities as a real client has to read.
    authorities = bench.folder / "authorities"
    with open("/etc/ssl/certs/ca-certificates.crt") as usual:
        authorities.write_text(usual.read() + (bench.folder / "ca.crt").read_text())
    bench.env["SSL_CERT_FILE"] = str(authorities)
    row = Row(f"{KERNELS:,} kernels from a mirror, 50 ms away", "the mark", [], [2], mark=1)
    nginx = shutil.which("nginx") or "/usr/sbin/nginx"
    with subprocess.Popen([nginx, "-p", bench.folder, "-c", "nginx.conf", "-e", "stderr"]) as web:
        try:
            while not is_listening(server_port):
                require(web.poll() is None, "nginx did not start")
            for number in range(5):
                cache = bench.folder / f"user{number}"
                bench.env["CUBINET_CACHE_DIR"] = str(cache)
                words = ["prefetch", "--release=v1", "--trust=release.pub", "--device=9.0"]
                row.ours.append(bench.time([CUBINET, *words]))
                require(
                    len(list(cache.glob("client/v1/code/*/*"))) == KERNELS + 1, "code is missing"
                )
        finally:
            web.kill()
    return row
