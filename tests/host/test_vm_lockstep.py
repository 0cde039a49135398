# SPDX-License-Identifier: MIT
"""The promises of scripts/vm --lockstep."""

import subprocess
import tempfile
from pathlib import Path

from vm_case import VM, Case


class LockstepCase(Case):
    time_limit = 300

    def simulate(self, *options, script):
        command = [VM, "--lockstep", "--timeout=140", *options, "--", "sh", "-ec", script]
        return subprocess.check_output(command, stdin=subprocess.DEVNULL, text=True).splitlines()


class Time(LockstepCase):
    def test_two_boots_are_the_same_to_the_nanosecond(self):
        script = """
            for i in 1 2 3; do memsc run --policy always -- ls -lR /usr/include/linux & done | cksum
            cat /proc/sys/kernel/random/uuid; date +%T.%N
        """
        first, second = (self.simulate("--smp=4", script=script) for _ in range(2))
        self.assertEqual(first, second)

    def test_many_cpus_work_at_once_and_idle_time_passes_quickly(self):
        script = """
            grep -c '^model name.*: QEMU lock-step CPU$' /proc/cpuinfo
            for copies in 1 32; do
                start=$(date +%s%N)
                for cpu in $(seq 0 $((copies - 1))); do
                    taskset -c $cpu dd if=/dev/zero of=/dev/null count=10000 status=none &
                done
                wait
                echo $(($(date +%s%N) - start))
            done
            sleep 200
        """
        cpus, one, all_at_once = map(int, self.simulate("--smp=32", "--no-module", script=script))
        self.assertEqual(cpus, 32)
        self.assertLess(all_at_once, 4 * one)


class Profile(LockstepCase):
    def test_calls_are_counted_by_cpu_and_only_inside_the_windows(self):
        script = """
            zeros="dd if=/dev/zero of=/dev/null status=none count"
            taskset -c 1 $zeros=7
            vm-profile start; taskset -c 1 $zeros=100; vm-profile stop
            taskset -c 1 $zeros=7
            vm-profile start; taskset -c 0 memsc run --policy always -- $zeros=300; vm-profile stop
        """
        with tempfile.TemporaryDirectory(", with space") as directory:
            file = Path(directory, "profile")
            self.simulate("--smp=3", f"--profile={file}", script=script)
            lines = file.read_text().splitlines()
        rows = [line.split() for line in lines if line and not line.startswith(("#", "cpu"))]
        calls = {(cpu, *function): count for cpu, _, _, count, *function in rows}

        self.assertEqual(calls["1", "[kernel]", "read_zero"], "100")
        self.assertEqual(calls["2", "[kernel]", "read_zero"], "300")
        self.assertEqual(calls["all", "[kernel]", "read_zero"], "400")
        self.assertNotIn(("0", "[kernel]", "read_zero"), calls)
        self.assertEqual(calls["1", "libc.so.6", "write"], "100")
        # The preload library has rewritten this one.
        self.assertEqual(calls["0", "libc.so.6", "write"], "300")
        for place in (("2", "[memsc]"), ("0", "libmemsc-preload.so")):
            self.assertTrue(any(key[:2] == place and key[2][0] != "(" for key in calls), place)
        self.assertIn(("1", "dd", "(unnamed)"), calls)
