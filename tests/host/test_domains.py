# SPDX-License-Identifier: MIT
"""A short case of each kind of service domain. test_domains_*.py have the others."""

import contextlib
import errno
import json
import os
import shutil
import signal
import socket
import struct
import subprocess
import sys
from pathlib import Path

from command import BUILD, memsc

from domains import (
    DOMAIN_ADDRESS,
    LIBCS,
    PROGRAMS,
    Case,
    domain,
    free_port,
    process_status,
    status,
    until,
)

SETTLE = b"s"


@contextlib.contextmanager
def paused(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        until(lambda: process_status(pid)[0] == "T")
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


class Domain(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.port = free_port()
        cls.image = cls.make_image()
        cls.start("a", "--disk", cls.image, "--net", f"{cls.port}:8080")

    def test_files_behave_as_local_ones(self):
        for libc in LIBCS:
            self.assert_same_as_local("a", PROGRAMS / libc / "domain_files", "all")

    def test_dup2_between_two_mounts_loses_no_write(self):
        other = self.directory / "other"
        other.mkdir()
        command = self.inside("a", PROGRAMS / "glibc/domain_files", "rotating_a_log_loses_no_write")
        command[2:2] = "--mount", f"a:{other}"
        output = self.output(command, env=os.environ | {"SECOND_LOG": f"{other}/second"})
        self.assertRegex(output, r"^written = 0\n.* = 0\n")

    def test_sockets_behave_as_local_ones(self):
        for libc in LIBCS:
            self.assert_same_as_local("a", PROGRAMS / libc / "domain_sockets", "all", net=True)

    def test_random_sequences_of_calls_give_the_same_results(self):
        for seed in range(1, 5):
            self.assert_same_sequence("a", LIBCS[seed % 3], seed)

    def test_libmemsc_takes_remote_files_and_sockets(self):
        for backend in "auto", "thread":
            program = BUILD / "tests/domains/library"
            self.assert_same_as_local("a", program, net=True, MEMSC_BACKEND=backend)
        self.assert_same_as_local("a", f"{program}-static", net=True)

    def test_batches_give_the_same_results(self):
        for backend in "auto", "thread":
            program = BUILD / "tests/domains/batches"
            self.assert_same_as_local("a", program, net=True, MEMSC_BACKEND=backend)

    def test_a_batch_takes_one_round_trip(self):
        def calls_and_trips(name, rounds):
            command = self.inside("a", BUILD / "tests/domains/batches", name, rounds, net=True)
            pid = int(self.output(command))
            counters = (self.directory / "domains/a.counters").read_bytes()
            own = [each for each in struct.iter_unpack("II3Q32x", counters) if each[1] == pid]
            return sum(each[2] for each in own), sum(each[4] for each in own)

        calls, trips = calls_and_trips("lseek", "0")
        for name in "lseek", "write", "pread", "stat", "send":
            self.assertEqual(calls_and_trips(name, "10"), (calls + 640, trips + 10), name)

    def test_stat_counts_each_threads_remote_calls_and_their_time(self):
        evaluate = self.evaluator("a")
        evaluate("(fd := os.open('.', 0)), (threading := __import__('threading'))")
        evaluate("(seek := lambda count: [os.lseek(fd, 0, 0) for _ in range(count)]), seek(100)")
        # The first call after a thread's creation also starts a server.
        evaluate("(pool := __import__('multiprocessing.pool').pool.ThreadPool(1)), seek(1)")
        evaluate("pool.map(seek, [30])")
        pid, tid = map(
            int, evaluate("os.getpid(), pool.apply(threading.get_native_id)")[1:-1].split(",")
        )
        report = memsc("stat", "--domains", "--json", "--interval", "0.05", str(pid))
        threads = {each["tid"]: each for each in json.loads(report.stdout)["threads"]}
        self.assertEqual(set(threads), {pid, tid})
        self.assertEqual((threads[tid]["domain"], threads[tid]["total"]["calls"]), ("a", 30))
        self.assertEqual(threads[tid]["interval"], {"calls": 0, "ns": 0})
        self.assertGreater(threads[pid]["total"]["calls"], 100)
        self.assertGreater(threads[tid]["total"]["ns"], 30 * 20)

    def test_the_network_has_only_the_forwarded_port(self):
        evaluate = self.evaluator("a")
        evaluate(f"(server := socket.create_server(('{DOMAIN_ADDRESS}', 8080)))")
        with socket.create_connection(("127.0.0.1", self.port)) as client:
            self.assertEqual(evaluate("server.accept()[0].send(b'hello')"), "5")
            self.assertEqual(client.recv(5), b"hello")
        with socket.create_server(("127.0.0.1", 0)) as host:
            # Unless it is restricted, QEMU leads the second address to the host's loopback.
            for address in "127.0.0.1", "10.0.2.2":
                connect = f"socket.create_connection({(address, host.getsockname()[1])})"
                self.assertEqual(evaluate(connect), f"errno {errno.ECONNREFUSED}")

    def test_what_cannot_be_served_fails_with_its_stated_error(self):
        evaluate = self.evaluator("a")
        evaluate("os.write(fd := os.open('refusals', os.O_RDWR | os.O_CREAT), b'#!/bin/sh')")
        evaluate("(unix := socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))")
        evaluate("os.symlink('/proc/1/root/dev', 'devices')")
        script = self.directory / "script"
        script.write_text("#!refusals\n")
        script.chmod(0o755)
        older = Path(shutil.copy(PROGRAMS / "musl-static/domain_files", self.directory))
        note = struct.pack("III6s", 6, 4, 2, b"memsc")
        older.write_bytes(older.read_bytes().replace(note, note[:-6] + b"other\0"))
        for expression, error in (
            ("mmap.mmap(fd, 1, mmap.MAP_PRIVATE, mmap.PROT_EXEC)", errno.EPERM),
            (f"os.execv('{script}', ['x'])", errno.EACCES),
            ("os.listdir('devices')", errno.ENOENT),
            ("unix.bind('s')", errno.EOPNOTSUPP),
            (f"unix.connect('{self.mount}/s')", errno.EOPNOTSUPP),
            ("unix.sendto(b'x', 's')", errno.EOPNOTSUPP),
            ("unix.sendmsg([b'x'], [], 0, 's')", errno.EOPNOTSUPP),
            ("socket.socket().getsockopt(1, socket.SO_PEERCRED)", errno.ENOPROTOOPT),
            ("mmap.mmap(fd, 1)", errno.ENODEV),
            ("os.execv('refusals', ['x'])", errno.EACCES),
            ("os.execv('absent', ['x'])", errno.ENOENT),
            ("socket.send_fds(socket.socketpair()[0], [b'x'], [fd])", errno.EOPNOTSUPP),
            (f"os.execv('{older}', ['x'])", errno.EACCES),
        ):
            self.assertEqual(evaluate(expression), f"errno {error}", expression)
        for program in older, BUILD / "libexec/memsc-domain-init":
            result = memsc(*self.inside("a", program)[1:])
            self.assertEqual(result.returncode, 125)
            self.assertIn("cannot use a domain: it is statically linked", result.stderr)

    def test_a_program_that_cannot_be_examined_does_not_start(self):
        evaluate = self.evaluator("a")
        evaluate("(limits := __import__('resource')).setrlimit(limits.RLIMIT_NOFILE, (3, 3))")
        self.assertEqual(evaluate("os.execv('/bin/true', ['x'])"), f"errno {errno.EMFILE}")

    def test_a_child_gets_no_half_of_another_threads_change(self):
        for change in "chdir", "channel":
            self.output(self.inside("a", BUILD / "tests/domains/slow_fork", change))

    def test_a_request_to_settle_waits_for_a_client_whose_end_is_seen_with_it(self):
        client = self.evaluator("a")
        pid, qemu = int(client("os.stat('.') and os.getpid()")), status("a")["pid"]
        supervisor = int(process_status(qemu)[1])
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as connection:
            connection.connect(str(self.directory / "domains/a"))
            status("a")
            with paused(qemu):
                with paused(supervisor):
                    connection.send(SETTLE)
                    os.kill(pid, signal.SIGKILL)
                    until(lambda: process_status(pid)[0] == "Z")
                status("a")
                self.assertRaises(BlockingIOError, connection.recv, 64, socket.MSG_DONTWAIT)
            self.assertTrue(connection.recv(64))

    def test_a_static_program_does_not_run_without_the_client(self):
        for client in "absent", __file__:
            result = subprocess.run(
                [PROGRAMS / "musl-static/domain_files"],
                env={"MEMSC_DOMAIN_CLIENT": client},
                capture_output=True,
            )
            self.assertEqual(result.returncode, 125)
            self.assertIn(b"cannot load the domains' client", result.stderr)

    def test_nothing_reaches_the_hidden_directory(self):
        library = self.mount / "hidden.so"
        subprocess.check_call(["cc", "-shared", "-nostdlib", "-xc", "/dev/null", "-o", library])
        program = shutil.copy("/bin/true", self.mount / "hidden")
        outside = shutil.copy(library, self.directory / "outside.so")
        link = self.directory / "link"
        link.symlink_to(self.mount)
        for path in library, program:
            self.addCleanup(os.unlink, path)
        evaluate, other = self.evaluator("a"), self.evaluator("a")
        evaluate("os.makedirs('deep/er'), os.chdir('deep/er'), (ctypes := __import__('ctypes'))")
        self.assertEqual(evaluate("ctypes.CDLL('./absent.so')"), "errno None")
        self.assertIn("CDLL", evaluate(f"ctypes.CDLL('{outside}')"))
        self.assertEqual(evaluate(f"os.execv('{link}/hidden', ['x'])"), f"errno {errno.ENOENT}")
        listing = f"os.listdir('/proc/{evaluate('os.getpid()')}/cwd')"
        self.assertEqual(other(listing), f"errno {errno.EACCES}")

        def failure(*command):
            variables = {"LD_LIBRARY_PATH": str(link)}
            result = memsc(*self.inside("a", *command)[1:], variables=variables)
            self.assertNotEqual(result.returncode, 0, command)
            return result.stderr

        load = "import ctypes, os, sys; os.chdir(sys.argv[1]); ctypes.CDLL(sys.argv[2])"
        origin = "$ORIGIN" + "/.." * 20 + str(library)
        for path in library, link / "hidden.so", "hidden.so", origin, "../outside.so":
            message = failure(sys.executable, "-I", "-S", "-c", load, link / "deep/er", path)
            self.assertIn(".so: it is in a domain's mount", message)
        self.assertIn("in a domain's mount", failure(link / "hidden"))
        for libc in "glibc", "musl-stock":
            message = failure("env", "LD_PRELOAD=hidden.so", PROGRAMS / libc / "domain_files")
            self.assertIn("hidden.so: it is in a domain's mount", message)

    def test_what_the_local_kernel_would_get_wrong_is_refused(self):
        self.output(self.inside("a", BUILD / "tests/domains/refusals"))

    def test_a_child_can_exec_after_its_parents_server_has_died(self):
        client = self.evaluator("a")
        client("(fd := os.open('locked', os.O_RDWR | os.O_CREAT)), os.lockf(fd, os.F_LOCK, 0)")
        self.output(self.in_domain("a", "read _ _ _ _ holder _ </proc/locks; kill -9 $holder"))
        self.assertEqual(client("os.system('test -e locked')"), "0")
        self.assertEqual(client("os.read(fd, 1)"), f"errno {errno.EIO}")

    def test_forks_keep_their_files_while_other_clients_start(self):
        arrivals = 'while :; do "$@"; done'
        self.background(["sh", "-c", arrivals, "sh", *self.inside("a", "test", "-e", self.mount)])
        script = "exec 3>forks; for i in $(seq 50); do (echo >&3); done; wc -l <forks"
        self.assertEqual(self.output(self.inside("a", "sh", "-c", script)), "50\n")

    def test_clients_survive_a_crash_and_go_on_after_a_restart(self):
        files, sockets = self.evaluator("a"), self.evaluator("a")
        files("os.mkdir('d'), os.chdir('d')")
        files("os.write(fd := os.open('kept', os.O_RDWR | os.O_CREAT), b'synced'), os.fsync(fd)")
        sockets("(events := select.epoll()).register(server := socket.create_server(('', 8080)))")
        sockets("server.accept()", wait=False)

        os.kill(status("a")["pid"], signal.SIGKILL)
        self.assertEqual(sockets(None), f"errno {errno.ECONNRESET}")
        self.assertEqual(sockets("events.poll()[0][1] & select.EPOLLERR"), "8")
        self.assertEqual(files("os.read(fd, 1)"), f"errno {errno.EIO}")
        self.assertEqual(files("open('kept')"), f"errno {errno.EIO}")
        self.assertEqual(status("a")["state"], "failed")

        domain("restart", "a")
        self.assertEqual(files("open('kept').read()"), "synced")
        self.assertEqual(files("os.read(fd, 1)"), f"errno {errno.EIO}")
        sockets("server.close(), events.register(server := socket.create_server(('', 8080)))")
        with socket.create_connection(("127.0.0.1", self.port)):
            self.assertEqual(sockets("events.poll() == [(server.fileno(), 1)]"), "True")

    def test_z_clients_leave_nothing_behind_and_stop_unmounts_the_disk(self):
        self.output(self.inside("a", "sh", "-c", "echo unsynced >last"))
        until(lambda: status("a")["channels"] == 0)
        domain("stop", "a")
        self.assertEqual(domain("list", "--json"), "[]\n")
        self.assertEqual(self.output(["debugfs", "-R", "cat last", self.image]), "unsynced\n")
        self.assertNotIn("needs_recovery", self.output(["dumpe2fs", "-h", self.image]))


class Servers(Case):
    def test_a_start_that_comes_too_late_leaves_the_channels_next_server_alone(self):
        self.output([BUILD / "tests/domains/stale_start"])


class Hostile(Case):
    def play(self, name, *arguments):
        registry = self.directory / "domains"
        registry.mkdir(0o700, exist_ok=True)
        hostile = self.background([BUILD / "tests/domains/hostile", registry / name, *arguments])
        self.assertEqual(hostile.stdout.readline(), "ready\n")

    def client_of_liar(self, name, lie):
        self.play(name, "1", lie)
        return self.evaluator(name)

    def test_a_domain_cannot_give_a_path_that_leaves_the_mount(self):
        evaluate = self.client_of_liar("outside", f"{self.mount}/../etc")
        for expression in "os.getcwd()", "os.readlink(f'/dev/fd/{os.open(\"a\", 0)}')":
            self.assertEqual(evaluate(expression), f"errno {errno.EIO}")

    def test_a_domain_cannot_lead_a_relative_path_out_of_the_mount(self):
        evaluate = self.client_of_liar("shallow", self.mount)
        refused = f"errno {errno.EACCES}"
        self.assertEqual(evaluate("os.open('..', 0, dir_fd=os.open('a', 0))"), refused)
        self.assertEqual(evaluate("os.chdir('a/b')"), "None")
        self.assertEqual(evaluate("os.listdir('../..')"), refused)
        evaluate("print(flush=True), os.execv(sys.executable, sys.orig_argv)")
        self.assertEqual(evaluate("os.chdir('..')"), refused)
        self.assertEqual(
            evaluate("os.chdir('../../..'), os.getcwd()"), str((None, str(self.directory)))
        )

    def test_a_domain_cannot_have_a_local_file_closed(self):
        script = """
import ctypes, os, threading
closed, replaced = os.open("a", 0), os.open("b", 0)
closer = threading.Thread(target=ctypes.CDLL(None).close, args=[closed])
closer.start()
while (fd := os.dup(1)) != closed:
    os.close(fd)
os.dup2(1, replaced)
closer.join()
os.write(fd, b"open")
"""
        self.play("close", "1", "close")
        command = self.inside("close", sys.executable, "-I", "-S", "-c", script)
        self.assertEqual(self.output(command), "open")

    def test_a_false_supervisor_is_refused(self):
        self.assertEqual(self.client_of_liar("true", "nothing")("os.mkdir('a')"), "None")
        for lie in ["channel", "descriptors"] + ([] if os.geteuid() else ["user"]):
            evaluate = self.client_of_liar(lie, lie)
            self.assertEqual(evaluate("os.mkdir('a')"), f"errno {errno.EIO}", lie)

    def test_random_replies_harm_no_client(self):
        rounds = os.environ.get("MEMSC_FUZZ_ROUNDS", "1000")
        for seed in "1", "2":
            self.play(seed, seed)
            victim = self.inside(seed, BUILD / "tests/domains/victim", self.mount, rounds, net=True)
            for line in subprocess.check_output(victim, text=True).splitlines():
                self.assertNotIn("0", line.split(), "a call must both succeed and fail")


class BadInput(Case):
    def test_each_mistake_is_named(self):
        junk = self.directory / "junk"
        junk.write_bytes(bytes(4096))
        for arguments, message in (
            (["domain"], "expected start, list, restart or stop"),
            (["domain", "start", "../a"], "a domain's name has"),
            (["domain", "start", "a", "--disk", "none"], "none does not exist"),
            (["domain", "start", "a", "--disk", junk], "cannot tell the file system"),
            (["domain", "start", "a", "--kernel", junk], "is not a Linux kernel"),
            (["domain", "start", "a", "--net", "80:x"], "expected 1 to 65535"),
            (["domain", "start", "a", "--net", "tap:t0"], "needs --address"),
            (["domain", "start", "a", "--net", "pci:3"], "expected pci:0000:03:00.0"),
            (["domain", "stop", "a"], "there is no domain 'a'"),
            (["run", "--net", "a", "true"], "there is no domain 'a'"),
            (["run", "--mount", "a", "true"], "needs NAME:DIRECTORY"),
            (["run", "--mount", f"a:{junk}", "true"], "is not a directory"),
        ):
            result = memsc(*arguments)
            self.assertEqual(result.returncode, 125, arguments)
            self.assertIn(message, result.stderr)

    def test_a_registry_that_others_can_use_is_refused(self):
        result = memsc("domain", "list", variables={"MEMSC_DOMAIN_DIR": str(self.directory)})
        self.assertIn("is not a directory that only you can use", result.stderr)
