# SPDX-License-Identifier: MIT
"""One boot of a domain: its QEMU, and the memory and eventfds that clients share with it."""

import contextlib
import errno
import fcntl
import mmap
import os
import re
import socket
import struct
import subprocess
from pathlib import Path

from vm import boot

from . import images
from .protocol import BOARD, MESSAGE, PAGE, SLOT_SIZE, SLOTS, Failure, Message
from .settings import Settings

# With one possible CPU, an emulator would leave out barriers and atomic instructions.
CPUS = "1,maxcpus=2"
SANDBOX = "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny"
# For nopat, see boot_shared_memory().
KERNEL_ARGUMENTS = "quiet panic=-1 oops=panic nr_cpus=1 nopat"
LOG_SIZE = 64 * 1024
SEND_SECONDS = 10


def link_protections() -> list[str]:
    """The host's rules for links in shared directories, as arguments of a kernel."""
    rules = (file for file in Path("/proc/sys/fs").glob("protected_*") if os.access(file, os.R_OK))
    return [f"sysctl.fs.{file.name}={file.read_text().strip()}" for file in rules]


class Machine(contextlib.ExitStack):
    """Closing it kills the domain."""

    def __init__(self, settings: Settings, init: bytes) -> None:
        super().__init__()
        self.accelerated = boot.has_kvm()
        self.unanswered = 0  # pings
        self._log = b""
        self._received = b""
        try:
            if settings.disk and not settings.read_only:
                self._claim(settings.disk)
            self._share_memory(settings.poll_us)
            self._start(settings, init)
        except BaseException:
            self.close()
            raise

    def _own(self, fd: int) -> int:
        self.callback(os.close, fd)
        return fd

    def _claim(self, disk: Path) -> None:
        """QEMU's locks do not cover the host's kernel, and two kernels would ruin a file system."""
        for name in Path("/sys/block").glob("loop*/loop/backing_file"):
            if name.read_bytes() == bytes(disk.resolve()) + b"\n":
                raise Failure(f"{disk} is in use as /dev/{name.parts[3]}; unmount or detach that")
        try:
            self._own(os.open(disk, os.O_RDONLY | os.O_EXCL))
        except OSError as error:
            if error.errno == errno.EBUSY:
                raise Failure(f"{disk} is mounted or otherwise in use; unmount it") from None
            raise

    def _share_memory(self, poll_us: int) -> None:
        self.memory = self._own(os.memfd_create("memsc-domain", os.MFD_ALLOW_SEALING))
        os.ftruncate(self.memory, SLOTS * SLOT_SIZE)
        # A smaller file would give its clients SIGBUS.
        fcntl.fcntl(self.memory, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
        self._mapping = self.enter_context(mmap.mmap(self.memory, 0))
        BOARD.pack_into(self._mapping, 0, 0, poll_us)
        self.interrupts = [self._own(os.eventfd(0, os.EFD_NONBLOCK)) for _ in range(SLOTS)]

    def _start(self, settings: Settings, init: bytes) -> None:
        pairs = {name: socket.socketpair() for name in ("console", "control", "doorbell", "shm")}
        self.console, self.control, self.doorbell, shm = (
            self.enter_context(ours) for ours, _ in pairs.values()
        )
        emulated = not self.accelerated
        arguments = [KERNEL_ARGUMENTS, boot.x86_arguments(emulated), *settings.variables()]
        arguments += link_protections()

        with contextlib.ExitStack() as inherited:
            initrd = inherited.enter_context(open(os.memfd_create("initrd"), "wb"))
            initrd.write(images.initramfs(settings.kernel, init, settings.drivers()))
            initrd.flush()
            # An emulator repeats a string instruction once for each byte, or each word.
            command = [*boot.x86_emulator(emulated, ",erms=off,fsrm=off"), *boot.BARE]
            for name, (_, theirs) in pairs.items():
                inherited.enter_context(theirs)
                command += ["-chardev", f"socket,id={name},fd={theirs.fileno()}"]
            for option in (
                ("-sandbox", SANDBOX),
                ("-m", str(settings.memory_mib)),
                ("-smp", CPUS),
                ("-kernel", str(settings.kernel.image)),
                ("-initrd", f"/proc/self/fd/{initrd.fileno()}"),
                ("-append", " ".join(arguments)),
                ("-serial", "chardev:console"),
                ("-device", "ivshmem-doorbell,chardev=shm,addr=0x10,ioeventfd=off"),
                ("-device", "virtio-serial-pci,max_ports=3"),
                ("-device", "virtserialport,chardev=control,nr=1"),
                ("-device", "virtserialport,chardev=doorbell,nr=2"),
            ):
                command += option
            self.qemu = subprocess.Popen(
                [*boot.DIE_WITH_PARENT, *command, *settings.devices()],
                stdin=subprocess.DEVNULL,
                stdout=pairs["console"][1].fileno(),
                stderr=subprocess.STDOUT,
                pass_fds=[initrd.fileno(), *(theirs.fileno() for _, theirs in pairs.values())],
            )
        self.callback(self._kill)
        self.control.settimeout(SEND_SECONDS)
        # If QEMU has ended already, the console says why.
        with contextlib.suppress(ConnectionError):
            self._introduce_peers(shm)

    def _introduce_peers(self, shm: socket.socket) -> None:
        """Speaks the protocol of an ivshmem server. QEMU is peer 0, and each channel another."""
        # The version, QEMU's own number, and the memory.
        start: list[tuple[int, list[int]]] = [(0, []), (0, []), (-1, [self.memory])]
        peers = [(channel, [self.interrupts[channel]]) for channel in range(1, SLOTS)]
        for number, fds in start + peers:
            socket.send_fds(shm, [struct.pack("<q", number)], fds)

    def _kill(self) -> None:
        BOARD.pack_into(self._mapping, 0, 1, 0)
        self.qemu.kill()
        self.qemu.wait()
        while self.read_console():
            pass

    def clear_channel(self, channel: int) -> None:
        self._mapping[channel * SLOT_SIZE : channel * SLOT_SIZE + PAGE] = bytes(PAGE)

    def free_arena(self, channel: int) -> None:
        self._mapping.madvise(mmap.MADV_REMOVE, channel * SLOT_SIZE + PAGE, SLOT_SIZE - PAGE)

    def send(self, kind: Message, channel: int = 0, generation: int = 0) -> None:
        """If the domain does not take it, receive() soon finds that it has ended."""
        try:
            self.control.sendall(MESSAGE.pack(kind, channel, generation))
        except OSError:
            self.qemu.kill()

    def receive(self) -> list[tuple[int, int, int]]:
        try:
            data = self.control.recv(PAGE)
        except ConnectionError:
            data = b""
        if not data:
            raise Failure("it has ended")
        self.unanswered = 0
        data = self._received + data
        whole = len(data) - len(data) % MESSAGE.size
        self._received = data[whole:]
        return list(MESSAGE.iter_unpack(data[:whole]))

    def read_console(self) -> bool:
        """Keeps the end of what the kernel and QEMU print. False if there is no more."""
        try:
            data = self.console.recv(LOG_SIZE, socket.MSG_DONTWAIT)
        except (BlockingIOError, ConnectionError):
            return False
        self._log = (self._log + data)[-LOG_SIZE:]
        return bool(data)

    def log(self) -> str:
        """With nothing that a terminal would obey."""
        return re.sub(rb"[^\n -~]", b"", self._log).decode()
