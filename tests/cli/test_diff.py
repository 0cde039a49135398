# SPDX-License-Identifier: MIT
"""Runs each scenario in tests/programs/diff_*.c with and without memsc, and compares."""

import os
import re
import subprocess
import tempfile
import unittest
from collections import Counter
from dataclasses import dataclass
from functools import cache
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
class Outcome:
    transcript: list[str]
    files: list[str]
    readers: set[str]
    sleepers: set[str]
    complaints: str


def by_scenario(output):
    parts = re.split(r"(?m)^== (\w+)\n", output)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def outcome(stdout, stderr, directory):
    blocked = re.findall(r"blocked: (\w+) in (\w+)", stderr)
    return Outcome(
        stdout.splitlines(),
        sorted(os.listdir(directory)),
        set(re.findall(r"reads: (\w+)", stderr)),
        {who for who, where in blocked if where not in NEVER_FORWARDED},
        re.sub(r"(?m)^(reads|blocked): .*\n", "", stderr),
    )


@cache
def run_all(build, program, options, seed):
    """One start serves all of a program's scenarios, because starts are slow in a guest."""
    wrapper = ["memsc", "run", *options, "--"] if options else []
    with tempfile.TemporaryDirectory() as directory:
        done = subprocess.run(
            [*wrapper, PROGRAMS / build / program, "all"],
            cwd=directory,
            env=os.environ | {"DIFF_SEED": str(seed)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode:
            raise AssertionError(f"{done.args} ended with {done.returncode}:\n{done.stderr}")
        stderr = by_scenario(done.stderr)
        return {
            name: outcome(stdout, stderr[name], Path(directory, name))
            for name, stdout in by_scenario(done.stdout).items()
        }


class Differential(unittest.TestCase):
    maxDiff = 4000
    time_limit = 500

    def compare(self, libc, program, scenario, seed=0):
        native = run_all(libc, program, (), seed)[scenario]
        self.assertEqual(native.complaints, "", "without memsc")
        self.assertTrue(native.transcript)
        self.assertEqual(native.readers | native.sleepers, {"caller"})
        for build, options in VARIANTS[libc]:
            routed = run_all(build, program, options, seed)[scenario]
            what = f"{build} {' '.join(options)}" + (f", DIFF_SEED={seed}" if seed else "")
            self.assertEqual(routed.complaints, "", f"{what}, after {routed.transcript[-3:]}")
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
            lines = self.compare(libc, "diff_random", "random_calls", seed)
            run_all.cache_clear()
            successes.update(name for name, result, *_ in map(str.split, lines) if int(result) >= 0)
        self.assertGreater(len(successes), 30, "too few kinds of call ever succeed")

    def test_random_sequences_on_glibc(self):
        self.compare_sequences("glibc")

    def test_random_sequences_on_musl(self):
        self.compare_sequences("musl-stock")
