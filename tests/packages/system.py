# SPDX-License-Identifier: MIT
"""A running Debian system inside a guest."""

import subprocess
import time
from pathlib import Path

ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "DEBIAN_FRONTEND": "noninteractive"}


class System:
    """It runs until the guest stops."""

    def __init__(self, root: str) -> None:
        boot = Path(__file__).with_name("boot")
        self._parent = subprocess.Popen(["unshare", "--mount", "--pid", "--fork", boot, root])
        children = Path(f"/proc/{self._parent.pid}/task/{self._parent.pid}/children")
        while True:
            assert self._parent.poll() is None, "the system did not boot"
            self._init = children.read_text().strip()
            if self._init and self.path("/run/systemd/private").exists():
                break
            time.sleep(0.2)
        self.check("systemctl start basic.target systemd-udevd")

    def path(self, name: str) -> Path:
        """Where a file of the system is, seen from outside it."""
        return Path(f"/proc/{self._init}/root{name}")

    def run(self, script: str, user: str = "root") -> "subprocess.CompletedProcess[str]":
        command = ["nsenter", "--target", self._init, "--mount", "--pid", "--wdns=/tmp"]
        if user != "root":
            command += ["runuser", "--user", user, "--"]
        return subprocess.run(
            [*command, "sh", "-ec", script],
            env=ENVIRONMENT,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def check(self, script: str, user: str = "root") -> str:
        """Returns the output of a script that must succeed."""
        result = self.run(script, user)
        assert result.returncode == 0, f"{script}: status {result.returncode}\n{result.stdout}"
        return result.stdout
