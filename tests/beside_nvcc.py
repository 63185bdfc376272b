"""Runs a command line with plain nvcc and through the launcher, and compares what they leave."""

import json
import re
import shutil
import struct
import subprocess
from collections import namedtuple

from harness import BIN, ROOT, Cli

NVCC = ROOT / "build" / "peer-nvcc" / "nvidia" / "cu13" / "bin" / "nvcc"
KERNEL = "__global__ void k(int* p) { *p = 1; }\n"

# What nvcc itself varies: the process id in a temporary's name, and the hash of the source's folder
# in a module id.
VARYING = re.compile(rb"(?<=tmpxft_)[0-9a-f]{8}|(?<=_)[0-9a-f]{8}(?=_\d+_\w+?_(?:cu|cpp)_)")

Left = namedtuple("Left", "status out err files")


def masked(content):
    return VARYING.sub(b"00000000", content)


def sections(elf):
    """Each section's name, type, flags and content."""
    (table,) = struct.unpack_from("<Q", elf, 0x28)
    count, names_index = struct.unpack_from("<HH", elf, 0x3C)
    headers = [struct.unpack_from("<IIQQQQ", elf, table + 64 * i) for i in range(count)]
    names = elf[headers[names_index][4] :]
    no_bits = 8
    return [
        (
            masked(names[name : names.index(0, name)]).decode(),
            kind,
            flags,
            size if kind == no_bits else masked(elf[offset : offset + size]),
        )
        for name, kind, flags, _, offset, size in headers
    ]


def assert_same_code(ours, theirs, folder):
    """Section by section. GPU code may be compressed, so where that differs it is unpacked."""
    if ours == theirs or masked(ours) == masked(theirs):
        return
    assert ours.startswith(b"\x7fELF"), f"{ours[:2000]!r} differs from {theirs[:2000]!r}"
    fatbins = {".nv_fatbin", "__nv_relfatbin"}
    for our, their in zip(sections(ours), sections(theirs), strict=True):
        assert our[:3] == their[:3]
        if our[0] == ".symtab" and our != their:
            # Only the size of the fatbin's own symbol may differ.
            differing = [
                i for i in range(0, len(our[3]), 24) if our[3][i : i + 24] != their[3][i : i + 24]
            ]
            assert len(our[3]) == len(their[3])
            assert len(differing) <= 1
        elif our[0] not in fatbins:
            assert our == their, f"the section {our[0]} differs"
    (folder / "ours.o").write_bytes(ours)
    (folder / "theirs.o").write_bytes(theirs)
    command = [BIN / "cubinet", "diff", "theirs.o", "ours.o", "--json"]
    report = json.loads(subprocess.check_output(command, cwd=folder))
    assert (report["kernels"], report["warnings"]) == ([], [])


def steady(messages):
    """Without times and the names of temporaries."""
    lines = [line for line in messages.splitlines() if "Compile time" not in line]
    return [
        re.sub(r"\S*(?:tmpxft_|/cc)\S*?\.(\w+)\b(?!\.)", r"TEMPORARY.\1", line) for line in lines
    ]


class Build(Cli):
    """A folder of sources, with a client whose cache and log lie outside it."""

    def __init__(self, folder, server, **env):
        super().__init__(folder / "tree", server, **env)
        self.home = folder
        self.cache = folder / "cache"
        self.log = folder / "log"
        self.nvcc = NVCC
        self.env |= {"CUBINET_CACHE_DIR": str(self.cache), "CUBINET_LOG": str(self.log)}
        self.env |= {"CUBINET_STRICT": "1", "PWD": str(self.folder)} | env

    def files(self):
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}

    def calls(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()]

    def ran(self):
        """The tools that the last call made the server run."""
        return [step["tool"] for step in self.calls()[-1]["steps"] if not step["cached"]]

    def forget(self):
        shutil.rmtree(self.cache / "client" / "v1" / "plans", ignore_errors=True)

    def leaves(self, *command, **env):
        """What a command prints and writes. The folder is as before afterwards."""
        before = self.files()
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=self.env | env,
            capture_output=True,
            text=True,
            check=False,
        )
        after = self.files()
        changed = {
            path: after.get(path) for path in before | after if before.get(path) != after.get(path)
        }
        for path in changed:
            if path in before:
                path.write_bytes(before[path])
            else:
                path.unlink()
        files = {str(path.relative_to(self.folder)): content for path, content in changed.items()}
        return Left(done.returncode, steady(done.stdout), steady(done.stderr), files)

    def ours(self, *words, **env):
        return self.leaves(BIN / "cubinet", self.nvcc, *words, **env)

    def outcome(self, *words, **env):
        """Compiles, and keeps the outputs."""
        self.run(self.nvcc, *words, **env)
        return self.calls()[-1]["outcome"]

    def check(self, *words, varying=(), **env):
        """The launcher does as nvcc: at first, from the client's cache and from the server's."""
        theirs = self.leaves(self.nvcc, *words, **env)
        first = self.ours(*words, **env)
        assert first[:3] == theirs[:3]
        assert first.files.keys() == theirs.files.keys()
        for name in first.files.keys() - set(varying):
            assert_same_code(first.files[name], theirs.files[name], self.home)
        self.first_call = self.calls()[-1]
        if self.first_call["outcome"] in ["hit", "miss"]:
            assert self.ours(*words, **env) == first
            self.forget()
            assert self.ours(*words, **env) == first
            last = self.calls()[-1]
            # Such a source hits only within the same second.
            reads_clock = last["reasons"] == ["the source uses the date or the time"]
            assert first.status != 0 or last["outcome"] == "hit" or reads_clock
        return first
