# SPDX-License-Identifier: MIT
"""What all the benchmarks of servers share, tried on Redis and on a server that misbehaves."""

import os
import select
import subprocess
import tempfile
from pathlib import Path

import test_bench
from test_bench import bench

# It leaves root, as real servers do, and spoils the reply to its 20th GET as $FAULT says.
IMPOSTOR = r"""#!/usr/bin/python3 -IS
import os, select, socket, sys

with open(os.environ["PID_FILE"], "w") as file:
    file.write(str(os.getpid()))
listener = socket.create_server(("127.0.0.1", int(sys.argv[sys.argv.index("--port") + 1])))
os.setuid(65534)
sockets, values, gets = [listener], {}, 0
while True:
    for ready in select.select(sockets, [], [])[0]:
        if ready is listener:
            sockets.append(listener.accept()[0])
            continue
        try:
            words = ready.recv(4096).split(b"\r\n", 5)
            if words[2] == b"SET":
                values[words[4]] = words[5]
                ready.send(b"+OK\r\n")
                continue
            gets += 1
            reply = values[words[4]]
            ready.send(eval(os.environ["FAULT"]) if gets == 20 else reply)
        except (IndexError, OSError):
            sockets.remove(ready)
"""


class Redis(test_bench.Case):
    time_limit = 300

    def directory(self):
        return Path(self.enterContext(tempfile.TemporaryDirectory()))

    def test_rows_have_throughput_latency_and_cpu_time_for_both_sides(self):
        rows = self.report("redis-set")["results"]
        self.assertEqual(
            [row["baseline"] for row in rows], ["native", "io-threads", "io-threads-rw"]
        )
        for row in rows:
            for figure in "per_second", "p99_ns", "cpu_ns", "server_cpu_ns", "client_load":
                self.assertGreater(min(row[figure], row[f"baseline_{figure}"]), 0, row)
            self.assertIsNotNone(row["forwarded"], "the server's calls went through memsc")

    def test_deferred_sends_count_as_forwarded(self):
        (row,) = self.report("redis-defer")["results"]
        self.assertGreater(row["forwarded"], 0)

    def test_a_measurement_says_that_the_cpus_are_too_few(self):
        result = subprocess.run(
            [test_bench.MEMSC, "bench", "redis-get"], capture_output=True, text=True
        )
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertIn("memsc: skipped: too few CPUs: it needs 4 (", result.stdout)
        self.assertNotIn("requests/s", result.stdout)

    def test_a_missing_server_is_named_with_its_package(self):
        report = self.report("redis-get", variables={"PATH": str(self.directory())})
        self.assertEqual(report["results"], [])
        self.assertRegex(report["skipped"][0]["reason"], "not in PATH.* install redis-server")

    def test_a_wrong_reply_fails_the_run_and_leaves_no_server(self):
        directory = self.directory()
        (directory / "redis-server").write_text(IMPOSTOR)
        (directory / "redis-server").chmod(0o755)
        for fault, complaint in [
            ("reply[:9] + b'?' + reply[10:]", r"a wrong reply to .* at byte 9 it has '\?"),
            ("reply * 2", "a wrong reply to .* at byte 23 "),
        ]:
            variables = {"PATH": str(directory), "FAULT": fault, "PID_FILE": f"{directory}/pid"}
            result = bench("--json", "redis-get", variables=variables)
            self.assertEqual((result.returncode, result.stdout), (125, ""), result.stderr)
            self.assertRegex(result.stderr, complaint)
            try:
                server = os.pidfd_open(int((directory / "pid").read_text()))
            except ProcessLookupError:
                continue
            self.addCleanup(os.close, server)
            self.assertTrue(select.select([server], [], [], 60)[0], "the server lives on")
