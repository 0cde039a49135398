# SPDX-License-Identifier: MIT
"""Where the benchmarks run: in guests of several shapes, and on this machine."""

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
SCALING = ("thread-scaling", "process-scaling")
# Without the module, unmodified programs only trap.
API_BENCHMARKS = (
    *("getppid", "arguments", "statx", "pread", "overlap"),
    *(*SCALING, "tree", "chains", "echo", "pending"),
)


@dataclass(frozen=True)
class Run:
    name: str
    title: str
    launcher: tuple[str, ...]
    benchmarks: tuple[str, ...] = ()


def guest(*options: str) -> tuple[str, ...]:
    return ("scripts/vm", f"--timeout={TIME_LIMIT}", *options, "--")


def plan(cpus: int, has_module: bool) -> list[Run]:
    """The runs for a machine with so many CPUs. Up to half of them are dedicated."""
    isolated = guest("--append=isolcpus=1 nohz_full=1", "--module-args=cpus=0")
    runs = [
        Run("guest", "Two CPUs", guest()),
        Run("guest-isolated", "An isolated core", (*isolated, "taskset", "3"), ("isolation",)),
        Run("guest-one-cpu", "One CPU", guest("--smp=1")),
    ]
    dedicated = 1
    while cpus > 2 and dedicated <= cpus // 2:
        launcher = guest(f"--smp={cpus}", f"--module-args=cpus={cpus - dedicated}-{cpus - 1}")
        title = f"{dedicated} of {cpus} CPUs dedicated"
        runs.append(Run(f"guest-dedicated-{dedicated}", title, launcher, SCALING))
        dedicated *= 2
    host = ("timeout", str(TIME_LIMIT))
    if has_module:
        return [*runs, Run("host", "The host", host)]
    return [*runs, Run("host", "The thread backend", host, API_BENCHMARKS)]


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
