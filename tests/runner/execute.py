# SPDX-License-Identifier: MIT
"""Runs test programs, on the host or in a guest, and yields a verdict on each."""

import os
import secrets
import shlex
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass

from .programs import ROOT, RUNNER, Program
from .tap import Failure, Verdict, judge

TIMED_OUT = 124
# For booting, and for cleaning up after each program.
GUEST_SLACK_SECONDS = 60
# Every time limit is multiplied by this.
SLOWDOWN = {"debug": 10, "arm64": 3, "idle": 4}

# A name, its verdict, and the seconds that it took.
Outcome = tuple[str, Verdict, float]


@dataclass(frozen=True)
class Guest:
    kernel: str
    cpus: str
    lockstep: bool
    module_args: str

    def vm_options(self) -> list[str]:
        options = [f"--kernel={self.kernel}", f"--smp={self.cpus}"]
        options += ["--lockstep"] if self.lockstep else []
        return [*options, f"--module-args={self.module_args}"]


def judge_exit(lines: list[str], status: int, limit: int, accident: str = "") -> Verdict:
    if status == TIMED_OUT:
        accident = f"timed out after {limit} s"
    return judge(lines, status, accident)


@contextmanager
def run_on_host(programs: list[Program], limit: int, idly: bool) -> Iterator[Iterator[Outcome]]:
    """Starts as many at once as there are CPUs. If idly, they get only time that nobody wants."""
    slowdown = SLOWDOWN["idle"] if idly else 1
    limit *= slowdown
    launcher = ["chrt", "--idle", "0"] if idly else []
    launcher += ["timeout", "--kill-after=5", str(limit)]
    started: list[subprocess.Popen[bytes]] = []

    def run(program: Program) -> Outcome:
        start = time.monotonic()
        # Not a pipe, which a stray child could hold open.
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            process = subprocess.Popen(
                [*launcher, *program.command()],
                env=os.environ | {"MEMSC_TEST_SLOWDOWN": str(slowdown)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
            started.append(process)
            status = process.wait()
            log.seek(0)
            verdict = judge_exit(log.read().splitlines(), status, limit)
        return program.name, verdict, time.monotonic() - start

    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        # The last by name, which starts guests, is the slowest.
        jobs = [pool.submit(run, program) for program in reversed(programs)]
        yield (job.result() for job in as_completed(jobs))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for process in started:
            process.terminate()


def run_one_guest(pending: list[Program], limit: int, guest: Guest) -> Iterator[Outcome]:
    """Takes programs off pending, until it is empty or one of them wrecks the guest."""
    marker = secrets.token_hex(8)
    usual = max(SLOWDOWN.get(guest.kernel, 1), SLOWDOWN.get(pending[0].arch, 1))
    slowdown = int(os.environ.get("MEMSC_TEST_SLOWDOWN", usual))
    limit *= slowdown
    guest_limit = (limit + GUEST_SLACK_SECONDS * slowdown) * len(pending)
    command = [str(ROOT / "scripts/vm"), *guest.vm_options(), f"--arch={pending[0].arch}"]
    command += [f"--timeout={guest_limit}", "--", str(RUNNER / "in-guest"), marker, str(limit)]
    command += [shlex.join(program.command()) for program in pending]

    lines: list[str] = []
    accident = ""
    start = time.monotonic()
    with subprocess.Popen(
        command,
        env=os.environ | {"MEMSC_TEST_SLOWDOWN": str(slowdown)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    ) as vm:
        assert vm.stdout
        for line in vm.stdout:
            if line.startswith(marker):
                _, status, accident = line.rstrip("\n").split(" ", 2)
                verdict = judge_exit(lines, int(status), limit, accident)
                yield pending.pop(0).name, verdict, time.monotonic() - start
                lines, start = [], time.monotonic()
            else:
                lines.append(line.rstrip("\n"))

    seconds = time.monotonic() - start
    if pending and not accident:
        yield pending.pop(0).name, judge(lines, vm.returncode, "the guest failed"), seconds
    elif vm.returncode:
        yield "guest", Verdict(0, [Failure(f"exit status {vm.returncode}", lines)]), seconds


def run_in_guests(programs: list[Program], limit: int, guest: Guest) -> Iterator[Outcome]:
    pending = list(programs)
    while pending:
        yield from run_one_guest(pending, limit, guest)
