"""Seeded random programs for our own passes.

Each has a plain twin, which computes the same but gives the pass nothing to do. Both are written by
the same code from the same random numbers, so only `self.plain` may decide what differs.

A kernel runs as one block. It takes three arrays of SIZE elements (input, output and scratch), a
random number for each thread, and one random number for all of them.
"""

import contextlib
import itertools
import random

SIZE = 1 << 16
BYTES = {"i8": 1, "i16": 2, "i32": 4, "i64": 8, "f16": 2, "f32": 4, "f64": 8}
SHARED = "#gpu.address_space<workgroup>"
# The numbers that a kernel is given are below this.
LIMIT = 16


class Program:
    def __init__(self, seed, plain):
        self.random = random.Random(seed)
        self.plain = plain
        self.name = f"{type(self).__name__}_{seed}"
        self.element = self.random.choice(list(BYTES))
        self.array = f"memref<{SIZE}x{self.element}>"
        self.threads = 128
        # The input and the output are aligned to so many bytes, and no more.
        self.alignment = 256
        self.attributes = ""
        self.helpers = []
        self.lines = []
        self.numbers = itertools.count()
        self.parameters = dict.fromkeys(["%in", "%out", "%scratch"], self.array)
        self.parameters |= {"%own": "memref<128xindex>", "%common": "index"}
        self.emit("%thread = gpu.thread_id x")
        self.write()

    def source(self):
        head = f"gpu.func @{self.name}({self.signature()}) kernel {self.attributes} {{"
        return "\n".join([*self.helpers, head, *self.lines, "gpu.return", "}"])

    def signature(self):
        return ", ".join(f"{name}: {kind}" for name, kind in self.parameters.items())

    def emit(self, line):
        self.lines.append(line)

    def fresh(self):
        return f"%v{next(self.numbers)}"

    def value(self, operation):
        name = self.fresh()
        self.emit(f"{name} = {operation}")
        return name

    def index(self, number):
        """`number` may also be the name of an index."""
        is_name = isinstance(number, str)
        return number if is_name else self.value(f"arith.constant {number} : index")

    def apply(self, operation, a, b):
        return self.value(f"arith.{operation} {self.index(a)}, {self.index(b)} : index")

    def add(self, a, b):
        kind = "addf" if self.element[0] == "f" else "addi"
        return self.value(f"arith.{kind} {a}, {b} : {self.element}")

    def load(self, memref, index, kind=None):
        return self.value(f"memref.load {memref}[{self.index(index)}] : {kind or self.array}")

    def store(self, value, memref, index, kind=None):
        self.emit(f"memref.store {value}, {memref}[{self.index(index)}] : {kind or self.array}")

    def own_number(self, thread="%thread"):
        return self.load("%own", thread, self.parameters["%own"])

    def accumulate(self, value):
        """Into one of the thread's 64 outputs."""
        place = self.apply("addi", self.apply("muli", "%thread", 64), self.random.randrange(64))
        self.store(self.add(self.load("%out", place), value), "%out", place)

    def scratch(self, offset, size):
        kind = f"memref<{size}x{self.element}, strided<[1], offset: ?>>"
        part = f"%scratch[{self.index(offset)}] [{size}] [1]"
        return self.value(f"memref.subview {part} : {self.array} to {kind}"), kind

    @contextlib.contextmanager
    def block(self, head):
        self.emit(head + " {")
        yield
        self.emit("}")

    @contextlib.contextmanager
    def loop(self, start, end, step=1):
        counter = self.fresh()
        start, end, step = map(self.index, [start, end, step])
        with self.block(f"scf.for {counter} = {start} to {end} step {step}"):
            yield counter

    def branches(self, selector, write_branch):
        """An scf.if or an scf.index_switch. `write_branch` gets a count and an index in it."""
        count = self.random.choice([2, 3])
        choice = self.apply("remui", selector, count)
        if count == 2:
            heads = [f"scf.if {self.apply('cmpi eq,', choice, 0)}", "else"]
        else:
            heads = [f"scf.index_switch {choice} case 0", "case 1", "default"]
        for which, head in enumerate(heads):
            with self.block(head):
                write_branch(count, which)
                self.emit("scf.yield")


class WideAccess(Program):
    """Vector accesses through views, at random indices. The twin moves single elements.

    An access that is wider than its address allows makes the launch fail.
    """

    def write(self):
        self.threads = 32
        self.alignment = max(BYTES[self.element], self.random.choice([4, 8, 16, 16, 32, 64]))
        self.source_memref, self.target_memref = "%in", "%out"
        if not self.plain:
            assume = "memref.assume_alignment {}, " + f"{self.alignment} : {self.array}"
            self.source_memref = self.value(assume.format("%in"))
            self.target_memref = self.value(assume.format("%out"))
        start, step = self.random.choice([0, 0, 1, 2, 4]), self.random.choice([1, 2, 4, 6, 8])
        with self.loop(start, start + 3 * step, step) as counter:
            self.leaves = [("%thread", 32), ("%common", LIMIT), (counter, 32)]
            self.leaves += [(self.own_number(), LIMIT)]
            for slot in range(6):
                self.copy(slot)

    def expression(self, depth=3):
        """An index under 1024, and a bound on it."""
        choose = self.random.choice
        if depth == 0:
            constant = choose([0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32])
            name, bound = choose([*self.leaves, (self.index(constant), constant + 1)])
            factor = choose([1, 2, 4, 4, 8, 16])
            return self.apply("muli", name, factor), bound * factor
        (a, a_bound), (b, b_bound) = (self.expression(choose(range(depth))) for _ in "ab")
        kind = choose(["addi", "muli", "ori", "xori", "andi", "minui", "maxsi", "other", "other"])
        if kind == "other":
            result, bound = self.other_operation(a, b), 16 * (a_bound + b_bound) + 1024
        else:
            result = self.apply(kind, a, b)
            bound = a_bound * b_bound if kind == "muli" else 2 * (a_bound + b_bound)
        if bound <= 1024:
            return result, bound
        return self.apply("remui", result, choose([1024, 1000, 1020, 999])), 1024

    def other_operation(self, a, b):
        kind = self.random.choice(["subtract", "shift", "select", "narrow"])
        if kind == "subtract":
            return self.apply("subi", 1024, a)
        if kind == "shift":
            return self.apply(self.random.choice(["shli", "shrui"]), a, self.random.randrange(4))
        if kind == "select":
            odd = self.apply("cmpi ne,", self.apply("andi", "%thread", 1), 0)
            return self.value(f"arith.select {odd}, {a}, {b} : index")
        narrow = self.random.choice(["i3", "i8"])
        small = self.value(f"arith.index_cast {a} : index to {narrow}")
        return self.value(f"arith.index_castui {small} : {narrow} to index")

    def copy(self, slot):
        width = self.random.choice([2, 3, 4, 4, 8, 16])
        pitch = self.random.choice([16, 17, 18, 20, 24, 32])
        offset, row, column = (self.expression()[0] for _ in range(3))
        first = self.apply("muli", "%thread", self.random.choice([16, 17, 18, 20, 24, 32]))
        target = self.apply("addi", first, 2048 * slot + self.random.choice([0, 0, 1, 2, 4, 8]))
        as_memrefs = self.random.random() < 0.3
        if self.plain:
            start = self.apply("addi", self.apply("muli", row, pitch), column)
            start = self.apply("addi", start, offset)
            for n in range(width):
                element = self.load("%in", self.apply("addi", start, n))
                self.store(element, "%out", self.apply("addi", target, n))
            return
        matrix_type = f"memref<1025x2048x{self.element}, strided<[{pitch}, 1], offset: ?>>"
        layout = f"offset: [{offset}], sizes: [1025, 2048], strides: [{pitch}, 1]"
        types = f"{self.array} to {matrix_type}"
        matrix = self.value(f"memref.reinterpret_cast {self.source_memref} to {layout} : {types}")
        piece = f"memref<{width}x{self.element}, strided<[1], offset: ?>>"
        if as_memrefs:
            source = f"{matrix}[{row}, {column}] [1, {width}] [1, 1] : {matrix_type}"
            target = f"{self.target_memref}[{target}] [{width}] [1] : {self.array}"
            views = [self.value(f"memref.subview {part} to {piece}") for part in [source, target]]
            self.emit(f"memref.copy {', '.join(views)} : {piece} to {piece}")
        else:
            vector = f"vector<{width}x{self.element}>"
            loaded = self.value(f"vector.load {matrix}[{row}, {column}] : {matrix_type}, {vector}")
            self.emit(
                f"vector.store {loaded}, {self.target_memref}[{target}] : {self.array}, {vector}"
            )


class PrivateBuffers(Program):
    """Loops with all kinds of counters over private buffers. The twin's are in global memory."""

    def write(self):
        self.threads = 32
        self.buffers = []
        self.with_new_buffer(depth=1)

    def with_new_buffer(self, depth):
        size = self.random.choice([1, 3, 4, 8, 12, 16])
        if self.plain:
            offset = self.apply("muli", "%thread", 64)
            buffer, kind = self.scratch(self.apply("addi", offset, 16 * len(self.buffers)), size)
        else:
            kind = f"memref<{size}x{self.element}>"
            buffer = self.value(f"memref.alloca() : {kind}")
        self.buffers.append((buffer, kind, size))
        start = self.apply("addi", self.apply("muli", "%thread", 99), self.random.randrange(999))
        with self.loop(0, size) as n:
            self.store(self.load("%in", self.apply("addi", start, n)), buffer, n, kind)
        for _ in range(2):
            with self.odd_loop() as counter:
                self.mix(counter)
                if depth > 0 and self.random.random() < 0.4:
                    self.with_new_buffer(depth - 1)
        with self.loop(0, size) as n:
            place = self.apply("addi", start, n)
            place = self.apply("addi", self.apply("remui", place, 64), self.first_output())
            total = self.add(self.load("%out", place), self.load(buffer, n, kind))
            self.store(total, "%out", place)
        self.buffers.pop()

    def first_output(self):
        return self.apply("muli", "%thread", 64)

    @contextlib.contextmanager
    def odd_loop(self):
        """Its bounds may be near the ends of the counter's type, signed or not."""
        bits, unsigned = self.random.choice([8, 8, 16, 32, 64]), self.random.random() < 0.4
        step = self.random.choice([1, 1, 2, 3, 7, 40])
        span = max(0, step * self.random.randrange(5) - self.random.randrange(step))
        least = 0 if unsigned else -(1 << bits - 1)
        last = least + (1 << bits) - 1 - span - step
        middle = min(last, max(least, least + (1 << bits - 1) - span // 2))
        start = self.random.choice([least, middle, last, min(0, last)])
        start, end, step = (
            self.value(f"arith.constant {number} : i{bits}")
            for number in [start, start + span, step]
        )
        counter = self.fresh()
        head = f"scf.for {'unsigned' * unsigned} {counter} = {start} to {end} step {step} : i{bits}"
        with self.block(head):
            yield self.value(f"arith.index_castui {counter} : i{bits} to index")

    def mix(self, counter):
        def place():
            buffer, kind, size = self.random.choice(self.buffers)
            index = self.apply("addi", counter, self.random.choice([0, 1, 5, 0, "%common"]))
            return buffer, self.apply("remui", index, size), kind

        self.store(self.add(self.load(*place()), self.load(*place())), *place())


class SharedMemory(Program):
    """Allocations in branches, loops and functions. In the twin each has its own global memory."""

    def write(self):
        self.used = 0
        self.region(depth=2, uniform=True)

    def region(self, depth, uniform):
        """Fills a buffer, runs other regions, and only then reads what another thread wrote."""
        size = self.random.choice([128, 129, 131, 200])
        alignment = self.random.choice(["", "", "{alignment = 128}"])
        if self.plain:
            buffer, kind = self.scratch(self.used, size)
        else:
            kind = f"memref<{size}x{self.element}, {SHARED}>"
            buffer = self.value(f"memref.alloc() {alignment} : {kind}")
        self.used += size
        # What was accumulated so far makes each run of this region write something else.
        earlier = self.load("%out", self.apply("muli", "%thread", 64))
        given = self.load("%in", self.apply("addi", "%thread", self.used))
        written = self.add(earlier, given)
        self.store(written, buffer, self.apply("subi", size - 1, "%thread"), kind)
        self.store(written, "%out", self.apply("muli", "%thread", 64))
        for _ in range(self.random.choice([1, 2]) if depth > 0 else 0):
            self.inner(depth - 1, uniform)
        writer = "%thread"
        if uniform:
            self.emit("gpu.barrier")
            # Warps that are late would find the next run's values.
            delay = self.value(f"arith.index_cast {self.apply('muli', writer, 40)} : index to i32")
            self.emit(f'llvm.call_intrinsic "llvm.nvvm.nanosleep"({delay}) : (i32) -> ()')
            writer = self.apply("xori", writer, self.random.randrange(64, 128))
        self.accumulate(self.load(buffer, self.apply("subi", size - 1, writer), kind))
        if uniform and self.plain:
            self.emit("gpu.barrier")

    def inner(self, depth, uniform):
        kind = self.random.choice(
            ["branch", "divergent", "loop", "call"] if uniform else ["branch"]
        )
        if kind == "branch":
            selector = self.apply("shrui", "%common", self.random.randrange(3))
            self.branches(selector, lambda *_: self.region(depth, uniform))
        elif kind == "divergent":
            self.branches(self.own_number(), lambda *_: self.region(depth, uniform=False))
        elif kind == "loop":
            with self.loop(0, 3) as counter:
                self.branches(counter, lambda *_: self.region(depth, uniform))
        else:
            self.call_twice(depth)

    def call_twice(self, depth):
        name = f"@{self.name}_helper_{self.used}"
        caller, self.lines = self.lines, ["%thread = gpu.thread_id x"]
        self.region(depth, uniform=True)
        head = f"func.func private {name}({self.signature()}) {{"
        self.helpers += [head, *self.lines, "return", "}"]
        self.lines = caller
        names, kinds = ", ".join(self.parameters), ", ".join(self.parameters.values())
        self.lines += [f"func.call {name}({names}) : ({kinds}) -> ()"] * 2


class WarpReductions(Program):
    """Reductions that some lanes skip. In the twin each thread works out who takes part."""

    def write(self):
        self.threads = self.random.choice([1, 7, 32, 48, 77, 128, 128])
        if self.random.random() < 0.5:
            self.attributes = f"attributes {{known_block_size = array<i32: {self.threads}, 1, 1>}}"
        # Each tells from a thread's own number whether that thread gets here.
        self.conditions = []
        self.region(depth=2, round_=0)

    def region(self, depth, round_):
        self.reduce(round_)
        if depth == 0:
            return
        divisor = self.random.choice([1, 2, 5, LIMIT])
        selector = self.apply("divui", self.own_number(), divisor)

        def under(condition, inner_round):
            self.conditions.append(lambda own: condition(self.apply("divui", own, divisor)))
            self.region(depth - 1, inner_round)
            self.conditions.pop()

        def branch(count, which):
            under(lambda n: self.apply("cmpi eq,", self.apply("remui", n, count), which), round_)

        if self.random.random() < 0.5:
            self.branches(selector, branch)
        else:
            with self.loop(0, self.apply("addi", selector, 1), 2) as counter:
                under(lambda n: self.apply("cmpi ule,", counter, n), counter)

    def reduce(self, round_):
        floats = self.element[0] == "f"
        kinds = ["add", "mul", "and", "or", "xor", "minsi", "minui", "maxsi", "maxui"]
        kind = self.random.choice(["add", "minnumf", "maxnumf", "maximumf"] if floats else kinds)
        size, stride = self.random.choice([(32, 1), (32, 1), (4, 1), (4, 2), (2, 16), (8, 4)])
        start = self.apply("addi", self.apply("muli", round_, 128), self.random.randrange(999))
        value = self.load("%in", self.apply("addi", start, "%thread"))
        if not self.plain:
            cluster = "" if size == 32 else f"cluster(size = {size}, stride = {stride})"
            types = f"({self.element}) -> {self.element}"
            self.accumulate(self.value(f"gpu.subgroup_reduce {kind} {value} {cluster} : {types}"))
            return
        if len(kind) <= 3:
            kind += "f" if floats else "i"
        result, step, so_far = self.fresh(), self.fresh(), self.fresh()
        first, end, one = map(self.index, [1, size, 1])
        head = f"{result} = scf.for {step} = {first} to {end} step {one}"
        with self.block(f"{head} iter_args({so_far} = {value}) -> {self.element}"):
            other = self.apply("xori", "%thread", self.apply("muli", step, stride))
            takes_part = self.apply("cmpi ult,", other, self.threads)
            for condition in self.conditions:
                holds = condition(self.own_number(other))
                takes_part = self.value(f"arith.andi {takes_part}, {holds} : i1")
            theirs = self.load("%in", self.apply("addi", start, other))
            both = self.value(f"arith.{kind} {so_far}, {theirs} : {self.element}")
            chosen = self.value(f"arith.select {takes_part}, {both}, {so_far} : {self.element}")
            self.emit(f"scf.yield {chosen} : {self.element}")
        self.accumulate(result)


# With the options that each is compiled with.
FAMILIES = {
    "wide_access": (WideAccess, []),
    "private_buffers": (PrivateBuffers, []),
    "summed_shared": (SharedMemory, []),
    "merged_shared": (SharedMemory, ["--merge-branch-smem"]),
    "warp_reductions": (WarpReductions, []),
}
