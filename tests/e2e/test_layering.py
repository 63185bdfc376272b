"""Each program holds only the libraries that its part of the design may use."""

import subprocess

import pytest

import layers
from harness import BIN

# A symbol of the library if it is linked statically, or part of its file name.
SIGNS = {
    "archive": ["archive_read_new", "libarchive"],
    "grpc": ["grpc_init", "libgrpc"],
    "rocksdb": ["rocksdb"],
    "llvm": ["libLLVM", "libMLIR", "_ZN4llvm"],
    "cuda": ["[libcuda", "libnvrtc", "libnvJitLink", " cuInit", " nvrtcCreateProgram"],
}


@pytest.mark.parametrize(
    ("program", "libraries"),
    [
        ("cubinet", {"archive", "grpc"}),
        ("cubinetd", {"grpc", "rocksdb"}),
        ("cubinet-worker-nvidia", set()),
        ("cubinet-worker-llvm", {"llvm"}),
        ("compiler_test", set()),
        ("runtime_test", set()),
    ],
)
def test_dependencies(program, libraries):
    text = subprocess.check_output(["readelf", "-Wsd", BIN / program], text=True)
    assert {name for name, signs in SIGNS.items() if any(s in text for s in signs)} == libraries


@pytest.mark.parametrize(
    ("path", "line", "fault"),
    [
        ("client/session/a.cc", '#include "client/manifest/manifest.h"', "use client/manifest"),
        ("client/runtime/a.cc", '#include "cubinet/client.h"', "use client/include"),
        ("core/base/a.cc", '#include "cubinet/digest.h"', "use core/types"),
        ("cache/a.cc", '#include "cubinet/v1/types.pb.h"', "use proto"),
        ("client/session/a.cc", "#include <grpcpp/grpcpp.h>", "use <grpcpp/grpcpp.h>"),
        ("client/novel/a.cc", "", "is not in tools/layers.py"),
    ],
)
def test_the_lint_refuses_an_include_against_the_table(path, line, fault):
    [found] = layers.faults_of(path, line)
    assert fault in found


def test_the_lint_allows_what_a_dependency_may_use():
    assert not layers.faults_of("client/session/a.cc", '#include "proto/convert.h"')
