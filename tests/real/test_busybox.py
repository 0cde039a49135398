# SPDX-License-Identifier: MIT
"""busybox's own test suite, on stock musl and on the patched one."""

import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

from harness import BUILD, COUNTED, NATIVE, PREPARED, Case, note

# The suite starts thousands of processes. Under emulation, busybox's tools start much faster
# than the system's, and faster still at the addresses for which they were last translated.
FRAME_TOOLS = ("echo", "ln", "grep", "rm", "mkdir", "tr", "cmp", "sed")
# Two cases that compute for a quarter of an hour under emulation.
ARITHMETIC = r'testing "bc (parsing|printing) of numbers"'


class Busybox(Case):
    time_limit = 3600

    def results(self, launcher):
        top = self.scratch()
        shutil.copy(BUILD / "busybox/busybox", top)
        shutil.copy(PREPARED / "busybox/.config", top)
        for directory in "testsuite", "scripts":
            shutil.copytree(PREPARED / "busybox/source" / directory, top / directory)
        bc = top / "testsuite/bc.tests"
        script, left_out = re.subn(ARITHMETIC, ":", bc.read_text())
        self.assertEqual(left_out, 2)
        bc.write_text(script)
        tools = top / "tools"
        tools.mkdir()
        for name in FRAME_TOOLS:
            (tools / name).symlink_to(top / "busybox")
        command = ["setarch", "--addr-no-randomize", "env", f"PATH={tools}:{os.environ['PATH']}"]
        command += ["LC_ALL=C", "SKIP_INTERNET_TESTS=1", f"ECHO={tools}/echo", "./runtest"]
        _, text = self.launch(launcher, command, top / "testsuite", forwarded=20_000)
        return re.findall(r"^(?:PASS|FAIL|SKIPPED|UNTESTED): .*", text, re.M)

    def test_it_is_the_patched_musl_that_forwards(self):
        command = ["env", BUILD / "busybox/busybox", "dd", "if=/dev/zero", "of=out", "count=1000"]
        self.assertEqual(self.launch(COUNTED, command, self.scratch(), forwarded=2000)[0], 0)

    def test_the_suite_gives_the_same_results(self):
        with ThreadPoolExecutor() as pool:
            native, forwarded = pool.map(self.results, (NATIVE, COUNTED))
        passed = sum(line.startswith("PASS") for line in native)
        note(f"natively, {passed} of {len(native)} pass")
        self.assertGreater(passed, 700)
        self.assertEqual(forwarded, native)
