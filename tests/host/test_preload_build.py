# SPDX-License-Identifier: MIT
"""memsc-plan, and the shape of libmemsc-preload.so."""

import os
import re
import subprocess
import tempfile
import unittest
from collections import Counter
from pathlib import Path

BUILD = Path(os.environ["MEMSC_BUILD"])
LIBRARY = BUILD / "lib/libmemsc-preload.so"
PLANNER = BUILD / "bin/memsc-plan"
LIBC = Path("/lib/x86_64-linux-gnu/libc.so.6")


def output(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def exported_functions(file):
    return set(
        re.findall(r"\.text\s+\w+\s+\(?([\w.]+)\)?\s+(\w+)$", output("objdump", "-T", file), re.M)
    )


class Planner(unittest.TestCase):
    def test_it_covers_every_site_that_matters(self):
        trixie = Path(output("scripts/fetch", "glibc-trixie").strip())
        for libc in LIBC, trixie / "usr" / LIBC.relative_to("/"):
            with self.subTest(libc):
                rows = [line.split() for line in output(PLANNER, "--list", libc).splitlines()]
                self.assertEqual(
                    [row for row in rows if row[2] != "counted" and row[3] != "all"], []
                )

                code = output("objdump", "-d", "--no-show-raw-insn", libc)
                sites = re.findall(r"^ *(\w+):\tsyscall", code, re.M)
                (sigreturn,) = re.findall(r"mov +\$0xf,%rax\n *(\w+):\tsyscall", code)
                self.assertCountEqual([row[0][2:] for row in rows] + [sigreturn], sites)

    def test_bad_input_is_named(self):
        with tempfile.NamedTemporaryFile() as cut:
            Path(cut.name).write_bytes(LIBC.read_bytes()[:100_000])
            for arguments, message in [
                (["--list", "/no/such"], "cannot open /no/such"),
                (["--list", "/usr"], "Is a directory"),
                (["--list", __file__], "is not an x86-64 shared library"),
                (["--list", LIBC.with_name("libm.so.6")], "is not glibc's libc.so.6"),
                (["--list", cut.name], "too short"),
                (["--output", "/no/such/plan", LIBC], "cannot write /no/such/plan"),
                ([LIBC], "give --directory, --output or --list"),
            ]:
                with self.subTest(message):
                    result = subprocess.run([PLANNER, *arguments], capture_output=True, text=True)
                    self.assertIn(result.returncode, (1, 2))
                    self.assertIn(message, result.stderr)


class Library(unittest.TestCase):
    def test_it_needs_no_other_library(self):
        self.assertNotIn("NEEDED", output("readelf", "-d", LIBRARY))

    def test_it_has_one_segment_of_code_and_one_of_data(self):
        segments = re.findall(r"LOAD .* ([RWE ]{3}) 0x", output("readelf", "-lW", LIBRARY))
        self.assertEqual(segments, ["R E", "RW "])

    def test_the_launcher_and_the_doctor_need_no_library(self):
        for program in "bin/memsc", "libexec/memsc-inspect":
            self.assertNotIn("NEEDED", output("readelf", "-d", BUILD / program))

    def test_it_uses_no_vector_register(self):
        code = output("objdump", "-d", LIBRARY)
        self.assertIn("<memsc_route>:", code)
        self.assertEqual(re.findall(r".*%[xyz]?mm\d.*", code), [])

    def test_it_leaves_shadow_stacks_on(self):
        self.assertIn("x86 feature: SHSTK", output("readelf", "-n", LIBRARY))
        self.assertIn("GNU_PROPERTY", output("readelf", "-lW", LIBRARY))

    def test_it_does_not_rewrite_glibc_under_a_shadow_stack(self):
        # rdssp becomes "or $-1" on the same register.
        code = re.sub(
            rb"\xf3([\x48\x49])\x0f\x1e([\xc8-\xcf])",
            lambda found: found[1] + b"\x83" + found[2] + b"\xff\x90",
            LIBRARY.read_bytes(),
        )
        with tempfile.NamedTemporaryFile(dir=BUILD) as copy:
            Path(copy.name).write_bytes(code)
            variables = {"LD_PRELOAD": copy.name, "MEMSC_PRELOAD": "rewrite"}
            result = subprocess.run("/bin/true", env=variables, capture_output=True, text=True)
        self.assertEqual(result.returncode, 125)
        self.assertIn("the program has a shadow stack", result.stderr)

    def test_each_stub_stands_for_a_function_of_glibc(self):
        own = exported_functions(LIBRARY)
        self.assertIn(("GLIBC_2.2.5", "read"), own)
        newer = {("GLIBC_2.39", "pidfd_spawn"), ("GLIBC_2.39", "pidfd_spawnp")}
        others = own - exported_functions(LIBC) - newer
        self.assertEqual(others, {("Base", "__asan_default_options")})

    def test_a_short_program_pays_only_for_loading_it(self):
        def calls(preload):
            trace = output(
                *("strace", "-o/dev/stdout", "-EMEMSC_ISOLATED_CPUS=none"),
                *(f"-ELD_PRELOAD={preload}", "/bin/cat", "/dev/null"),
            )
            return Counter(re.findall(r"^\w+(?=\()", trace.replace("newfstatat", "fstat"), re.M))

        extra = calls(LIBRARY) - calls("")
        self.assertEqual(set(extra), {"openat", "read", "fstat", "mmap", "close"})
        self.assertLessEqual(extra.total(), 7)
