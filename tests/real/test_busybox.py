# SPDX-License-Identifier: MIT
"""busybox's own test suite, on stock musl and on the patched one."""

import re
import shutil

from harness import BUILD, COUNTED, NATIVE, PREPARED, Case, note


class Busybox(Case):
    def results(self, launcher):
        top = self.scratch()
        shutil.copy(BUILD / "busybox/busybox", top)
        shutil.copy(PREPARED / "busybox/.config", top)
        for directory in "testsuite", "scripts":
            shutil.copytree(PREPARED / "busybox/source" / directory, top / directory)
        command = ["env", "SKIP_INTERNET_TESTS=1", "ECHO=/bin/echo", "./runtest"]
        _, text = self.launch(launcher, command, top / "testsuite", forwarded=20_000)
        return re.findall(r"^(?:PASS|FAIL|SKIPPED|UNTESTED): .*", text, re.M)

    def test_it_is_the_patched_musl_that_forwards(self):
        command = ["env", BUILD / "busybox/busybox", "dd", "if=/dev/zero", "of=out", "count=1000"]
        self.assertEqual(self.launch(COUNTED, command, self.scratch(), forwarded=2000)[0], 0)

    def test_the_suite_gives_the_same_results(self):
        native = self.results(NATIVE)
        passed = sum(line.startswith("PASS") for line in native)
        note(f"natively, {passed} of {len(native)} pass")
        self.assertGreater(passed, 700)
        self.assertEqual(self.results(COUNTED), native)
