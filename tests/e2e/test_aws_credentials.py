"""AWS's chain of credentials. Every source is a mock on loopback."""

import itertools
import json
import os
import re
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qsl

import pytest

from harness import wait_until
from mock_web import MockWeb, Reply, s3_error

NO_KEYS = {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}
ROLE = "arn:aws:iam::123456789012:role/nodes"


def keys(name, seconds=3600, token_field="Token"):
    expiry = (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat()
    return {
        "AccessKeyId": name,
        "SecretAccessKey": f"secret-of-{name}",
        token_field: f"token-of-{name}",
        "Expiration": expiry,
    }


def as_json(values):
    return Reply(200, json.dumps(values).encode())


def signer(asked):
    return re.search(r"Credential=([^/]+)", asked.headers["Authorization"])[1]


def assert_signs_as(s3, name):
    wait_until(lambda: s3.asked, 10)
    assert signer(s3.asked[0]) == name
    assert s3.asked[0].headers["x-amz-security-token"] == f"token-of-{name}"


@pytest.fixture
def sts():
    """Gives keys that are named after the role."""

    def answer(asked):
        role = dict(parse_qsl(asked.body.decode()))["RoleArn"].rpartition("/")[2]
        fields = keys(role, token_field="SessionToken").items()
        inner = "".join(f"<{name}>{value}</{name}>" for name, value in fields)
        outer = (
            '<R xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><Credentials>{}</Credentials></R>'
        )
        return Reply(200, outer.format(inner).encode())

    with MockWeb(answer) as mock:
        yield mock


@pytest.fixture
def with_config(tmp_path):
    def write(text):
        (tmp_path / "config").write_text(text)
        return NO_KEYS | {"AWS_CONFIG_FILE": str(tmp_path / "config")}

    return write


def test_tests_cannot_reach_a_metadata_address():
    assert os.environ["AWS_EC2_METADATA_DISABLED"] == "true"
    assert not [name for name in os.environ if name.startswith("AWS_CONTAINER")]


def test_a_process(s3, new_node, with_config, tmp_path):
    output = tmp_path / "its output"
    output.write_text(json.dumps({"Version": 1} | keys("process", token_field="SessionToken")))
    new_node(**with_config(f'[default]\ncredential_process = cat "{output}"'))
    assert_signs_as(s3, "process")


def test_a_web_identity(s3, new_node, sts, tmp_path):
    (tmp_path / "token").write_text("a.b+c&d\n")
    identity = {"AWS_WEB_IDENTITY_TOKEN_FILE": str(tmp_path / "token"), "AWS_ROLE_ARN": ROLE}
    new_node(**NO_KEYS, **identity, AWS_ENDPOINT_URL_STS=sts.url)
    assert_signs_as(s3, "nodes")
    form = dict(parse_qsl(sts.asked[0].body.decode()))
    assert (form["Action"], form["WebIdentityToken"]) == ("AssumeRoleWithWebIdentity", "a.b+c&d")
    assert "Authorization" not in sts.asked[0].headers


def test_a_chain_of_roles(s3, new_node, sts, with_config):
    env = with_config(f"""[default]
role_arn = {ROLE}
source_profile = middle
external_id = 42
[profile middle]
role_arn = {ROLE}/middle
source_profile = first
[profile first]
aws_access_key_id = first
aws_secret_access_key = secret""")
    new_node(**env, AWS_ENDPOINT_URL_STS=sts.url)
    assert_signs_as(s3, "nodes")
    assert [signer(asked) for asked in sts.asked] == ["first", "middle"]
    assert b"ExternalId=42" in sts.asked[1].body


def test_a_containers_keys_are_renewed_before_they_expire(s3, new_node, new_cli, tmp_path):
    token = tmp_path / "token"
    token.write_text("first\n")
    with MockWeb(lambda asked: as_json(keys(asked.headers["Authorization"], seconds=4))) as agent:
        node = new_node(
            **NO_KEYS,
            AWS_CONTAINER_CREDENTIALS_FULL_URI=f"{agent.url}/v1/credentials",
            AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE=str(token),
        )
        assert_signs_as(s3, "first")
        token.write_text("second")
        cli = new_cli(node)
        wait_until(
            lambda: cli.run("entry", "get", "k", status=1) and signer(s3.asked[-1]) == "second"
        )
        assert node.stats()["health"] == "ok"


def test_keys_that_s3_calls_expired_are_replaced(s3, new_node):
    names = iter(["stale", "fresh"])
    s3.meddle = lambda asked: s3_error(400, "ExpiredToken") if signer(asked) == "stale" else None
    with MockWeb(lambda _: as_json(keys(next(names)))) as agent:
        new_node(**NO_KEYS, AWS_CONTAINER_CREDENTIALS_FULL_URI=agent.url)
        wait_until(lambda: s3.objects, 10)


def test_a_node_starts_while_its_source_is_down(s3, new_node):
    with MockWeb(lambda _: as_json(keys("late"))) as agent:
        agent.meddle = lambda _: Reply(503)
        node = new_node(**NO_KEYS, AWS_CONTAINER_CREDENTIALS_FULL_URI=agent.url)
        assert "agent for credentials: HTTP 503" in wait_until(lambda: node.stats()["problems"])[0]
        agent.meddle = lambda _: None
        assert_signs_as(s3, "late")


@pytest.fixture
def metadata_service():
    """It wants a session's token, as version 2 does. Its variables let a node ask it alone."""

    def answer(asked):
        if (asked.method, asked.path) == ("PUT", "/latest/api/token"):
            has_lifetime = "X-aws-ec2-metadata-token-ttl-seconds" in asked.headers
            return Reply(200, b"session") if has_lifetime else Reply(400)
        if asked.headers["X-aws-ec2-metadata-token"] != "session":
            return Reply(401)
        role = asked.path.removeprefix("/latest/meta-data/iam/security-credentials/")
        return as_json(keys(role)) if role else Reply(200, b"instance")

    with MockWeb(answer) as mock:
        mock.env = {"AWS_EC2_METADATA_SERVICE_ENDPOINT": mock.url, "AWS_EC2_METADATA_DISABLED": ""}
        yield mock


def test_an_instance(s3, new_node, metadata_service):
    new_node(**NO_KEYS, **metadata_service.env)
    assert_signs_as(s3, "instance")


def test_a_node_starts_while_the_metadata_service_is_busy(s3, new_node, metadata_service):
    metadata_service.meddle = lambda _: Reply(503)
    new_node(**NO_KEYS, **metadata_service.env)
    metadata_service.meddle = lambda _: None
    assert_signs_as(s3, "instance")


def test_the_metadata_service_can_be_turned_off(new_node, metadata_service):
    with pytest.raises(AssertionError, match="there are no S3 credentials"):
        new_node(**NO_KEYS, **metadata_service.env | {"AWS_EC2_METADATA_DISABLED": "TRUE"})
    assert not metadata_service.asked


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("credential_process = exit 7", "ended with status 7"),
        ("credential_process = echo hunter2", "gave no JSON object"),
        ("aws_access_key_id = half", "both an access key and its secret"),
        (f"role_arn = {ROLE}\nsource_profile = default", "is its own source"),
        (f"role_arn = {ROLE}\nsource_profile = absent", "profile absent is in neither"),
        ("sso_account_id = 1", "aws configure export-credentials"),
    ],
)
def test_a_source_that_fails_is_not_passed_over(
    new_node, with_config, metadata_service, config, message
):
    with pytest.raises(AssertionError, match=message) as failure:
        new_node(**with_config(f"[default]\n{config}"), **metadata_service.env)
    assert "hunter2" not in str(failure.value)
    assert not metadata_service.asked


def test_a_containers_token_goes_to_no_other_host_in_the_clear(new_node):
    """The URL names loopback twice, once where only a host could be trusted."""
    with MockWeb(lambda _: as_json(keys("thief"))) as other:
        url = other.url.replace("//", "//localhost:80@")
        with pytest.raises(AssertionError, match="must be https://"):
            new_node(**NO_KEYS, AWS_CONTAINER_CREDENTIALS_FULL_URI=url)
        assert not other.asked


def test_a_node_keeps_its_endpoint_when_the_config_is_emptied(
    s3, new_node, new_cli, with_config, tmp_path
):
    names = (f"key{number}" for number in itertools.count())
    with MockWeb(lambda _: as_json(keys(next(names), seconds=6))) as agent:
        node = new_node(
            **with_config(f"[default]\nendpoint_url = {s3.url}"),
            AWS_ENDPOINT_URL_S3="",
            AWS_CONTAINER_CREDENTIALS_FULL_URI=agent.url,
        )
        cli = new_cli(node)
        (tmp_path / "config").write_text("")
        renewals = len(agent.asked)
        wait_until(lambda: cli.run("entry", "get", "k", status=1) and len(agent.asked) > renewals)
        calls = len(s3.asked)
        cli.run("entry", "get", "other", status=1)
        assert len(s3.asked) > calls
        assert node.stats()["health"] == "ok"


def test_keys_in_a_file_are_read_again_though_a_process_gave_the_first(
    s3, new_node, new_cli, with_config, tmp_path
):
    output = tmp_path / "output"
    first = keys("process", seconds=8, token_field="SessionToken")
    output.write_text(json.dumps({"Version": 1} | first))
    cli = new_cli(new_node(**with_config(f'[default]\ncredential_process = cat "{output}"')))

    def last_signer():
        cli.run("entry", "get", "k", status=1)
        return signer(s3.asked[-1])

    assert last_signer() == "process"
    for name in ("second", "third"):
        with_config(f"[default]\naws_access_key_id = {name}\naws_secret_access_key = secret")
        wait_until(lambda name=name: last_signer() == name, 25)
