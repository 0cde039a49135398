# SPDX-License-Identifier: MIT
"""Runs each scenario in tests/programs/diff_*.c with and without memsc, and compares."""

import os
import re
import subprocess
import tempfile
import unittest
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

PROGRAMS = Path(os.environ["MEMSC_BUILD"]) / "tests/programs"
SOURCES = Path(__file__).resolve().parents[1] / "programs"
ALWAYS = ("--policy", "always")
SPIN = ("--wait", "spin")

# For each native build, the builds and options that must behave as it does.
VARIANTS = {
    "glibc": [("glibc", ALWAYS), ("glibc", SPIN)],
    "musl-stock": [("musl-stock", ALWAYS), ("musl-static", SPIN)],
}
# The kernel's functions in which only the caller ever sleeps.
NEVER_FORWARDED = {"nanosleep", "sys_poll", "futex_wait", "wait4", "sigtimedwait"}


@dataclass
class Run:
    transcript: list[str]
    files: list[str]
    readers: set[str]
    sleepers: set[str]


def run(command, **variables):
    with tempfile.TemporaryDirectory() as directory:
        done = subprocess.run(
            command,
            cwd=directory,
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=100,
            check=False,
        )
        files = sorted(os.listdir(directory))
    unexpected = re.sub(r"(?m)^(reads|blocked): .*\n", "", done.stderr)
    if done.returncode or unexpected:
        raise AssertionError(f"{command} ended with {done.returncode}:\n{done.stdout}{unexpected}")
    blocked = re.findall(r"blocked: (\w+) in (\w+)", done.stderr)
    return Run(
        done.stdout.splitlines(),
        files,
        set(re.findall(r"reads: (\w+)", done.stderr)),
        {who for who, where in blocked if where not in NEVER_FORWARDED},
    )


class Differential(unittest.TestCase):
    maxDiff = 4000
    time_limit = 300

    def compare(self, libc, program, scenario, **variables):
        native = run([PROGRAMS / libc / program, scenario], **variables)
        self.assertTrue(native.transcript)
        self.assertEqual(native.readers | native.sleepers, {"caller"})
        for build, options in VARIANTS[libc]:
            command = ["memsc", "run", *options, "--", PROGRAMS / build / program, scenario]
            routed = run(command, **variables)
            what = f"{build} {' '.join(options)} {variables}"
            self.assert_same_lines(native.transcript, routed.transcript, what)
            self.assertEqual(native.files, routed.files, what)
            self.assertEqual(routed.readers, {"worker"}, what)
            if options == SPIN and native.sleepers:
                self.assertEqual(routed.sleepers, {"worker"}, what)
        return native.transcript

    def assert_same_lines(self, native, routed, what):
        """Shows only the first difference, which in a long transcript causes the rest."""
        pairs = enumerate(zip(native, routed, strict=False))
        at = next((n for n, (a, b) in pairs if a != b), min(len(native), len(routed)))
        near = slice(max(at - 5, 0), at + 5)
        self.assertEqual(native[near], routed[near], f"{what}, line {at + 1}")


def scenarios_of(program):
    """A base class with one test for each of the program's scenarios and each libc."""

    def case(libc, scenario):
        return lambda self: self.compare(libc, program, scenario)

    names = re.findall(r"(?m)^SCENARIO\((\w+)\)", (SOURCES / f"{program}.c").read_text())
    tests = {
        f"test_{name}_on_{libc.partition('-')[0]}": case(libc, name)
        for name in names
        for libc in VARIANTS
    }
    return type(program, (Differential,), tests)


class Signals(scenarios_of("diff_signals")):
    pass


class Threads(scenarios_of("diff_threads")):
    pass


class Processes(scenarios_of("diff_processes")):
    pass


class State(scenarios_of("diff_state")):
    pass


class Descriptors(scenarios_of("diff_descriptors")):
    pass


class RandomCalls(Differential):
    """DIFF_SEEDS=FIRST-LAST asks for other sequences."""

    time_limit = 3600

    def compare_sequences(self, libc):
        first, last = map(int, os.environ.get("DIFF_SEEDS", "1-2").split("-"))
        successes = Counter()
        for seed in range(first, last + 1):
            lines = self.compare(
                libc, "diff_random", "random_calls", DIFF_SEED=str(seed), DIFF_CALLS="2500"
            )
            successes.update(name for name, result, *_ in map(str.split, lines) if int(result) >= 0)
        self.assertGreater(len(successes), 30, "too few kinds of call ever succeed")

    def test_random_sequences_on_glibc(self):
        self.compare_sequences("glibc")

    def test_random_sequences_on_musl(self):
        self.compare_sequences("musl-stock")
