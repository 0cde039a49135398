# SPDX-License-Identifier: MIT
"""For the tests that put compare, stat and doctor to a server with a master and a worker."""

import contextlib
import grp
import os
import shlex
import signal
import socket
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from command import BUILD, MEMSC, NOBODY, memsc

TOY = str(BUILD / "tests/programs/glibc/toy_server")
PORT = 7300
SERVE = [TOY, "serve", str(PORT)]
MEMBER = {"user": NOBODY, "group": NOBODY, "extra_groups": [grp.getgrnam("memsc").gr_gid]}
PAIRS = 6


def load(count, byte="x"):
    return shlex.join([TOY, "load", str(PORT), str(count), byte])


def toys():
    """The processes of toy_server that have not ended."""
    found = []
    for exe in Path("/proc").glob("[0-9]*/exe"):
        with contextlib.suppress(OSError):
            if os.readlink(exe) == TOY:
                found.append(int(exe.parent.name))
    return found


def until(condition):
    while not (value := condition()):
        time.sleep(0.01)
    return value


class CompareCase(unittest.TestCase):
    def setUp(self):
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def compare(self, command, *arguments):
        result = memsc(
            "compare", f"--pairs={PAIRS}", "--load", command, *arguments, cwd=self.directory
        )
        self.assertEqual(toys(), [])
        return result

    def fails(self, status, message, command, *arguments):
        result = self.compare(command, *arguments)
        self.assertEqual((result.returncode, result.stdout), (status, ""), result.stderr)
        self.assertRegex(result.stderr, message)


def arguments_of(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")
    return []


class WatchingCase(unittest.TestCase):
    def start(self, *launcher, **options):
        """Returns the first process's id and the worker's, once that has answered."""
        command = [MEMSC, "run", *launcher, *SERVE]
        root = subprocess.Popen(command, process_group=0, **options)
        self.addCleanup(until, lambda: not toys())
        self.addCleanup(root.wait)
        self.addCleanup(os.killpg, root.pid, signal.SIGKILL)
        self.client = self.enterContext(until(self.connect))
        self.exchange(1)
        return str(root.pid), max(toys())

    def connect(self):
        with contextlib.suppress(ConnectionRefusedError):
            return socket.create_connection(("127.0.0.1", PORT))

    def exchange(self, count):
        for _ in range(count):
            self.client.send(b"x")
            self.assertEqual(self.client.recv(1), b"x")

    def doctor_under_load(self, pid, calls):
        """Asks until the finding matches, since a starved guest may look idle."""
        self.client.close()
        with subprocess.Popen(shlex.split(load(10**9))) as client:
            try:
                for _ in range(20):
                    result = memsc("doctor", pid)
                    if "it is idle now" not in result.stdout:
                        break
            finally:
                client.kill()
        self.assertRegex(result.stdout, calls)
        return result
