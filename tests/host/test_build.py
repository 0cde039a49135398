# SPDX-License-Identifier: MIT
"""make on a machine that lacks things, and in a checkout that cannot work."""

import os
import re
import shutil
import subprocess
import tarfile
import tempfile
import unittest
from pathlib import Path

ROOT = Path.cwd()
BUILD = Path(os.environ["MEMSC_BUILD"])
INSTALLERS = re.compile(r"apt.*|dpkg.*|sudo|pip.*")
PARTS = ["musl", "planner", "programs", "bench", "services", "static", "domains", "man", "libuv"]


class Case(unittest.TestCase):
    def setUp(self):
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.build = self.scratch / "build"
        self.environment = {"PATH": "/usr/bin", "MEMSC_CACHE": str(self.scratch / "cache")}

    def make(self, *arguments, checkout=ROOT):
        command = ["make", "-C", checkout, f"BUILD={self.build}", *arguments]
        return subprocess.run(command, env=self.environment, capture_output=True, text=True)

    def refuse(self, message, *arguments, **options):
        result = self.make(*arguments, **options)
        self.assertEqual(result.returncode, 2)
        self.assertRegex(result.stderr, message)

    def hide_commands(self, *names):
        """Those, and all of Debian's."""
        commands = self.scratch / "bin"
        commands.mkdir()
        for path in Path("/usr/bin").iterdir():
            if path.name not in names and not INSTALLERS.fullmatch(path.name):
                (commands / path.name).symlink_to(path)
        self.environment["PATH"] = str(commands)
        return commands

    def hide_headers(self, *names):
        """Returns an argument for make."""
        headers = self.scratch / "root/usr/include"
        headers.mkdir(parents=True)
        for path in Path("/usr/include").iterdir():
            if path.name not in names:
                (headers / path.name).symlink_to(path)
        return f"CC=gcc -isysroot {self.scratch}/root"


class Lacking(Case):
    def test_without_debian_and_optional_libraries_the_rest_is_installed_and_works(self):
        self.hide_commands("clang", "lowdown")
        compiler = self.hide_headers("Zydis", "liburing", "liburing.h", "uv.h", "bpf")
        prefix = self.scratch / "prefix"
        # Optimising would take most of the time.
        self.environment["PATH"] += f":{self.scratch}"
        quick = self.scratch / "quick-gcc"
        quick.write_text('#!/bin/sh\nexec gcc "$@" -O1 -g0\n')
        quick.chmod(0o755)
        result = self.make("install", compiler.replace("gcc", "quick-gcc"), f"PREFIX={prefix}")
        self.assertEqual(result.returncode, 0, result.stderr)

        notes = result.stderr.splitlines()
        expected = ["MUSL_TARBALL", "Zydis", "clang and libbpf", "liburing", "Zydis"]
        expected += ["lowdown", "libuv"]
        self.assertEqual(len(notes), len(expected), notes)
        for note, need in zip(notes, expected, strict=True):
            self.assertRegex(note, f"^note: left out .*, for want of .*{need}")
        self.assertEqual([path.name for path in (prefix / "bin").iterdir()], ["memsc"])

        def run(method):
            command = [prefix / "bin/memsc", "run", "--stats", "--", "/bin/cat", "/dev/null"]
            variables = {"MEMSC_PRELOAD": method}
            return subprocess.run(command, env=variables, capture_output=True, text=True)

        self.assertRegex(run("auto").stderr, r"memsc: +[1-9]\d* (forwarded|trapped)")
        self.assertIn("no intact plan", run("rewrite").stderr)

    def test_all_that_is_required_and_missing_is_named_at_once(self):
        self.hide_commands("python3")
        self.refuse(r"needs Jansson \(libjansson-dev.* and python3", self.hide_headers("jansson.h"))
        self.refuse("needs gcc", "CC=no-such-compiler")
        self.assertFalse(self.build.exists())

    def test_only_some_goals_install_packages_and_they_say_so_first(self):
        commands, log = self.hide_commands(), self.scratch / "log"
        for name, script in ("dpkg-query", "exit 1"), ("apt-get", f"echo $* >>{log}; exit 1"):
            (commands / name).write_text(f"#!/bin/sh\n{script}\n")
            (commands / name).chmod(0o755)
        (commands / "sudo").symlink_to("/usr/bin/env")
        for goal in "all", "install":
            # An unknown goal ends the run once the makefiles have been read.
            self.refuse("No rule to make target 'stop'", "stop", goal)
        self.assertFalse(log.exists())
        for goal in "deps", "demo", "test":
            self.refuse(r"\Ainstall-deps: about to install Debian packages .* clang", goal)
        self.assertIn(" install ", log.read_text())

    def test_parts_can_be_left_out_by_name(self):
        plan = self.make("-n", "WITHOUT=" + ",".join(PARTS)).stdout
        self.assertIn("libmemsc-preload.so", plan)
        self.assertNotRegex(plan, "build-musl|-lZydis|-lbpf|-luring|-luv|-static|man/generate")
        self.refuse(f"'mann', but the parts are: {' '.join(PARTS)}", "WITHOUT=musl mann")

    def test_a_glibc_that_the_planner_refuses_does_not_stop_the_build(self):
        planner, refused = self.build / "bin/memsc-plan", "/lib/x86_64-linux-gnu/libm.so.6"
        planner.parent.mkdir(parents=True)
        shutil.copy(BUILD / "bin/memsc-plan", planner)
        target = self.build / "preload/preload/builtin-plan.S.o"
        result = self.make("--old-file", planner, f"PRELOAD_LIBC={refused}", target)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertRegex(result.stderr, "(?s)libm.so.6 is not glibc.*will interpose")


class Tarballs(Case):
    def pack(self, name, **files):
        for file, text in files.items():
            path = self.scratch / "musl" / file.replace("dynlink", "ldso/dynlink.c")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        with tarfile.open(self.scratch / name, "w:gz") as archive:
            archive.add(self.scratch / "musl", "musl-1")
        return f"MUSL_TARBALL={self.scratch / name}"

    def test_the_named_one_is_used_until_another_is_named(self):
        self.hide_commands()
        copyright = self.build / "musl-copyright"
        for text in "first", "second":
            files = {"configure": "", "dynlink": "", "VERSION": "1.2.5\n", "COPYRIGHT": text}
            for arguments in [self.pack("a user's musl:1.tgz", **files)], []:
                result = self.make(*arguments, copyright)
                self.assertEqual((result.returncode, result.stderr), (0, ""))
                self.assertEqual(copyright.read_text(), text)

    def test_a_wrong_one_is_named(self):
        self.refuse("cannot read the file '/no/such'", "MUSL_TARBALL=/no/such")
        self.refuse("cannot unpack 'README.md'", "MUSL_TARBALL=README.md")
        self.refuse("is not the source of musl", self.pack("other.tgz", VERSION="1.2.5"))
        old = self.pack("old.tgz", dynlink="", VERSION="1.2.4")
        self.refuse("holds musl 1.2.4, but the patches are for 1.2.5", old)


class Checkouts(Case):
    def copy(self, name):
        checkout = self.scratch / name
        shutil.copytree(ROOT / "scripts", checkout / "scripts")
        for file in "Makefile", ".gitattributes":
            shutil.copy(ROOT / file, checkout)
        return checkout

    def test_a_path_that_cannot_work_is_named(self):
        self.refuse("checkout, '.*/my memsc', contains a space", checkout=self.copy("my memsc"))
        self.refuse("checkout, '.*/a:b', contains ':'", "demo", checkout=self.copy("a:b"))
        self.refuse("build directory, 'a b', contains a space", "BUILD=a b")
        self.environment["MEMSC_CACHE"] = str(self.scratch / "my cache")
        self.refuse("cache, '.*/my cache', contains a space", "module-6.1")

    def test_crlf_is_named(self):
        checkout = self.copy("crlf")
        for file in checkout / "Makefile", *checkout.glob("scripts/*.mk"):
            file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
        self.refuse("Makefile has CRLF line ends", checkout=checkout)

    def test_git_writes_no_crlf_even_where_it_is_set_to(self):
        checkout = self.copy("git")
        script = (
            "git init -q && git add . && rm Makefile && git -c core.autocrlf=true checkout -q ."
        )
        subprocess.run(script, shell=True, cwd=checkout, env=self.environment, check=True)
        self.assertEqual((checkout / "Makefile").read_bytes(), (ROOT / "Makefile").read_bytes())
