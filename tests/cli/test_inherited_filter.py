# SPDX-License-Identifier: MIT
"""A program that survives an inherited seccomp filter natively survives it under memsc."""

import os
import subprocess
import unittest

from command import BUILD, memsc

PROGRAMS = BUILD / "tests/programs"
BUILDS = ("glibc", "musl-stock", "musl-static")
FILTERED = [PROGRAMS / "glibc/inherited_filter", "exec"]
WITHOUT_ACCESS = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def outcomes(build, writes, *launcher, **variables):
    result = subprocess.run(
        [*launcher, PROGRAMS / build / "inherited_filter", str(writes)],
        env=os.environ | variables,
        capture_output=True,
        text=True,
        check=True,
    )
    return result.stdout.splitlines()


class Survival(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        # A loader makes some of the calls itself.
        cls.native = {build: outcomes(build, 1, MEMSC_DISABLE="1") for build in BUILDS}

    def check(self, *options, writes=10, **variables):
        for build in BUILDS:
            with self.subTest(build=build):
                self.assertGreater(sum("survived" in line for line in self.native[build]), 15)
                routed = outcomes(build, writes, "memsc", "run", *options, "--", **variables)
                self.assertEqual(routed, self.native[build])

    def test_by_default_on_isolated_cpus(self):
        self.check("--cpus=0", MEMSC_ISOLATED_CPUS="0", MEMSC_STATS="1")

    def test_always_forwarding_and_counting(self):
        self.check("--policy=always", "--stats")

    def test_by_default(self):
        """With enough writes for it to look at a sample of them."""
        self.check(writes=1500)

    def test_a_descendant_that_cannot_ask_the_module_is_not_killed_for_the_counts(self):
        routed = outcomes("glibc", 1, *WITHOUT_ACCESS, "memsc", "run", "--stats", "--")
        self.assertEqual(routed, self.native["glibc"])


class WritableMemory(unittest.TestCase):
    def test_a_dormant_library_leaves_stdio_alone(self):
        result = memsc("run", *FILTERED, "echo", "alive", variables={"MEMSC_ISOLATED_CPUS": "0"})
        self.assertEqual((result.returncode, result.stdout), (0, "alive\n"), result.stderr)

    def test_rewriting_is_refused_with_the_reason(self):
        result = memsc("run", *FILTERED, "env", "MEMSC_PRELOAD=rewrite", "true")
        self.assertEqual(result.returncode, 125)
        self.assertIn("a seccomp filter forbids writable code", result.stderr)

    def test_the_commands_own_filter_does_not_stop_the_counts(self):
        command = [*WITHOUT_ACCESS, *FILTERED, "memsc", "run", "--stats", "cat", "/dev/null"]
        result = subprocess.run(command, capture_output=True, text=True, check=True)
        self.assertIn("no permission to open /dev/memsc", result.stderr)
