"""Sources with the same headers have them read once, and get what they would get alone."""

import os
import signal

import pytest

from beside_nvcc import NVCC
from harness import CASES, EXAMPLES, ROOT, has_ended, wait_until
from real_nvcc import assert_like_nvcc

COMMON = """#pragma once
#include <cuda_fp16.h>
#include <vector>
namespace { __device__ int calls; }
__device__ inline float twice(__half x) { return 2 * float(x) + ++calls; }
"""
SOURCE = """// NAME
#include "NAME.h"
static __device__ float kept;
__global__ void NAME(const __half* in, float* out) { kept = *out = twice(*in) + SIZE; }
void start_NAME(const __half* in, float* out) { NAME<<<1, 1>>>(in, out); }
"""
FRONT_ENDS = ["paused", "resumed", "plain"]


def write_project(cli, names, common=COMMON, source=SOURCE):
    cli.write("common.h", common)
    for size, name in enumerate(names):
        cli.write(f"{name}.h", f'#include "common.h"\nconstexpr int SIZE = {size};\n')
        cli.write(f"{name}.cu", source.replace("NAME", name))


def counts(server):
    stats = server.stats()
    return {name: stats[f"front_ends_{name}"] for name in FRONT_ENDS}


def counts_of(server, action):
    before = counts(server)
    action()
    return {name: count - before[name] for name, count in counts(server).items()}


@pytest.mark.parametrize(
    ("options", "resumed"),
    [("-c", 2), ("-c -lineinfo", 2), ("-dc", 2), ("-cubin", 1), ("-ptx -lineinfo", 1)],
)
def test_another_file_starts_after_the_headers_and_gets_nvccs_output(
    build, nvcc_server, options, resumed
):
    write_project(build, ["one", "second"])
    words = [*options.split(), "-arch=sm_80"]
    # Line info names the folder, which the first round finds out.
    build.outcome(*words, "one.cu")
    done = counts_of(nvcc_server, lambda: build.check(*words, "second.cu"))
    assert done["plain"] == 0
    assert done["resumed"] >= resumed


@pytest.mark.parametrize("release", ["12.8", "12.9"])
def test_older_releases_are_paused_too(new_build, release):
    build = new_build(server=None)
    build.nvcc = ROOT / "build" / f"nvcc-{release}" / "bin" / "nvcc"
    if not build.nvcc.exists() and not os.environ.get("CI"):
        pytest.skip("these need micromamba")
    write_project(build, ["one", "second"])
    try:
        build.outcome("-c", "-arch=sm_80", "one.cu")
        build.check("-c", "-arch=sm_80", "second.cu")
        stats = build.json("stats")
    finally:
        build.run("stop")
    assert (stats["front_ends_resumed"], stats["front_ends_plain"]) == (2, 0)


def test_a_definition_in_a_header_gets_the_module_id_of_its_source(build, nvcc_server):
    # The id is made at the first external definition, here before the source's first line.
    write_project(build, ["one", "second"], COMMON + "__global__ void early() { ++calls; }\n")
    for name in ["one.cu", "second.cu"]:
        for mode in ["-c", "-cubin"]:
            done = counts_of(nvcc_server, lambda: build.check(mode, "-arch=sm_80", name))  # noqa: B023
            assert done["plain"] == 0


def test_messages_from_before_and_after_the_pause_are_nvccs(build, nvcc_server):
    common = COMMON + "inline void in_header() { int unused_there; }\nstatic void idle() {}\n"
    source = SOURCE + "static void in_source() { int unused_here; }\n"
    write_project(build, ["one", "second"], common, source)
    build.write("third.cu", '#include "second.h"\n__global__ void k() { oops; }\n')
    build.outcome("-c", "-arch=sm_80", "one.cu")
    before = counts(nvcc_server)
    said = "\n".join(build.check("-c", "-arch=sm_80", "second.cu").err)
    assert "int unused_there;" in said
    assert "int unused_here;" in said
    assert build.check("-c", "-arch=sm_80", "third.cu").status != 0
    assert counts(nvcc_server)["resumed"] >= before["resumed"] + 3
    assert counts(nvcc_server)["plain"] == before["plain"]


def test_a_result_in_which_a_placeholder_shows_is_made_again_plainly(build, nvcc_server):
    build.write("k.cu", "__global__ void cubinetstandsin(int* p) { *p = 1; }\n")
    assert counts_of(nvcc_server, lambda: build.check("-cubin", "k.cu"))["plain"] == 1


def test_a_raw_string_in_a_header_keeps_its_empty_lines_and_markers(build):
    build.write("text.h", 'const char* text = R"(\n\n# 1 "a.h" 1\n\n# 2 "k.cu" 2\n)";\n')
    build.write("k.cu", '#include "text.h"\n__global__ void k() {}\n')
    assert b'\n\n# 1 "a.h" 1\n\n# 2' in build.check("-c", "k.cu").files["k.o"]


def test_bytes_do_not_depend_on_what_ran_before(new_build, new_server):
    objects = []
    for memory, earlier in [("0", []), ("2GiB", ["one.cu"])]:
        server = new_server("--paused-memory", memory)
        build = new_build(server)
        build.run("toolchain", "push", NVCC)
        write_project(build, ["one", "second"])
        for name in [*earlier, "second.cu"]:
            build.outcome("-c", "-arch=sm_90", name)
        assert (counts(server)["resumed"] != 0) == bool(earlier)
        objects.append(build.read("second.o"))
    assert objects[0] == objects[1]


@pytest.mark.parametrize("sandbox", ["landlock", "namespaces"])
def test_variants_share_the_preprocessor_and_cicc_and_equal_a_rebuild(new_cli, new_server, sandbox):
    server = new_server("--sandbox", sandbox, "--jobs=1")
    cli = new_cli(server)
    parameters = "(const float*, const float*, float*)"
    instance = f"template __global__ void rms_norm<float, 128, WIDTH>{parameters};\n"
    cli.write("k.cu", (EXAMPLES / "rms_norm.cu").read_text() + instance)
    for width in [1024, 2048]:
        cli.compile("k.cu", f"-DWIDTH={width}")
    done = counts_of(
        server, lambda: assert_like_nvcc(cli, "k.cu", ["-DWIDTH=77"], ["-DWIDTH=77"], "80")
    )
    assert done == {"paused": 0, "resumed": 2, "plain": 0}

    cli.compile("k.cu", "-DWIDTH=88", target="8.0+PTX")
    rebuild = ["verify", "k.cu", "-t8.0+PTX", "-DWIDTH=88", "--rebuild"]
    assert counts_of(server, lambda: cli.run(*rebuild)) == dict.fromkeys(FRONT_ENDS, 0)


def stored_value(cli, source, *options):
    cli.write("k.cu", source + 'extern "C" __global__ void k(int* out) { *out = VALUE; }\n')
    ptx = cli.text("k.cu", "ptx", "--frontend=nvcc", *options)
    return int(ptx.split("mov.u32")[1].split(",")[1].split(";")[0])


@pytest.mark.parametrize(
    "header",
    [
        "#if SIZE > 2\n#define VALUE (100 + SIZE)\n#else\n#define VALUE SIZE\n#endif\n",
        "#define J(a, b) a##b\n#if J(SI, ZE) > 2\n#define VALUE (100 + J(SI, ZE))\n"
        "#else\n#define VALUE J(SI, ZE)\n#endif\n",
    ],
    ids=["spelled", "pasted"],
)
def test_a_macro_that_a_header_reads_is_not_moved_past_it(cli, header):
    cli.write("value.h", header)
    source = '#include "value.h"\nstatic_assert(SIZE > 0);\n'
    values = [stored_value(cli, source, f"-DSIZE={size}") for size in range(1, 6)]
    assert values == [1, 2, 103, 104, 105]


@pytest.mark.parametrize(
    ("header", "values"),
    [
        (
            "#ifdef SIZE\n#define VALUE (10 + SIZE)\n#else\n#define VALUE 99\n#endif\n",
            [11, 12, 13, 14],
        ),
        ("#undef SIZE\nconstexpr int SIZE = 9;\n#define VALUE SIZE\n", [9] * 4),
        ("#undef SIZE\n#define SIZE 9\n#define VALUE SIZE\n", [9] * 4),
        ("enum { kFixed = SIZE };\n#define VALUE kFixed\n", [1, 2, 3, 4]),
    ],
    ids=["tested", "undefined", "redefined", "expanded"],
)
def test_a_macro_that_a_header_touches_is_not_moved_past_it(cli, header, values):
    cli.write("value.h", header)
    source = '#include "value.h"\nstatic_assert(SIZE > 0);\n'
    assert [stored_value(cli, source, f"-DSIZE={size}") for size in range(1, 5)] == values


def test_a_macro_that_another_definition_names_is_not_moved(cli):
    cli.write("value.h", "#if OUTER > 2\n#define VALUE 100\n#else\n#define VALUE 1\n#endif\n")
    source = '#include "value.h"\nstatic_assert(INNER > 0);\n'
    values = [stored_value(cli, source, "-DOUTER=INNER", f"-DINNER={n}") for n in range(1, 5)]
    assert values == [1, 1, 100, 100]


def test_a_source_cannot_tell_that_it_was_split(cli):
    cli.write("level.h", "#define LEVEL __INCLUDE_LEVEL__\n")
    assert stored_value(cli, '#include "level.h"\n#define VALUE (7 + LEVEL)\n') == 7
    assert (
        stored_value(cli, "int before;\n#define VALUE sizeof(__BASE_FILE__)\n") == len("k.cu") + 1
    )
    assert stored_value(cli, "int before;\n#define VALUE sizeof(__FILE__)\n") == len("k.cu") + 1
    comment = "#include <stdio.h> /* one\ntwo */\n#define VALUE __LINE__\n"
    assert stored_value(cli, comment) == 4
    assert stored_value(cli, "#include <stdio.h>\n\n#define VALUE __LINE__\n") == 4


def test_the_preprocessors_messages_name_the_source(cli):
    cli.write("loud.h", "#warning from the header\n")
    cli.write("k.cu", '#include "loud.h"\n#warning from the source\n__global__ void k() {}\n')
    said = cli.run("compile", "k.cu", "-t80", "--frontend=nvcc").stderr
    assert "loud.h:1" in said
    assert "k.cu:2" in said
    assert "cubinet-" not in said


def compile_small(cli, number, *options):
    cli.write(
        f"k{number}.cu", (CASES / "saxpy.cu").read_text().replace("i < n", f"i < n - {number}")
    )
    return cli.compile(f"k{number}.cu", "--frontend=nvcc", *options)


def test_the_newest_toolchain_is_paused_too(cli, shared_server):
    compile_small(cli, 1, "--toolchain=cuda-13.5")
    done = counts_of(shared_server, lambda: compile_small(cli, 2, "--toolchain=cuda-13.5"))
    assert done == {"paused": 0, "resumed": 2, "plain": 0}


def test_paused_front_ends_stay_within_their_memory(new_cli, new_server):
    limit = 300 << 20
    server = new_server("--paused-memory", "300MiB")
    cli = new_cli(server)
    for number in range(6):
        # Each has other arguments, and so cannot share.
        compile_small(cli, number, f"--maxrregcount={32 + number}")
        assert 0 < server.stats()["paused_bytes"] <= limit
    # Each compile would have paused its preprocessor and its cicc.
    assert counts(server)["paused"] < 2 * 6


def test_a_paused_front_end_that_was_killed_is_done_without_and_none_outlives_the_server(
    new_cli, new_server
):
    server = new_server()
    cli = new_cli(server)
    compile_small(cli, 1)
    for pid in server.job_processes():
        os.kill(pid, signal.SIGKILL)
    compile_small(cli, 2)
    assert counts(server) == {"paused": 4, "resumed": 0, "plain": 0}
    compile_small(cli, 3)
    assert counts(server)["resumed"] == 2

    waiting = server.job_processes()
    assert len(waiting) >= 2
    server.process.kill()
    wait_until(lambda: all(map(has_ended, waiting)))


def test_an_edit_of_a_kernel_runs_no_host_compiler(build):
    text = """#include <cstdio>
template <typename T> __global__ void k(T* p, int n) {
  BODY
}
__global__ void plain(int* p) { *p = 1; }
void start(float* p) { k<<<1, 1>>>(p, 3); std::puts(TEXT); }
"""
    words = ["-c", "-arch=sm_80", "k.cu"]

    def host_compiles(body, said='"a"'):
        build.write("k.cu", text.replace("BODY", body).replace("TEXT", said))
        build.check(*words)
        steps = build.first_call["steps"]
        assert [step["tool"] for step in steps[-3:]] == ["fatbinary", "cc1plus", "as"]
        return not steps[-2]["cached"]

    assert host_compiles("*p = n;")
    longer = "float2 pair = make_float2(n, make_float2(*p, 1).x);\n\n  *p = pair.x * pair.y;"
    assert not host_compiles(longer)
    assert host_compiles(longer, '"b"')
    assert host_compiles(longer, "(const char*)(long)__builtin_LINE()")
    assert host_compiles("*p = n;", "(const char*)(long)__builtin_LINE()")
