# SPDX-License-Identifier: MIT
"""The two processes behind a guest: QEMU, and virtiofsd for its root."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from . import boot, lockstep
from .console import Console
from .profile import Recording
from .project import ARM64, Architecture

VIRTIOFSD = "/usr/lib/qemu/virtiofsd"
KERNEL_ARGUMENTS = (
    "loglevel=5 printk.time=1 sysrq_always_enabled panic=-1 panic_on_warn=1 oops=panic"
)
SYSRQ_SECONDS = 20


@dataclass
class Hardware:
    architecture: Architecture
    cpus: int
    memory: str
    emulated: bool
    lockstep: bool
    recording: Recording | None
    two_nodes: bool


def emulator(hardware: Hardware) -> list[str]:
    if hardware.lockstep:
        return [*lockstep.emulator(hardware.recording), "-machine", boot.Q35]
    if hardware.architecture is ARM64:
        # The architecture's own pointer authentication, and wide vectors, are slow to emulate.
        machine = ["-machine", "virt,gic-version=3,mte=on", "-cpu", "max,pauth-impdef=on,sve=off"]
        return ["qemu-system-aarch64", *machine, *boot.accelerator(hardware.emulated)]
    return boot.x86_emulator(hardware.emulated)


def nodes(hardware: Hardware) -> list[tuple[str, str]]:
    if not hardware.two_nodes:
        return [("-machine", "memory-backend=ram")]
    even, odd = ("".join(f",cpus={n}" for n in range(first, hardware.cpus, 2)) for first in (0, 1))
    # The kernel warns if one socket's CPUs are on different nodes.
    sockets = ("-smp", f"sockets={hardware.cpus}")
    return [sockets, ("-numa", f"node,memdev=ram{even}"), ("-numa", f"node{odd}")]


def platform_arguments(hardware: Hardware) -> str:
    if hardware.architecture is ARM64:
        return "console=ttyAMA0"
    if hardware.lockstep:
        return f"{boot.X86_ARGUMENTS} {lockstep.KERNEL_ARGUMENTS}"
    return boot.x86_arguments(hardware.emulated)


class Machine(contextlib.ExitStack):
    """A running guest. Leaving the context stops it."""

    def __init__(self) -> None:
        super().__init__()
        self._messages = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115

    def _spawn(self, command: Sequence[str], fds: Sequence[int]) -> "subprocess.Popen[bytes]":
        process = subprocess.Popen(
            [*boot.DIE_WITH_PARENT, *command],
            stdin=subprocess.DEVNULL,
            stdout=self._messages,
            stderr=self._messages,
            pass_fds=fds,
            start_new_session=True,
        )
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def _share_root(self) -> socket.socket:
        """Starts virtiofsd, and returns a connection to it."""
        # virtiofsd insists on being root, and on dropping its groups.
        as_root = [] if os.geteuid() == 0 else ["--map-root-user", "--map-auto"]
        read_only = [sys.executable, "-I", str(Path(__file__).with_name("share.py"))]
        options = "source=/,sandbox=chroot,cache=always,announce_submounts"

        connection = socket.socket(socket.AF_UNIX)
        with tempfile.TemporaryDirectory() as private, socket.socket(socket.AF_UNIX) as listener:
            listener.bind(f"{private}/root")
            listener.listen()
            connection.connect(f"{private}/root")
            command = ["unshare", "--mount", *as_root, *read_only, os.readlink("/proc/self/ns/mnt")]
            command += [VIRTIOFSD, f"--fd={listener.fileno()}", "--rlimit-nofile=0", "-o", options]
            self._file_server = self._spawn(command, [listener.fileno()])
        return connection

    def boot(
        self, hardware: Hardware, kernel: Path, initramfs: bytes, arguments: str, qemu: list[str]
    ) -> None:
        self.agent, agent = socket.socketpair()
        self._monitor, monitor = socket.socketpair()
        serial_port, serial = socket.socketpair()
        self.console = Console(serial_port)
        sockets = {"root": self._share_root(), "agent": agent, "monitor": monitor, "serial": serial}

        with tempfile.TemporaryFile() as initrd:
            initrd.write(initramfs)
            initrd.flush()
            command = [*emulator(hardware), *boot.BARE, *qemu]
            for name, end in sockets.items():
                command += ["-chardev", f"socket,id={name},fd={end.fileno()}"]
            for option in (
                *nodes(hardware),
                ("-object", f"memory-backend-memfd,id=ram,size={hardware.memory},share=on"),
                ("-m", hardware.memory),
                ("-smp", str(hardware.cpus)),
                ("-kernel", str(kernel / "vmlinuz")),
                ("-initrd", f"/proc/self/fd/{initrd.fileno()}"),
                ("-append", f"{KERNEL_ARGUMENTS} {platform_arguments(hardware)} {arguments}"),
                ("-serial", "chardev:serial"),
                ("-mon", "monitor,mode=control"),
                ("-device", "vhost-user-fs-pci,chardev=root,tag=host"),
                ("-device", "virtio-serial-pci,max_ports=3"),
                ("-device", "virtserialport,chardev=agent"),
            ):
                command += option
            if hardware.recording:
                command += lockstep.symbol_port(hardware.recording)
            fds = [initrd.fileno(), *(end.fileno() for end in sockets.values())]
            self._qemu = self._spawn(command, fds)
        for end in sockets.values():
            end.close()

    def used_files(self) -> set[Path]:
        """The host's regular files that the running guest has in its cache."""
        descriptors = Path(f"/proc/{self._file_server.pid}/fd").iterdir()
        paths = {Path(os.path.realpath(descriptor)) for descriptor in descriptors}
        return {path for path in paths if os.access(path, os.R_OK) and path.is_file()}

    def dump_tasks(self) -> None:
        """Has the kernel print every CPU's and task's stack on the console, and stop."""
        self._monitor.settimeout(SYSRQ_SECONDS)
        # If the guest cannot answer, the console shows as much as there is.
        with contextlib.suppress(OSError), self._monitor.makefile() as replies:

            def execute(command: str, **arguments: str) -> None:
                request = {"execute": command, "arguments": arguments}
                self._monitor.sendall(json.dumps(request).encode())
                for reply in replies:
                    if json.loads(reply).keys() & {"return", "error"}:
                        break

            execute("qmp_capabilities")
            # Log everything, show the CPUs, show the tasks, reboot.
            for key in (b"9", b"l", b"t", b"b"):
                seen = self.console.count(b"] sysrq: ")
                execute("chardev-send-break", id="serial")
                self.console.port.sendall(key)
                lines = 2 if key == b"9" else 1
                if not self.console.wait_for(b"] sysrq: ", seen + lines, SYSRQ_SECONDS):
                    # The first CPU is stuck with interrupts off. A panic shows where.
                    execute("inject-nmi")
                    self.console.wait_for(b"Kernel Offset:", 1, SYSRQ_SECONDS)
                    break

    def release(self) -> None:
        """Lets the guest power off, once its command has ended."""
        self.agent.shutdown(socket.SHUT_RDWR)

    def stop(self, grace_seconds: float) -> bool:
        """Returns whether the guest stopped by itself in that time."""
        try:
            self._qemu.wait(grace_seconds)
        except subprocess.TimeoutExpired:
            self._qemu.kill()
            return False
        return True

    def messages(self) -> str:
        """What QEMU and virtiofsd have printed."""
        self._messages.seek(0)
        return self._messages.read().decode(errors="replace")
