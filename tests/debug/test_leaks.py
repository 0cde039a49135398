# SPDX-License-Identifier: MIT
"""Runs last, and so judges all that has run before it in the same guest."""

import subprocess
import unittest


class Kernel(unittest.TestCase):
    def test_no_memory_is_lost_and_locks_are_still_validated(self):
        result = subprocess.run(["memsc-leaks"], stderr=subprocess.PIPE, text=True)
        self.assertEqual(result.returncode, 0, result.stderr)
