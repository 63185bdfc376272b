"""Cubinet's libnvrtc, beside the library that it replaces."""

import json
import re
import shutil
import subprocess
import sys
from textwrap import dedent

import pytest

from harness import BIN, CASES, store_kernel, toolchain_file

NVRTC = toolchain_file("lib/libnvrtc.so.13")
INCLUDE = toolchain_file("include/cuda.h").parent
EXEC = [BIN / "cubinet", "exec", "--"]
DOWN = {"CUBINET_SERVER": "unix:/nonexistent/socket"}
TEMPLATES = """
namespace n { __device__ int counter; __constant__ float table[4]; }
template <class T, int N> __global__ void scale(T* p) { p[N] *= n::table[n::counter]; }
"""
PROGRAMS = {
    "plain": {"source": store_kernel(1)},
    "no name": {"source": store_kernel(1), "name": None, "options": []},
    "empty": {"source": "", "options": ["-arch=compute_90"]},
    "no kernel": {"source": "__device__ int f() { return 1; }", "options": ["-arch=sm_90", "-dc"]},
    "names": {"source": TEMPLATES, "expressions": ["scale<float, 2>", "&n::counter", "&n::table"]},
    "warning": {"source": "__global__ void k() { int unused; }"},
    "error": {"source": "__global__ void k() { oops; }", "expressions": ["k"]},
    "bad name": {"source": TEMPLATES, "expressions": ["scale<float>"]},
    "bad option": {"source": store_kernel(1), "options": ["--no-such-option"]},
    "missing header": {"source": "#include <nowhere.h>"},
    "given header": {
        "source": '#include "v.h"\n' + store_kernel("V"),
        "headers": {"v.h": "#define V 3"},
    },
    "host function": {"source": "int f() { return 1; }"},
    "private names": {
        "source": (CASES / "private_names.cu").read_text(),
        "options": ["-arch=sm_90", "-dc"],
    },
    "ptxas log": {"source": store_kernel(1), "options": ["-arch=sm_80", "-Xptxas", "-warn-spills"]},
    "cuda's headers": {
        "source": "#include <cuda_fp16.h>\n#include <cuda/std/array>\n"
        + store_kernel("sizeof(half)"),
        "options": ["-arch=sm_90", f"-I{INCLUDE}/", "--include-path", f"{INCLUDE}/cccl"],
    },
}


@pytest.fixture
def cli(cli):
    cli.env |= {"CUBINET_LOG": str(cli.folder / "log"), "CUBINET_STRICT": "1"}
    return cli


def probe(cli, *programs, prefix=EXEC, library=NVRTC, **env):
    cli.write("programs.json", json.dumps(programs))
    command = [*prefix, sys.executable, CASES / "nvrtc_probe.py", library, "programs.json"]
    said = cli.launch(*command, **env)
    return json.loads(said.partition("\n")[0])


def calls(cli):
    return [json.loads(line) for line in cli.read("log").splitlines()]


def check_same(cli, *programs, **settings):
    stock = probe(cli, *programs, **settings | {"prefix": []})
    assert probe(cli, *programs, **settings) == stock
    return stock


def test_all_that_a_program_can_learn_is_stock_nvrtcs(cli, new_cli, shared_server):
    stock = dict(zip(PROGRAMS, check_same(cli, *PROGRAMS.values()), strict=True))
    assert [stock[name]["status"] for name in ["plain", "error", "bad option"]] == [0, 6, 5]
    assert stock["names"]["&n::counter"] == [0, "_ZN1n7counterE"]
    second = new_cli(shared_server, CUBINET_LOG="log", CUBINET_STRICT="1")
    assert probe(second, *PROGRAMS.values()) == list(stock.values())
    assert [call["outcome"] for call in calls(second)] == ["hit"] * len(PROGRAMS)


@pytest.mark.parametrize("option", ["-dlto", "--optix-ir", "-G", "-lineinfo"])
def test_code_that_names_the_working_directory_names_this_one(cli, new_cli, shared_server, option):
    for each in [cli, new_cli(shared_server, CUBINET_STRICT="1")]:
        check_same(each, {"source": store_kernel(1), "options": ["-arch=compute_90", option]})


@pytest.mark.parametrize(("toolchain", "major"), [("cuda-12.9", 12), ("cuda-13.5", 13)])
def test_each_library_gets_its_own_toolchain(cli, toolchain, major):
    library = toolchain_file(f"lib/libnvrtc.so.{major}", toolchain)
    [stock] = check_same(cli, PROGRAMS["names"], library=library)
    assert f"release {toolchain[5:]}" in stock["PTX"][1]


def test_headers_are_found_and_named_as_on_this_machine(cli):
    named = "#pragma once\n__device__ const char* file() { return __FILE__; }\n#define ONE 1\n"
    cli.write("my héaders/real/a.h", named.replace("\n", "\r\n"))
    (cli.folder / "link").symlink_to("my héaders/real")
    cli.write("my héaders/up.h", "#define TWO 2\n")
    cli.write(
        "beside.h", "#define PASTE(x) #x\n#define NAME(x) PASTE(x.h)\n#include NAME(computed)\n"
    )
    cli.write("computed.h", "#define THREE 3\n")
    source = '#include <a.h>\n#include "link/a.h"\n#include <../up.h>\n#include "beside.h"\n'
    source += 'extern "C" __global__ void k(const char** p) { p[ONE + TWO + THREE] = file(); }'
    for folder in ["link", cli.folder / "link"]:
        [stock] = check_same(cli, {"source": source, "options": ["-arch=sm_90", f"-I{folder}"]})
        assert stock["status"] == 0, stock["ProgramLog"]


def test_a_running_program_sees_headers_change_appear_and_go(cli):
    script = """
        import ctypes, os, sys
        from pathlib import Path
        from nvrtc_probe import probe

        nvrtc = ctypes.CDLL(sys.argv[1])
        def value():
            source = "#include <v.h>\\n__global__ void k(int* p) { *p = V; }"
            print(probe(nvrtc, source, options=["-Ifirst", "-Isecond"])["PTX"][1].count("7777"))

        os.mkdir("first"), os.mkdir("second")
        for path, text in [("second", "7777"), ("second", "8888"), ("first", "7777")]:
            Path(path, "v.h").write_text(f"#define V {text}")
            value()
        os.remove("first/v.h")
        value()"""
    command = [*EXEC, sys.executable, "-c", dedent(script), NVRTC]
    assert cli.launch(*command, PYTHONPATH=str(CASES)).split() == ["1", "0", "1", "0"]


def test_a_file_that_no_source_could_include_is_not_sent(cli):
    secret = cli.write(".ssh/key", "1")
    source = f"#define TEXT(x) #x\nconst int v =\n#include TEXT({secret})\n;"
    [refused] = probe(cli, {"source": source})
    assert "outside the include folders" in refused["ProgramLog"][1]


@pytest.mark.parametrize(
    ("pattern", "options"), [("/tmp/tmp{}/0123.cubin.cu", []), ("/tmp/app_k_{}.cu", ["-lineinfo"])]
)
def test_a_temporary_name_stays_out_of_the_key_and_in_the_log(cli, pattern, options):
    source = "namespace { __device__ int v; }\n__global__ void k() { int unused; ++v; }"
    names = [pattern.format(random) for random in ["ab12cd34", "zz99_y88"]]
    programs = [{"source": source, "name": n, "options": ["-arch=sm_90", *options]} for n in names]
    ours, stock = probe(cli, *programs), probe(cli, *programs, prefix=[])
    assert [call["outcome"] for call in calls(cli)] == ["miss", "hit"]
    assert [each["ProgramLog"] for each in ours] == [each["ProgramLog"] for each in stock]
    assert options or ours == stock


@pytest.mark.parametrize("name", ["/tmp/kernel.cu", "/tmp/project/k.cu"])
def test_a_name_that_a_person_chose_stays(cli, name):
    check_same(cli, {"source": "__device__ char file[] = __FILE__;", "name": name})


@pytest.mark.parametrize(
    ("program", "env", "reason"),
    [
        (PROGRAMS["plain"], DOWN, "unavailable"),
        ({"source": store_kernel("__DATE__[7]")}, {}, "reads the clock"),
        ({"source": store_kernel(1), "options": ["--time=times.csv"]}, {}, "its own run"),
    ],
)
def test_what_cannot_be_served_runs_locally_and_says_why(cli, program, env, reason):
    check_same(cli, program, CUBINET_STRICT="", **env)
    assert calls(cli)[0]["outcome"] == "local"
    assert reason in calls(cli)[0]["reasons"][0]
    [refused] = probe(cli, program, **env)
    assert refused["status"] != 0
    assert "CUBINET_STRICT" in refused["ProgramLog"][1]


def test_the_per_user_server_adopts_the_library(new_cli, new_server, tmp_path):
    nothing = {"CUBINET_TOOLCHAIN_DIR": str(tmp_path / "toolchains"), "CUBINET_STRICT": "1"}
    cli = new_cli(**nothing)
    # An environment is deleted, and another has the same library.
    for name in ["first", "second"]:
        (tmp_path / name).mkdir()
        for file in NVRTC.parent.glob("libnvrtc*"):
            shutil.copy(file, tmp_path / name)
        library = tmp_path / name / NVRTC.name
        check_same(cli, {"source": f"// {name}"}, library=library)
        if name == "first":
            shutil.rmtree(tmp_path / name)
    assert cli.json("stats")["stock_nvrtc_runs"] == 2

    shared = new_cli(new_server(env=nothing), **nothing)
    assert "toolchain add" in probe(shared, PROGRAMS["plain"], library=library)[0]["ProgramLog"][1]
    assert "nvrtc-13.0 is ready" in shared.run("toolchain", "add", library).stdout
    shutil.rmtree(shared.cache / "client")
    check_same(shared, PROGRAMS["plain"], library=library)
    shutil.rmtree(tmp_path / "second")


def test_threads_and_forks(cli):
    script = """
        import ctypes, os, sys
        from concurrent.futures import ThreadPoolExecutor
        from nvrtc_probe import probe

        nvrtc = ctypes.CDLL(sys.argv[1])
        def works(n):
            return str(n) in probe(nvrtc, f"__global__ void k(int* p) {{ *p = {n}; }}")["PTX"][1]

        with ThreadPoolExecutor(8) as pool:
            results = pool.map(works, range(55500, 55516))
            children = [os.fork() or os._exit(not works(n)) for n in range(55600, 55603)]
            assert all(results)
        assert [os.waitpid(child, 0)[1] for child in children] == [0, 0, 0]
        try:
            print(os.wait())
        except ChildProcessError:
            print("no child is left, and", "grpc" in open("/proc/self/maps").read())"""
    command = [*EXEC, sys.executable, "-W", "ignore", "-c", dedent(script), NVRTC]
    assert cli.launch(*command, PYTHONPATH=str(CASES)) == "no child is left, and False\n"
    assert len(calls(cli)) == 19


PROGRAM_IN_C = r"""
#include <dlfcn.h>
#include <stdio.h>
#include <nvrtc.h>
#ifdef LINKED
#define CALL(name) name
#else
#define CALL(name) ((__typeof__(&name))dlsym(dlopen("libnvrtc.so.13", RTLD_NOW), #name))
#endif
int main(void) {
  nvrtcProgram program;
  size_t size;
  int major, minor;
  CALL(nvrtcVersion)(&major, &minor);
  CALL(nvrtcCreateProgram)(&program, "__global__ void in_c() {}", 0, 0, 0, 0);
  int status = CALL(nvrtcCompileProgram)(program, 0, 0);
  CALL(nvrtcGetPTXSize)(program, &size);
  /* The real library must catch up before it answers this. */
  int late = CALL(nvrtcAddNameExpression)(program, "in_c");
  printf("%d.%d %s %zu %d\n", major, minor, CALL(nvrtcGetErrorString)(status), size, late);
}
"""


@pytest.mark.parametrize("is_linked", [True, False])
@pytest.mark.parametrize("by", ["rpath", "variable"])
def test_a_program_in_c(cli, is_linked, by):
    flags = ["-DLINKED", NVRTC] if is_linked else []
    flags += [f"-Wl,--disable-new-dtags,-rpath,{NVRTC.parent}"] if by == "rpath" else []
    cli.launch("gcc", cli.write("main.c", PROGRAM_IN_C), f"-I{INCLUDE}", *flags)
    env = {"LD_LIBRARY_PATH": str(NVRTC.parent)} if by == "variable" else {}
    # A script hides the program, and then only the variable tells where NVRTC is.
    command = ["sh", "-c", "./a.out"] if by == "variable" else ["./a.out"]
    stock = cli.launch(*command, **env)
    assert stock.startswith("13.0 NVRTC_SUCCESS")
    assert cli.launch(*EXEC, *EXEC, *command, **env) == stock
    assert len(calls(cli)) == 1


def test_a_child_keeps_its_own_library(cli):
    newer = toolchain_file("lib/libnvrtc.so.13", "cuda-13.5")
    parent = PROGRAM_IN_C.replace("  int status =", '  system("./child");\n  int status =')
    for name, source, library in [("parent", parent, NVRTC), ("child", PROGRAM_IN_C, newer)]:
        flags = ["-include", "stdlib.h", "-DLINKED", library, f"-Wl,-rpath,{library.parent}"]
        cli.launch("gcc", cli.write("main.c", source), f"-I{INCLUDE}", *flags, "-o", name)
    assert re.findall(r"(?m)^13\.\d", cli.launch(*EXEC, "./parent")) == ["13.5", "13.0"]


def test_it_is_small_and_exports_only_nvrtcs_symbols(cli):
    probe(cli, PROGRAMS["plain"])
    [ours] = cli.cache.glob("links/*/nvrtc-*/libnvrtc.so.13")
    assert ours.stat().st_size < 300_000

    def exported(library):
        return set(
            subprocess.check_output(["nm", "-Dj", "--defined-only", library], text=True).split()
        )

    newest = toolchain_file("lib/libnvrtc.so.13", "cuda-13.5")
    assert "nvrtcCompileProgram@@libnvrtc.so.13" in exported(ours) < exported(newest)
    dynamic = cli.launch("readelf", "-d", ours)
    assert re.findall(r"soname: \[(.*)\]", dynamic) == ["libnvrtc.so.13"]


def test_cuda_core_and_pathfinder(cli):
    script = """
        import hashlib, sys
        from cuda.core import Program, ProgramOptions
        from cuda.pathfinder import load_nvidia_dynamic_lib

        options = ProgramOptions(arch="sm_90")
        program = Program("template <int N> __global__ void k() {}", "c++", options)
        code = program.compile("cubin", name_expressions=["k<3>"])
        print(hashlib.sha256(code.code).hexdigest(), code.symbol_mapping)
        found = load_nvidia_dynamic_lib("nvrtc")
        print(found.abs_path, found.found_via)"""
    command = [sys.executable, "-c", dedent(script)]
    env = {"LD_LIBRARY_PATH": str(NVRTC.parent)}
    assert cli.launch(*EXEC, *command, **env) == cli.launch(*command, **env)
    assert len(calls(cli)) == 1


def test_an_image_filled_from_a_record_needs_no_server(cli, new_cli, shared_server):
    programs = [PROGRAMS["names"], PROGRAMS["cuda's headers"]]
    recorded = probe(cli, *programs, CUBINET_RECORD="record")
    image = new_cli(shared_server, CUBINET_STRICT="1")
    assert "2 of 2 are in" in image.run("prefetch", cli.folder / "record").stderr
    assert probe(image, *programs, **DOWN) == recorded
    del image.env["CUBINET_SERVER"]
    assert probe(image, *programs) == recorded
    assert not (image.cache / "server").exists()
