"""The logic of launching, against a fake driver. tests/gpu has the same on a GPU."""

import struct

import numpy as np
import pytest

from harness import BIN, CASES, ROOT, run_bundle_example_offline, run_launch_tests


@pytest.fixture
def cli(cli):
    cli.use_fake_driver()
    return cli


@pytest.fixture
def saxpy(cli):
    np.save(cli.folder / "x.npy", np.arange(4, dtype=np.float32))
    return cli.compile(CASES / "saxpy.cu", target="80,90")["output"]


def test_launch_checks_and_what_reaches_the_driver(cli):
    run_launch_tests(cli, BIN / "fake_launch_test")


def test_the_examples(new_server, new_cli):
    server = new_server()
    cli = new_cli(server)
    cli.use_fake_driver()
    cli.launch(BIN / "compile_and_launch", ROOT / "examples" / "saxpy.cu")
    assert cli.driver_log()[1][:7] == [
        "launch",
        "saxpy",
        "1,1,1",
        "4,1,1",
        "0",
        "04000000",
        "00002041",
    ]
    # The fake driver computes nothing.
    assert run_bundle_example_offline(cli, server) == ["1", "2", "3", "4"]


def test_run_passes_numbers_by_their_parameters_types(cli, saxpy):
    out = cli.run("run", saxpy, "--grid=2,3", "--block=4", -7, 2, "null", "inout:x.npy").stdout
    assert out == "0 1 2 3\n"
    numbers = [struct.pack("<i", -7).hex(), struct.pack("<f", 2).hex(), "00" * 8]
    assert cli.driver_log()[1][1:8] == ["saxpy", "2,3,1", "4,1,1", "0", *numbers]


def test_run_goes_by_how_a_number_is_written_where_the_file_is_from_elsewhere(cli, saxpy):
    done = cli.run("run", saxpy, "--block=4", 7, 2.5, "null", "null", CUBINET_CACHE_DIR="other")
    assert "7 goes as i32" in done.stderr
    assert cli.driver_log()[1][5:7] == ["07000000", struct.pack("<f", 2.5).hex()]


def test_run_takes_null_for_a_pointer_that_looks_like_an_integer(cli):
    cli.write("k.cu", 'extern "C" __global__ void k(float** table, float* p) { *table = p; }')
    cli.run("run", cli.compile("k.cu", target="90")["output"], "--block=1", "null", "null")
    assert cli.driver_log()[1][5:] == ["00" * 8] * 2


def test_random_arrays_differ_from_each_other_and_not_from_run_to_run(cli, saxpy):
    command = ["run", saxpy, "--block=1", 0, 0, *["inout:rand:f32:8"] * 2]
    x, y = cli.run(*command).stdout.splitlines()
    assert x != y
    assert cli.run(*command).stdout.splitlines() == [x, y]


@pytest.mark.parametrize("dtype", ["?", "u1", ">i2", "f2", "f4", ">f8"])
@pytest.mark.parametrize("order", "CF")
def test_run_reads_and_writes_what_numpy_does(cli, saxpy, dtype, order):
    array = np.arange(24).reshape(2, 3, 4).astype(dtype, order=order)
    np.save(cli.folder / "é x.npy", array)
    cli.run("run", saxpy, "--block=1", 0, 0, "x.npy", "inout:é x.npy=y.npy")
    np.testing.assert_array_equal(np.load(cli.folder / "y.npy"), array)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["1", "1", "x.npy"], "takes 4 arguments, not 3"),
        (["1.5", "1", "x.npy", "x.npy"], "1.5"),
        (["5000000000", "1", "x.npy", "x.npy"], "5000000000"),
        (["x.npy", "1", "x.npy", "x.npy"], "parameter 0 is no pointer"),
        (["1", "1", "7", "x.npy"], "parameter 2 is a pointer"),
        (["1", "1", "absent.npy", "x.npy"], "absent.npy"),
        (["--grid=1,65536", "1", "1", "x.npy", "x.npy"], "grid.y is 65536"),
    ],
)
def test_run_names_a_mistake(cli, saxpy, arguments, cause):
    assert cause in cli.run("run", saxpy, "--block=1", *arguments, status=1).stderr
    assert [line[0] for line in cli.driver_log()] == ["load"]


@pytest.mark.parametrize(
    ("driver", "words"),
    [
        ({"FAKE_CUDA_DEVICES": "103"}, ["sm_80, sm_90", "sm_100f"]),
        ({"FAKE_CUDA_VERSION": "12080"}, ["13.0", "12.8", "580"]),
    ],
)
def test_unfit_code_is_refused_before_loading(cli, saxpy, driver, words):
    error = cli.run("run", saxpy, status=1, **driver).stderr
    assert [word for word in words if word not in error] == []
    assert not (cli.folder / "driver").exists()
