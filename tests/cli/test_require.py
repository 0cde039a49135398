# SPDX-License-Identifier: MIT
"""When what was asked for will not happen, --require fails, and the other tools say so."""

import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from command import BUILD, MEMSC, NOBODY, memsc
from tiny_programs import GO_NOTE, TINY_STATUS, tiny_program

PROGRAMS = BUILD / "tests/programs"
FILTERED = [PROGRAMS / "glibc/inherited_filter", "harmless"]
THREADS = {"MEMSC_THREADS": "auto"}
CLEARED = "a launcher cleared LD_PRELOAD"
LAUNCHERS = [
    ("glibc", "auto"),
    ("glibc", "rewrite"),
    ("musl-stock", "auto"),
]


def threaded(libc):
    return [PROGRAMS / libc / "thread_herd", "accept", "1"]


class Case(unittest.TestCase):
    def refuses(self, reason, *arguments, **options):
        result = memsc("run", "--require", *arguments, **options)
        self.assertEqual(result.returncode, 125, (arguments, result.stderr))
        self.assertIn(reason, result.stderr)

    def accepts(self, *arguments, **options):
        result = memsc("run", "--require", *arguments, **options)
        self.assertEqual(result.returncode, 0, (arguments, result.stderr))


class Launchers(Case):
    def setUp(self):
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.directory.chmod(0o755)
        self.static = self.write("static", tiny_program())

    def write(self, name, contents):
        path = self.directory / name
        path.write_bytes(contents)
        path.chmod(0o755)
        return path

    def check_every_function(self, environment, program, status, reason, launchers):
        for libc, method in launchers:
            with self.subTest(libc=libc, method=method):
                command = PROGRAMS / libc / "launcher", environment, program
                result = memsc("run", "--require", *command, variables={"MEMSC_PRELOAD": method})
                statuses = dict(line.split() for line in result.stdout.splitlines())
                self.assertGreaterEqual(len(statuses), 15, result.stderr)
                self.assertEqual(statuses, dict.fromkeys(statuses, str(status)))
                self.assertEqual(result.stderr.count(reason), len(statuses) if status else 0)

    def test_every_exec_and_spawn_function_refuses_a_cleared_environment(self):
        self.check_every_function("cleared", "/bin/true", 125, CLEARED, LAUNCHERS)

    def test_every_one_refuses_a_program_with_no_method(self):
        launchers = ("glibc", "interpose"), ("musl-static", "auto")
        self.check_every_function("kept", self.static, 125, "it is statically linked", launchers)

    def test_every_one_starts_a_program_that_is_served(self):
        self.check_every_function("kept", "/bin/true", 0, "memsc", [("glibc", "auto")])

    def test_each_kind_of_child_with_no_method_is_named(self):
        setuid = self.write("id", Path("/usr/bin/id").read_bytes())
        os.chown(setuid, NOBODY, 0)
        setuid.chmod(0o4755)
        script = self.write("script", b"#!%s\n" % bytes(self.static))
        for program, reason in (
            (self.write("go", tiny_program(GO_NOTE)), "it is a Go program"),
            (setuid, "it is setuid"),
            (script, "its interpreter is statically linked"),
        ):
            self.refuses(f"cannot serve {program}: {reason}", "env", program)

    def test_a_child_that_cannot_read_the_library_is_refused(self):
        library = shutil.copy(BUILD / "lib/libmemsc-preload.so", self.directory)
        self.refuses(
            "cannot read memsc's library",
            *("env", f"LD_PRELOAD={library}", "sh", "-c", f"rm {library}; exec true"),
        )

    def test_so_is_a_musl_child_that_cannot_move_to_the_patched_musl(self):
        library = shutil.copy(BUILD / "lib/libmemsc-preload.so", self.directory)
        child = BUILD / "busybox/busybox", "true"
        self.accepts("env", *child)
        self.refuses("cannot move to the patched musl", "env", f"LD_PRELOAD={library}", *child)

    def test_a_missing_program_is_the_launchers_to_report(self):
        self.assertEqual(memsc("run", "--require", "env", "-i", "/absent").returncode, 127)

    def test_a_launcher_may_start_the_command_or_a_static_program_with_memsc_in_it(self):
        self.accepts("env", MEMSC, "run", "env", *threaded("musl-static"))

    def test_a_launcher_may_keep_the_library_or_lift_the_requirement(self):
        self.accepts("env", "-u", "HOME", "true")
        self.accepts("env", "-u", "MEMSC_REQUIRE", "env", "-i", "true")
        result = memsc("run", "--require", "env", "-u", "MEMSC_REQUIRE", self.static)
        self.assertEqual(result.returncode, TINY_STATUS)

    def test_stats_and_compare_say_so_and_go_on(self):
        result = memsc("run", "--stats", "env", "-i", "echo", "ran")
        self.assertEqual((result.returncode, result.stdout), (0, "ran\n"))
        self.assertIn(CLEARED, result.stderr)
        self.assertNotIn(CLEARED, memsc("run", "--stats", "env", "true").stderr)
        result = memsc("run", "--stats", "env", self.static)
        self.assertEqual(result.returncode, TINY_STATUS)
        self.assertIn("a child is static", result.stderr)
        report = memsc("compare", "--pairs=6", "--threads=1", "env", "-i", "true").stdout
        self.assertRegex(report, f"note +{CLEARED}")
        self.assertRegex(report, "note +--threads will not apply: .*env uses glibc")


class Threads(Case):
    def test_glibc_threads_fail_even_behind_a_script(self):
        def run(libc):
            script = ["sh", "-c", 'MEMSC_THREADS=1 exec "$@"', "sh", *threaded(libc)]
            return memsc("run", "--require", *script)

        self.assertEqual(run("musl-stock").returncode, 0)
        result = run("glibc")
        self.assertEqual(result.returncode, 125)
        self.assertIn("cannot schedule the threads of a glibc program", result.stderr)

    def test_a_filter_fails_with_or_without_the_command(self):
        program = threaded("musl-static")
        self.refuses("under a seccomp filter", "--threads=1", *program, wrapper=FILTERED)
        variables = {"MEMSC_REQUIRE": "1"} | THREADS
        result = subprocess.run([*FILTERED, *program], env=variables, capture_output=True)
        self.assertEqual(result.returncode, 125)
        self.assertIn(b"under a seccomp filter", result.stderr)
        result = memsc("run", "--stats", "--threads=1", *program, wrapper=FILTERED)
        self.assertEqual(result.returncode, 0)
        self.assertIn("--threads left threads ordinary", result.stderr)

    def test_the_doctor_blames_the_program_or_the_filter_and_not_the_installation(self):
        for program, wrapper, cause in (
            ("glibc", (), "uses glibc"),
            ("musl-static", FILTERED, "is under a seccomp filter"),
        ):
            report = memsc(
                "doctor", threaded(program)[0], variables=THREADS, wrapper=wrapper
            ).stdout
            self.assertRegex(report, f"problem +threads .*{cause}")
            self.assertEqual(report.count("problem"), 1, report)


class HiddenDevice(Case):
    def test_it_is_not_taken_for_a_missing_module(self):
        for hidden in "/dev", "/dev /sys":
            script = f'for path in {hidden}; do mount -t tmpfs none $path; done; : >/dev/null; "$@"'
            wrapper = ["unshare", "--mount", "sh", "-c", script, "sh"]
            for arguments in (
                ["run", "--require", "true"],
                ["run", "env", "MEMSC_REQUIRE=1", "true"],
                ["run", "--stats", "cat", "/dev/null"],
                ["compare", "true"],
                ["doctor"],
            ):
                result = memsc(*arguments, wrapper=wrapper)
                said = result.stdout + result.stderr
                self.assertRegex(said, "/dev/memsc is missing|cannot open /dev/memsc", arguments)
                self.assertNotRegex(said, "not loaded|not installed", arguments)
