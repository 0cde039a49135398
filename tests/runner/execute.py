# SPDX-License-Identifier: MIT
"""Runs test programs, on the host or in a guest, and yields a verdict on each."""

import os
import secrets
import shlex
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO

from .programs import ROOT, RUNNER, Program
from .tap import Failure, Verdict, judge

TIMED_OUT = 124
# For booting, and for cleaning up after each program.
GUEST_SLACK_SECONDS = 60
# Every time limit is multiplied by this.
SLOWDOWN = {"debug": 10, "arm64": 3}

# A name, its verdict, and the seconds that it took.
Outcome = tuple[str, Verdict, float]


def judge_exit(lines: list[str], status: int, limit: int, accident: str = "") -> Verdict:
    if status == TIMED_OUT:
        accident = f"timed out after {limit} s"
    return judge(lines, status, accident)


def run_on_host(programs: list[Program], limit: int) -> Iterator[Outcome]:
    """Runs as many at once as there are CPUs."""
    waiting = list(programs)
    running: dict[int, tuple[Program, subprocess.Popen[bytes], IO[str], float]] = {}
    with ExitStack() as cleanups:
        while waiting or running:
            while waiting and len(running) < len(os.sched_getaffinity(0)):
                # The last by name, which starts guests, is the slowest.
                program = waiting.pop()
                # Not a pipe, which a stray child could hold open.
                output = cleanups.enter_context(tempfile.TemporaryFile("w+", errors="replace"))
                process = subprocess.Popen(
                    ["timeout", "--kill-after=5", str(limit), *program.command()],
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                )
                cleanups.callback(process.terminate)
                running[process.pid] = program, process, output, time.monotonic()

            ended = os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT)
            assert ended
            program, process, log, start = running.pop(ended.si_pid)
            log.seek(0)
            verdict = judge_exit(log.read().splitlines(), process.wait(), limit)
            yield program.name, verdict, time.monotonic() - start


def run_one_guest(pending: list[Program], limit: int, kernel: str) -> Iterator[Outcome]:
    """Takes programs off pending, until it is empty or one of them wrecks the guest."""
    marker = secrets.token_hex(8)
    usual = max(SLOWDOWN.get(kernel, 1), SLOWDOWN.get(pending[0].arch, 1))
    slowdown = int(os.environ.get("MEMSC_TEST_SLOWDOWN", usual))
    limit *= slowdown
    guest_limit = (limit + GUEST_SLACK_SECONDS * slowdown) * len(pending)
    command = [str(ROOT / "scripts/vm"), f"--kernel={kernel}", f"--arch={pending[0].arch}"]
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
    ) as guest:
        assert guest.stdout
        for line in guest.stdout:
            if line.startswith(marker):
                _, status, accident = line.rstrip("\n").split(" ", 2)
                verdict = judge_exit(lines, int(status), limit, accident)
                yield pending.pop(0).name, verdict, time.monotonic() - start
                lines, start = [], time.monotonic()
            else:
                lines.append(line.rstrip("\n"))

    seconds = time.monotonic() - start
    if pending and not accident:
        yield pending.pop(0).name, judge(lines, guest.returncode, "the guest failed"), seconds
    elif guest.returncode:
        yield "guest", Verdict(0, [Failure(f"exit status {guest.returncode}", lines)]), seconds


def run_in_guests(programs: list[Program], limit: int, kernel: str) -> Iterator[Outcome]:
    pending = list(programs)
    while pending:
        yield from run_one_guest(pending, limit, kernel)
