# SPDX-License-Identifier: MIT
"""When what was asked for will not happen, --require fails, and the other tools say so."""

import subprocess
import unittest

from command import BUILD, memsc

PROGRAMS = BUILD / "tests/programs"
FILTERED = [PROGRAMS / "glibc/inherited_filter", "harmless"]
THREADS = {"MEMSC_THREADS": "auto"}
CLEARED = "a launcher cleared LD_PRELOAD"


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
    def test_a_cleared_environment_fails_under_each_method(self):
        for method in "auto", "rewrite", "interpose":
            self.refuses(CLEARED, "env", "-i", "true", variables={"MEMSC_PRELOAD": method})

    def test_so_does_one_that_is_passed_to_execve_or_posix_spawn(self):
        self.refuses(CLEARED, "sh", "-c", "unset LD_PRELOAD; exec /bin/true")
        spawn = "import posix; posix.posix_spawn('/bin/true', ['true'], {})"
        self.refuses(CLEARED, "python3", "-ISc", spawn)

    def test_so_does_a_launcher_on_musl(self):
        self.refuses(CLEARED, BUILD / "busybox/busybox", "env", "-i", "/bin/true")

    def test_a_launcher_may_keep_the_library_or_lift_the_requirement(self):
        self.accepts("env", "-u", "HOME", "true")
        self.accepts("env", "-u", "MEMSC_REQUIRE", "env", "-i", "true")

    def test_stats_and_compare_say_so_and_go_on(self):
        result = memsc("run", "--stats", "env", "-i", "echo", "ran")
        self.assertEqual((result.returncode, result.stdout), (0, "ran\n"))
        self.assertIn(CLEARED, result.stderr)
        self.assertNotIn(CLEARED, memsc("run", "--stats", "env", "true").stderr)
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
            wrapper = ["unshare", "--mount", "setpriv", "--nnp", "sh", "-c", script, "sh"]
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
