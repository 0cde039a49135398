# SPDX-License-Identifier: MIT
"""memsc bench: the shape of its reports and the truth of their counts, never the speeds."""

import json
import os
import re
import signal
import statistics
import subprocess
import tempfile
import unittest
from pathlib import Path

MEMSC = Path(os.environ["MEMSC_BUILD"]) / "bin/memsc"
# See test_bench_servers.py.
SERVERS = {"redis", "nginx", "civetweb", "memcached", "haproxy", "node", "pgbouncer"}
DIRECT = {"getppid", "arguments", "statx", "pread", "overlap", "idle"}
DIRECT |= {"thread-scaling", "process-scaling"}


def command(*arguments):
    return [MEMSC, "bench", "--quick", *arguments]


def ext4_directory():
    return subprocess.check_output(["memsc-ext4", "printenv", "TMPDIR"], text=True).strip()


def bench(*arguments, variables=None, **options):
    environment = os.environ | (variables or {})
    return subprocess.run(
        command(*arguments), env=environment, capture_output=True, text=True, **options
    )


def benchmarks():
    return {line.split()[0] for line in bench("--list").stdout.splitlines()}


def server_benchmarks():
    return {name for name in benchmarks() if name.partition("-")[0] in SERVERS}


def scratch_directories():
    return {*Path("/dev/shm").glob("memsc-*"), *Path("/tmp").glob("*/files/memsc-*")}


class Case(unittest.TestCase):
    def report(self, *arguments, **options):
        result = bench("--json", *arguments, **options)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return json.loads(result.stdout)


class Reports(Case):
    time_limit = 300

    def test_every_benchmark_runs_and_reports_complete_rows(self):
        names = benchmarks() - server_benchmarks()
        before = scratch_directories()
        # Unless its backend is named, libmemsc makes the calls that a slow guest spaces out itself.
        variables = {"TMPDIR": ext4_directory(), "MEMSC_BACKEND": "kmod"}
        report = self.report(*names, variables=variables)
        self.assertEqual(scratch_directories(), before)
        self.assertEqual((report["version"], report["quick"]), (1, True))
        self.assertEqual({row["benchmark"] for row in report["skipped"]}, {"siblings"})

        machine = report["machine"]
        self.assertIn(machine["platform"], ("emulated", "KVM"))
        self.assertEqual(machine["kernel"], os.uname().release)
        self.assertEqual((machine["module"], machine["backend"]), (True, "kmod"))
        self.assertEqual((machine["disk_file_system"], machine["cpu_step_ns"]), ("ext4", 1))
        self.assertEqual(machine["dedicated_cpus"], [machine["worker_cpu"]])
        self.assertNotEqual(machine["caller_cpu"], machine["worker_cpu"])

        rows = report["results"] + report["measurements"]
        self.assertEqual({row["benchmark"] for row in rows}, names - {"siblings"})
        self.assertEqual(set(report["benchmarks"]), names)
        for row in report["results"]:
            ratio = row["baseline_time_ns"] / row["time_ns"]
            self.assertAlmostEqual(row["speedup"] / ratio, 1, 3, row)
            self.assertGreater(row["floor_ns"], 0, row)
            self.assertGreaterEqual(min(row["cpu_ns"], row["baseline_cpu_ns"]), 0, row)
            self.assertAlmostEqual(row["per_second"] * row["time_ns"] / 1e9, 1, 3, row)
        for row in rows:
            self.assertIsNone(row["target"], "targets are for the lock-step guest")
            if row["benchmark"] in DIRECT:
                self.assertGreater(row["forwarded"], 0.95, row)
        entries = [row["value"] for row in rows if row.get("unit", "").startswith("kernel entries")]
        self.assertGreaterEqual(entries[0], 1000, "each trap is an entry")

    def test_every_public_function_is_timed_with_and_without_the_module(self):
        header = Path("include/public/memsc.h").read_text()
        public = set(re.findall(r"(?m)^[a-z].*?\b(memsc_\w+)\(", header))
        rows = self.report("functions")["measurements"]
        for variant in "memsc-1", "memsc-60000", "trap-1", "trap-60000":
            timed = {row["name"].partition(",")[0] for row in rows if row["variant"] == variant}
            self.assertEqual(timed, public, variant)

    def test_speedup_is_the_median_of_the_pairs(self):
        (row,) = self.report("--pairs", "4", " Pending", "pending")["results"]
        samples = row["samples"]
        self.assertEqual((len(samples), min(samples), max(samples)), (4, row["min"], row["max"]))
        self.assertAlmostEqual(row["speedup"] / statistics.median(samples), 1, 3)

    def test_tables_show_label_floor_share_and_verdict(self):
        text = bench("overlap", "traps").stdout
        self.assertRegex(text, r"Machine: (emulated|KVM), ")
        self.assertRegex(text, r"floor [\d.]+ [num]?s")
        self.assertRegex(text, r"memsc +trap .* [\d.]+% +(faster|slower|tie)\n")
        self.assertNotIn("target", text.lower())

    def test_programs_count_their_calls_only_in_the_round_that_is_discarded(self):
        directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        log = directory / "log"
        (directory / "dd").write_text(
            f'#!/bin/sh\necho "${{MEMSC_POLICY-default}}" ${{MEMSC_STATS_SHM+counted}} >>{log}\n'
        )
        (directory / "dd").chmod(0o755)
        arguments = [MEMSC, "bench", "--json", "--pairs=1", "dd"]
        output = subprocess.check_output(arguments, env=os.environ | {"PATH": str(directory)})
        discarded = ["always counted", "default counted", "default"]
        self.assertEqual(log.read_text().splitlines(), [*discarded, "default", "default", "always"])
        self.assertGreater(json.loads(output)["results"][1]["forwarded"], 0)


class Threads(Case):
    time_limit = 300

    def test_rows_have_latency_and_cpu_time_for_both_sides(self):
        rows = self.report("connections", "tokens", "handoff")["results"]
        variants = ["memsc", "memsc", "memsc-1", "memsc", "memsc-1"]
        self.assertEqual([row["variant"] for row in rows], variants)
        for row in rows:
            for figure in ("per_second", "p99_ns", "program_cpu_ns"):
                self.assertGreater(min(row[figure], row[f"baseline_{figure}"]), 0, row)

    def test_blocked_threads_are_kernel_threads_only_natively(self):
        rows = self.report("blocked")["measurements"]
        threads = {row["variant"]: row for row in rows if row["unit"] == "kernel threads"}
        self.assertEqual((threads["native"]["value"], threads["native"]["forwarded"]), (201, None))
        self.assertLess(threads["memsc"]["value"], 100)
        self.assertEqual(threads["memsc"]["forwarded"], 0, "two CPUs leave no core for workers")

    def test_tables_show_throughput_latency_and_cpu_time(self):
        time = r"[\d.]+ [num]?s"
        figures = rf"\d+ turns/s; p99 {time}; total CPU {time}; the program's CPU {time}\n"
        text = bench("handoff").stdout
        for variant in "memsc", "memsc-1", "native":
            self.assertRegex(text, rf"\n  {variant}: {figures}")


class Surroundings(Case):
    def test_ring_that_only_traps_has_forwarded_nothing(self):
        report = self.report("pread", variables={"MEMSC_BACKEND": "trap"})
        self.assertEqual(report["machine"]["backend"], "trap")
        self.assertEqual({row["forwarded"] for row in report["results"]}, {0})

    def test_without_the_module_the_api_and_programs_trap(self):
        subprocess.run(["memsc-unload"], check=True)
        self.addCleanup(subprocess.run, ["memsc-load"], check=True)
        report = self.report("overlap", "busybox-dd")
        self.assertEqual(report["machine"]["backend"], "trap")
        self.assertIn("not loaded", report["machine"]["module_problem"])
        self.assertEqual([row["forwarded"] for row in report["results"]], [0, 0, 0])

    def test_on_one_cpu_variants_that_need_two_are_skipped(self):
        report = self.report("statx", preexec_fn=lambda: os.sched_setaffinity(0, {0}))
        self.assertEqual([row["variant"] for row in report["skipped"]], ["trap-2-cores", "threads"])
        self.assertEqual({row["floor_ns"] for row in report["results"]}, {None})

    def test_io_uring_is_not_compared_where_it_would_read_on_a_second_thread(self):
        report = self.report("pread", "chains", variables={"TMPDIR": "/dev/shm"})
        self.assertEqual(report["machine"]["disk_file_system"], "tmpfs")
        baselines = {row["baseline"] for row in report["results"]}
        self.assertEqual(baselines, {"trap", "trap-2-cores", "threads"})
        self.assertEqual(["TMPDIR" in row["reason"] for row in report["skipped"]], [True] * 5)

    def test_other_users_get_cpu_time_in_ticks(self):
        report = self.report("pending", user="nobody", group="memsc")
        self.assertEqual(report["machine"]["cpu_step_ns"], 10_000_000)
        self.assertIsNotNone(report["results"][0]["cpu_ns"])

    def test_missing_program_is_skipped_and_a_failing_one_is_an_error(self):
        directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        path = {"PATH": str(directory)}
        report = self.report("tar", variables=path)
        self.assertEqual(report["results"], [])
        self.assertIn("cannot run tar", report["skipped"][0]["reason"])
        (directory / "tar").symlink_to("/bin/false")
        result = bench("--json", "tar", variables=path)
        self.assertEqual((result.returncode, result.stdout), (125, ""))
        self.assertIn("tar failed with status 1", result.stderr)

    def test_interrupted_run_leaves_no_files(self):
        before = scratch_directories()
        with subprocess.Popen(command("--pairs=1000", "pread"), stdout=subprocess.PIPE) as process:
            process.stdout.readline()
            self.assertNotEqual(scratch_directories(), before)
            process.terminate()
        self.assertEqual((process.returncode, scratch_directories()), (-signal.SIGTERM, before))

    def test_mistakes_are_named(self):
        for arguments, variables, culprit in [
            (["getpid"], {}, "'getpid'"),
            (["--pairs", "0"], {}, "'0'"),
            (["--pairs", "7x"], {}, "'7x'"),
            (["pread", "--jsno"], {}, "'--jsno'"),
            ([], {"MEMSC_BACKEND": "magic"}, "'magic'"),
        ]:
            result = bench(*arguments, variables=variables)
            self.assertEqual((result.returncode, result.stdout), (125, ""))
            self.assertIn(culprit, result.stderr)
