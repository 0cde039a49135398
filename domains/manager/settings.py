# SPDX-License-Identifier: MIT
"""What a domain is made of, and the arguments that tell QEMU and the domain's init."""

from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Interface
from pathlib import Path

from .cards import Card
from .images import Kernel

# What QEMU's own network expects.
FORWARDED_ADDRESS = IPv4Interface("10.0.2.15/24")
# File systems look these up by name as they mount, so modprobe does not know of the need.
MOUNT_HELPERS = ("crc32c_generic", "nls_cp437", "nls_ascii", "nls_utf8")


@dataclass(frozen=True)
class Settings:
    kernel: Kernel
    memory_mib: int
    timeout: int
    poll_us: int
    disk: Path | None
    file_system: str | None
    partition: int | None
    read_only: bool
    forwards: list[tuple[int, int]]  # the host's port, and the domain's
    tap: str | None
    card: Card | None
    address: IPv4Interface | None
    gateway: IPv4Address | None

    @property
    def has_card(self) -> bool:
        return bool(self.card or self.tap or self.forwards)

    def network(self) -> list[str]:
        """As the values of --net."""
        if self.card:
            return [f"pci:{self.card.address}"]
        return [f"tap:{self.tap}"] if self.tap else [f"{a}:{b}" for a, b in self.forwards]

    def drivers(self) -> list[str]:
        """As modprobe names them. A card that is passed through may be a virtio one too."""
        disk = ["virtio_blk", *MOUNT_HELPERS, f"fs-{self.file_system}"] if self.disk else []
        network = ["virtio_net"] if self.has_card else []
        return disk + network + ([self.card.modalias] if self.card else [])

    def variables(self) -> list[str]:
        """For server/boot.c."""
        address = self.address or FORWARDED_ADDRESS
        values = {
            "DEVICE": self.disk and f"/dev/vda{self.partition or ''}",
            "TYPE": self.file_system,
            "READ_ONLY": self.read_only,
            "ADDRESS": self.has_card and address.ip,
            "NETMASK": self.has_card and address.netmask,
            "GATEWAY": self.gateway,
        }
        return [f"{name}={value}" for name, value in values.items() if value]

    def devices(self) -> list[str]:
        arguments = []
        if self.disk:
            driver = "host_device" if self.disk.is_block_device() else "file"
            drive = f"file.driver={driver},file.filename={str(self.disk).replace(',', ',,')}"
            # Even a read-only mount replays a journal, so that goes to a temporary copy.
            copy = "on" if self.read_only else "off"
            arguments += ["-drive", f"if=virtio,format=raw,snapshot={copy},werror=report,{drive}"]
        if self.card:
            arguments += ["-device", f"vfio-pci,host={self.card.address},rombar=0"]
        elif self.has_card:
            ports = "".join(f",hostfwd=tcp:127.0.0.1:{a}-:{b}" for a, b in self.forwards)
            tap = f"tap,ifname={self.tap},script=no,downscript=no"
            backend = tap if self.tap else f"user,restrict=on,ipv6=off{ports}"
            arguments += ["-netdev", f"{backend},id=net"]
            arguments += ["-device", "virtio-net-pci,netdev=net,romfile="]
        return arguments
