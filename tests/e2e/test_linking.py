"""The linker generates LTO-IR's code with the options with which that was compiled."""

import re

import pytest

from harness import CASES, toolchain_file

NVCC = toolchain_file("bin/nvcc")
AXPY = 'extern "C" __global__ void NAME(float* p) { p[0] = p[1] * p[2] + p[3]; }'
QUOTIENTS = 'extern "C" __global__ void k(float* p) { p[0] = p[1] / p[2]; p[3] = sqrtf(p[4]); }'


def lto_ir(cli, name, *options, source=AXPY):
    cli.compile(cli.write(f"{name}.cu", source.replace("NAME", name)), "--emit=ltoir", *options)
    return f"{name}.ltoir"


def linked(cli, *arguments):
    return cli.run("link", *arguments, "-t80", "--emit=sass", "-o-").stdout


def float_instructions(sass):
    return set(re.findall(r"\b(?:FFMA|FMUL|FADD|FCHK|MUFU|CALL)[.\w]*", sass))


@pytest.mark.parametrize("frontend", ["nvrtc", "nvcc"])
@pytest.mark.parametrize(
    ("source", "options"),
    [
        (AXPY, ["--fmad=false"]),
        (AXPY, ["--ftz"]),
        (AXPY, ["--fast-math"]),
        (QUOTIENTS, ["--prec-div=false", "--prec-sqrt=false"]),
    ],
    ids=["fmad", "ftz", "fast", "quotients"],
)
def test_float_options_reach_the_linked_code(cli, frontend, source, options):
    options = [*options, "--frontend", frontend]
    through_lto = float_instructions(linked(cli, lto_ir(cli, "k", *options, source=source)))
    assert through_lto == float_instructions(cli.text("k.cu", "sass", *options))
    assert through_lto != float_instructions(cli.text("k.cu", "sass"))


@pytest.mark.parametrize("toolchain", ["cuda-12.9", "cuda-13.5"])
def test_every_toolchain_takes_the_noted_options(cli, toolchain):
    choice = f"--toolchain={toolchain}"
    assert "FFMA.FTZ" in linked(cli, lto_ir(cli, "k", "--ftz", "--frontend=nvrtc", choice), choice)


def test_a_stored_note_is_read(cli):
    assert float_instructions(linked(cli, CASES / "ftz_no_fmad.ltoir")) == {"FMUL.FTZ", "FADD.FTZ"}


def test_a_limit_on_registers_reaches_the_linked_code(cli):
    source = """__global__ void k(float* p) {
      float v[64];
      for (int i = 0; i < 64; ++i) v[i] = p[i];
      __syncthreads();
      for (int i = 0; i < 64; ++i) p[i + threadIdx.x] = v[63 - i];
    }"""
    code = lto_ir(cli, "k", "--max-registers=32", source=source)
    assert cli.json("link", code, "-t80")["kernels"][0]["registers"] <= 32


def test_inputs_that_conflict_are_refused_and_the_remedies_work(cli):
    flushing, plain = lto_ir(cli, "a", "--ftz"), lto_ir(cli, "b")
    refusal = cli.run("link", plain, flushing, "-t80", status=1).stderr
    assert "a.ltoir was compiled with --ftz=true and b.ltoir without" in refusal
    assert float_instructions(linked(cli, plain, flushing, "--ftz")) == {"FFMA.FTZ"}
    cli.compile("b.cu", "--relocatable")
    assert float_instructions(linked(cli, "b.cubin", flushing)) == {"FFMA.FTZ", "FFMA"}


def test_nvccs_joined_fatbins_of_lto_ir(cli):
    for name in "ab":
        source = cli.write(f"{name}.cu", AXPY.replace("NAME", name))
        cli.launch(
            NVCC, "-fatbin", "-dc", "-gencode=arch=compute_80,code=lto_80", "-ftz=true", source
        )
    cli.write("both.fatbin", cli.read("a.fatbin") + cli.read("b.fatbin"))
    assert linked(cli, "both.fatbin").count("FFMA.FTZ") == 2
    assert "not read, 2 times: LTO-IR for sm_80" in cli.run("inspect", "both.fatbin").stdout
    assert "only LTO-IR" in cli.run("check", "both.fatbin", "--device=8.0", status=1).stderr
    assert "1 changed, 0 unchanged" in cli.run("diff", "a.fatbin", "b.fatbin").stdout
