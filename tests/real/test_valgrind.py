# SPDX-License-Identifier: MIT
"""Valgrind finds no errors in correct programs, though the module is there for them to use."""

import os
from pathlib import Path

from harness import BUILD, Case

VALGRIND = ("valgrind", "--quiet", "--error-exitcode=9")
TEXT = "Every byte that a call has read is initialised.\n" * 5000


class Memcheck(Case):
    def setUp(self):
        os.chdir(self.scratch())
        Path("from").write_text(TEXT)

    def test_a_libmemsc_program(self):
        self.output(*VALGRIND, BUILD / "examples/copy", "from", "to")
        self.assertEqual(Path("to").read_text(), TEXT)

    def test_an_unmodified_program(self):
        for options in (["--policy=always"], ["--spin-cpus=0", "--cpus=0"]):
            with self.subTest(options=options):
                counted = self.output("memsc", "run", *options, "--", *VALGRIND, "wc", "from")
                self.assertEqual(counted, self.output("wc", "from"))
