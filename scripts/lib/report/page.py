# SPDX-License-Identifier: MIT
"""The generated part of docs/performance.md."""

from . import tables
from .results import Results
from .tables import text

MARKER = "<!-- make report writes the rest of this page. -->\n"
# Several times the round trip between the farthest cores of a large machine.
MAX_PLAUSIBLE_FLOOR_NS = 3000

# For the name of each run, the descriptions and paths of its charts.
Charts = dict[str, list[tuple[str, str]]]


def setting(results: Results) -> str:
    machine = results.machine
    rows = results.rows("results") + results.rows("measurements")
    verdicts = [row["target"]["met"] for row in rows if row["target"]]
    lines = [
        f"Machine: {text(results.describe_machine())}.",
        f"Callers are on CPU {machine['caller_cpu']} and workers on CPU {machine['worker_cpu']}; "
        f"libmemsc's backend is {text(machine['backend'])}.",
    ]
    if len(machine["dedicated_cpus"]) > 1:
        lines.append(f"Dedicated CPUs: {', '.join(map(str, machine['dedicated_cpus']))}.")
    if machine["isolated_cpus"]:
        lines.append(f"Isolated CPUs: {text(machine['isolated_cpus'])}.")
    if not results.has_targets:
        lines.append("The module was not loaded, so its targets are left out.")
    elif verdicts:
        lines.append(f"Targets met: {sum(verdicts)} of {len(verdicts)}.")
    if results.data["quick"]:
        lines.append("**This was a quick run: its figures are too short to mean anything.**")
    if any((row.get("floor_ns") or 0) > MAX_PLAUSIBLE_FLOOR_NS for row in rows):
        lines.append("**The machine was busy: do not trust rows with a floor above 3 µs.**")
    return "\n".join(lines)


def section(results: Results, charts: Charts) -> list[str]:
    command = results.data.get("command", "memsc bench --json")
    return [
        f"### {text(results.data.get('title', results.name))}",
        setting(results),
        "\n".join(f"    {line}" for line in command.splitlines()),
        *(f"![{description}]({path})" for description, path in charts.get(results.name, [])),
        tables.comparisons(results),
        tables.services(results),
        tables.measurements(results),
        tables.skipped(results),
    ]


def generate(saved: list[Results], charts: Charts) -> str:
    summaries = {
        name: summary for each in saved for name, summary in each.data["benchmarks"].items()
    }
    parts = [
        "## The benchmarks",
        tables.table("name|work", (map(text, pair) for pair in summaries.items())),
    ]
    for title, emulated in ("Emulated", True), ("Not emulated", False):
        if chosen := [each for each in saved if each.emulated == emulated]:
            parts += [f"## {title}", *(part for each in chosen for part in section(each, charts))]
    return "\n" + "\n\n".join(filter(None, parts)) + "\n"
