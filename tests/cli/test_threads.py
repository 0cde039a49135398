# SPDX-License-Identifier: MIT
"""memsc run --threads: its values, the programs that it applies to, and the debugger's view."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

PROGRAMS = Path(os.environ["MEMSC_BUILD"]) / "tests/programs"
GDB_SCRIPT = Path(__file__).resolve().parents[2] / "tools/memsc-gdb.py"
STATIC = PROGRAMS / "musl-static/diff_traced"
SCENARIO = "park_threads_until_told"


def run(*command, **variables):
    return subprocess.run(
        command, env=os.environ | variables, input="\n", capture_output=True, text=True
    )


def memsc_run(*options, build="musl-stock"):
    return run("memsc", "run", *options, "--", PROGRAMS / build / "diff_traced", SCENARIO)


class Values(unittest.TestCase):
    def test_numbers_and_auto_work_as_people_type_them(self):
        for value, kind in ((" AUTO\r\n", "scheduled"), ("256", "scheduled"), ("0", "ordinary")):
            with self.subTest(value=value):
                self.assertEqual(memsc_run("--threads", value).stderr, f"thread: {kind}\n")

    def test_bad_values_are_named(self):
        for value in ("257", "-1", "two", "1 2", "4294967297"):
            with self.subTest(value=value):
                for done, source in (
                    (memsc_run("--threads", value), "--threads"),
                    (run(STATIC, SCENARIO, MEMSC_THREADS=value), "MEMSC_THREADS"),
                ):
                    self.assertEqual(done.returncode, 125)
                    for part in (source, value, "auto or a number from 0 to 256"):
                        self.assertIn(part, done.stderr)

    def test_a_glibc_program_runs_with_a_warning_unless_threads_are_required(self):
        done = memsc_run("--threads=1", build="glibc")
        self.assertEqual(done.returncode, 0)
        self.assertRegex(done.stderr, "uses glibc.*\nthread: ordinary")
        self.assertEqual(memsc_run("--threads=1", "--require", build="glibc").returncode, 125)


class Counters(unittest.TestCase):
    def test_stat_does_not_count_the_calls_of_a_batch_as_forwarded(self):
        # On the dedicated core, there is no room for workers.
        command = ["memsc", "run", "--threads=1", "--cpus=1", STATIC, SCENARIO]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, **pipes) as target:
            self.assertEqual(target.stdout.readline(), b"parked\n")
            report = run("memsc", "stat", "--json", "--interval=0.01", str(target.pid)).stdout
            target.communicate(b"\n")
        total = json.loads(report)["processes"][0]["total"]
        self.assertEqual((total["forwarded"], total["batched"]), (0, 2))


class Debugger(unittest.TestCase):
    time_limit = 200

    def assert_shows_every_thread(self, *target):
        steps = ("-ex", f"source {GDB_SCRIPT}", "-ex", "memsc-threads")
        output = run("gdb", "-nx", "-batch", STATIC, *target, *steps).stdout
        self.assertEqual(output.count("\nThread "), 3, output)
        self.assertRegex(output, r"(?s)'reader', parked(?:(?!\nThread).)* park_in_read ")
        self.assertRegex(output, r"(?s)'sleeper', parked(?:(?!\nThread).)* park_in_sleep ")
        self.assertRegex(output, r"(?s)on kernel thread(?:(?!\nThread).)* main ")

    def test_gdb_shows_each_threads_stack_in_a_process_and_in_its_core(self):
        core = self.enterContext(tempfile.NamedTemporaryFile())
        with subprocess.Popen(
            [STATIC, SCENARIO],
            env=os.environ | {"MEMSC_THREADS": "2"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as target:
            self.assertEqual(target.stdout.readline(), b"parked\n")
            self.assert_shows_every_thread("-p", str(target.pid), "-ex", f"gcore {core.name}")
            target.communicate(b"\n")
        self.assertEqual(target.returncode, 0)
        self.assert_shows_every_thread(core.name)
