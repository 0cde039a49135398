# SPDX-License-Identifier: MIT
"""Where the project's files are, and how to bring them up to date."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BUILD = (ROOT / os.environ.get("MEMSC_BUILD", "build")).resolve()
GUEST_FILES = ROOT / "scripts/guest"
KERNELS = ("6.1", "6.12", "6.1-generic", "6.12-generic", "rt", "latest", "debug")


class Failure(Exception):
    """The guest could not do its job. The message is for the user."""


@dataclass(frozen=True)
class Architecture:
    name: str
    kernels: tuple[str, ...]
    build: Path
    # Ends the names of this architecture's entries in the cache.
    suffix: str = ""


NATIVE = Architecture("x86-64", KERNELS, BUILD)
ARM64 = Architecture("arm64", ("6.12",), BUILD / "arm64", "-arm64")
ARCHITECTURES = {architecture.name: architecture for architecture in (NATIVE, ARM64)}


def install_packages(architecture: Architecture) -> None:
    command = [str(ROOT / "scripts/install-deps"), "build", "guest"]
    command += ["arm64"] if architecture is ARM64 else []
    if subprocess.run(command, stdin=subprocess.DEVNULL).returncode:
        raise Failure("cannot install the packages that a guest needs")


def fetch(what: str) -> Path:
    result = subprocess.run(
        [ROOT / "scripts/fetch", what], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
    )
    if result.returncode:
        raise Failure(f"cannot fetch {what}")
    return Path(os.fsdecode(result.stdout.rstrip(b"\n")))


def make(architecture: Architecture, *products: Path) -> None:
    """Builds files in the architecture's directory, silently unless that fails."""
    directory = architecture.build
    # Dependency files name their targets as the user's own make spells them.
    build = directory.relative_to(ROOT) if directory.is_relative_to(ROOT) else directory
    targets = [str(build / product.relative_to(directory)) for product in products]
    # For arm64, build the command and the libraries too, since a plain make does not.
    targets += ["all"] if architecture is ARM64 else []
    variables = [f"BUILD={build}", *(["ARCH=arm64"] if architecture is ARM64 else [])]
    result = subprocess.run(
        ["make", "-C", str(ROOT), *variables, *targets],
        env=os.environ | {"MAKEFLAGS": ""},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    if result.returncode:
        sys.stderr.buffer.write(result.stdout)
        raise Failure(f"cannot build {' '.join(targets)}")
