"""A compile sees its request and its toolchain, in the same way under every sandbox."""

import http.client
import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from harness import BIN, CASES, busy_process, slow_source, store_kernel, toolchain_folder

# Runs a program for which the named system calls fail, as they do in a strict container.
WITHOUT = BIN / "without_syscalls"
NO_NAMESPACES = [WITHOUT, "unshare"]
NO_LANDLOCK = [WITHOUT, "landlock_create_ruleset"]


@pytest.mark.parametrize("mode", ["landlock", "namespaces", "unconfined"])
def test_a_servers_file_cannot_be_included(new_server, new_cli, tmp_path, mode):
    secret = tmp_path / "secret.h"
    secret.write_text("#define VALUE 12345\n")
    cli = new_cli(new_server("--sandbox", mode))
    # The macro keeps the client from finding the file on its side.
    hide = "#define TEXT(x) #x\n"
    for path in [
        secret,
        f"../../../../../../..{secret}",
        f"/cubinet/cuda/include/../../..{secret}",
    ]:
        cli.write("k.cu", f"{hide}#include TEXT({path})\n" + store_kernel("VALUE"))
        # The second is the client's answer when the server says that it found no such file.
        assert re.search("No such file or directory|lies above the folders", cli.refuse("k.cu"))
    cli.write("k.cu", f'#if __has_include("{secret}")\n#error seen\n#endif\n' + store_kernel(1))
    cli.compile("k.cu")


def compile_with_line_info(cli, visible_file):
    ptx = ".version 8.0\n.target sm_80\n.address_size 64\n"
    ptx += f'.file 1 "{visible_file}"\n.visible .entry k() {{ .loc 1 1 1\n ret; }}\n'
    sources = [CASES / "private_names.cu", CASES / "softplus.mlir", cli.write("k.ptx", ptx)]
    digests = [cli.compile(s, "--lineinfo", target="80,90a")["digest"] for s in sources]
    cli.compile(CASES / "private_names.cu", "--lineinfo", "-o", "k.ltoir")
    return [*digests, cli.json("link", "k.ltoir", "-t80", "--lineinfo", "--emit=sass")["digest"]]


def test_either_mechanism_alone_gives_the_same_bytes(new_server, new_cli, tmp_path):
    seen = tmp_path / "model.py"
    results = {}
    for prefix in [NO_NAMESPACES, NO_LANDLOCK]:
        # ptxas would record this file's size and time, if it could see it.
        seen.write_text(str(prefix))
        server = new_server(prefix=prefix)
        results[server.stats()["sandbox"]] = compile_with_line_info(new_cli(server), seen)
    assert results["landlock"] == results["namespaces"]


@pytest.mark.skipif(os.geteuid() != 0, reason="the other tests already run without privileges")
def test_an_unprivileged_user_without_namespaces(cli, new_server, new_cli):
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        home.chmod(0o777)
        (home / "bin").mkdir()
        for program in ["cubinetd", "cubinet-worker-nvidia", "cubinet-worker-llvm"]:
            shutil.copy(BIN / program, home / "bin")
        for toolchain in ["cuda-13.0", "cuda-13.0+x86_64-linux-gnu"]:
            shutil.copytree(toolchain_folder(toolchain), home / "toolchains" / toolchain)
        nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
        server = new_server(
            "--toolchain-dir",
            home / "toolchains",
            folder=home,
            prefix=NO_NAMESPACES + nobody,
            program=home / "bin" / "cubinetd",
        )
        assert server.stats()["sandbox"] == "landlock"
        assert compile_with_line_info(new_cli(server), name) == compile_with_line_info(cli, name)
        server.stop()


def test_without_either_it_refuses_unless_told(new_server, new_cli):
    neither = NO_NAMESPACES + NO_LANDLOCK
    cli = new_cli(new_server(prefix=neither))
    assert "--sandbox unconfined" in cli.refuse(CASES / "saxpy.cu", status=3)
    assert "--sandbox unconfined" in cli.run("doctor", status=1).stdout
    new_cli(new_server("--sandbox", "unconfined", prefix=neither)).compile(CASES / "saxpy.cu")


@pytest.mark.parametrize("has_toolchain", [True, False])
@pytest.mark.parametrize("has_sandbox", [True, False])
def test_it_is_ready_only_with_a_sandbox(
    new_server, new_cli, stock_client, tmp_path, has_sandbox, has_toolchain
):
    options = [] if has_toolchain else ["--toolchain-dir", tmp_path]
    prefix = [] if has_sandbox else NO_NAMESPACES + NO_LANDLOCK
    server = new_server("--metrics=127.0.0.1:0", *options, prefix=prefix)
    health = health_pb2_grpc.HealthStub(stock_client(server.address).channel)
    answer = health.Check(health_pb2.HealthCheckRequest())
    assert answer.status == (answer.SERVING if has_sandbox else answer.NOT_SERVING)

    page = http.client.HTTPConnection(re.search(r"at http://(\S+)/met", server.log.read_text())[1])
    page.request("GET", "/ready")
    assert page.getresponse().status == (200 if has_sandbox else 503)
    if not has_sandbox:
        assert "container's seccomp profile" in new_cli(server).run("doctor", status=1).stdout


def test_compilers_run_at_the_nice_value_given(new_server, new_cli):
    server = new_server("--job-nice", "7")
    cli = new_cli(server)
    compiling = cli.start("compile", cli.write("k.cu", slow_source(30)), "-t80")
    assert os.getpriority(os.PRIO_PROCESS, busy_process(server)) == max(7, os.nice(0))
    compiling.kill()
