# SPDX-License-Identifier: MIT
"""strace and gdb attach to a program that is forwarding, and see every call."""

import os
import platform
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

PROGRAMS = Path(os.environ["MEMSC_BUILD"]) / "tests/programs"
CALLS = 50
LAST_CALL = "getpgrp" if platform.machine() == "x86_64" else "getpgid"


def command_for(libc):
    program = PROGRAMS / libc / "diff_traced"
    return ["memsc", "run", "--policy", "always", "--", program, "make_calls_while_traced"]


class Tools(unittest.TestCase):
    time_limit = 120

    def start(self, command, **streams):
        process = self.enterContext(subprocess.Popen(command, text=True, bufsize=1, **streams))
        self.addCleanup(process.kill)
        return process

    def start_target(self, libc):
        target = self.start(command_for(libc), stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.assertEqual(target.stdout.readline(), "forwarding: 1\n")
        return target

    def read_until(self, stream, text):
        seen = ""
        while text not in seen:
            line = stream.readline()
            self.assertTrue(line, f"no {text!r} in:\n{seen}")
            seen += line

    def assert_forwarding_resumes(self, target):
        self.assertEqual(target.communicate("\n")[0], "forwarding: 1\n")
        self.assertEqual(target.returncode, 0)

    def attach_strace(self, libc):
        target = self.start_target(libc)
        log = self.enterContext(tempfile.NamedTemporaryFile("r"))
        strace = self.start(
            ["strace", "-f", "-o", log.name, "-p", str(target.pid)], stderr=subprocess.PIPE
        )
        self.read_until(strace.stderr, "attached")
        target.stdin.write("\n")
        self.assertEqual(target.stdout.readline(), f"made {CALLS} calls\n")
        strace.terminate()
        strace.wait()
        self.assertEqual(len(re.findall(r"getppid\(", log.read())), CALLS)
        self.assert_forwarding_resumes(target)

    def attach_gdb(self, libc):
        target = self.start_target(libc)
        steps = [
            "catch syscall getppid",
            "ignore 1 1000",
            f"catch syscall {LAST_CALL}",
            "echo ready\\n",
            "continue",
            "info breakpoints",
            "detach",
        ]
        options = ["-nx", "-batch", "-readnever", "-iex", "set auto-solib-add off"]
        gdb = self.start(
            ["gdb", *options, "-p", str(target.pid), *(f"-ex={step}" for step in steps)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        self.read_until(gdb.stdout, "ready")
        target.stdin.write("\n")
        # gdb stops once on the way into each call and once on the way out.
        self.assertIn(f"already hit {2 * CALLS} times", gdb.stdout.read())
        self.assertEqual(gdb.wait(), 0)
        self.assertEqual(target.stdout.readline(), f"made {CALLS} calls\n")
        self.assert_forwarding_resumes(target)

    def start_under_strace(self, libc):
        target = self.start(
            ["strace", "-f", "-e", "trace=getppid", *command_for(libc)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        self.assertEqual(target.stdout.readline(), "forwarding: 0\n")
        target.stdin.write("\n")
        self.assertEqual(target.stdout.readline(), f"made {CALLS} calls\n")
        target.stdin.close()
        self.assertEqual(target.stderr.read().count("getppid("), CALLS)

    def test_strace_attaches_on_glibc(self):
        self.attach_strace("glibc")

    def test_strace_attaches_on_musl(self):
        self.attach_strace("musl-stock")

    def test_gdb_attaches_on_glibc(self):
        self.attach_gdb("glibc")

    def test_gdb_attaches_on_musl(self):
        self.attach_gdb("musl-stock")

    def test_strace_sees_a_program_from_its_start_on_glibc(self):
        self.start_under_strace("glibc")

    def test_strace_sees_a_program_from_its_start_on_musl(self):
        self.start_under_strace("musl-stock")
