# SPDX-License-Identifier: MIT
"""Runs each scenario in tests/programs/diff_*.c with and without memsc, and compares."""

import os
import platform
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
HAS_SCHEDULER = platform.machine() == "x86_64"
ALWAYS = ("--policy", "always")
SPIN = ("--wait", "spin")
IN_THE_WAY = (*SPIN, "--cpus", "1")
# In a guest with two CPUs: a worker beside one kernel thread, batches on two, and a single core.
WITH_WORKER = ("--threads", "1", *ALWAYS)
IN_BATCHES = ("--threads", "2")
ON_ONE_CORE = ("--threads", "1", "--cpus", "1")

# For each native build, the builds and options that must behave as it does.
VARIANTS = {
    "glibc": [("glibc", ALWAYS), ("glibc", SPIN)],
    "musl-stock": [("musl-stock", ALWAYS), ("musl-static", SPIN), ("musl-static", IN_THE_WAY)],
}
SCHEDULED = [("musl-static", WITH_WORKER), ("musl-stock", IN_BATCHES), ("musl-static", ON_ONE_CORE)]
DEFER = ("--sends", "defer")
# On the sender's own core, bytes stay queued while the program goes on.
DEFER_IN_THE_WAY = (*DEFER, "--cpus", "1")
METHODS = ("interpose", "rewrite") if platform.machine() == "x86_64" else ("interpose",)
# As VARIANTS, with variables. With none, the preload library stays dormant.
DEFERRING = {
    "glibc": [
        ("glibc", DEFER, ()),
        ("glibc", DEFER_IN_THE_WAY, ()),
        ("glibc", (*DEFER, *ALWAYS), ()),
        *(("glibc", DEFER, (("MEMSC_PRELOAD", method),)) for method in METHODS),
    ],
    "musl-stock": [("musl-stock", DEFER, ()), ("musl-static", DEFER_IN_THE_WAY, ())],
}
IN_THREAD = (("DIFF_IN_THREAD", "1"),)
WITH_TCP = (("DIFF_TCP", "1"),)
# These start threads under a filter.
ORDINARY_THREADS = {
    "a_filter_that_kills_for_ioctl_kills_only_for_the_programs",
    "a_thread_that_has_shared_its_memory_still_unshares_and_filters",
}
# The kernel's functions in which only the caller ever sleeps.
NEVER_FORWARDED = {"nanosleep", "sys_poll", "futex_wait", "wait4", "sigtimedwait"}
NEVER_FORWARDED |= {"do_select", "epoll_wait", "sigsuspend"}


@dataclass
class Outcome:
    transcript: list[str]
    files: list[str]
    readers: set[str]
    sleepers: set[str]
    threads: set[str]
    sends: list[str]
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
        set(re.findall(r"thread: (\w+)", stderr)),
        re.findall(r"sends: (.*)", stderr),
        re.sub(r"(?m)^(reads|blocked|thread|sends): .*\n", "", stderr),
    )


def rounds(outcome):
    text = "".join(f"{line}\n" for line in outcome.transcript)
    return [part.splitlines() for part in text.removeprefix("-- round\n").split("-- round\n")]


@cache
def run_all(build, program, options, seed, variables):
    """One start serves all of a program's scenarios, because starts are slow in a guest."""
    wrapper = ["memsc", "run", *options, "--"] if options else []
    with tempfile.TemporaryDirectory() as directory:
        done = subprocess.run(
            [*wrapper, PROGRAMS / build / program, "all"],
            cwd=directory,
            env=os.environ | {"DIFF_SEED": str(seed)} | dict(variables),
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

    def pairs(self, libc, variants, run):
        """The native outcome beside each variant's, once they have been found to match."""
        native = run(libc, ())
        self.assertEqual(native.complaints, "", "without memsc")
        self.assertTrue(native.transcript)
        self.assertEqual(native.readers | native.sleepers, {"caller"})
        self.assertNotIn("scheduled", native.threads)
        for build, options in variants:
            routed = run(build, options)
            what = f"{build} {' '.join(options)}"
            self.assertEqual(routed.complaints, "", f"{what}, after {routed.transcript[-3:]}")
            self.assert_same_lines(native.transcript, routed.transcript, what)
            self.assertEqual(native.files, routed.files, what)
            yield native, routed, options

    def compare(self, libc, program, scenario, seed=0):
        def run(build, options):
            return run_all(build, program, options, seed, ())[scenario]

        for native, routed, options in self.pairs(libc, VARIANTS[libc], run):
            self.assertEqual(routed.readers, {"worker"}, options)
            if options == SPIN and native.sleepers:
                self.assertEqual(routed.sleepers, {"worker"}, options)
        return run(libc, ()).transcript

    def compare_scheduled(self, program, scenario, in_thread, seed=0):
        def run(build, options):
            return run_all(build, program, options, seed, IN_THREAD if in_thread else ())[scenario]

        for _, routed, options in self.pairs("musl-stock", SCHEDULED, run):
            if scenario not in ORDINARY_THREADS:
                self.assertNotIn("ordinary", routed.threads, options)
            if options == WITH_WORKER:
                self.assertEqual(routed.readers, {"worker"})

    def compare_deferring(self, libc, program, scenario, seed=0, variables=()):
        """Each round of each variant must say what the native one does."""
        native = run_all(libc, program, (), seed, variables)[scenario]
        self.assertEqual((native.complaints, native.sends), ("", ["trapped"]), "without memsc")
        (expected,) = rounds(native)
        for build, options, more in DEFERRING[libc]:
            routed = run_all(build, program, options, seed, variables + more)[scenario]
            what = f"{build} {' '.join(options)} {dict(more)}"
            self.assertEqual(routed.complaints, "", f"{what}, after {routed.transcript[-3:]}")
            for lines in rounds(routed):
                self.assert_same_lines(expected, lines, what)
            self.assertEqual(routed.sends, ["deferred"], what)
        return expected

    def assert_same_lines(self, native, routed, what):
        """Shows only the first difference, which in a long transcript causes the rest."""
        pairs = enumerate(zip(native, routed, strict=False))
        at = next((n for n, (a, b) in pairs if a != b), min(len(native), len(routed)))
        near = slice(max(at - 5, 0), at + 5)
        self.assertEqual(native[near], routed[near], f"{what}, line {at + 1}")


def scenarios_of(program, in_thread=False, deferring=False):
    """A base class that tests each of the program's scenarios on each libc, and scheduled."""

    def case(libc, scenario):
        compare = Differential.compare_deferring if deferring else Differential.compare
        return lambda self: compare(self, libc, program, scenario)

    def scheduled(scenario):
        return lambda self: self.compare_scheduled(program, scenario, in_thread)

    source = (SOURCES / f"{program}.c").read_text()
    names = re.findall(r"(?m)^(?:SCENARIO|IN_ROUNDS)\((\w+)\)", source)
    tests = {
        f"test_{name}_on_{libc.partition('-')[0]}": case(libc, name)
        for name in names
        for libc in VARIANTS
    }
    if HAS_SCHEDULER and not deferring:
        tests |= {f"test_{name}_scheduled": scheduled(name) for name in names}
    return type(program, (Differential,), tests)


class Signals(scenarios_of("diff_signals", in_thread=True)):
    pass


class Threads(scenarios_of("diff_threads")):
    pass


class Locks(scenarios_of("diff_locks")):
    pass


class Identity(scenarios_of("diff_identity")):
    pass


class Processes(scenarios_of("diff_processes")):
    pass


class State(scenarios_of("diff_state")):
    pass


class Descriptors(scenarios_of("diff_descriptors")):
    pass


class Sends(scenarios_of("diff_sends", deferring=True)):
    pass


class SendsAmongTasks(scenarios_of("diff_sends_tasks", deferring=True)):
    pass


class ConfinedSends(scenarios_of("diff_sends_confined", deferring=True)):
    pass


class RandomCalls(Differential):
    """DIFF_SEEDS=FIRST-LAST asks for other sequences."""

    time_limit = 3600

    def seeds(self):
        first, last = map(int, os.environ.get("DIFF_SEEDS", "1-2").split("-"))
        return range(first, last + 1)

    def compare_sequences(self, libc):
        successes = Counter()
        for seed in self.seeds():
            lines = self.compare(libc, "diff_random", "random_calls", seed)
            run_all.cache_clear()
            successes.update(name for name, result, *_ in map(str.split, lines) if int(result) >= 0)
        self.assertGreater(len(successes), 30, "too few kinds of call ever succeed")

    def test_random_sequences_on_glibc(self):
        self.compare_sequences("glibc")

    def test_random_sequences_on_musl(self):
        self.compare_sequences("musl-stock")

    def test_random_sequences_with_deferred_sends(self):
        for seed in self.seeds():
            # Of four seeds in a row, each library gets one with the timer and one without.
            libc = list(DEFERRING)[seed // 2 % 2]
            lines = self.compare_deferring(libc, "diff_random", "random_calls", seed, WITH_TCP)
            self.assertGreater(sum(line.startswith("stream ") for line in lines), 10)
            run_all.cache_clear()

    if HAS_SCHEDULER:

        def test_a_random_sequence_scheduled(self):
            self.compare_scheduled("diff_random", "random_calls", in_thread=True, seed=3)
