# SPDX-License-Identifier: MIT
"""Starts service domains for a test, in a registry of their own, and runs programs in them."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

from command import BUILD, MEMSC, memsc

PROGRAMS = BUILD / "tests/programs"
LIBCS = ("glibc", "musl-stock", "musl-static")
SECONDS = 100
# QEMU gives it to every domain that has a forwarded port, and the host does not have it.
DOMAIN_ADDRESS = "10.0.2.15"
# Evaluates each line of its input, and prints the value or the errno.
EVALUATOR = """
import mmap, os, select, socket, sys
for line in sys.stdin:
    try:
        print(eval(line), flush=True)
    except OSError as error:
        print("errno", error.errno, flush=True)
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def status(name):
    return {each["name"]: each for each in json.loads(domain("list", "--json"))}[name]


def process_status(pid):
    """Its state, its parent's id, and so on."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def domain(*arguments):
    result = memsc("domain", *arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def until(condition):
    deadline = time.monotonic() + SECONDS
    while not condition():
        assert time.monotonic() < deadline, "the condition never came to hold"
        time.sleep(0.02)


class Case(unittest.TestCase):
    maxDiff = None
    time_limit = 400

    @classmethod
    def setUpClass(cls):
        cls.directory = Path(cls.enterClassContext(tempfile.TemporaryDirectory())).resolve()
        cls.directory.chmod(0o755)
        os.environ["MEMSC_DOMAIN_DIR"] = str(cls.directory / "domains")
        os.environ["PATH"] += ":/usr/sbin"
        cls.mount = cls.directory / "the mount"
        cls.mount.mkdir()

    @classmethod
    def make_image(cls, name="disk,1.img", size="256M", *options):
        image = cls.directory / name
        command = ["mkfs.ext4", "-q", "-E", f"root_owner={os.geteuid()}:{os.getegid()}", *options]
        subprocess.run([*command, image, size], check=True, stdout=subprocess.DEVNULL)
        return image

    @classmethod
    def start(cls, name, *options):
        cls.addClassCleanup(memsc, "domain", "stop", name)
        domain("start", name, *options)

    def inside(self, name, *command, net=False):
        """The command line that runs the command with the domain's mount."""
        network = ["--net", name] if net else []
        return [MEMSC, "run", "--mount", f"{name}:{self.mount}", *network, "--", *command]

    def in_domain(self, name, script):
        """The command line that runs the script on the domain's kernel, with that one's /proc."""
        fetched = subprocess.check_output(["scripts/fetch", "busybox-static"], text=True)
        self.output(self.inside(name, "cp", f"{fetched.rstrip()}/bin/busybox", "."))
        supervisor = self.directory / "domains" / name
        return [BUILD / "tests/domains/inside", supervisor, "/disk/busybox", "sh", "-c", script]

    def output(self, command, **options):
        options.setdefault("cwd", self.mount)
        result = subprocess.run(command, capture_output=True, text=True, timeout=SECONDS, **options)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertNotIn("broken", result.stderr)
        return result.stdout

    def background(self, command, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        process = self.enterContext(subprocess.Popen(command, **pipes | options))
        self.addCleanup(process.kill)
        return process

    def evaluator(self, name):
        """A function that has a client of the domain evaluate an expression."""
        command = self.inside(name, sys.executable, "-I", "-S", "-c", EVALUATOR, net=True)
        process = self.background(command, cwd=self.mount)

        def evaluate(expression, wait=True):
            if expression:
                print(expression, file=process.stdin, flush=True)
            return process.stdout.readline().strip() if wait else None

        return evaluate

    def assert_same_as_local(self, name, *command, net=False, **variables):
        """Runs the command in a new local directory, and in one that only the domain has."""
        local = Path(self.enterContext(tempfile.TemporaryDirectory()))
        local.chmod(0o755)
        enter = ["sh", "-c", 'mkdir -m 755 "$0" && cd "$0" && exec "$@"', local.name, *command]
        environment = os.environ | variables
        expected = self.output(enter, cwd=local, env=environment)
        actual = self.output(self.inside(name, *enter, net=net), env=environment)
        self.assertEqual(actual.splitlines(), expected.splitlines())
        self.assertTrue(expected)
        self.assertEqual(list(self.mount.iterdir()), [])
        return actual

    def assert_same_sequence(self, name, libc, seed):
        command = PROGRAMS / libc / "diff_random", "random_calls"
        # The sequences with TCP force the size of their buffers, which needs root.
        for extra in [{}] if os.geteuid() else [{}, {"DIFF_TCP": "1"}]:
            variables = {"DIFF_SEED": str(seed), "DIFF_NO_MODULE": "1", **extra}
            with self.subTest(**variables):
                self.assert_same_as_local(name, *command, net=True, **variables)
