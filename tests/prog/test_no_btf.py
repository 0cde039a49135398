# SPDX-License-Identifier: MIT
"""A module that has lost its BTF still loads and forwards, and says why programs are off."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from command import BUILD, memsc


class NoBtf(unittest.TestCase):
    def test_it_loads_and_says_why(self):
        module = Path(os.environ["MEMSC_KO"]).read_bytes()
        self.assertIn(b".BTF\0", module)
        with tempfile.TemporaryDirectory() as directory:
            stripped = Path(directory, "memsc.ko")
            # The kernel finds the section by its name.
            stripped.write_bytes(module.replace(b".BTF\0", b".OFF\0"))
            subprocess.run(["memsc-load"], env=os.environ | {"MEMSC_KO": stripped}, check=True)
        log = subprocess.check_output(["dmesg"], text=True)
        self.assertIn("memsc: programs are off: they need BTF for this module", log)
        result = memsc("prog", "load", BUILD / "programs/walk.bpf.o")
        self.assertIn("the module has no BTF", result.stderr)
        self.assertEqual(memsc("doctor").returncode, 0)
