# SPDX-License-Identifier: MIT
"""CRIU saves and restores an idle program that memsc has served, and memsc serves it again."""

import os
import signal
import subprocess
import time
from pathlib import Path

from harness import ALWAYS, DEFERRING, PREPARED, Case

CRIU = (PREPARED / "criu/usr").resolve()
PROGRAM = """
import itertools, os, signal, socket

signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
for turn in itertools.count():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        with socket.create_connection(listener.getsockname()) as near, listener.accept()[0] as far:
            for byte in range(600):
                os.write(near.fileno(), bytes([byte % 256]))
                assert far.recv(1) == bytes([byte % 256])
    open(f"turn{turn}", "w").close()
    signal.sigwait([signal.SIGUSR1])
"""

os.environ["PATH"] += f":{CRIU}/sbin"
os.environ["LD_LIBRARY_PATH"] += f":{CRIU}/lib/x86_64-linux-gnu"


class Checkpoint(Case):
    def await_that(self, condition, what):
        deadline = time.monotonic() + 60
        while not condition():
            self.assertLess(time.monotonic(), deadline, what)
            time.sleep(0.1)

    def take_turn(self, launcher, pid, turn):
        with self.forwarding(launcher, [pid]):
            os.kill(pid, signal.SIGUSR1)
            self.await_that(Path(f"turn{turn}").exists, "the program has stopped working")

    def check(self, launcher):
        os.chdir(self.scratch())
        nothing = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        program = subprocess.Popen(
            [*launcher, "/usr/bin/python3", "-c", PROGRAM], start_new_session=True, **nothing
        )
        self.addCleanup(program.kill)
        pid = program.pid
        self.await_that(Path("turn0").exists, "the program has not started")
        self.take_turn(launcher, pid, 1)
        self.await_that(lambda: len(os.listdir(f"/proc/{pid}/task")) == 1, "a worker has stayed")

        self.output("criu", "dump", "--tree", str(pid))
        program.wait()
        self.output("criu", "restore", "--restore-detached")
        self.addCleanup(os.kill, pid, signal.SIGKILL)
        self.take_turn(launcher, pid, 2)

    def test_after_forwarding(self):
        self.check(ALWAYS)

    def test_after_deferring(self):
        self.check(DEFERRING)
