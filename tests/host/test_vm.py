# SPDX-License-Identifier: MIT
"""The promises of scripts/vm. A boot takes seconds, so most tests check several."""

import os
import pty
import random
import subprocess
import tempfile
import unittest
from pathlib import Path

VM = Path("scripts/vm").resolve()
BUILD = Path(os.environ["MEMSC_BUILD"])


def vm(*arguments, stdin=b"", **options):
    command = [VM, "--timeout=90", *arguments]
    return subprocess.run(command, input=stdin, capture_output=True, **options)


class Command(unittest.TestCase):
    def test_stdio_and_status_pass_through_unchanged(self):
        data = random.Random(0).randbytes(1 << 20)
        script = "tee /tmp/copy; tail -c 1000 /tmp/copy >/dev/stderr; exit 42"
        result = vm("--no-module", "--", "sh", "-c", script, stdin=data)
        self.assertEqual(result.stderr, data[-1000:])
        self.assertTrue(result.stdout == data)
        self.assertEqual(result.returncode, 42)

    def test_arguments_arrive_exactly(self):
        arguments = [b"a b", b"", b"'\"", b"$HOME `id` *", b"one\ntwo", b"--", b"--smp", b"\xff\\"]
        result = vm("--no-module", "--kernel=6.1", "--", "printf", r"%s\0", *arguments)
        self.assertEqual(result.stdout.split(b"\0"), [*arguments, b""])

    def test_background_process_and_unread_input_do_not_delay_the_end(self):
        script = "sleep 1000 & kill -TERM $$"
        result = vm("--no-module", "--", "sh", "-c", script, stdin=bytes(4 << 20))
        self.assertEqual((result.returncode, result.stderr), (128 + 15, b""))

    def test_missing_command_is_named(self):
        result = vm("--no-module", "--", "no-such-command")
        self.assertEqual(result.returncode, 127)
        self.assertIn(b"no-such-command", result.stderr)

    def test_no_command_gives_a_shell_on_the_terminal(self):
        ours, theirs = pty.openpty()
        with (
            open(ours, "r+b", buffering=0) as terminal,
            subprocess.Popen(
                [VM, "--timeout=90", "--no-module"], stdin=theirs, stdout=theirs, stderr=theirs
            ) as guest,
        ):
            os.close(theirs)
            screen = b""
            while b"memsc-vm" not in screen:
                screen += terminal.read(4096)
            terminal.write(b"test -t 0 && test -t 1 && [[ $- == *m* ]] && exit 7; exit 1\r")
            self.assertEqual(guest.wait(), 7)

    def test_bad_options_are_named(self):
        for option in ("--kernel=5.4", "--smp=0", "--timeout=soon", "--mem=much", "--fast"):
            with self.subTest(option):
                result = vm(option, "--", "true")
                self.assertEqual(result.returncode, 2)
                self.assertIn(option.partition("=")[0].encode(), result.stderr.splitlines()[-1])


class Machine(unittest.TestCase):
    def output(self, *arguments, script, **options):
        result = vm(*arguments, "--", "sh", "-ec", script, **options)
        self.assertEqual((result.returncode, result.stderr), (0, b""))
        return result.stdout.decode().splitlines()

    def test_default_guest(self):
        script = """
            uname -r | cut -d. -f1,2; nproc; id -u; echo "${PATH%%:*}"; touch /tmp/new /run/new
            cat /sys/class/net/lo/flags
            stat -f -c %T /tmp /run /dev/shm /dev/pts /proc /sys /sys/fs/cgroup \
                /sys/kernel/debug /sys/kernel/tracing | xargs
            stat -c '%U:%G %a' /dev/memsc
            rmmod memsc; insmod "$MEMSC_KO"; memsc-load; stat -c '%U:%G %a' /dev/memsc
        """
        mounts = "tmpfs tmpfs tmpfs devpts proc sysfs cgroup2fs debugfs tracefs"
        device = "root:memsc 660"
        self.assertEqual(
            self.output(script=script),
            ["6.12", "2", "0", f"{BUILD}/bin", "0x9", mounts, device, device],
        )

    def test_options_shape_the_guest(self):
        options = ["--kernel=6.1", "--smp=3", "--mem=512M", "--append=vm.test=1", "--no-module"]
        script = """
            uname -r | cut -d. -f1,2; nproc; grep -o vm.test=1 /proc/cmdline
            test ! -e /dev/memsc; awk '/MemTotal/ { print int($2 / 131072) }' /proc/meminfo
        """
        self.assertEqual(self.output(*options, script=script), ["6.1", "3", "vm.test=1", "3"])

    def test_directory_under_tmp_is_seen_but_cannot_be_written(self):
        script = "pwd; cat file; mount -o remount,rw .; ! { echo guest >file; } 2>/dev/null"
        with tempfile.TemporaryDirectory(" with space", dir="/tmp") as directory:
            file = Path(directory, "file")
            file.write_text("host\n")
            output = self.output("--no-module", script=script, cwd=directory)
            self.assertEqual(output, [directory, "host"])
            self.assertEqual(file.read_text(), "host\n")

    def test_kernel_text_can_be_patched_while_another_cpu_runs_it(self):
        script = """
            while :; do /bin/true; done &
            for i in $(seq 300); do
                echo 1 >/proc/sys/kernel/sched_schedstats
                echo 0 >/proc/sys/kernel/sched_schedstats
            done
        """
        self.output("--no-module", script=script)

    def test_two_guests_run_at_once(self):
        command = [VM, "--timeout=90", "--no-module", "--", "cat"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as first:
            first.stdin.write(b"first\n")
            first.stdin.flush()
            self.assertEqual(first.stdout.readline(), b"first\n")
            self.assertEqual(self.output("--no-module", script="echo second"), ["second"])
        self.assertEqual(first.returncode, 0)


class Failure(unittest.TestCase):
    def test_warning_in_the_log_fails_a_command_that_succeeded(self):
        result = vm("--no-module", "--", "sh", "-c", "echo '<3>BUG: on purpose' >/dev/kmsg")
        self.assertEqual(result.returncode, 125)
        self.assertIn(b"BUG: on purpose", result.stderr)

    def test_crash_is_printed(self):
        result = vm("--no-module", "--", "sh", "-c", "echo c >/proc/sysrq-trigger")
        self.assertEqual(result.returncode, 125)
        self.assertIn(b"Kernel panic", result.stderr)

    def test_module_that_does_not_load_stops_the_guest(self):
        result = vm("--module-args=cpus=nonsense", "--", "echo", "ran")
        self.assertEqual((result.returncode, result.stdout), (125, b""))
        self.assertIn(b"insmod", result.stderr)

    def test_timeout_shows_the_tasks(self):
        result = vm("--no-module", "--kernel=6.1", "--timeout=15", "--", "sleep", "1000")
        self.assertEqual(result.returncode, 124)
        self.assertRegex(result.stderr, rb"(?s)task:sleep .*nanosleep.*timed out after 15 s")
