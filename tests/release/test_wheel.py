"""The wheels, and all that the server needs from the libraries which are linked into it."""

import http.server
import os
import re
import shutil
import ssl
import subprocess
import sys
import threading
import zipfile

import pytest

from beside_nvcc import KERNEL, NVCC, masked
from fleet import make_certificate
from harness import BIN, EXAMPLES, ROOT, store_kernel, toolchain_folder, wait_until
from systems import BUILD, package

pytestmark = pytest.mark.timeout(1800)

TOOLS = BUILD / "release-python"
INSTANCE = "--name=rms_norm<float, 128, 1024>"


@pytest.mark.parametrize("processor", ["x86_64", "aarch64"])
def test_it_is_small_and_needs_only_glibc(cli, processor):
    wheel = package(".whl", processor)
    assert wheel.stat().st_size < 50e6
    said = cli.launch(sys.executable, "-m", "auditwheel", "show", wheel, PYTHONPATH=str(TOOLS))
    minor = re.search(rf'platform tag: "manylinux_2_(\d+)_{processor}"', " ".join(said.split()))
    assert int(minor[1]) <= 28
    with zipfile.ZipFile(wheel) as archive:
        assert any(name.endswith("licenses/librocksdb-dev.txt") for name in archive.namelist())
        for name in archive.namelist():
            if archive.read(name).startswith(b"\x7fELF"):
                dynamic = cli.launch("readelf", "-d", archive.extract(name, cli.folder))
                needed = set(re.findall(r"NEEDED.*\[(?:lib)?(\w+)", dynamic))
                assert needed <= {"c", "dl", "ld", "m", "pthread", "rt"}, name
                assert "PATH" not in dynamic, name


@pytest.mark.parametrize("version", ["3.10", "3.11", "3.12"])
def test_it_installs_and_compiles(new_cli, tmp_path, version):
    cli = new_cli(CUBINET_TOOLCHAIN_DIR=str(toolchain_folder("cuda-13.0").parent))
    cli.launch(BUILD / f"python{version}" / "bin" / "python", "-m", "venv", tmp_path / "venv")
    programs = tmp_path / "venv" / "bin"
    cli.launch(programs / "pip", "install", "-q", "--no-index", package(".whl"))
    cli.launch(programs / "cubinet", "compile", EXAMPLES / "rms_norm.cu", "-tsm_90", INSTANCE)
    script = "import cubinet, sys; cubinet.compile(sys.argv[1], targets='sm_90')"
    cli.launch(programs / "python", "-c", script, EXAMPLES / "softplus.mlir")
    cli.write("k.cu", KERNEL)
    cli.launch(programs / "cubinet", NVCC, "-c", "k.cu", "-o", "ours.o", CUBINET_STRICT="1")
    cli.launch(NVCC, "-c", "k.cu", "-o", "theirs.o")
    assert masked(cli.read("ours.o")) == masked(cli.read("theirs.o"))


def test_the_first_compile_under_uv_with_no_compiler(new_cli, development_server, tmp_path):
    programs = tmp_path / "venv" / "bin"
    cli = new_cli(XDG_DATA_HOME=str(tmp_path / "data"))
    uv = TOOLS / "bin" / "uv"
    cli.launch(uv, "venv", "--python", BUILD / "python3.12" / "bin" / "python", programs.parent)
    cli.launch(uv, "pip", "install", "--python", programs / "python", "--no-index", package(".whl"))
    command = [programs / "cubinet", "compile", EXAMPLES / "rms_norm.cu", "-tsm_90", INSTANCE]
    said = cli.launch(*command, "--frontend=nvcc", "-o", "k.cubin", PATH=str(uv.parent))
    assert "installing the toolchain cuda-13.0" in said
    assert "Fetching gcc_impl" in said
    reference = new_cli(development_server)
    reference.run(*command[1:], "--frontend=nvcc", "-o", "k.cubin")
    assert cli.read("k.cubin") == reference.read("k.cubin")
    assert not list(programs.parent.rglob("pip"))
    shutil.rmtree(tmp_path / "data")


def test_the_tests_of_s3_tls_metrics_and_the_sandboxes_pass(installed, tmp_path):
    prefix = shutil.copytree(installed, tmp_path / "prefix", symlinks=True)
    shutil.copy(BIN / "without_syscalls", prefix / "bin")
    (prefix / "share/cubinet/toolchains").symlink_to(toolchain_folder("cuda-13.0").parent)
    files = [f"tests/e2e/test_{name}.py" for name in ["access", "fleet", "operations", "sandbox"]]
    command = [sys.executable, "-m", "pytest", "-n2", "--dist=loadfile", *files]
    env = os.environ | {"CUBINET_TEST_BIN": str(prefix / "bin"), "CI": "true"}
    subprocess.run(command, cwd=ROOT, env=env, check=True)


def test_a_bucket_over_https(installed, new_server, new_cli, tmp_path):
    written = []

    class Bucket(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(404)

        do_HEAD = do_GET

        def do_PUT(self):
            written.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()

    make_certificate(tmp_path)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "tls.crt", tmp_path / "tls.key")
    (tmp_path / "key").write_text("7" * 64)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Bucket) as bucket:
        bucket.socket = context.wrap_socket(bucket.socket, server_side=True)
        threading.Thread(target=bucket.serve_forever, daemon=True).start()
        env = {"AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b", "no_proxy": "*"}
        env["AWS_ENDPOINT_URL"] = f"https://127.0.0.1:{bucket.server_port}"
        env["CUBINET_TOOLCHAIN_DIR"] = str(toolchain_folder("cuda-13.0").parent)

        def compile_with(authorities):
            options = ["--bucket=s3://b", "--bucket-key-file", tmp_path / "key"]
            program = installed / "bin" / "cubinetd"
            server = new_server(*options, program=program, env=env | {"AWS_CA_BUNDLE": authorities})
            cli = new_cli(server)
            cli.compile(cli.write("k.cu", store_kernel(1)))
            return server

        distrustful = compile_with("")
        wait_until(lambda: "certificate" in " ".join(distrustful.stats()["problems"]))
        assert not written
        compile_with(str(tmp_path / "ca.crt"))
        wait_until(lambda: written)
        bucket.shutdown()


def test_the_guides_workflow_passes_actionlint(cli):
    guide = (ROOT / "docs" / "guides" / "github-actions.md").read_text()
    (workflow,) = re.findall(r"```yaml\n(.*?)```", guide, re.DOTALL)
    actionlint = BUILD / "release-tools" / "bin" / "actionlint"
    cli.launch(actionlint, cli.write("wheels.yml", workflow))
    cli.launch(actionlint, cli.write("bad.yml", workflow.replace("runs-on", "run-on")), status=1)
