# SPDX-License-Identifier: MIT
"""Finds a domain's kernel and its disk's type, and packs its first files."""

import itertools
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from vm.boot import Archive, drivers

from .protocol import Failure

# The image is not trusted, so the host reads nothing of it but these bytes.
MAGIC_NUMBERS = {
    "xfs": (0, b"XFSB"),
    "squashfs": (0, b"hsqs"),
    "erofs": (1024, b"\xe2\xe1\xf5\xe0"),
    "btrfs": (0x10040, b"_BHRfS_M"),
    "iso9660": (0x8001, b"CD001"),
    "ext4": (1080, b"\x53\xef"),
}
READ_ONLY_TYPES = ("squashfs", "erofs", "iso9660")
FAT_LABELS = (54, 82)


@dataclass(frozen=True)
class Kernel:
    image: Path
    modules: Path


def find_kernel(given: Path | None) -> Kernel:
    running = Path(f"/boot/vmlinuz-{os.uname().release}")
    image = given or running
    try:
        with image.open("rb") as file:
            header = file.read(0x10000)
    except OSError as error:
        raise Failure(
            f"cannot read the kernel {image}: {error.strerror}; name another with --kernel"
        ) from None
    # The boot protocol's header points to the version.
    version = header[0x200 + int.from_bytes(header[0x20E:0x210], "little") :]
    release = re.match(rb"[\w.+~-]+", version)
    if header[0x202:0x206] != b"HdrS" or not release:
        raise Failure(f"{image} is not a Linux kernel for x86, such as {running}")
    places = [root / "lib/modules" / release[0].decode() for root in (image.parent, Path("/"))]
    for modules in places:
        if (modules / "modules.dep").exists():
            return Kernel(image, modules)
    raise Failure(f"the modules of {image} are in neither {places[0]} nor {places[1]}")


def file_system_type(disk: Path) -> str:
    with disk.open("rb") as file:
        start = file.read(0x11000)
    for name, (offset, magic) in MAGIC_NUMBERS.items():
        if start.startswith(magic, offset):
            return name
    if any(start.startswith(b"FAT", offset) for offset in FAT_LABELS):
        return "vfat"
    if start.startswith(b"QFI\xfb"):
        raise Failure(f"{disk} is a qcow2 image; convert it with 'qemu-img convert -O raw'")
    if start.startswith(b"\x55\xaa", 510):
        raise Failure(f"{disk} has partitions; choose one with --partition, and give its --type")
    raise Failure(f"cannot tell the file system of {disk}; name it with --type")


def firmware(kernel: Kernel, modules: Iterable[bytes]) -> dict[Path, Path]:
    """The host's copies of the files that the modules declare, by their paths in the domain."""
    found: dict[Path, Path] = {}
    names = (name for each in modules for name in re.findall(rb"\0firmware=(\w[!-~]*)", each))
    for name, root in itertools.product(names, (kernel.modules.parents[2], Path("/"))):
        for suffix in "", ".xz", ".zst":
            for file in root.glob(f"lib/firmware/{name.decode()}{suffix}"):
                found.setdefault(file.relative_to(root), file)
    return found


def initramfs(kernel: Kernel, init: bytes, wanted: list[str]) -> bytes:
    modules = drivers(kernel.modules, ["virtio_pci", "virtio_console", *wanted])
    files = firmware(kernel, modules.values())

    archive = Archive()
    archive.add_program("init", init)
    archive.add_directory("drivers")
    for position, (name, content) in enumerate(modules.items()):
        archive.add_file(f"drivers/{position:03}-{name}", content)
    for directory in sorted({parent for path in files for parent in path.parents[:-1]}):
        archive.add_directory(str(directory))
    for path, file in files.items():
        archive.add_file(str(path), file.read_bytes())
    return archive.finish()
