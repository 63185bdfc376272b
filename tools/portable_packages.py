"""Packs the portable build as a wheel and a tarball. Use it through ./dev wheel.

portable_packages.py x86_64|aarch64
"""

import base64
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
# The module for the last of these has the stable ABI, and so serves all later ones.
PYTHONS = ["3.10", "3.11", "3.12"]
# The Debian packages whose code is in the programs.
LINKED = """libabsl-dev libarchive-dev libbz2-dev libc-ares-dev libcli11-dev libcurl4-openssl-dev
    libflatbuffers-dev libfmt-dev libgflags-dev libgrpc-dev libiberty-dev liblz4-dev liblzma-dev
    libmlir-22-dev libprotobuf-dev libpugixml-dev libre2-dev librocksdb-dev libseccomp-dev
    libsnappy-dev libsodium-dev libspdlog-dev libssl-dev libstdc++-12-dev libtomlplusplus-dev
    libutfcpp-dev libzstd-dev llvm-22-dev nettle-dev nlohmann-json3-dev zlib1g-dev"""


def setting(name: str) -> str:
    found = re.search(rf'^{name} = "(.*)"$', (ROOT / "pyproject.toml").read_text(), re.MULTILINE)
    if found is None:
        raise SystemExit(f"pyproject.toml has no {name}")
    return found[1]


def run(*command: str | Path) -> None:
    subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.DEVNULL)


def build_module(processor: str, version: str) -> tuple[str, Path]:
    """Builds the Python package's native module for that Python. Gives its name and its file.

    Python's headers are the same for both processors, so this machine's serve for either.
    """
    tools = BUILD / f"python{version}" / "bin"
    folder = BUILD / f"portable-{processor}-python{version}"
    options = ["-DCUBINET_PYTHON=ON", "-DCUBINET_WITH_SERVER=OFF", "-DCUBINET_LLVM=OFF"]
    options += [f"--preset=portable-{processor}", f"-DPython_EXECUTABLE={tools}/python"]
    options += [f"-DPython_INCLUDE_DIR={tools.parent}/include/python{version}"]
    # The stable ABI needs a newer CMake than Debian's.
    run(tools / "cmake", "-B", folder, *options)
    run(tools / "cmake", "--build", folder, "--target", "cubinet_native", "-j", str(os.cpu_count()))
    (module,) = (folder / "python" / "cubinet").glob("_native*.so")
    run(BUILD / f"manylinux-{processor}" / "bin" / f"{processor}-conda-linux-gnu-strip", module)
    return f"cubinet/{module.name.replace('x86_64', processor)}", module


def add_notices(folder: Path) -> None:
    folder.mkdir(parents=True)
    for package in LINKED.split():
        shutil.copy(f"/usr/share/doc/{package}/copyright", folder / f"{package}.txt")
    # Those files refer to these for the licences' texts.
    shutil.copytree("/usr/share/common-licenses", folder / "common-licenses")
    (licence,) = (BUILD / "python3.12").glob("lib/python3.12/*/nanobind-*/**/LICENSE")
    shutil.copy(licence, folder / "nanobind.txt")


def files_below(folder: Path, prefix: str) -> dict[str, Path]:
    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {f"{prefix}/{path.relative_to(folder)}": path for path in files}


def write_wheel(path: Path, files: dict[str, Path], info: str, tag: str) -> None:
    fields = {
        "Metadata-Version": "2.1",
        "Name": "cubinet",
        "Version": setting("version"),
        "Summary": setting("description"),
        "Requires-Python": setting("requires-python"),
        "Description-Content-Type": "text/markdown",
    }
    head = "".join(f"{name}: {value}\n" for name, value in fields.items())
    wheel = f"Wheel-Version: 1.0\nGenerator: cubinet\nRoot-Is-Purelib: false\nTag: {tag}\n"
    contents = {name: (file.read_bytes(), file.stat().st_mode) for name, file in files.items()}
    contents[f"{info}/METADATA"] = (
        f"{head}\n".encode() + (ROOT / "README.md").read_bytes(),
        0o100644,
    )
    contents[f"{info}/WHEEL"] = wheel.encode(), 0o100644
    record = ""
    for name, (content, _) in contents.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
        record += f"{name},sha256={digest},{len(content)}\n"
    contents[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode(), 0o100644
    with zipfile.ZipFile(path, "w") as archive:
        for name, (content, mode) in contents.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = mode << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED, compresslevel=9)


def main(processor: str) -> None:
    platform = f"manylinux_2_28_{processor}"
    tag = f"py3-none-{platform}"
    name = f"cubinet-{setting('version')}"
    packages = BUILD / "packages"
    packages.mkdir(exist_ok=True)
    with TemporaryDirectory() as scratch:
        tree = Path(scratch, f"{name}-{platform}")
        run("cmake", "--install", BUILD / f"portable-{processor}", "--prefix", tree, "--strip")
        notices = tree / "share" / "doc" / "cubinet" / "notices"
        add_notices(notices)
        with tarfile.open(packages / f"{tree.name}.tar.gz", "w:gz", compresslevel=6) as tarball:
            tarball.add(tree, tree.name)

        sources = files_below(ROOT / "client" / "python" / "cubinet", "cubinet")
        files = {path: file for path, file in sources.items() if "__pycache__" not in path}
        files |= dict(build_module(processor, version) for version in PYTHONS)
        # The programs go into the environment's bin/, since a Python script in front of them would
        # take longer than a hit.
        files |= files_below(tree / "bin", f"{name}.data/scripts")
        for part in ["include", "lib"]:
            files |= files_below(tree / part, f"{name}.data/data/{part}")
        files |= files_below(notices, f"{name}.dist-info/licenses")
        write_wheel(packages / f"{name}-{tag}.whl", files, f"{name}.dist-info", tag)
    for made in sorted(packages.glob(f"*{platform}*")):
        print(f"{made} ({made.stat().st_size / 1e6:.1f} MB)")


if __name__ == "__main__":
    main(sys.argv[1])
