# SPDX-License-Identifier: MIT
"""Redis, nginx and memcached, each natively, under both policies, interposed, and deferring."""

import http.client
import random
import re
import ssl
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import ALWAYS, AUTO, DEFERRING, HOST, INTERPOSED, NATIVE, PORT, USR, Case

LAUNCHERS = NATIVE, ALWAYS, AUTO, INTERPOSED, DEFERRING
NOBODY = 65534


class Redis(Case):
    def ask(self, *words):
        return self.output("redis-cli", "-h", HOST, "-p", str(PORT), *words).strip()

    def load(self, *words):
        self.output("redis-benchmark", "-h", HOST, "-p", str(PORT), "-c", "8", "-n", "5000", *words)

    def save_and_restore(self, launcher):
        directory = self.scratch()
        command = ["redis-server", "--bind", HOST, "--port", str(PORT), "--dir", directory]
        command += ["--save", "", "--logfile", "log", "--enable-debug-command", "yes"]
        with self.server(launcher, command) as pid:
            self.ask("DEBUG", "POPULATE", "20000")
            # At each tick Redis also reads a file in /proc, which always traps.
            with self.forwarding(launcher, [pid], due=2 * 5000):
                self.load("INCR", "counter")
            self.assertEqual(self.ask("GET", "counter"), "5000")
            digest = self.ask("DEBUG", "DIGEST")
            self.assertEqual(self.ask("BGSAVE"), "Background saving started")
            self.load("RPUSH", "later", "item")
            while "rdb_bgsave_in_progress:1" in (state := self.ask("INFO", "persistence")):
                time.sleep(0.05)
            self.assertIn("rdb_last_bgsave_status:ok", state)
            self.assertEqual(self.ask("LLEN", "later"), "5000")
        self.assertIn("RDB looks OK", self.output("redis-check-rdb", directory / "dump.rdb"))
        with self.server(launcher, command):
            while self.ask("PING") != "PONG":
                time.sleep(0.05)
            self.assertEqual(self.ask("DEBUG", "DIGEST"), digest)
        return digest

    def test_a_background_save_holds_the_data_of_its_moment(self):
        self.assertEqual(len({self.save_and_restore(launcher) for launcher in LAUNCHERS}), 1)


FILES = {
    "small": random.randbytes(100),
    "medium": random.randbytes(70_000),
    "large": random.randbytes(500_000),
}
CLIENTS = 4
ROUNDS = 50
TLS_PORT = PORT + 1
KEY_AND_CERTIFICATE = USR / "lib/python3.11/test/keycert.pem"
NGINX_CONFIG = f"""daemon off;
user nobody nogroup;
worker_processes 2;
pid pid;
events {{}}
http {{
    access_log access.log;
    client_body_temp_path temp;
    fastcgi_temp_path temp;
    proxy_temp_path temp;
    scgi_temp_path temp;
    uwsgi_temp_path temp;
    server {{
        listen {HOST}:{PORT};
        listen {HOST}:{TLS_PORT} ssl;
        ssl_certificate {KEY_AND_CERTIFICATE};
        ssl_certificate_key {KEY_AND_CERTIFICATE};
        root files;
        location /large {{ sendfile on; }}
    }}
}}
"""


class Nginx(Case):
    def fetch_all(self, connection):
        for name in [*FILES, "secret", "missing"] * ROUNDS:
            connection.request("GET", f"/{name}")
            response = connection.getresponse()
            body = response.read()
            self.assertEqual(response.status, {"secret": 403, "missing": 404}.get(name, 200))
            self.assertEqual(body, FILES.get(name, body))
        connection.close()

    def workers(self, master):
        """Their IDs, once both have dropped root."""
        while True:
            pids = Path(f"/proc/{master}/task/{master}/children").read_text().split()
            states = [Path(f"/proc/{pid}/status").read_text() for pid in pids]
            if sum(f"Uid:\t{NOBODY}" in state for state in states) == 2:
                return list(map(int, pids))
            time.sleep(0.05)

    def serve(self, launcher, connect):
        top = self.scratch()
        (top / "config").write_text(NGINX_CONFIG)
        (top / "files").mkdir()
        (top / "files/secret").touch(0o600)
        for name, data in FILES.items():
            (top / "files" / name).write_bytes(data)
        with (
            self.server(
                launcher, ["nginx", "-p", top, "-c", "config", "-e", "error.log"]
            ) as master,
            self.forwarding(launcher, self.workers(master)),
            ThreadPoolExecutor(CLIENTS) as pool,
        ):
            list(pool.map(self.fetch_all, [connect() for _ in range(CLIENTS)]))
        self.assertEqual((top / "access.log").read_text().count("\n"), 5 * CLIENTS * ROUNDS)
        self.assertNotRegex((top / "error.log").read_text(), r"\[(crit|alert|emerg)\]")

    def test_unprivileged_workers_serve_only_what_they_may_read(self):
        for launcher in LAUNCHERS:
            self.serve(launcher, lambda: http.client.HTTPConnection(HOST, PORT))

    def test_tls_records_arrive_whole_and_in_order(self):
        context = ssl.create_default_context(cafile=KEY_AND_CERTIFICATE)
        context.check_hostname = False
        for launcher in NATIVE, DEFERRING:
            self.serve(
                launcher, lambda: http.client.HTTPSConnection(HOST, TLS_PORT, context=context)
            )


class Memcached(Case):
    def capabilities(self, launcher):
        command = ["memcached", "-u", "nobody", "-l", HOST, "-p", str(PORT)]
        client = ["memccapable", "-h", HOST, "-p", str(PORT), "-t", "60"]
        with self.server(launcher, command) as pid, self.forwarding(launcher, [pid]):
            results = [subprocess.run(client, capture_output=True, text=True) for _ in range(3)]
        return [(result.returncode, result.stdout) for result in results]

    def test_memccapable_finds_the_same(self):
        native, *others = map(self.capabilities, LAUNCHERS)
        self.assertGreater(len(re.findall(r"\[pass\]", native[0][1])), 40)
        for other in others:
            self.assertEqual(other, native)
