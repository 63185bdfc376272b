"""Compiles the programs of a JSON file with an NVRTC, and prints all that can be learnt of each.

nvrtc_probe.py LIBRARY PROGRAMS_FILE
"""

import ctypes
import hashlib
import json
import sys
from pathlib import Path


def strings(texts):
    return (ctypes.c_char_p * len(texts))(*(text.encode() for text in texts))


def output(nvrtc, program, name):
    size = ctypes.c_size_t()
    status = getattr(nvrtc, f"nvrtcGet{name}Size")(program, ctypes.byref(size))
    buffer = ctypes.create_string_buffer(size.value)
    if size.value:
        status = getattr(nvrtc, f"nvrtcGet{name}")(program, buffer)
    is_text = name in ["PTX", "ProgramLog"]
    return [status, buffer.raw.decode() if is_text else hashlib.sha256(buffer.raw).hexdigest()]


def probe(nvrtc, source, name="k.cu", options=("-arch=sm_90",), headers=None, expressions=()):
    headers = headers or {}
    program = ctypes.c_void_p()
    given = [len(headers), strings(headers.values()), strings(headers)]
    assert (
        nvrtc.nvrtcCreateProgram(
            ctypes.byref(program), source.encode(), name and name.encode(), *given
        )
        == 0
    )
    for expression in expressions:
        assert nvrtc.nvrtcAddNameExpression(program, expression.encode()) == 0
    learnt = {"status": nvrtc.nvrtcCompileProgram(program, len(options), strings(options))}
    for kind in ["PTX", "CUBIN", "LTOIR", "OptiXIR", "ProgramLog"]:
        learnt[kind] = output(nvrtc, program, kind)
    for expression in [*expressions, "never_added"]:
        lowered = ctypes.c_char_p()
        status = nvrtc.nvrtcGetLoweredName(program, expression.encode(), ctypes.byref(lowered))
        learnt[expression] = [status, (lowered.value or b"").decode()]
    assert nvrtc.nvrtcDestroyProgram(ctypes.byref(program)) == 0
    return learnt


if __name__ == "__main__":
    # CUDA 13.0's NVRTC does not look for these beside itself.
    for builtins in Path(sys.argv[1]).parent.glob("libnvrtc-builtins.so.*"):
        ctypes.CDLL(str(builtins))
    library = ctypes.CDLL(sys.argv[1])
    print(
        json.dumps([probe(library, **each) for each in json.loads(Path(sys.argv[2]).read_text())])
    )
