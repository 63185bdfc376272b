"""TLS, tokens, roles and limits."""

import hashlib
import subprocess

import grpc
import pytest

from fleet import make_certificate
from harness import BIN, NUMBERED, disk_usage, noisy_source, numbered_kernels, store_kernel


@pytest.fixture
def operator(new_cli):
    return new_cli()


def token(operator, name, role, *arguments):
    command = ["token", name, "--access", "access.toml", "--role", role, *arguments]
    return operator.run(*command).stdout.strip()


@pytest.fixture
def guarded(operator, new_server):
    token(operator, "first", "read")
    return new_server("--access", operator.folder / "access.toml", "--backup-dir", operator.folder)


def tls(folder):
    make_certificate(folder)
    return ["--tls-cert", folder / "tls.crt", "--tls-key", folder / "tls.key"]


def refusal(tmp_path, *arguments):
    command = [BIN / "cubinetd", "--data-dir", tmp_path / "refused", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=30, check=False)
    assert done.returncode == 2, done.stderr
    return done.stderr


def test_each_role_does_its_part_and_no_more(operator, guarded, new_cli):
    tokens = {role: token(operator, role + "-job", role) for role in ["read", "compile", "admin"]}
    tokens["publish"] = token(operator, "team", "publish", "--namespace", "team")
    reader, compiler, admin, publisher = (
        new_cli(guarded, CUBINET_TOKEN=value) for value in tokens.values()
    )
    for cli in [reader, compiler, admin, publisher]:
        cli.write("k.cu", NUMBERED)
    assert "CUBINET_TOKEN" in new_cli(guarded).run("stats", status=3).stderr
    assert "needs the role compile" in reader.refuse("k.cu", "-DN=0", target="90", status=3)
    compiler.build(numbered_kernels(1))
    assert reader.compile("k.cu", "-DN=0", target="90")["cache"] == "hit"

    pin = ["pin", compiler.folder / "k.bundle", "--name"]
    assert "role publish" in compiler.run(*pin, "team/v1", status=3).stderr
    assert "namespace other" in publisher.run(*pin, "other/v1", status=3).stderr
    publisher.run(*pin, "team/v1")
    admin.run(*pin, "other/v1")
    compiler.run("pin", "--remove", "team/v1", status=3)
    publisher.run("pin", "--remove", "other/v1", status=3)
    assert len(reader.json("pin", "--list")["releases"]) == 2
    for command in ["scrub", "backup"]:
        assert "role admin" in publisher.run(command, status=3).stderr
        admin.run(command)
    written = guarded.log.read_text() + operator.read("access.toml").decode()
    assert "caller=compile-job" in written
    assert not any(value in written for value in tokens.values())


def test_an_entry_is_written_only_in_a_granted_namespace(operator, guarded, new_cli):
    writer = new_cli(guarded, CUBINET_TOKEN=token(operator, "pr", "compile", "--namespace", "pr"))
    reader = new_cli(guarded, CUBINET_TOKEN=token(operator, "fleet", "read"))
    put = ["entry", "put", "key", writer.write("file", "content"), "--namespace"]
    writer.run(*put, "pr")
    assert "namespace main" in writer.run(*put, "main", status=3).stderr
    reader.run(*put, "pr", status=3)
    assert reader.run("entry", "get", "key", "--namespace", "pr").stdout == "content"


def test_a_reader_stores_nothing(operator, guarded, stock_client):
    api = stock_client(guarded.address)
    compiler, reader = (
        [("authorization", f"Bearer {token(operator, role, role)}")] for role in ["compile", "read"]
    )
    api.stub.Compile(api.request(store_kernel(1)), metadata=compiler)
    unread = api.types.File(path="unread.h", content=b"// smuggled")
    request = api.request(store_kernel(1), headers=[unread])
    assert api.stub.Compile(request, metadata=reader).result.artifact.content
    asked = api.service.FindMissingRequest(digests=[hashlib.sha256(unread.content).hexdigest()])
    assert api.stub.FindMissing(asked, metadata=reader).digests == asked.digests


def test_a_readers_look_up_of_its_own_ptx_stores_nothing(operator, guarded, new_cli):
    reader = new_cli(guarded, CUBINET_TOKEN=token(operator, "reader", "read"))
    ptx = reader.write("k.ptx", noisy_source(1, 40))
    reader.start("compile", ptx, "-t80", "-o", "out.ptx").communicate()
    guarded.stop()
    assert disk_usage(guarded.data / "db") < 40 << 10


def test_no_call_is_open_to_strangers(guarded, stock_client):
    api = stock_client(guarded.address)
    for method in api.service.DESCRIPTOR.services_by_name["Cubinet"].methods:
        call = api.channel.unary_stream(f"/cubinet.v1.Cubinet/{method.name}")
        with pytest.raises(grpc.RpcError) as caught:
            list(call(b"", metadata=[("authorization", "Bearer wrong")]))
        assert caught.value.code() == grpc.StatusCode.UNAUTHENTICATED, method.name


def test_tokens_rotate_without_a_restart(operator, guarded, new_cli):
    old, new = token(operator, "ci", "read"), token(operator, "ci", "read")
    cli = new_cli(guarded, CUBINET_TOKEN_FILE="token")
    cli.write("token", f"\ufeff{old}\r\n")
    cli.run("stats")
    text = operator.read("access.toml").decode()
    text = text.replace(hashlib.sha256(old.encode()).hexdigest(), "0" * 64)
    operator.write("access.toml", "\ufeff" + text.replace("\n", "\r\n"))
    assert "revoked" in cli.run("stats", status=3).stderr
    operator.write("access.toml", text.replace("role", "rôle"))
    assert "access.toml:" in cli.json("stats", CUBINET_TOKEN=new)["problems"][0]
    operator.write("access.toml", "")
    assert "revoked" in cli.run("stats", status=3, CUBINET_TOKEN=new).stderr
    operator.write("access.toml", text + '[[grant]]\nname = "all"\nrole = "read"\nanyone = true')
    assert new_cli(guarded).json("stats")["health"] == "ok"


@pytest.mark.parametrize(
    ("grant", "words"),
    [
        ('role = "read"', "exactly one"),
        ('role = "root"\nanyone = true', "is no role"),
        ('role = "publish"\nanyone = true', "needs namespaces"),
        ('role = "read"\nsha256 = "cubinet_secret"', "digest"),
        ('role = "read"\nanyon = true', "nearest is 'anyone'"),
    ],
)
def test_a_wrong_access_file(tmp_path, grant, words):
    (tmp_path / "a.toml").write_text(f'version = 1\n[[grant]]\nname = "a"\n{grant}')
    message = refusal(tmp_path, "--access", tmp_path / "a.toml")
    assert words in message
    assert "a.toml:2" in message
    assert "cubinet_secret" not in message


def test_a_name_stays_text(operator):
    arguments = ["--access=access.toml", "--role=read"]
    assert "is no name" in operator.run("token", 'a"\nanyone="', *arguments, status=2).stderr


def test_tls(tmp_path, new_server, new_cli):
    server = new_server(*tls(tmp_path / "own"))
    make_certificate(tmp_path / "other")
    cli = new_cli(server, CUBINET_TLS_CA=str(tmp_path / "own" / "ca.crt"))
    assert "https://" in cli.run("stats", status=3).stderr
    cli.env["CUBINET_SERVER"] = f"https://{server.address}"
    assert cli.compile(cli.write("k.cu", store_kernel(1)))["cache"] == "miss"
    wrong = cli.run("stats", status=3, CUBINET_TLS_CA=str(tmp_path / "other" / "ca.crt"))
    assert "CUBINET_TLS_CA" in wrong.stderr
    key = str(tmp_path / "own" / "tls.key")
    other = tmp_path / "other" / "tls.crt"
    assert "is not the key of" in refusal(tmp_path, "--tls-cert", other, "--tls-key", key)
    assert "no CERTIFICATE" in cli.run("stats", status=2, CUBINET_TLS_CA=key).stderr


def test_mutual_tls(tmp_path, operator, new_server, new_cli):
    for name in ["builder", "visitor"]:
        make_certificate(tmp_path / name, name)
    make_certificate(tmp_path / "forger", "builder")
    trusted = b"".join((tmp_path / name / "ca.crt").read_bytes() for name in ["builder", "visitor"])
    grants = 'version = 1\n[[grant]]\nname = "b"\nrole = "read"\ncertificate = "builder"'
    server = new_server(
        *tls(tmp_path / "own"),
        *["--tls-client-ca", operator.write("clients.crt", trusted)],
        *["--access", operator.write("access.toml", grants)],
    )
    cli = new_cli(server, CUBINET_TLS_CA=str(tmp_path / "own" / "ca.crt"))
    cli.env["CUBINET_SERVER"] = f"https://{server.address}"

    def stats(name, status):
        files = {"CUBINET_TLS_CERT": "tls.crt", "CUBINET_TLS_KEY": "tls.key"}
        env = {variable: str(tmp_path / name / file) for variable, file in files.items()}
        return cli.run("stats", status=status, **env).stderr

    stats("builder", 0)
    assert "no grant names this certificate" in stats("visitor", 3)
    assert "unavailable" in stats("forger", 3)
    assert "unavailable" in cli.run("stats", status=3).stderr


def test_listening_beyond_loopback_must_be_meant(tmp_path, operator):
    token(operator, "a", "read")
    for half in [[], tls(tmp_path / "own"), ["--access", operator.folder / "access.toml"]]:
        for address in ["0.0.0.0:0", "[::]:0"]:
            assert "--allow-insecure" in refusal(tmp_path, "--listen", address, *half)


def test_a_token_is_not_sent_in_the_clear(operator):
    command = ["stats", "--server=cubinet.invalid:7455"]
    offline = {"CUBINET_OFFLINE": "1"}
    assert "https://" in operator.run(*command, status=2, CUBINET_TOKEN="t", **offline).stderr
    assert "one word" in operator.run(*command, status=2, CUBINET_TOKEN="a\nb", **offline).stderr


def test_too_high_a_rate_is_told_when_to_return(new_server, new_cli, stock_client):
    server = new_server("--max-rate", "2")
    api = stock_client(server.address)
    calls = [api.stub.FindMissing.future(api.service.FindMissingRequest()) for _ in range(50)]
    refused = next(call.exception() for call in calls if call.exception())
    assert refused.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    assert 0 < int(dict(refused.trailing_metadata())["grpc-retry-pushback-ms"]) <= 1500
    cli = new_cli(server)
    assert cli.compile(cli.write("k.cu", store_kernel(1)))["cache"] == "miss"


def test_a_compressed_message_is_not_inflated(shared_server, stock_client):
    api = stock_client(shared_server.address)
    request = api.request(" " * (32 << 20))
    with pytest.raises(grpc.RpcError) as caught:
        api.stub.Lookup(request, compression=grpc.Compression.Gzip)
    assert "ompression" in caught.value.details()


def test_a_mistake_in_the_file_does_not_undo_a_demotion(new_server, new_cli):
    operator = new_cli()
    tokens = [
        operator.run("token", name, "--access", "access.toml", "--role", "admin").stdout.strip()
        for name in ["demoted", "kept"]
    ]
    server = new_server("--access", operator.folder / "access.toml")
    operator.write("access.toml", operator.read("access.toml").replace(b'"admin"', b'"raed"', 1))
    demoted, kept = (new_cli(server, CUBINET_TOKEN=token) for token in tokens)
    assert "needs the role admin" in demoted.run("scrub", status=3).stderr
    assert "found: 0" in kept.run("scrub", status=1).stdout
