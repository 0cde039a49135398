# SPDX-License-Identifier: MIT
"""The project's own goals, for `make targets`. The benchmarks set and judge them."""

from .results import Results, Row

# A skipped variant counts as a missed target, unless it was skipped for this reason.
EXCUSE = "it needs two CPUs"


def ratio(row: Row, above: str, below: str) -> str:
    return f"{row[above] / row[below]:.3f}x" if row[above] and row[below] else "unknown"


def figures(row: Row) -> str:
    """The row's figures that have targets, each followed by its target."""
    target = row["target"]
    if "below" in target:
        return f"{row['value']:,.2f} {row['unit']} (below {target['below']:,.10g})"
    parts = [f"{row['speedup']:.3f}x {row['baseline']} ({target['min_speedup']:.2f}x)"]
    if wanted := target.get("min_cpu_ratio"):
        parts.append(f"in CPU time {ratio(row, 'baseline_cpu_ns', 'cpu_ns')} ({wanted:.2f}x)")
    if wanted := target.get("max_p99_ratio"):
        parts.append(f"p99 {ratio(row, 'p99_ns', 'baseline_p99_ns')} (at most {wanted:.2f}x)")
    if wanted := target["min_forwarded"]:
        parts.append(f"{row['forwarded'] or 0:.1%} forwarded ({wanted:.0%})")
    return ", ".join(parts)


def judge(results: Results) -> list[tuple[bool, str]]:
    """Whether each target is met, and a line about it."""

    def name(row: Row) -> str:
        return f"{results.name}: {row['benchmark']}: {row['variant']}"

    rows = results.rows("results") + results.rows("measurements")
    return [
        *((row["target"]["met"], f"{name(row)}: {figures(row)}") for row in rows if row["target"]),
        *(
            (False, f"{name(row)}: skipped: {row['reason']}")
            for row in results.rows("skipped")
            if row["reason"] != EXCUSE
        ),
    ]


def check(measured: list[Results]) -> bool:
    """Prints the verdicts. True if there are some, and none is a miss."""
    verdicts = [verdict for results in measured for verdict in judge(results)]
    for met, line in verdicts:
        print(f"{'met' if met else 'MISSED':8}{line}")
    print(f"Targets met: {sum(met for met, _ in verdicts)} of {len(verdicts)}.")
    return bool(verdicts) and all(met for met, _ in verdicts)
