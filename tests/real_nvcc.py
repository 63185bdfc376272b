"""Runs the toolchain's own nvcc, as the reference for what a source means."""

import re

from harness import toolchain_file


def run_nvcc(cli, *arguments, toolchain="cuda-13.0", status=0):
    nvcc = toolchain_file("bin/nvcc", toolchain)
    return cli.launch(nvcc, f"-I{nvcc.parents[1]}/include", *arguments, status=status)


def machine_code(cli, cubin):
    """Each function's encoded instructions, by its symbol."""
    listing = cli.launch(toolchain_file("bin/nvdisasm", "cuda-13.5"), "-c", "-hex", cubin)
    _, *pieces = re.split(r"\.section\s+\.text\.([^,\s]+)", listing)
    bodies = [re.findall(r"/\* 0x[0-9a-f]{16} \*/", body) for body in pieces[1::2]]
    assert bodies
    assert all(bodies)
    return dict(zip(pieces[::2], bodies, strict=True))


def assert_like_nvcc(cli, source, ours=(), theirs=(), target="90a", toolchain="cuda-13.0"):
    """Compiles with both, and gives our result."""
    result = cli.compile(source, *ours, "--toolchain", toolchain, "-oours.cubin", target=target)
    peer = ["-cubin", f"-arch=sm_{target}", *theirs, source, "-o", "peer.cubin"]
    run_nvcc(cli, *peer, toolchain=toolchain)
    assert machine_code(cli, "ours.cubin") == machine_code(cli, "peer.cubin")
    return result
