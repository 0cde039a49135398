# SPDX-License-Identifier: MIT
"""A few seconds of the fuzzer, from a fixed seed. `make fuzz` is the long run."""

import os
import subprocess
import unittest
from pathlib import Path

FUZZER = Path(os.environ["MEMSC_BUILD"]) / "tests/fuzz/fuzz"


class Fuzzer(unittest.TestCase):
    def test_the_kernel_survives_and_every_entry_ends_as_it_may(self):
        result = subprocess.run([FUZZER, "--seed=1", "--rounds=16"], capture_output=True, text=True)
        self.assertEqual(result.returncode, 0, result.stderr)
        for what in "ran", "bounced", "canceled", "msyncs", "scribbles", "deferred", "rows":
            self.assertRegex(result.stdout, rf"\b[1-9]\d* {what}")
        has_programs = not os.uname().release.startswith("6.1.")
        self.assertEqual("\n0 passes" not in result.stdout, has_programs)
