# SPDX-License-Identifier: MIT
"""Packs a guest's first files: busybox, the virtio drivers, the agent and the job."""

import grp
import os
import shlex
from dataclasses import dataclass
from pathlib import Path

from .boot import Archive, drivers
from .project import ARM64, GUEST_FILES, ROOT, Architecture, fetch

DRIVERS = ("virtio_pci", "virtio_console", "virtiofs")
FRESH_DIRECTORIES = (Path("/tmp"), Path("/run"), Path("/dev/shm"))
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


@dataclass
class Job:
    command: list[str]
    architecture: Architecture
    kernel: Path
    extra_drivers: list[Path]
    module: Path
    load_module: bool
    module_args: str
    terminal: os.terminal_size | None
    has_input: bool
    settle_seconds: int

    @property
    def agent(self) -> Path:
        return self.architecture.build / "vm/agent"


def group_file() -> bytes:
    """The host's /etc/group, with the group memsc."""
    content = Path("/etc/group").read_bytes()
    if b"\nmemsc:" in content:
        return content
    free = set(range(100, 1000)) - {group.gr_gid for group in grp.getgrall()}
    return content + b"memsc:x:%d:\n" % max(free)


def covered_directories(job: Job) -> list[Path]:
    """What the job needs from under the guest's fresh file systems, parents first."""
    return [
        path
        for path in sorted({ROOT, job.architecture.build, Path.cwd(), job.kernel.parent})
        if any(fresh in path.parents for fresh in FRESH_DIRECTORIES)
    ]


def environment(job: Job) -> dict[str, str]:
    inherited = {
        name: value
        for name, value in os.environ.items()
        if name in ("HOME", "LANG", "TERM", "TZ") or name.startswith(("LC_", "MEMSC_"))
    }
    build = job.architecture.build
    path = f"{build}/bin:{build}/vm/bin:{GUEST_FILES}/bin:{SYSTEM_PATH}:{os.getenv('PATH', '')}"
    return inherited | {
        "PATH": ":".join(dict.fromkeys(filter(None, path.split(":")))),
        "USER": "root",
        "MEMSC_BUILD": str(build),
        "MEMSC_KO": str(job.module),
        "MEMSC_KO_ARGS": job.module_args,
        "MODPROBE_OPTIONS": f"-d {job.kernel} -C {GUEST_FILES}/modprobe.conf",
    }


def job_script(job: Job, driver_names: list[str]) -> str:
    """Sets the variables that init reads, and its arguments to those of the agent."""
    settings = {
        "drivers": " ".join(driver_names),
        "load_module": str(GUEST_FILES / "bin/memsc-load") if job.load_module else "",
        "settle_seconds": str(job.settle_seconds),
        "system": str(fetch("system-arm64")) if job.architecture is ARM64 else "",
    }
    columns, rows = job.terminal or (0, 0)
    lines = [f"{name}={shlex.quote(value)}" for name, value in settings.items()]
    lines += [f"export {shlex.quote(f'{name}={text}')}" for name, text in environment(job).items()]
    stdio = map(str, (rows, columns, int(job.has_input)))
    lines += [shlex.join(["set", "--", *stdio, os.getcwd(), *job.command])]
    return "\n".join(lines) + "\n"


def pack(job: Job) -> bytes:
    modules = {file.name: file.read_bytes() for file in job.extra_drivers}
    modules |= drivers((job.kernel / "modules").resolve(), DRIVERS)
    modprobe = f'#!/bin/sh\nexec /sbin/modprobe -d {shlex.quote(str(job.kernel))} "$@"\n'
    busybox = fetch(f"busybox-static{job.architecture.suffix}") / "bin/busybox"

    archive = Archive()
    archive.add_directory("bin")
    archive.add_program("bin/busybox", busybox.read_bytes())
    archive.add_program("init", (GUEST_FILES / "init").read_bytes())
    archive.add_program("agent", job.agent.read_bytes())
    archive.add_program("modprobe", os.fsencode(modprobe))
    archive.add_file("group", group_file())
    archive.add_file("job", os.fsencode(job_script(job, list(modules))))
    archive.add_file("uncover", b"".join(bytes(path) + b"\n" for path in covered_directories(job)))
    archive.add_directory("drivers")
    for name, content in modules.items():
        archive.add_file(f"drivers/{name}", content)
    return archive.finish()
