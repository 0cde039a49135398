# SPDX-License-Identifier: MIT
"""The suites of tests/api and tests/prog on the host's kernel, under the sanitizers."""

import os
import re
import subprocess
import unittest
from pathlib import Path

ROOT = Path.cwd()
BUILD = Path(os.environ["MEMSC_BUILD"])
SUITE = [
    source.stem
    for source in sorted(Path("tests/api").glob("*.c"))
    if '"conformance.h"' in source.read_text()
] + ["prog-runs", "prog-calls", "prog-packets"]


class Sanitizers(unittest.TestCase):
    time_limit = 500

    def run_suite(self, sanitizer):
        # Dependency files name their targets as the user's own make spells them.
        build = BUILD.relative_to(ROOT) if BUILD.is_relative_to(ROOT) else BUILD
        jobs = f"-j{os.cpu_count()}"
        subprocess.run(
            ["make", "-s", jobs, f"BUILD={build}", f"test-{sanitizer}-programs"],
            stdout=subprocess.DEVNULL,
            check=True,
        )
        self.assertTrue(SUITE)
        for name in SUITE:
            # This compiler's runtimes cannot cope with newer kernels' wider address randomisation.
            result = subprocess.run(
                ["setarch", "--addr-no-randomize", BUILD / "tests" / sanitizer / name],
                env=os.environ | {"TSAN_OPTIONS": "halt_on_error=1"},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            complaints = re.sub(r"(?m)^(ok \d|# +(RUN|OK) ).*\n", "", result.stdout)
            self.assertEqual(result.returncode, 0, complaints)
            self.assertRegex(complaints, r"Totals: pass:[1-9]\d* fail:0 xfail:0 xpass:0 skip:0")
            self.assertNotIn("Sanitizer", complaints)

    def test_no_memory_error_leak_or_undefined_behaviour(self):
        self.run_suite("asan")

    def test_no_data_race(self):
        self.run_suite("tsan")
