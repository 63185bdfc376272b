"""Simulates a build on a fleet. docs/reference/sizing.md says what the model leaves out."""

import heapq
import itertools
import json
import random
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

# A request is phases, one after another. A phase is chains that run side by side. A chain is the
# times of steps, one after another.
Chain = list[float]
Request = list[list[Chain]]

# As in compiler/runners/scheduler.cc.
OFFER_INTERVAL = 0.05
OFFER_SECONDS = 0.002
# What a node spends on one of nvcc's steps besides the tool's own time, and what moving a step's
# inputs and outputs adds. Both are fitted to `./dev bench fleet-small`.
STEP_SECONDS = 0.085
MOVE_SECONDS = 0.2


def requests_in(log: Path) -> list[Request]:
    """The misses of a server's log, or of a file that CUBINET_LOG has filled."""
    text = log.read_text(errors="replace")
    if times := re.findall(r"compiled \(([\d.]+) s\)", text):
        return [[[[float(seconds)]]] for seconds in times]
    requests = []
    for call in map(json.loads, text.splitlines()):
        steps = [step for step in call["steps"] if not step["cached"]]
        if not steps:
            continue
        for step in steps:
            step["seconds"] += STEP_SECONDS
        tools = [step["tool"] for step in steps]
        join = tools.index("fatbinary", 1) if "fatbinary" in tools[1:] else len(steps)
        chains: dict[str, Chain] = {}
        for step in steps[1:join]:
            chains.setdefault(step["target"], []).append(step["seconds"])
        end = [step["seconds"] for step in steps[join:]]
        phases = [[[steps[0]["seconds"]]], list(chains.values()), [end] if end else []]
        requests.append([phase for phase in phases if phase])
    return requests


def work_of(request: Request) -> float:
    return sum(sum(chain) for phase in request for chain in phase)


@dataclass
class Node:
    free_cores: int
    # By the age of the request: a step's time, and what follows it.
    queue: list[tuple[int, int, float, Callable[[], None]]] = field(default_factory=list)
    is_offering: bool = False


class Replay:
    """Each request is given with the number of the node that its key hashes to."""

    def __init__(self, nodes: int, cores: int, moves_work: bool) -> None:
        self.nodes = [Node(cores) for _ in range(nodes)]
        self.moves_work = moves_work
        self.chance = random.Random(1)
        self.now = self.last_end = 0.0
        self.numbers = itertools.count()
        self.events: list[tuple[float, int, Callable[[], None]]] = []

    def duration(self, requests: Sequence[tuple[int, Request]], in_flight: int) -> float:
        self.coming = enumerate(requests)
        for _ in range(in_flight):
            self.start_request()
        while self.events:
            self.now, _, happen = heapq.heappop(self.events)
            happen()
        return self.last_end

    def after(self, seconds: float, happen: Callable[[], None]) -> None:
        heapq.heappush(self.events, (self.now + seconds, next(self.numbers), happen))

    def start_request(self) -> None:
        self.last_end = self.now
        for age, (owner, request) in itertools.islice(self.coming, 1):
            self.start_phases(self.nodes[owner], age, request)

    def start_phases(self, node: Node, age: int, phases: Request) -> None:
        if not phases:
            self.start_request()
            return
        ended = itertools.count(1)

        def go_on(chain: Chain) -> None:
            if chain:
                then: Callable[[], None] = partial(go_on, chain[1:])
                step = (age, next(self.numbers), chain[0], then)
                heapq.heappush(node.queue, step)
                self.admit(node)
            elif next(ended) == len(phases[0]):
                self.start_phases(node, age, phases[1:])

        for chain in phases[0]:
            go_on(chain)

    def admit(self, node: Node) -> None:
        while node.queue and node.free_cores:
            self.run_next(node, node, 0)
        if node.queue and self.moves_work and not node.is_offering:
            node.is_offering = True
            self.after(OFFER_SECONDS, partial(self.offer, node))

    def offer(self, sender: Node) -> None:
        taker = self.chance.choice(self.nodes)
        if sender.queue and not taker.free_cores:
            self.after(OFFER_INTERVAL + OFFER_SECONDS, partial(self.offer, sender))
            return
        if sender.queue:
            self.run_next(sender, taker, MOVE_SECONDS)
        sender.is_offering = False
        self.admit(sender)

    def run_next(self, owner: Node, runner: Node, extra_seconds: float) -> None:
        _, _, seconds, then = heapq.heappop(owner.queue)
        runner.free_cores -= 1

        def end() -> None:
            runner.free_cores += 1
            self.admit(runner)
            then()

        self.after(seconds + extra_seconds, end)
