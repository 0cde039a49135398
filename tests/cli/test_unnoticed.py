# SPDX-License-Identifier: MIT
"""What a worker among a program's threads would spoil, under each way of serving the program."""

import platform
import unittest
from pathlib import Path

from command import BUILD, memsc

GROUP = Path("/sys/fs/cgroup/unnoticed")
# Each build, and the preload library's method.
GLIBC, MUSL = ("glibc", "auto"), ("musl-static", "auto")
HOSTS = [GLIBC, ("glibc", "interpose"), MUSL]
OPTIONS = {"trapped": [], "deferred": ["--sends=defer"], "forwarded": ["--policy=always"]}


class Unnoticed(unittest.TestCase):
    def check(self, scenario, *ways, hosts=HOSTS):
        for way in ways:
            for build, method in hosts:
                with self.subTest(way=way, build=build, method=method):
                    program = BUILD / "tests/programs" / build / "unnoticed"
                    command = ["run", *OPTIONS[way], program, scenario, way]
                    result = memsc(*command, variables={"MEMSC_PRELOAD": method})
                    self.assertEqual((result.returncode, result.stderr), (0, ""))

    def test_by_default_namespaces_can_be_entered_past_the_c_library(self):
        self.check("namespaces", "trapped", "deferred")

    def test_by_default_the_process_has_only_its_own_cpu_time(self):
        self.check("time", "trapped", "deferred")

    def test_a_security_context_is_set_without_workers(self):
        self.check("context", *OPTIONS)
        self.check("backoff", "forwarded")

    def test_every_thread_that_is_listed_answers_a_signal(self):
        self.check("signals", *OPTIONS)

    def test_the_last_task_under_a_limit_is_the_programs(self):
        (GROUP.parent / "cgroup.subtree_control").write_text("+pids")
        GROUP.mkdir()
        self.addCleanup(GROUP.rmdir)
        self.check("thread", *OPTIONS)
        self.check("fork", "trapped", "deferred")
        # Without rewriting, the library does not see a fork, and the watchdog takes its time.
        rewrites = platform.machine() == "x86_64"
        self.check("fork", "forwarded", hosts=[MUSL, GLIBC] if rewrites else [MUSL])
