"""Toolchains are what their files are."""

import os
import shutil

import pytest

from harness import CASES, ROOT, store_kernel, toolchain_file, toolchain_folder

NVRTC = "lib/libnvrtc.so.13"


@pytest.fixture
def cuda(tmp_path):
    """A copy of the default toolchain, as pip lays it out."""
    shutil.copytree(toolchain_folder("cuda-13.0") / "wheels", tmp_path / "site-packages")
    yield tmp_path / "site-packages" / "nvidia" / "cu13"
    shutil.rmtree(tmp_path / "site-packages")


@pytest.fixture
def admin(new_cli, tmp_path):
    return new_cli(CUBINET_TOOLCHAIN_DIR=str(tmp_path / "toolchains"))


def test_three_releases_side_by_side(cli):
    results = [cli.compile(CASES / "saxpy.cu", "--toolchain", v) for v in ["12.9", "13.0", "13.5"]]
    assert [r["toolchain"]["version"][:4] for r in results] == ["12.9", "13.0", "13.5"]
    assert len({result["key"] for result in results}) == 3
    for result in results:
        lock = ROOT / "deploy" / "toolchains" / f"{result['toolchain']['name']}.lock"
        assert result["toolchain"]["digest"] in lock.read_text()
    assert "only cuda-12.9, " in cli.refuse(CASES / "saxpy.cu", "--toolchain", "cuda-11")


def test_a_local_folder_is_identified_by_content(cli, admin, cuda):
    assert "toolchain add" in admin.refuse(CASES / "saxpy.cu", "--toolchain=cuda-13.5", status=3)
    admin.run("toolchain", "add", cuda)
    # Without a companion in the key, whose digest changes with each upgrade of system headers.
    local, locked = (each.compile(CASES / "saxpy.cu", "--frontend=nvrtc") for each in [admin, cli])
    assert local["toolchain"]["name"] == "local-13.0.88"
    assert (local["key"], local["digest"]) == (locked["key"], locked["digest"])
    admin.run("doctor")
    admin.run("toolchain", "remove", "local-13.0.88")
    assert (cuda / "bin/ptxas").exists()
    assert admin.json("toolchain", "list") == {"toolchains": []}


@pytest.mark.parametrize("with_records", [True, False])
@pytest.mark.parametrize("file", ["bin/ptxas", NVRTC, "include/cuda_runtime_api.h"])
def test_a_mixed_install_is_refused(admin, cuda, file, with_records):
    shutil.copy(toolchain_file(file, "cuda-13.5"), cuda / file)
    if not with_records:
        for record in cuda.parents[1].glob("*.dist-info"):
            shutil.rmtree(record)
    error = admin.run("toolchain", "add", cuda, status=1).stderr
    assert "mixed" in error
    assert str(cuda / file) in error


@pytest.mark.parametrize("file", ["lib/libnvrtc-builtins.so.13.0", "include/cuda_fp16.h"])
def test_an_incomplete_install_is_refused(admin, cuda, file):
    (cuda / file).unlink()
    assert file.split(".")[0] in admin.run("toolchain", "add", cuda, status=1).stderr


@pytest.mark.parametrize("file", ["bin/ptxas", NVRTC, "include/cuda_fp16.h"])
def test_a_change_under_a_running_server(admin, cuda, file):
    admin.run("toolchain", "add", cuda)
    admin.compile(admin.write("k.cu", "#include <cuda_fp16.h>\n" + store_kernel(1)))
    path = cuda / file
    original, times = path.read_bytes(), path.stat()
    # With the same includes, a paused preprocessor would have the header as it was.
    admin.write("k.cu", "#include <cuda_fp16.h>\n#include <cstdint>\n" + store_kernel(2))

    path.write_bytes(original[:-1] + bytes([original[-1] ^ 1]))
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert f"{path} has changed" in admin.refuse("k.cu", status=3)
    assert str(path) in admin.run("toolchain", "verify", status=1).stderr
    path.unlink()
    assert f"{path} is missing" in admin.refuse("k.cu", status=3)

    path.write_bytes(original)
    path.chmod(0o755)
    assert admin.compile("k.cu")["cache"] == "miss"
    admin.run("toolchain", "verify")


def test_a_name_keeps_its_content(admin, cuda):
    admin.run("toolchain", "add", cuda, "--name", "mine")
    admin.run("toolchain", "add", cuda, "--name", "mine")
    refusal = admin.run("toolchain", "add", "cuda-12.9", "--name=mine", status=1)
    assert "already called" in refusal.stderr


def test_a_toolchain_says_what_it_lacks(admin, cuda):
    (cuda / "bin/nvdisasm").unlink()
    (cuda / "lib/libnvfatbin.so.13").unlink()
    admin.run("toolchain", "add", cuda)
    assert admin.json("toolchain", "list")["toolchains"][0]["lacks"] == ["nvdisasm"]
    assert "has no nvdisasm" in admin.refuse(CASES / "saxpy.cu", "--emit", "sass")
    # The fatbinary program stands in for the library.
    admin.compile(CASES / "saxpy.cu", target="80,90a+PTX")
    found = admin.json("inspect", "saxpy.fatbin", CUBINET_CACHE_DIR=str(cuda))
    assert found["targets"] == ["sm_80", "sm_90a", "compute_90a"]


def test_a_decoy_library_is_never_loaded(cli, new_server, new_cli, tmp_path):
    for name in ["libnvrtc.so.13", "libnvrtc-builtins.so.13.0", "libcuda.so.1"]:
        (tmp_path / name).symlink_to(toolchain_file(NVRTC, "cuda-13.5"))
    decoyed = new_cli(new_server(env={"LD_LIBRARY_PATH": str(tmp_path)}))
    assert decoyed.text(CASES / "saxpy.cu", "ptx") == cli.text(CASES / "saxpy.cu", "ptx")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("format_version = 3", "format_version = 4", "format_version"),
        ("format_version = 3", "format_version = 2", "by processor needs"),
        ("sha256.aarch64", "# ", "has no sha256.aarch64"),
        ("sha256.aarch64", "sha256.arm", "unknown key 'arm'"),
        ("digest.x86_64", "# ", "has no wheels for x86_64"),
        ("format_version = 3", "format_version = 1", "[[headers]] needs"),
        ("sha256", "sha265", "unknown key 'sha265'"),
        ('"nvidia-nvvm"', '"--index-url=x"', "'name' must be"),
        ("[[wheel]]", "[[wheel]", "line "),
    ],
)
def test_a_bad_lock(admin, old, new, words):
    text = (ROOT / "deploy/toolchains/cuda-13.0.lock").read_text().replace(old, new)
    lock = admin.write("my lock.lock", "\ufeff" + text.replace("\n", "\r\n"))
    assert words in admin.run("toolchain", "add", lock, status=1).stderr
