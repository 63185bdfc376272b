"""The tarballs and Debian packages, unpacked away from the checkout."""

import subprocess
from pathlib import Path

import pytest

from harness import BIN, CASES, ROOT, Server, children_of, repository_copy, toolchain_folder

SAXPY = ROOT / "examples" / "saxpy.cu"
TOOLCHAINS = {"CUBINET_TOOLCHAIN_DIR": str(toolchain_folder("cuda-13.0").parent)}
# Runs a command to which the build folder is empty.
HIDE = 'mount -t tmpfs none "$0" && exec "$@"'
WITHOUT_BUILD = ["unshare", "--map-root-user", "--mount", "sh", "-c", HIDE, BIN.parent]

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    subprocess.run([ROOT / "tools" / "package", BIN.parent, folder], check=True)
    return folder


def unpacked(packages, pattern, folder):
    folder.mkdir()
    (package,) = packages.glob(pattern)
    if package.suffix == ".deb":
        subprocess.run(["dpkg-deb", "-x", package, folder], check=True)
    else:
        subprocess.run(["tar", "-xf", package, "-C", folder], check=True)
    return next(folder.iterdir())


@pytest.mark.parametrize("pattern", ["cubinet_*.deb", "cubinet-0*.tar.gz"])
def test_it_compiles_with_its_own_programs(packages, tmp_path, new_cli, pattern):
    prefix = unpacked(packages, pattern, tmp_path / "my prefix")
    program = prefix / "bin" / "cubinetd"
    server = Server(tmp_path / "server", program=program, env=TOOLCHAINS, prefix=WITHOUT_BUILD)
    try:
        cli = new_cli(server)
        for source in ["saxpy.cu", "softplus.mlir"]:
            cli.launch(
                *WITHOUT_BUILD,
                prefix / "bin" / "cubinet",
                "compile",
                ROOT / "examples" / source,
                "-t90",
            )
        workers = [Path(f"/proc/{pid}/exe").resolve() for pid in children_of(server.process.pid)]
        assert {worker.parent for worker in workers} == {prefix / "bin"}
    finally:
        server.stop()


def test_the_libraries_through_find_package_and_pkg_config(packages, tmp_path, cli, new_cli):
    prefix = unpacked(packages, "cubinet-0*.tar.gz", tmp_path / "prefix")
    digest = cli.compile(SAXPY)["digest"]
    user = new_cli(PKG_CONFIG_PATH=str(prefix / "lib" / "pkgconfig"), **TOOLCHAINS)
    user.launch("cmake", "-GNinja", CASES / "consumer", f"-DCMAKE_PREFIX_PATH={prefix}")
    user.launch("ninja", "-j2")
    for program in ["client", "client_shared", "compiler", "compiler_shared"]:
        assert user.launch(*WITHOUT_BUILD, f"./{program}", SAXPY) == digest

    for library in ["client", "compiler"]:
        version = user.launch("pkg-config", "--modversion", f"cubinet-{library}").strip()
        needed = user.launch("readelf", "-d", f"{library}_shared")
        assert f"[libcubinet_{library}.so.{version}]" in needed
        object_ = f"CMakeFiles/{library}.dir/{library}.cc.o"
        flags = user.launch("pkg-config", "--libs", f"cubinet-{library}").split()
        user.launch("c++", object_, *flags, f"-Wl,-rpath,{prefix}/lib")
        assert user.launch(*WITHOUT_BUILD, "./a.out", SAXPY) == digest
        flags = user.launch("pkg-config", "--libs", "--static", f"cubinet-{library}").split()
        flags[flags.index(f"-lcubinet_{library}")] = f"-l:libcubinet_{library}.a"
        user.launch("c++", object_, *flags, "-o", prefix / "bin" / "app")
        assert user.launch(*WITHOUT_BUILD, prefix / "bin" / "app", SAXPY) == digest


@pytest.mark.timeout(1200)
def test_a_project_that_fetches_it(tmp_path, cli, new_cli):
    user = new_cli(**TOOLCHAINS)
    url = repository_copy(tmp_path / "repository")
    user.launch("cmake", "-GNinja", CASES / "consumer", f"-DREPOSITORY={url}")
    user.launch("ninja", "-j2", "compiler")
    assert user.launch(*WITHOUT_BUILD, "./compiler", SAXPY) == cli.compile(SAXPY)["digest"]


def test_the_client_alone(packages, tmp_path, cli):
    prefix = unpacked(packages, "cubinet-client_*.deb", tmp_path / "prefix")
    assert [path.name for path in (prefix / "bin").iterdir()] == ["cubinet"]
    needs = cli.launch("dpkg-deb", "-f", *packages.glob("cubinet-client_*.deb"), "Depends")
    assert "libc6" in needs
    assert "rocksdb" not in needs
    search = {"PKG_CONFIG_PATH": str(prefix / "lib" / "pkgconfig")}
    flags = cli.launch("pkg-config", "--cflags", "--libs", "cubinet-runtime", **search).split()
    cli.launch("cc", ROOT / "examples" / "launch_from_bundle.c", *flags)
