# SPDX-License-Identifier: MIT
"""libmemsc as it is built: its symbols, and each way of linking it."""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

BUILD = Path(os.environ["MEMSC_BUILD"])
HEADER = BUILD / "include/memsc.h"
TYPED_HEADER = BUILD / "include/memsc_typed.h"
SHARED = BUILD / "lib/libmemsc.so"
MUSL_GCC = BUILD / "bin/memsc-gcc"
PROGRAM = r"""
#define _GNU_SOURCE
#include <memsc.h>
#include <unistd.h>

int main(void)
{
	struct memsc_counters counters;
	char text[8];
	int fds[2];
	memsc_idx blocked;

	if (pipe(fds))
		return 1;
	blocked = memsc_add(SYS_read, fds[0], text, 8L);
	if (memsc_wait_for(blocked, 10000000) == 0 || memsc_cancel(blocked))
		return 2;
	memsc_retval(memsc_add(SYS_write, 1, "linked", 6L));
	return memsc_get_counters(&counters) || counters.served != 1;
}
"""
EXEC_FUNCTIONS = {"fexecve"} | {
    f"exec{form}" for form in ("l", "le", "lp", "v", "ve", "veat", "vp", "vpe")
}


def output(*command, **options):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, **options).stdout


def declared():
    code = re.sub(r"(?s)/\*.*?\*/", "", HEADER.read_text())
    return set(re.findall(r"\b(memsc_\w+)\(", code))


class Manual(unittest.TestCase):
    def test_the_table_of_calls_is_the_generated_one(self):
        generated = output("scripts/gen-calls", "manual", "include/internal/calls.tbl")
        self.assertEqual(Path("docs/calls.md").read_text(), generated, "run make docs/calls.md")


class Symbols(unittest.TestCase):
    def test_the_shared_library_exports_exactly_the_header_with_versions(self):
        lines = output("nm", "--dynamic", "--defined-only", SHARED).splitlines()
        exported = {line.split()[2] for line in lines if line.split()[1] != "A"}
        for_programs = "".join(map(Path.read_text, BUILD.glob("include/memsc_p*.h")))
        names = declared() | set(re.findall(r"(?m)^MEMSC_KFUNC .*?(memsc_\w+)\(", for_programs))
        # Only the kernel's build of a program begins a pass itself.
        names.remove("memsc_pass_begin")
        added = "flags|prepare|submit|multishot|.*buffer|wake|cancel_async|thread|acquire|release"
        added += "|meter|finish"
        later = {name for name in names if re.search(f"_({added})", name)}
        versioned = {f"{name}@@MEMSC_1.{int(name in later)}" for name in names}
        self.assertEqual(exported, versioned | EXEC_FUNCTIONS)

    def test_the_archive_keeps_to_its_prefix(self):
        names = output("nm", "-g", "--defined-only", "-j", BUILD / "lib/libmemsc.a").split()
        self.assertIn("memsc_add", names)
        others = {n for n in names if not n.startswith("memsc_") and ":" not in n}
        self.assertEqual(others, EXEC_FUNCTIONS)

    def test_it_leaves_shadow_stacks_on(self):
        self.assertIn("x86 feature: SHSTK", output("readelf", "-n", SHARED))
        notes = output("readelf", "-n", BUILD / "lib/libmemsc.a")
        self.assertEqual(notes.count("x86 feature: SHSTK"), notes.count("File: "))

    def test_the_manual_names_every_function(self):
        manual = "".join(
            Path(f"docs/{page}.md").read_text() for page in ("api", "programs", "meters")
        )
        self.assertEqual({n for n in declared() if not re.search(rf"\b{n}\b", manual)}, set())


class TypedHelpers(unittest.TestCase):
    def setUp(self):
        self.names = set(re.findall(r"inline memsc_idx memsc_(\w+)", TYPED_HEADER.read_text()))
        self.assertIn("read", self.names)

    def test_each_is_compared_with_the_c_library(self):
        test = Path("tests/api/typed_arguments.c").read_text()
        tested = re.findall(r"(?:memsc_|(?:UNORDERED|SERIAL)\(\d, )(\w+)", test)
        self.assertEqual(self.names - set(tested), set())

    def test_none_has_a_name_that_another_header_or_the_archive_uses(self):
        headers = [*Path("include/public").iterdir(), *Path("include/uapi").iterdir()]
        text = re.sub(r"(?s)/\*.*?\*/", "", "".join(map(Path.read_text, headers)))
        text += output("nm", "-g", "-j", BUILD / "lib/libmemsc.a")
        self.assertEqual(self.names & set(re.findall(r"\bmemsc_(\w+)", text)), set())

    def test_all_are_there_in_each_language_and_c_library(self):
        uses = "".join(f"(void)memsc_{name};" for name in self.names - {"waitid"})
        uses += "\n#ifdef _GNU_SOURCE\n(void)memsc_waitid;\n#endif\n"
        source = f"#include <memsc_typed.h>\nint main(void) {{ {uses} return 0; }}\n"
        warnings = ["-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-pedantic", "-Werror"]
        for compiler, *options in (
            ("gcc", "-xc", "-std=c99"),
            ("clang", "-xc", "-std=c99"),
            (MUSL_GCC, "-xc", "-std=c99"),
            (MUSL_GCC, "-xc", "-D_GNU_SOURCE"),
            ("g++", "-xc++", "-std=c++11"),
            ("clang++", "-xc++", "-std=c++20"),
        ):
            with self.subTest(compiler=compiler, options=options):
                options += [*warnings, f"-I{HEADER.parent}", "-fsyntax-only", "-"]
                output(compiler, *options, input=source)


class Linking(unittest.TestCase):
    def links_and_runs(self, compiler, *options):
        with tempfile.TemporaryDirectory() as directory:
            source, program = Path(directory, "main.c"), Path(directory, "main")
            source.write_text(PROGRAM)
            output(compiler, "-Wall", "-Wextra", "-Werror", "-o", program, source, *options)
            variables = os.environ | {"MEMSC_BACKEND": "thread"}
            self.assertEqual(output(program, env=variables), "linked")

    def test_shared_from_strict_c99(self):
        library = [f"-L{SHARED.parent}", "-lmemsc", f"-Wl,-rpath,{SHARED.parent}"]
        self.links_and_runs("gcc", "-std=c99", "-pedantic", f"-I{HEADER.parent}", *library)

    def test_fully_static(self):
        self.links_and_runs("gcc", "-static", f"-I{HEADER.parent}", f"-L{SHARED.parent}", "-lmemsc")

    def test_with_the_patched_musl(self):
        self.links_and_runs(MUSL_GCC, "-lmemsc")

    def test_static_with_the_patched_musl(self):
        self.links_and_runs(MUSL_GCC, "-static", "-lmemsc")
