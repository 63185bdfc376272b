"""What the program says of its own commands."""

import re

import pytest

from harness import BIN, ROOT


def test_every_command_stands_under_a_task(cli):
    text = cli.run("--help").stdout
    groups = dict(re.findall(r"^(\w.*):\n((?:  [a-z]+  .*\n(?: {4,}.*\n)*)+)", text, re.MULTILINE))
    assert "Subcommands" not in groups
    assert re.findall(r"^  (\w+)", groups["Run kernels on a GPU"], re.MULTILINE) == [
        "run",
        "bench",
        "trace",
    ]
    assert "  nvcc " in groups["Cache a build or a program that you have"]


@pytest.mark.parametrize(
    ("words", "expected"),
    [("comp", "compile"), ("compile k.cu --fast", "--fast-math"), ("toolchain ad", "add")],
)
def test_completion(cli, words, expected):
    script = f"""source "$0"; COMP_WORDS=("$1" {words}); COMP_CWORD={len(words.split())}
        _cubinet; echo "${{COMPREPLY[@]}}" """
    completion = ROOT / "deploy" / "completion.bash"
    assert cli.launch("bash", "-c", script, completion, BIN / "cubinet").split() == [expected]
