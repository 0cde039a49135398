# SPDX-License-Identifier: MIT
"""Which programs defer their sends. host/test_sends_auto has those that need a steady clock."""

import platform
import unittest

from command import BUILD, memsc

PROGRAMS = BUILD / "tests/programs"
UNTOUCHED = ["0", "unmapped"]
# Each build, and the preload library's method. Under "auto" it is dormant.
HOSTS = [("glibc", "auto"), ("glibc", "interpose"), ("musl-static", "auto")]


class Choice(unittest.TestCase):
    def outcomes(self, options, *load):
        for build, method in HOSTS:
            program = PROGRAMS / build / "send_load"
            result = memsc("run", *options, program, *load, variables={"MEMSC_PRELOAD": method})
            self.assertEqual((result.returncode, result.stderr), (0, ""), (build, method))
            yield result.stdout.split()

    def assert_untouched(self, options, *load):
        self.assertEqual(list(self.outcomes(options, *load)), [UNTOUCHED] * len(HOSTS))

    def test_defer_starts_under_a_light_load(self):
        for deferred, mapping in self.outcomes(["--sends=defer"], "tcp", "200", "200"):
            self.assertGreater(int(deferred), 0)
            self.assertEqual(mapping, "mapped")

    def test_by_default_a_light_load_maps_nothing(self):
        self.assert_untouched([], "tcp", "2500", "200")

    def test_a_busy_program_without_tcp_maps_nothing(self):
        self.assert_untouched([], "udp", "3000", "0")
        self.assert_untouched(["--sends=defer"], "udp", "100", "0")

    def test_only_closes_that_the_library_cannot_see_end_deferring(self):
        for build, method in HOSTS:
            for way in "close", "range", "raw":
                load = [PROGRAMS / build / "send_load", "tcp", "300", "0", way]
                variables = {"MEMSC_PRELOAD": method}
                result = memsc("run", "--stats", "--sends=defer", *load, variables=variables)
                self.assertGreater(int(result.stdout.split()[0]), 0, result.stderr)
                self.assertEqual("sockets unseen" in result.stderr, way == "raw", result.stderr)

    def test_direct_never_defers(self):
        self.assert_untouched(["--sends=direct"], "tcp", "3000", "0")

    if platform.machine() == "x86_64":

        def test_scheduled_threads_never_defer(self):
            program = PROGRAMS / "musl-static/send_load"
            result = memsc("run", "--threads=1", "--sends=defer", program, "tcp", "200", "0")
            self.assertEqual((result.returncode, result.stdout.split()[0]), (0, "0"))
