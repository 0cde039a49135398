# SPDX-License-Identifier: MIT
"""How to boot a stock kernel in QEMU. `memsc domain` is installed with this file alone."""

import lzma
import os
import re
import stat
import subprocess
from collections.abc import Collection
from pathlib import Path

Q35 = "q35,sata=off,smbus=off"
BARE = ("-nodefaults", "-no-user-config", "-no-reboot", "-display", "none")
DIE_WITH_PARENT = ("setpriv", "--pdeathsig", "KILL")
# A busy host can delay an emulated timer for long enough to fail the boot's timer check.
X86_ARGUMENTS = "console=ttyS0 unknown_nmi_panic no_timer_check"
TICKS_PER_SECOND = 250


class Archive:
    """A cpio archive in the "newc" format."""

    def __init__(self) -> None:
        self.data = bytearray()

    def add(self, name: str, mode: int, content: bytes = b"") -> None:
        path = name.encode() + b"\0"
        fields = (0, mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(path), 0)
        header = b"070701" + b"".join(b"%08x" % field for field in fields)
        for part in (header + path, content):
            self.data += part
            self.data += bytes(-len(self.data) % 4)

    def add_directory(self, name: str) -> None:
        self.add(name, stat.S_IFDIR | 0o755)

    def add_program(self, name: str, content: bytes) -> None:
        self.add(name, stat.S_IFREG | 0o755, content)

    def add_file(self, name: str, content: bytes) -> None:
        self.add(name, stat.S_IFREG | 0o644, content)

    def finish(self) -> bytes:
        self.add("TRAILER!!!", 0)
        return bytes(self.data)


def drivers(modules: Path, wanted: Collection[str]) -> dict[str, bytes]:
    """The modules with these names or aliases, and what they need, in load order.

    Their directory is ROOT/lib/modules/RELEASE. What is built in or unknown is left out.
    """

    def modprobe(*arguments: str) -> str:
        kernel = ("--dirname", str(modules.parents[2]), "--set-version", modules.name)
        command = ["modprobe", "--config", os.devnull, *kernel, "--all", *arguments]
        environment = {"PATH": "/usr/sbin:/sbin:/usr/bin"}
        return os.fsdecode(subprocess.run(command, env=environment, capture_output=True).stdout)

    # In one step, a blacklist on the host's command line would hide the aliases.
    names = modprobe("--resolve-alias", *wanted).split()
    found = {}
    for path in re.findall(r"(?m)^insmod (.*\.ko\S*)", modprobe("--show-depends", *names)):
        file = Path(path)
        content = file.read_bytes()
        found[file.name.removesuffix(".xz")] = (
            lzma.decompress(content) if file.suffix == ".xz" else content
        )
    return found


def has_kvm() -> bool:
    # Without these flags, /dev/kvm may open and then hang the guest.
    capable = re.search(r"^flags\b.*\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text(), re.M)
    return bool(capable) and os.access("/dev/kvm", os.R_OK | os.W_OK)


def accelerator(emulated: bool) -> list[str]:
    return ["-accel", "tcg,thread=multi" if emulated else "kvm"]


def x86_emulator(emulated: bool, emulated_features: str = "") -> list[str]:
    # Five-level page tables only make each emulated TLB miss slower.
    cpu = f"max,la57=off{emulated_features}" if emulated else "host"
    return ["qemu-system-x86_64", "-machine", Q35, "-cpu", cpu, *accelerator(emulated)]


def cycles_per_tick() -> int:
    """The kernel's lpj=, from the host's TSC. An emulated CPU can take seconds to measure it."""
    found = re.search(r"(?m)^bogomips\s*: (\d+)", Path("/proc/cpuinfo").read_text())
    return int(found[1]) * 500_000 // TICKS_PER_SECOND if found else 0


def x86_arguments(emulated: bool) -> str:
    # A guest's init starts the other CPUs; see scripts/guest/tcg_int3/. If the kernel
    # distrusted the TSC, every reading of the clock would be a system call.
    emulation = f" maxcpus=1 tsc=reliable lpj={cycles_per_tick()}" if emulated else ""
    return X86_ARGUMENTS + emulation
