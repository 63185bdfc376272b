"""Releases as static files, and the clients that fetch them."""

import hashlib
import re
import shutil
import ssl
import subprocess
from collections import Counter
from urllib.parse import quote

import pytest

from fleet import free_ports, make_certificate
from harness import BIN, NUMBERED, ROOT, Cli, noisy_source, numbered_kernels
from mock_web import MockWeb, Reply, StaticSite

NAME = "team/ops-1.0+cu13"
MANIFEST = numbered_kernels(4).replace('["sm_90"]', '["sm_80", "sm_90"]')


@pytest.fixture(scope="module")
def publisher(tmp_path_factory, shared_server):
    cli = Cli(tmp_path_factory.mktemp("publisher"), shared_server)
    cli.write("k.cu", NUMBERED)
    for key in ["release", "stranger"]:
        cli.run("keygen", key)
    cli.build(MANIFEST)
    cli.build(MANIFEST, "--index-only", "--sign=release.key", "-o", "index.bundle")
    cli.build(MANIFEST.replace("[0, 1, 2, 3]", "[2, 3, 4]"), "-o", "next.bundle")
    return cli


@pytest.fixture
def publish(publisher, tmp_path):
    def run(bundle="k.bundle", name=NAME, key="release.key", folder="site", status=0):
        words = ["mirror", bundle, "--name", name, "--sign", key, "-o", tmp_path / folder]
        return publisher.run(*words, status=status)

    return run


@pytest.fixture
def site(publish, tmp_path):
    publish()
    with StaticSite(tmp_path / "site") as web:
        yield web


@pytest.fixture
def user(new_cli, site, publisher):
    """Has no server, and must start none."""
    cli = new_cli(
        CUBINET_MIRROR=site.url, no_proxy="*", TRUSTED=publisher.read("release.pub").decode()
    )
    cli.write("release.pub", publisher.read("release.pub"))
    yield cli
    assert {path.name for path in cli.cache.glob("*")} <= {"client"}


def prefetch(cli, *arguments, name=NAME, **settings):
    return cli.run("prefetch", "--release", name, "--trust=release.pub", *arguments, **settings)


def fetch(cli, *ids, **settings):
    return cli.launch(BIN / "fetch_kernels", NAME, "release", *ids, **settings)


def files_of(folder):
    return {
        path: (path.stat().st_mtime_ns, path.read_bytes())
        for path in folder.rglob("*")
        if path.is_file()
    }


def code_files(site):
    return sorted(site.folder.glob("v1/code/*/*"))


def downloads(site):
    return Counter(asked.path for asked in site.asked if "/code/" in asked.path)


def test_a_gpu_gets_only_its_own_code_and_then_needs_no_mirror(user, site):
    user.use_fake_driver()
    assert "4 of 4" in prefetch(user, "--device=here").stderr
    assert (len(downloads(site)), len(code_files(site))) == (4, 8)
    site.asked.clear()
    assert fetch(user, "k0", "k3") == "ok\0ok\0"
    assert fetch(user, "k1", CUBINET_OFFLINE="1", CUBINET_MIRROR="") == "ok\0"
    assert not site.asked


def test_a_loader_fetches_one_kernel_of_a_release_or_an_index(user, site, publisher):
    assert fetch(user, "k2") == "ok\0"
    assert (
        user.launch(BIN / "fetch_kernels", publisher.folder / "index.bundle", "lookup", "k3")
        == "ok\0"
    )
    assert list(downloads(site).values()) == [1, 1]


def test_releases_share_code_and_no_file_changes(publish, site, user):
    before = files_of(site.folder)
    assert "3 new files" in publish("next.bundle", "next").stdout
    assert "0 new files" in publish().stdout
    assert "another release" in publish("next.bundle", status=1).stderr
    after = files_of(site.folder)
    assert {path: after[path] for path in before} == before
    assert len(after) == len(before) + 3
    assert "6 of 6" in prefetch(user, name="next").stderr


def test_a_url_is_no_folder(publisher):
    error = publisher.run(
        "mirror", "k.bundle", "--name=k", "-o", "s3://bucket/ops", status=2
    ).stderr
    assert "copy" in error


def test_a_release_can_gain_a_signature(publish, user, publisher):
    other_key = publisher.read("stranger.pub").decode()
    assert fetch(user, "k0") == "ok\0"
    fetch(user, "k0", TRUSTED=other_key, status=2)
    publish(key="stranger.key")
    assert fetch(user, "k0", TRUSTED=other_key) == fetch(user, "k0") == "ok\0"


def test_writing_again_mends_code_and_an_index_alone_cannot(publish, site):
    victim = code_files(site)[0]
    whole = victim.read_bytes()
    victim.write_bytes(whole[:-1])
    assert "only an index" in publish("index.bundle", "other", status=1).stderr
    assert not list(site.folder.glob("v1/releases/default/*"))
    publish()
    assert victim.read_bytes() == whole


@pytest.mark.parametrize("harm", ["flipped", "cut", "swapped", "a page"])
def test_harmed_code_never_reaches_the_driver(user, site, harm, publish, tmp_path):
    contents = [path.read_bytes() for path in code_files(site)]
    for path, own, other in zip(code_files(site), contents, contents[1:] + contents, strict=False):
        flipped = own[:99] + bytes([own[99] ^ 1]) + own[100:]
        harms = {"flipped": flipped, "cut": own[:-5], "swapped": other, "a page": b"<html>"}
        path.write_bytes(harms[harm])
    user.use_fake_driver()
    script = f"import cubinet; cubinet.Bundle(release='{NAME}', trust='release.pub')['k0']"
    assert "damaged, or has other code" in user.python(script, status=1)
    assert (
        not (user.folder / "driver").exists() or "load" not in user.read("driver").decode().lower()
    )
    assert "0 of 8" in prefetch(user, status=3).stderr

    publish(folder="sound")
    with StaticSite(tmp_path / "sound") as sound:
        user.python(script, CUBINET_MIRROR=f"{site.url}, {sound.url}/")
    loaded = [line[1] for line in user.driver_log() if "load" in line[0].lower()]
    assert [len(list(sound.folder.glob(f"v1/code/*/{digest}"))) for digest in loaded] == [1]


def test_another_release_cannot_pass_for_this_one(user, site, publish):
    publish("next.bundle", "next")
    ours, other = site.folder / "v1/releases" / NAME, site.folder / "v1/releases/default/next"
    shutil.copy(other, ours)
    assert "another release's" in user.run("prefetch", "--release", NAME, status=3).stderr

    # The seal finds mistakes, and only the signature finds intent.
    index = other.read_bytes()[32:]
    seal = hashlib.sha256(hashlib.sha256(NAME.encode()).digest() + hashlib.sha256(index).digest())
    ours.write_bytes(seal.digest() + index)
    assert "sign" in prefetch(user, status=1).stderr
    assert not list(user.cache.glob("client/v1/releases/*/*"))
    assert "sign" in fetch(user, "k2", status=2)
    assert not downloads(site)


def test_mirrors_with_a_strangers_release_are_passed_over(user, site, publish, tmp_path):
    publish("next.bundle", key="stranger.key", folder="false/a")
    publish(key="stranger.key", folder="false/b")
    with StaticSite(tmp_path / "false") as false:
        user.env["CUBINET_MIRROR"] = f"{false.url}/a,{false.url}/b,{site.url}"
        assert fetch(user, "k0") == "ok\0"
        shutil.rmtree(user.cache)
        user.python(f"import cubinet; cubinet.Bundle(release='{NAME}', trust='release.pub')")
        shutil.rmtree(user.cache)
        assert "8 of 8" in prefetch(user).stderr

        # What is refused does not replace what is cached.
        assert "sign" in fetch(user, "k0", CUBINET_MIRROR=f"{false.url}/a", status=2)
    assert fetch(user, "k0", CUBINET_OFFLINE="1", CUBINET_MIRROR="") == "ok\0"


@pytest.mark.parametrize(
    "url",
    [
        "me:hunter2/x@127.0.0.1:1",
        "me:hunter2?x@127.0.0.1:1",
        "127.0.0.1:1?a=1,sig=hunter2",
        "127.0.0.1:1/a;http://me:hunter2@127.0.0.1:1",
    ],
)
def test_a_secret_that_spoils_a_url_is_not_printed(user, url):
    error = prefetch(user, CUBINET_MIRROR=f"http://{url}", status=2).stderr
    assert "is no mirror" in error
    assert "hunter2" not in error


def test_a_secret_that_passes_for_a_host_is_not_printed(user):
    error = prefetch(user, CUBINET_MIRROR="http://127.0.0.1:1/hunter2@mirror/x", status=3).stderr
    assert "@mirror/x" in error
    assert "hunter2" not in error


def test_a_libcurl_that_would_ignore_our_limits_is_refused(user, tmp_path):
    names = re.findall(r"X\((\w+)\)", (ROOT / "core/http/libcurl.h").read_text())
    code = "".join(f"void curl_{name}(void) {{}}\n" for name in names if name != "version_info")
    code += """struct { int age; char* text; unsigned number; } old = {0, "7.81.0", 0x075100};
    void* curl_version_info(void) { return &old; }"""
    compiler = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "libcurl.so.4"]
    subprocess.run(compiler, input=code, text=True, check=True)
    env = {"CUBINET_MIRROR": "http://127.0.0.1:1", "LD_LIBRARY_PATH": str(tmp_path)}
    assert "libcurl 7.85 or later, not 7.81.0" in prefetch(user, **env, status=3).stderr


def test_dead_and_failing_mirrors_are_passed_over_and_named(user, site):
    dead = f"http://me:hunter2@127.0.0.1:{free_ports(1)[0]}/ops?token=hunter2"
    with MockWeb(lambda _: Reply(503)) as failing:
        user.env["CUBINET_MIRROR"] = f"{dead},{failing.url},{site.url}"
        assert "8 of 8" in prefetch(user).stderr
        assert {asked.path for asked in failing.asked} == {f"/v1/releases/{NAME}"}
        error = prefetch(user, name="absent", status=3).stderr
    assert error.count("the mirror http://127.0.0.1:") == 3
    assert "HTTP 503" in error
    assert "hunter2" not in error


def test_a_named_server_is_the_last_resort_and_keeps_its_token(
    user, site, publisher, shared_server
):
    publisher.run("pin", "k.bundle", "--name=only-pinned", "--sign=release.key")
    named = {"CUBINET_SERVER": shared_server.address, "CUBINET_TOKEN": "hunter2"}
    assert "8 of 8" in prefetch(user, name="only-pinned", **named).stderr
    assert len(downloads(site)) == 8
    assert not any("Authorization" in asked.headers for asked in site.asked)


def test_a_proxy_and_a_redirect(user, site):
    """The site is the proxy too, and so answers for a port on which nothing listens."""
    site.meddle = lambda asked: (
        Reply(302, b"moved", {"Location": quote(asked.path.removeprefix("/my ops"))})
        if asked.path.startswith("/my ops") and asked.query == {"sig": "1"}
        else None
    )
    mirror = f"http://127.0.0.1:{free_ports(1)[0]}/my ops?sig=1"
    assert (
        "8 of 8"
        in prefetch(user, "--mirror", mirror, http_proxy=site.url, no_proxy="", NO_PROXY="").stderr
    )


def test_https_is_checked_and_never_left(user, site, tmp_path):
    make_certificate(tmp_path / "tls")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "tls/tls.crt", tmp_path / "tls/tls.key")
    with StaticSite(site.folder, tls) as secure:
        user.env["CUBINET_MIRROR"] = secure.url
        assert "certificate" in prefetch(user, status=3).stderr
        user.env["SSL_CERT_FILE"] = str(tmp_path / "tls/ca.crt")
        secure.meddle = lambda asked: Reply(302, b"", {"Location": site.url + asked.path})
        assert "less safe" in prefetch(user, status=3).stderr
        secure.meddle = lambda _: None
        assert "8 of 8" in prefetch(user).stderr
    assert not site.asked


@pytest.mark.parametrize("knows_ranges", [True, False])
def test_a_download_that_breaks_off_goes_on(user, site, cli, publish, knows_ranges):
    cli.write("big.ptx", noisy_source(1, 100))
    cli.build('targets = ["sm_90"]\n[[kernel]]\nid = "big"\nsource = "big.ptx"')
    publish(cli.folder / "k.bundle", "big")
    site.knows_ranges = knows_ranges

    def cut(asked):
        reply = site.answer(asked)
        if len(reply.body) > 20_000 and (knows_ranges or len(site.asked) < 4):
            return reply._replace(cut_at=20_000)
        return reply

    site.meddle = cut
    assert "1 of 1" in prefetch(user, name="big").stderr
    starts = [asked.headers["Range"] for asked in site.asked[2:]]
    assert starts[:2] == ["bytes=20000-", f"bytes={40000 if knows_ranges else 20000}-"]


def test_eight_processes_share_each_download(user, site):
    processes = [user.start("prefetch", "--release", NAME) for _ in range(8)]
    assert all("8 of 8" in process.communicate()[1] for process in processes)
    assert set(Counter(asked.path for asked in site.asked).values()) == {1}


def test_python_opens_a_release_of_a_mirror_or_a_server(user, site, publisher, shared_server):
    user.use_fake_driver()
    publisher.run("pin", "k.bundle", "--name=for-python")
    script = """
        import os, sys, cubinet, pytest
        url = os.environ.pop("CUBINET_MIRROR")
        ops = cubinet.Bundle(release=sys.argv[1], mirror=[url], trust="release.pub")
        assert len(ops.discover(device="9.0")) == 4
        if os.fork() == 0:
            os._exit(ops["k2"].name != "k")
        assert os.wait()[1] == 0
        assert ops["k1"].target == "sm_90"
        with pytest.raises(cubinet.NotFoundError, match="the nearest is"):
            ops["k9"]
        with pytest.raises(cubinet.NotFoundError, match="no file v1/releases/default/absent"):
            cubinet.Bundle(release="absent", mirror=url)
        with pytest.raises(cubinet.InputError, match="is no mirror"):
            cubinet.Bundle(release="absent", mirror="example.com/ops")
        with pytest.raises(cubinet.InputError, match="paths of key files, not their text$"):
            cubinet.Bundle(release="absent", trust=open("release.pub").read())
        os.environ["CUBINET_SERVER"] = sys.argv[2]
        assert cubinet.Bundle(release="for-python")["k3"].name == "k"
    """
    user.python(script, NAME, shared_server.address)
    assert len(downloads(site)) == 2


def test_python_fetches_where_it_can_write_no_cache(user):
    user.use_fake_driver()
    script = f"import cubinet; cubinet.Bundle(release='{NAME}')['k0']"
    user.python(script, CUBINET_CACHE_DIR=str(user.write("file", "") / "cache"))


def test_a_mirror_of_format_1_is_read_and_added_to(new_cli, publish, tmp_path):
    shutil.unpack_archive(ROOT / "tests/stored/mirror-1.tar.xz", tmp_path / "old")
    publish(folder="old")
    with StaticSite(tmp_path / "old") as old:
        cli = new_cli(CUBINET_MIRROR=old.url, no_proxy="*")
        cli.write("release.pub", (old.folder / "release.pub").read_bytes())
        assert "2 of 2" in prefetch(cli, name="team/stored-1").stderr
