# SPDX-License-Identifier: MIT
"""The promises of scripts/vm on which every other test relies."""

import os
import random

from vm_case import Case, vm

BUILD = os.environ["MEMSC_BUILD"]


class Guest(Case):
    def test_stdio_and_status_pass_through_unchanged(self):
        data = random.Random(0).randbytes(1 << 20)
        script = "tee /tmp/copy; tail -c 1000 /tmp/copy >/dev/stderr; exit 42"
        result = vm("--no-module", "--", "sh", "-c", script, stdin=data)
        self.assertEqual(result.stderr, data[-1000:])
        self.assertTrue(result.stdout == data)
        self.assertEqual(result.returncode, 42)

    def test_bad_options_are_named(self):
        for option in ("--kernel=5.4", "--smp=0", "--timeout=soon", "--mem=much", "--fast"):
            with self.subTest(option):
                result = vm(option, "--", "true")
                self.assertEqual(result.returncode, 2)
                self.assertIn(option.partition("=")[0].encode(), result.stderr.splitlines()[-1])

    def test_options_that_do_not_go_together_are_named(self):
        for options, reason in (
            (["--lockstep", "--smp=33"], b"--lockstep has at most 32 CPUs"),
            (["--lockstep", "--arch=arm64"], b"--lockstep has only --arch x86-64"),
            (["--profile=/dev/null"], b"--profile needs --lockstep"),
            (["--lockstep", "--profile=/missing/file"], b"cannot write /missing/file"),
        ):
            with self.subTest(options):
                result = vm(*options, "--", "true")
                self.assertNotEqual(result.returncode, 0)
                self.assertIn(reason, result.stderr.splitlines()[-1])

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

    def test_warning_in_the_log_fails_a_command_that_succeeded(self):
        result = vm("--no-module", "--", "sh", "-c", "echo '<3>BUG: on purpose' >/dev/kmsg")
        self.assertEqual(result.returncode, 125)
        self.assertIn(b"BUG: on purpose", result.stderr)
