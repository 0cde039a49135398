# SPDX-License-Identifier: MIT
"""memsc doctor: each obstacle is found, and comes with its fix."""

import grp
import os
import platform
import re
import shutil
import socket
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

from command import BUILD, MEMSC, NOBODY, memsc, on_terminal, running

GROUP = grp.getgrnam("memsc").gr_gid
PROGRAMS = BUILD / "tests/programs"
STRANGER = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
AUDIT_SET, AUDIT_ADD_RULE, AUDIT_DEL_RULE = 1001, 1011, 1012


def tell_audit(kind, body):
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, 9) as audit:
        audit.send(struct.pack("IHHII", 16 + len(body), kind, 5, 0, 0) + body)
        assert struct.unpack_from("i", audit.recv(4096), 16) == (0,)


class Case(unittest.TestCase):
    def doctor(self, *arguments, status, **options):
        result = memsc("doctor", *arguments, **options)
        self.assertEqual((result.returncode, result.stderr), (status, ""), result.stdout)
        self.assertNotRegex(result.stdout, r"(?m)^(note|problem) .*\n(?! +fix: +\S)")
        return result.stdout

    def finds(self, topic, text, fix, *arguments, **options):
        report = self.doctor(*arguments, status=1, **options)
        self.assertRegex(report, rf"(?m)^problem +{topic} .*{text}.*\n +fix: .*{fix}")


class System(Case):
    def test_a_sound_system_passes_every_check(self):
        topics = re.findall(r"(?m)^ok +(\w+)", self.doctor(status=0))
        self.assertEqual(
            " ".join(topics),
            "module access version programs sends policy seccomp audit trial glibc",
        )

    def test_the_default_policy_is_explained(self):
        self.assertRegex(self.doctor(status=0), "policy +no CPU is isolated.*--policy always")
        report = self.doctor(status=0, variables={"MEMSC_ISOLATED_CPUS": "0"})
        self.assertRegex(report, "policy .*confined to CPU 0 forward")

    def test_a_missing_module(self):
        subprocess.run(["memsc-unload"], check=True)
        self.addCleanup(subprocess.run, ["memsc-load"], check=True)
        self.finds("module", "not installed", re.escape(f"linux-headers-{os.uname().release}"))

    def test_only_members_of_the_group_have_access(self):
        self.finds("access", "not in the group", "adduser nobody memsc", **STRANGER)
        self.doctor(status=0, **STRANGER | {"extra_groups": [GROUP]})

    def test_a_device_that_udev_has_not_seen(self):
        os.chown("/dev/memsc", 0, 0)
        self.addCleanup(os.chown, "/dev/memsc", 0, GROUP)
        self.finds("access", "not open to the group", "udevadm", **STRANGER)

    def test_no_core_to_spare(self):
        self.finds("cores", "share CPU 1", "other CPU", wrapper=["taskset", "-c", "1"])

    def test_a_tracer(self):
        self.finds("tracer", "traced", "detach", wrapper=["strace", "-fo", "/dev/null"])

    def test_an_audit_rule(self):
        # On exit from acct(2), always.
        rule = struct.pack("3I", 4, 2, 0) + (1 << 163).to_bytes(256, "little") + bytes(772)
        tell_audit(AUDIT_SET, struct.pack("2I32x", 1, 1))
        self.addCleanup(tell_audit, AUDIT_SET, struct.pack("2I32x", 1, 0))
        tell_audit(AUDIT_ADD_RULE, rule)
        self.addCleanup(tell_audit, AUDIT_DEL_RULE, rule)
        self.finds("audit", "audited", "auditctl")

    def test_a_module_that_is_switched_off(self):
        switch = Path("/sys/module/memsc/parameters/enabled")
        switch.write_text("N")
        self.addCleanup(switch.write_text, "Y")
        self.finds("module", "switched off", f"echo Y . sudo tee {switch}")

    def test_asking_for_threads_does_not_break_the_trial(self):
        variables = {"MEMSC_THREADS": "auto"}
        if platform.machine() == "x86_64":
            self.doctor(status=0, variables=variables)
        else:
            self.finds("trial", "only on x86-64", "unset", variables=variables)

    def test_a_bad_variable(self):
        self.finds("trial", "MEMSC_WAIT.*'never'", "unset", variables={"MEMSC_WAIT": "never"})
        self.finds("trial", "MEMSC_DISABLE", "unset", variables={"MEMSC_DISABLE": "1"})

    def test_colour_is_only_for_a_terminal_that_wants_it(self):
        self.assertNotIn("\033", self.doctor(status=0, variables={"TERM": "xterm"}))
        self.assertIn("\033[32mok", on_terminal("doctor", TERM="xterm"))
        self.assertNotIn("\033", on_terminal("doctor", TERM="xterm", NO_COLOR="1"))
        self.assertNotIn("\033", on_terminal("doctor", TERM="dumb"))


class Programs(Case):
    def test_each_kind_that_is_served(self):
        for libc, text in (
            ("glibc", "glibc"),
            ("musl-stock", "uses musl"),
            ("musl-static", "patched"),
        ):
            report = self.doctor(PROGRAMS / libc / "run_probe", status=0)
            self.assertRegex(report, rf"ok +program .*run_probe .*{text}")

    def test_a_musl_program_or_process_where_there_is_no_patched_musl(self):
        script = f'mount -t tmpfs none {BUILD}/musl && exec "$@"'
        wrapper = ["unshare", "--mount", "sh", "-c", script, "sh"]
        busybox = BUILD / "busybox/busybox"
        self.finds("program", "is not installed", "memsc-musl", busybox, wrapper=wrapper)
        with running(*wrapper, MEMSC, "run", "env", busybox, "cat") as cat:
            self.finds("process", "could not move", "memsc-musl", str(cat.pid))

    def test_a_static_program(self):
        self.finds("program", "statically linked", "memsc-gcc", "/sbin/ldconfig")

    def test_a_launcher_that_is_known_to_clear_the_environment(self):
        launcher = Path(self.enterContext(tempfile.TemporaryDirectory()), "pg_ctlcluster")
        launcher.symlink_to("/bin/sh")
        self.finds("program", "does not pass on the environment", "memsc run after", launcher)

    def test_a_name_cannot_send_commands_to_the_terminal(self):
        self.finds("program", r"'é\?\[2J\?'", "install it", b"\xc3\xa9\033[2J\xff")

    def test_a_script_is_judged_by_its_interpreter_and_not_run(self):
        script = Path(self.enterContext(tempfile.TemporaryDirectory()), "script")
        script.write_text(f"#!/bin/sh\nrm {script}\n")
        script.chmod(0o755)
        self.assertIn("/bin/sh uses glibc", self.doctor(script, status=0))
        self.assertTrue(script.exists())
        script.write_bytes(b"#!/bin/sh\r\n")
        self.finds("program", "cannot run", "CR", script)


class Processes(Case):
    def test_one_that_forwards(self):
        with running(MEMSC, "run", "--policy=always", "cat") as cat:
            report = self.doctor(str(cat.pid), status=0)
        self.assertIn(f"{os.path.realpath(shutil.which('cat'))} has a ring", report)
        self.assertRegex(report, r"note +calls +[1-9]\d* forwarded.* so far; it is idle now")

    def test_one_whose_work_is_in_short_lived_children_is_not_called_idle(self):
        child = "i=0; while [ $i -lt 1000 ]; do i=$((i + 1)); done"
        with running(MEMSC, "run", "sh", "-c", f"head -c1; while :; do ({child}); done") as shell:
            report = memsc("doctor", str(shell.pid)).stdout
            table = memsc("stat", "--interval=0.3", str(shell.pid)).stdout
            shell.kill()
        self.assertRegex(report, "note +calls .*processes that soon end")
        self.assertIn("left out: processes that ended", table)

    def test_a_thread_is_not_taken_for_an_idle_process(self):
        with running(MEMSC, "run", "--policy=always", "cat") as cat:
            worker = max(os.listdir(f"/proc/{cat.pid}/task"), key=int)
            for command in "doctor", "stat":
                self.assertIn(f"is a thread of process {cat.pid}", memsc(command, worker).stderr)

    def test_one_that_was_started_without_memsc(self):
        with running("cat") as cat:
            self.finds("process", "not started on memsc", "memsc run", str(cat.pid))

    def test_one_that_has_been_told_to_trap(self):
        with running(MEMSC, "run", "cat", env=os.environ | {"MEMSC_DISABLE": "1"}) as cat:
            self.finds("process", "has MEMSC_DISABLE set", "unset", str(cat.pid))

    def test_one_that_may_not_open_the_device(self):
        with running(MEMSC, "run", "--policy=always", "cat", **STRANGER) as cat:
            self.finds("process", "not in the group", "restart", str(cat.pid))

    def test_one_that_cannot_see_the_device(self):
        script = f"mount -t tmpfs none /dev && exec {MEMSC} run --policy=always cat"
        with running("unshare", "--mount", "sh", "-c", script) as cat:
            self.finds("process", "missing where it runs", "pass the device", str(cat.pid))

    def test_another_users(self):
        member = STRANGER | {"extra_groups": [GROUP]}
        self.finds("process", "Permission denied", "sudo memsc doctor 1", "1", **member)
