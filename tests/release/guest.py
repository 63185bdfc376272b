"""Runs the aarch64 machine of tools/aarch64_guest, with a shell on its console."""

import os
import re
import shutil
import subprocess
import time

from systems import BUILD

FOLDER = BUILD / "aarch64-guest"
ROOT_FOLDER = FOLDER / "root"
AUTHORITIES = "/etc/ssl/certs/ca-certificates.crt"
# qemu's own addresses for the guest, its gateway and its name server.
ADDRESSES = "ip=10.0.2.15::10.0.2.2:255.255.255.0::eth0:off"
NAME_SERVER = "nameserver 10.0.2.3\n"
START = f"""
stty -echo -onlcr </dev/console; PS1= PS2=
export PATH=/opt/cubinet/bin:/usr/bin:/usr/sbin HOME=/tmp CUBINET_TOOLCHAIN_DIR=/toolchains
export PIP_CERT={AUTHORITIES} SSL_CERT_FILE={AUTHORITIES} PIP_ROOT_USER_ACTION=ignore
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t tmpfs tmp /tmp
mkdir -p /job; mount -t 9p -o trans=virtio job /job; cd /job
"""


class Guest:
    """Its /job is the folder `job`, and its port 7455 is `port` on loopback."""

    def __init__(self, job, port):
        (ROOT_FOLDER / "etc" / "resolv.conf").write_text(NAME_SERVER)
        (ROOT_FOLDER / AUTHORITIES[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(os.environ.get("SSL_CERT_FILE", AUTHORITIES), ROOT_FOLDER / AUTHORITIES[1:])
        root = "root=root rw rootfstype=9p rootflags=trans=virtio,cache=loose,msize=512000"
        command = ["qemu-system-aarch64", "-M", "virt", "-cpu", "neoverse-n1", "-m", "8G"]
        command += ["-display", "none", "-serial", "stdio", "-no-reboot"]
        command += ["-kernel", FOLDER / "kernel"]
        command += ["-append", f"console=ttyAMA0 quiet panic=-1 {root} {ADDRESSES} init=/bin/sh"]
        command += ["-netdev", f"user,id=net,hostfwd=tcp:127.0.0.1:{port}-:7455"]
        command += ["-device", "virtio-net-device,netdev=net"]
        for name, path in [("root", ROOT_FOLDER), ("job", job)]:
            command += ["-fsdev", f"local,id={name},path={path},security_model=none"]
            command += ["-device", f"virtio-9p-device,fsdev={name},mount_tag={name}"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.read_until(rb"# $")
        self.run(f"{START}date -s @{time.time():.0f}")

    def read_until(self, pattern):
        said = b""
        while not (found := re.search(pattern, said)):
            more = self.process.stdout.read1()
            assert more, said.decode()
            said += more
        return found

    def run(self, script, status=0):
        """Gives what the script has printed."""
        self.process.stdin.write(f'{{ {script}\n}} </dev/null; echo "[ended $?]"\n'.encode())
        self.process.stdin.flush()
        found = self.read_until(rb"\[ended (\d+)\]")
        said = found.string[: found.start()].decode()
        assert int(found[1]) == status, said
        return said.strip()

    def close(self):
        try:
            self.run("sync")
        finally:
            self.process.kill()
            self.process.communicate()
