"""The portable packages work on other systems than the one that built them. See ./dev release."""

import os
import shutil
import subprocess
import sys

import pytest

from beside_nvcc import KERNEL, NVCC, masked
from harness import CASES, EXAMPLES, ROOT, toolchain_folder

pytestmark = pytest.mark.timeout(1200)

BUILD = ROOT / "build"


def package(pattern):
    (path,) = (BUILD / "packages").glob(f"cubinet-*manylinux_2_28_x86_64{pattern}")
    return path


def system(name):
    """A root folder with Red Hat's glibc 2.28, or with that release of Debian."""
    root = BUILD / "systems" / name
    if (root / "complete").exists():
        return root
    shutil.rmtree(root, ignore_errors=True)
    if name == "glibc-2.28":
        compiler = BUILD / "manylinux-compiler"
        (root / "lib64").mkdir(parents=True)
        own = (compiler / "x86_64-conda-linux-gnu" / "sysroot" / "lib64").glob("*.so*")
        # NVRTC needs these two.
        for library in [*own, *(compiler / "lib" / n for n in ["libstdc++.so.6", "libgcc_s.so.1"])]:
            if library.is_file():
                shutil.copy(library, root / "lib64")
    else:
        subprocess.run(
            ["debootstrap", "--foreign", "--variant=minbase", "--include=libstdc++6", name, root],
            check=True,
            capture_output=True,
        )
        for archive in root.glob("var/cache/apt/archives/libstdc++6_*.deb"):
            subprocess.run(["dpkg-deb", "-x", archive, root], check=True)
        if (root / "proc").is_symlink():
            (root / "proc").unlink()
    (root / "complete").touch()
    return root


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    subprocess.run(
        ["tar", "-C", folder, "--strip-components=1", "-xf", package(".tar.gz")], check=True
    )
    folder.chmod(0o755)
    return folder


def run_in(root, mounts, *commands):
    """As a user without privileges, in /job. A process of theirs ends with the last command."""
    script = "set -e\n"
    for place, source in {"/dev": "/dev", **mounts}.items():
        script += f"mkdir -p '{root}{place}'; mount --rbind '{source}' '{root}{place}'\n"
    script += f"mkdir -p '{root}/proc' '{root}/tmp'; chmod 1777 '{root}/tmp'\n"
    script += f"mount -t proc proc '{root}/proc'\n"
    for command in commands:
        script += f"unshare --root='{root}' --wd=/job --setuid=65534 --setgid=65534 {command}\n"
    env = {"PATH": os.environ["PATH"], "HOME": "/job", "CUBINET_TOOLCHAIN_DIR": "/toolchains"}
    done = subprocess.run(
        ["unshare", "-mpf", "sh", "-c", script],
        env=env,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("name", ["glibc-2.28", "bullseye", "trixie"])
def test_the_programs_give_the_development_builds_bytes(installed, cli, name):
    sources = {"saxpy.cu": ["--frontend=nvrtc"], "softplus.mlir": []}
    cli.folder.chmod(0o777)
    commands = []
    for source, options in sources.items():
        shutil.copy(EXAMPLES / source, cli.folder)
        cli.compile(source, *options, "-o", f"{source}.expected.cubin", target="sm_90a")
        commands.append(
            f"/cubinet/bin/cubinet compile {source} -t sm_90a {' '.join(options)} -o {source}.cubin"
        )
    mounts = {
        "/cubinet": installed,
        "/job": cli.folder,
        "/toolchains/cuda-13.0": toolchain_folder("cuda-13.0"),
    }
    said = run_in(system(name), mounts, *commands, "/cubinet/bin/cubinet stats --json")
    assert '"sandbox": "landlock"' in said
    for source in sources:
        assert cli.read(f"{source}.cubin") == cli.read(f"{source}.expected.cubin")


def test_the_wheel_is_small_and_needs_only_glibc():
    wheel = package(".whl")
    assert wheel.stat().st_size < 50e6
    env = os.environ | {"PYTHONPATH": str(BUILD / "auditwheel")}
    said = subprocess.check_output(
        [sys.executable, "-m", "auditwheel", "show", wheel], env=env, text=True
    )
    assert 'platform tag: "manylinux_2_28_x86_64"' in " ".join(said.split())


@pytest.mark.parametrize("version", ["3.10", "3.11", "3.12"])
def test_the_wheel_installs_and_compiles(new_cli, tmp_path, version):
    cli = new_cli(CUBINET_TOOLCHAIN_DIR=str(toolchain_folder("cuda-13.0").parent))
    cli.launch(BUILD / f"python{version}" / "bin" / "python", "-m", "venv", tmp_path / "venv")
    programs = tmp_path / "venv" / "bin"
    cli.launch(programs / "pip", "install", "-q", "--no-index", package(".whl"))
    cli.launch(
        programs / "cubinet",
        "compile",
        CASES / "rms_norm.cu",
        "-tsm_90",
        "--name=rms_norm<float, 128, 1024>",
    )
    script = (
        f"import cubinet; print(cubinet.compile({str(EXAMPLES / 'saxpy.cu')!r}, targets='sm_90'))"
    )
    cli.launch(programs / "python", "-c", script)
    cli.write("k.cu", KERNEL)
    cli.launch(programs / "cubinet", NVCC, "-c", "k.cu", "-o", "ours.o", CUBINET_STRICT="1")
    cli.launch(NVCC, "-c", "k.cu", "-o", "theirs.o")
    assert masked(cli.read("ours.o")) == masked(cli.read("theirs.o"))
