import importlib
import itertools
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

pytest.register_assert_rewrite("beside_nvcc", "harness")

from beside_nvcc import NVCC, Build  # noqa: E402
from fleet import WEED, WITHOUT_AWS, Fleet  # noqa: E402
from harness import ROOT, Cli, Server  # noqa: E402
from mock_web import MockS3  # noqa: E402

# No test may use this machine's own AWS account, or reach a cloud's metadata address.
for inherited in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[inherited]
os.environ |= WITHOUT_AWS


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("server"))
    yield server
    server.stop()


@pytest.fixture
def cli(tmp_path, shared_server):
    return Cli(tmp_path / "work", shared_server)


@pytest.fixture
def new_server(tmp_path):
    """Starts a server with an empty cache."""
    servers = []

    def start(*arguments, folder=None, **settings):
        servers.append(Server(folder or tmp_path / f"server{len(servers)}", *arguments, **settings))
        return servers[-1]

    yield start
    for server in servers:
        server.process.kill()
        server.process.wait()


@pytest.fixture
def new_cli(tmp_path):
    """Makes a client with an empty cache; without a server it uses a per-user one."""
    numbers = itertools.count()
    clients = []

    def make(server=None, folder=None, **env):
        clients.append(Cli(folder or tmp_path / f"client{next(numbers)}", server, **env))
        return clients[-1]

    yield make
    for client in clients:
        if "CUBINET_SERVER" not in client.env:
            client.run("stop")


@pytest.fixture(scope="session")
def nvcc_server(tmp_path_factory):
    """A shared server that may run the reference nvcc, with both host compilers."""
    folder = tmp_path_factory.mktemp("nvcc-server")
    server = Server(folder)
    hosts = ["--host-compiler=gcc", "--host-compiler=aarch64-linux-gnu-g++"]
    Cli(folder / "operator", server).run("toolchain", "push", NVCC, *hosts)
    yield server
    server.stop()


@pytest.fixture
def new_build(tmp_path, nvcc_server):
    """Makes a machine with an empty cache and an empty folder of sources."""
    numbers = itertools.count()
    return lambda server=nvcc_server, **env: Build(
        tmp_path / f"machine{next(numbers)}", server, **env
    )


@pytest.fixture
def build(new_build):
    return new_build()


@pytest.fixture(scope="session")
def stock_client(tmp_path_factory):
    """Connects a grpcio client that is generated from the proto."""
    grpc = importlib.import_module("grpc")
    out = tmp_path_factory.mktemp("generated")
    protos = [f"cubinet/v1/{name}.proto" for name in ["types", "plan", "service"]]
    flags = ["-I.", f"--python_out={out}", f"--grpc_python_out={out}"]
    command = [sys.executable, "-m", "grpc_tools.protoc", *flags, *protos]
    subprocess.run(command, cwd=ROOT / "proto", check=True)
    importlib.import_module("cubinet").__path__.append(str(out / "cubinet"))
    modules = ["types_pb2", "service_pb2", "service_pb2_grpc"]
    types, service, stubs = (importlib.import_module(f"cubinet.v1.{name}") for name in modules)

    def request(source, **fields):
        sources = [types.File(path="k.cu", content=source.encode())]
        fields = {"sources": sources, "targets": ["sm_80"], **fields}
        return service.CompileRequest(request=types.Request(**fields))

    def connect(address):
        channel = grpc.insecure_channel(address, [("grpc.use_local_subchannel_pool", 1)])
        stub = stubs.CubinetStub(channel)
        return SimpleNamespace(
            types=types, service=service, stub=stub, channel=channel, request=request
        )

    return connect


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    if not WEED.exists() and not os.environ.get("CI"):
        pytest.skip("a fleet needs micromamba, to install SeaweedFS")
    fleet = Fleet(tmp_path_factory.mktemp("fleet"))
    try:
        fleet.start()
        yield fleet
    finally:
        fleet.stop()


@pytest.fixture
def s3():
    with MockS3() as mock:
        yield mock


@pytest.fixture
def new_node(s3, new_server, tmp_path):
    """Starts a server on the mock bucket. An AWS_ variable that is given as "" is not set."""
    (tmp_path / "bucket.key").write_text("7" * 64)
    options = ["--bucket=s3://b", "--bucket-key-file", tmp_path / "bucket.key"]
    usual = {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "secret"}
    # Should a test lose the endpoint, its calls for AWS itself end at this proxy, which is closed.
    usual |= {"no_proxy": "127.0.0.1", "https_proxy": "http://127.0.0.1:1"}
    usual["AWS_ENDPOINT_URL_S3"] = s3.url
    return lambda **env: new_server(*options, env=usual | env)
