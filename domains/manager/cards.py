# SPDX-License-Identifier: MIT
"""A network card of the host that a domain takes over, through vfio-pci."""

import os
import re
import resource
from dataclasses import dataclass
from pathlib import Path

from .protocol import SLOT_SIZE, SLOTS, Failure

ADDRESS = re.compile(r"([0-9a-f]{4,8}:)?([0-9a-f]{2}:[01][0-9a-f]\.[0-7])")
NETWORK_CLASS = "0x02"
# The card may write to all that the domain sees as memory: also the channels, and the BIOS.
OTHER_LOCKED_MIB = (SLOTS * SLOT_SIZE >> 20) + 8


@dataclass(frozen=True)
class Card:
    address: str

    @property
    def path(self) -> Path:
        return Path("/sys/bus/pci/devices", self.address)

    @property
    def modalias(self) -> str:
        """The name by which modprobe finds its driver."""
        return (self.path / "modalias").read_text().strip()

    def check(self, memory_mib: int) -> None:
        if not self.path.exists():
            raise Failure(f"there is no PCI device {self.address}; see 'lspci -D'")
        if not (self.path / "class").read_text().startswith(NETWORK_CLASS):
            raise Failure(f"{self.address} is not a network card; see 'lspci -D'")
        if not (group := self.path / "iommu_group").exists():
            raise Failure(
                f"no IOMMU guards {self.address}; enable it in the machine's firmware, "
                "and on Intel boot with intel_iommu=on"
            )
        driver = self.path / "driver"
        name = driver.resolve().name if driver.exists() else "no driver"
        if name != "vfio-pci":
            raise Failure(
                f"{self.address} is bound to {name}; as root, take it from the host with "
                f"'driverctl set-override {self.address} vfio-pci'"
            )
        node = Path("/dev/vfio", group.resolve().name)
        if not os.access(node, os.R_OK | os.W_OK):
            raise Failure(
                f"you may not use {node}, the group of {self.address}; have root chown it"
            )
        _, limit = resource.getrlimit(resource.RLIMIT_MEMLOCK)
        needed = memory_mib + OTHER_LOCKED_MIB
        if os.geteuid() and 0 <= limit < needed << 20:
            raise Failure(
                f"with a card, the domain locks {needed} MiB of memory, and your limit is "
                f"{limit >> 20} MiB; raise memlock in /etc/security/limits.conf"
            )
