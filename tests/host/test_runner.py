# SPDX-License-Identifier: MIT
"""tests/run must not mistake anything for a pass."""

import subprocess
import sys
import tempfile
import textwrap
import unittest
from pathlib import Path

sys.path.insert(0, "tests")

from runner.programs import Program
from runner.tap import judge


def tally(text, status=0, accident=""):
    verdict = judge(text.splitlines(), status, accident)
    return verdict.passed, len(verdict.failures)


class Tap(unittest.TestCase):
    def test_complete_run_passes(self):
        self.assertEqual(tally("TAP version 13\n1..2\nok 1 a\n# note\nok 2 b"), (2, 0))

    def test_failure_keeps_only_its_own_output(self):
        (failure,) = judge(["1..2", "# fine", "ok 1 a", "# why", "not ok 2 b"], 1).failures
        self.assertEqual((failure.title, failure.output), ("b", ["# why", "not ok 2 b"]))

    def test_skip_fails(self):
        self.assertEqual(tally("1..1\nok 1 a # SKIP no reason"), (0, 1))

    def test_missing_or_empty_plan_fails(self):
        self.assertEqual(tally("ok 1 a"), (1, 1))
        self.assertEqual(tally("1..0"), (0, 1))

    def test_early_end_fails(self):
        self.assertEqual(tally("1..2\nok 1 a"), (1, 1))

    def test_trouble_after_the_last_result_fails(self):
        self.assertEqual(tally("1..1\nok 1 a", status=139), (1, 1))
        self.assertEqual(tally("1..1\nok 1 a", accident="the guest failed"), (1, 1))


class Unittest(unittest.TestCase):
    def run_class(self, body):
        with tempfile.TemporaryDirectory() as directory:
            file = Path(directory, "test_sample.py")
            header = "import time, unittest\nclass Sample(unittest.TestCase):\n"
            file.write_text(header + textwrap.indent(textwrap.dedent(body), "    "))
            result = subprocess.run(Program(file).command(), capture_output=True, text=True, env={})
        return tally(result.stdout, result.returncode)

    def test_only_success_passes(self):
        body = """
            time_limit = 1
            def test_passes(self): pass
            def test_fails(self): self.fail("ok 9 not a result")
            def test_raises(self): raise OSError
            def test_skips(self): self.skipTest("no")
            def test_hangs(self): time.sleep(60)
            def test_subtest_fails(self):
                with self.subTest(): self.fail()
        """
        self.assertEqual(self.run_class(body), (1, 5))

    def test_broken_class_fixture_fails(self):
        body = """
            @classmethod
            def tearDownClass(cls): raise OSError
            def test_passes(self): pass
        """
        self.assertEqual(self.run_class(body), (1, 1))
