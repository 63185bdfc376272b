"""deploy/kubernetes/nodes.conf in a real nginx, with a mock of the cluster's DNS."""

import os
import re
import socket
import socketserver
import struct
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import ROOT, slow_source

NGINX = ROOT / "build" / "new-nginx" / "bin" / "nginx"
FILES = ROOT / "deploy" / "kubernetes"
SERVICE = "nodes.cubinet.svc.cluster.local"
PORT_OF_PODS = 7455
A, SRV = 1, 33


def encoded(name):
    return b"".join(bytes([len(label)]) + label.encode() for label in name.split(".")) + b"\0"


def records_of_headless_service(pods, port):
    """As Kubernetes' specification of DNS has them. Only a port with a name has SRV records."""
    records = {(encoded(SERVICE), A): [socket.inet_aton(pod) for pod in pods]}
    hosts = {pod: encoded(f"{pod.replace('.', '-')}.{SERVICE}") for pod in pods}
    records |= {(host, A): [socket.inet_aton(pod)] for pod, host in hosts.items()}
    for name in re.findall(r"name: (\w+), port: 7455", (FILES / "nodes.yaml").read_text()):
        services = [struct.pack(">3H", 0, 33, port) + host for host in hosts.values()]
        records[encoded(f"_{name}._tcp.{SERVICE}"), SRV] = services
    return records


class Dns(socketserver.BaseRequestHandler):
    def handle(self):
        query, line = self.request
        end = query.index(b"\0", 12) + 1
        (kind,) = struct.unpack_from(">H", query, end)
        found = self.server.records.get((query[12:end], kind), [])
        answer = query[:2] + struct.pack(">5H", 0x8180, 1, len(found), 0, 0) + query[12 : end + 4]
        for data in found:
            answer += struct.pack(">3HIH", 0xC00C, kind, 1, 5, len(data)) + data
        line.sendto(answer, self.client_address)


def test_equal_requests_meet_on_one_pod(fleet, new_cli):
    if not NGINX.exists() and not os.environ.get("CI"):
        pytest.skip("a new nginx needs micromamba")
    pods = {f"pod{number}": f"127.0.0.{number}" for number in [2, 3, 4]}
    port = fleet.nodes["node1"]
    for name, address in pods.items():
        fleet.nodes[name] = port
        fleet.start_node(name, host=address)

    with socketserver.UDPServer(("127.0.0.1", 0), Dns) as dns:
        dns.records = records_of_headless_service(pods.values(), port)
        threading.Thread(target=dns.serve_forever, daemon=True).start()
        settings = (FILES / "nodes.conf").read_text().replace(f":{PORT_OF_PODS}", f":{port}")
        settings = re.sub(r"kube-dns\S+", f"127.0.0.1:{dns.server_address[1]}", settings)
        (fleet.folder / "nodes.conf").write_text(settings)
        fleet.kill("nginx")
        fleet.start_nginx(str(NGINX))

        def compile_anew(number):
            cli = new_cli(**fleet.client_env)
            cli.compile(cli.write("k.cu", slow_source(12) + f"int x{number};"))

        def compiles():
            return [(fleet.folder / f"{pod}.log").read_text().count("compiled (") for pod in pods]

        with ThreadPoolExecutor(6) as pool:
            list(pool.map(compile_anew, [0] * 6))
            assert sum(compiles()) == 1
            list(pool.map(compile_anew, range(1, 13)))
            assert max(compiles()) < sum(compiles()) == 13
        dns.shutdown()
