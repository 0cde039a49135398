# SPDX-License-Identifier: MIT
"""Judges the TAP output of one program. Only a plain "ok" is a pass."""

import re
from dataclasses import dataclass

PLAN = re.compile(r"1\.\.(\d+)")
RESULT = re.compile(r"(not )?ok \d+ ?(.*?)( ?#.*)?")


@dataclass
class Failure:
    title: str
    output: list[str]


@dataclass
class Verdict:
    passed: int
    failures: list[Failure]


def judge(lines: list[str], status: int, accident: str = "") -> Verdict:
    """accident, if any, says what went wrong around the program."""
    verdict = Verdict(0, [])
    planned = None
    output: list[str] = []

    for line in lines:
        output.append(line)
        if planned is None and (plan := PLAN.fullmatch(line)):
            planned = int(plan[1])
        elif result := RESULT.fullmatch(line):
            negation, name, directive = result.groups("")
            if negation or directive:
                verdict.failures.append(Failure(name + directive, output))
            else:
                verdict.passed += 1
            output = []

    reported = verdict.passed + len(verdict.failures)
    if accident:
        problem = accident
    elif not planned:
        problem = f"no TAP plan, or an empty one (exit status {status})"
    elif reported != planned:
        problem = f"{reported} results for {planned} planned tests (exit status {status})"
    elif status and not verdict.failures:
        problem = f"exit status {status}"
    else:
        return verdict
    verdict.failures.append(Failure(problem, output))
    return verdict
