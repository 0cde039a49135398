# SPDX-License-Identifier: MIT
"""The programs in examples/, on each backend."""

import contextlib
import os
import random
import re
import resource
import socket
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

EXAMPLES = Path(os.environ["MEMSC_BUILD"]) / "examples"


class Examples:
    backend = None

    def setUp(self):
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.options = {"env": os.environ | {"MEMSC_BACKEND": self.backend}, "cwd": self.directory}

    def run_example(self, name, *arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        return subprocess.run([EXAMPLES / name, *arguments], text=True, **self.options, **options)

    def assert_fails(self, result, message):
        self.assertNotEqual(result.returncode, 0)
        self.assertIn(message, result.stderr)

    def test_batch_write_counts_in_order(self):
        result = self.run_example("batch_write", "300")
        self.assertEqual(result.stdout, "".join(f"{n}\n" for n in range(1, 301)))
        self.assertEqual(result.returncode, 0)
        with open("/dev/full", "w") as full:
            self.assert_fails(self.run_example("batch_write", "3", stdout=full), "No space")

    def test_du_agrees_with_coreutils(self):
        (self.directory / "tree/a b/deep").mkdir(parents=True)
        (self.directory / "tree/loop").symlink_to("..")
        for n in range(300):
            (self.directory / ("tree/a b/deep" if n % 20 else "tree") / str(n)).write_bytes(
                b"x" * n * 30
            )
        wanted = subprocess.check_output(["du", "-slk", "tree"], text=True, **self.options)
        self.assertEqual(self.run_example("du", "tree").stdout, wanted)
        self.assert_fails(self.run_example("du", "missing"), "missing: No such file")

    def test_copy_is_exact(self):
        for size in (1_500_001, 131_072, 0):
            data = random.Random(size).randbytes(size)
            (self.directory / "from").write_bytes(data)
            self.assertEqual(self.run_example("copy", "from", "to").returncode, 0)
            self.assertEqual((self.directory / "to").read_bytes(), data)
        (self.directory / "from").write_text("text")
        self.assert_fails(self.run_example("copy", "from", "from"), "the same file")
        self.assert_fails(self.run_example("copy", "from", "/dev/full"), "/dev/full: No space")

    def test_uv_cat_copies_while_its_timer_runs(self):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        cat = self.enterContext(subprocess.Popen([EXAMPLES / "uv_cat"], **pipes, **self.options))
        self.addCleanup(cat.kill)
        self.assertEqual(cat.stderr.readline(), b"0 bytes\n")
        os.write(cat.stdin.fileno(), b"hello")
        self.assertEqual(os.read(cat.stdout.fileno(), 99), b"hello")
        self.assertIn(b"5 bytes\n", cat.stderr)
        data = random.Random(2).randbytes(1_000_000)
        self.assertEqual(cat.communicate(data)[0], data)
        self.assertEqual(cat.returncode, 0)
        with open(__file__) as source, open("/dev/full", "w") as full:
            self.assert_fails(self.run_example("uv_cat", stdin=source, stdout=full), "No space")

    def start_server(self, *arguments):
        (self.directory / "site").mkdir()
        (self.directory / "site/index.html").write_text("home")
        command = [EXAMPLES / "httpd", "site", "0", *arguments]
        server = self.enterContext(
            subprocess.Popen(command, stdout=subprocess.PIPE, **self.options)
        )
        self.addCleanup(server.kill)
        self.port = int(re.search(rb":(\d+)/", server.stdout.readline())[1])
        return server

    def request(self, text):
        client = self.enterContext(socket.create_connection(("127.0.0.1", self.port)))
        client.sendall(text.encode())
        return client

    def response(self, client):
        with client.makefile("rb") as stream:
            head, _, body = stream.read().partition(b"\r\n\r\n")
        self.assertIn(b"Content-Length: %d\r\n" % len(body), head)
        return int(head.split()[1]), body

    def get(self, target):
        return self.response(self.request(f"GET {target} HTTP/1.1\r\nHost: test\r\n\r\n"))

    def test_httpd_serves_its_directory_and_nothing_else(self):
        large = random.Random(1).randbytes(1_000_000)
        self.start_server()
        (self.directory / "site/large file").write_bytes(large)
        (self.directory / "outside").write_text("private")
        (self.directory / "site/link").symlink_to("../outside")

        slow = self.request("GET /index")
        downloads = [self.request("GET /large%20file?v=1 HTTP/1.1\r\n\r\n") for _ in range(3)]
        self.request("GET /large%20file HTTP/1.1\r\n\r\n").close()
        self.assertEqual(self.get("/"), (200, b"home"))
        for target in ("/missing", "/.", "/../outside", "/link", f"/{self.directory}/outside"):
            self.assertEqual(self.get(target), (404, b""))
        self.assertEqual(self.get("/%0")[0], 400)
        self.assertEqual(self.response(self.request("PUT / HTTP/1.1\r\n\r\n"))[0], 501)
        self.assertEqual(self.response(self.request("GET /" + "x" * 4090))[0], 431)
        for client in downloads:
            self.assertEqual(self.response(client), (200, large))
        slow.sendall(b".html HTTP/1.1\r\n\r\n")
        slow.shutdown(socket.SHUT_WR)
        self.assertEqual(self.response(slow), (200, b"home"))

    def test_httpd_serves_more_clients_than_it_has_places_or_buffers(self):
        self.start_server("600")
        clients = [self.request("GET /index") for _ in range(400)]
        for client in clients:
            client.sendall(b".html HTTP/1.1\r\n\r\n")
        for client in clients:
            self.assertEqual(self.response(client), (200, b"home"))

    def test_httpd_accepts_again_after_running_out_of_descriptors(self):
        server = self.start_server("600")
        self.assertEqual(self.get("/"), (200, b"home"))
        resource.prlimit(server.pid, resource.RLIMIT_NOFILE, (40, 40))
        clients = [self.request("") for _ in range(50)]
        while not Path(f"/proc/{server.pid}/fd/39").exists():
            time.sleep(0.1)
        for client in clients:
            client.shutdown(socket.SHUT_WR)
        for client in clients:
            self.assertEqual(client.recv(1), b"")
        self.assertEqual(self.get("/"), (200, b"home"))

    def test_httpd_drops_clients_that_neither_send_nor_receive(self):
        server = self.start_server("1")
        with open(self.directory / "site/huge", "w") as huge:
            huge.truncate(1 << 30)

        def open_files():
            with contextlib.suppress(FileNotFoundError):
                return "".join(map(os.readlink, Path(f"/proc/{server.pid}/fd").iterdir()))
            return open_files()

        stalled = self.request("GET /huge HTTP/1.1\r\n\r\n")
        self.assertEqual(stalled.recv(12, socket.MSG_WAITALL), b"HTTP/1.1 200")
        for client in self.request(""), self.request("GET /index"):
            self.assertEqual(client.recv(1), b"")
        while "site/huge" in open_files():
            time.sleep(0.1)


class Kmod(Examples, unittest.TestCase):
    backend = "kmod"


class Thread(Examples, unittest.TestCase):
    backend = "thread"


class Trap(Examples, unittest.TestCase):
    backend = "trap"
