# SPDX-License-Identifier: MIT
"""The default policy, with CPU 0 declared isolated. host/test_three_cpus has real ones."""

import unittest

from command import BUILD, memsc

ISOLATED = {"MEMSC_ISOLATED_CPUS": "0"}
HOSTS = [
    ("glibc", {}),
    ("glibc", {"MEMSC_PRELOAD": "interpose"}),
    ("musl-stock", {}),
    ("musl-static", {}),
]
COPY = ["dd", "if=/dev/zero", "of=/dev/null", "count=1000", "status=none"]
ADVICE = "to forward calls, try --policy always"


class Threads(unittest.TestCase):
    def check(self, scenario, *options, variables=ISOLATED):
        for libc, method in HOSTS:
            with self.subTest(libc=libc, **method):
                program = BUILD / "tests/programs" / libc / "policy"
                result = memsc(
                    "run", *options, program, scenario, "0", "1", variables=variables | method
                )
                self.assertEqual((result.returncode, result.stderr), (0, ""))

    def test_without_isolated_cpus_a_process_holds_nothing(self):
        self.check("stays_unconfined", variables={})
        self.check("stays_unconfined", "--cpus=0", variables={})

    def test_nor_does_one_that_is_not_confined_to_them(self):
        self.check("stays_unconfined")
        self.check("stays_unconfined", "--cpus=1")

    def test_require_leaves_nothing_behind(self):
        self.check("stays_unconfined", "--require", variables={})

    def test_a_confined_process_forwards_from_its_start(self):
        self.check("starts_confined", "--cpus=0")

    def test_a_thread_that_moves_itself_is_followed_at_once(self):
        self.check("moves_itself")

    def test_a_move_from_outside_is_noticed(self):
        self.check("is_moved_from_outside")

    def test_a_move_by_a_sibling_is_noticed(self):
        self.check("is_moved_by_a_sibling")

    def test_a_thread_that_starts_confined_forwards_and_leaves_nothing(self):
        self.check("starts_a_confined_thread")

    def test_a_confined_process_keeps_the_device_when_it_drops_root(self):
        self.check("drops_root_when_confined")

    def test_the_device_is_opened_before_a_second_thread_could_notice(self):
        self.check("opens_no_device_once_it_has_threads")

    def test_spin_cpus_are_followed_like_isolated_ones(self):
        self.check("moves_itself", "--spin-cpus", " 0\r\n", variables={})


class Reports(unittest.TestCase):
    def test_stats_say_why_calls_trap_and_what_to_try(self):
        report = memsc("run", "--stats", *COPY).stderr
        self.assertIn(" 0 forwarded", report)
        self.assertRegex(report, r" 2\d{3}   the thread is not confined to isolated CPUs")
        self.assertIn(ADVICE, report)

    def test_compare_says_what_to_try(self):
        self.assertIn(ADVICE, memsc("compare", "--pairs=6", *COPY).stdout)

    def test_compare_passes_spin_cpus_on(self):
        report = memsc("compare", "--pairs=6", "--cpus=0", "--spin-cpus=0", *COPY).stdout
        self.assertRegex(report, r"forwarded  2\d{3} of")
