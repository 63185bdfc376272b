"""Nothing in tests/sweep crashes a compiler: each case compiles, or is refused at its place."""

import os
import re
from pathlib import Path

import numpy as np
import pytest

from sweep.attributes import MLIR_KERNEL, MLIR_PLACES, malformed_llvm, malformed_mlir
from sweep.batches import compile_cases, compile_programs
from sweep.cases import all_cases
from sweep.operations import OPERATIONS
from sweep.programs import FAMILIES

DIALECTS = Path("/usr/lib/llvm-22/include/mlir/Dialect")
# Each malformed attribute is a compile of its own, so only `./dev soak` tries them all.
SOAK = os.environ.get("CUBINET_SOAK")
# Of what may be refused, these compile. They move bits, or test_gpu_passes.py runs them.
SIGN_AND_CHOICE = "arith.select|arith.negf|math.absf|math.copysign|select|fneg|llvm.fabs"
NOT_RUN = re.compile(
    rf"({SIGN_AND_CHOICE}|llvm.copysign|llvm.is.fpclass|.*cmpf? (true|false)).*"
    r"|arith.(ext|trunc)f .*f8E4M3FN\b.*"
)


@pytest.mark.parametrize("dialect", ["Arith", "Math"])
def test_the_sweep_has_every_operation(dialect):
    header = (DIALECTS / dialect / "IR" / f"{dialect}Ops.h.inc").read_text()
    names = set(re.findall(rf'StringLiteral\("({dialect.lower()}\.\w+)"\)', header))
    assert names - {each.name.split()[0] for each in OPERATIONS} <= {"arith.constant"}
    assert len(names) > 40


def test_the_check_tells_right_from_wrong():
    (case,) = (each for each in all_cases("llvm") if str(each) == "frem (float, float, float)")
    a, b = (np.frombuffer(each, "f4") for each in case.inputs())
    with np.errstate(all="ignore"):
        assert case.faults([np.fmod(a, b).tobytes()]) == []
        faults = case.faults([(a - np.trunc(a / b) * b).tobytes()])
    assert any(fault.startswith("[10000000000.0, 3.0] gives") for fault in faults)


@pytest.mark.parametrize(("target", "half"), [("sm_80", 0), ("sm_90", 1)])
@pytest.mark.parametrize("language", ["mlir", "llvm"])
def test_operations_compile(cli, language, target, half):
    cases = [each for each in all_cases(language, every_shape=False) if not each.may_be_refused()]
    # ptxas takes most of the time, and less without optimising.
    flags = ["-O0"]
    refused = compile_cases(cli, cases[half::2], "k.cubin", *flags, target=target)
    assert {str(case): message for case, message in refused.items()} == {}


@pytest.mark.parametrize("language", ["mlir", "llvm"])
def test_other_types_are_refused_at_their_place(cli, language):
    cases = [each for each in all_cases(language, every_shape=False) if each.may_be_refused()]
    refused = compile_cases(cli, cases, "k.cubin", target="sm_90")
    compiled = [str(case) for case in cases if case not in refused]
    assert [name for name in compiled if not NOT_RUN.fullmatch(name)] == []


@pytest.mark.parametrize("family", FAMILIES)
def test_random_programs_compile(cli, family):
    for plain, seeds in [(False, range(6)), (True, range(1))]:
        assert compile_programs(cli, family, seeds, plain, "k.cubin", target="sm_90") == {}


def test_the_kernel_for_malformed_attributes_is_valid(cli):
    source = MLIR_KERNEL.format(**dict.fromkeys(MLIR_PLACES, ""))
    assert len(cli.compile(cli.write("k.mlir", source), target="90")["kernels"]) == 2


@pytest.mark.parametrize(
    ("name", "sources"), [("k.mlir", malformed_mlir), ("k.ll", malformed_llvm)]
)
def test_malformed_attributes(cli, name, sources):
    faults = []
    for description, source in list(sources())[:: 1 if SOAK else 7]:
        cli.write(name, source)
        process = cli.start("compile", name, "-t", "sm_90")
        _, said = process.communicate()
        is_refused = process.returncode == 1 and re.search(rf"^{name}[:\d]*: error: ", said, re.M)
        if process.returncode != 0 and not is_refused:
            faults.append(f"{description}: {said[:150]}")
    assert faults == []
