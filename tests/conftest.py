import itertools

import pytest

pytest.register_assert_rewrite("harness")

from harness import Cli, Server  # noqa: E402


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
