"""Which folder may use which, and a check of every #include against that. The lint runs it."""

import re
import sys
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# Every folder may use these, apart from the first itself.
SHARED = ["core/base", "core/types"]

# A folder may also use all that its dependencies may.
DEPENDENCIES: dict[str, list[str]] = {
    "core/base": [],
    "core/types": [],
    "core/access": [],
    "core/command_line": [],
    "core/formats": [],
    "core/http": [],
    "core/request": [],
    "core/toolchain": ["core/formats", "core/request"],
    "proto": ["core/request"],
    "plan": ["core/formats", "proto"],
    "cache/aws": ["core/http"],
    "cache": ["cache/aws"],
    "compiler/sandbox": [],
    "compiler/job": ["core/toolchain"],
    "compiler/stages": ["compiler/job"],
    "compiler/cuda": ["compiler/stages"],
    "compiler/driver": ["compiler/cuda"],
    "compiler/workers": ["compiler/job", "compiler/sandbox"],
    "compiler/runners": ["compiler/stages", "compiler/workers"],
    "compiler": ["compiler/driver", "compiler/runners"],
    "compiler/workers/nvidia/hermetic": ["compiler/job"],
    "compiler/workers/nvidia": ["compiler/workers", "compiler/workers/nvidia/hermetic"],
    "compiler/llvm_ir": ["compiler/job"],
    "compiler/mlir/analysis": [],
    "compiler/mlir/passes": ["compiler/job", "compiler/mlir/analysis"],
    "compiler/mlir/opt": ["compiler/mlir/passes"],
    "compiler/workers/llvm": ["compiler/llvm_ir", "compiler/mlir/passes", "compiler/workers"],
    "server/plans": ["cache", "compiler", "plan"],
    "server/fleet": ["core/access", "server/plans"],
    "server": ["client/bundle", "core/command_line", "server/fleet"],
    "client/bundle": ["core/formats"],
    "client/runtime/include": [],
    "client/runtime": ["client/bundle", "client/runtime/include"],
    "client/python": ["client/runtime/include"],
    "client/include": ["client/runtime/include"],
    "client/disk_cache": ["client/bundle", "proto"],
    "client/sources": ["client/disk_cache", "client/include"],
    "client/rpc": ["client/disk_cache", "client/include", "core/access"],
    "client/session": ["client/rpc", "client/sources", "core/toolchain"],
    "client/guard": ["core/formats"],
    "client/manifest": ["client/guard", "client/session"],
    "client/mirror": ["client/bundle", "core/http"],
    "client/fetcher": ["client/manifest", "client/mirror", "client/runtime"],
    "client": ["client/fetcher"],
    "client/inventory": ["client/bundle"],
    "client/build": ["client/inventory", "client/manifest"],
    "client/call_log": [],
    "client/launcher": ["client/call_log", "client/session", "core/formats", "plan"],
    "client/stand_ins": ["client/launcher"],
    "client/agent": ["client/fetcher", "client/stand_ins"],
    "client/libnvrtc": ["core/request"],
    "client/export": ["client/bundle"],
    "client/measure": ["client/runtime"],
    "client/cli": ["client/build", "client/fetcher", "client/measure", "core/command_line"],
    "client/cli/commands": ["client/agent", "client/cli", "client/export"],
}

# Other people's libraries that must stay out of the other folders, by how their headers start.
LIBRARIES: dict[str, list[str]] = {
    "archive": ["client/inventory"],
    "CLI/": ["core/command_line"],
    "curl/": ["core/http"],
    "grpc": ["client/rpc", "proto", "server"],
    "llvm/": ["compiler/llvm_ir", "compiler/mlir", "compiler/workers/llvm"],
    "mlir/": ["compiler/mlir", "compiler/workers/llvm"],
    "rocksdb/": ["cache"],
}

# Where `#include "cubinet/..."` is looked for.
PUBLIC_ROOTS = ["client", "client/runtime", "compiler", "core/types"]
# Text that is embedded, for other compilers to read.
EMBEDDED = ["client/export/tvm_ffi/", "compiler/workers/nvidia/hermetic/own_headers/"]
INCLUDE = re.compile(r'^#include (["<])(.+)[">]', re.MULTILINE)


def folder_of(path: str) -> str:
    """The folder of the table that a file belongs to. Installed headers go with their library."""
    folder = str(Path(path).parent).removesuffix("/cubinet")
    return folder if folder in DEPENDENCIES else folder.removesuffix("/include")


def usable_folders() -> dict[str, set[str]]:
    """For each folder, all that it may include. A cycle in the table raises an error."""
    usable: dict[str, set[str]] = {}
    for folder in TopologicalSorter(DEPENDENCIES).static_order():
        usable[folder] = {folder} if folder == SHARED[0] else {folder, *SHARED}
        for dependency in DEPENDENCIES[folder]:
            usable[folder] |= usable[dependency]
    return usable


def home_of(header: str) -> str | None:
    """The folder of one of our own headers, named as in an #include."""
    if header.startswith("cubinet/") and header.endswith(".pb.h"):
        return "proto"
    for path in [header, *(f"{root}/include/{header}" for root in PUBLIC_ROOTS)]:
        if (ROOT / path).exists():
            return folder_of(path)
    return None


def faults_of(path: str, text: str) -> list[str]:
    folder = folder_of(path)
    if folder not in DEPENDENCIES:
        return [f"{path}: {folder} is not in tools/layers.py"]
    usable = usable_folders()[folder]
    faults = []
    for quote, header in INCLUDE.findall(text):
        home = home_of(header) if quote == '"' else None
        if home is not None and home not in usable:
            faults.append(f"{path}: {folder} may not use {home} ({header})")
        for start, users in LIBRARIES.items():
            if quote == "<" and header.startswith(start) and not folder.startswith(tuple(users)):
                faults.append(f"{path}: {folder} may not use <{header}>")
    return faults


def main() -> int:
    faults = []
    for top in sorted({folder.split("/")[0] for folder in DEPENDENCIES}):
        for file in sorted([*(ROOT / top).rglob("*.cc"), *(ROOT / top).rglob("*.h")]):
            path = str(file.relative_to(ROOT))
            if not path.startswith(tuple(EMBEDDED)):
                faults += faults_of(path, file.read_text())
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
