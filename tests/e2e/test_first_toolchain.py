"""With no toolchain, the first compile installs one, from the index that the user has chosen."""

import http.server
import json
import shutil
import sys
import threading

import pytest

from harness import CASES, toolchain_folder

SAXPY = CASES / "saxpy.cu"


@pytest.fixture
def newcomer(new_cli, tmp_path):
    yield new_cli(CUBINET_TOOLCHAIN_DIR=str(tmp_path / "toolchains"))
    shutil.rmtree(tmp_path / "toolchains", ignore_errors=True)


@pytest.fixture
def empty_index():
    """Its `asked` has the paths of all requests."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            index.asked.append(self.path)
            self.send_error(404)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as index:
        index.asked = []
        index.url = f"http://127.0.0.1:{index.server_port}/mine"
        threading.Thread(target=index.serve_forever, daemon=True).start()
        yield index
        index.shutdown()


@pytest.mark.timeout(900)
def test_two_first_compiles_at_once_install_it_once(newcomer, cli):
    assert "the first compile installs" in newcomer.run("doctor").stdout
    compiles = [newcomer.start("compile", SAXPY, "-t80", "--json") for _ in range(2)]
    outputs = [process.communicate() for process in compiles]
    assert sum("installing the toolchain cuda-13.0" in err for _, err in outputs) == 1, outputs
    assert {json.loads(out)["digest"] for out, _ in outputs} == {cli.compile(SAXPY)["digest"]}
    assert newcomer.run("compile", SAXPY, "-t90", "--frontend=nvcc").stderr == ""


def test_nothing_is_downloaded_offline_or_for_another_toolchain(newcomer, empty_index):
    newcomer.env["PIP_INDEX_URL"] = empty_index.url
    newcomer.refuse(SAXPY, status=3, CUBINET_OFFLINE="1")
    newcomer.refuse(SAXPY, "--toolchain=cuda-12.9", status=3)
    assert empty_index.asked == []
    assert "could not download the wheels of cuda-13.0" in newcomer.refuse(SAXPY, status=3)
    assert empty_index.asked[0].startswith("/mine/nvidia-")
    assert newcomer.json("toolchain", "list") == {"toolchains": []}


def test_an_environment_without_pip_follows_uvs_settings(newcomer, empty_index, tmp_path):
    newcomer.launch(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    env = {"PATH": str(tmp_path / "venv" / "bin"), "UV_DEFAULT_INDEX": empty_index.url}
    newcomer.refuse(SAXPY, status=3, **env)
    assert empty_index.asked[0].startswith("/mine/nvidia-")


def test_the_pinned_compiler_is_refused_where_cuda_would_refuse_it(newcomer, tmp_path):
    (tmp_path / "toolchains").mkdir()
    (tmp_path / "toolchains" / "cuda-12.9").symlink_to(toolchain_folder("cuda-12.9"))
    add = ["toolchain", "add", "cuda-12.9", "--host-compiler=gcc-15.2"]
    assert "too new for CUDA 12.9" in newcomer.run(*add, status=1).stderr
