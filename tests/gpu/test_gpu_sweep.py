"""Runs all of tests/sweep."""

import numpy as np
import pytest

from on_gpu import SWEEP_BATCHES, cupy_module, needs_gpu
from sweep.batches import SEEDS
from sweep.cases import BLOCK, ROWS
from sweep.programs import BYTES, FAMILIES, LIMIT, SIZE

pytestmark = needs_gpu


@pytest.mark.parametrize("batch", SWEEP_BATCHES)
def test_operations_agree_with_their_references(cli, batch):
    import cupy

    module, _ = cupy_module(cli, batch)
    wrong = []
    for number, case in enumerate(SWEEP_BATCHES[batch][1]):
        inputs = [cupy.asarray(np.frombuffer(each, "u1")) for each in case.inputs()]
        outputs = [cupy.full(ROWS * each.size, 0xA5, "u1") for each in case.result_types]
        module.get_function(f"k{number}")((case.threads // BLOCK,), (BLOCK,), (*inputs, *outputs))
        faults = case.faults([each.get().tobytes() for each in outputs])
        if faults:
            wrong.append(f"{case}: {len(faults)} wrong, such as {'; '.join(faults[:4])}")
    if wrong:
        pytest.fail("\n".join(wrong), pytrace=False)


def run_program(compiled, program, launch):
    """Gives the output. The same `launch` gives the same inputs."""
    import cupy

    module, kernels = compiled
    random = np.random.default_rng(launch)
    dtype = np.dtype(f"{program.element[0]}{BYTES[program.element]}")
    skipped = program.alignment // dtype.itemsize
    given, output, scratch = (cupy.zeros(skipped + SIZE, dtype)[skipped:] for _ in range(3))
    given.set(random.integers(-9, 10, SIZE).astype(dtype))
    own = cupy.asarray(random.integers(LIMIT, size=128))
    arguments = (given, output, scratch, own, np.int64(launch % LIMIT))
    shared = kernels[program.name]["dynamic_shared_bytes"]
    kernel = module.get_function(program.name)
    kernel.max_dynamic_shared_size_bytes = shared
    kernel((1,), (program.threads,), arguments, shared_mem=shared)
    return output.get()


@pytest.mark.parametrize("family", FAMILIES)
def test_programs_agree_with_their_plain_twins(cli, family):
    compiled, plain = (cupy_module(cli, f"{family}{end}.ptx") for end in ["", "_plain"])
    for seed in SEEDS:
        program = FAMILIES[family][0](seed, plain=False)
        launches = range(seed, seed + 8)
        wanted = [run_program(plain, program, launch) for launch in launches]
        assert np.any(wanted), program.name
        found = [run_program(compiled, program, launch) for launch in launches]
        np.testing.assert_array_equal(found, wanted, program.name)
