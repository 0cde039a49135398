# SPDX-License-Identifier: MIT
"""The charts. Each is drawn for every run that has its figures, and names that run's machine."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import matplotlib  # type: ignore[import-not-found]
from matplotlib.figure import Figure  # type: ignore[import-not-found]

from .results import Results, Row
from .tables import figure as digits

WIDTH = 8.5
BLUE, SKY, GREY, ORANGE = "#0072b2", "#56b4e9", "#777777", "#d55e00"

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
    """Timings drift, so two medians can contradict the speedup, which compares within rounds."""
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
    axes.legend(loc="lower left", ncols=3)


def overview(results: Results) -> Any:
    rows = [row for row in results.rows("results") if row["target"]]
    if not rows:
        return None
    figure, axes = canvas(1.4 + 0.21 * len(rows))
    for place, row in enumerate(rows):
        speedup = row["speedup"]
        axes.barh(place, speedup - 1, 0.7, 1, color=BLUE if speedup >= 1 else ORANGE)
        beside = axes.get_yaxis_transform()
        axes.text(1.01, place, f"{speedup:.2f}x", transform=beside, va="center")
    if results.has_targets:
        targets = [row["target"]["min_speedup"] for row in rows]
        axes.plot(targets, range(len(rows)), "k|", markersize=11, mew=2, label="target")
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1))
    axes.axvline(1, color=GREY, linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_xlabel("speedup: left of 1x, memsc is slower")
    labels = [f"{row['benchmark']}: {row['variant']} against {row['baseline']}" for row in rows]
    axes.set_yticks(range(len(rows)), labels)
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.grid(axis="x", alpha=0.3)
    return figure


def batches(results: Results) -> Any:
    rows = results.rows("results", "getppid")
    peers = [row for row in rows if row["baseline"] != "trap"]
    if not peers:
        return None
    figure, axes = canvas(3.4)
    plot_against_traps(axes, [row for row in rows if row not in peers], "time_ns", 1)
    sizes = [number_in(row["baseline"]) for row in peers]
    times = [row["baseline_time_ns"] for row in peers]
    axes.plot(sizes, times, "^", color=ORANGE, label="io_uring's NOP, with SQPOLL")
    axes.set(xlabel="calls in a batch", ylabel="ns for each getppid")
    from_zero(axes)
    return figure


def arguments(results: Results) -> Any:
    rows = results.rows("results", "arguments")
    if not rows or results.machine["cpus"] == 1:
        return None
    figure, axes = canvas(3)
    plot_against_traps(axes, rows, "time_ns", 1)
    axes.set(xlabel="arguments", ylabel="ns for each call")
    from_zero(axes)
    return figure


def scaling(results: Results) -> Any:
    kinds = {"threads": "thread-scaling", "processes": "process-scaling"}
    if not all(results.rows("results", benchmark) for benchmark in kinds.values()):
        return None
    figure, panels = canvas(3.2, 2)
    for axes, (callers, benchmark) in zip(panels, kinds.items(), strict=True):
        plot_against_traps(axes, results.rows("results", benchmark), "per_second", 1e6)
        axes.set(xlabel=callers, ylabel="million calls a second, together")
        from_zero(axes)
    return figure


def bars(axes: Any, values: dict[str, float], title: str) -> None:
    """The first value is the baseline's."""
    drawn = axes.bar(list(values), list(values.values()), color=[GREY, BLUE, SKY])
    axes.bar_label(drawn, list(map(digits, values.values())))
    axes.set(title=title, yticks=[])
    axes.set_xticks(range(len(values)), [name.replace("-", "-\n") for name in values], size=8)
    axes.spines["left"].set_visible(False)
    axes.margins(y=0.1)


def servers(results: Results) -> Any:
    found = [results.rows("results", name) for name in ("redis", "nginx", "memcached", "civetweb")]
    if not all(found) or results.machine["cpus"] == 1:
        return None
    figure, panels = canvas(3, len(found))
    for axes, rows in zip(panels, found, strict=True):
        rates = {row["variant"]: paired(row, "per_second") for row in rows}
        bars(axes, {"native": rows[0]["baseline_per_second"]} | rates, rows[0]["benchmark"])
    panels[0].set_ylabel("requests a second")
    return figure


def isolation(results: Results) -> Any:
    rows = results.rows("measurements", "isolation")
    if not rows or not results.machine["isolated_cpus"]:
        return None
    units = dict.fromkeys(row["unit"] for row in rows)
    figure, panels = canvas(3, len(units))
    for axes, unit in zip(panels, units, strict=True):
        values = {row["variant"]: row["value"] for row in rows if row["unit"] == unit}
        bars(axes, values, unit.replace("us at", "delay, µs,\nat").replace(" per", "\nper"))
    return figure


CHARTS: dict[Callable[[Results], Any], str] = {
    overview: "Where memsc wins and loses",
    batches: "Time per call against batch size",
    arguments: "One call at a time, with 0 to 6 arguments",
    scaling: "Throughput of getppid, in batches of 64, against the number of callers",
    servers: "Unmodified servers",
    isolation: "Kernel entries and jitter on an isolated core",
}


def draw(results: Results, directory: Path, suffix: str) -> Iterator[tuple[str, Path]]:
    """Yields the title and the file of each chart."""
    backend = f"{results.machine['backend']} backend"
    for chart, title in CHARTS.items():
        if figure := chart(results):
            path = directory / f"{results.name}-{chart.__name__}.{suffix}"
            figure.suptitle(title, weight="bold")
            figure.supxlabel(f"Medians; {backend}; {results.describe_machine()}", size=8)
            figure.savefig(path, metadata={"Date": None, "Creator": None})
            yield title, path
