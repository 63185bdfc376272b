"""Replays a server log's compile times over fleets of several sizes: docs/reference/sizing.md."""

import argparse
import bisect
import heapq
import random
import re
import statistics
from collections import Counter
from pathlib import Path

# As many as nginx gives a server on its ring.
POINTS_OF_A_NODE = 160


def owners(nodes: int, jobs: int, chance: random.Random) -> list[int]:
    ring = sorted((chance.random(), node) for node in range(nodes) for _ in range(POINTS_OF_A_NODE))
    return [ring[bisect.bisect(ring, (chance.random(), 0)) % len(ring)][1] for _ in range(jobs)]


def duration(jobs: list[tuple[int, float]], cores: int, in_flight: int) -> float:
    """Each job is a node and a time. A node serves its own in order, and takes no other's."""
    free_at = {node: [0.0] * cores for node, _ in jobs}
    callers = [0.0] * in_flight
    for node, seconds in jobs:
        end = max(callers[0], free_at[node][0]) + seconds
        heapq.heapreplace(callers, end)
        heapq.heapreplace(free_at[node], end)
    return max(callers)


def row(times: list[float], nodes: int, arguments: argparse.Namespace) -> str:
    chance = random.Random(nodes)
    count, slots = arguments.jobs, nodes * arguments.cores
    jobs = list(zip(owners(nodes, count, chance), chance.choices(times, k=count), strict=True))
    ideal = sum(seconds for _, seconds in jobs) / slots
    one, many = (duration(jobs, arguments.cores, limit) for limit in (arguments.client, 4 * slots))
    busiest = max(Counter(node for node, _ in jobs).values()) * nodes / count
    cells = f"{many:.0f} s | {ideal / many:.0%} | {ideal / one:.0%} | {busiest:.2f}"
    return f"| {nodes} | {cells} | {count / many:,.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path, help="of a server whose requests did not queue")
    parser.add_argument("--jobs", type=int, default=100_000, help="in the build")
    parser.add_argument("--cores", type=int, default=8, help="of a node")
    parser.add_argument("--client", type=int, default=1024, help="the --jobs of one client")
    arguments = parser.parse_args()
    found = re.findall(r"compiled \(([\d.]+) s\)", arguments.log.read_text(errors="replace"))
    times = [float(seconds) for seconds in found]
    if not any(times) or min(arguments.jobs, arguments.cores, arguments.client) < 1:
        parser.error("the log must have compiles, and the counts must be above 0")
    print(
        f"{len(times)} compiles, mean {statistics.mean(times):.2f} s, at most {max(times):.2f} s\n"
    )
    print("| Nodes | Time | Efficiency | With one client | Busiest node | Compiles a second |")
    print("|---|---|---|---|---|---|")
    for nodes in (8, 16, 32, 64, 128, 256):
        print(row(times, nodes, arguments))


if __name__ == "__main__":
    main()
