"""Runs the real programs for the end-to-end tests."""

import contextlib
import hashlib
import importlib.util
import json
import os
import random
import re
import shutil
import signal
import struct
import subprocess
import sys
import time
from collections import namedtuple
from pathlib import Path
from textwrap import dedent

import pytest

ROOT = Path(__file__).resolve().parents[1]
CASES = ROOT / "tests" / "cases"
EXAMPLES = ROOT / "examples"
BIN = Path(os.environ.get("CUBINET_TEST_BIN", ROOT / "build" / "bin"))

SERVER_VARIABLES = {"CUBINET_SERVER", "CUBINET_TOKEN", "CUBINET_TOKEN_FILE", "CUBINET_TLS_CA"}

# Keeps NVRTC busy for far longer than any test waits.
ENDLESS = """
template <unsigned long I, int D> struct Tree {
  static constexpr int size = Tree<2 * I, D - 1>::size + Tree<2 * I + 1, D - 1>::size;
};
template <unsigned long I> struct Tree<I, 0> { static constexpr int size = 1; };
__global__ void k(int* out) { *out = Tree<1, DEPTH>::size; }
"""


def skip_if_llvm_is_missed(output):
    """`./dev` leaves that worker out on a system that has no LLVM 22."""
    worker = "cubinet-worker-llvm"
    if worker in output and not (BIN / worker).exists() and not os.environ.get("CI"):
        pytest.skip("this build has no worker for LLVM IR and MLIR")


def slow_source(depth):
    """Each level doubles the time and memory that it takes to compile."""
    return ENDLESS.replace("DEPTH", str(depth))


def store_kernel(value):
    return f'extern "C" __global__ void k(int* out) {{ *out = {value}; }}\n'


def wait_until(condition, seconds=30, pause=0.02):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)
    return value


ProcessState = namedtuple("ProcessState", "letter parent ticks")


def process_state(pid):
    """The state letter, parent and user time of a process. One that is gone reads as a zombie."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return ProcessState("Z", None, 0)
    return ProcessState(fields[0].decode(), int(fields[1]), int(fields[11]))


def has_ended(pid):
    return process_state(pid).letter == "Z"


def children_of(pid):
    # The kernel's lists of children are per thread, and miss some while threads come and go.
    everyone = [int(name) for name in os.listdir("/proc") if name.isdigit()]
    return [other for other in everyone if process_state(other).parent == pid]


def busy_process(server):
    def busy():
        return [pid for pid in server.job_processes() if process_state(pid).ticks > 2]

    return wait_until(busy)[0]


def stop_step(server, argument):
    """Waits for a step with that argument, stops it, and gives its process."""

    def find():
        for worker in children_of(server.process.pid):
            for pid in children_of(worker):
                with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                    if argument in Path(f"/proc/{pid}/cmdline").read_text().split("\0"):
                        os.kill(pid, signal.SIGSTOP)
                        return pid
        return None

    return wait_until(find, pause=0.002)


def noisy_source(number, kilobytes):
    """PTX whose cubin has so much data that does not compress."""
    words = struct.unpack(f"{kilobytes * 128}Q", random.Random(number).randbytes(kilobytes * 1024))
    return f""".version 8.0
.target sm_80
.address_size 64
.visible .global .u64 table[{len(words)}] = {{{",".join(map(hex, words))}}};
.visible .entry k() {{ ret; }}
"""


def put_noise(cli, megabytes):
    """Stores new content as the entry whose key is its digest, and gives that."""
    content = os.urandom(megabytes << 20)
    digest = hashlib.sha256(content).hexdigest()
    cli.run("entry", "put", digest, cli.write("noise", content))
    return digest


def disk_usage(folder):
    total = 0
    for path in folder.rglob("*"):
        with contextlib.suppress(FileNotFoundError):
            total += path.stat().st_blocks * 512 if path.is_file() else 0
    return total


def repository_copy(folder):
    """The URL of a new git repository with the working tree as it is."""
    git = ["git", f"--git-dir={folder}", f"--work-tree={ROOT}"]
    subprocess.run(["git", "init", "-q", "--bare", "-b", "main", folder], check=True)
    subprocess.run([*git, "add", "-A"], check=True)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    subprocess.run([*git, *author, "commit", "-qm", "Copy"], check=True)
    return folder.as_uri()


def toolchain_folder(name):
    return (BIN.parent / "share" / "cubinet" / "toolchains" / name).resolve()


def toolchain_file(role, name="cuda-13.0"):
    folder = toolchain_folder(name)
    return folder / json.loads((folder / "toolchain.json").read_text())["files"][role][0]


class Server:
    """A cubinetd on a free loopback port."""

    def __init__(
        self,
        folder,
        *arguments,
        env=None,
        prefix=(),
        program=BIN / "cubinetd",
        address="127.0.0.1:0",
    ):
        folder.mkdir(parents=True, exist_ok=True)
        self.data = folder / "data"
        self.log = folder / "log"
        if "--job-memory" not in arguments:
            arguments = (*arguments, "--job-memory", "4GiB")
        self.command = [*prefix, program, "--data-dir", self.data, *map(str, arguments)]
        self.env = {**os.environ, **(env or {})}
        self.address = address
        self.start()

    def start(self):
        with self.log.open("w") as log:
            command = [*self.command, "--listen", self.address]
            self.process = subprocess.Popen(command, stderr=log, env=self.env)

        def listening():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(r"listening on ([^\s\"]+)", self.log.read_text())

        self.address = wait_until(listening)[1]

    def stop(self):
        self.process.terminate()
        assert self.process.wait(30) == 0, self.log.read_text()

    def stats(self):
        command = [BIN / "cubinet", "stats", "--json", "--server", self.address]
        return json.loads(subprocess.check_output(command))

    def job_processes(self):
        """Those with a job, and the spare ones."""
        return [job for worker in children_of(self.process.pid) for job in children_of(worker)]


class Cli:
    """`cubinet`, in its own folder and with its own cache."""

    def __init__(self, folder, server=None, **env):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.cache = folder / ".cache"
        self.env = {k: v for k, v in os.environ.items() if k not in SERVER_VARIABLES}
        self.env |= {"CUBINET_CACHE_DIR": str(self.cache), "XDG_CONFIG_HOME": str(folder), **env}
        if server:
            self.env["CUBINET_SERVER"] = server.address

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def read(self, name):
        return (self.folder / name).read_bytes()

    def start(self, *arguments, **env):
        return subprocess.Popen(
            [BIN / "cubinet", *map(str, arguments)],
            cwd=self.folder,
            env=self.env | env,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, *arguments, status=0, **env):
        process = self.start(*arguments, **env)
        out, err = process.communicate()
        skip_if_llvm_is_missed(out + err)
        assert process.returncode == status, err
        return subprocess.CompletedProcess(arguments, status, out, err)

    def json(self, *arguments, **env):
        return json.loads(self.run(*arguments, "--json", **env).stdout)

    def compile(self, source, *arguments, target="sm_80", **env):
        return self.json("compile", source, "-t", target, *arguments, **env)

    def text(self, source, emit, *arguments, target="sm_80"):
        return self.run("compile", source, "-t", target, "--emit", emit, "-o-", *arguments).stdout

    def refuse(self, source, *arguments, target="sm_80", status=1, **env):
        return self.run("compile", source, "-t", target, *arguments, status=status, **env).stderr

    def launch(self, *command, status=0, **env):
        """Runs another program as `cubinet` is run, and gives its output."""
        done = subprocess.run(
            [*map(str, command)],
            cwd=self.folder,
            env=self.env | env,
            capture_output=True,
            text=True,
            check=False,
        )
        skip_if_llvm_is_missed(done.stdout + done.stderr)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def python(self, script, *arguments, status=0, **env):
        """Runs the text of a script, which can import cubinet, and gives its output."""
        env["PYTHONPATH"] = os.pathsep.join(map(str, [*env.pop("path", []), BIN.parent / "python"]))
        path = script if isinstance(script, Path) else self.write("script.py", dedent(script))
        return self.launch(sys.executable, path, *arguments, status=status, **env)

    def build(self, manifest, *arguments):
        """Makes k.bundle from the text of a manifest."""
        return self.json("build", self.write("k.toml", manifest).name, *arguments)

    def use_fake_driver(self, folder=BIN.parent / "fake_cuda"):
        self.env |= {"LD_LIBRARY_PATH": str(folder), "FAKE_CUDA_LOG": str(self.folder / "driver")}

    def driver_log(self):
        return [line.split() for line in (self.folder / "driver").read_text().splitlines()]


def run_launch_tests(cli, program):
    """Runs the tests of a program that uses tests/client/runtime/launch_fixture.h."""
    cli.run("build", CASES / "launches.toml")
    env = {"CUBINET_TEST_BUNDLE": "launches.bundle"}
    listed = cli.launch(program, "--gtest_list_tests", "--gtest_filter=FirstUse.*")
    alone = [f"FirstUse.{name}" for name in re.findall(r"^  (\w+)$", listed, re.MULTILINE)]
    assert alone
    for selection in ["-FirstUse.*", *alone]:
        output = cli.launch(program, f"--gtest_filter={selection}", **env)
        print(output)
        assert "[       OK ]" in output
        assert "SKIPPED" not in output


def run_bundle_example_offline(cli, server):
    cli.run("build", ROOT / "examples" / "kernels.toml")
    server.stop()
    shutil.rmtree(cli.cache)
    cli.launch(BIN / "read_only_disk", "touch", "file", status=1)
    return cli.launch(BIN / "read_only_disk", BIN / "launch_from_bundle", "kernels.bundle").split()


def build_tvm_ffi_module(cli, host="x86_64-linux-gnu", runtime=BIN.parent / "lib"):
    """Makes ops.so of ops.bundle."""
    cli.run("export", "ops.bundle", "--abi", "tvm-ffi", "--host", host, "-o", "ops")
    include = Path(importlib.util.find_spec("tvm_ffi").origin).with_name("include")
    flags = ["-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", "-Iops", "-isystem", include]
    libraries = ["ops/libops.a", runtime / "libcubinet_runtime.a", "-lm"]
    cli.launch(
        f"{host}-gcc", *flags, "ops/ops_tvm_ffi.c", *libraries, "-o", "ops.so", LD_LIBRARY_PATH=""
    )


def numbered_kernels(count):
    """A manifest of k0, k1, ... for sm_90, whose source is NUMBERED in k.cu."""
    return f"""targets = ["sm_90"]
[[kernel]]
id = "k{{n}}"
source = "k.cu"
defines = {{ N = "{{n}}" }}
matrix = {{ n = {list(range(count))} }}
"""


NUMBERED = store_kernel("N")
