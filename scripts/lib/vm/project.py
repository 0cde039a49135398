# SPDX-License-Identifier: MIT
"""Where the project's files are, and how to bring them up to date."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BUILD = (ROOT / os.environ.get("MEMSC_BUILD", "build")).resolve()
GUEST_FILES = ROOT / "scripts/guest"
KERNELS = ("6.1", "6.12", "latest", "debug")


class Failure(Exception):
    """The guest could not do its job. The message is for the user."""


def install_packages() -> None:
    command = [str(ROOT / "scripts/install-deps"), "build", "guest"]
    if subprocess.run(command, stdin=subprocess.DEVNULL).returncode:
        raise Failure("cannot install the packages that a guest needs")


def fetch(what: str) -> Path:
    result = subprocess.run(
        [ROOT / "scripts/fetch", what], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
    )
    if result.returncode:
        raise Failure(f"cannot fetch {what}")
    return Path(os.fsdecode(result.stdout.rstrip(b"\n")))


def make(*products: Path) -> None:
    """Builds files under BUILD, silently unless that fails."""
    # Dependency files name their targets as the user's own make spells them.
    build = BUILD.relative_to(ROOT) if BUILD.is_relative_to(ROOT) else BUILD
    targets = [str(build / product.relative_to(BUILD)) for product in products]
    result = subprocess.run(
        ["make", "-C", str(ROOT), f"BUILD={build}", *targets],
        env=os.environ | {"MAKEFLAGS": ""},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    if result.returncode:
        sys.stderr.buffer.write(result.stdout)
        raise Failure(f"cannot build {' '.join(targets)}")
