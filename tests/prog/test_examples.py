# SPDX-License-Identifier: MIT
"""The examples, in the kernel and in user space, as a user without root."""

import contextlib
import grp
import os
import socket
import subprocess
import tempfile
import unittest
from pathlib import Path

from command import BUILD, NOBODY, memsc

NAMES = ("kv", "forward", "walk")


class InKernel(unittest.TestCase):
    place = "kernel"

    @classmethod
    def setUpClass(cls):
        for name in NAMES if cls.place == "kernel" else ():
            result = memsc("prog", "load", BUILD / f"programs/{name}.bpf.o")
            assert result.returncode == 0, result.stderr
            cls.addClassCleanup(memsc, "prog", "unload", name)

    def start(self, name, *arguments):
        # The user may have no way to the build directory but through the working directory.
        return subprocess.Popen(
            [f"examples/prog/{name}", *map(str, arguments)],
            cwd=BUILD,
            env={"MEMSC_PROGRAMS": self.place, "LD_LIBRARY_PATH": "lib"},
            user=NOBODY,
            group=NOBODY,
            extra_groups=[grp.getgrnam("memsc").gr_gid],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    @contextlib.contextmanager
    def client_of(self, name, *arguments):
        with (
            self.start(name, 0, *arguments) as server,
            socket.socket(type=socket.SOCK_DGRAM) as client,
        ):
            try:
                client.connect(("127.0.0.1", int(server.stdout.readline().split(":")[1])))
                yield client
            finally:
                server.kill()
            self.assertEqual("user space" in server.stderr.read(), self.place == "user")

    def test_kv_stores_and_finds(self):
        with self.client_of("kv") as client:

            def ask(command, key, value=b""):
                header = b"a tag.." + key.ljust(16)
                client.send(command + header + value)
                reply = client.recv(200)
                self.assertEqual(reply[1:24], header)
                return reply[:1] + reply[24:]

            self.assertEqual(ask(b"G", b"key"), b"-")
            for n in range(200):
                self.assertEqual(ask(b"S", b"key %d" % n, b"v" * (n % 65)), b"+")
            for n in range(200):
                self.assertEqual(ask(b"G", b"key %d" % n), b"+" + b"v" * (n % 65))
            self.assertEqual(ask(b"S", b"key 9", b"new"), b"+")
            self.assertEqual(ask(b"G", b"key 9"), b"+new")
            for bad in (b"", b"G", b"X" * 24, b"S" * 89):
                client.send(bad)
                self.assertEqual(client.recv(200), b"?")

    def test_forward_keeps_packets_whole_and_in_order(self):
        with socket.socket(type=socket.SOCK_DGRAM) as sink:
            sink.bind(("127.0.0.1", 0))
            with self.client_of("forward", sink.getsockname()[1]) as client:
                for burst in range(5):
                    packets = [os.urandom(burst * 300 + n) for n in range(40)]
                    for packet in packets:
                        client.send(packet)
                    self.assertEqual([sink.recv(2000) for _ in packets], packets)

    def walk(self, *arguments):
        with self.start("walk", *arguments) as process:
            output, errors = process.communicate()
        return process.returncode, sorted(output.splitlines()), errors

    def test_walk_finds_what_find_does(self):
        with tempfile.TemporaryDirectory() as root:
            os.chmod(root, 0o755)
            for n in range(1200):
                path = Path(root, f"d{n % 3}", f"e {n % 2}", "f" * (n % 240) + str(n))
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(b"x" * (n % 7))
            Path(root, "..hidden").write_text("large")
            Path(root, "link").symlink_to("d0")
            Path(root, "closed").mkdir(mode=0o700)
            found = subprocess.check_output(["find", root, "-type", "f", "-size", "+1c"], text=True)
            status, paths, errors = self.walk(root, 2)
        self.assertEqual(paths, sorted(found.splitlines()), errors)
        self.assertEqual(status, 1)
        self.assertIn(f"{root}/closed: Permission denied", errors)

    def test_walk_names_a_directory_that_is_too_deep(self):
        with tempfile.TemporaryDirectory() as root:
            os.chmod(root, 0o755)
            Path(root, *"d" * 130).mkdir(parents=True)
            status, _, errors = self.walk(root, 0)
        self.assertEqual(status, 1)
        self.assertIn(f"{root}{'/d' * 128}: File name too long", errors)


class InUserSpace(InKernel):
    place = "user"
