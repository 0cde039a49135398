# SPDX-License-Identifier: MIT
"""The kernel's code for programs is loaded for a program, and for nothing else."""

import os
import subprocess
import unittest
from pathlib import Path

from command import BUILD, memsc

MODULE = Path("/sys/module/memsc_prog")
WALK = BUILD / "programs/walk.bpf.o"


class OnDemand(unittest.TestCase):
    def test_only_loading_a_program_loads_the_module(self):
        self.assertEqual(memsc("doctor").returncode, 0)
        self.assertEqual(memsc("prog", "list").returncode, 0)
        walk = [BUILD / "examples/prog/walk", BUILD / "programs", "1"]
        fallback = subprocess.run(walk, capture_output=True, text=True, check=True)
        self.assertIn("running in user space", fallback.stderr)
        self.assertFalse(MODULE.exists())
        self.assertNotIn("memsc_pass_", Path("/proc/kallsyms").read_text())

        missing = memsc("prog", "load", WALK, wrapper=("env", "MEMSC_KO=/absent.ko"))
        self.assertIn("cannot load the module memsc_prog", missing.stderr)

        self.assertEqual(memsc("prog", "load", WALK).returncode, 0)
        self.addCleanup(os.unlink, "/run/memsc/programs/walk")
        self.assertTrue(MODULE.exists())
        in_kernel = subprocess.run(walk, capture_output=True, text=True, check=True)
        self.assertEqual((in_kernel.stdout, in_kernel.stderr), (fallback.stdout, ""))
