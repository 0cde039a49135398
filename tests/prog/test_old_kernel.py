# SPDX-License-Identifier: MIT
"""Before Linux 6.12 the module says why programs are off, and they run in user space."""

import subprocess
import unittest

from command import BUILD, memsc


class OldKernel(unittest.TestCase):
    def test_the_module_the_loader_and_the_doctor_say_why(self):
        log = subprocess.check_output(["dmesg"], text=True)
        self.assertIn("memsc: programs are off: they need Linux 6.12 or later", log)
        result = memsc("prog", "load", BUILD / "programs/walk.bpf.o")
        self.assertEqual(result.returncode, 125)
        self.assertIn("this kernel is too old for programs; boot Linux 6.12", result.stderr)
        self.assertIn("too old for programs; they run in user space", memsc("doctor").stdout)

    def test_a_program_falls_back(self):
        walk = [BUILD / "examples/prog/walk", "examples/prog", "1"]
        result = subprocess.run(walk, capture_output=True, text=True, check=True)
        self.assertIn("examples/prog/walk.c\n", result.stdout)
        self.assertIn("running in user space: the module runs no programs", result.stderr)
