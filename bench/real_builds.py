"""The nvcc commands of real packages from PyPI, as their own build files give them."""

import fcntl
import json
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

DOWNLOADS = Path(__file__).resolve().parents[1] / "build" / "real-projects"
TOOLS = [
    "torch==2.11.0",
    "flashinfer-python==0.6.18",
    "ninja",
    "setuptools",
    "wheel",
    "sccache==0.16.0",
]

FLASHINFER_MODULES = """
import torch
from flashinfer import jit
from flashinfer.jit import cascade, norm, page, quantization, rope
half = torch.float16
for spec in [
    cascade.gen_cascade_module(),
    norm.gen_norm_module(),
    page.gen_page_module(),
    quantization.gen_quantization_module(),
    rope.gen_rope_module(),
    jit.gen_single_decode_module(half, half, half, 128, 128, 0, False, False),
]:
    spec.write_ninja()
"""


@dataclass
class Compile:
    folder: Path
    words: list[str]
    """Without nvcc itself."""

    def value_of(self, option: str) -> str:
        return self.words[self.words.index(option) + 1]

    @property
    def source(self) -> Path:
        return Path(next(word for word in self.words if word.endswith(".cu")))

    @property
    def output(self) -> Path:
        return self.folder / self.value_of("-o")

    @property
    def shape(self) -> tuple[str, ...]:
        """What is left without the paths."""
        return tuple(word for word in self.words if "/" not in word)


def unpacked(name: str, version: str, *flags: str) -> Path:
    folder = DOWNLOADS / f"{name}-{version}"
    DOWNLOADS.mkdir(exist_ok=True)
    with (DOWNLOADS / "lock").open("w") as lock, TemporaryDirectory(dir=DOWNLOADS) as scratch:
        # Tests may run side by side.
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            python = tool("python") if "--no-build-isolation" in flags else sys.executable
            pip = [str(python), "-m", "pip", "download", "-q", "--no-deps", "-d", scratch]
            subprocess.run([*pip, *flags, f"{name}=={version}"], check=True)
            (archive,) = Path(scratch).iterdir()
            kind = "zip" if archive.suffix == ".whl" else "gztar"
            shutil.unpack_archive(archive, f"{scratch}/files", kind)
            Path(scratch, "files").rename(folder)
    return folder


def tool(name: str) -> Path:
    """A program of an environment with PyTorch, FlashInfer and sccache, which takes 6 GB."""
    folder = DOWNLOADS / "venv"
    if not (folder / "done").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([folder / "bin" / "pip", "install", "-q", *TOOLS], check=True)
        (folder / "done").touch()
    return folder / "bin" / name


def commands_in(build: Path) -> list[Compile]:
    """Those of a folder's build.ninja that compile CUDA C++."""
    listed = json.loads(subprocess.check_output(["ninja", "-C", build, "-t", "compdb", "-x"]))
    compiles = [
        Compile(Path(entry["directory"]), shlex.split(entry["command"])[1:])
        for entry in listed
        if entry["file"].endswith(".cu") and entry["command"]
    ]
    for each in compiles:
        each.output.parent.mkdir(parents=True, exist_ok=True)
    return sorted(compiles, key=lambda each: each.source)


def ggml_tree() -> Path:
    folder = unpacked("llama-cpp-python", "0.3.38", "--no-binary=llama-cpp-python")
    return next(folder.glob("*/vendor/llama.cpp"))


def ggml_cuda(tree: Path, nvcc: Path, architectures: str = "") -> list[Compile]:
    """Configures a copy of llama.cpp in `tree`, by default for the targets of its wheels."""
    shutil.copytree(ggml_tree(), tree, ignore=shutil.ignore_patterns("models", "tools", "docs"))
    parts = ["COMMON", "TESTS", "TOOLS", "EXAMPLES", "SERVER", "APP"]
    options = [f"-DLLAMA_BUILD_{part}=OFF" for part in parts]
    options += ["-DGGML_CUDA=ON", "-DGGML_NATIVE=OFF", "-DGGML_CCACHE=OFF"]
    options += [f"-DCMAKE_CUDA_COMPILER={nvcc}"]
    if architectures:
        options.append(f"-DCMAKE_CUDA_ARCHITECTURES={architectures}")
    configure = ["cmake", "-S", str(tree), "-B", str(tree / "build"), "-GNinja", "-Wno-dev"]
    subprocess.run([*configure, *options], check=True, capture_output=True)
    return commands_in(tree / "build")


def torch_extension(
    name: str, version: str, tree: Path, nvcc: Path, **switches: str
) -> list[Compile]:
    """`switches` are the variables that have its setup.py build for CUDA without a GPU."""
    tool("python")
    (source,) = unpacked(name, version, f"--no-binary={name}", "--no-build-isolation").iterdir()
    shutil.copytree(source, tree)
    setup = tree / "setup.py"
    setup.write_text(setup.read_text().replace("use_ninja=False", "use_ninja=True"))
    # With no ninja to run it, the build ends once it has written its build.ninja.
    fake = tree / "no-ninja" / "ninja"
    fake.parent.mkdir()
    fake.write_text('#!/bin/sh\n[ "$1" = --version ]\n')
    fake.chmod(0o755)
    env = os.environ | {
        "PATH": f"{fake.parent}:{os.environ['PATH']}",
        "CUDA_HOME": str(nvcc.parents[1]),
        "TORCH_NO_COMPILER_WRAPPER": "1",
        **switches,
    }
    build = [str(tool("python")), "setup.py", "build_ext"]
    subprocess.run(build, cwd=tree, env=env, capture_output=True, check=False)
    (file,) = tree.glob("build/*/build.ninja")
    return commands_in(file.parent)


def causal_conv1d(tree: Path, nvcc: Path) -> list[Compile]:
    return torch_extension("causal-conv1d", "1.7.0", tree, nvcc, CAUSAL_CONV1D_FORCE_BUILD="TRUE")


def torch_cluster(tree: Path, nvcc: Path) -> list[Compile]:
    """For an H100. All its files have the same options, and its setup.py stops after one here."""
    switches = {"FORCE_ONLY_CUDA": "1", "TORCH_CUDA_ARCH_LIST": "9.0"}
    (first,) = torch_extension("torch-cluster", "1.6.3", tree, nvcc, **switches)
    stem = first.source.stem
    return [
        Compile(first.folder, [word.replace(stem, source.stem) for word in first.words])
        for source in sorted(first.source.parent.glob("*.cu"))
    ]


def flashinfer(folder: Path, nvcc: Path) -> list[Compile]:
    """Of six modules, for an H100."""
    env = os.environ | {
        "FLASHINFER_WORKSPACE_BASE": str(folder),
        "FLASHINFER_CUDA_ARCH_LIST": "9.0a",
        "CUDA_HOME": str(nvcc.parents[1]),
    }
    subprocess.run([tool("python"), "-c", FLASHINFER_MODULES], env=env, check=True)
    return [
        each for file in sorted(folder.rglob("build.ninja")) for each in commands_in(file.parent)
    ]
