"""Other Linux systems than this one, as root folders, and the portable packages to try on them."""

import shutil
import subprocess
from pathlib import Path

from harness import BIN, ROOT

BUILD = ROOT / "build"
# By their release of glibc.
SYSTEMS = {"2.28": "redhat", "2.31": "bullseye", "2.41": "trixie"}
MANYLINUX = BUILD / "manylinux-x86_64"
NOBODY = 65534


def package(suffix, processor="x86_64"):
    (path,) = (BUILD / "packages").glob(f"cubinet-*manylinux_2_28_{processor}{suffix}")
    return path


def unpack_tarball(folder):
    folder.mkdir(exist_ok=True)
    folder.chmod(0o755)
    subprocess.run(
        ["tar", "-C", folder, "--strip-components=1", "-xf", package(".tar.gz")], check=True
    )
    return folder


def pinned_toolchains():
    """A folder with the default toolchain and the pinned host compiler."""
    folder = BUILD / "pinned-toolchains"
    add = [BIN / "cubinet", "toolchain", "add", "cuda-13.0", "--host-compiler=gcc-15.2"]
    subprocess.run(["env", f"CUBINET_TOOLCHAIN_DIR={folder}", *add], check=True)
    return folder


def make_redhat_root(root):
    """Red Hat's own build of glibc, from conda-forge's sysroot, with a shell for nvcc."""
    shutil.rmtree(root, ignore_errors=True)
    for folder in ["lib64", "bin", "proc"]:
        (root / folder).mkdir(parents=True)
    libraries = [*MANYLINUX.glob("x86_64-conda-linux-gnu/sysroot/lib64/*.so*")]
    # NVRTC needs these two.
    libraries += [MANYLINUX / "lib" / name for name in ["libstdc++.so.6", "libgcc_s.so.1"]]
    for library in filter(Path.is_file, libraries):
        shutil.copy(library, root / "lib64")
    shutil.copy("/bin/busybox", root / "bin" / "sh")
    (root / "complete").touch()


def root_folder(name):
    root = BUILD / "systems" / name
    if not (root / "complete").exists():
        if name == "redhat":
            make_redhat_root(root)
        else:
            root.parent.mkdir(exist_ok=True)
            subprocess.run([ROOT / "tools" / "debian_root", name, "amd64", root, "g++"], check=True)
    return root


class System:
    """A root folder with folders of this machine mounted into it."""

    def __init__(self, name, mounts):
        root = root_folder(name)
        script = f"set -e; mount --bind '{root}' '{root}'; cd '{root}'\n"
        for place, source in {"/dev": "/dev", **mounts}.items():
            script += f"mkdir -p '.{place}'; mount --rbind '{source}' '.{place}'\n"
        script += "mkdir -p tmp; mount -t tmpfs none tmp; mount --rbind /proc proc\n"
        # In a mere chroot the kernel would refuse user namespaces.
        script += "mount --move . /; exec chroot . /bin/sh -c 'echo ready; read _'"
        self.holder = subprocess.Popen(
            ["unshare", "--mount", "sh", "-c", script],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self.holder.stdout.readline() == b"ready\n"
        self.pid = self.holder.pid

    def prefix(self, folder):
        """Runs a command there, in that folder, as a user without privileges."""
        user = [f"--setuid={NOBODY}", f"--setgid={NOBODY}"]
        return [
            shutil.which("nsenter"),
            f"--target={self.pid}",
            "--mount",
            f"--wdns={folder}",
            *user,
        ]

    def close(self):
        self.holder.communicate()
