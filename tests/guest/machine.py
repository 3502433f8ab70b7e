"""Boots a root under QEMU, and runs commands in it."""

import base64
import contextlib
import json
import shutil
import socket
import subprocess

from tests.guest.root import HERE, PROJECT
from tests.support.slack import HOOK_PATH

HOST = "ap1.example.org"
SERVERS = {f"nfs{number}.example.org": f"127.0.0.{number + 1}" for number in range(1, 5)}
"""All are the guest's own nfsd. Each has an address, so that one can be cut off alone."""
BOOT_WITHIN = 900


class Guest:
    webhook = f"http://127.0.0.1:8099{HOOK_PATH}"
    """Of the Slack stand-in that runs in it."""

    def __init__(self, link):
        self._link, self._replies = link, link.makefile()

    def run(self, command, *, check=True, seconds=300, given=b""):
        """Runs `bash -e` as root, and returns what it printed on both streams."""
        request = {"command": command, "seconds": seconds, "input": base64.b64encode(given).decode()}
        self._link.settimeout(seconds + BOOT_WITHIN)
        self._link.sendall(json.dumps(request).encode() + b"\n")
        reply = json.loads(self._replies.readline())
        assert not (check and reply["status"]), f"{command}\nended with status {reply['status']}:\n{reply['output']}"
        return reply["output"]

    def put(self, path, content):
        self.run(
            f"install -D -m 644 /dev/stdin {path}", given=content.encode() if isinstance(content, str) else content
        )

    def slack(self):
        """Each message so far: its `body`, and when it came (`at`, by the guest's clock)."""
        return [json.loads(line) for line in self.run("cat /var/log/slack.jsonl").splitlines()]


@contextlib.contextmanager
def boot(root):
    """The disk and console.log are made beside `root`. The guest ends with the block."""
    disk = root.with_name("disk.img")
    _make_disk(root, disk)
    ours, theirs = socket.socketpair()
    # Emulated, since /dev/kvm is absent or cannot boot Linux on many machines that are virtual themselves.
    command = f"""qemu-system-x86_64 -accel tcg -cpu Nehalem -smp 2 -m 3G
        -nodefaults -nic none -display none -no-reboot -device nvme,drive=disk,serial=1 -device virtio-serial
        -chardev socket,id=agent,fd={theirs.fileno()} -device virtserialport,chardev=agent,name=agent""".split()
    command += ["-drive", f"file={disk},format=raw,if=none,id=disk,cache=unsafe"]
    command += ["-serial", f"file:{root.with_name('console.log')}", "-kernel", max(root.glob("boot/vmlinuz-*"))]
    # No initramfs: NVMe and ext4 are built into the kernel.
    options = (
        f"root=/dev/nvme0n1 rw rootwait console=ttyS0 mitigations=off systemd.default_timeout_start_sec={BOOT_WITHIN}"
    )
    with ours, subprocess.Popen([*command, "-append", options], pass_fds=[theirs.fileno()]) as qemu:
        theirs.close()
        try:
            guest = Guest(ours)
            guest.run("systemctl is-system-running --wait", check=False, seconds=BOOT_WITHIN)
            yield guest
        finally:
            qemu.kill()
            disk.unlink()


def _make_disk(root, disk):
    (root / "etc/hostname").write_text(f"{HOST}\n")
    servers = "".join(f"{address} {name}\n" for name, address in SERVERS.items())
    (root / "etc/hosts").write_text(f"127.0.0.1 {HOST} ap1 localhost\n{servers}")
    (root / "etc/resolv.conf").write_text("")
    (root / "guest").mkdir(exist_ok=True)
    for program in (HERE / "agent.py", HERE / "slack_log.py", PROJECT / "tests/support/slack.py"):
        shutil.copy(program, root / "guest")
    subprocess.run(["mkfs.ext4", "-qF", "-d", root, disk, "8G"], check=True, stdout=subprocess.DEVNULL)
