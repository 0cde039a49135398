# SPDX-License-Identifier: MIT
"""Where the benchmarks run: in lock-step guests of several shapes, and on this machine."""

import json
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from . import cores, servers
from .results import ReportError, Row

ROOT = Path(__file__).resolve().parents[3]
TIME_LIMIT = 3600
PROGRAMS = ("dd", "ls", "tar", "shell")
API = ("getppid", "statx", "pread", "overlap", "tree", "chains", "pending")
THREADED_SERVERS = ("civetweb-threads", "memcached-threads")
THREADS = ("connections", "tokens", "convoy", "handoff", "blocked", *THREADED_SERVERS)


@dataclass(frozen=True)
class Run:
    name: str
    title: str
    launcher: tuple[str, ...]
    benchmarks: tuple[str, ...] = ()
    options: tuple[str, ...] = ()


def guest(cpus: int, *options: str) -> tuple[str, ...]:
    return ("scripts/vm", "--lockstep", f"--smp={cpus}", f"--timeout={TIME_LIMIT}", *options, "--")


def on_cores(count: int) -> Run:
    """The caller and so many dedicated cores. One round is enough to show the scaling."""
    return Run(
        cores.run_names(count)[0],
        f"One calling thread, with {count} dedicated core{'s' if count > 1 else ''}",
        (*guest(1 + count, f"--module-args=cpus=1-{count}"), "memsc-ext4"),
        tuple(work.benchmark for work in cores.FILE_CALLS),
        () if count == cores.USUAL else ("--pairs=1",),
    )


def echo_on_cores(count: int) -> Run:
    """The caller, enough clients to keep the server busy, and so many dedicated cores."""
    first = 1 + min(count + 2, 8)
    return Run(
        cores.run_names(count)[1],
        f"TCP echo, with {count} dedicated core{'s' if count > 1 else ''}",
        guest(first + count, f"--module-args=cpus={first}-{first + count - 1}"),
        ("echo", "echo-10000") if count in (1, cores.USUAL) else ("echo",),
        ("--pairs=1",),
    )


# The server, four clients, and the dedicated cores.
ONE_DEDICATED = guest(6, "--module-args=cpus=5")
TWO_DEDICATED = guest(7, "--module-args=cpus=5-6")
GUESTS = (
    Run(
        "servers",
        "Servers, with 1 dedicated core",
        ONE_DEDICATED,
        (*servers.BUSY, *servers.NOTHING_TO_GAIN),
    ),
    Run("servers-2", "Redis, with 2 dedicated cores", TWO_DEDICATED, ("redis", "redis-set")),
    Run(
        "redis-sizes",
        "Redis, by connections and by the size of a value",
        ONE_DEDICATED,
        tuple(name for name in (*servers.CONNECTIONS, *servers.VALUES) if name != "redis"),
    ),
    Run(
        "programs",
        "Unmodified programs",
        guest(4),
        (*PROGRAMS, "busybox-dd", "crowded", "trap-cost", "start", "sparse"),
    ),
    Run("one-cpu", "One CPU", guest(1), PROGRAMS),
    Run(
        "two-cpus",
        "libmemsc and M:N threads",
        (*guest(2), "memsc-ext4"),
        (*API, "udp-kv", "udp-forward", "traps", "idle", "memory", *THREADS),
    ),
    Run("functions", "Each function of libmemsc", guest(2), ("functions",)),
    *map(on_cores, cores.COUNTS),
    *map(echo_on_cores, cores.COUNTS),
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
    """All the runs. A host without the module runs only libmemsc's benchmarks."""
    host = ("timeout", str(TIME_LIMIT))
    trapping = (*host, "env", "MEMSC_BACKEND=trap")
    works, title = ("tree", "chains", "echo"), "libmemsc without the module"
    one_cpu = ("taskset", "--cpu-list", str(min(os.sched_getaffinity(0))))
    defaults = [
        Run("no-module", title, trapping, works),
        Run("no-module-1", f"{title}, on one CPU", (*one_cpu, *trapping), works),
    ]
    if has_module:
        return [*GUESTS, Run("host", "The host", host), *defaults]
    threaded = (*host, "env", "MEMSC_BACKEND=thread")
    return [*GUESTS, Run("host", "The thread backend", threaded, (*API, "echo")), *defaults]


def measure(run: Run, options: list[str]) -> Row:
    command = [*run.launcher, "memsc", "bench", "--json", *run.options, *options, *run.benchmarks]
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
