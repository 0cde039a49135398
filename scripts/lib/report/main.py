# SPDX-License-Identifier: MIT
"""The command line of scripts/report."""

import argparse
import dataclasses
import os
import re
import signal
import sys
from pathlib import Path
from urllib.parse import quote

from . import page, results, runs
from .results import ReportError, Results


def parse_arguments() -> tuple[argparse.Namespace, list[runs.Run]]:
    parser = argparse.ArgumentParser(
        prog="scripts/report",
        description="Runs the benchmarks, saves their results in DOCS/results/, and writes "
        "DOCS/performance.md and DOCS/charts/ from all the results that are there.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--docs", type=Path, default=runs.ROOT / "docs", help="default: the checkout's docs")
    add("--cpus", type=int, default=len(os.sched_getaffinity(0)), help="the most for a guest")
    add("--list", action="store_true", help="only name the runs")
    add("--only", action="append", metavar="BENCHMARK", help="replace just its saved figures")
    add("--saved", action="store_true", help="run nothing")
    add("--quick", action="store_true", help="only check that the benchmarks work")
    add("--format", choices=("svg", "png"), default="svg", help="of the charts")
    add("names", nargs="*", metavar="RUN", help="default: all")
    options = parser.parse_intermixed_args()
    if options.cpus < 1:
        parser.error(f"--cpus must be positive, not {options.cpus}")
    if options.saved and options.names:
        parser.error(f"--saved runs nothing, so it cannot run '{options.names[0]}'")
    known = runs.plan(options.cpus, os.access("/dev/memsc", os.R_OK | os.W_OK))
    for name in options.names:
        if name not in (run.name for run in known):
            parser.error(f"no run is named '{name}' (see --list)")
    return options, [run for run in known if run.name in options.names or not options.names]


def in_natural_order(path: Path) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(6), path.stem)


def draw_charts(saved: list[Results], docs: Path, suffix: str) -> page.Charts:
    from . import charts  # Only this needs matplotlib.

    directory = docs / "charts"
    directory.mkdir(exist_ok=True)
    drawn = {each.name: list(charts.draw(each, directory, suffix)) for each in saved}
    current = {path for files in drawn.values() for _, path in files}
    endings = tuple(f"-{chart.__name__}" for chart in charts.CHARTS)
    for path in directory.iterdir():
        if path.stem.endswith(endings) and path not in current:
            path.unlink()
    return {
        name: [(title, f"charts/{quote(path.name)}") for title, path in files]
        for name, files in drawn.items()
    }


def write_page(docs: Path, suffix: str) -> None:
    files = sorted(docs.glob("results/*.json"), key=in_natural_order)
    if not files:
        raise ReportError(f"{docs / 'results'} holds no results")
    saved = list(map(results.load, files))
    path = docs / "performance.md"
    old = path.read_text(encoding="utf-8") if path.exists() else "# Performance\n\n"
    try:
        generated = page.generate(saved, draw_charts(saved, docs, suffix))
    except (KeyError, TypeError) as error:
        raise ReportError(f"a file in {docs / 'results'} is incomplete: {error!r}") from error
    results.replace(path, old.partition(page.MARKER)[0] + page.MARKER + generated)
    print(f"report: wrote {path}", file=sys.stderr)


def measure(run: runs.Run, options: argparse.Namespace) -> None:
    path = options.docs / f"results/{run.name}.json"
    arguments = ["--quick"] if options.quick else []
    if options.only:
        saved = results.load(path)
        news = runs.measure(dataclasses.replace(run, benchmarks=tuple(options.only)), arguments)
        results.save(path, saved.updated(news))
    else:
        results.save(path, runs.measure(run, arguments))


def main() -> int:
    options, chosen = parse_arguments()
    if options.list:
        print(*(f"{run.name:20}{run.title}" for run in chosen), sep="\n")
        return 0
    try:
        for run in [] if options.saved else chosen:
            measure(run, options)
        write_page(options.docs, options.format)
    except (ReportError, OSError) as error:
        print(f"report: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0
