# SPDX-License-Identifier: MIT
"""What compare, stat and doctor say of a server that has a master and a worker."""

import json
import subprocess

from command import MEMSC
from toy import (
    PAIRS,
    PORT,
    TOY,
    CompareCase,
    WatchingCase,
    load,
)


class Compare(CompareCase):
    def test_a_daemon_is_served_and_measured_and_its_load_is_not(self):
        # The figure is 100 in the first run, 200 in the second, and so on.
        script = rf"""{load(100)} && echo "$MEMSC_DISABLE$LD_PRELOAD" >>loads &&
            printf 'rate 1\rrate %d00\r\n' $(wc -l <loads)"""
        options = "--json", "--sends=defer", "--figure", "^rate (.*)$"
        result = self.compare(script, *options, TOY, "detach", str(PORT))
        self.assertEqual(result.returncode, 0, result.stderr)
        report = json.loads(result.stdout)
        self.assertEqual((self.directory / "loads").read_text(), "1\n" * 2 * (PAIRS + 1))
        self.assertEqual(report["native"]["figure"]["runs"], [300, 600, 700, 1000, 1100, 1400])
        self.assertEqual(report["memsc"]["figure"]["runs"], [400, 500, 800, 900, 1200, 1300])
        self.assertAlmostEqual(report["speed"]["high"], 400 / 300, 3)
        # The worker's calls under the load: neither those of the start, nor the load's own.
        self.assertGreater(report["deferred"], 0)
        self.assertEqual(report["deferred"] + report["trapped_calls"].get("write", 0), 100)
        self.assertIn(report["trapped_calls"]["read"], (100, 101))
        self.assertNotIn("bind", report["trapped_calls"])
        for side in "native", "memsc":
            self.assertGreater(report[side]["cpu_seconds"]["least"], 0)

    def test_a_server_that_ends_before_it_listens(self):
        server = "sh", "-c", "echo bad configuration; exit 3"
        message = "bad configuration\nmemsc: on memsc, the server exited with status 3 before it"
        self.fails(1, message, "true", *server)
        self.fails(1, "the server ended, with all its processes, before it", "true", "true")


class Watching(WatchingCase):
    def test_stat_counts_each_call_of_a_masters_worker_once(self):
        for option, served in ("--sends=direct", None), ("--policy=always", "forwarded"):
            master, worker = self.start(option)
            command = [MEMSC, "stat", "--json", "--interval=0.05", "--count=0", master]
            with subprocess.Popen(command, stdout=subprocess.PIPE) as stat:
                self.addCleanup(stat.kill)
                reports = (json.loads(line) for line in stat.stdout)
                next(reports)
                self.exchange(200)
                calls = forwarded = writes = 0
                while calls < 400:
                    report = next(reports)
                    forwarded += report["sum"]["forwarded"]
                    calls += report["sum"]["forwarded"] + report["sum"]["trapped"]
                    writes += report["sum"]["trapped_calls"].get("write", 0)
                stat.terminate()
            self.assertEqual({p["pid"] for p in report["processes"]}, {int(master), worker})
            if served:
                self.assertGreater(forwarded, 0)
            else:
                self.assertEqual((calls, forwarded, writes), (400, 0, 200))
            self.doCleanups()

    def test_the_doctor_gives_the_true_share_of_a_busy_master(self):
        master, _ = self.start("--sends=direct")
        result = self.doctor_under_load(master, r"note +calls +0.0% served: ")
        self.assertRegex(result.stdout, r"trapped most: (read|write) \d+/s, (read|write) \d+/s")
        self.assertRegex(result.stdout, "note +sends .*MEMSC_SENDS=direct")
        self.assertRegex(result.stdout, rf"ok +process +{master} and 1 more: .* is on memsc")
