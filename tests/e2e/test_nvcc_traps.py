"""Inputs on which other caches have gone wrong. The right outcome is plain nvcc's."""

import os
import shlex
import time

import pytest

from beside_nvcc import KERNEL, sections
from harness import BIN, ROOT

TWO = ["-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_90,code=sm_90"]
SHOW = "#define TEXT(...) #__VA_ARGS__\n#define SHOW(...) TEXT(__VA_ARGS__)\n"


def showing(*expressions):
    """A source whose object has the text of these macros, between brackets."""
    shown = "".join(f' "[" SHOW({expression}) "]"' for expression in expressions)
    return f"{SHOW}const char* shown() {{ return{shown}; }}\n{KERNEL}"


def object_of(build, source, *words, **env):
    build.write("k.cu", source)
    return build.check("-c", "k.cu", *words, **env).files["k.o"]


def script(build, name, text):
    path = build.home / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize(
    "line",
    [
        "-cubin -arch=sm_90 -Xptxas -v",
        "-ptx -arch=sm_80 --use_fast_math -o 'my out.ptx'",
        "-fatbin -arch=sm_90a -Xfatbin -compress-all --compress-mode=none",
        "-fatbin -arch=sm_90a -Xfatbin -compress-all --compress-mode=size",
        "-dc -gencode arch=compute_90,code=lto_90",
        "-ltoir -dlto -arch=sm_90",
        f"-c -lineinfo -MD -t 4 {' '.join(TWO)}",
        f"-c -c --threads 2 {' '.join(TWO)}",
        "-forward-unknown-to-host-compiler --generate-code=arch=compute_90,code=[compute_90,sm_90]"
        " -pipe -fPIC -Wall -MD -MT a/k.o -MF k.d -x cu -c -o k.obj",
        "-c --generate-dependencies-with-compile --dependency-output a.d",
        "-c -MD -o 'sp ace.o'",
        "-c -MMD -MP -MT custom/t.o -odir .",
    ],
)
def test_modes_and_outputs(build, line):
    build.write("k.cu", "__global__ void k(float* p) { int unused; *p /= 3; }")
    left = build.check("k.cu", *shlex.split(line))
    assert left.status == 0
    assert "unused" in left.err[0]


def test_headers_that_only_some_passes_include(build):
    build.write("host.h", '#define WORD "one"')
    build.write("sub dir/é80.h", "")
    source = (
        '#ifndef __CUDA_ARCH__\n#include "host.h"\nconst char* word() { return WORD; }\n'
        f'#elif __CUDA_ARCH__ == 800\n#include "sub dir/é80.h"\n#endif\n{KERNEL}'
    )
    build.write("k.cu", source)
    left = build.check("-c", "k.cu", *TWO, "-MMD", "-MP")
    assert b"\nhost.h:\n" in left.files["k.d"]
    assert "\nsub\\ dir/é80.h:\n".encode() in left.files["k.d"]
    build.write("host.h", '#define WORD "two"')
    assert b"two\0" in build.check("-c", "k.cu", *TWO, "-MMD", "-MP").files["k.o"]


def test_a_header_that_appears(build):
    build.write(
        "k.cu",
        "#if !defined(__CUDA_ARCH__) && __has_include(<opt.h>)\n#define IS found\n"
        f"#else\n#define IS absent\n#endif\n{showing('IS')}",
    )
    words = ["-c", "k.cu", "-MD", "-Ilate"]
    assert b"[absent]" in build.check(*words).files["k.o"]
    build.write("extra/opt.h", "")
    assert b"[found]" in build.check(*words, CPATH="extra").files["k.o"]
    assert b"[absent]" in build.ours(*words).files["k.o"]
    build.write("late/opt.h", "")
    assert b"[found]" in build.ours(*words).files["k.o"]


def test_a_header_that_only_macros_can_name(build):
    build.write("inc/deep/v2.h", '#include "more.h"')
    build.write("inc/deep/more.h", "#define V 2")
    join = "#define JOIN(a, b) SHOW(deep/a##b.h)\n#include JOIN(v, 2)\n"
    assert b"[2]" in object_of(build, SHOW + join + showing("V"), "-Iinc")


def test_equal_headers_with_pragma_once_count_as_gcc_counts_them(build):
    header = "#pragma once\n#ifdef SEEN\n#define TWICE yes\n#endif\n#define SEEN\n"
    first, second = (build.write(f"{name}/h.h", header) for name in "ab")
    source = '#include "a/h.h"\n#include "b/h.h"\n' + showing("TWICE")
    for seconds, shown in [(1000, b"[TWICE]"), (2000, b"[yes]"), (1000, b"[TWICE]")]:
        os.utime(first, (1000, 1000))
        os.utime(second, (seconds, seconds))
        assert shown in object_of(build, source)


def test_links_and_repeated_folders(build):
    build.write("real/deep/h.h", '#include "../v.h"\nstatic int unused;')
    build.write("real/v.h", "#define V real")
    build.write("v.h", "#define V beside_the_link")
    (build.folder / "link").symlink_to(build.folder / "real" / "deep")
    words = ["-Ilink", "-isystem", str(build.folder / "real" / "deep"), "-MD", "-Xcompiler=-Wall"]
    assert b"[real]" in object_of(build, "#include <h.h>\n" + showing("V"), *words)


def test_each_pass_counts_by_itself(build):
    source = (
        "#ifndef __CUDA_ARCH__\nint first = __COUNTER__;\n#endif\n"
        "__global__ void counted(int* p) { *p = __COUNTER__; }\n"
    )
    assert b"[2]" in object_of(build, source + showing("__COUNTER__"))


def test_the_host_sees_all_targets(build):
    for targets in [TWO, TWO[::-1]]:
        assert b"[800,900]" in object_of(build, showing("__CUDA_ARCH_LIST__"), *targets)


def test_dates(build):
    source = build.write("k.cu", showing("__DATE__", "__TIMESTAMP__"))
    for mtime, stamp in [
        (86400 * 365, b"Jan  1 09:00:00 1971"),
        (86400 * 366, b"Jan  2 09:00:00 1971"),
    ]:
        os.utime(source, (mtime, mtime))
        fixed = build.check("-c", "k.cu", SOURCE_DATE_EPOCH="86400", TZ="JST-9").files["k.o"]
        assert b"Jan  2 1970" in fixed
        assert stamp in fixed
    days = {time.strftime("%b %e %Y")}
    now = build.ours("-c", "k.cu").files["k.o"]
    days.add(time.strftime("%b %e %Y"))
    assert any(day.encode() in now for day in days)


def test_nested_options_files(build):
    build.write("out.rsp", '--options-file in.rsp\r\n-MD -MT "a target"')
    build.write("in.rsp", '-DV=7 "-DW=a b"')
    assert b"[7][a b]" in object_of(build, showing("V", "W"), "--options-file", "out.rsp")
    build.write("in.rsp", '-DV=8 "-DW=a b"')
    assert b"[8][a b]" in build.ours("-c", "k.cu", "--options-file", "out.rsp").files["k.o"]


@pytest.mark.parametrize(
    ("words", "env", "shown"),
    [
        (["-DV=1,W=2"], {}, "[1][2]"),
        ([r"-DV=1\,2"], {}, "[1,2][W]"),
        (["-Xcompiler", ',"-funsigned-char","-DW=3"', "-DV=__CHAR_UNSIGNED__"], {}, "[1][3]"),
        (["-UV", "-DV=1", '-DW="x y"'], {}, '[1]["x y"]'),
        (["-O0", "-Xcompiler", "-O2", "-DV=__OPTIMIZE__"], {}, "[1][W]"),
        (["-Xcompiler", "-O2", "-O0", "-DV=__OPTIMIZE__"], {}, "[1][W]"),
        ([], {"NVCC_APPEND_FLAGS": "-DV=9 -MD", "NVCC_PREPEND_FLAGS": "-DW=4"}, "[9][4]"),
        ([], {"SYSTEM_INCLUDES": "-DV=5", "OCG_FLAGS": "-O0", "NVVM_FLAGS": "-O1"}, "[5][W]"),
        (["-Xcompiler", "-march=native", "-DV=__SSE4_2__"], {}, "[1][W]"),
    ],
)
def test_macros_reach_the_compiler_as_nvcc_passes_them(build, words, env, shown):
    assert shown.encode() in object_of(build, showing("V", "W"), *words, **env)


def test_wrappers_around_the_host_compiler(build):
    source = "#if __has_include(<site.h>)\n#include <site.h>\n#endif\n" + showing(
        "V", "__CHAR_UNSIGNED__", "SITE"
    )
    build.write("site/site.h", "#define SITE here")
    wrapper = script(build, "cxx", 'CPATH=site exec g++ -funsigned-char -DV=$(cat "$0.v") "$@"')
    for value in "56":
        (build.home / "cxx.v").write_text(value)
        assert f"[{value}][1][here]".encode() in object_of(build, source, "-ccbin", wrapper)
    script(build, "bin/gcc", 'exec gcc -DV=gcc "$@"')
    script(build, "bin/g++", 'exec g++ -DV=gxx "$@"')
    assert b"[gcc]" in object_of(build, source, "-ccbin", build.home / "bin")


@pytest.mark.parametrize(("target", "status"), [(80, 0), (90, 255)])
def test_invalid_inline_ptx(build, target, status):
    build.write("k.cu", '__global__ void k() { asm volatile("oops;"); }')
    left = build.check("-c", "k.cu", "-MD", f"-gencode=arch=compute_{target},code=compute_{target}")
    assert left.status == status


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("__global__ void k() { int unused; }", ["-Werror", "all-warnings"]),
        ("__global__ void k() { oops; }", []),
        ("__global__ void k() { oops; }", ["-t", "2"]),
        ("#include <missing.h>", []),
        ("#if __CUDA_ARCH__ == 900\n#error not here\n#endif", TWO),
        (KERNEL + "int f(int unused) { return 0; }", ["-Xcompiler=-Wextra,-Wall,-Werror"]),
        (KERNEL + 'asm("nonsense");', []),
    ],
)
def test_a_failure_leaves_what_nvcc_leaves(build, source, words):
    build.write("k.cu", source)
    build.write("k.o", "the old output")
    assert build.check("-c", "k.cu", "-MD", *words).status != 0


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_the_host_compilers_warnings_quote_the_source(build, locale):
    build.write("k.cu", KERNEL + "int f(int idle) { return 0; }  // Quoted.\n")
    left = build.check("-c", "k.cu", "-Xcompiler=-Wextra,-Wall", LC_ALL=locale)
    assert any("// Quoted." in line for line in left.err)
    assert any("'idle'" in line for line in left.err) == (locale == "C")


def test_only_x_cu_makes_a_cpp_file_cuda(build):
    build.write("k.cpp", KERNEL)
    assert build.check("-x", "cu", "-c", "k.cpp").status == 0
    assert build.check("-c", "k.cpp").status != 0


def test_several_sources_and_other_languages(build):
    build.write("a.cu", KERNEL)
    build.write("b.cu", showing("1"))
    build.write("c.c", "int c(void) { return sizeof __FILE__; }")
    assert len(build.check("-c", "a.cu", "b.cu", build.folder / "c.c").files) == 3
    build.outcome("-ptx", "a.cu", "-arch=sm_90")
    assert "a.cubin" in build.check("-cubin", "a.ptx", "-arch=sm_90").files


PRIVATE = "namespace {\n__global__ void k(int* p) { *p = 1; }\n}\n"


@pytest.mark.parametrize("mode", ["-c", "-dc"])
@pytest.mark.parametrize("place", ["u.cu", "u.h"])
def test_equal_files_with_only_private_symbols_link(build, mode, place):
    for folder in "ab":
        build.write(f"{folder}/u.cu", '#include "u.h"')
        build.write(f"{folder}/{place}", PRIVATE + "static int run = (k<<<1, 1>>>(0), 0);")
        build.launch(
            "sh",
            "-c",
            f'cd {folder} && "$@"',
            "-",
            BIN / "cubinet",
            build.nvcc,
            mode,
            "u.cu",
        )
    build.write("main.cu", "int main() {}")
    libraries = f"-L{build.nvcc.parents[1]}/lib"
    assert build.outcome("a/u.o", "b/u.o", "main.cu", libraries, "-o", "program") == "passed"


def test_two_projects_with_base_folders_of_their_own_link(new_build):
    builds = [new_build(), new_build()]
    for number, build in enumerate(builds):
        build.write("u.cu", PRIVATE + f"static int run = (k<<<1, 1>>>(0), {number});")
        build.outcome("-dc", "u.cu", CUBINET_BASE_DIR=str(build.folder))
    objects = [build.folder / "u.o" for build in builds]
    builds[0].launch(builds[0].nvcc, "-dlink", *objects, f"-L{builds[0].nvcc.parents[1]}/lib")


@pytest.mark.parametrize("mode", ["-ltoir -dlto", "-optix-ir"])
def test_intermediate_code_has_its_own_lines_and_folder(new_build, mode):
    for build in [new_build(), new_build()]:
        for lines in ["", "\n" * 4]:
            build.write("k.cu", lines + KERNEL)
            build.check("k.cu", "-arch=sm_90", *mode.split())


def test_a_response_file_of_the_host_compiler(build):
    build.write("outer.rsp", "'-DV=a b' @inner.rsp")
    for value in "12":
        build.write("inner.rsp", f"-DW={value}")
        assert f"[a b][{value}]".encode() in object_of(
            build, showing("V", "W"), "-Xcompiler", "@outer.rsp"
        )


def test_a_folder_that_is_named_through_proc(build):
    build.write("first/v.h", "#define V first")
    build.write("second/v.h", "#define V second")
    folders = ["-I/proc/self/cwd/first", "-Isecond"]
    assert b"[first]" in object_of(build, "#include <v.h>\n" + showing("V"), *folders)


def test_a_prefix_map_matches_part_of_a_name(build):
    generated = build.home / "tree-gen"
    generated.mkdir()
    (generated / "g.h").write_text("const char* where() { return __FILE__; }")
    words = [f"-I{generated}", f"-Xcompiler=-ffile-prefix-map={build.folder}=."]
    assert b".-gen/g.h" in object_of(build, "#include <g.h>\n" + KERNEL, *words)


def test_a_file_that_depends_on_a_newer_one(build):
    os.utime(build.write("k.cu", '#pragma GCC dependency "grammar.y"\n' + KERNEL), (1000, 1000))
    build.write("grammar.y", "")
    assert "older than" in build.ours("-c", "k.cu").err[0]


def test_a_base_folder_behind_a_link_keeps_the_depfile_and_hits(new_build):
    outcomes = []
    for build, behind_link in [(new_build(), False), (new_build(), True)]:
        tree = build.home / "link" if behind_link else build.folder
        if behind_link:
            tree.symlink_to(build.folder)
        build.write("inc/h.h", "")
        build.write("src/near.h", "")
        build.write("src/linked.cu", '#include "h.h"\n#include "near.h"\n' + KERNEL)
        words = ["-c", tree / "src/linked.cu", f"-I{tree}/src/../inc", "-MD"]
        build.check(*words, CUBINET_BASE_DIR=str(tree))
        outcomes.append(build.first_call["outcome"])
    assert outcomes == ["miss", "hit"]


def test_what_only_nvcc_itself_can_do_right(build):
    build.env["CUBINET_STRICT"] = ""
    build.write("a.cu", KERNEL)
    build.write("b.cu", '#include "b.h"')
    build.write("b.h", "")
    assert len(build.check("-c", "a.cu", "b.cu", "-MMD").files) == 4
    piped = f'"$@" {build.nvcc} -x cu -ptx -o a.ptx'
    for name in ["-", "/dev/stdin"]:
        left = build.leaves("sh", "-c", f"cat a.cu | {piped} {name}", "-", BIN / "cubinet")
        assert left == build.leaves("sh", "-c", f"cat a.cu | {piped} {name}")
    build.nvcc = script(build, "nvcc", f'exec {build.nvcc} -MMD -MT own "$@"')
    assert build.check("-c", "a.cu").files["a.d"].startswith(b"own :")


def test_no_object_is_written_after_the_source_that_failed(build):
    build.write("good.cu", KERNEL)
    build.write("bad.cu", "#include <map>\n#include <regex>\n__global__ void k() { oops; }")
    assert build.check("-c", "good.cu", "bad.cu").files.keys() == {"good.o"}
    assert build.check("-c", "bad.cu", "good.cu").files == {}


def test_debug_info_names_each_folder(new_build):
    for build in [new_build(), new_build()]:
        build.write("k.cu", KERNEL)
        code = build.check("-g", "-G", "-c", "k.cu", varying=["k.o"]).files["k.o"]
        strings = b"".join(section[3] for section in sections(code) if section[0].endswith("_str"))
        assert f"\0{build.folder}\0".encode() in b"\0" + strings
        assert b"relocated" not in code


def test_the_assembler_reads_a_file(build):
    source = KERNEL + 'asm(".section .rodata\\n.incbin \\"data.bin\\"\\n.text");'
    for content in ["first content", "other content"]:
        build.write("data.bin", content)
        assert content.encode() in object_of(build, source)


def test_an_old_objects_other_names_keep_it(build):
    build.write("k.cu", KERNEL)
    os.link(build.write("k.o", "old"), build.folder / "copy.o")
    build.outcome("-c", "k.cu")
    assert build.read("copy.o") == b"old"


def test_files_as_editors_save_them(build):
    build.write("my dir é/h.h", b"\xef\xbb\xbf#pragma once\r\n#define V 3\r\n")
    text = ('#include "h.h"\n' + showing("V")).replace("\n", "\r\n")
    source = build.write("my dir é/a file.cu", "\ufeff" + text)
    assert b"[3]" in build.check("-c", source, "-MD").files["a file.o"]


@pytest.mark.parametrize("version", ["12.8", "12.9"])
def test_cuda_12(build, version):
    build.nvcc = ROOT / "build" / f"nvcc-{version}" / "bin" / "nvcc"
    if not build.nvcc.exists() and not os.environ.get("CI"):
        pytest.skip("CUDA 12 needs micromamba")
    build.run("toolchain", "push", build.nvcc)
    build.write("k.cu", "#include <cuda_fp16.h>\n__global__ void k(float* p) { *p = sinf(*p); }")
    targets = ["-gencode=arch=compute_70,code=sm_70", "-gencode=arch=compute_100,code=sm_100"]
    assert "nvcc warning" in build.check("-c", "k.cu", "-MMD", "-MP", *targets).err[0]
    assert build.check("-dc", "k.cu", "-arch=sm_90", "-dlto").status == 0
