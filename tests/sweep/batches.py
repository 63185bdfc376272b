"""Compiles many kernels as one file, and finds out which of them are refused."""

import bisect
import json

from sweep.cases import all_cases
from sweep.elements import BF16, F16
from sweep.programs import FAMILIES

SUFFIXES = {"mlir": "mlir", "llvm": "ll"}
BATCH_SIZE = 250
SEEDS = range(40)


def compile_batch(cli, language, kernels, output, *flags, target):
    """Compiles those of `kernels`, a text for each name, that it can. Gives the others' errors.

    A crash fails, and so does an error that has no place in a kernel.
    """
    left, refused = dict(kernels), {}
    source = f"batch.{SUFFIXES[language]}"
    start, end = ("gpu.module @sweep {", "}") if language == "mlir" else ("", "")
    flags = [*flags, "--bare-pointers"] if language == "mlir" else flags
    while left:
        cli.write(source, "\n".join([start, *left.values(), end]))
        process = cli.start("compile", source, "-t", target, "-o", output, "--json", *flags)
        out, err = process.communicate()
        if process.returncode == 0:
            break
        assert process.returncode == 1, err
        names, first_lines = list(left), [2]
        for text in left.values():
            first_lines.append(first_lines[-1] + text.count("\n") + 1)
        errors = [each for each in json.loads(out)["diagnostics"] if each["severity"] == "error"]
        assert errors, out
        for error in errors:
            assert error["file"] == source, error
            assert first_lines[0] <= error["line"] < first_lines[-1], error
            name = names[bisect.bisect(first_lines, error["line"]) - 1]
            refused.setdefault(name, error["message"])
            left.pop(name, None)
    return refused


def compile_cases(cli, cases, output, *flags, target):
    """The kernel of `cases[n]` is kN. Gives the errors of those that are refused, by case."""
    by_name = {f"k{n}": case for n, case in enumerate(cases)}
    kernels = {name: case.source(name) for name, case in by_name.items()}
    refused = compile_batch(cli, cases[0].language, kernels, output, *flags, target=target)
    return {by_name[name]: message for name, message in refused.items()}


def compile_programs(cli, family, seeds, plain, output, *flags, target):
    kind, own_flags = FAMILIES[family]
    programs = [kind(seed, plain) for seed in seeds]
    kernels = {program.name: program.source() for program in programs}
    return compile_batch(cli, "mlir", kernels, output, *own_flags, *flags, target=target)


def batches_to_run():
    """The target and the cases of each batch, by the name of its file of PTX."""
    batches = {}
    for language in SUFFIXES:
        cases = [case for case in all_cases(language) if not case.may_be_refused()]
        # sm_80 lacks many instructions for floats of 16 bits. A newer GPU runs its PTX too.
        narrow = [case for case in cases if {F16, BF16} & set(case.types)]
        for target, chosen in [("sm_90", cases), ("sm_80", narrow)]:
            for first in range(0, len(chosen), BATCH_SIZE):
                name = f"{language}_{target}_{first}.ptx"
                batches[name] = target, chosen[first : first + BATCH_SIZE]
    return batches
