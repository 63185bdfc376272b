"""Prints compiler/cuda/names/system_names.txt for the toolchains in the given folders:

    python tools/system_names.py build/share/cubinet/toolchains/cuda-13.?

Run it for a new CUDA release, whose nvcc must then be compared with its NVRTC (allow_list.cc).
It keeps the names that the file has, since each system's g++ and glibc add their own.
"""

import ctypes
import json
import re
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

LISTED = Path(__file__).parents[1] / "compiler" / "cuda" / "names" / "system_names.txt"
HEADER = """\
# Written by tools/system_names.py. Every macro and global name that nvcc or NVRTC defines before it
# reads a source, but for those with a reserved spelling, such as __name and _Name.
"""
UNRESERVED_NAME = re.compile(r"\b(?!__|_[A-Z])[A-Za-z_]\w*")
# Keywords whose meaning depends on the host's ABI, or on GNU's dialect.
KEYWORDS = """asm catch char8_t char16_t char32_t co_await co_return co_yield delete dynamic_cast
export new register thread_local throw try typeid typeof virtual wchar_t"""
# The other keywords, which a probe cannot tell from names that are taken.
CORE_KEYWORDS = """alignas alignof and and_eq auto bitand bitor bool break case char class compl
concept const const_cast consteval constexpr constinit continue decltype default defined do double
else enum explicit extern false float for friend goto if inline int long mutable namespace noexcept
not not_eq nullptr operator or or_eq private protected public reinterpret_cast requires return
short signed sizeof static static_assert static_cast struct switch template this true typedef
typename union unsigned using void volatile while xor xor_eq"""


def file_of(toolchain: Path, role: str) -> Path:
    files = json.loads((toolchain / "toolchain.json").read_text())["files"]
    return toolchain / next(str(file[0]) for name, file in files.items() if name.startswith(role))


def probes_of(names: list[str]) -> str:
    """Each line is an error if, and only if, its name is a macro or is declared."""
    return "".join(f"namespace {name} {{}}\n" for name in names)


def refused(names: list[str], log: str) -> set[str]:
    return {names[int(line) - 1] for line in re.findall(r"probe\.cu\((\d+)\): error", log)}


def names_of_nvcc(toolchain: Path) -> set[str]:
    nvcc = file_of(toolchain, "bin/nvcc")
    with tempfile.TemporaryDirectory() as folder:

        def run(text: str, *flags: str) -> subprocess.CompletedProcess[str]:
            Path(folder, "probe.cu").write_text(text)
            command = [str(nvcc), "-std=c++20", f"-I{nvcc.parents[1]}/include", *flags, "probe.cu"]
            return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)

        # Without -std, GCC defines `linux` and `unix` too.
        macros = {
            "linux",
            "unix",
            *re.findall(r"#define (\w+)", run("", "-E", "-Xcompiler=-dM").stdout),
        }
        words = set(UNRESERVED_NAME.findall(run("", "-E").stdout))
        names = sorted(words - macros - set((KEYWORDS + " " + CORE_KEYWORDS).split()))
        log = run(probes_of(names), "-ptx", "-Xcudafe=--error_limit=1000000").stderr
    # A namespace can be opened again without an error.
    return macros | refused(names, log) | {"std"}


def names_of_nvrtc(toolchain: Path) -> set[str]:
    builtins = file_of(toolchain, "lib/libnvrtc-builtins")
    ctypes.CDLL(str(builtins))
    nvrtc = ctypes.CDLL(str(file_of(toolchain, "lib/libnvrtc.so")))
    include = file_of(toolchain, "include/cuda_runtime.h").parent

    def log_of(text: str) -> str:
        program, size = ctypes.c_void_p(), ctypes.c_size_t()
        nvrtc.nvrtcCreateProgram(ctypes.byref(program), text.encode(), b"probe.cu", 0, None, None)
        flags = [f"-I{include}", "-include=cuda_runtime.h", "-Xcudafe=--error_limit=1000000"]
        array = (ctypes.c_char_p * len(flags))(*(flag.encode() for flag in flags))
        nvrtc.nvrtcCompileProgram(program, len(flags), array)
        nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
        log = ctypes.create_string_buffer(size.value)
        nvrtc.nvrtcGetProgramLog(program, log)
        return log.value.decode()

    # NVRTC cannot list its names, but its built-in header is text in that library.
    texts = [path.read_bytes() for path in [builtins, *include.glob("cuda_runtime*.h")]]
    words = {
        word for text in texts for word in UNRESERVED_NAME.findall(text.decode("ascii", "replace"))
    }
    names = sorted(
        word for word in words - set((KEYWORDS + " " + CORE_KEYWORDS).split()) if word.isascii()
    )
    tests = "".join(f"#ifdef {name}\n#warning macro {name}\n#endif\n" for name in names)
    macros = set(re.findall(r"directive: macro (\w+)", log_of(tests)))
    names = [name for name in names if name not in macros]
    return macros | refused(names, log_of(probes_of(names)))


def system_names(toolchains: list[Path]) -> set[str]:
    names = set(KEYWORDS.split())
    for toolchain in toolchains:
        names |= names_of_nvcc(toolchain) | names_of_nvrtc(toolchain)
    return {name for name in names if UNRESERVED_NAME.match(name)}


if __name__ == "__main__":
    found = system_names([Path(folder).resolve() for folder in sys.argv[1:]])
    found |= set(re.sub("#.*", "", LISTED.read_text()).split())
    print(HEADER + textwrap.fill(" ".join(sorted(found)), 100, break_long_words=False))
