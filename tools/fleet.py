"""Runs nodes, nginx and SeaweedFS on loopback, from the files in deploy/."""

import contextlib
import json
import os
import secrets
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BIN = Path(os.environ.get("CUBINET_TEST_BIN", ROOT / "build" / "bin"))
NGINX_CONF = ROOT / "deploy" / "nginx" / "nginx.conf"
WEED = ROOT / "build" / "seaweedfs" / "bin" / "weed"
HOST = "127.0.0.1"
# Turns off the sources of credentials that need no variable.
WITHOUT_AWS = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}


def free_ports(count: int) -> list[int]:
    """Below the range from which the system numbers outgoing connections."""
    ports: list[int] = []
    while len(ports) < count:
        port = 12000 + secrets.randbelow(20000)
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind((HOST, port))
            ports += [] if port in ports else [port]
    return ports


def is_listening(port: int, host: str = HOST) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


def make_certificate(folder: Path, name: str = "cubinet") -> None:
    """Writes tls.key and tls.crt, which signs itself and so is ca.crt too."""
    folder.mkdir(parents=True, exist_ok=True)
    command = f"""openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 365
        -subj /CN={name} -addext subjectAltName=DNS:{name},IP:{HOST} -keyout tls.key -out tls.crt"""
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    shutil.copy(folder / "tls.crt", folder / "ca.crt")


class Fleet:
    """All its files lie in one folder. Call stop() whether or not start() succeeds."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self.nodes: dict[str, int] = {}
        self.port, self.s3_port, *self._weed_ports = free_ports(9)
        self._secret = secrets.token_hex(20)
        self.address = f"https://{HOST}:{self.port}"
        self.client_env = {
            "CUBINET_SERVER": self.address,
            "CUBINET_TLS_CA": str(folder / "tls" / "ca.crt"),
            "CUBINET_TOKEN_FILE": str(folder / "admin.token"),
        }

    def start(self, nodes: int = 3, *arguments: str) -> None:
        make_certificate(self.folder / "tls")
        (self.folder / "bucket.key").write_text(secrets.token_hex(32))
        grant = ["token", "admin", "--role", "admin", "--access", "access.toml"]
        token = subprocess.check_output([BIN / "cubinet", *grant], cwd=self.folder)
        (self.folder / "admin.token").write_bytes(token)
        self.start_bucket()
        for number in range(1, nodes + 1):
            self.start_node(f"node{number}", *arguments)
        shutil.copy(NGINX_CONF, self.folder)
        (self.folder / "listen.conf").write_text(f"listen {HOST}:{self.port} ssl http2;\n")
        self.route_to(list(self.nodes))
        self.start_nginx()

    def start_nginx(self, program: str = shutil.which("nginx") or "/usr/sbin/nginx") -> None:
        # Started by root, its workers would be another user, who cannot enter the folder.
        settings = "daemon off;" + (" user root;" if os.geteuid() == 0 else "")
        command = [program, "-p", str(self.folder), "-c", "nginx.conf", "-e", "stderr"]
        self._spawn("nginx", [*command, "-g", settings], lambda: is_listening(self.port))

    def start_bucket(self) -> None:
        keys = [{"accessKey": "cubinet", "secretKey": self._secret}]
        identity = {"name": "nodes", "credentials": keys, "actions": ["Admin"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        (self.folder / "s3").mkdir(exist_ok=True)
        names = [
            f"{part}.port{kind}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")
        ]
        ports = zip([*names, "s3.port.grpc"], self._weed_ports, strict=True)
        options = f"""server -dir=s3 -ip={HOST} -ip.bind={HOST} -master.telemetry=false
            -master.volumeSizeLimitMB=64 -master.electionTimeout=1s -volume.max=200
            -volume.minFreeSpace=0 -volume.preStopSeconds=0 -filer.localSocket=filer.sock
            -s3 -s3.config=s3.json -s3.ip.bind={HOST} -s3.port={self.s3_port} -s3.port.iceberg=0
            -s3.localSocket=s3.sock"""
        command = [str(WEED), *options.split(), *(f"-{name}={port}" for name, port in ports)]

        # In its first seconds it takes writes, and then stalls until its volumes are made.
        def takes_writes() -> bool:
            self.s3("PUT", "")
            end = time.monotonic() + 4
            while self.s3("PUT", "ready", b"x" * 4096) is not None:
                if time.monotonic() > end:
                    return True
                time.sleep(0.1)
            return False

        self._spawn("s3", command, takes_writes)

    def s3(self, method: str, name: str, body: bytes = b"") -> bytes | None:
        """One call to the bucket; None if it fails."""
        options = f"""curl -sf --noproxy * -m 10 -X {method} --aws-sigv4 aws:amz:us-east-1:s3
            --user cubinet:{self._secret} -H x-amz-content-sha256:UNSIGNED-PAYLOAD
            -H content-type:application/octet-stream"""
        upload = ["--data-binary", "@-"] if body else []
        command = [*options.split(), *upload, f"http://{HOST}:{self.s3_port}/cubinet/{name}"]
        done = subprocess.run(command, input=body, capture_output=True, check=False)
        return done.stdout if done.returncode == 0 else None

    def start_node(
        self, name: str, *arguments: str, keys: str = "bucket.key", host: str = HOST
    ) -> None:
        """A node that has run before keeps its port and its data."""
        port = self.nodes.setdefault(name, free_ports(1)[0])
        options = f"""--listen {host}:{port} --metrics {HOST}:0 --data-dir {name}
            --bucket s3://cubinet --fleet-proxy {self.address} --fleet-proxy-ca tls/ca.crt"""
        config = str(ROOT / "deploy" / "cubinetd.toml")
        command = [
            str(BIN / "cubinetd"),
            "--config",
            config,
            "--job-nice=0",
            *options.split(),
            *arguments,
        ]
        self._spawn(name, [*command, "--bucket-key-file", keys], lambda: is_listening(port, host))

    def route_to(self, names: Sequence[str]) -> None:
        lines = [f"server {HOST}:{self.nodes[name]};\n" for name in names]
        (self.folder / "nodes.conf").write_text("".join(lines))
        if "nginx" in self.processes:
            self.processes["nginx"].send_signal(signal.SIGHUP)

    def address_of(self, name: str) -> str:
        return f"https://{HOST}:{self.nodes[name]}"

    def kill(self, name: str) -> None:
        process = self.processes.pop(name)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        # nginx's workers may outlive it by a moment.
        while name == "nginx" and is_listening(self.port):
            time.sleep(0.02)

    def stop(self) -> None:
        for name in reversed(list(self.processes)):
            self.kill(name)

    def _spawn(self, name: str, command: list[str], ready: Callable[[], bool]) -> None:
        env = {key: value for key, value in os.environ.items() if not key.startswith("AWS_")}
        env |= WITHOUT_AWS | {
            "AWS_ACCESS_KEY_ID": "cubinet",
            "AWS_SECRET_ACCESS_KEY": self._secret,
            "AWS_ENDPOINT_URL_S3": f"http://{HOST}:{self.s3_port}",
            "no_proxy": "*",
        }
        log = self.folder / f"{name}.log"
        with log.open("ab") as out:
            process = self.processes[name] = subprocess.Popen(
                command, cwd=self.folder, env=env, stdout=out, stderr=out, start_new_session=True
            )
        deadline = time.monotonic() + 90
        while not ready():
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{name} did not start:\n{log.read_text()[-2000:]}")
            time.sleep(0.1)


def main() -> None:
    if not WEED.exists():
        sys.exit("a fleet needs micromamba, to install SeaweedFS from conda-forge")
    fleet = Fleet(ROOT / "build" / "fleet")
    with (ROOT / "build" / "fleet.lock").open("w") as lock:
        try:
            os.lockf(lock.fileno(), os.F_TLOCK, 0)
        except OSError:
            sys.exit("a fleet is running from this checkout already")
        shutil.rmtree(fleet.folder, ignore_errors=True)
        for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(stop, lambda *_: sys.exit(0))
        try:
            fleet.start()
            print(f"# Three nodes run, with their logs in {fleet.folder}. Ctrl-C stops them.")
            for name, value in fleet.client_env.items():
                print(f"export {name}={shlex.quote(value)}", flush=True)
            signal.pause()
        finally:
            fleet.stop()


if __name__ == "__main__":
    main()
