"""A stock grpcio client, generated from the proto."""

import hashlib
import random
import subprocess

import grpc
import pytest
from google.protobuf.descriptor_pool import DescriptorPool
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from harness import BIN, store_kernel

Code = grpc.StatusCode


@pytest.fixture(scope="module")
def api(stock_client, shared_server):
    return stock_client(shared_server.address)


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def failure(call, *arguments):
    with pytest.raises(grpc.RpcError) as caught:
        call(*arguments)
    return caught.value


def test_one_call_compiles_and_the_cli_shares_the_result(api, cli):
    request = api.request(store_kernel(7001))
    assert api.stub.Lookup(request).result.WhichOneof("outcome") is None
    result = api.stub.Compile(request, timeout=60).result
    assert not result.hit
    assert result.artifact.content.startswith(b"\x7fELF")
    assert sha256(result.artifact.content) == result.artifact.digest
    assert result.artifact.kernels[0].params[0].size == 8
    assert api.stub.Lookup(request).result.artifact == result.artifact
    same = cli.compile(cli.write("k.cu", store_kernel(7001)))
    assert (same["key"], same["cache"]) == (result.key, "hit")


def test_progress_comes_before_the_result(api):
    *events, last = api.stub.CompileWithProgress(api.request(store_kernel(7002)))
    assert [(e.progress.stage, e.progress.target) for e in events] == [
        ("nvrtc", "sm_80"),
        ("ptxas", "sm_80"),
    ]
    assert last.result.HasField("artifact")


def test_a_rejection_is_an_outcome(api):
    result = api.stub.Compile(api.request("\n#error no")).result
    assert (result.diagnostics[0].file, result.diagnostics[0].line) == ("k.cu", 2)
    assert "#error" in result.rejection.message


def test_inputs_by_digest(api):
    header = b"#define V 7003\n" + b"// padding\n" * 1000
    files = [api.types.File(path="v.h", digest=sha256(header))]
    request = api.request('#include "v.h"\n' + store_kernel("V"), headers=files)
    question = api.service.FindMissingRequest(digests=[sha256(header)])
    assert failure(api.stub.Compile, request).code() == Code.NOT_FOUND
    assert api.stub.FindMissing(question).digests == [sha256(header)]

    chunk = api.service.UploadRequest
    cut_short = [chunk(digest=sha256(header), chunk=header[:100])]
    assert failure(api.stub.Upload, iter(cut_short)).code() == Code.INVALID_ARGUMENT
    api.stub.Upload(iter([*cut_short, chunk(chunk=header[100:])]))
    assert api.stub.FindMissing(question).digests == []
    assert api.stub.Compile(request).result.HasField("artifact")


def test_a_large_artifact_arrives_under_default_limits(api, cli):
    start = ", ".join(str(byte) for byte in random.Random(1).randbytes(1000))
    source = f"__device__ unsigned char big[20 << 20] = {{{start}}};\n" + store_kernel("big[*out]")
    artifact = api.stub.Compile(api.request(source)).result.artifact
    assert artifact.size > 20 << 20
    assert not artifact.HasField("content")
    chunks = api.stub.Fetch(api.service.FetchRequest(digest=artifact.digest))
    assert sha256(b"".join(piece.chunk for piece in chunks)) == artifact.digest
    cli.compile(cli.write("k.cu", source))
    assert sha256(cli.read("k.cubin")) == artifact.digest
    gone = api.stub.Fetch(api.service.FetchRequest(digest="1" * 64))
    assert failure(list, gone).code() == Code.NOT_FOUND


@pytest.mark.parametrize("path", ["/etc/passwd", "../k.h", "a/../../k.h", "", "k.cu", "a\nb"])
def test_paths_stay_inside_the_request(api, path):
    request = api.request(store_kernel(1), headers=[api.types.File(path=path, content=b"")])
    assert failure(api.stub.Compile, request).code() == Code.INVALID_ARGUMENT


def test_what_the_server_does_not_know_is_refused(api):
    request = api.request(store_kernel(1))
    request.request.options.MergeFromString(b"\xf8\x07\x01")
    assert "field 127" in failure(api.stub.Compile, request).details()
    other = api.request(store_kernel(1), toolchain="ab" * 32)
    assert failure(api.stub.Compile, other).code() == Code.FAILED_PRECONDITION


def test_health_and_reflection(api):
    health = health_pb2_grpc.HealthStub(api.channel)
    for name in ["", "cubinet.v1.Cubinet", "cubinet.v1.Store"]:
        answer = health.Check(health_pb2.HealthCheckRequest(service=name))
        assert answer.status == health_pb2.HealthCheckResponse.SERVING
    watch = health.Watch(health_pb2.HealthCheckRequest())
    assert next(watch).status == health_pb2.HealthCheckResponse.SERVING
    watch.cancel()
    with pytest.raises(grpc.RpcError, match="NOT_FOUND"):
        health.Check(health_pb2.HealthCheckRequest(service="other"))
    database = ProtoReflectionDescriptorDatabase(api.channel)
    assert "cubinet.v1.Cubinet" in database.get_services()
    pool = DescriptorPool(database)
    method = pool.FindServiceByName("cubinet.v1.Cubinet").methods_by_name["Compile"]
    assert "options" in method.input_type.fields_by_name["request"].message_type.fields_by_name
    with pytest.raises(KeyError):
        database.FindFileContainingSymbol("no.Such")


def test_two_servers_share_neither_port_nor_data(shared_server, tmp_path):
    for data, listen, words in [
        (tmp_path, shared_server.address, "cannot listen"),
        (shared_server.data, "127.0.0.1:0", "another cubinetd"),
    ]:
        command = [BIN / "cubinetd", "--data-dir", data, "--listen", listen]
        done = subprocess.run(command, capture_output=True, text=True, timeout=30, check=False)
        assert (done.returncode, words in done.stderr) == (3, True)
