# SPDX-License-Identifier: MIT
"""make install and make uninstall, and the installed product with the checkout gone."""

import os
import re
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path.cwd()
BUILD = Path(os.environ["MEMSC_BUILD"])
CONTEXT = (ROOT / "tests/install/sample_context.h").read_text()
DOCUMENTS = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# The router counts a call whether or not there is a module to serve it.
ROUTED = r"memsc: +[1-9]\d* (forwarded|trapped)"
HELLO = '#include <stdio.h>\nint main(void) { puts("hello"); }\n'
CMAKE_PROJECT = """
cmake_minimum_required(VERSION 3.19)
project(program C)
foreach(version 99 0...<0.1)
  find_package(memsc ${version} QUIET)
  if(memsc_FOUND)
    message(FATAL_ERROR "memsc ${memsc_VERSION} passed for ${version}")
  endif()
endforeach()
find_package(memsc 0.1 REQUIRED)
find_package(memsc REQUIRED)
add_executable(program main.c)
target_link_libraries(program PRIVATE memsc::memsc)
"""
TYPED_HELLO = """#include <memsc_typed.h>
int main(void) { return memsc_retval(memsc_write(memsc_thread_ring(), 1, "typed", 5)) != 5; }
"""


def make(*arguments):
    build = BUILD.relative_to(ROOT) if BUILD.is_relative_to(ROOT) else BUILD
    return subprocess.run(
        ["make", f"BUILD={build}", *arguments],
        env=os.environ | {"MAKEFLAGS": ""},
        capture_output=True,
        text=True,
    )


def files_in(directory):
    paths = directory.rglob("*")
    return {str(p.relative_to(directory)) for p in paths if p.is_symlink() or not p.is_dir()}


def setUpModule():
    global SCRATCH, PREFIX
    SCRATCH = Path(unittest.enterModuleContext(tempfile.TemporaryDirectory()))
    PREFIX = SCRATCH / "prefix"
    result = make("install", f"PREFIX={PREFIX}")
    assert result.returncode == 0, result.stderr


class Installed(unittest.TestCase):
    def shell(self, script, source=""):
        """Runs the script where the checkout and the build directory are empty."""
        directory = tempfile.mkdtemp(dir=SCRATCH)
        Path(directory, "main.c").write_text(source)
        hide = "".join(f"mount -t tmpfs none {shlex.quote(str(path))}\n" for path in (BUILD, ROOT))
        as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
        result = subprocess.run(
            ["unshare", "--mount", *as_root, "bash", "-ec", hide + script],
            cwd=directory,
            env={
                "PATH": f"{PREFIX}/bin:/usr/bin:/bin",
                "PKG_CONFIG_PATH": f"{PREFIX}/lib/pkgconfig",
                "LD_LIBRARY_PATH": f"{PREFIX}/lib",
            },
            capture_output=True,
            text=True,
        )
        self.assertEqual(result.returncode, 0, result.stderr)
        return result


class Product(Installed):
    def test_the_command_finds_its_preload_library(self):
        result = self.shell("memsc run --stats -- cat /proc/self/maps")
        self.assertIn(f"{PREFIX}/lib/memsc/lib/libmemsc-preload.so", result.stdout)
        self.assertRegex(result.stderr, ROUTED)

    def test_the_command_finds_its_benchmarks(self):
        self.assertIn("getppid", self.shell("memsc bench --list").stdout)

    def test_memsc_gcc_links_with_the_installed_musl(self):
        for flags in "", "-static":
            result = self.shell(f"memsc-gcc {flags} main.c -lmemsc; MEMSC_STATS=1 ./a.out", HELLO)
            self.assertEqual(result.stdout, "hello\n")
            self.assertRegex(result.stderr, ROUTED)

    def test_the_examples_build_through_pkg_config(self):
        script = f"""
            for example in {PREFIX}/share/doc/memsc/examples/*.c; do
                cc -D_GNU_SOURCE $example -o $(basename $example .c) \\
                    $(pkg-config --cflags --libs memsc libuv)
            done
            ./copy main.c copied && cat copied && ldd ./copy"""
        output = self.shell(script, HELLO).stdout
        self.assertIn(HELLO, output)
        self.assertIn(f"libmemsc.so.1 => {PREFIX}/lib/libmemsc.so.1", output)

    def test_a_program_builds_through_cmake_even_if_the_tree_has_moved(self):
        moved = SCRATCH / "moved"
        move = f"mkdir {moved} && mount --bind {PREFIX} {moved} && mount -t tmpfs none {PREFIX}"
        for prefix, preparation in (PREFIX, ""), (moved, move):
            script = f"""
                {preparation}
                echo {shlex.quote(CMAKE_PROJECT)} >CMakeLists.txt
                cmake -B out -DCMAKE_PREFIX_PATH={prefix} >&2 && cmake --build out >&2
                unset LD_LIBRARY_PATH
                out/program && ldd out/program"""
            with self.subTest(prefix):
                output = self.shell(script, TYPED_HELLO).stdout
                self.assertRegex(output, f"(?s)^typed.*libmemsc.so.1 => {prefix}/lib/")

    def test_a_program_builds_both_ways(self):
        script = f"""
            cp {PREFIX}/share/doc/memsc/examples/prog/* .
            memsc prog build walk.prog.c walk.bpf.o -- -Werror && readelf --file-header walk.bpf.o
            cc -D_GNU_SOURCE walk.c walk.prog.c $(pkg-config --cflags --libs memsc)
            ./a.out . 1"""
        self.assertRegex(self.shell(script).stdout, r"(?s)Linux BPF.*\./walk\.bpf\.o")

    def test_the_abi_is_the_recorded_one(self):
        command = ["scripts/abi-record", PREFIX / "lib/libmemsc.so", PREFIX / "include"]
        found = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
        recorded = (ROOT / "tests/install/abi.txt").read_text()
        found, recorded = set(found.splitlines()), set(recorded.splitlines())
        self.assertEqual(recorded - found, set(), "this breaks existing programs")
        self.assertEqual(found - recorded, set(), "these are new: run make abi-record")

    def test_no_c_library_lands_where_the_system_would_find_it(self):
        libraries = [name for name in files_in(PREFIX) if re.search(r"/(libc\.|ld-)", name)]
        self.assertIn("lib/memsc/musl/lib/libc.so", libraries)
        self.assertEqual([n for n in libraries if not n.startswith("lib/memsc/musl/")], [])


class Manual(Installed):
    def test_every_sample_compiles_and_links(self):
        samples = [
            (document.name, code)
            for document in DOCUMENTS
            for code in re.findall(r"(?ms)^```c\n(.*?)^```$", document.read_text())
        ]
        self.assertGreater(len(samples), 3)
        for name, code in samples:
            if not re.search(r"\bmain\(", code):
                includes = "".join(re.findall(r"(?m)^#include.*\n", code))
                body = re.sub(r"(?m)^#include.*\n", "", code)
                code = f"{includes}{CONTEXT}int main(void)\n{{\n{body}}}\n"
            with self.subTest(name, code=code):
                flags = "-D_GNU_SOURCE -Wall -Wno-unused -Werror"
                self.shell(f"cc {flags} main.c $(pkg-config --cflags --libs memsc)", code)

    def test_every_function_and_command_has_a_page(self):
        header = "".join((PREFIX / "include" / n).read_text() for n in ("memsc.h", "memsc_typed.h"))
        header = re.sub(r"(?s)/\*.*?\*/", "", header)
        pages = [f"man3/{name}.3" for name in re.findall(r"\b(memsc_\w+)\(", header)]
        pages += [f"man1/{command.name}.1" for command in (PREFIX / "bin").iterdir()]
        missing = [page for page in pages if not (PREFIX / "share/man" / page).exists()]
        self.assertEqual(missing, [], "add them to man/pages.toml")

    def test_every_page_is_typeset_without_a_warning(self):
        pages = [page for page in PREFIX.glob("share/man/*/*") if not page.is_symlink()]
        self.assertGreater(len(pages), 10)
        for page in pages:
            result = self.shell(f"groff -k -t -man -ww -Tutf8 -P-cbou {page}")
            self.assertEqual(result.stderr, "")
            self.assertIn("DESCRIPTION", result.stdout, page)
            self.assertNotRegex(result.stdout, r"```|\]\(|\|---", f"Markdown is left in {page}")

    def test_every_link_leads_somewhere(self):
        def anchors(document):
            titles = re.findall(r"(?m)^#+ (.*)", document.read_text())
            return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}

        broken = []
        for document in DOCUMENTS:
            for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", document.read_text()):
                target = document.parent / file if file else document
                if not target.exists() or (anchor and anchor not in anchors(target)):
                    broken.append(f"{document.name}: {file}#{anchor}")
        self.assertEqual(broken, [])


class Staging(unittest.TestCase):
    def test_uninstall_removes_what_any_version_installed_and_nothing_else(self):
        stage = SCRATCH / "a staging area"
        variables = [f"DESTDIR={stage}", "PREFIX=/opt//m/", "LIBDIR=/opt/m/lib64"]
        (stage / "opt/m/bin").mkdir(parents=True)
        (stage / "opt/m/lib/memsc").mkdir(parents=True)
        for name in "neighbour", "memsc-obsolete":
            (stage / "opt/m/bin" / name).touch()
        (stage / "opt/m/lib/memsc/manifest").write_text("/opt/m/bin/memsc-obsolete\n")

        self.assertEqual(make("install", *variables).returncode, 0)
        self.assertFalse((stage / "opt/m/bin/memsc-obsolete").exists())
        settings = (stage / "opt/m/lib64/pkgconfig/memsc.pc").read_text()
        self.assertIn("prefix=/opt/m\nlibdir=/opt/m/lib64\n", settings)

        self.assertEqual(make("uninstall", *variables).returncode, 0)
        self.assertEqual(files_in(stage), {"opt/m/bin/neighbour"})
        self.assertEqual(list(stage.rglob("*memsc*")), [])
        self.assertIn("nothing is installed", make("uninstall", *variables).stderr)

    def test_a_prefix_that_cannot_work_is_refused(self):
        stage = SCRATCH / "refused"
        for prefix, complaint in ("relative", "absolute"), ("/a b", "no space"):
            result = make("install", f"DESTDIR={stage}", f"PREFIX={prefix}")
            self.assertRegex(result.stderr, f"PREFIX must .*{complaint}.*'{prefix}'")
        self.assertFalse(stage.exists())
