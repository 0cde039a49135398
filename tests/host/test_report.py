# SPDX-License-Identifier: MIT
"""scripts/report: its plan, its saved results and its page."""

import copy
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

sys.path.insert(0, "scripts/lib")

from report import page, results, runs

DOCS = Path("docs")
SAVED = [results.load(path) for path in sorted(DOCS.glob("results/*.json"), key=lambda p: p.stem)]


def changed_guest(**machine):
    data = copy.deepcopy(SAVED[0].data)
    data["machine"] |= machine
    return results.Results("changed", data)


class Plan(unittest.TestCase):
    def dedicated(self, cpus):
        words = [word for run in runs.plan(cpus, False)[3:] for word in run.launcher]
        return [word.rpartition("=")[2] for word in words if word.startswith("--module-args")]

    def test_more_cores_give_runs_with_more_dedicated_ones(self):
        self.assertEqual(self.dedicated(2), [])
        self.assertEqual(self.dedicated(3), ["2-2"])
        self.assertEqual(self.dedicated(12), ["11-11", "10-11", "8-11"])


class Saved(unittest.TestCase):
    def test_one_benchmark_can_be_replaced_from_the_same_machine(self):
        guest = SAVED[0]
        (row,) = guest.rows("measurements", "idle")
        news = guest.data | {"benchmarks": {"idle": "x"}, "results": [], "skipped": []}
        news["measurements"] = [row | {"value": -1}]
        data = guest.updated(news)
        expected = [news["measurements"][0] if r == row else r for r in guest.data["measurements"]]
        self.assertEqual((data["results"], data["measurements"]), (guest.data["results"], expected))
        with self.assertRaisesRegex(results.ReportError, "measured differently"):
            changed_guest(kernel="other").updated(news)


class Page(unittest.TestCase):
    def test_the_manual_shows_the_saved_results_and_their_charts(self):
        written = (DOCS / "performance.md").read_text().partition(page.MARKER)[2]
        pictures = re.compile(r"(?m)^!\[.*\]\((.*)\)\n\n")
        self.assertEqual(pictures.sub("", written), page.generate(SAVED, {}), "make report")
        self.assertCountEqual(
            [DOCS / path for path in pictures.findall(written)], DOCS.glob("charts/*")
        )
        self.assertFalse(any(each.data["quick"] for each in SAVED))

    def test_emulated_figures_stand_apart(self):
        text = page.generate([changed_guest(platform="bare metal"), SAVED[0]], {})
        emulated, real = text.split("\n## Emulated\n")[1].split("\n## Not emulated\n")
        self.assertEqual(re.findall(r"Machine: ([\w ]+)", emulated), ["emulated"])
        self.assertEqual(re.findall(r"Machine: ([\w ]+)", real), ["bare metal"])

    def test_a_missed_target_and_a_busy_machine_are_shown(self):
        guest = changed_guest()
        guest.data["results"] = guest.data["results"][:1]
        guest.data["results"][0]["floor_ns"] = 5000
        guest.data["results"][0]["target"]["met"] = False
        guest.data["measurements"] = []
        text = page.generate([guest], {})
        for words in "**missed**", "Targets met: 0 of 1.", "The machine was busy":
            self.assertIn(words, text)

    def test_text_stays_text(self):
        text = page.generate([changed_guest(processor="<b>a|b\n# *c*")], {})
        self.assertIn(r"\<b\>a\|b # \*c\*", text)


class Mistakes(unittest.TestCase):
    def test_a_bad_file_is_named_and_the_page_is_kept(self):
        good = (DOCS / "results/guest.json").read_text()
        for text, complaint in [
            (good[:100], "cannot read"),
            ("[]", "is not from 'memsc bench --json'"),
            (good.replace('"version": 1', '"version": 2'), "has format 2"),
        ]:
            docs = Path(self.enterContext(tempfile.TemporaryDirectory()))
            (docs / "results").mkdir()
            (docs / "results/my host.json").write_text(text)
            (docs / "performance.md").write_text("mine")
            command = ["scripts/report", "--saved", "--docs", docs]
            result = subprocess.run(command, capture_output=True, text=True)
            self.assertEqual(
                (result.returncode, (docs / "performance.md").read_text()), (1, "mine")
            )
            self.assertIn("my host.json", result.stderr)
            self.assertIn(complaint, result.stderr)

    def test_an_unknown_run_is_named(self):
        result = subprocess.run(["scripts/report", "gest"], capture_output=True, text=True)
        self.assertEqual(result.returncode, 2)
        self.assertIn("'gest'", result.stderr)
