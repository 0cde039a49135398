# SPDX-License-Identifier: MIT
"""scripts/report: its saved results, its pages and its check of the targets."""

import copy
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

sys.path.insert(0, "scripts/lib")

from report import headlines, page, results, runs

DOCS = Path("docs")
SAVED = results.load_all(DOCS / "results")
# Four benchmarks of a run by memsc 0.1.0, as it saved them.
RELEASED = results.load(Path("tests/host/data/results-version-1.json"))
SERVERS = results.load(Path("tests/host/data/results-servers.json"))


def changed(original, **machine):
    data = copy.deepcopy(original.data)
    data["machine"] |= machine
    return results.Results(original.name, data)


def run_named(name):
    return changed(next(each for each in SAVED if each.name == name))


def report(*arguments):
    return subprocess.run(["scripts/report", *arguments], capture_output=True, text=True)


class Saved(unittest.TestCase):
    def test_one_benchmark_can_be_replaced_from_the_same_machine(self):
        (row,) = RELEASED.rows("measurements", "idle")
        news = RELEASED.data | {"benchmarks": {"idle": "x"}, "results": [], "skipped": []}
        news["measurements"] = [row | {"value": -1}]
        data = RELEASED.updated(news)
        self.assertEqual(data["results"], RELEASED.data["results"])
        self.assertEqual(data["measurements"], news["measurements"])
        with self.assertRaisesRegex(results.ReportError, "measured differently"):
            changed(RELEASED, kernel="other").updated(news)

    def test_a_released_versions_file_opens_whole(self):
        text = page.full(RELEASED)
        for row in RELEASED.rows("results"):
            names = " \\| ".join(row[key] for key in ("benchmark", "variant", "baseline"))
            self.assertRegex(text, rf"\| {names} \|.* {row['speedup']:.2f}x ")
        self.assertRegex(text, r"\| idle \| memsc \|.* percent of a core")
        self.assertRegex(text, r"\| redis \| native \| [\d,]+ requests ")
        self.assertIn("were skipped: it needs two CPUs", text)
        self.assertIn("results-version-1.md): emulated", page.performance([*SAVED, RELEASED], []))


class Pages(unittest.TestCase):
    def test_the_manual_shows_the_saved_results_and_their_charts(self):
        manual, readme = (DOCS / "performance.md").read_text(), Path("README.md").read_text()
        charts = re.findall(r"(?m)^!\[(.*)\]\((.*)\)$", manual)
        self.assertEqual(manual, page.splice(manual, page.performance(SAVED, charts)))
        self.assertEqual(readme, page.splice(readme, page.readme(SAVED)))
        self.assertCountEqual([DOCS / path for _, path in charts], DOCS.glob("charts/*"))
        self.assertEqual(
            {path.stem: path.read_text() for path in DOCS.glob("results/*.md")},
            {each.name: page.full(each) for each in SAVED},
        )
        self.assertFalse(any(each.data["quick"] for each in SAVED))

    def test_every_headline_has_been_measured(self):
        found = headlines.comparisons(SAVED)
        for title, lines in headlines.COMPARISONS.items():
            self.assertEqual(len(found[title]), sum(len(line[4:]) for line in lines), title)
        wanted = [work for _, works in headlines.COSTS for work in works.values()]
        self.assertEqual([line.work for line in headlines.costs(SAVED)], wanted)
        self.assertLessEqual(
            {each.name for each in SAVED if each.simulated}, {run.name for run in runs.GUESTS}
        )

    def test_a_spread_that_includes_1_is_not_a_win(self):
        programs = run_named("programs")
        row = programs.rows("results", "dd")[0]
        for least, most, verdict, summary in [
            (0.9, 1.6, "tie", "| 1.50x native, from 0.9x to 1.6x (a tie) |"),
            (1.004, 1.6, "tie", "| 1.50x native, from 1.0x to 1.6x (a tie) |"),
            (1.4, 1.6, "faster", "| **1.50x native** |"),
        ]:
            row |= {"speedup": 1.5, "min": least, "max": most}
            for text in page.full(programs), page.performance([programs], []):
                self.assertRegex(text, rf"\| 1\.50x \|.* {verdict} \|\n")
            self.assertIn(summary, page.readme([programs]))

    def test_servers_lead_the_page_once_they_have_simulated_figures(self):
        self.assertNotIn("Redis", page.performance([changed(SERVERS, platform="KVM")], []))
        text = page.performance([SERVERS, run_named("programs")], [])
        self.assertRegex(text, r"\A## Unmodified servers\n")
        for benchmark, start in ("redis", "Redis, GET | 1 | native"), ("redis-64k", "64 KiB"):
            row = SERVERS.rows("results", benchmark)[0]
            rates = f"{row['baseline_per_second']:,.0f} → {row['per_second']:,.0f}"
            self.assertIn(f"\n| {start} | {row['speedup']:.2f}x | {rates} | ", text)

    def test_redis_is_compared_with_the_better_mode_of_its_io_threads(self):
        servers = changed(SERVERS)
        _, writing, reading = servers.rows("results", "redis")
        for writing["speedup"], reading["speedup"] in (1.25, 1.5), (1.5, 1.25):
            text = page.performance([servers], [])
            self.assertEqual(re.findall(r"\| its I/O threads \| (\S+)", text), ["1.25x"])

    def test_scaling_has_a_column_for_each_number_of_cores(self):
        saved = [results.Results(f"cores-{count}", run_named("two-cpus").data) for count in (1, 4)]
        for each, speed in zip(saved, (0.75, 3.25), strict=True):
            each.rows("results", "chains")[0]["speedup"] = speed
        text = page.performance(saved, [])
        self.assertIn("| open, read and close | traps | 0.75x |  | 3.25x |  |", text)

    def test_a_row_whose_clients_were_full_says_so(self):
        servers = changed(SERVERS)
        self.assertNotIn("clients full", page.performance([servers], []))
        servers.rows("results", "redis-64k")[0]["client_load"] = 0.99
        self.assertRegex(page.performance([servers], []), r"64 KiB \| \S+ \(clients full\)")

    def test_figures_that_are_not_simulated_name_their_machine(self):
        host = changed(run_named("host"), platform="bare metal")
        host.data["results"][0]["floor_ns"] = 5000
        for text in page.full(host), page.performance([host], []):
            self.assertIn("bare metal, ", text)
            self.assertIn("The machine was busy", text)
            self.assertNotIn("Simulated", text)

    def test_text_stays_text(self):
        text = page.full(changed(RELEASED, processor="<b>a|b\n# *c*"))
        self.assertIn(r"\<b\>a\|b # \*c\*", text)


class Targets(unittest.TestCase):
    def check(self, target, skipped=()):
        programs = run_named("programs")
        row = programs.rows("results", "dd")[0]
        row["target"] = target and row["target"] | target
        docs = Path(self.enterContext(tempfile.TemporaryDirectory()))
        lists = {"results": [row], "measurements": [], "skipped": skipped}
        results.save(docs / "results/programs.json", programs.data | lists)
        result = report("--targets", "--saved", "--docs", docs)
        self.assertEqual(result.stderr, "")
        return result.returncode, result.stdout.split()[0]

    def test_a_miss_fails(self):
        self.assertEqual(self.check({"met": True}), (0, "met"))
        self.assertEqual(self.check({"met": False}), (1, "MISSED"))

    def test_a_variant_that_did_not_run_fails_and_so_does_having_no_target(self):
        skipped = [{"benchmark": "tar", "variant": "memsc", "reason": "cannot run tar"}]
        self.assertEqual(self.check({"met": True}, skipped)[0], 1)
        self.assertEqual(self.check(None)[0], 1)

    def test_the_manual_shows_none(self):
        for text in page.performance(SAVED, []), page.readme(SAVED), *map(page.full, SAVED):
            self.assertNotRegex(text, r"(?i)target|missed")


class Mistakes(unittest.TestCase):
    def test_a_bad_file_is_named_and_the_page_is_kept(self):
        good = (DOCS / "results/programs.json").read_text()
        for text, complaint in [
            (good[:100], "cannot read"),
            ("[]", "is not from 'memsc bench --json'"),
            (good.replace('"version": 1', '"version": 2'), "has format 2"),
        ]:
            docs = Path(self.enterContext(tempfile.TemporaryDirectory()))
            (docs / "results").mkdir()
            (docs / "results/my host.json").write_text(text)
            (docs / "performance.md").write_text("mine")
            result = report("--saved", "--docs", docs)
            self.assertEqual(
                (result.returncode, (docs / "performance.md").read_text()), (1, "mine")
            )
            self.assertIn("my host.json", result.stderr)
            self.assertIn(complaint, result.stderr)

    def test_a_page_without_its_markers_is_refused(self):
        with self.assertRaisesRegex(results.ReportError, "needs the lines"):
            page.splice(f"mine\n{page.BEGIN}and more\n", "figures")

    def test_an_unknown_run_is_named(self):
        result = report("gest")
        self.assertEqual(result.returncode, 2)
        self.assertIn("'gest'", result.stderr)
