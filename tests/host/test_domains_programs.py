# SPDX-License-Identifier: MIT
"""Real programs, which must give the same results in a domain as on a local disk and stack."""

import os
import socket
import subprocess
import sys
import urllib.request
from pathlib import Path

from command import BUILD

from domains import LIBCS, Case, free_port, until

SOURCE = "/usr/include/linux/netfilter"
COREUTILS = f"""
    cp -a {SOURCE} tree; mkdir -p a/b/c; ln -s ../../tree a/b/link; ln tree/xt_mark.h a/hard
    seq 200000 >numbers; sort -r numbers -o numbers; split -n 3 numbers part; cat part* | cksum
    dd if=numbers of=sparse bs=4k seek=100 2>/dev/null; truncate -s 3M sparse; cp sparse copy
    mv a z; chmod -R go-rwx z; touch -d @1000 z/hard; mkfifo fifo; (echo through >fifo &); cat fifo
    tail -n 2 numbers; cmp sparse copy; stat -c '%n %F %a %h %u' z/b/* z/hard fifo
    (cd z/b/link && basename "$(pwd -P)" && ls .. | sort); find . -type f | sort | xargs md5sum
    rm -r tree; ls z/b/link/ 2>&1 || true; rmdir z 2>&1 || true
"""
TAR = f"""
    tar cf in.tar --sort=name -C {SOURCE} .; mkdir tree; tar xpf in.tar -C tree
    tar czf out.tgz --sort=name -C tree .; zcat out.tgz | cmp - in.tar; tar tvf out.tgz
"""
GIT = f"""
    export GIT_{{AUTHOR,COMMITTER}}_{{NAME=test,EMAIL=test@example.org,DATE=2020-01-01T00:00Z}}
    git init -q -b main one; cd one; cp -r {SOURCE} .; git add .; git commit -qm first
    git checkout -qb side; git mv netfilter/ipset moved; git commit -qm second
    git checkout -q main; echo >>netfilter/xt_mark.h; git commit -qam third
    git merge -q side -m merge
    git gc -q; git clone -q --no-local . ../two; cd ../two; git fsck; git log --stat; git status -s
"""
SQLITE = """
    sqlite3 db 'create table t(a, b); create index i on t(b)'
    for writer in 1 2 3; do
        sqlite3 -cmd '.timeout 100000' db "insert into t select $writer, hex(value * 7919)
            from generate_series(1, 5000)" &
    done; wait
    sqlite3 db 'delete from t where length(b) % 4; vacuum; pragma integrity_check;
        select a, count(*), max(b) from t group by a; pragma locking_mode=exclusive;
        pragma journal_mode=wal; update t set a = 0; pragma integrity_check'
"""
REDIS = """
    redis-server --port $PORT --bind 127.0.0.1 --save '' --appendonly yes >log &
    cli="redis-cli -p $PORT"
    until $cli ping 2>/dev/null | grep -q PONG; do sleep 0.1; done
    redis-benchmark -p $PORT -n 2000 -c 20 -P 4 -t incr,lpush -q >/dev/null
    $cli get counter:__rand_int__; $cli llen mylist
    $cli blpop queue 0 >popped & popper=$!; $cli rpush queue item; wait $popper; cat popped
    head -c 3000000 /dev/zero | $cli -x set large; $cli get large | cksum; $cli bgsave
    until [ -e dump.rdb ]; do sleep 0.1; done; $cli shutdown nosave; wait
    redis-check-rdb dump.rdb | grep 'keys read'
"""
NGINX = """
    mkdir html; echo small >html/index.html; seq 500000 >html/large
    echo "daemon off; pid pid; error_log errors; worker_processes 2; events {}
        http { access_log access; client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t;
            uwsgi_temp_path t; scgi_temp_path t; sendfile on;
            server { listen $ADDRESS:$PORT; root html;
                location /proxy/ { proxy_pass http://127.0.0.1:$PORT/; } } }" >nginx.conf
"""
SERVE = 'nginx -p "$PWD" -c nginx.conf -e errors'
CURL = f"""
    {SERVE} & url=http://127.0.0.1:$PORT; curl='curl -q --noproxy * -s'; set -f
    until $curl $url >/dev/null; do sleep 0.1; done
    $curl $url/ $url/none; $curl -r 10-30 $url/large; $curl -o got $url/proxy/large
    cmp got html/large
    kill -HUP $!; $curl $url/large | cksum; kill -QUIT $!; wait $!; cut -d'"' -f2,3 access | sort
"""


class Programs(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        fetched = subprocess.check_output(["scripts/fetch", "programs"], text=True)
        usr = Path(fetched.rstrip("\n")) / "usr"
        os.environ["PATH"] = f"{usr}/bin:{usr}/sbin:/usr/bin:/usr/sbin"
        os.environ["LD_LIBRARY_PATH"] = str(usr / "lib/x86_64-linux-gnu")
        cls.port = free_port()
        cls.start("a", "--disk", cls.make_image(), "--net", str(cls.port))

    def compare(self, script, shell=("bash",), **variables):
        script = f"trap 'kill $(jobs -p) 2>/dev/null || :' EXIT\n{script}"
        self.assert_same_as_local("a", *shell, "-ec", script, net=True, **variables)

    def test_gdb_sees_a_library_that_is_loaded_late(self):
        load = "import ctypes; ctypes.CDLL('libresolv.so.2').ns_get16(b'ab')"
        gdb = "gdb", "-nx", "-batch", "-ex", "set breakpoint pending on", "-ex", "break ns_get16"
        client = self.inside("a", sys.executable, "-I", "-S", "-c", load)
        self.assertIn("Breakpoint 1, ", self.output([*gdb, "-ex", "run", "--args", *client]))

    def test_coreutils(self):
        self.compare(COREUTILS)

    def test_busybox_on_musl(self):
        applets = self.directory / "applets"
        applets.mkdir()
        for name in self.output([BUILD / "busybox/busybox", "--list"]).split():
            (applets / name).symlink_to(BUILD / "busybox/busybox")
        script = COREUTILS.replace("-n 3 numbers", "-l 70000 numbers")
        self.compare(script, shell=["sh"], PATH=str(applets))

    def test_tar(self):
        self.compare(TAR)

    def test_git(self):
        self.compare(GIT)

    def test_sqlite_with_three_writers(self):
        self.compare(SQLITE)

    def test_redis(self):
        self.compare(REDIS, PORT=str(free_port()))

    def test_nginx_and_curl(self):
        self.compare(NGINX + CURL, PORT=str(free_port()), ADDRESS="127.0.0.1")

    def test_nginx_serves_the_host_through_a_forwarded_port(self):
        variables = os.environ | {"PORT": str(self.port), "ADDRESS": "0.0.0.0"}
        command = self.inside("a", "bash", "-ec", f"{NGINX} exec {SERVE}", net=True)
        server = self.background(command, cwd=self.mount, env=variables)
        self.addCleanup(server.wait)
        self.addCleanup(server.terminate)

        def answers():
            with socket.create_connection(("127.0.0.1", self.port)) as connection:
                try:
                    connection.send(b"GET /\r\n")
                    return connection.recv(100) == b"small\n"
                except ConnectionError:
                    return False

        until(answers)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://127.0.0.1:{self.port}/large") as reply:
            self.assertEqual(reply.read().split(), [b"%d" % n for n in range(1, 500001)])

    def test_many_random_sequences_of_calls(self):
        for seed in range(5, 45):
            self.assert_same_sequence("a", LIBCS[seed // 2 % 3], seed)
