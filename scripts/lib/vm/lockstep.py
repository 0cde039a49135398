# SPDX-License-Identifier: MIT
"""What sets a lock-step guest apart. The emulator's side is scripts/lockstep/qemu.patch."""

import time
from pathlib import Path

from .profile import Recording
from .project import BUILD, GUEST_FILES, fetch

MAX_CPUS = 32
PROFILE_SWITCH = BUILD / "vm/bin/vm-profile"
PROFILE_WRAPPER = GUEST_FILES / "profiled"
# Simulated time to idle before the command, while the kernel finishes its boot in the background.
SETTLE_SECONDS = 2
# Programs in the guest tell by the model's name that their time is simulated. With
# ERMS and FSRM they would copy by "rep movsb", which counts once for each byte.
CPU = "max,la57=off,erms=off,fsrm=off,model-id=QEMU lock-step CPU"
KERNEL_ARGUMENTS = (
    "tsc=reliable tsc_early_khz=1000000 nokaslr norandmaps "
    # These shorten the boot, above all the part in which many CPUs spin.
    "lpj=4000000 cpuhp.parallel=0 cryptomgr.notests"
)


def escape(path: Path) -> str:
    return str(path).replace(",", ",,")


def emulator(recording: Recording | None) -> list[str]:
    profile = f",lockstep-profile={escape(recording.counts)}" if recording else ""
    command = [str(fetch("lockstep-qemu") / "qemu-system-x86_64")]
    for option in (
        ("-L", "/usr/share/qemu"),
        ("-L", "/usr/share/seabios"),
        ("-cpu", CPU),
        ("-icount", "shift=0,sleep=off"),
        ("-accel", f"tcg,lockstep=on{profile}"),
        # The guest's random numbers come from these two.
        ("-seed", "1"),
        ("-rtc", time.strftime("base=%Y-%m-%d,clock=vm", time.gmtime())),
        # A device answers within the instruction that asks it.
        ("-global", "vhost-user-fs-device.event_idx=off"),
        ("-global", "virtio-serial-pci.ioeventfd=off"),
    ):
        command += option
    return command


def symbol_port(recording: Recording) -> list[str]:
    """The port to which PROFILE_WRAPPER writes."""
    file = f"file,id=symbols,path={escape(recording.kallsyms)}"
    return ["-chardev", file, "-device", "virtserialport,chardev=symbols"]
