"""For Triton: a cache that machines share, and kernels that are compiled ahead of time."""

import json
import os
import re
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import triton
from triton.backends.compiler import GPUTarget

from cubinet import _program
from cubinet._bundle import Bundle, tag_text
from cubinet._compile import StrPath, words_of
from cubinet._errors import InputError
from cubinet._hooks import agent
from cubinet._hooks.triton_cache import CacheManager

__all__ = ["CacheManager", "Variant", "build"]

_RELEASE = tuple(map(int, re.findall(r"\d+", triton.__version__)[:2]))
if _RELEASE < (3, 4):
    raise ImportError(f"cubinet.triton needs Triton 3.4 or later, not {triton.__version__}")


@dataclass(frozen=True)
class Variant:
    """One specialisation of a `@triton.jit` function."""

    id: str
    function: Any
    signature: Mapping[str, str]
    """The type of each argument that is passed: "*fp16", "i32". With ":16", a multiple of 16."""
    constants: Mapping[str, object] = field(default_factory=dict)
    options: Mapping[str, object] = field(default_factory=dict)
    """Triton's, such as num_warps and num_stages."""
    tags: Mapping[str, object] = field(default_factory=dict)


def _passed(variant: Variant) -> dict[str, str]:
    return {name: kind for name, kind in variant.signature.items() if kind != "constexpr"}


def _source(variant: Variant) -> Any:
    function = variant.function
    if not isinstance(function, triton.JITFunction):
        raise InputError(f"{variant.id}: give a @triton.jit function; of an autotuned one, its .fn")
    defaults = {p.name: p.default for p in function.params if p.is_constexpr and p.has_default}
    constants = defaults | dict(variant.constants)
    passed = _passed(variant)
    missing_or_unknown = set(function.arg_names) ^ {*passed, *constants}
    given_twice = passed.keys() & constants
    wrong = missing_or_unknown | given_twice
    if wrong:
        raise InputError(
            f"{variant.id}: each argument needs a type or a constant, and no other name does: "
            + ", ".join(sorted(wrong))
        )
    types, hints = {}, {}
    for index, name in enumerate(function.arg_names):
        types[name], _, multiple = variant.signature.get(name, "constexpr").partition(":")
        if multiple not in ("", "16") or not re.fullmatch(r"\*?\w+", types[name]):
            raise InputError(
                f"{variant.id}: {variant.signature[name]!r} is no type such as '*fp16:16' or 'i32'"
            )
        if re.match("fp8|fp16|bf16", types[name]):
            raise InputError(f"{variant.id}: pass {name} as 'fp32', as Triton itself does")
        if multiple:
            hints[index,] = [["tt.divisibility", 16]]
    return triton.compiler.ASTSource(function, types, constants, hints)


def _without_unused_scratch(ptx: str, passed: int, uses_global: bool) -> str:
    """Of a kernel that is passed so many arguments.

    Triton adds a pointer to global scratch memory after them, and from 3.5 on one for profiling.
    """
    listed = re.search(r"\.entry\s+\S+?\s*\(([^()]*)\)", ptx)
    declarations = re.findall(r"\.param[^,]*", listed[1]) if listed else []
    scratch = declarations[passed:]
    if not listed or len(scratch) not in (1, 2) or not all(".ptr" in each for each in scratch):
        raise InputError(
            f"Triton {triton.__version__} gave a kernel with {passed} arguments "
            f"{len(declarations)} parameters, which this release of Cubinet cannot tell apart"
        )
    kept = passed + uses_global
    parameters = ",\n".join(each.strip() for each in declarations[:kept])
    ptx = f"{ptx[: listed.start(1)]}\n{parameters}\n{ptx[listed.end(1) :]}"
    for dropped in declarations[kept:]:
        # It passes them on to functions that it does not inline.
        name = re.escape(dropped.split()[-1])
        ptx = re.sub(rf"ld\.param\.\w+\s+(%\w+), \[{name}\];", r"mov.b64 \1, 0;", ptx)
    return ptx


def _check_launch(variant: Variant, facts: Any) -> None:
    """Refuses a kernel that needs more of its launch than a bundle can say."""
    if facts.launch_cooperative_grid or facts.launch_pdl:
        raise InputError(
            f"{variant.id}: a bundle cannot hold launch_cooperative_grid or launch_pdl; "
            "give launch() cooperative=True or programmatic=True instead"
        )
    if getattr(facts, "profile_scratch_size", 0):
        raise InputError(f"{variant.id}: a bundle cannot hold a kernel that Proton instruments")
    # Before 3.6, Triton may spread a program's blocks over several axes.
    cluster = tuple(getattr(facts, "cluster_dims", (facts.num_ctas, 1, 1)))
    if facts.num_ctas > 1 and cluster != (facts.num_ctas, 1, 1):
        raise InputError(
            f"{variant.id}: Triton {triton.__version__} gave it the cluster {cluster}, and a "
            "bundle needs a program's blocks along x; use Triton 3.6 or later"
        )


def _capability(target: str) -> int:
    number = re.fullmatch(r"(?:sm_?)?(\d+)\.?(\d)a?", target.lower())
    if not number:
        raise InputError(f"{target!r} is none of Triton's targets, such as 'sm_80' or 'sm_100a'")
    return int(number[1] + number[2])


def _own_toolchain(capability: int) -> str | None:
    """The server's toolchain with Triton's own ptxas for that GPU, if it has one."""
    from triton.backends.nvidia import compiler

    # Before 3.6, Triton has one ptxas for all targets.
    ptxas = compiler.get_ptxas(capability) if _RELEASE >= (3, 6) else compiler.get_ptxas()
    # Under `cubinet exec` that is a stand-in, beside a link to the real one.
    replaced = Path(ptxas.path).with_name(".replaced")
    try:
        return agent.ask_text(
            "toolchain", str(replaced.resolve() if replaced.exists() else ptxas.path)
        )
    except agent.AgentError:
        return None


def _describe(variant: Variant, target: str, path: Path) -> dict[str, Any]:
    """Writes its PTX to `path`, and gives its line of a manifest."""
    gpu = GPUTarget("cuda", _capability(target), 32)
    try:
        compiled = triton.compile(_source(variant), target=gpu, options=dict(variant.options))
    except (AssertionError, KeyError) as error:
        raise InputError(f"{variant.id}: Triton refuses this type or option: {error}") from error
    facts = compiled.metadata
    unknown = variant.options.keys() - facts._fields
    if unknown:
        raise InputError(f"{variant.id}: Triton has no option {min(unknown)}")
    _check_launch(variant, facts)
    uses_scratch = facts.global_scratch_size > 0
    ptx = _without_unused_scratch(compiled.asm["ptx"], len(_passed(variant)), uses_scratch)
    # With the source's path and lines in it, the key would differ from checkout to checkout.
    ptx = re.sub(
        r"(?m)^\s*\.(loc|file)\b.*\n", "", re.split(r"\n\s*\.section\s+\.debug", ptx)[0] + "\n"
    )
    ptx = re.sub(r"(?m)\s*//.*$", "", ptx)
    if facts.num_ctas > 1 and ".reqnctapercluster" not in ptx:
        ptx = ptx.replace("\n.reqntid", f"\n.reqnctapercluster {facts.num_ctas}\n.reqntid")
    path.write_text(ptx)

    types = [
        variant.signature[name] for name in variant.function.arg_names if name in _passed(variant)
    ]
    tags = {"signature": ",".join(types + ["*"] * uses_scratch)}
    if any(kind.startswith("*") and kind.endswith(":16") for kind in types):
        tags["alignment"] = "16"
    if facts.num_ctas > 1:
        tags["blocks_per_program"] = str(facts.num_ctas)
    if facts.global_scratch_size:
        tags["scratch_bytes_per_block"] = str(facts.global_scratch_size)
    # Triton's way around a fault of CUDA 13's ptxas.
    workaround = ["--regAllocOptLevel=2"] if _RELEASE >= (3, 7) else []
    return {
        "id": variant.id,
        "source": path.name,
        "targets": re.findall(r"\.target (sm_\w+)", ptx)[:1],
        "tags": tags | {name: tag_text(value) for name, value in variant.tags.items()},
        "options": {
            "dynamic_shared_bytes": facts.shared,
            "fused_multiply_add": facts.enable_fp_fusion,
            "ptxas": workaround + (facts.ptx_options or "").split(),
        },
    }


def build(
    variants: Iterable[Variant],
    targets: str | Iterable[str],
    output: StrPath,
    *,
    flags: Iterable[str] = (),
) -> Bundle:
    """Compiles into the bundle `output`, with no GPU. `flags` go to `cubinet build`.

    Each kernel takes the arguments of its signature and knows its block and shared memory, so
    `bundle[id].launch(grid, None, ...)` starts it, with or without Triton.
    """
    each_target = [name for text in words_of(targets) for name in re.findall(r"[^,; ]+", text)]
    variants, flags = list(variants), words_of(flags)
    if not variants or not each_target:
        raise InputError("a bundle needs at least one variant and one target")
    names_toolchain = any(flag.startswith(("--toolchain", "--server")) for flag in flags)
    if not names_toolchain and not os.environ.get("CUBINET_TOOLCHAIN"):
        # A kernel has one toolchain, and the newest target's ptxas takes the others' PTX too.
        toolchain = _own_toolchain(max(map(_capability, each_target)))
        flags += [f"--toolchain={toolchain}"] if toolchain else []
    with tempfile.TemporaryDirectory(prefix="cubinet-") as folder:
        # Triton makes other PTX for each target, so each has a manifest of its own.
        parts = [Path(folder, str(index), "part.bundle") for index in range(len(each_target))]
        for target, part in zip(each_target, parts, strict=True):
            part.parent.mkdir()
            lines = [
                json.dumps(_describe(variant, target, part.with_name(f"triton_{number}.ptx")))
                for number, variant in enumerate(variants)
            ]
            manifest = part.with_name("triton.jsonl")
            manifest.write_text("\n".join(lines))
            _program.run("build", manifest, "-o", part, *flags)
        _program.run("merge", "-o", output, *parts)

    return Bundle(output)
