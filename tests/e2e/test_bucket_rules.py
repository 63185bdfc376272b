"""A node against a mock that keeps the documented rules of S3 and of the stores like it."""

import contextlib
import threading
from collections import Counter

import pytest

from harness import NUMBERED, numbered_kernels, store_kernel, wait_until
from mock_web import Reply, s3_error


def build_twelve(cli):
    cli.write("k.cu", NUMBERED)
    cli.build(numbered_kernels(12))


def settled(node):
    return wait_until(lambda: (stats := node.stats())["bucket_backlog"] == 0 and stats)


@pytest.mark.parametrize(
    "fault",
    [
        s3_error(429, "TooManyRequests"),
        s3_error(503, "SlowDown"),
        s3_error(400, "RequestTimeout"),
        Reply(200, b"x" * 100, cut_at=10),
    ],
    ids=["429", "503", "400", "cut"],
)
def test_one_fault_costs_no_hit(s3, new_node, new_cli, fault):
    build_twelve(new_cli(new_node()))
    second, faults = new_node(), [fault]
    s3.meddle = lambda asked: faults.pop() if faults and "/records/" in asked.path else None
    build_twelve(new_cli(second))
    assert not faults
    assert (second.stats()["hits_from_bucket"], second.stats()["compiles"]) == (12, 0)


def test_a_key_that_stays_throttled_is_no_outage(s3, new_node, new_cli):
    cli = new_cli(new_node())
    keys = [cli.compile(cli.write(f"{n}.cu", store_kernel(n)))["key"] for n in range(2)]
    s3.meddle = lambda asked: s3_error(429, "TooManyRequests") if keys[0] in asked.path else None
    second = new_node()
    other = new_cli(second)
    for number in range(2):
        other.compile(cli.folder / f"{number}.cu")
    assert second.stats()["hits_from_bucket"] == 1
    assert "without the bucket" not in second.log.read_text()


def test_a_build_writes_no_key_twice_in_a_second(s3, new_node, new_cli):
    s3.write_interval = 1
    node = new_node()
    build_twelve(new_cli(node))
    settled(node)
    assert s3.throttled == []
    writes = Counter(asked.path for asked in s3.asked if asked.method == "PUT")
    assert {count for path, count in writes.items() if "/content/" in path} == {1}

    # The lists that were held back do arrive: another node knows the build's last request.
    node.stop()
    cli = new_cli(new_node())
    cli.write("k.cu", NUMBERED + "// edited")
    assert "k.cu" in cli.run("explain", "k.cu", "-tsm_90", "-DN=11").stdout
    assert "without the bucket" not in node.log.read_text()


def test_an_entry_that_is_put_again_at_once_is_the_later_one(s3, new_node, new_cli):
    s3.write_interval = 1
    node = new_node()
    cli = new_cli(node)
    for content in ["first", "second"]:
        cli.run("entry", "put", "key", cli.write("file", content))
    settled(node)
    assert s3.throttled
    assert cli.run("entry", "get", "key").stdout == "second"


def test_a_removal_that_is_throttled_is_not_confirmed(s3, new_node, new_cli):
    node = new_node()
    cli = new_cli(node)
    cli.run("entry", "put", "key", cli.write("file", "harmful"))
    settled(node)
    s3.meddle = lambda asked: s3_error(429, "TooManyRequests") if asked.method == "PUT" else None
    cli.run("entry", "remove", "key", "--timeout=5", status=3)
    assert "the bucket has not taken the removal" in node.log.read_text()


def test_releases_are_listed_many_at_a_time(s3, new_node, new_cli):
    cli = new_cli(new_node())
    cli.write("k.cu", NUMBERED)
    cli.build(numbered_kernels(1))
    names = [f"v{number:02}" for number in range(20)]
    for name in names:
        cli.run("pin", "k.bundle", "--name", name)
    together = threading.Barrier(len(names), timeout=5)

    def meet(asked):
        if "/names/default/" in asked.path:
            with contextlib.suppress(threading.BrokenBarrierError):
                together.wait()

    s3.meddle = meet
    assert [each["name"] for each in cli.json("pin", "--list")["releases"]] == names
    assert not together.broken


def test_without_the_right_to_list_a_node_says_so_and_stays_with_it(s3, new_node):
    def deny_what_is_absent(asked):
        if asked.method == "GET" and asked.path.removeprefix("/b/") not in s3.objects:
            return s3_error(403, "AccessDenied")
        return None

    s3.meddle = deny_what_is_absent
    node = new_node()
    wait_until(lambda: len(s3.asked) >= 3, 10)
    assert "s3:ListBucket" in node.stats()["problems"][0]
    assert "works again" not in node.log.read_text()


def test_a_wrong_region_names_the_right_one(s3, new_node):
    s3.meddle = lambda _: s3_error(301, "PermanentRedirect", **{"x-amz-bucket-region": "eu-west-3"})
    node = new_node()
    assert "AWS_REGION=eu-west-3" in wait_until(lambda: node.stats()["problems"])[0]


def test_a_profile_names_its_endpoint_in_a_section_of_services(s3, new_node, tmp_path):
    config = f"""\ufeff[profile farm]
services = private
endpoint_url = http://127.0.0.1:1
[services private]
sts =
  endpoint_url = http://127.0.0.1:2
s3 =
  # Ours.
  endpoint_url = {s3.url}
"""
    path = tmp_path / "my config"
    path.write_text(config, newline="\r\n")
    env = {"AWS_ENDPOINT_URL_S3": "", "AWS_PROFILE": "farm", "AWS_CONFIG_FILE": str(path)}
    new_node(**env)
    wait_until(lambda: s3.objects, 10)

    path.write_text(config.replace("[services private]", "[services typo]"))
    with pytest.raises(AssertionError, match=r"has no \[services private\]"):
        new_node(**env)
