"""The tarballs and Debian packages, unpacked away from the checkout."""

import subprocess
from pathlib import Path

import pytest

from harness import BIN, ROOT, Server, children_of, toolchain_folder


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
    toolchains = {"CUBINET_TOOLCHAIN_DIR": str(toolchain_folder("cuda-13.0").parent)}
    server = Server(tmp_path / "server", program=prefix / "bin" / "cubinetd", env=toolchains)
    try:
        cli = new_cli(server)
        for source in ["saxpy.cu", "softplus.mlir"]:
            cli.launch(prefix / "bin" / "cubinet", "compile", ROOT / "examples" / source, "-t90")
        workers = [Path(f"/proc/{pid}/exe").resolve() for pid in children_of(server.process.pid)]
        assert {worker.parent for worker in workers} == {prefix / "bin"}
    finally:
        server.stop()


def test_the_client_alone(packages, tmp_path, cli):
    prefix = unpacked(packages, "cubinet-client_*.deb", tmp_path / "prefix")
    assert [path.name for path in (prefix / "bin").iterdir()] == ["cubinet"]
    needs = cli.launch("dpkg-deb", "-f", *packages.glob("cubinet-client_*.deb"), "Depends")
    assert "libc6" in needs
    assert "rocksdb" not in needs
    search = {"PKG_CONFIG_PATH": str(prefix / "lib" / "pkgconfig")}
    flags = cli.launch("pkg-config", "--cflags", "--libs", "cubinet-runtime", **search).split()
    cli.launch("cc", ROOT / "examples" / "launch_from_bundle.c", *flags)


@pytest.mark.parametrize(
    ("words", "expected"),
    [("comp", "compile"), ("compile k.cu --fast", "--fast-math"), ("toolchain ad", "add")],
)
def test_completion(cli, words, expected):
    script = f"""source "$0"; COMP_WORDS=("$1" {words}); COMP_CWORD={len(words.split())}
        _cubinet; echo "${{COMPREPLY[@]}}" """
    completion = ROOT / "deploy" / "completion.bash"
    assert cli.launch("bash", "-c", script, completion, BIN / "cubinet").split() == [expected]
