"""What `cubinet nvcc` saves, who runs which step, and how that is made visible."""

import json
import os
import shutil
import signal
import time
import uuid

import pytest

from beside_nvcc import KERNEL, NVCC, Build
from harness import BIN, ROOT, children_of, slow_source, stop_step, wait_until

SM_80, SM_90 = (f"-gencode=arch=compute_{n},code=sm_{n}" for n in [80, 90])
LENIENT = {"CUBINET_STRICT": ""}


def fresh_kernel():
    """One that the shared server has not seen."""
    return KERNEL.replace("void k", f"void k{uuid.uuid4().hex}")


def trees(new_build, source):
    """Two machines, each with the same project in a folder of its own."""
    builds = [new_build(), new_build()]
    for build in builds:
        build.write("src/k.cu", '#include <h.h>\n#include "../near.h"\n' + source)
        build.write("include/h.h", "")
        build.write("near.h", "")
    return builds


def as_cmake_would(build):
    return ["-c", build.folder / "src/k.cu", f"-I{build.folder}/include", "-MD", "-o", "k.o"]


def test_a_tree_hits_in_another_folder_with_its_own_messages(new_build):
    idle_uses = """
        #include <cassert>
        #define WHERE __FILE__
        #ifdef TRACE
        const char* where = WHERE;
        #endif
        void f() { int unused; assert(*"__FILE__"); }  // __FILE__
        """
    first, second = trees(new_build, "#define NDEBUG\n" + fresh_kernel() + idle_uses)
    made = first.check(*as_cmake_would(first))
    served = second.check(*as_cmake_would(second))
    assert (first.first_call["outcome"], second.first_call["outcome"]) == ("miss", "hit")
    assert served.files["k.o"] == made.files["k.o"]
    assert str(second.folder) in served.err[0]


@pytest.mark.parametrize(
    "use",
    [
        "const char* where() { return __FILE__; }",
        "__global__ void size(int* p) { *p = sizeof __FILE__; }",
        "__global__ void where(const char** p) { *p = __builtin_FILE(); }",
    ],
)
def test_a_path_that_reaches_the_object_misses_elsewhere(new_build, use):
    for build in trees(new_build, fresh_kernel() + use):
        build.check(*as_cmake_would(build))
        assert build.first_call["outcome"] == "miss"
    assert build.first_call["reasons"][0].startswith("the folder reaches the object")


def test_a_plain_use_of_the_path_costs_no_trial_run(build, nvcc_server):
    source = build.write("k.cu", "#define WHERE __FILE__\nconst char* where = WHERE;\n" + KERNEL)
    before = nvcc_server.stats()["cc1plus_runs"]
    build.outcome("-c", source)
    assert nvcc_server.stats()["cc1plus_runs"] - before == build.ran().count("cc1plus")


@pytest.mark.parametrize("how", ["base", "base with line info", "prefix map", "prefix map with -g"])
def test_the_path_can_be_taken_out(new_build, how):
    source = f"namespace {{ {KERNEL} }}\n"
    source += f"const char* f{uuid.uuid4().hex}() {{ k<<<1, 1>>>(0); return __FILE__; }}"
    outcomes = []
    for build in trees(new_build, source):
        words = as_cmake_would(build) + ["-lineinfo"] * ("line" in how) + ["-g"] * ("-g" in how)
        if "base" in how:
            build.env["CUBINET_BASE_DIR"] = str(build.home.parent)
        else:
            words.append(f"-Xcompiler=-ffile-prefix-map={build.folder}=.")
        outcomes.append(build.outcome(*words))
        assert b"src/k.cu\0" in build.read("k.o")
        assert str(build.home).encode() not in build.read("k.o")
    assert outcomes == ["miss", "hit"]


def test_a_base_folder_does_not_spoil_hits_in_a_random_build_folder(build, tmp_path):
    build.write("k.cu", fresh_kernel())
    source = build.folder / "k.cu"
    temporaries = tmp_path / "temporaries"
    build.env |= {"CUBINET_BASE_DIR": str(build.folder), "TMPDIR": str(temporaries)}
    outcomes = []
    # As scikit-build-core makes them.
    for name in ["tmp1a2b", "tmp3c4d"]:
        build.folder = temporaries / name / "build"
        build.folder.mkdir(parents=True)
        outcomes.append(build.outcome("-c", source, SM_80, PWD=str(build.folder)))
    assert outcomes == ["miss", "hit"]


def test_every_server_makes_the_same_bytes(new_build, new_server):
    other = new_server()
    made = []
    for build in [new_build(), new_build(other)]:
        build.run("toolchain", "push", NVCC)
        build.write(
            "k.cu",
            "template <int N> __global__ void k(int* p) { *p = N; }\n"
            "template __global__ void k<1>(int*);",
        )
        made.append(build.ours("-c", "k.cu", SM_80, SM_90).files)
    assert made[0] == made[1] != {}


def test_an_edit_runs_only_the_steps_that_see_it(build):
    kernel = fresh_kernel()

    def ran(host_code, *targets, after=""):
        build.write(
            "k.cu",
            "int first() { return 0; }\n"
            f"#ifndef __CUDA_ARCH__\n{host_code}\n#endif\n{kernel}{after}",
        )
        build.check("-c", "k.cu", *targets)
        return [
            (s["tool"], s["target"])
            for s in build.first_call["steps"]
            if not s["cached"] and s["tool"] != "cc1plus"
        ]

    host_steps = [("cudafe++", ""), ("as", "")]
    assert ("cicc", "compute_80") in ran("", SM_80)
    assert ran("", SM_80, after="// A comment.") == []
    assert ran("int f() {\n" + "\n" * 20 + "return 1; }", SM_80) == host_steps
    new_target = [("cicc", "compute_90"), ("ptxas", "sm_90"), ("fatbinary", ""), ("as", "")]
    assert ran("", SM_80, SM_90) == new_target
    assert "ptxas" not in dict(ran("", SM_80, after="int seen_by_all() { return 2; }"))


def test_moved_lines_show_in_messages_and_in_raw_strings(build):
    source = (
        fresh_kernel()
        + '__global__ void text(const char** p) { *p = R"(a\nb)"; }\nvoid f(int idle) {}'
    )
    for text in [source, "\n\n" + source, source.replace("a\nb", "a\n\nb")]:
        build.write("k.cu", text)
        assert build.check("-c", "k.cu", "-Xcompiler=-Wunused-parameter,-Wmissing-declarations").err
        build.check("-c", "k.cu")


def test_a_warm_client_needs_no_server_and_starts_no_program(build):
    build.write("k.cu", KERNEL)
    build.outcome("-c", "k.cu")
    down = {"CUBINET_SERVER": "unix:/nonexistent/socket", "TMPDIR": str(build.home / "tmp")}
    (build.home / "tmp").mkdir()
    assert build.outcome("-c", "k.cu", **down) == "hit"
    # Asking nvcc takes a temporary folder.
    changed = (build.home / "tmp").stat().st_mtime_ns
    assert build.outcome("-c", "k.cu", **down) == "hit"
    assert (build.home / "tmp").stat().st_mtime_ns == changed


@pytest.mark.parametrize(
    ("settings", "warning"),
    [
        ({"CUBINET_TOKEN_FILE": "lost.token"}, "cannot read 'lost.token'"),
        ({"CUBINET_TLS_CA": "lost.crt", "CUBINET_SERVER": "https://127.0.0.1:9"}, "lost.crt"),
        ({"CUBINET_SERVER": "ftp://127.0.0.1:9"}, "is no server address"),
        ({"CUBINET_SERVER": "unix:/nonexistent/socket"}, ""),
    ],
)
def test_wrong_settings_are_named_and_an_outage_is_not(build, settings, warning):
    build.write("k.cu", KERNEL)
    printed = build.run(build.nvcc, "-ptx", "k.cu", **LENIENT, **settings).stderr
    assert warning in printed if warning else printed == ""
    assert ".entry" in (build.folder / "k.ptx").read_text()


def test_a_warm_client_sees_an_edit_that_keeps_size_and_time(build):
    header = build.write("h.h", '#define V "one"')
    build.write("k.cu", '#include "h.h"\nconst char* v() { return V; }')
    wait_until(lambda: time.time() > header.stat().st_ctime + 5)
    build.outcome("-c", "k.cu")
    before = header.stat()
    header.write_text('#define V "two"')
    os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert b"two\0" in build.ours("-c", "k.cu").files["k.o"]


def test_a_warm_client_sees_a_new_host_compiler_on_path(build):
    build.write("k.cu", '#ifdef V\nconst char* v() { return "wrapped"; }\n#endif')
    build.env["PATH"] = f"{build.home}:{build.env['PATH']}"
    assert b"wrapped" not in build.check("-c", "k.cu").files["k.o"]
    (build.home / "gcc").write_text(f'#!/bin/sh\nexec {shutil.which("gcc")} -DV "$@"')
    (build.home / "gcc").chmod(0o755)
    assert b"wrapped" in build.ours("-c", "k.cu").files["k.o"]


@pytest.mark.parametrize(
    ("words", "reason", "others"),
    [
        (["-ccbin", "clang++-14"], "the host compiler is not GCC", []),
        (
            ["-g", "-Xcompiler", "-gsplit-dwarf,--coverage", "-Xptxas", "-v"],
            "ties it",
            ["k.dwo", "k.gcno"],
        ),
        (["-Xcompiler", "-fstack-usage"], "writes a .su file", ["k.su"]),
        (["-Xcompiler", "-fexec-charset=latin1"], "calls iconv_open", []),
    ],
)
def test_where_the_host_compiler_must_run_here_the_rest_is_served(build, words, reason, others):
    if "clang++-14" in words and not shutil.which("clang++-14") and not os.environ.get("CI"):
        pytest.skip("this system has no clang 14")
    build.write("k.cu", fresh_kernel())
    words = ["-c", "k.cu", "-MD", *words]
    assert reason in build.run(NVCC, *words, status=3).stderr
    varying = ["k.o", *others] if others else []
    assert sorted(build.check(*words, varying=varying, **LENIENT).files) == sorted(
        ["k.d", "k.o", *others]
    )
    assert build.outcome(*words, **LENIENT) == "host_local"
    assert [step["cached"] for step in build.calls()[-1]["steps"]] == [True] * 4
    assert (f"{build.folder}/k.gcda".encode() in build.read("k.o")) == ("k.gcno" in others)


def test_a_server_gets_no_file_outside_the_include_folders(build):
    secret = build.home / "secret"
    secret.write_text(uuid.uuid4().hex)
    build.write("k.cu", KERNEL + f'asm(".section .rodata\\n.incbin \\"{secret}\\"\\n.text");')
    assert "outside the include folders" in build.run(NVCC, "-c", "k.cu", status=3).stderr
    assert secret.read_bytes() in build.check("-c", "k.cu", **LENIENT).files["k.o"]
    assert build.first_call["outcome"] == "host_local"


def test_another_sources_headers_are_not_uploaded(new_build, nvcc_server):
    first, second = new_build(), new_build()
    name = f"k{uuid.uuid4().hex}.cu"
    first.write(name, '#include "private/token.h"\n' + KERNEL)
    first.write("private/token.h", "")
    first.outcome("-c", name)
    second.write(name, fresh_kernel())
    second.write("private/token.h", uuid.uuid4().hex)
    before = nvcc_server.stats()["uploads"]
    second.outcome("-c", name)
    assert nvcc_server.stats()["uploads"] == before + 1


def test_a_header_that_macros_name_needs_no_preprocessing_on_a_new_machine(new_build, nvcc_server):
    source = (
        "#define TEXT(x) #x\n#define NAME(a, b) TEXT(a##b.h)\n#include NAME(hid, den)\n"
        + fresh_kernel()
    )
    runs = []
    for build in [new_build(), new_build()]:
        build.write("k.cu", source)
        build.write("hidden.h", "")
        build.outcome("-c", "k.cu")
        runs.append(nvcc_server.stats()["cc1plus_runs"])
    assert runs[0] == runs[1]


def test_an_interrupt_stops_the_step_and_leaves_no_folder(build, nvcc_server):
    build.write("k.cu", slow_source(30))
    (build.home / "tmp").mkdir()
    process = build.start(NVCC, "-c", "k.cu", TMPDIR=str(build.home / "tmp"))
    wait_until(lambda: nvcc_server.stats()["jobs_running"])
    process.terminate()
    process.communicate()
    wait_until(lambda: nvcc_server.stats()["jobs_running"] == 0)
    assert list((build.home / "tmp").iterdir()) == []


def test_links_and_probes_pass_through(build):
    build.write("k.cu", KERNEL)
    build.outcome("-dc", "k.cu")
    for words in [
        ["--version"],
        ["-E", "k.cu"],
        ["-M", "k.cu"],
        ["--bad"],
        ["-lib", "k.o", "-o", "k.a"],
    ]:
        build.check(*words)
        assert build.first_call["outcome"] == "passed"
    assert build.outcome("-dlink", "k.o", f"-L{NVCC.parents[1]}/lib") == "passed"


@pytest.mark.parametrize("option", ["--keep", "-v"])
def test_what_nvcc_itself_must_do_runs_locally(build, option):
    build.write("k.cu", KERNEL)
    assert "CUBINET_STRICT" in build.run(NVCC, "-c", "k.cu", option, status=3).stderr
    assert build.outcome("-c", "k.cu", option, **LENIENT) == "local"
    assert (build.folder / "k.o").exists()


def test_with_the_server_down_the_build_goes_on(build):
    build.write("k.cu", KERNEL)
    build.env["CUBINET_SERVER"] = "unix:/nonexistent/socket"
    build.check("-c", "k.cu", **LENIENT)
    assert "unavailable" in build.first_call["reasons"][0]
    assert "not asked again" in build.run(NVCC, "-c", "k.cu", status=3).stderr


def test_the_per_user_server_needs_no_set_up(tmp_path):
    build = Build(tmp_path, None, CUBINET_TOOLCHAIN_DIR=str(tmp_path / "none"))
    build.write("k.cu", KERNEL)
    (tmp_path / "nvcc").symlink_to(BIN / "cubinet")
    build.env["PATH"] = f"{tmp_path}:{NVCC.parent}:{build.env['PATH']}"
    try:
        build.launch("nvcc", "-c", "k.cu")
        build.run("nvcc", "-c", "k.cu")
        assert [call["outcome"] for call in build.calls()] == ["miss", "hit"]
        stats = build.json("stats")
        assert stats["health"] == "ok"
        assert (stats["compiles"], stats["cicc_runs"], stats["stand_in_served"]) == (1, 1, 2)
    finally:
        build.run("stop")


def test_a_shared_server_runs_only_tools_that_a_publisher_has_pushed(
    new_build, new_server, new_cli
):
    operator = new_cli()
    tokens = {
        role: operator.run(
            "token",
            role,
            "--access=access.toml",
            f"--role={role}",
            *["--namespace=toolchains"] * (role == "publish"),
        ).stdout.strip()
        for role in ["read", "compile", "publish"]
    }
    server = new_server("--access", operator.folder / "access.toml")
    reader, compiler, publisher = (
        new_build(server, CUBINET_TOKEN=token) for token in tokens.values()
    )
    for build in [reader, compiler]:
        build.write("k.cu", KERNEL)
    assert "cubinet toolchain push" in compiler.run(NVCC, "-c", "k.cu", status=3).stderr
    assert "role publish" in compiler.run("toolchain", "push", NVCC, status=3).stderr
    pushed = publisher.run("toolchain", "push", NVCC.parents[1]).stdout.splitlines()
    assert "role compile" in reader.run(NVCC, "-c", "k.cu", status=3).stderr
    assert [build.outcome("-c", "k.cu") for build in [compiler, reader]] == ["miss", "hit"]

    (assembler,) = (line.split()[-1] for line in pushed if "toolchains/as-" in line)
    publisher.run("pin", "--remove", assembler)
    compiler.write("k.cu", fresh_kernel())
    assert compiler.outcome("-c", "k.cu", **LENIENT) == "host_local"


@pytest.mark.parametrize("sandbox", ["landlock", "namespaces"])
def test_steps_run_in_both_sandboxes(new_build, new_server, sandbox):
    build = new_build(new_server("--sandbox", sandbox))
    if build.json("stats")["sandbox"] != sandbox:
        pytest.skip(f"this system has no {sandbox}")
    build.run("toolchain", "push", NVCC)
    build.write("k.cu", KERNEL)
    assert build.check("-c", "k.cu").status == 0


def test_equal_calls_at_once_compile_once(new_build, nvcc_server):
    kernel = fresh_kernel()
    builds = [new_build() for _ in range(4)]
    before = nvcc_server.stats()["cicc_runs"]
    for build in builds:
        build.write("k.cu", kernel)
    for process in [build.start(NVCC, "-c", "k.cu") for build in builds]:
        assert process.communicate() == ("", "")
    assert nvcc_server.stats()["cicc_runs"] == before + 1
    assert len({build.read("k.o") for build in builds}) == 1


def test_a_step_that_passes_its_limit_runs_locally(new_build, new_server):
    build = new_build(new_server("--job-memory", "8MiB"))
    build.run("toolchain", "push", NVCC)
    build.write("k.cu", KERNEL)
    build.check("-c", "k.cu", **LENIENT)
    assert "--job-memory" in build.first_call["reasons"][0]


def test_a_step_outlives_its_worker(new_build, new_server):
    server = new_server()
    build = new_build(server)
    build.run("toolchain", "push", NVCC)
    build.write("k.cu", "#include <regex>\n" + KERNEL)
    process = build.start(NVCC, "-c", "k.cu", SM_80)
    stop_step(server, "-dumpbase")
    for worker in children_of(server.process.pid):
        os.kill(worker, signal.SIGKILL)
    errors = process.communicate()[1]
    assert process.returncode == 0, errors
    assert server.stats()["workers_replaced"] == 1
    (build.folder / "k.o").unlink()
    build.check("-c", "k.cu", SM_80)


def test_an_x86_server_makes_an_aarch64_program(build):
    # With no driver, the launch fails.
    main = "int main() { k<<<1, 1>>>(0); return cudaGetLastError() && char(-1) > 0 ? 42 : 0; }"
    build.write("k.cu", KERNEL + main)
    words = ["-c", "k.cu", "-ccbin", "aarch64-linux-gnu-g++"]
    build.check(*words)
    build.outcome(*words)
    runtime = ROOT / "build" / "cudart-aarch64" / "nvidia" / "cu13" / "lib" / "libcudart_static.a"
    build.launch("aarch64-linux-gnu-g++", "k.o", runtime, "-o", "program")
    build.launch("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "program", status=42)


def test_explain_names_what_changed(build):
    name = f"k{uuid.uuid4().hex}.cu"
    build.write(name, '#include "h.h"\n' + KERNEL)
    build.write("h.h", "")

    def explain(*more):
        return build.run("explain", NVCC, "-c", name, *more).stdout

    assert explain() == f"{name} would miss\n  the server has not seen this source\n"
    build.outcome("-c", name)
    assert explain() == f"{name} is cached now\n"
    assert "N=1 in place of nothing" in explain("-DN=1")
    build.outcome("-c", name, "-DKEY=secret")
    assert "in place of KEY=...\n" in explain("-DN=1")
    build.write("h.h", "int some;")
    build.outcome("-c", name)
    assert "would run here" in explain("--keep")
    build.write("h.h", "int more;")
    assert explain().endswith("would miss\n  a file changed: h.h\n")
    build.outcome("-c", name)
    assert build.calls()[-1]["reasons"] == ["a file changed: h.h"]


def test_a_record_builds_into_a_bundle(build):
    build.write("k.cu", 'extern "C" ' + KERNEL)
    for _ in ["miss", "hit"]:
        shutil.rmtree(build.home / "record", ignore_errors=True)
        build.outcome(
            "-cubin",
            "-arch=sm_90",
            "-lineinfo",
            "-w",
            "-Xptxas=-O2",
            "k.cu",
            CUBINET_RECORD=str(build.home / "record"),
        )
        build.run("build", build.home / "record", "-o", "k.bundle")
        (kernel,) = build.json("list", "k.bundle", "--device", "9.0")["kernels"]
        assert kernel["id"] == "k"
    said = build.run(NVCC, "-dc", "k.cu", CUBINET_RECORD=str(build.home / "record")).stderr
    assert "not recorded: its code is relocatable" in said


def test_the_report(build):
    name = f"k{uuid.uuid4().hex}.cu"
    build.write(name, KERNEL)
    for words in [["-c", name], ["-c", name], ["--version"], ["-c", name, "--keep"]]:
        build.outcome(*words, **LENIENT)
    with build.log.open("a") as log:
        log.write('{"version": 1, "cut sh')
    done = build.run("report", build.log, "--timeline", "timeline.json")
    assert "1 damaged line" in done.stderr
    for expected in ["1 (33.3%)", "has not seen this source", "keep its temporaries", name]:
        assert expected in done.stdout
    report = build.json("report", build.log)
    assert [report[kind] for kind in ["hit", "miss", "local", "passed"]] == [1, 1, 1, 1]
    assert report["saved_seconds"] > 0
    spans = [
        event
        for event in json.loads(build.read("timeline.json"))["traceEvents"]
        if event["ph"] == "X"
    ]
    assert {f"{name} (hit)", "cicc compute_75"} <= {span["name"] for span in spans}
    assert "no file that CUBINET_LOG" in build.run("report", name, status=1).stderr


def test_exec_puts_the_launcher_into_a_cmake_build(build):
    build.write("k.cu", KERNEL)
    build.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)\nproject(k CUDA)\n"
        "add_library(k STATIC k.cu)\ntarget_include_directories(k PRIVATE include)",
    )
    libraries = f"-L{NVCC.parents[1]}/lib"
    configure = f"cmake -B out -DCMAKE_CUDA_ARCHITECTURES=90 -DCMAKE_CUDA_FLAGS={libraries}"
    script = f"{configure} && cmake --build out && touch k.cu && cmake --build out"
    build.run("exec", "--", "sh", "-c", script, CUDACXX=str(NVCC))
    outcomes = [call["outcome"] for call in build.calls() if call["source"].endswith("/k.cu")]
    assert len(outcomes) == 2
    assert outcomes[1] == "hit"


@pytest.mark.parametrize("variable", ["PYTORCH_NVCC", "DG_JIT_NVCC_COMPILER"])
@pytest.mark.parametrize("cache", ["cache", "/proc/no/cache"])
def test_exec_keeps_the_compiler_that_a_framework_would_choose(build, variable, cache):
    for name in ["home", "path", "own"]:
        build.write(f"{name}/bin/nvcc", f"#!/bin/sh\necho {name}").chmod(0o755)
    build.env |= {"CUBINET_CACHE_DIR": cache, "TMPDIR": str(build.home)}
    build.env["PATH"] = f"{build.folder}/path/bin:{build.env['PATH']}"
    build.env = {k: v for k, v in build.env.items() if k not in ["CUDA_HOME", "CUDA_PATH"]}

    def chosen(**env):
        return build.run("exec", "--", "sh", "-c", f'"${variable}" --version', **env).stdout.strip()

    assert chosen() == "path"
    assert chosen(CUDA_HOME=str(build.folder / "home")) == "home"
    assert chosen(**{variable: f"ccache {build.folder}/own/bin/nvcc"}) == "own"


def test_pushed_tools_reach_every_node(fleet, new_build):
    new_build(None, **fleet.client_env).run("toolchain", "push", NVCC)
    outcomes = []
    for node, source in [("node1", KERNEL), ("node2", KERNEL), ("node3", fresh_kernel())]:
        build = new_build(None, **fleet.client_env | {"CUBINET_SERVER": fleet.address_of(node)})
        build.write("k.cu", source)
        outcomes.append(build.outcome("-c", "k.cu"))
    assert outcomes == ["miss", "hit", "miss"]


def test_thrusts_headers_are_found_without_a_second_round(build, nvcc_server):
    build.write("k.cu", "#include <thrust/complex.h>\n" + KERNEL)
    before = nvcc_server.stats()["cc1plus_runs"]
    # With other options no earlier step can give hints.
    build.outcome("-ptx", "-DNDEBUG", "-DWITH_THRUST", "k.cu")
    assert nvcc_server.stats()["cc1plus_runs"] == before + 1
