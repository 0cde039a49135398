# SPDX-License-Identifier: MIT
"""The same as test_servers, for failures and for the less usual cases."""

import json
import shlex
import signal
import subprocess
from pathlib import Path

from command import MEMSC, memsc
from toy import (
    MEMBER,
    PORT,
    SERVE,
    TOY,
    CompareCase,
    WatchingCase,
    arguments_of,
    load,
    toys,
    until,
)


class Compare(CompareCase):
    def test_a_latency_is_better_when_lower_and_the_loads_cpu_is_not_the_servers(self):
        server = f'echo "${{LD_PRELOAD:+2}}1" >side; exec {shlex.join(SERVE)}'
        options = "--figure", "([0-9]+)", "--lower-is-better", "--ready", load(1)
        result = self.compare("cat side", *options, "sh", "-c", server)
        self.assertRegex(result.stdout, r"\A +load's figure: .* server's CPU time", result.stderr)
        self.assertRegex(result.stdout, r"(?m)^memsc +21.00 \(21.00 to 21.00\)")
        self.assertRegex(result.stdout, r"(?m)^note +natively the server used 0% of a core")
        self.assertRegex(result.stdout, r"(?m)^verdict +no gain: 0.05 times the speed")

    def test_a_server_that_never_listens_and_ignores_sigterm(self):
        server = "sh", "-c", "trap '' TERM; echo $$ >pid; exec sleep 600"
        self.fails(1, "the server did not listen within 2 s", "true", "--timeout=2", *server)
        self.assertFalse(Path("/proc", (self.directory / "pid").read_text().strip()).exists())

    def test_a_server_that_dies_under_a_load_that_then_hangs(self):
        self.fails(1, "the server was killed by signal 9 .* under the load", load(1, "k"), *SERVE)

    def test_a_load_that_fails_or_has_no_figure(self):
        message = "refused\nmemsc: on memsc, the load exited with status 2"
        self.fails(1, message, "echo refused; exit 2", *SERVE)
        self.fails(1, "no line that matches", "echo 5", "--figure", "rate (.*)", *SERVE)
        self.fails(1, "'1.5k' as its figure", "echo rate 1.5k", "--figure", "rate (.*)", *SERVE)

    def test_a_server_behind_a_launcher_that_clears_the_environment_is_refused(self):
        message = "toy_server was not started on memsc, or a launcher cleared"
        self.fails(125, message, "true", "env", "-i", *SERVE)

    def test_a_long_load_that_leaves_the_server_idle_is_pointed_out(self):
        self.fails(1, "does it reach the server", "sleep 6; false", "--timeout=5", *SERVE)

    def test_mistakes_are_named(self):
        self.fails(125, "--load needs a command", " ", *SERVE)
        self.fails(125, "needs brackets", "true", "--figure=rate", *SERVE)
        self.fails(125, "is no regular expression", "true", "--figure=(", *SERVE)
        self.fails(125, "--lower-is-better needs --figure", "true", "--lower-is-better", *SERVE)
        self.assertIn("needs --load", memsc("compare", "--ready=true", "true").stderr)

    def test_nothing_outlives_the_comparison(self):
        command = [MEMSC, "compare", "--load", load(10**9), TOY, "detach", str(PORT)]
        for number in signal.SIGTERM, signal.SIGKILL:
            with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
                until(lambda: any(b"load" in arguments_of(pid) for pid in toys()))
                process.send_signal(number)
            self.assertEqual(process.returncode, -number)
            if number == signal.SIGTERM:
                self.assertEqual(toys(), [])
            until(lambda: not toys())


class Watching(WatchingCase):
    def test_without_the_right_to_count_traps_no_share_is_claimed(self):
        master, _ = self.start("--policy=always", **MEMBER)
        table = memsc("stat", "--interval=0.01", master, **MEMBER).stdout
        self.assertRegex(table, r"total +- +- .*\n.*the share is unknown: that needs root")
        report = memsc("doctor", master, **MEMBER).stdout
        self.assertRegex(report, r"note +calls .*the share is unknown.*\n +fix: .*root")
        report = json.loads(
            memsc("stat", "--json", "--no-trapped", "--interval=.01", master).stdout
        )
        self.assertIsNone(report["sum"]["trapped"])

    def test_the_doctor_is_content_with_a_worker_that_defers(self):
        master, worker = self.start("--sends=defer")
        result = self.doctor_under_load(master, r"ok +calls +[\d.]+% served: 0 forwarded, [1-9]")
        self.assertRegex(result.stdout, rf"ok +process +{worker}: .* has an outbox")
        self.assertEqual(result.returncode, 0)

    def test_the_doctor_finds_a_server_that_a_launcher_has_taken_off_memsc(self):
        shell, _ = self.start("sh", "-c", 'env -i "$@"; exit', "sh")
        result = self.doctor_under_load(shell, r"note +calls +0.0% served")
        self.assertRegex(result.stdout, r"problem +process .*a launcher cleared its environment")
        self.assertEqual(result.returncode, 1)
