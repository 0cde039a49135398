# SPDX-License-Identifier: MIT
"""Runs Debian's programs natively and under memsc. It is for guests only."""

import json
import os
import re
import socket
import subprocess
import tempfile
import time
import unittest
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

BUILD = Path(os.environ["MEMSC_BUILD"])
PREPARED = BUILD / "tests/real"
USR = (PREPARED / "programs/usr").resolve()
HOST = "127.0.0.1"
PORT = 7001
PF_IO_WORKER = 0x10

Command = Sequence[str | Path]

NATIVE: Command = []
ALWAYS: Command = ["memsc", "run", "--policy", "always", "--"]
AUTO: Command = ["memsc", "run", "--"]
INTERPOSED: Command = ["env", "MEMSC_PRELOAD=interpose", *ALWAYS]
COUNTED: Command = ["memsc", "run", "--policy", "always", "--stats", "--"]
# The first leaves the preload library dormant, as it is by default.
DEFERRING: Command = ["memsc", "run", "--sends", "defer", "--"]
COUNTED_DEFERRING: Command = ["memsc", "run", "--sends", "defer", "--stats", "--"]

if not Path("/run/vm/agent").exists():
    raise SystemExit("this is not a guest; use tests/real/run")

os.environ["PATH"] = f"{BUILD}/bin:{USR}/bin:{USR}/sbin:/usr/bin:/usr/sbin"
os.environ["LD_LIBRARY_PATH"] = str(USR / "lib/x86_64-linux-gnu")
os.environ["LC_ALL"] = "C.UTF-8"


def note(text: str) -> None:
    print(f"# {text}", flush=True)


def reads_and_writes(directory: Path) -> int:
    return sum(map(int, re.findall(r"sysc[rw]: (\d+)", (directory / "io").read_text())))


def accounts(pid: int) -> tuple[int, int]:
    """The kernel's count of a process's reads and writes: of all threads, and of its own."""
    own = 0
    for task in Path(f"/proc/{pid}/task").iterdir():
        try:
            if not int((task / "stat").read_text().rpartition(")")[2].split()[6]) & PF_IO_WORKER:
                own += reads_and_writes(task)
        except (FileNotFoundError, ProcessLookupError):
            continue  # A worker has retired.
    return reads_and_writes(Path(f"/proc/{pid}")), own


def deferred_sends(pids: list[int]) -> int:
    report = json.loads(subprocess.check_output(["memsc", "stat", "--json", "--interval=0.01"]))
    return sum(each["total"]["deferred"] for each in report["processes"] if each["pid"] in pids)


class Case(unittest.TestCase):
    time_limit = 1800
    maxDiff = None

    def scratch(self) -> Path:
        directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        directory.chmod(0o755)
        return directory

    def output(self, *command: str | Path) -> str:
        result = subprocess.run(command, capture_output=True, text=True)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        return result.stdout

    def launch(
        self, launcher: Command, command: Command, directory: Path, forwarded: int
    ) -> tuple[int, str]:
        """Returns the status and all output. If counted, that many calls must be served."""
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            status = subprocess.call(
                [*launcher, *command],
                cwd=directory,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
            log.seek(0)
            text = log.read()
        if launcher not in (COUNTED, COUNTED_DEFERRING):
            return status, text
        *_, report = re.finditer(r"memsc: +(\d+) forwarded.*\nmemsc: +(\d+) deferred.*", text)
        note(" ".join(report[0].split()))
        served = int(report[1 if launcher is COUNTED else 2])
        self.assertGreaterEqual(served, forwarded, text[-4000:])
        return status, text[: report.start()]

    @contextmanager
    def server(self, launcher: Command, command: Command) -> Iterator[int]:
        """Yields the server's process ID once it listens. It must end well on SIGTERM."""
        with subprocess.Popen([*launcher, *command]) as server:
            try:
                while not is_listening():
                    self.assertIsNone(server.poll(), "the server has ended")
                    time.sleep(0.05)
                yield server.pid
            finally:
                server.terminate()
        self.assertEqual(server.returncode, 0)

    @contextmanager
    def forwarding(self, launcher: Command, pids: list[int], due: int = 0) -> Iterator[None]:
        """Meanwhile workers make 99% of the reads and writes, or sends are deferred, if asked.

        If the load's own calls can be told from the rest, that many are `due`.
        """
        if launcher is DEFERRING:
            earlier = deferred_sends(pids)
            yield
            deferred = deferred_sends(pids) - earlier
            note(f"{deferred} sends deferred")
            self.assertGreater(deferred, 100)
            return

        def totals() -> list[int]:
            return [sum(column) for column in zip(*map(accounts, pids), strict=True)]

        before = totals()
        yield
        calls, own = (now - then for now, then in zip(totals(), before, strict=True))
        self.assertGreater(calls, 500)
        if launcher in (ALWAYS, INTERPOSED):
            note(f"{calls - own} of {calls} reads and writes forwarded")
            self.assertGreaterEqual(calls - own, 0.99 * (due or calls))


def is_listening() -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, PORT)) == 0
