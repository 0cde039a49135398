# SPDX-License-Identifier: MIT
"""What stat, compare, doctor, --stats and --require say about deferred sends."""

import contextlib
import grp
import json
import socket
import subprocess
import unittest
from pathlib import Path

from command import BUILD, MEMSC, NOBODY, memsc, running

SWITCH = Path("/sys/module/memsc/parameters/sends")
CGROUPS = Path("/sys/fs/cgroup")
LIMITED_SPACE = ["prlimit", "--as=4000000000"]
MEMBER = {"user": NOBODY, "group": NOBODY, "extra_groups": [grp.getgrnam("memsc").gr_gid]}
NO_THREADS = {"wrapper": ["prlimit", "--nproc=0"], **MEMBER}


def counts(pid):
    result = memsc("stat", "--json", "--interval=0.01", str(pid))
    return json.loads(result.stdout)["processes"][0] if result.stdout else None


class Case(unittest.TestCase):
    def setUp(self):
        self.listener = self.enterContext(socket.create_server(("127.0.0.1", 0), backlog=64))

    def sender(self, sends):
        """A command that makes that many sends, which nobody reads."""
        peer = f"/dev/tcp/127.0.0.1/{self.listener.getsockname()[1]}"
        return ["bash", "-c", f"exec dd if=/dev/zero bs=1 count={sends} status=none >{peer}"]

    @contextlib.contextmanager
    def relay(self):
        """Yields a process that has deferred sends, and a function that has it make more."""
        with socket.create_connection(self.listener.getsockname()) as near:
            far = self.enterContext(self.listener.accept()[0])
            command = [MEMSC, "run", "--sends=defer", "cat"]
            with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=near, bufsize=0) as cat:

                def send(count):
                    for _ in range(count):
                        cat.stdin.write(b"x")
                        self.assertEqual(far.recv(2), b"x")

                while not ((now := counts(cat.pid)) and now["total"]["deferred"]):
                    send(20)
                yield cat, send

    def switch_off(self):
        SWITCH.write_text("N")
        self.addCleanup(SWITCH.write_text, "Y")

    def cgroup(self, file, value):
        """A wrapper for a command in a child of a cgroup with that setting."""
        (CGROUPS / "cgroup.subtree_control").write_text("+cpu +cpuset")
        for group in CGROUPS / "limited", CGROUPS / "limited/child":
            group.mkdir()
            self.addCleanup(group.rmdir)
        (group.parent / file).write_text(value)
        return ["sh", "-c", f'echo 0 >{group}/cgroup.procs && exec "$@"', "sh"]


class Stat(Case):
    def test_a_process_without_a_ring_is_shown_with_its_sends_and_their_time(self):
        with self.relay() as (cat, send):
            command = [MEMSC, "stat", "--json", "--interval=0.01", "--count=0"]
            with subprocess.Popen(command, stdout=subprocess.PIPE) as stat:
                reports = (json.loads(line)["processes"] for line in stat.stdout)
                (first,) = next(reports)
                sent = deferred = spent = 0
                while deferred < 100 or not spent:
                    send(10)
                    sent += 10
                    (last,) = next(reports)
                    deferred += last["interval"]["deferred"]
                    spent += last["interval"]["sender_ns"]
                stat.terminate()
            table = memsc("stat", "--interval=0.01").stdout
        self.assertEqual((last["pid"], last["rings"], last["total"]["forwarded"]), (cat.pid, 0, 0))
        self.assertLessEqual(deferred, sent)
        self.assertEqual(deferred, last["total"]["deferred"] - first["total"]["deferred"])
        self.assertEqual(spent, last["total"]["sender_ns"] - first["total"]["sender_ns"])
        self.assertRegex(table, rf"DEFERRED/S SEND-CPU .*\n *{cat.pid} cat +\S+ +\d+ +\d+ +\d+% ")


class Compare(Case):
    def test_deferred_sends_count_as_served(self):
        result = memsc("compare", "--pairs=6", "--json", "--sends=defer", *self.sender(1000))
        report = json.loads(result.stdout)
        self.assertGreater(report["deferred"], 0)
        self.assertEqual(report["forwarded"], 0)
        # Each send follows a read, and bash makes calls of its own.
        self.assertIn(report["deferred"] + report["trapped"], range(2000, 2400))

    def test_a_bad_value_is_named(self):
        result = memsc("compare", "--sends=later", "true")
        self.assertEqual(result.returncode, 125)
        self.assertIn("--sends must be auto, defer or direct, not 'later'", result.stderr)


class Statistics(Case):
    def says(self, reason, advice, *options, **keywords):
        result = memsc("run", "--stats", *options, *self.sender(2000), **keywords)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertIn(" 0 deferred", result.stderr)
        self.assertRegex(result.stderr, rf"(?s)\d{{3}}   {reason}.*\nmemsc: [^\n]*{advice}")
        self.assertNotIn("--policy always", result.stderr)

    def test_a_quota(self):
        wrapper = self.cgroup("cpu.max", "150000 100000")
        self.says("the process has a CPU quota", "cpuset", "--sends=defer", wrapper=wrapper)

    def test_no_dedicated_core(self):
        wrapper = self.cgroup("cpuset.cpus", "0")
        self.says("no core to spare", "dedicated core", "--sends=defer", wrapper=wrapper)

    def test_a_limited_address_space(self):
        self.says("no memory or address", "ulimit -v", "--sends=defer", wrapper=LIMITED_SPACE)

    def test_the_operators_switch(self):
        self.switch_off()
        self.says("the module has been switched off", "sends to Y", "--sends=defer")

    def test_a_light_load(self):
        program = BUILD / "tests/programs/glibc/send_load"
        report = memsc("run", "--stats", program, "tcp", "2500", "200").stderr
        self.assertRegex(report, r"(?s) 0 deferred.*had time to make its own sends.*fills its core")


class Require(Case):
    def refuses(self, reason, *options, **keywords):
        result = memsc("run", "--require", *options, "true", **keywords)
        self.assertEqual(result.returncode, 125)
        self.assertIn(reason, result.stderr)

    def test_a_process_that_can_have_no_worker_is_served_by_deferred_sends(self):
        command = "run", "--require", "--sends=defer", *self.sender(1)
        self.assertEqual(memsc(*command, **NO_THREADS).returncode, 0)
        self.assertEqual(memsc("run", "--require", "true", **NO_THREADS).returncode, 0)
        self.refuses("no worker", "--sends=direct", **NO_THREADS)
        self.refuses("no worker", "--policy=always", **NO_THREADS)
        self.switch_off()
        self.refuses("switched off", **NO_THREADS)

    def test_deferring_must_be_possible_if_it_is_asked_for_or_all_that_would_happen(self):
        self.refuses("address space", "--sends=defer", wrapper=LIMITED_SPACE)
        self.switch_off()
        self.refuses("switched off", "--sends=defer")
        self.refuses("switched off")
        self.assertEqual(memsc("run", "--require", "--policy=always", "true").returncode, 0)

    def test_a_quota_stops_only_sends_and_compare_says_so(self):
        wrapper = self.cgroup("cpu.max", "190000 100000")
        self.refuses("CPU quota", wrapper=wrapper)
        self.refuses("CPU quota", "--sends=defer", wrapper=wrapper)
        result = memsc("run", "--require", "--policy=always", "true", wrapper=wrapper)
        self.assertEqual(result.returncode, 0, result.stderr)
        result = memsc("compare", "--pairs=6", "--json", "true", wrapper=wrapper)
        self.assertIn("CPU quota", json.loads(result.stdout)["notes"][0])

    def test_a_cpuset_without_a_dedicated_core(self):
        wrapper = self.cgroup("cpuset.cpus", "0")
        self.refuses("cpuset has no dedicated core", "--sends=defer", wrapper=wrapper)
        self.refuses("cpuset has no dedicated core", wrapper=wrapper)


class Doctor(Case):
    def notes(self, text, fix, *arguments, **options):
        report = memsc("doctor", *arguments, **options).stdout
        self.assertRegex(report, rf"(?m)^note +sends .*{text}.*\n +fix: .*{fix}")

    def test_the_operators_switch(self):
        self.switch_off()
        self.notes("switched off", f"echo Y . sudo tee {SWITCH}")

    def test_a_cpuset_without_a_dedicated_core(self):
        self.notes("no dedicated core", "cpuset", wrapper=self.cgroup("cpuset.cpus", "0"))

    def test_a_quota_counts_unless_it_covers_the_machine(self):
        with running(*self.cgroup("cpu.max", "150000 100000"), MEMSC, "run", "cat") as cat:
            self.notes("/limited has a CPU quota", "AllowedCPUs", str(cat.pid))
            (CGROUPS / "limited/cpu.max").write_text("200000 100000")
            self.assertRegex(memsc("doctor", str(cat.pid)).stdout, "ok +sends")

    def test_a_limited_address_space(self):
        self.notes("limited address space", "ulimit -v", wrapper=LIMITED_SPACE)

    def test_a_process_that_defers_and_has_no_ring(self):
        with self.relay() as (cat, _):
            result = memsc("doctor", str(cat.pid))
        self.assertEqual(result.returncode, 0, result.stdout)
        self.assertRegex(result.stdout, r"ok +process .*cat has an outbox")
        self.assertRegex(result.stdout, r"note +calls +0 forwarded, [1-9]\d* deferred")

    def test_a_process_that_has_dropped_root_needs_no_group(self):
        script = (
            f"import os; os.setgroups([]); os.setgid({NOBODY}); os.setuid({NOBODY}); "
            "os.write(1, os.read(0, 1)); os.read(0, 1)"
        )
        with running(MEMSC, "run", "python3", "-ISc", script) as server:
            result = memsc("doctor", str(server.pid))
        self.assertEqual(result.returncode, 0, result.stdout)
        self.assertRegex(result.stdout, r"ok +process .* is ready to defer sends")
