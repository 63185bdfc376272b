"""After an edit, steps start on the module id and the stubs of the command's last run."""

from beside_nvcc import NVCC, assert_same_code
from harness import slow_source

COMMAND = ["-c", "k.cu", "-arch=sm_90"]


def source(first="first", parameter="int", value=1, host=1):
    # cicc is slow on it, so there is time to start the host's compiler meanwhile.
    return (
        f"int {first}() {{ return {host}; }}\n"
        f"namespace {{ __global__ void k({parameter}* p) {{ *p = {value}; }} }}\n"
        "void launch() { k<<<1, 1>>>(nullptr); }\n"
        f"#ifdef __CUDA_ARCH__\n{slow_source(11).split('__global__')[0]}\n#endif\n"
    )


def test_a_guess_changes_no_result(new_build, new_server):
    servers = [new_server("--jobs", "4"), new_server("--jobs", "1")]
    wide, narrow = builds = [new_build(server) for server in servers]
    for build in builds:
        build.run("toolchain", "push", NVCC)

    def counts_after(**edit):
        before = servers[0].stats()
        for build in builds:
            build.write("k.cu", source(**edit))
        made = wide.ours(*COMMAND, CUBINET_BASE_DIR=str(wide.folder)).files["k.o"]
        assert made == narrow.ours(*COMMAND, CUBINET_BASE_DIR=str(narrow.folder)).files["k.o"]
        assert_same_code(made, wide.leaves(NVCC, *COMMAND).files["k.o"], wide.home)
        assert wide.ran() == narrow.ran()
        after = servers[0].stats()
        assert after["cicc_runs"] == before["cicc_runs"] + 1
        return [after[name] - before[name] for name in ["guesses", "guesses_right"]]

    assert counts_after() == [0, 0]
    guesses, right = counts_after(value=2, host=2)
    assert guesses == right > 0
    for edit in [{"parameter": "long"}, {"first": "other"}]:
        guesses, right = counts_after(**edit)
        assert guesses > right
    assert servers[1].stats()["guesses"] == 0
