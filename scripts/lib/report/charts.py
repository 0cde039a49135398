# SPDX-License-Identifier: MIT
"""The charts. Each is drawn if its figures have been saved, from the lock-step guests' runs."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import matplotlib  # type: ignore[import-not-found]
from matplotlib.figure import Figure  # type: ignore[import-not-found]

from . import cores, headlines, servers
from .results import Results, Row, verdict
from .tables import figure as digits

WIDTH = 8.5
BLUE, SKY, GREY, ORANGE = "#0072b2", "#56b4e9", "#777777", "#d55e00"
COLOURS = {"faster": BLUE, "tie": GREY, "slower": ORANGE}

matplotlib.rcParams.update(
    {
        "axes.spines.right": False,
        "axes.spines.top": False,
        "axes.titlesize": 10,
        "font.sans-serif": ["DejaVu Sans"],
        "font.size": 9,
        "legend.frameon": False,
        "svg.fonttype": "none",
        "svg.hashsalt": "memsc",
        "text.parse_math": False,
    }
)


def canvas(height: float, panels: int = 1) -> tuple[Any, Any]:
    figure = Figure(figsize=(WIDTH, height), layout="constrained")
    return figure, figure.subplots(1, panels)


def number_in(name: str) -> int:
    return int(name.rpartition("-")[2])


def paired(row: Row, key: str) -> float:
    """The variant's figure, derived from the baseline's and the speedup.

    Timings drift, so the two medians can contradict the speedup, which compares within rounds.
    """
    factor = row["speedup"] if key == "per_second" else 1 / row["speedup"]
    return float(row[f"baseline_{key}"] * factor)


def plot_against_traps(axes: Any, rows: list[Row], key: str, scale: float) -> None:
    steps = [number_in(row["variant"]) for row in rows]
    traps = [row[f"baseline_{key}"] / scale for row in rows]
    axes.plot(steps, traps, "s--", color=GREY, label="traps")
    axes.plot(steps, [paired(row, key) / scale for row in rows], "o-", color=BLUE, label="memsc")
    if steps[0]:
        axes.set_xscale("log", base=2)
    axes.set_xticks(steps, map(str, steps))
    axes.grid(axis="y", alpha=0.3)


def from_zero(axes: Any) -> None:
    axes.set_ylim(0, axes.get_ylim()[1] * 1.1)
    axes.legend(ncols=4)


def rows_of(saved: list[Results], run: str, kind: str, benchmark: str) -> list[Row]:
    return [row for _, row in headlines.find(saved, run, kind, benchmark=benchmark)]


def overview(saved: list[Results]) -> Any:
    lines = [line for group in headlines.comparisons(saved).values() for line in group]
    if not lines:
        return None
    figure, axes = canvas(1.4 + 0.21 * len(lines))
    for place, row in enumerate(line.row for line in lines):
        axes.barh(place, row["speedup"] - 1, 0.7, 1, color=COLOURS[verdict(row)])
        axes.plot([row["min"], row["max"]], [place, place], "k", linewidth=0.8)
        beside = axes.get_yaxis_transform()
        words = f"{row['speedup']:.2f}x{', a tie' if verdict(row) == 'tie' else ''}"
        axes.text(1.01, place, words, transform=beside, va="center")
    axes.axvline(1, color=GREY, linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_xlabel("speed, and its spread: left of 1x, memsc is slower")
    axes.set_yticks(range(len(lines)), [f"{line.work}: against {line.against}" for line in lines])
    axes.set_ylim(len(lines) - 0.4, -0.6)
    axes.grid(axis="x", alpha=0.3)
    return figure


def batches(saved: list[Results]) -> Any:
    rows = rows_of(saved, "two-cpus", "results", "getppid")
    peers = [row for row in rows if row["baseline"].startswith("io_uring")]
    if not peers:
        return None
    figure, axes = canvas(3.4)
    plot_against_traps(axes, [row for row in rows if row["baseline"] == "trap"], "time_ns", 1)
    both = [row["baseline_time_ns"] for row in rows if row["baseline"] == "trap-2-cores"]
    axes.axhline(both[0], color=GREY, linestyle=":", label="traps on 2 cores")
    sizes = [number_in(row["baseline"]) for row in peers]
    times = [row["baseline_time_ns"] for row in peers]
    axes.plot(sizes, times, "^", color=ORANGE, label="io_uring's NOP")
    axes.set(xlabel="calls in a batch", ylabel="ns for each getppid")
    from_zero(axes)
    return figure


def scaling(saved: list[Results]) -> Any:
    rows = rows_of(saved, "scaling", "results", "thread-scaling")
    if not rows:
        return None
    figure, axes = canvas(3.2)
    plot_against_traps(axes, rows, "per_second", 1e6)
    axes.set(xlabel="threads", ylabel="million calls a second, together")
    from_zero(axes)
    return figure


def dedicated_cores(saved: list[Results]) -> Any:
    works = [work for work in cores.WORKS if len(cores.sweep(saved, work, work.baselines[0])) > 1]
    if not works:
        return None
    figure = Figure(figsize=(WIDTH, 3.4), layout="constrained")
    (panels,) = figure.subplots(1, len(works), sharey=True, squeeze=False)
    colours = {"memsc": BLUE, "io_uring": ORANGE, cores.BASELINES["io_urings"]: SKY}
    legend = {}
    for axes, work in zip(panels, works, strict=True):
        plain, *peers = (cores.sweep(saved, work, baseline) for baseline in work.baselines)
        ours = {count: row["speedup"] for count, row in plain.items()}
        lines = {"memsc": ours} | {
            cores.BASELINES[name]: {count: ours[count] / rows[count]["speedup"] for count in rows}
            for name, rows in zip(work.baselines[1:], peers, strict=True)
        }
        for name, speeds in lines.items():
            colour = colours.get(name, GREY)
            (legend[name],) = axes.plot(list(speeds), list(speeds.values()), "o-", color=colour)
        axes.set(title=work.words, xlabel="dedicated cores", xticks=cores.COUNTS)
        axes.grid(axis="y", alpha=0.3)
    panels[0].set(ylabel="speed over one thread that traps", ylim=0)
    panels[0].legend(legend.values(), legend.keys(), fontsize=7, loc="upper left")
    return figure


def bars(axes: Any, values: dict[str, float], title: str) -> None:
    """Draws labelled bars, of which the first is the baseline's."""
    drawn = axes.bar(list(values), list(values.values()), color=[GREY, BLUE, SKY])
    axes.bar_label(drawn, list(map(digits, values.values())))
    axes.set(title=title, yticks=[])
    axes.set_xticks(range(len(values)), [name.replace("-", "-\n") for name in values], size=8)
    axes.spines["left"].set_visible(False)
    axes.margins(y=0.1)


def redis(saved: list[Results]) -> Any:
    found = servers.lines(saved, {"redis": "GET", "redis-set": "SET"})
    if not found:
        return None
    groups: dict[str, dict[str, float]] = {}
    for line in found:
        rates = groups.setdefault(f"{line.work}, {line.dedicated} dedicated", {})
        if line.against == "native":
            rates["native"] = line.row["baseline_per_second"]
            rates["memsc"] = paired(line.row, "per_second")
        else:
            rates["io-threads"] = line.row["baseline_per_second"]
    figure = Figure(figsize=(WIDTH, 3), layout="constrained")
    (panels,) = figure.subplots(1, len(groups), sharey=True, squeeze=False)
    for axes, (title, rates) in zip(panels, groups.items(), strict=True):
        bars(axes, rates, title)
    panels[0].set_ylabel("requests a second")
    return figure


def redis_sizes(saved: list[Results]) -> Any:
    sweeps = {
        "connections": servers.plain(saved, servers.CONNECTIONS),
        "size of a value": servers.plain(saved, servers.VALUES),
    }
    if any(len(found) < 2 for found in sweeps.values()):
        return None
    figure, panels = canvas(3.2, len(sweeps))
    for axes, (label, found) in zip(panels, sweeps.items(), strict=True):
        steps = [line.work for line in found]
        native = [line.row["baseline_per_second"] for line in found]
        memsc = [paired(line.row, "per_second") for line in found]
        axes.plot(steps, native, "s--", color=GREY, label="native")
        axes.plot(steps, memsc, "o-", color=BLUE, label="memsc")
        axes.set(xlabel=label, ylabel="requests a second")
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.grid(axis="y", alpha=0.3)
        from_zero(axes)
    return figure


def isolation(saved: list[Results]) -> Any:
    rows = rows_of(saved, "isolated", "measurements", "isolation")
    if not rows:
        return None
    units = dict.fromkeys(row["unit"] for row in rows)
    figure, panels = canvas(3, len(units))
    for axes, unit in zip(panels, units, strict=True):
        values = {row["variant"]: row["value"] for row in rows if row["unit"] == unit}
        bars(axes, values, unit.replace("us at", "delay, µs,\nat").replace(" per", "\nper"))
    return figure


CHARTS: dict[Callable[[list[Results]], Any], str] = {
    overview: "Where memsc wins and loses",
    redis: "Redis: natively, under memsc, and with its own I/O threads on as many cores",
    redis_sizes: "Redis answers GET, with 1 dedicated core",
    dedicated_cores: cores.TITLE,
    batches: "Time per call against batch size",
    scaling: "getppid in batches of 64, on 8 CPUs of which memsc dedicates 4",
    isolation: "Kernel entries and delays on an isolated core, through libmemsc",
}


def draw(saved: list[Results], directory: Path, suffix: str) -> Iterator[tuple[str, Path]]:
    """Yields the title and the file of each chart."""
    for chart, title in CHARTS.items():
        if figure := chart([results for results in saved if results.simulated]):
            path = directory / f"{chart.__name__}.{suffix}"
            figure.suptitle(title, weight="bold")
            figure.supxlabel("Medians; simulated", size=8)
            figure.savefig(path, metadata={"Date": None, "Creator": None})
            yield title, path
