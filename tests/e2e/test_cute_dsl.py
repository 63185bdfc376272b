"""Real CuTe DSL and cuda.core, as far as they go without a GPU."""

import pytest

from harness import BIN, EXAMPLES, toolchain_file

EXAMPLE = EXAMPLES / "frameworks" / "cute_tile_store.py"


def search_path(version):
    folder = BIN.parent / f"cute-dsl-{version}"
    return [folder, *folder.glob("nvidia_cutlass_dsl/*_packages")]


def dumped_ptx(cli, version):
    """Runs the example, and gives the files that compiling leaves."""
    path = search_path(version)
    cli.python(EXAMPLE, "sm_103a", path=path, CUTE_DSL_KEEP="ptx", CUTE_DSL_CACHE_DIR="cache")
    return list(cli.folder.glob("*.ptx"))


@pytest.fixture
def server(new_server):
    return new_server()


def test_its_ptx_is_compared_and_its_objects_are_shared(server, new_cli):
    cubins = []
    for version in ["4.5.3", "4.7.0"]:
        cli = new_cli(server)
        (ptx,) = dumped_ptx(cli, version)
        cubins.append(cli.folder / "k.cubin")
        result = cli.compile(ptx, "-o", cubins[-1], "--toolchain=13.5", target="sm_103a")
        assert "tile_store" in result["kernels"][0]["name"]
        assert dumped_ptx(new_cli(server), version) == []
    report = cli.run("diff", *cubins, status=1).stdout
    assert "global stores narrowed: 8 x 16 bytes -> 64 x 2 bytes" in report


def test_the_fields_of_a_callable_are_in_its_key(server, new_cli):
    script = """
        import cutlass.cute as cute, cubinet.cute

        class Fill:
            def __init__(self, threads):
                self.threads = threads

            @cute.kernel
            def kernel(self):
                pass

            @cute.jit
            def __call__(self):
                self.kernel().launch(grid=(1, 1, 1), block=(self.threads, 1, 1))

        for threads in [32, 64, 32]:
            cubinet.cute.compile(Fill(threads), key="none", target="sm_90a")"""
    new_cli(server).python(script, path=search_path("4.7.0"))
    assert (server.stats()["entry_puts"], server.stats()["entry_hits"]) == (2, 1)


def test_all_that_a_callable_holds_is_in_its_key(cli):
    script = """
        import dataclasses, functools, math, operator, numpy, pytest
        import cubinet
        from cubinet._fingerprint import fingerprint

        def edited(text):
            # Each time with the same name and line, as after an edit of another module.
            names = {"__name__": "epilogues"}
            exec(compile(text, "epilogues.py", "exec"), names)
            return names["f"]

        def scale(x, a=1): pass

        def times(factor):
            return functools.wraps(scale)(lambda x: factor * scale(x))

        @dataclasses.dataclass
        class Op:
            held: object = dataclasses.field(repr=False)
            def run(self): pass

        def variants():
            texts = ["f = lambda x: max(x, 0)", "f = lambda x: min(x, 0)"]
            texts += ["f = lambda x: max(x, 1)", "f = lambda x: x + x", "f = lambda x: x * x"]
            for n in [1, 2]:
                texts += [f"def f(*, a={n}): pass", f"f = lambda: lambda: {n}"]
                texts += [f"class C:\\n def __call__(self): return {n}\\nf = C()"]
                yield from [functools.partial(scale, a=n), functools.partial(scale, n)]
                yield from [times(n), Op(n).run, numpy.insert(numpy.zeros(2000), 1000, n)]
            yield from [math.exp, math.log, *map(edited, texts)]

        first, second = ([fingerprint(Op(each)) for each in variants()] for _ in range(2))
        assert first == second and len(set(first)) == len(first)
        for opaque in [operator.itemgetter(1), [].append, numpy.exp, object()]:
            with pytest.raises(cubinet.InputError, match="cannot be part of a key"):
                fingerprint(Op(opaque))"""
    cli.python(script)


def test_what_a_repr_hides_and_what_code_reads_is_in_the_key(cli):
    cli.write("settings.py", "TILE = 0")
    script = """
        import collections, enum, logging, threading, types, typing, pytest
        import cubinet, settings
        from cubinet._fingerprint import fingerprint

        class Quiet:
            __repr__ = lambda self: "<quiet>"

        def variants(n):
            class Fields(Quiet):
                def __init__(self): self.n, self.log = n, logging.getLogger("ops")
            class Slots(Quiet): __slots__ = ["n"]
            class Attribute(Quiet): N, lock = n, threading.Lock()
            class Inherited(Attribute): pass
            class Items(Quiet, list): pass
            class Pairs(Quiet, dict): pass
            class Number(Quiet, int): pass
            class Forgetful(Quiet): __getstate__ = lambda self: {}
            class Named(typing.NamedTuple):
                a: int
                N = n
            class Choice(enum.Enum): A, B = 0, n
            held = [Slots(), Pairs(), Number(0), Forgetful(), lambda: 0]
            for each in held: each.n = n
            yield from [*held, Fields(), Attribute(), Inherited, Items([n]), Pairs(a=n), Number(n)]
            yield from [Named(0), Choice.A, types.SimpleNamespace(inner=held[0])]
            yield collections.deque([held[0]])

        def reads_global(): return [SCALE for _ in range(2)]
        def calls_that(): return reads_global()
        def reads_module(): return settings.TILE
        def reads_neither(SCALE): return SCALE

        def keys(n):
            global SCALE
            SCALE = settings.TILE = n
            functions = [reads_global, calls_that, reads_module]
            return [fingerprint(each) for each in [*variants(n), *functions]]

        one, two, unread = keys(1), keys(2), fingerprint(reads_neither)
        assert one == keys(1) and unread == fingerprint(reads_neither)
        assert [index for index, key in enumerate(one) if key == two[index]] == []
        class Holder: hidden = object()
        with pytest.raises(cubinet.InputError, match="cannot be part of a key"):
            fingerprint(Holder())"""
    cli.python(script)


@pytest.mark.parametrize("version", ["4.5.3", "4.7.0"])
def test_arguments_the_backend_and_the_processor_are_in_the_key(cli, version):
    script = """
        import pathlib, numpy, cutlass, cutlass.cute as cute, cubinet.cute

        @cute.jit
        def fill(x: cute.Tensor, factor: cutlass.Float32, tile: cutlass.Constexpr):
            pass

        def fake(dtype=cutlass.Float32, shape=(8, 8), **options):
            return cute.runtime.make_fake_compact_tensor(dtype, shape, **options)

        def real(dtype="f4", count=8):
            return cute.runtime.from_dlpack(numpy.zeros(count, dtype))

        def key(x, factor=2.0, tile=1):
            return cubinet.cute._key(fill, [x, factor, tile], "key", "")

        def keys():
            size = cute.sym_int
            shapes = [(8, 4), (size(), size()), (size(),) * 2, (size(), size(divisibility=8))]
            tensors = [fake(), fake(cutlass.Float16), fake(assumed_align=64)]
            tensors += [fake(shape=shape) for shape in shapes]
            tensors += [real(), real("f2"), real(count=4), real().mark_layout_dynamic()]
            return [*map(key, tensors), key(fake(), tile=2)]

        first = keys()
        assert first == keys() and len(set(first)) == len(first)
        assert key(fake(), factor=3.0) == first[0]

        chosen, cutlass.CUDA_VERSION = cutlass.CUDA_VERSION, type(cutlass.CUDA_VERSION)("11.1")
        assert key(fake()) != first[0]
        cutlass.CUDA_VERSION = chosen
        described = pathlib.Path("/proc/cpuinfo").read_text()
        pathlib.Path.read_text = lambda path, *_, read=pathlib.Path.read_text, **options: (
            described.replace(" sse2 ", " ") if path.name == "cpuinfo" else read(path, **options)
        )
        assert key(fake()) != first[0]"""
    cli.python(script, path=search_path(version))


@pytest.mark.parametrize("version", ["4.5.3", "4.7.0"])
def test_compiling_leaves_the_key_as_it_was(server, new_cli, version):
    script = """
        import cutlass, cutlass.cute as cute, cubinet.cute

        @cute.jit
        def size(threads: cutlass.Constexpr):
            return threads

        THREADS = 32

        class Fill:
            compiled = {}

            def __init__(self):
                self.size, self.dtype = size, cutlass.Float16

            @cute.kernel
            def kernel(self):
                pass

            @cute.jit
            def __call__(self):
                self.kernel().launch(grid=(1, 1, 1), block=(self.size(THREADS), 1, 1))

        for turn in range(2):
            Fill.compiled[turn] = cubinet.cute.compile(Fill(), key="none", target="sm_90a")"""
    new_cli(server).python(script, path=search_path(version))
    assert (server.stats()["entry_puts"], server.stats()["entry_hits"]) == (1, 1)


def test_cuda_core_programs_are_shared(server, new_cli):
    script = """
        from cuda.core import Program, ProgramOptions
        from cubinet.cuda_core import ProgramCache

        class Watched(ProgramCache):
            def __setitem__(self, key, value):
                print("compiled")
                super().__setitem__(key, value)

        program = Program("__global__ void k() {}", "c++", ProgramOptions(arch="sm_90"))
        print(program.compile("cubin", cache=Watched()).code[1:4].decode())"""
    libraries = {"LD_LIBRARY_PATH": str(toolchain_file("lib/libnvrtc.so.13").parent)}
    runs = [new_cli(server).python(script, **libraries).split() for _ in range(2)]
    assert runs == [["compiled", "ELF"], ["ELF"]]


def test_variables_and_packages_that_code_reads_are_in_the_key(cli):
    cli.write("site-packages/tiles.py", "__version__ = '1'\ndef size(): return 1")
    script = """
        import os, tiles
        from cubinet import _python_code
        from cubinet._fingerprint import fingerprint

        NAME = "STAGES"
        def configured():
            return os.environ.get("TILE"), os.getenv(NAME), tiles.size()

        seen = [fingerprint(configured)]
        for variable in ["TILE", "STAGES"]:
            os.environ[variable] = "2"
            seen.append(fingerprint(configured))
        tiles.__version__ = "2"
        _python_code.version_of.cache_clear()
        seen.append(fingerprint(configured))
        assert len(set(seen)) == 4
        os.environ["RANK"] = "3"
        assert fingerprint(configured) == seen[-1]"""
    cli.python(script, path=[cli.folder / "site-packages"])
