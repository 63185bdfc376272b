"""The headers of CUDA's libraries and of the system, and toolchains from before they had them."""

import hashlib
import io
import json
import random
import re
import shutil
import subprocess
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness import BIN, NUMBERED, ROOT, numbered_kernels, toolchain_folder

LOCKS = ROOT / "deploy" / "toolchains"
HOST = "x86_64-linux-gnu"
WHEEL = "libraries-1.0-py3-none-any.whl"
LIBRARY_BYTES = 8 << 20

LIBRARIES = """
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_profiler_api.h>
#include <cufft.h>
#include <curand.h>
#include <cusolverDn.h>
#include <cusparse.h>
#include <nvtx3/nvToolsExt.h>
__global__ void k(cufftComplex* p) { p->x = CUBLAS_OP_T; }
"""
RANDOM = """
#include <curand_kernel.h>
__global__ void k(float* p) {
  curandStatePhilox4_32_10_t state;
  curand_init(1, threadIdx.x, 0, &state);
  *p = curand_uniform(&state);
}
"""


def digest_in(lock):
    return re.search(r'digest(?:.x86_64)? = "(\w+)"', (LOCKS / f"{lock}.lock").read_text())[1]


def digests(admin):
    return {each["name"]: each["digest"] for each in admin.json("toolchain", "list")["toolchains"]}


def borrow(name, folder):
    """A shipped toolchain without its companions, and without copying its files."""
    folder.mkdir(parents=True)
    for file in ["toolchain.json", "requirements.txt"]:
        shutil.copy(toolchain_folder(name) / file, folder)
    (folder / "wheels").symlink_to(toolchain_folder(name) / "wheels")


def library_wheel(**changed):
    """One wheel with all the libraries' headers of cuda-13.0, and a large library."""
    folder = toolchain_folder("cuda-13.0")
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as wheel:
        for path in (folder / "library_headers.txt").read_text().split():
            text = changed.get(path.rpartition("/")[2]) or (folder / "wheels" / path).read_bytes()
            wheel.writestr(path, text, zipfile.ZIP_DEFLATED, 1)
        wheel.writestr("nvidia/cu13/include/../../../../../outside.h", "")
        wheel.writestr("nvidia/cu13/lib/large.so", random.Random(1).randbytes(LIBRARY_BYTES))
        metadata = "Metadata-Version: 2.1\nName: libraries\nVersion: 1.0\n"
        wheel.writestr("libraries-1.0.dist-info/METADATA", metadata)
        wheel.writestr("libraries-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\n")
    return content.getvalue()


class IndexHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        index = self.server
        asked = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if not self.path.endswith(WHEEL):
            page = f'<a href="/{WHEEL}#sha256={index.sha256}">{WHEEL}</a>'
            self.answer(200, page.encode(), {"Content-Type": "text/html"})
        elif asked and index.has_ranges:
            first, last = map(int, asked.groups())
            place = {"Content-Range": f"bytes {first}-{last}/{len(index.wheel)}"}
            self.answer(206, index.wheel[first : last + 1], place)
        else:
            # Who asked for a range hangs up on this answer.
            self.answer(200, b"" if asked else index.wheel, {})

    def answer(self, status, body, headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.server.sent += len(body)
        self.wfile.write(body)


@pytest.fixture
def index():
    with ThreadingHTTPServer(("127.0.0.1", 0), IndexHandler) as server:
        server.wheel = library_wheel()
        server.sha256 = hashlib.sha256(server.wheel).hexdigest()
        server.has_ranges = True
        server.sent = 0
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.fixture
def admin(new_cli, index, tmp_path):
    """Has cuda-13.0 as Cubinet 0.1.0 left it, and new.lock, which gives today's from `index`."""
    folder = tmp_path / "toolchains" / "cuda-13.0"
    borrow("cuda-13.0-r1", folder)
    record = json.loads((folder / "toolchain.json").read_text())
    record["targets"] = [target for target in record["targets"] if target != "sm_75"]
    (folder / "toolchain.json").write_text(json.dumps(record))

    admin = new_cli(CUBINET_TOOLCHAIN_DIR=str(folder.parent))
    admin.env = {name: value for name, value in admin.env.items() if not name.startswith("PIP_")}
    settings = f"[global]\nindex-url = http://127.0.0.1:{index.server_port}/simple\n"
    settings += "extra-index-url =\nfind-links =\nno-cache-dir = true\n"
    admin.env["PIP_CONFIG_FILE"] = str(admin.write("pip.conf", settings))
    wheels = (LOCKS / "cuda-13.0.lock").read_text().partition("[[headers]]")[0]
    headers = '[[headers]]\nname = "libraries"\nversion = "1.0"\n'
    headers += "".join(f'sha256.{each} = "{index.sha256}"\n' for each in ["x86_64", "aarch64"])
    admin.write("new.lock", wheels + headers)
    yield admin
    shutil.rmtree(folder.parent)


@pytest.mark.parametrize("toolchain", ["cuda-13.0", "cuda-13.5"])
def test_the_libraries_need_no_include_folder(cli, toolchain):
    cli.compile(cli.write("k.cu", LIBRARIES), "--toolchain", toolchain, "--frontend", "nvcc")


@pytest.mark.parametrize("toolchain", ["cuda-12.9", "cuda-13.0", "cuda-13.5"])
def test_nvrtc_has_them_too(cli, toolchain):
    source = cli.write("k.cu", RANDOM)
    # One of Philox's multipliers.
    assert "-766435501" in cli.text(source, "ptx", "--toolchain", toolchain, "--frontend", "nvrtc")


def test_the_companion_has_all_of_the_systems_headers(cli):
    if not shutil.which("dpkg"):
        pytest.skip("it asks dpkg which those are")
    files = subprocess.check_output(["dpkg", "-L", "libc6-dev", "linux-libc-dev"], text=True)
    names = re.findall(rf"^/usr/include/(?:{HOST}/)?(?!finclude)(.*\.h)$", files, re.MULTILINE)
    assert len(names) > 1000
    names += ["omp.h", "immintrin.h", "cpuid.h", "cxxabi.h", "filesystem"]
    source = "".join(f"#if !__has_include(<{name}>)\n#error {name}\n#endif\n" for name in names)
    # GCC predefines `linux`, which would be replaced in those names.
    cli.compile(cli.write("k.cu", "#undef linux\n" + source + NUMBERED), "-DN=1", "--frontend=nvcc")


def test_an_earlier_toolchain_gains_the_headers_and_its_locks_hold(admin, index):
    admin.run("toolchain", "add", "cuda-13.0-r1", "--name=cuda-13.0", "--host-compiler=g++")
    before = digests(admin)
    admin.write("k.cu", NUMBERED)
    options = ["-t", "75", "--toolchain", "cuda-13.0"]
    manifest = numbered_kernels(1) + 'options = { frontend = "nvcc" }'
    admin.build(manifest, "--lock", *options)
    admin.write("libraries.cu", "#include <sys/timerfd.h>" + LIBRARIES)
    assert "timerfd.h" in admin.refuse("libraries.cu", "--frontend=nvcc")

    said = admin.run("toolchain", "add", "new.lock", "--host-compiler=g++").stdout
    assert "stays as cuda-13.0-r1\n" in said
    assert index.sent < LIBRARY_BYTES / 4
    assert not list(admin.folder.parent.glob("**/outside.h"))
    after = digests(admin)
    assert after["cuda-13.0"] == digest_in("cuda-13.0")
    assert after["cuda-13.0-r1"] == before["cuda-13.0"]
    assert after[f"cuda-13.0-r1+{HOST}"] == before[f"cuda-13.0+{HOST}"]
    admin.compile("libraries.cu", "--frontend=nvcc")
    admin.run("toolchain", "add", "new.lock", "--host-compiler=g++")
    assert digests(admin) == after

    # Each stands alone.
    admin.run("toolchain", "remove", "cuda-13.0")
    admin.run("toolchain", "verify")
    admin.build(manifest, "--locked", *options)


def test_a_companion_keeps_its_compiler_and_an_only_toolchain_stays_the_default(admin):
    folder = admin.folder.parent / "toolchains"
    (folder / "cuda-13.0").rename(folder / "mine")
    admin.run("toolchain", "add", "cuda-13.0-r1", "--name=mine", "--host-compiler=g++")
    admin.run("toolchain", "add", "new.lock", "--name=mine", "--host-compiler=none")
    result = admin.compile(admin.write("k.cu", LIBRARIES), "--frontend=nvcc")
    assert result["toolchain"]["name"] == f"mine+{HOST}"


def test_the_companion_of_another_toolchain_of_that_name_does_not_count(
    new_server, new_cli, tmp_path
):
    borrow("cuda-13.5", tmp_path / "first" / "cuda-13.0")
    later = toolchain_folder("cuda-13.0").parent
    cli = new_cli(new_server("--toolchain-dir", tmp_path / "first", "--toolchain-dir", later))
    assert "cuda-13.0 has no host compiler" in cli.refuse(cli.write("k.cu", LIBRARIES))


def test_an_old_lock_file_says_how_to_get_its_toolchain(admin):
    admin.write("k.cu", NUMBERED)
    manifest = numbered_kernels(1)
    admin.build(manifest, "--lock")
    admin.run("toolchain", "add", "new.lock", "--host-compiler=none")
    admin.run("toolchain", "remove", "cuda-13.0-r1")
    admin.run("stop")
    shutil.rmtree(admin.cache)
    refusal = admin.run("build", "k.toml", "--locked", status=1).stderr
    command = re.search(r"run `cubinet (.*?)`", refusal)[1]
    assert command == "toolchain add cuda-13.0-r1"
    admin.run(*command.split(), "--host-compiler=none", CUBINET_OFFLINE="1")
    admin.build(manifest, "--locked")


def test_an_index_without_ranges(admin, index):
    index.has_ranges = False
    said = admin.run("toolchain", "add", "new.lock", "--host-compiler=none").stderr
    assert "takes the whole wheel" in said
    assert digests(admin)["cuda-13.0"] == digest_in("cuda-13.0")


def test_other_headers_than_the_locks_are_refused(admin, index):
    index.wheel = library_wheel(**{"curand.h": "#define curand_uniform(state) 0"})
    assert "but its digest says" in admin.run("toolchain", "add", "new.lock", status=1).stderr
    assert digests(admin) == {"cuda-13.0": digest_in("cuda-13.0-r1")}


def test_a_local_folder_gains_headers(admin, index, tmp_path):
    packages = tmp_path / "toolchains" / ".site-packages"
    shutil.copytree(toolchain_folder("cuda-13.0-r1") / "wheels", packages)
    add = ["toolchain", "add", packages, "--name=pip", "--host-compiler=g++"]
    admin.run(*add, "--host-headers=common")
    first = digests(admin)
    admin.run(*add)
    assert digests(admin)[f"pip-r1+{HOST}"] == first[f"pip+{HOST}"]

    with zipfile.ZipFile(io.BytesIO(index.wheel)) as wheel:
        wheel.extractall(packages, [name for name in wheel.namelist() if ".." not in name])
    admin.run(*add)
    assert digests(admin)["pip"] == digest_in("cuda-13.0")
    assert set(first.values()) <= set(digests(admin).values())
    admin.compile(admin.write("k.cu", LIBRARIES), "--toolchain=pip", "--frontend=nvcc")


def test_dev_completes_a_toolchain(new_cli, tmp_path):
    """In a checkout that has nothing left to build."""
    checkout = new_cli(CUBINET_TOOLCHAIN_DIR=str(tmp_path / "toolchains"))
    borrow("cuda-13.0", tmp_path / "toolchains" / "cuda-13.0")
    shutil.copy(ROOT / "dev", checkout.folder)
    shutil.copytree(LOCKS, checkout.folder / "deploy" / "toolchains")
    checkout.write("build/CMakeCache.txt", "")
    checkout.write("build/cmake_install.cmake", "")
    checkout.write("build/build.ninja", "build cubinet cubinetd: phony\n")
    (checkout.folder / "build" / "bin").symlink_to(BIN)

    assert f"cuda-13.0+{HOST} is ready" in checkout.launch("./dev", "run", "--version")
    assert checkout.launch("./dev", "run", "--version") == checkout.run("--version").stdout
    later = tmp_path / "later" / "aarch64-linux-gnu-g++"
    later.parent.mkdir()
    later.symlink_to(shutil.which(later.name))
    path = f"{later.parent}:{checkout.env['PATH']}"
    assert "+aarch64-linux-gnu is ready" in checkout.launch("./dev", "run", "--version", PATH=path)
