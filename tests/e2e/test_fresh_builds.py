"""A build is never stale, and never mixes two versions of a file."""

import mmap
import os
import signal
import time

import pytest

from harness import BIN, ROOT, busy_process, slow_source, store_kernel

MANIFEST = """targets = ["compute_90"]
[[kernel]]
id = "k"
source = "k.cu"
include = ["first", "absent", "last #1: $x"]
"""
BUILD = f"{BIN}/cubinet build k.toml -o k.bundle --depfile k.d"
BUILD_FILES = {
    "make": ("Makefile", f"k.bundle: k.toml\n\t{BUILD}\n-include k.d\n"),
    "ninja": (
        "build.ninja",
        # Its log would change this folder, which the depfile lists for the absent headers.
        f"builddir = log\nrule r\n command = {BUILD}\n depfile = k.d\nbuild k.bundle: r k.toml\n",
    ),
}


def later(cli, name, text):
    """Writes a file, at a later tick of the file system's clock than all before."""
    time.sleep(0.02)
    cli.write(name, text)


def stored_value(cli, bundle="k.bundle"):
    cli.run("unpack", bundle, "-o", cli.cache / "unpacked")
    ptx = (cli.cache / "unpacked" / "k.compute_90.ptx").read_text()
    return next(value for value in range(101, 110) if f" {value};" in ptx)


@pytest.fixture
def project(cli):
    cli.write("k.toml", MANIFEST)
    cli.write("k.cu", "#include <n.h>\n" + store_kernel("N"))
    cli.write("last #1: $x/n.h", "#define N 101\n")
    (cli.folder / "first").mkdir()
    cli.cache.mkdir()
    return cli


@pytest.mark.parametrize("tool", BUILD_FILES)
def test_a_build_tool_sees_every_change(project, tool):
    cli = project
    cli.write(*BUILD_FILES[tool])
    changes = [
        ("k.toml", MANIFEST, 101),
        ("last #1: $x/n.h", "#define N 102\n", 102),
        ("absent/n.h", "#define N 103\n", 103),
        ("first/n.h", "#define N 104\n", 104),
    ]
    for name, text, value in changes:
        later(cli, name, text)
        assert "1 kernel" in cli.launch(tool)
        assert stored_value(cli) == value
        assert "1 kernel" not in cli.launch(tool)
    (cli.folder / "first" / "n.h").unlink()
    cli.launch(tool)
    assert stored_value(cli) == 103


def test_make_sees_another_toolchain(project):
    project.write(*BUILD_FILES["make"])
    project.launch("make")
    assert "1 kernel" in project.launch("make", CUBINET_TOOLCHAIN="cuda-13.5")


@pytest.mark.parametrize("generator", ["Unix Makefiles", "Ninja"])
def test_cmake_sees_a_header_that_shadows_another(project, generator):
    cli = project
    (cli.folder / "last #1: $x").rename(cli.folder / "last")
    cli.write("k.toml", MANIFEST.replace("last #1: $x", "last"))
    cli.write(
        "CMakeLists.txt",
        f"""cmake_minimum_required(VERSION 3.25)
        project(p NONE)
        include({ROOT}/cmake/add_bundle.cmake)
        cubinet_add_bundle(k MANIFEST k.toml)""",
    )
    cli.launch("cmake", "-Bout", "-G", generator, f"-DCUBINET_PROGRAM={BIN}/cubinet")
    cli.launch("cmake", "--build", "out")
    assert "1 kernel" not in cli.launch("cmake", "--build", "out")
    later(cli, "first/n.h", "#define N 104\n")
    cli.launch("cmake", "--build", "out")
    assert stored_value(cli, "out/k.bundle") == 104


@pytest.mark.parametrize("edited", ["last #1: $x/n.h", "first/n.h", "k.toml"])
def test_an_edit_during_the_build_is_not_missed(new_server, project, edited):
    cli, server = project, new_server()
    cli.env["CUBINET_SERVER"] = server.address
    cli.write("k.cu", "#include <n.h>\n" + slow_source(14))
    build = cli.start("build", "k.toml", "--depfile", "k.d")
    job = busy_process(server)
    os.kill(job, signal.SIGSTOP)
    cli.write(edited, MANIFEST + "# later" if edited == "k.toml" else "#define N 102\n")
    os.kill(job, signal.SIGCONT)
    _, said = build.communicate()
    bundle = cli.folder / "k.bundle"
    if edited == "k.toml":
        assert bundle.stat().st_mtime < (cli.folder / edited).stat().st_mtime
    else:
        assert (build.returncode, bundle.exists()) == (1, False)
        assert "n.h changed while the build ran" in said


def test_a_header_that_is_written_through_a_mapping(cli):
    for number in range(70):
        cli.write(f"h{number}.h", f"#define N{number} 101\n")
    cli.write("k.cu", "".join(f'#include "h{n}.h"\n' for n in range(70)) + store_kernel("N0"))
    with (cli.folder / "h0.h").open("r+b") as file, mmap.mmap(file.fileno(), 0) as mapping:
        mapping[11:14] = b"107"
        # Only a file that has rested for some seconds is remembered by its stamp.
        time.sleep(4.1)
        assert " 107;" in cli.text("k.cu", "ptx")
        mapping[11:14] = b"109"
    assert " 109;" in cli.text("k.cu", "ptx")


def test_an_include_folder_with_a_link_to_itself(cli):
    names = [f"h{number}.h" for number in range(600)]
    for n, name in enumerate(names):
        cli.write(f"inc/{name}", f'#pragma once\n#include "lib/base.h"\nenum {{ c{n} = 123 }};')
    cli.write("inc/all.h", "#pragma once\n" + "".join(f'#include "lib/{n}"\n' for n in names))
    cli.write("inc/base.h", '#pragma once\n#ifdef ALL\n#include "lib/all.h"\n#endif\n')
    (cli.folder / "inc" / "lib").symlink_to(".")
    cli.write("k.cu", '#include "lib/all.h"\n' + store_kernel("c1"))
    for options in [[], ["-DALL"]]:
        assert " 123;" in cli.text("k.cu", "ptx", "-Iinc", *options)


def test_make_builds_again_after_a_failure(project):
    project.write(*BUILD_FILES["make"])
    project.launch("make")
    header = "last #1: $x/n.h"
    later(project, header, "#error\n")
    project.launch("make", status=2)
    # As a backup that is restored with its time.
    os.utime(project.write(header, "#define N 105\n"), (1000, 1000))
    project.launch("make")
    assert stored_value(project) == 105
