# SPDX-License-Identifier: MIT
"""A domain that is killed, panics or freezes under load, beside one that must not notice."""

import errno
import os
import signal
import sys

from command import MEMSC, memsc

from domains import Case, domain, process_status, status, until

# Prints the number of each record that it has synced, and at last the error.
JOURNAL = """
import itertools, os, sys
fd = os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT)
os.fsync(os.open(".", os.O_RDONLY))
try:
    for number in itertools.count():
        os.write(fd, b"%d\\n" % number)
        os.fsync(fd)
        print(number, flush=True)
except OSError as error:
    print("errno", error.errno)
"""
PAIR = (
    "(client := socket.create_connection((server := socket.create_server(('', 0))).getsockname()))"
)


class Failures(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.start("a", "--disk", cls.make_image(), "--timeout", "5")
        cls.start("b")

    def break_under_load(self, name, damage):
        command = self.inside("a", sys.executable, "-I", "-S", "-c", JOURNAL, name)
        journal = self.background(command, cwd=self.mount)
        receiver, poller, bystander = self.evaluator("a"), self.evaluator("a"), self.evaluator("b")
        bystander(f"(fd := os.open('{name}', os.O_RDWR | os.O_CREAT))")
        for client, wait in (
            (receiver, "client.recv(1)"),
            (poller, "select.select([client], [], [])"),
        ):
            client(PAIR)
            client(f"bool({wait})", wait=False)
        while journal.stdout.readline() != "20\n":
            self.assertIsNone(journal.poll())

        damage(status("a")["pid"])
        self.assertEqual(bystander("os.write(fd, b'fine')"), "4")
        *synced, last = ["20", *journal.stdout.read().splitlines()]
        self.assertEqual(last, f"errno {errno.EIO}")
        self.assertEqual(receiver(None), f"errno {errno.ECONNRESET}")
        self.assertEqual(poller(None), "True")
        self.assertEqual(bystander("os.pread(fd, 9, 0)"), "b'fine'")
        until(lambda: status("a")["state"] == "failed")
        cause = status("a")["failure"]

        domain("restart", "a")
        kept = receiver(f"open('{name}').read().split()[:{int(synced[-1]) + 1}]")
        self.assertEqual(kept, str([str(number) for number in range(int(synced[-1]) + 1)]))
        self.assertIn("socket.socket", poller(PAIR))
        return cause

    def test_a_kill(self):
        cause = self.break_under_load("kill", lambda pid: os.kill(pid, signal.SIGKILL))
        self.assertEqual(cause, "it has ended")

    def test_a_panic(self):
        command = self.in_domain("a", "echo c >/proc/sysrq-trigger")
        cause = self.break_under_load("panic", lambda _: self.output(command))
        self.assertIn("Kernel panic", cause)

    def test_a_freeze(self):
        cause = self.break_under_load("freeze", lambda pid: os.kill(pid, signal.SIGSTOP))
        self.assertEqual(cause, "it did not answer in 5 s")

    def test_a_client_of_a_frozen_domain_can_be_killed(self):
        self.start("patient", "--timeout", "1000")
        pid = status("patient")["pid"]
        os.kill(pid, signal.SIGSTOP)
        self.addCleanup(os.kill, pid, signal.SIGCONT)
        command = self.inside("patient", "ls", self.mount)
        blocked = self.background(command)
        until(lambda: status("patient")["channels"] == 1)
        blocked.terminate()
        self.assertEqual(blocked.wait(), -signal.SIGTERM)

    def test_a_domain_that_does_not_stop_holds_up_no_list(self):
        self.start("slow", "--timeout", "1000")
        pid = status("slow")["pid"]
        os.kill(pid, signal.SIGSTOP)
        restart = self.background([MEMSC, "domain", "restart", "slow"])
        until(lambda: status("slow")["state"] == "busy")
        self.assertEqual(status("b")["state"], "running")
        os.kill(pid, signal.SIGCONT)
        self.assertEqual(restart.wait(), 0)

    def test_a_program_goes_on_with_its_other_domain_and_with_a_new_supervisor(self):
        other = self.directory / "other"
        other.mkdir()
        self.start("c")
        script = """
            echo text >"$0/file"; cp "$0/file" "$1"; echo; read x
            cat "$0/file"; cat "$1/file" 2>&1; read x; echo new >"$1/file"; cat "$1/file"
        """
        mounts = "--mount", f"b:{self.mount}", "--mount", f"c:{other}"
        shell = self.background([MEMSC, "run", *mounts, "sh", "-c", script, self.mount, other])
        shell.stdout.readline()
        domain("stop", "c")
        print(file=shell.stdin, flush=True)
        self.assertEqual(shell.stdout.readline(), "text\n")
        self.assertIn("Input/output error", shell.stdout.readline())
        domain("start", "c")
        self.assertEqual(shell.communicate("\n")[0], "new\n")

    def test_a_fork_fails_when_the_channels_are_used_up_and_then_works_again(self):
        script = """
import os, signal
os.stat("."); children = []
try:
    while True:
        children.append(os.fork() or signal.pause())
except BlockingIOError:
    print(len(children))
for child in children:
    os.kill(child, signal.SIGKILL); os.wait()
os.fork() or os._exit(len(os.listdir(".")) < 0)
print(os.wait()[1])
"""
        until(lambda: status("b")["channels"] == 0)
        output = self.output(self.inside("b", sys.executable, "-I", "-S", "-c", script))
        self.assertEqual(output, "254\n0\n")

    def test_a_logout_syncs_and_unmounts_the_disk(self):
        image = self.make_image("logout.img")
        self.start("logout", "--disk", image)
        self.output(self.inside("logout", "sh", "-c", "echo unsynced >last"))
        qemu = status("logout")["pid"]
        for pid in qemu, int(process_status(qemu)[1]):
            os.kill(pid, signal.SIGTERM)
            os.kill(pid, signal.SIGHUP)
        until(lambda: '"logout"' not in domain("list", "--json"))
        self.assertEqual(self.output(["debugfs", "-R", "cat last", image]), "unsynced\n")
        self.assertNotIn("needs_recovery", self.output(["dumpe2fs", "-h", image]))

    def test_a_name_is_taken_only_once(self):
        self.assertIn("exists already", memsc("domain", "start", "b").stderr)
        self.assertEqual(status("b")["state"], "running")
