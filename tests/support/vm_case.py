# SPDX-License-Identifier: MIT
"""For the tests of scripts/vm. A boot takes seconds, so most of them check several things."""

import subprocess
import unittest
from pathlib import Path

VM = Path("scripts/vm").resolve()


def vm(*arguments, stdin=b"", **options):
    command = [VM, "--timeout=90", *arguments]
    return subprocess.run(command, input=stdin, capture_output=True, **options)


class Case(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        # A first boot would report this download on stderr, which the tests compare.
        fetch = [VM.with_name("fetch"), "busybox-static"]
        subprocess.run(fetch, stdout=subprocess.DEVNULL, check=True)

    def output(self, *arguments, script, **options):
        result = vm(*arguments, "--", "sh", "-ec", script, **options)
        self.assertEqual((result.returncode, result.stderr), (0, b""))
        return result.stdout.decode().splitlines()
