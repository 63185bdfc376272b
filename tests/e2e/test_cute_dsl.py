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


@pytest.mark.parametrize("version", ["4.5.3", "4.7.0"])
def test_compiling_leaves_the_key_as_it_was(server, new_cli, version):
    script = """
        import cutlass, cutlass.cute as cute, cubinet.cute

        @cute.jit
        def size(threads: cutlass.Constexpr):
            return threads

        class Fill:
            def __init__(self):
                self.size, self.dtype = size, cutlass.Float16

            @cute.kernel
            def kernel(self):
                pass

            @cute.jit
            def __call__(self):
                self.kernel().launch(grid=(1, 1, 1), block=(self.size(32), 1, 1))

        for _ in range(2):
            cubinet.cute.compile(Fill(), key="none", target="sm_90a")"""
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
