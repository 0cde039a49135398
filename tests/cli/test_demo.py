# SPDX-License-Identifier: MIT
"""The script behind `make demo`."""

import re
import subprocess
import unittest


def demo():
    return subprocess.run(["bench/demo", "--quick"], capture_output=True, text=True)


class Demo(unittest.TestCase):
    def test_it_shows_both_rates_and_their_ratio(self):
        result = demo()
        self.assertEqual((result.returncode, result.stderr), (0, ""), result.stdout)
        rate = r" +([\d,]+) requests/s on \d\.\d cores, p99 [\d.]+ ms"
        found = re.search(
            rf"\n  redis-server{rate}\n  memsc run -- redis-server{rate}: ([\d.]+)x\n",
            result.stdout,
        )
        self.assertTrue(found, result.stdout)
        native, memsc, ratio = (float(text.replace(",", "")) for text in found.groups())
        # All three are rounded.
        self.assertGreaterEqual(ratio + 0.005, (memsc - 0.5) / (native + 0.5))
        self.assertLessEqual(ratio - 0.005, (memsc + 0.5) / (native - 0.5))
        self.assertIn("paid for with cores", result.stdout)
        self.assertNotIn("target", result.stdout)

    def test_it_fails_without_the_module(self):
        subprocess.run(["memsc-unload"], check=True)
        self.addCleanup(subprocess.run, ["memsc-load"], check=True)
        result = demo()
        self.assertEqual((result.returncode, result.stdout), (1, ""))
        self.assertIn("not loaded", result.stderr)
