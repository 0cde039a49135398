# SPDX-License-Identifier: MIT
"""memsc stat --per-thread. Page faults are the measure, as they do not depend on speed."""

import contextlib
import json
import platform
import subprocess
import unittest
from pathlib import Path

from command import BUILD, MEMSC, NOBODY, memsc

GLIBC = BUILD / "tests/programs/glibc/thread_split"
MUSL = BUILD / "tests/programs/musl-static/thread_split"
PARANOID = Path("/proc/sys/kernel/perf_event_paranoid")
ARM64 = platform.machine() == "aarch64"
FIRST_VIRTUAL_TID = 1 << 22
ROUNDS = 10
UNITS = {"heavy": 3 * ROUNDS, "light": ROUNDS}
UNIT_CALLS = 8
FORWARDED = [MEMSC, "run", "--policy", "always", "--", GLIBC, "calls", str(ROUNDS)]


def stat(*arguments, **options):
    return memsc("stat", "--per-thread", *arguments, **options)


def by_name(process):
    return {thread["name"]: thread for thread in process["threads"]}


@contextlib.contextmanager
def computing(*wrapper):
    command = [*wrapper, MUSL, "computes", "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert {process.stdout.readline() for _ in UNITS} == {"heavy\n", "light\n"}
            yield process
        finally:
            process.kill()


class Case(unittest.TestCase):
    def report(self, *arguments, **options):
        result = stat("--json", *arguments, **options)
        self.assertEqual(result.returncode, 0, result.stderr)
        return json.loads(result.stdout)

    def assert_faults_follow_threads(self, command):
        (process,) = self.report("-e", "page-faults", "--", *command)["processes"]
        for name, units in UNITS.items():
            thread = by_name(process)[name]
            reads = thread["by_call"]["read"]
            # A call bounces if its worker has no core. The thread then takes the fault itself.
            self.assertGreater(reads["calls"], 0)
            self.assertEqual(reads["events"]["page-faults"], reads["calls"])
            extra = thread["total"]["events"]["page-faults"] - units * (1 + UNIT_CALLS)
            self.assertIn(extra, range(40))
        self.assertGreater(process["worker_polling"]["ns"], 0)
        return process

    def assert_refused(self, result, status, text):
        self.assertEqual((result.returncode, result.stdout), (status, ""))
        self.assertIn(text, result.stderr)


class Command(Case):
    def test_each_thread_has_its_workers_events_by_call(self):
        self.assert_faults_follow_threads(FORWARDED)

    def test_the_table_has_threads_calls_polling_and_the_sum(self):
        text = stat("-e", " Page-Faults, task-clock:U ", "--", *FORWARDED).stdout
        self.assertRegex(
            text, r"\A +TID +THREAD +CALLS +CPU-MS +SHARE +Page-Faults +task-clock:U\n"
        )
        self.assertRegex(text, r"\n +\d+  heavy +\d+ +[\d.]+ +[\d.]+% +\d+ +\d+\n +own .*\n +read ")
        self.assertRegex(text, r"\n +-  workers' polling .*\n +process \d+ .*\n\Z")

    def test_it_keeps_its_input_and_status_and_its_children_are_shown(self):
        result = stat("--json", "--", "sh", "-c", "cat; exit 3", input="text")
        self.assertEqual((result.returncode, result.stderr), (3, "text"))
        names = [name for p in json.loads(result.stdout)["processes"] for name in by_name(p)]
        self.assertCountEqual(names, ["sh", "cat"])

    def test_a_threads_name_stays_text(self):
        script = r"printf '\033[\"\377' >/proc/$$/comm"
        (process,) = self.report("--", "sh", "-c", script.replace(r"\"", '"'))["processes"]
        self.assertEqual(list(by_name(process)), ['?["?'])

    def test_a_program_and_a_number_that_is_no_call_have_names(self):
        (process,) = self.report("--", BUILD / "tests/programs/glibc/odd_numbers")["processes"]
        self.assertCountEqual(by_name(process)["odd_numbers"]["by_call"], ["program", "call-60000"])

    def test_a_hardware_event_is_counted_or_its_absence_is_named(self):
        devices = Path("/sys/bus/event_source/devices")
        if not [*devices.glob("cpu*"), *devices.glob("armv8*")]:
            self.assert_refused(stat("-e", "cycles", "--", "true"), 125, "no such counter")
            return
        (process,) = self.report("-e", "cycles", "--", *FORWARDED)["processes"]
        for name in UNITS:
            self.assertGreater(by_name(process)[name]["by_call"]["read"]["events"]["cycles"], 0)

    def test_a_tracepoint_is_an_event(self):
        event = "syscalls:sys_enter_prctl"
        (process,) = self.report("-e", event, "--", GLIBC, "calls", "1")["processes"]
        self.assertEqual([by_name(process)[name]["own"]["events"][event] for name in UNITS], [1, 1])

    def test_bad_arguments_are_named(self):
        nine = ",".join(f"r{number}" for number in range(9))
        for arguments, text in (
            ([], "needs a PID"),
            (["1", "2"], "'2' is one too many"),
            (["0"], "PID must be"),
            (["-e", "frob", "1"], "'frob' is no event; use cycles"),
            (["-e", ",", "1"], "',' is no event"),
            (["-e", "no:such", "1"], "cannot find the tracepoint 'no:such'"),
            (["-e", "cycles", "-e", "cycles", "1"], "named twice"),
            (["-e", nine, "1"], "at most 8"),
        ):
            self.assert_refused(stat(*arguments), 125, text)
        self.assert_refused(memsc("stat", "-e", "cycles"), 125, "only with --per-thread")
        self.assert_refused(stat("4194303"), 1, "there is no process 4194303")


class Running(Case):
    def test_descendants_are_watched_and_each_report_is_a_line(self):
        with computing() as busy:
            result = stat("--json", "--interval", "0.1", "--count", "2", "1")
        self.assertEqual(len(result.stdout.splitlines()), 2, result.stderr)
        processes = {p["pid"]: p for p in json.loads(result.stdout.splitlines()[1])["processes"]}
        self.assertLessEqual(set(by_name(processes[busy.pid])), set(UNITS))

    def test_another_user_learns_no_more_than_from_perf(self):
        self.addCleanup(PARANOID.write_text, PARANOID.read_text())
        device = Path("/dev/memsc")
        self.addCleanup(device.chmod, device.stat().st_mode)
        device.chmod(0o666)
        user = {"user": NOBODY, "group": NOBODY}
        PARANOID.write_text("2")
        self.assert_refused(stat("1", **user), 1, "may not open perf events on process 1")
        self.assert_refused(stat("-e", "page-faults", "--", "true", **user), 125, "add ':u'")
        command = [MEMSC, "run", "--sends", "defer", "--", GLIBC, "sends", str(ROUNDS)]
        (process,) = self.report("-e", "page-faults:u", "--", *command, **user)["processes"]
        self.assertGreater(process["sender_polling"]["ns"], 0)
        self.assertIsNone(by_name(process)["heavy"]["sends"]["events"]["page-faults:u"])
        PARANOID.write_text("3")
        self.assert_refused(stat("--", "true", **user), 1, "(it is 3)")


if not ARM64:

    class Fibers(Case):
        def test_each_fiber_has_its_own_events_and_carriers_are_no_threads(self):
            command = [MEMSC, "run", "--threads", "2", "--policy", "always", "--"]
            process = self.assert_faults_follow_threads([*command, MUSL, "calls", str(ROUNDS)])
            self.assertEqual(len(process["threads"]), 3)
            self.assertGreater(by_name(process)["heavy"]["tid"], FIRST_VIRTUAL_TID)
            self.assertGreater(process["scheduler"]["ns"], 0)

        def test_fibers_that_never_switch_are_told_apart(self):
            with computing(MEMSC, "run", "--threads", "2", "--") as busy:
                watch = [MEMSC, "stat", "--per-thread", "--json", "--interval=0.1", "--count=0"]
                with subprocess.Popen([*watch, str(busy.pid)], stdout=subprocess.PIPE) as watcher:
                    # The monitor has to get a CPU first.
                    for line in watcher.stdout:
                        threads = [t for p in json.loads(line)["processes"] for t in p["threads"]]
                        if {t["name"] for t in threads if t["tid"] > FIRST_VIRTUAL_TID} == {*UNITS}:
                            break
                    else:
                        self.fail("the watcher has ended")
                    watcher.kill()
