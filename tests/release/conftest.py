import pytest

from harness import Server
from systems import pinned_toolchains, unpack_tarball


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    return unpack_tarball(tmp_path_factory.mktemp("installed"))


@pytest.fixture(scope="session")
def toolchains():
    return pinned_toolchains()


@pytest.fixture(scope="session")
def development_server(tmp_path_factory, toolchains):
    """What the others are compared with."""
    server = Server(tmp_path_factory.mktemp("development"), "--toolchain-dir", toolchains)
    yield server
    server.stop()
