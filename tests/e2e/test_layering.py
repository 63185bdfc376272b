"""Each program holds only the libraries that its part of the design may use."""

import subprocess

import pytest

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
