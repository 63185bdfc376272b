"""Opaque entries. Their grants are in test_access.py, and their sharing in test_fleet.py."""

import random

from harness import CASES, wait_until


def test_put_and_get_by_namespace(new_server, new_cli):
    server = new_server()
    first, second = new_cli(server), new_cli(server)
    key = "../é key/\n"
    for space, content in [("a", b""), ("b", random.Random(1).randbytes(5 << 20))]:
        first.run("entry", "put", key, first.write("in", content), "--namespace", space)
        second.run("entry", "get", key, "-o", "out", CUBINET_NAMESPACE=space)
        assert second.read("out") == content
    second.run("entry", "get", key, status=1)
    first.run("entry", "put", key, first.write("in", "later"), "--namespace", "a")
    assert second.run("entry", "get", key, "--namespace", "a").stdout == "later"
    assert "4096" in first.run("entry", "get", "k" * 5000, status=2).stderr


def test_an_entry_is_never_served_as_a_compile(cli, new_server, new_cli):
    true = cli.compile(CASES / "saxpy.cu")
    other = new_cli(new_server())
    other.run("entry", "put", true["key"], other.write("forged", "forged"))
    result = other.compile(CASES / "saxpy.cu")
    assert (result["cache"], result["digest"]) == ("miss", true["digest"])


def test_entries_are_evicted(new_server, new_cli):
    server = new_server("--max-size", "16MiB")
    cli = new_cli(server)
    for number in range(60):
        cli.run("entry", "put", number, cli.write("in", random.Random(number).randbytes(1 << 19)))
    wait_until(lambda: server.stats()["evicted_bytes"])
    new_cli(server).run("entry", "get", 0, "-o", "out", status=1)
    new_cli(server).run("entry", "get", 59, "-o", "out")


def test_a_writers_entries_can_be_found_and_removed(new_server, new_cli):
    operator = new_cli()

    def token(name, *role):
        command = ["token", name, "--access", "access.toml", "--role", *role]
        return operator.run(*command).stdout.strip()

    tokens = [token("boss", "admin"), token("intern", "compile", "--namespace", "default")]
    server = new_server("--access", operator.folder / "access.toml")
    boss, intern = (new_cli(server, CUBINET_TOKEN=each) for each in tokens)
    for cli, key, space in [(intern, "a", "default"), (intern, "b", "default"), (boss, "a", "own")]:
        cli.run("entry", "put", key, cli.write("in", "code"), "--namespace", space)
    boss.run("entry", "put", "b", "in")

    def listed(*options):
        entries = boss.json("entry", "list", *options)["entries"]
        return [(each["namespace"], each["key"], each["writer"]) for each in entries]

    assert listed() == [("default", "a", "intern"), ("default", "b", "boss"), ("own", "a", "boss")]
    assert listed("--writer=boss", "--namespace=own") == [("own", "a", "boss")]
    (line,) = (each for each in server.log.read_text().splitlines() if "default/a" in each)
    assert "caller=intern" in line
    intern.run("entry", "remove", "a", "--namespace=own", status=3)
    intern.run("entry", "remove", "--writer=boss", status=3)
    boss.run("entry", "remove", "--writer=intern")
    boss.run("entry", "remove", "a", "--namespace=own")
    server.stop()
    server.start()
    assert listed() == [("default", "b", "boss")]
    for command in ["get", "remove"]:
        boss.run("entry", command, "a", status=1)
