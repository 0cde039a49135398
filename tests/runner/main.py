# SPDX-License-Identifier: MIT
"""The command line and the report of tests/run."""

import argparse
import os
import signal
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass

from .execute import Guest, Outcome, run_in_guests, run_on_host
from .programs import ABSOLUTE_BUILD, ROOT, SLOW, Program, find_programs

USUAL_KERNELS = ("6.1", "6.12")
KERNELS = (*USUAL_KERNELS, "6.1-generic", "6.12-generic", "rt", "latest", "debug")
# These only compute, so they can use whatever time the guests leave.
PATIENT = ("host/test_lint", "host/test_model")


@dataclass
class Report:
    passed: int = 0
    failed: int = 0

    def add(self, place: str, outcomes: Iterator[Outcome]) -> None:
        for name, verdict, seconds in outcomes:
            self.passed += verdict.passed
            self.failed += len(verdict.failures)
            for failure in verdict.failures:
                print(f"--- {place} {name}: {failure.title}")
                for line in failure.output:
                    print(f"    {line}")
            word = "FAIL" if verdict.failures else "ok"
            tally = f"{verdict.passed}/{verdict.passed + len(verdict.failures)}"
            print(f"{word:4} {place:6} {name:32} {tally:>7} {seconds:6.1f} s", flush=True)


def parse_arguments() -> tuple[argparse.Namespace, list[Program]]:
    parser = argparse.ArgumentParser(
        prog="tests/run", description="Builds and runs the tests.", allow_abbrev=False
    )
    add = parser.add_argument
    add("--kernel", choices=KERNELS, action="append", help="default: 6.1 and 6.12")
    add("--arch", choices=("x86-64", "arm64"), default="x86-64", help="default: %(default)s")
    add("--smp", default="2", metavar="N", help="the guests' CPUs (default: %(default)s)")
    add("--lockstep", action="store_true", help="run the guests in simulated time")
    add("--module-args", default="", metavar="ARGS", help="the module's parameters")
    add("--timeout", type=int, default=600, metavar="S", help="per program (default: %(default)s)")
    add("--guests-only", action="store_true", help="leave out the host's suite")
    add("--list", action="store_true", help="only print the programs' names")
    add("names", nargs="*", metavar="NAME", help="a suite or a program, such as cli or host/vm")
    options = parser.parse_intermixed_args()
    if options.timeout <= 0:
        parser.error(f"--timeout must be positive, not {options.timeout}")
    if options.arch == "arm64" and options.kernel not in (None, ["6.12"]):
        parser.error("--arch arm64 has only --kernel 6.12")
    options.thorough = bool(options.kernel or options.names)
    options.kernel = options.kernel or (
        ["6.12"] if options.arch == "arm64" else list(USUAL_KERNELS)
    )

    programs = [
        program
        for program in find_programs(options.arch)
        if any(map(program.runs_on, options.kernel))
        and (options.thorough or program.name not in SLOW)
    ]
    if options.guests_only:
        programs = [program for program in programs if program.suite != "host"]
    for name in options.names:
        if not any(program.is_named(name) for program in programs):
            parser.error(f"no test is named '{name}' on these kernels (see --list)")
    if options.names:
        programs = [program for program in programs if any(map(program.is_named, options.names))]
    return options, programs


def build(programs: list[Program], kernels: list[str]) -> bool:
    targets = [target for program in programs for target in program.targets()]
    targets += [f"module-{kernel}" for kernel in kernels]
    jobs = len(os.sched_getaffinity(0))
    command = [
        "make",
        "-s",
        f"-j{jobs}",
        *programs[0].make_variables(),
        "deps",
        *dict.fromkeys(targets),
    ]
    return subprocess.run(command).returncode == 0


def run(programs: list[Program], options: argparse.Namespace, report: Report) -> None:
    patient = [program for program in programs if program.name in PATIENT]
    on_host = [each for each in programs if each.suite == "host" and each not in patient]
    with run_on_host(patient, options.timeout, idly=True) as late:
        with run_on_host(on_host, options.timeout, idly=False) as outcomes:
            report.add("host", outcomes)
        for kernel in options.kernel:
            suited = [
                program
                for program in programs
                if program.suite != "host"
                and program.runs_on(kernel)
                and (options.thorough or program.is_routine_on(kernel))
            ]
            place = kernel if options.arch == "x86-64" else options.arch
            guest = Guest(kernel, options.smp, options.lockstep, options.module_args)
            report.add(place, run_in_guests(suited, options.timeout, guest))
        report.add("host", late)


def main() -> int:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    options, programs = parse_arguments()
    if options.list:
        print(*(program.name for program in programs), sep="\n")
        return 0

    os.chdir(ROOT)
    os.environ.update(MEMSC_BUILD=str(ABSOLUTE_BUILD), MAKEFLAGS="")
    in_guest = any(program.suite != "host" for program in programs)

    report = Report()
    try:
        if build(programs, options.kernel if in_guest else []):
            run(programs, options, report)
        else:
            print("FAIL the build")
            report.failed += 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    print(f"{report.passed} passed, {report.failed} failed")
    return 0 if report.passed and not report.failed else 1
