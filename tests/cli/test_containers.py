# SPDX-License-Identifier: MIT
"""docs/containers.md, with Debian's Docker engine running inside the guest."""

import json
import os
import re
import socket
import subprocess
import tarfile
import tempfile
import time
import unittest
from pathlib import Path

from command import BUILD

FILES = BUILD / "tests/containers"
REDIS = BUILD / "bench/packages/redis"
(RECIPE,) = re.findall(r"(?ms)^docker run --rm .*?COMMAND$", Path("docs/containers.md").read_text())
REQUESTS = 300
DD = "/bin/busybox dd if=/dev/zero of=/dev/null count=1000"


def shell(script):
    return subprocess.run(script, shell=True, env=ENVIRONMENT, capture_output=True, text=True)


def check(script):
    result = shell(script)
    assert result.returncode == 0, f"{script}: {result.stderr}"
    return result.stdout


def start_daemon(command, log, ready):
    with log.open("w") as output:
        daemon = subprocess.Popen(command, env=ENVIRONMENT, stdout=output, stderr=output)
    unittest.addModuleCleanup(daemon.wait)
    unittest.addModuleCleanup(daemon.terminate)
    while ready not in (text := log.read_text()):
        assert daemon.poll() is None, text
        time.sleep(0.2)


def start_engine(scratch):
    # dockerd could start containerd, but would give it only 15 seconds.
    places = [f"--{name}={scratch}/containerd-{name}" for name in ("address", "root", "state")]
    command = ["containerd", "--config", scratch / "containerd.toml", *places]
    (scratch / "containerd.toml").write_text('disabled_plugins = ["cri"]')
    start_daemon(command, scratch / "containerd.log", "successfully booted")
    settings = {
        "containerd": f"{scratch}/containerd-address",
        "data-root": f"{scratch}/data",
        "exec-root": f"{scratch}/run",
        "pidfile": f"{scratch}/pid",
        "deprecated-key-path": f"{scratch}/key",
        "hosts": [ENVIRONMENT["DOCKER_HOST"]],
        "iptables": False,
    }
    (scratch / "settings").write_text(json.dumps(settings))
    command = ["dockerd", "--config-file", scratch / "settings"]
    start_daemon(command, scratch / "dockerd.log", "API listen on")


def import_image(name, scratch, files):
    with tarfile.open(scratch / name, "w", dereference=True) as archive:
        for place, file in files.items():
            archive.add(file, place)
    check(f"docker import {scratch / name} {name}")


def setUpModule():
    global ENVIRONMENT
    scratch = Path(unittest.enterModuleContext(tempfile.TemporaryDirectory()))
    engine = FILES / "docker/usr"
    ENVIRONMENT = {
        "PATH": f"{engine}/bin:{engine}/sbin:/usr/sbin:/usr/bin",
        "DOCKER_HOST": f"unix://{scratch}/socket",
        "MODPROBE_OPTIONS": os.environ["MODPROBE_OPTIONS"],
    }
    start_engine(scratch)

    server = REDIS / "usr/bin/redis-server"
    listing = check(f"LD_LIBRARY_PATH={REDIS}/usr/lib/x86_64-linux-gnu ldd {server}")
    files = {f"lib/{Path(path).name}": path for path in re.findall(r"=> (/\S+)", listing)}
    loader = "/lib64/ld-linux-x86-64.so.2"
    import_image("glibc", scratch, files | {loader: loader, "bin/redis-server": server})
    loader = str(BUILD / "musl-stock/lib/ld-musl-x86_64.so.1")
    import_image("musl", scratch, {loader: loader, "bin/busybox": BUILD / "busybox/busybox"})


def recipe(image, command, options="", without=None):
    """The page's command, for a user other than root."""
    text = RECIPE.replace("/usr/lib/memsc", f"{FILES}/installed/usr/lib/memsc")
    text = text.replace("IMAGE", f"--user 1234 {options} {image}").replace("COMMAND", command)
    return re.sub(f'{without} ("[^"]*"|\\S+)', "", text) if without else text


def count(what, report):
    return int(re.search(rf"(\d+) {what}", report)[1])


class Glibc(unittest.TestCase):
    time_limit = 300

    def deferred(self, options="", required=True):
        """Has Redis answer some requests. Returns how many of its sends were deferred."""
        options += " --name redis --env MEMSC_SENDS=defer --env MEMSC_STATS=1"
        text = recipe("glibc", "redis-server --protected-mode no --save ''", options)
        text = text if required else text.replace("--require", "")
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(text, shell=True, env=ENVIRONMENT, **pipes) as server:
            if not any("Ready to accept" in line for line in server.stdout):
                self.fail(server.stderr.read())
            (container,) = json.loads(check("docker inspect redis"))
            address = container["NetworkSettings"]["IPAddress"]
            with socket.create_connection((address, 6379)) as client, client.makefile() as replies:
                for number in range(1, REQUESTS + 1):
                    client.sendall(b"INCR visits\r\n")
                    self.assertEqual(replies.readline(), f":{number}\n")
                status = Path(f"/proc/{container['State']['Pid']}/status").read_text()
                client.sendall(b"SHUTDOWN\r\n")
                report = server.communicate()[1]
        self.assertIn("Seccomp:\t2", status)
        return count("deferred", report)

    def test_sends_are_deferred_under_the_default_filter(self):
        self.assertGreater(self.deferred(), REQUESTS / 2)

    def test_the_cpuset_must_hold_a_dedicated_core(self):
        self.assertGreater(self.deferred("--cpuset-cpus 0-1 --env MEMSC_CPUS=0"), REQUESTS / 2)
        self.assertEqual(self.deferred("--cpuset-cpus 0", required=False), 0)

    def test_nothing_is_deferred_under_a_quota(self):
        self.assertEqual(self.deferred("--cpus 1.5", required=False), 0)


class Musl(unittest.TestCase):
    time_limit = 300

    def test_calls_are_forwarded_where_there_is_no_glibc(self):
        result = shell(recipe("musl", DD, "--env MEMSC_POLICY=always --env MEMSC_STATS=1"))
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertGreaterEqual(count("forwarded", result.stderr), 2000)

    def test_the_doctor_works_there(self):
        command = recipe("musl", "").replace("run --require --", "doctor")
        self.assertIn("a worker ran a call", check(command))

    def test_the_device_and_the_group_are_needed(self):
        for option in "--device", "--group-add":
            result = shell(recipe("musl", DD, without=option))
            self.assertEqual(result.returncode, 125, option)
            self.assertRegex(result.stderr, "^memsc: cannot serve")
