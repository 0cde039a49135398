# SPDX-License-Identifier: MIT
"""Runs the unittest cases of one file and prints TAP.

usage: unittest_tap.py FILE [CASE...]

A case may take TIME_LIMIT seconds, or its class's time_limit.
"""

import importlib
import os
import signal
import sys
import unittest
from pathlib import Path
from typing import NoReturn

TIME_LIMIT = 120
SLOWDOWN = int(os.environ.get("MEMSC_TEST_SLOWDOWN", "1"))


def time_out(*_: object) -> NoReturn:
    raise AssertionError("the test has reached its time limit")


class TapResult(unittest.TestResult):
    def startTest(self, test: unittest.TestCase) -> None:
        self._explain()
        super().startTest(test)
        print(f"# RUN {test.id()}", flush=True)
        signal.signal(signal.SIGALRM, time_out)
        signal.alarm(getattr(test, "time_limit", TIME_LIMIT) * SLOWDOWN)

    def stopTest(self, test: unittest.TestCase) -> None:
        signal.alarm(0)
        super().stopTest(test)
        outcome = "not ok" if self._explain() else "ok"
        print(f"{outcome} {self.testsRun} {test.id().partition('.')[2]}", flush=True)

    def stopTestRun(self) -> None:
        self._explain()

    def _explain(self) -> bool:
        """Prints all but the successes since the last call, and returns whether there were any."""
        problems = [*self.errors, *self.failures, *self.expectedFailures]
        problems += [(test, f"skipped: {reason}") for test, reason in self.skipped]
        problems += [(test, "unexpected success") for test in self.unexpectedSuccesses]
        # All subtests compare equal.
        known = {(id(test), text) for test, text in self.problems}
        news = [(test, text) for test, text in problems if (id(test), text) not in known]
        self.problems += news
        for test, text in news:
            for line in [str(test), *text.splitlines()]:
                print(f"# {line}")
        return bool(news)

    def startTestRun(self) -> None:
        self.problems: list[tuple[unittest.TestCase, str]] = []


def main(file: Path, cases: list[str]) -> int:
    sys.path[:1] = [str(file.parent), str(file.parents[1] / "support")]
    module = importlib.import_module(file.stem)
    loader = unittest.defaultTestLoader
    suite = (
        loader.loadTestsFromNames(cases, module) if cases else loader.loadTestsFromModule(module)
    )

    print(f"TAP version 13\n1..{suite.countTestCases()}", flush=True)
    result = TapResult()
    result.startTestRun()
    suite.run(result)
    result.stopTestRun()
    return bool(result.problems)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), sys.argv[2:]))
