# SPDX-License-Identifier: MIT
"""memsc compare: what it runs, and what it reports. host/test_verdict checks the statistics."""

import json
import signal
import statistics
import subprocess
import tempfile
import unittest
from pathlib import Path

from command import BUILD, MEMSC, memsc

PAIRS = 6


def compare(*arguments, **options):
    return memsc("compare", f"--pairs={PAIRS}", *arguments, **options)


class Compare(unittest.TestCase):
    def setUp(self):
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def test_the_sides_take_turns_with_the_same_input_and_cpus(self):
        (self.directory / "in put").write_text("word\n")
        script = """
            read -r word
            while read -r name value; do
                [ $name != Cpus_allowed_list: ] || echo "run ${LD_PRELOAD:+memsc} $word $value"
            done </proc/self/status"""
        options = ["--input", self.directory / "in put", "--cpus=0", "--show-output"]
        result = compare(*options, "sh", "-c", script)
        self.assertEqual(result.returncode, 0, result.stderr)
        native, served = "run  word 0", "run memsc word 0"
        runs = [line for line in result.stderr.splitlines() if line.startswith("run ")]
        self.assertEqual(runs, [served, native] + [native, served, served, native] * (PAIRS // 2))
        self.assertIn(f"pair {PAIRS} of {PAIRS}, about ", result.stderr)
        self.assertRegex(result.stdout, r"(?m)^native +[\d.]+ m?s \([\d.]+ to [\d.]+\) +[\d.]+ m?s")
        self.assertRegex(result.stdout, r"(?m)^verdict +(no gain|faster on memsc): ")
        self.assertNotIn("\033", result.stdout + result.stderr)

    def test_the_figures_are_those_of_the_runs(self):
        copy = ["dd", "if=/dev/zero", "count=100"]
        report = json.loads(compare("--json", "--policy=always", *copy).stdout)
        self.assertGreaterEqual(report["forwarded"], 200)
        self.assertLess(report["forwarded"], 400)
        for side in "native", "memsc":
            for times in report[side].values():
                self.assertEqual(len(times["runs"]), PAIRS)
                self.assertGreater(times["most"], 0)
                self.assertEqual(times["least"], min(times["runs"]))
                self.assertAlmostEqual(times["median"], statistics.median(times["runs"]), 3)
        walls = (report[side]["wall_seconds"]["runs"] for side in ("native", "memsc"))
        ratios = [native / served for native, served in zip(*walls, strict=True)]
        self.assertAlmostEqual(report["speed"]["median"], statistics.median(ratios), 3)

    def test_a_failure_ends_the_comparison_and_is_shown(self):
        result = compare("sh", "-c", "echo out of luck >&2; exit 3")
        self.assertEqual((result.returncode, result.stdout), (1, ""))
        self.assertRegex(result.stderr, r"out of luck\nmemsc: on memsc, 'sh' exited with status 3")
        self.assertEqual(compare("--status= 1", "false").returncode, 0)

    def test_a_failure_in_a_later_run_counts_too(self):
        script = "echo >>runs; [ $(wc -l <runs) != 3 ] || kill -KILL $$"
        result = compare("sh", "-c", script, cwd=self.directory)
        self.assertEqual((result.returncode, result.stdout), (1, ""))
        self.assertIn("natively, 'sh' was killed by signal 9", result.stderr)

    def test_what_cannot_be_compared_is_refused(self):
        for arguments, status, culprit in [
            (["--pairs=5", "true"], 125, "--pairs must be a number from 6 to 1000, not '5'"),
            (["--pairs=7x", "true"], 125, "'7x'"),
            (["--cpus=0-", "true"], 125, "--cpus must be a list"),
            (["--policy=often", "true"], 125, "--policy must be"),
            (["--threads=many", "true"], 125, "--threads must be"),
            (["--input=/dev/zero", "true"], 125, "not a regular file"),
            (["/sbin/ldconfig"], 125, "statically linked"),
            (["no-such-program"], 127, "no-such-program"),
        ]:
            result = compare(*arguments)
            self.assertEqual((result.returncode, result.stdout), (status, ""), arguments)
            self.assertIn(culprit, result.stderr)

    def test_being_told_to_end_ends_the_command(self):
        script = "echo $$; exec sleep 600"
        command = [MEMSC, "compare", "--show-output", "sh", "-c", script]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            process.stderr.readline()
            pid = process.stderr.readline().strip()
            process.terminate()
        self.assertEqual(process.returncode, -signal.SIGTERM)
        self.assertFalse(Path("/proc", pid).exists())

    def test_a_program_with_the_patched_musl_traps_on_the_native_side(self):
        program = BUILD / "tests/programs/musl-static/run_probe"
        counted = ["env", "-u", "MEMSC_STATS_SHM", "MEMSC_STATS=1", program]
        result = compare("--show-output", *counted, variables={"MEMSC_POLICY": "always"})
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertEqual(result.stderr.count(" forwarded ("), PAIRS + 1)
