# SPDX-License-Identifier: MIT
"""Runs test programs, on the host or in a guest, and yields a verdict on each."""

import secrets
import shlex
import subprocess
import tempfile
from collections.abc import Iterator

from .programs import ROOT, RUNNER, Program
from .tap import Failure, Verdict, judge

TIMED_OUT = 124
# For booting, and for cleaning up after each program.
GUEST_SLACK_SECONDS = 60

Outcome = tuple[str, Verdict]


def judge_exit(lines: list[str], status: int, limit: int, accident: str = "") -> Verdict:
    if status == TIMED_OUT:
        accident = f"timed out after {limit} s"
    return judge(lines, status, accident)


def run_on_host(programs: list[Program], limit: int) -> Iterator[Outcome]:
    for program in programs:
        # Not a pipe, which a stray child could hold open.
        with tempfile.TemporaryFile("w+", errors="replace") as output:
            process = subprocess.Popen(
                ["timeout", "--kill-after=5", str(limit), *program.command()],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
            try:
                status = process.wait()
            finally:
                process.terminate()
            output.seek(0)
            yield program.name, judge_exit(output.read().splitlines(), status, limit)


def run_one_guest(pending: list[Program], limit: int, kernel: str) -> Iterator[Outcome]:
    """Takes programs off pending, until it is empty or one of them wrecks the guest."""
    marker = secrets.token_hex(8)
    guest_limit = (limit + GUEST_SLACK_SECONDS) * len(pending)
    command = [str(ROOT / "scripts/vm"), f"--kernel={kernel}", f"--timeout={guest_limit}", "--"]
    command += [str(RUNNER / "in-guest"), marker, str(limit)]
    command += [shlex.join(program.command()) for program in pending]

    lines: list[str] = []
    accident = ""
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    ) as guest:
        assert guest.stdout
        for line in guest.stdout:
            if line.startswith(marker):
                _, status, accident = line.rstrip("\n").split(" ", 2)
                yield pending.pop(0).name, judge_exit(lines, int(status), limit, accident)
                lines = []
            else:
                lines.append(line.rstrip("\n"))

    if pending and not accident:
        yield pending.pop(0).name, judge(lines, guest.returncode, "the guest failed")
    elif guest.returncode:
        yield "guest", Verdict(0, [Failure(f"exit status {guest.returncode}", lines)])


def run_in_guests(programs: list[Program], limit: int, kernel: str) -> Iterator[Outcome]:
    pending = list(programs)
    while pending:
        yield from run_one_guest(pending, limit, kernel)
