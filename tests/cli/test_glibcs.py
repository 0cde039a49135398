# SPDX-License-Identifier: MIT
"""The preload library on the glibcs of Enterprise Linux 8, 9 and 10."""

import re
import subprocess

from preload import BUILD, HELPERS, Case, Scenarios, method, run


class OnGlibc(Scenarios):
    @property
    def helpers(self):
        return HELPERS / f"glibc-{self.version}"

    def test_sends_are_deferred(self):
        options = {"preload": "", "sends": "defer", "stats": 1, "plans": self.helpers / "plans"}
        result = run(*self.launcher, self.helpers / "probe", "sends", **options)
        self.assertEqual((result.status, result.output), (0, f"{self.glibc}\n".encode()))
        self.assertGreater(int(re.search(r"(\d+) deferred", result.errors)[1]), 1000)

    def test_registers_and_the_red_zone_survive(self):
        self.check("registers")

    def test_the_stack_unwinds_from_every_instruction(self):
        self.check("unwinding")


class TooOldToRewrite(OnGlibc, Case):
    version, launcher, glibc = "2.28", method("auto"), "intact"

    def test_the_planner_refuses_it(self):
        command = [BUILD / "bin/memsc-plan", "--list", self.helpers / "root/lib64/libc.so.6"]
        result = subprocess.run(command, capture_output=True, text=True)
        self.assertEqual(result.returncode, 1)
        self.assertIn("older than glibc 2.34", result.stderr)

    def test_libpthread_may_be_absent_or_come_late(self):
        for scenario in "no_threads", "late_threads":
            result = self.succeed(self.helpers / "late", scenario, policy="always", wait="spin")
            self.assertGreater(result.forwarded, 0)


class RewritingWithLittleRoom(OnGlibc, Case):
    """Here the jump before the call that changes all threads' identity takes two instructions."""

    version, launcher, glibc = "2.34", method("rewrite"), "rewritten"


class Interposing(OnGlibc, Case):
    version, launcher, glibc = "2.34", method("interpose"), "intact"


class Rewriting(OnGlibc, Case):
    version, launcher, glibc = "2.39", method("rewrite"), "rewritten"
