# SPDX-License-Identifier: MIT
"""For the tests of the preload library."""

import os
import subprocess
import tempfile
import unittest
from dataclasses import dataclass
from pathlib import Path

from command import BUILD

LIBRARY = BUILD / "lib/libmemsc-preload.so"
BUSYBOX = BUILD / "busybox/busybox"
HELPERS = BUILD / "tests/preload"
PROBE = HELPERS / "probe"
DD = ["dd", "if=/dev/zero", "bs=1", "count=1000", "status=none"]


@dataclass
class Run:
    status: int
    output: bytes
    errors: str
    calls: int  # reads and writes, of all threads
    forwarded: int  # those of any but the first thread


def count_calls(path):
    fields = dict(line.split(": ") for line in Path(path).read_text().splitlines())
    return int(fields["syscr"]) + int(fields["syscw"])


def run(*command, preload=LIBRARY, **options):
    """Each option sets a MEMSC_ variable. The kernel's own accounts tell who made the calls."""
    environment = {"PATH": "/usr/bin", "LC_ALL": "C", "LD_PRELOAD": str(preload)}
    environment |= {f"MEMSC_{name.upper()}": str(value) for name, value in options.items()}
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile("w+") as errors:
        with subprocess.Popen(command, env=environment, stdout=output, stderr=errors) as child:
            try:
                os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
                calls = count_calls(f"/proc/{child.pid}/io")
                trapped = count_calls(f"/proc/{child.pid}/task/{child.pid}/io")
            finally:
                child.kill()
        output.seek(0)
        errors.seek(0)
        return Run(child.returncode, output.read(), errors.read(), calls, calls - trapped)


class Case(unittest.TestCase):
    # Where the probe and the plans for its glibc are.
    helpers = HELPERS

    def setUp(self):
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def succeed(self, *command, **options):
        result = run(*command, **options)
        self.assertEqual((result.status, result.errors), (0, ""))
        return result

    def forward(self, *command, **options):
        result = self.succeed(*command, policy="always", **options)
        self.assertGreaterEqual(result.calls, 1000)
        self.assertGreaterEqual(result.forwarded, 0.99 * result.calls)
        return result.output

    def probe(self, scenario, glibc, launcher=(), **options):
        options = {"isolated_cpus": 0} | options
        output = self.succeed(*launcher, self.helpers / "probe", scenario, **options).output
        self.assertEqual(output.decode(), f"{glibc}\n")

    def check(self, scenario, **options):
        """For a class with a launcher, and with the word for what becomes of glibc."""
        options |= {"preload": "", "policy": "always", "plans": self.helpers / "plans"}
        self.probe(scenario, self.glibc, self.launcher, **options)

    def refuse(self, message, *command, **options):
        result = run(*command, **options)
        self.assertEqual((result.status, result.output), (125, b""))
        self.assertIn(message, result.errors)


def method(name):
    """A launcher that sets MEMSC_PRELOAD, and is itself left alone."""
    return ["env", f"LD_PRELOAD={LIBRARY}", f"MEMSC_PRELOAD={name}"]


class Scenarios:
    """What must hold under either method, for a Case that can check()."""

    def test_cancellation_ends_the_call_and_runs_cleanups(self):
        self.check("cancellation", wait="spin")

    def test_a_cancelled_transfer_ends_as_in_this_glibc(self):
        self.check("cancellation_half_way", wait="spin")

    def test_cancelling_makes_no_thread_under_a_filter(self):
        self.check("cancellation_under_a_filter")

    def test_no_call_goes_on_with_a_dropped_identity(self):
        self.check("identity", wait="spin")

    def test_children_that_share_memory_trap(self):
        self.check("children")

    def test_a_child_without_thread_local_storage_traps(self):
        self.check("blank_storage")

    def test_wrappers_do_as_they_do_natively(self):
        probe = self.helpers / "probe"
        *native, _ = self.succeed(probe, "wrappers", preload="").output.splitlines()
        result = run(
            *self.launcher,
            probe,
            "wrappers",
            preload="",
            policy="always",
            stats=1,
            plans=self.helpers / "plans",
        )
        self.assertEqual(result.output.splitlines(), [*native, self.glibc.encode()])
        self.assertRegex(result.errors, r" [1-9]\d+ forwarded")
