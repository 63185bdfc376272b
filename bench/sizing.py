"""Replays logs' compile times over fleets of several sizes: docs/reference/sizing.md."""

import argparse
import bisect
import random
import statistics
from pathlib import Path

from replay import Replay, Request, requests_in, work_of

IN_FLIGHT_FOR_A_CORE = 4
# As many as nginx gives a server on its ring.
POINTS_OF_A_NODE = 160


def owners(nodes: int, jobs: int, chance: random.Random) -> list[int]:
    ring = sorted((chance.random(), node) for node in range(nodes) for _ in range(POINTS_OF_A_NODE))
    return [ring[bisect.bisect(ring, (chance.random(), 0)) % len(ring)][1] for _ in range(jobs)]


def row(samples: list[Request], nodes: int, count: int, cores: int) -> str:
    chance = random.Random(nodes)
    requests = chance.choices(samples, k=count)
    hashed = list(zip(owners(nodes, count, chance), requests, strict=True))
    slots = nodes * cores
    in_flight = IN_FLIGHT_FOR_A_CORE * slots
    moving = Replay(nodes, cores, moves_work=True).duration(hashed, in_flight)
    staying = Replay(nodes, cores, moves_work=False).duration(hashed, in_flight)
    as_one = Replay(1, slots, moves_work=False).duration(
        [(0, each) for each in requests], in_flight
    )
    ideal = sum(map(work_of, requests)) / slots
    shares = " | ".join(f"{ideal / seconds:.0%}" for seconds in [moving, staying, as_one])
    return f"| {nodes} | {moving:,.0f} s | {shares} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "logs",
        type=Path,
        nargs="+",
        help="from CUBINET_LOG, or of a server whose requests did not queue",
    )
    parser.add_argument("--jobs", type=int, default=100_000, help="requests in the build")
    parser.add_argument("--cores", type=int, default=8, help="of a node")
    arguments = parser.parse_args()
    try:
        samples = [request for log in arguments.logs for request in requests_in(log)]
    except (OSError, ValueError, KeyError, TypeError) as error:
        parser.error(f"a log cannot be read, or is of neither kind: {error}")
    times = [work_of(request) for request in samples]
    if not any(times) or min(arguments.jobs, arguments.cores) < 1:
        parser.error("the logs must have compiles, and the counts must be above 0")
    print(
        f"{len(times)} compiles, mean {statistics.mean(times):.2f} s, at most {max(times):.2f} s\n"
    )
    print("| Nodes | Time | Efficiency | If no work moved | As one large machine |")
    print("|---|---|---|---|---|")
    for nodes in (8, 16, 32, 64, 128, 256):
        print(row(samples, nodes, arguments.jobs, arguments.cores), flush=True)


if __name__ == "__main__":
    main()
