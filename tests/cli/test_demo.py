# SPDX-License-Identifier: MIT
"""The script behind `make demo`."""

import re
import subprocess
import unittest


def demo():
    return subprocess.run(["bench/demo", "--quick"], capture_output=True, text=True)


class Demo(unittest.TestCase):
    def test_busybox_is_forwarded_and_compared_with_traps_and_io_uring(self):
        result = demo()
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        dd, ls = (int(count) for count in re.findall(r"(\d+) forwarded \(", result.stdout))
        self.assertGreaterEqual(dd, 2 * 500)
        self.assertGreaterEqual(ls, 200)
        self.assertIn("500+0 records out", result.stdout)
        self.assertIn("\nthe same as without memsc\n", result.stdout)
        for baseline in "trap", "io_uring-64", "native":
            self.assertRegex(result.stdout, rf"\n  memsc\S* +{baseline} .* \d+\.\d\dx ")

    def test_it_fails_without_the_module(self):
        subprocess.run(["rmmod", "memsc"], check=True)
        self.addCleanup(subprocess.run, ["memsc-load"], check=True)
        result = demo()
        self.assertEqual((result.returncode, result.stdout), (1, ""))
        self.assertIn("not loaded", result.stderr)
