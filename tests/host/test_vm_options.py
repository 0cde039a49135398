# SPDX-License-Identifier: MIT
"""The other promises of scripts/vm."""

import os
import pty
import subprocess
import tempfile
from pathlib import Path

from vm_case import VM, Case, vm


class Command(Case):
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


class Machine(Case):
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


class Failure(Case):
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
