# SPDX-License-Identifier: MIT
"""The command line of scripts/report."""

import argparse
import dataclasses
import os
import signal
import sys
from pathlib import Path
from urllib.parse import quote

from . import page, results, runs, targets
from .results import ReportError, Results


def parse_arguments() -> tuple[argparse.Namespace, list[runs.Run]]:
    parser = argparse.ArgumentParser(
        prog="scripts/report",
        description="Runs the benchmarks, saves their results in DOCS/results/, and from all that "
        "are there writes their pages, DOCS/charts/, and the manual's figures.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--docs", type=Path, default=runs.ROOT / "docs", help="default: the checkout's docs")
    add("--list", action="store_true", help="only name the runs")
    add("--only", action="append", metavar="BENCHMARK", help="replace just its saved figures")
    add("--saved", action="store_true", help="run nothing")
    add("--targets", action="store_true", help="write nothing, and fail if a target is missed")
    add("--quick", action="store_true", help="only check that the benchmarks work")
    add("--format", choices=("svg", "png"), default="svg", help="of the charts")
    add("names", nargs="*", metavar="RUN", help="default: all")
    options = parser.parse_intermixed_args()
    if options.saved and options.names:
        parser.error(f"--saved runs nothing, so it cannot run '{options.names[0]}'")
    known = runs.plan(os.access("/dev/memsc", os.R_OK | os.W_OK))
    if options.targets:
        known = list(runs.GUESTS)
    for name in options.names:
        if name not in (run.name for run in known):
            parser.error(f"no run is named '{name}' (see --list)")
    return options, [run for run in known if run.name in options.names or not options.names]


def draw_charts(saved: list[Results], docs: Path, suffix: str) -> page.Charts:
    from . import charts  # Only this needs matplotlib.

    directory = docs / "charts"
    directory.mkdir(exist_ok=True)
    for chart in charts.CHARTS:
        for path in directory.glob(f"{chart.__name__}.*"):
            path.unlink()
    drawn = charts.draw(saved, directory, suffix)
    return [(title, f"charts/{quote(path.name)}") for title, path in drawn]


def rewrite(path: Path, generated: str) -> None:
    try:
        results.replace(path, page.splice(path.read_text(encoding="utf-8"), generated))
    except ReportError as error:
        raise ReportError(f"cannot write {path}: {error}") from error
    print(f"report: wrote {path}", file=sys.stderr)


def write_pages(docs: Path, suffix: str) -> None:
    saved = results.load_all(docs / "results")
    try:
        pages = {each.name: page.full(each) for each in saved}
        manual = page.performance(saved, draw_charts(saved, docs, suffix))
    except (KeyError, TypeError) as error:
        raise ReportError(f"a file in {docs / 'results'} is incomplete: {error!r}") from error
    for name, text in pages.items():
        results.replace(docs / f"results/{name}.md", text)
    if not (docs / "performance.md").exists():
        (docs / "performance.md").write_text(f"# Performance\n\n{page.BEGIN}{page.END}")
    rewrite(docs / "performance.md", manual)
    if docs.resolve() == runs.ROOT / "docs":
        rewrite(runs.ROOT / "README.md", page.readme(saved))


def measure(run: runs.Run, options: argparse.Namespace) -> Results:
    if options.only:
        run = dataclasses.replace(run, benchmarks=tuple(options.only))
    return Results(run.name, runs.measure(run, ["--quick"] if options.quick else []))


def record(run: runs.Run, options: argparse.Namespace) -> None:
    path = options.docs / f"results/{run.name}.json"
    saved = results.load(path) if options.only else None
    news = measure(run, options).data
    results.save(path, saved.updated(news) if saved else news)


def meets_targets(chosen: list[runs.Run], options: argparse.Namespace) -> bool:
    if options.saved:
        saved = results.load_all(options.docs / "results")
        return targets.check([each for each in saved if each.simulated])
    return targets.check([measure(run, options) for run in chosen])


def main() -> int:
    options, chosen = parse_arguments()
    if options.list:
        print(*(f"{run.name:20}{run.title}" for run in chosen), sep="\n")
        return 0
    try:
        if options.targets:
            return 0 if meets_targets(chosen, options) else 1
        for run in [] if options.saved else chosen:
            record(run, options)
        write_pages(options.docs, options.format)
    except (ReportError, OSError) as error:
        print(f"report: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0
