# SPDX-License-Identifier: MIT
"""Where the benchmarks run: in lock-step guests of several shapes, and on this machine."""

import json
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from .results import ReportError, Row

ROOT = Path(__file__).resolve().parents[3]
TIME_LIMIT = 3600
PROGRAMS = ("dd", "ls", "tar", "shell")
API = ("getppid", "statx", "pread", "overlap", "tree", "chains", "pending")
THREADS = ("connections", "tokens", "handoff", "blocked")


@dataclass(frozen=True)
class Run:
    name: str
    title: str
    launcher: tuple[str, ...]
    benchmarks: tuple[str, ...] = ()


def guest(cpus: int, *options: str) -> tuple[str, ...]:
    return ("scripts/vm", "--lockstep", f"--smp={cpus}", f"--timeout={TIME_LIMIT}", *options, "--")


GUESTS = (
    Run(
        "programs",
        "Unmodified programs, and TCP echo",
        guest(4),
        (*PROGRAMS, "busybox-dd", "crowded", "trap-cost", "start", "sparse", "echo"),
    ),
    Run("one-cpu", "One CPU", guest(1), PROGRAMS),
    Run(
        "two-cpus",
        "libmemsc and M:N threads",
        (*guest(2), "memsc-ext4"),
        (*API, "udp-kv", "udp-forward", "traps", "idle", "memory", *THREADS),
    ),
    Run(
        "isolated",
        "An isolated core",
        guest(4, "--append=isolcpus=2 nohz_full=2", "--module-args=cpus=3"),
        ("siblings", "isolation"),
    ),
    Run(
        "scaling", "4 of 8 CPUs dedicated", guest(8, "--module-args=cpus=4-7"), ("thread-scaling",)
    ),
)


def plan(has_module: bool) -> list[Run]:
    """Without the module, the host has nothing to show for unmodified programs."""
    host = ("timeout", str(TIME_LIMIT))
    if has_module:
        return [*GUESTS, Run("host", "The host", host)]
    return [*GUESTS, Run("host", "The thread backend", host, (*API, "echo"))]


def measure(run: Run, options: list[str]) -> Row:
    command = [*run.launcher, "memsc", "bench", "--json", *options, *run.benchmarks]
    programs = ROOT / os.environ.get("MEMSC_BUILD", "build") / "bin"
    print(f"report: {run.name}: {shlex.join(command)}", file=sys.stderr)
    result = subprocess.run(
        command,
        cwd=ROOT,
        env=os.environ | {"PATH": f"{programs}:{os.environ['PATH']}"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
    )
    if result.returncode:
        raise ReportError(f"the run '{run.name}' failed with status {result.returncode}")
    return {"title": run.title, "command": shlex.join(command), **json.loads(result.stdout)}
