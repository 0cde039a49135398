# SPDX-License-Identifier: MIT
"""memsc prog."""

import subprocess
import unittest
from pathlib import Path

from command import BUILD, NOBODY, memsc

PINS = Path("/run/memsc/programs")
FORWARD = BUILD / "programs/forward.bpf.o"


class Case(unittest.TestCase):
    def tearDown(self):
        for pin in PINS.glob("*") if PINS.exists() else ():
            if "." not in pin.name:
                pin.unlink()

    def prog(self, *arguments, **options):
        result = memsc("prog", *arguments, **options)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return result.stdout

    def refused(self, *arguments, **options):
        result = memsc("prog", *arguments, **options)
        self.assertEqual(result.returncode, 125, result.stderr)
        return result.stderr


class Pins(Case):
    def listed(self):
        return [line.split() for line in self.prog("list").splitlines()[1:]]

    def test_load_list_replace_and_unload(self):
        self.assertEqual(self.listed(), [])
        self.prog("load", FORWARD)
        self.assertEqual(self.listed(), [["forward", "memsc", "1", "65552", "65536", "1000"]])
        self.assertEqual((PINS / "forward").stat().st_mode & 0o777, 0o640)
        self.assertIn("add --replace", self.refused("load", FORWARD))
        self.prog("load", "--replace", "--group", "root", BUILD / "programs/kv.bpf.o", "forward")
        self.assertEqual(self.listed()[0][:4], ["forward", "root", "1", "360576"])
        removal = subprocess.run(["rmmod", "memsc_prog"], capture_output=True, text=True)
        self.assertIn("is in use", removal.stderr)
        self.prog("unload", "forward")
        self.assertEqual(self.listed(), [])
        self.assertIn("is not loaded", self.refused("unload", "forward"))

    def test_bad_input_names_its_cause(self):
        for arguments, cause in (
            ((), "say build, load, list or unload"),
            (("lod", "x"), "cannot 'lod'"),
            (("list", "--replace"), "only 'memsc prog load' takes options"),
            (("load", "/absent.o"), "No such file"),
            (("load", "/etc/passwd"), "is not from 'memsc prog build'"),
            (("load", FORWARD, "a name"), "'a name' is no name"),
            (("load", FORWARD, "x" * 65), "1 to 64"),
            (("load", "--group", "no such", FORWARD), "there is no group 'no such'"),
            (("unload", "/etc/passwd"), "is no pin"),
            (("build", "a.o", "b.c"), "b.c would be overwritten"),
        ):
            with self.subTest(arguments):
                self.assertIn(cause, self.refused(*arguments))

    def test_only_root_loads(self):
        drop = [
            "setpriv",
            "--bounding-set=-all",
            "--inh-caps=-all",
            f"--regid={NOBODY}",
            "--keep-groups",
        ]
        self.assertIn("only root", self.refused("load", FORWARD, wrapper=drop))

    def test_the_switch_is_named(self):
        switch = Path("/sys/module/memsc/parameters/programs")
        switch.write_text("N")
        self.addCleanup(switch.write_text, "Y")
        self.assertIn("programs are switched off; echo Y", self.refused("load", FORWARD))
        self.assertRegex(memsc("doctor").stdout, "programs +programs are switched off")


class Refusals(Case):
    """The objects are from refused/, and the second line of each source has the message."""

    def test_each_is_explained(self):
        sources = sorted(Path("tests/prog/refused").glob("*.c"))
        self.assertTrue(sources)
        for source in sources:
            with self.subTest(source.name):
                expected = source.read_text().splitlines()[1].removeprefix("// ")
                message = self.refused("load", BUILD / f"tests/prog/refused/{source.stem}.bpf.o")
                self.assertRegex(message, f"(?s){expected}")
                self.assertLess(len(message.splitlines()), 8, message)
        self.assertEqual(list(PINS.glob("*~*")), [])
