# SPDX-License-Identifier: MIT
"""Results as Markdown."""

import math
import re
from collections.abc import Iterable

from .results import Results, Row, verdict


def text(words: str) -> str:
    """Keeps text from being read as markup."""
    return re.sub(r"([\\`*\[\]<>|&]|(?<!\w)_|_(?!\w))", r"\\\1", " ".join(words.split()))


def table(titles: str, rows: Iterable[Iterable[str]]) -> str:
    """A Markdown table. A title that ends with a colon marks a right-aligned column of figures."""
    columns = titles.split("|")
    lines = [
        [title.removesuffix(":") for title in columns],
        ["---:" if title.endswith(":") else "---" for title in columns],
        *rows,
    ]
    if len(lines) == 2:
        return ""
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def figure(value: float) -> str:
    return f"{value:z,.{2 if abs(value) < 9.995 else 1 if abs(value) < 99.95 else 0}f}"


def duration(nanoseconds: float | None) -> str:
    if nanoseconds is None:
        return ""
    for unit, size in ("ns", 1), ("µs", 1e3), ("ms", 1e6):
        if nanoseconds < 999.5 * size:
            return f"{figure(nanoseconds / size)} {unit}"
    return f"{figure(nanoseconds / 1e9)} s"


def forwarded(row: Row) -> str:
    """The forwarded share, rounded down so that 100% means all."""
    return "" if row["forwarded"] is None else f"{math.floor(row['forwarded'] * 1000) / 10:g}%"


def cores(row: Row) -> str:
    if row["cpu_ns"] is None or row["baseline_cpu_ns"] is None:
        return ""
    return "/".join(
        f"{row[f'{side}cpu_ns'] / row[f'{side}time_ns']:.1f}" for side in ("", "baseline_")
    )


def speed(row: Row) -> list[str]:
    return [f"{row['speedup']:.2f}x", f"{row['min']:.2f}-{row['max']:.2f}"]


def names(row: Row) -> list[str]:
    return [text(row["benchmark"]), text(row["variant"])]


def comparisons(results: Results) -> str:
    return table(
        "benchmark|variant|baseline|time:|floor:|cores:|speedup:|spread:|forwarded:|verdict",
        (
            [
                *names(row),
                text(row["baseline"]),
                duration(row["time_ns"]),
                duration(row["floor_ns"]),
                cores(row),
                *speed(row),
                forwarded(row),
                verdict(row),
            ]
            for row in results.rows("results")
        ),
    )


def services(results: Results) -> str:
    lines = {}
    for row in results.rows("results"):
        if row["program_cpu_ns"] is None:
            continue
        for variant, side in (row["baseline"], "baseline_"), (row["variant"], ""):
            lines[row["benchmark"], variant] = [
                text(row["benchmark"]),
                text(variant),
                f"{row[side + 'per_second']:,.0f} {text(row['operation'])}s",
                *(duration(row[side + key]) for key in ("p99_ns", "cpu_ns", "program_cpu_ns")),
                duration(row.get(side + "server_cpu_ns")),
                f"{load:.0%}" if (load := row.get(side + "client_load")) else "",
            ]
    return table(
        "benchmark|variant|each second:|p99:|all CPU time for one:|the program's part:"
        "|without the clients:|the clients' load:",
        lines.values(),
    )


def measurements(results: Results) -> str:
    return table(
        "benchmark|variant|over|value:|unit|spread:|forwarded:",
        (
            [
                *names(row),
                text(row.get("baseline") or ""),
                figure(row["value"]),
                text(row["unit"]),
                f"{figure(row['min'])} to {figure(row['max'])}",
                forwarded(row),
            ]
            for row in results.rows("measurements")
            if not row.get("name")
        ),
    )


def named_times(results: Results) -> str:
    """A line for each name, and a column for each variant."""
    rows = [row for row in results.rows("measurements") if row.get("name")]
    times = {(row["name"], row["variant"]): row["value"] for row in rows}
    variants = dict.fromkeys(row["variant"] for row in rows)
    return table(
        "|".join(["function", *(f"{text(variant)}:" for variant in variants)]),
        (
            [text(name), *(duration(times.get((name, variant))) for variant in variants)]
            for name in dict.fromkeys(row["name"] for row in rows)
        ),
    )


def skipped(results: Results) -> str:
    benchmarks: dict[str, dict[str, None]] = {}
    for row in results.rows("skipped"):
        benchmarks.setdefault(row["reason"], {})[row["benchmark"]] = None
    return "\n".join(
        text(f"Variants of {', '.join(names)} were skipped: {reason}.")
        for reason, names in benchmarks.items()
    )
