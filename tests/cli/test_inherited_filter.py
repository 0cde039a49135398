# SPDX-License-Identifier: MIT
"""A program that survives an inherited seccomp filter natively survives it under memsc."""

import os
import subprocess
import unittest

from command import BUILD

PROGRAMS = BUILD / "tests/programs"
BUILDS = ("glibc", "musl-stock", "musl-static")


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
