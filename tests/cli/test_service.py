# SPDX-License-Identifier: MIT
"""The commands of the systemd drop-in. tests/packages/ tries them under systemd."""

import subprocess
import unittest
from pathlib import Path

from command import BUILD

HELPER = BUILD / "libexec/memsc-service"
FILE = Path("/run/memsc/ax2db.service.env")


def helper(action, *arguments, **environment):
    """Without /dev/memsc, there is no udev to wait for."""
    script = 'mount -t tmpfs none /dev && exec env -i "$@"'
    variables = [f"{name}={value}" for name, value in environment.items()]
    command = [*variables, HELPER, action, r"a\x2db.service", *arguments]
    result = subprocess.run(
        ["unshare", "--mount", "sh", "-c", script, "sh", *command], capture_output=True, text=True
    )
    return result.returncode, result.stderr


class Service(unittest.TestCase):
    def test_the_library_is_appended_to_what_the_unit_preloads(self):
        for own, written in [
            ("", "/memsc.so"),
            ('/$LIB/"a".so b.so', r"/\$LIB/\"a\".so b.so:/memsc.so"),
            ("/memsc.so:b.so", "/memsc.so:b.so"),
        ]:
            # The loader would complain of these libraries if the helper obeyed the variable.
            self.assertEqual(helper("start", "/memsc.so", LD_PRELOAD=own), (0, ""))
            self.assertEqual(FILE.read_text(), f'LD_PRELOAD="{written}"\n')
            self.assertEqual(helper("stop"), (0, ""))
            self.assertFalse(FILE.exists())
