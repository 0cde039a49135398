# SPDX-License-Identifier: MIT
"""The generated parts of the manual, and the page of each run's full results."""

from urllib.parse import quote

from . import cores, headlines, servers, tables
from .headlines import Headline
from .results import ReportError, Results, verdict
from .tables import text

BEGIN = "<!-- make report writes from here... -->\n"
END = "<!-- ...to here. -->\n"
# Several times the round trip between the farthest cores of a large machine.
MAX_PLAUSIBLE_FLOOR_NS = 3000
# The README shows a spread only if its highest ratio is at least this many times its lowest.
WIDE_SPREAD = 1.25
# The benchmarks whose headlines the README repeats.
IN_README = {"redis", "haproxy", "nginx", "civetweb", "dd", "shell", "handoff", "tokens"}
IN_README |= {"overlap", "pread", "echo", "udp-forward"}

# The description and the path of each chart.
Charts = list[tuple[str, str]]


def splice(old: str, generated: str) -> str:
    before, _, rest = old.partition(BEGIN)
    if END not in rest:
        raise ReportError(f"it needs the lines '{BEGIN.strip()}' and '{END.strip()}'")
    return f"{before}{BEGIN}\n{generated}\n{END}{rest.partition(END)[2]}"


def join(*parts: str) -> str:
    return "\n\n".join(filter(None, parts)) + "\n"


def warnings(results: Results) -> list[str]:
    lines = []
    if results.data["quick"]:
        lines.append("**This was a quick run: its figures are too short to mean anything.**")
    if any((row["floor_ns"] or 0) > MAX_PLAUSIBLE_FLOOR_NS for row in results.rows("results")):
        lines.append("**The machine was busy: do not trust rows with a floor above 3 µs.**")
    return lines


def setting(results: Results) -> str:
    machine = results.machine
    lines = [
        f"Machine: {text(results.describe_machine())}.",
        f"Callers are on CPU {machine['caller_cpu']} and workers on CPU {machine['worker_cpu']}; "
        f"libmemsc's backend is {text(machine['backend'])}.",
    ]
    if len(machine["dedicated_cpus"]) > 1:
        lines.append(f"Dedicated CPUs: {', '.join(map(str, machine['dedicated_cpus']))}.")
    if machine["isolated_cpus"]:
        lines.append(f"Isolated CPUs: {text(machine['isolated_cpus'])}.")
    if "disk_file_system" in machine and results.rows("results", "pread", "chains"):
        lines.append(f"`pread` and `chains` read from {text(machine['disk_file_system'])}.")
    return "\n".join(lines + warnings(results))


def full(results: Results) -> str:
    command = results.data.get("command", "memsc bench --json")
    summaries = results.data["benchmarks"].items()
    return join(
        f"# {text(results.title)}",
        "`make report` writes this page. [benchmarks.md](../benchmarks.md) explains its columns.",
        setting(results),
        "\n".join(f"    {line}" for line in command.splitlines()),
        tables.table("benchmark|work", (map(text, pair) for pair in summaries)),
        tables.comparisons(results),
        tables.services(results),
        tables.measurements(results),
        tables.named_times(results),
        tables.skipped(results),
    )


def label(lines: list[Headline]) -> str:
    """What the figures were measured on."""
    words: list[str] = []
    for results in (line.results for line in lines):
        machine = f"{text(results.describe_machine())}; {text(results.machine['backend'])} backend."
        words += ["Simulated." if results.simulated else machine, *warnings(results)]
    return " ".join(dict.fromkeys(words))


def comparison_table(lines: list[Headline]) -> str:
    return tables.table(
        "work|against|speed:|spread:|cores:|verdict",
        (
            [
                text(line.work),
                text(line.against),
                *tables.speed(line.row),
                tables.cores(line.row),
                verdict(line.row),
            ]
            for line in lines
        ),
    )


def cost_table(lines: list[Headline]) -> str:
    return tables.table(
        "work|figure:|unit",
        (
            [text(line.work), tables.figure(line.row["value"]), text(line.row["unit"])]
            for line in lines
        ),
    )


def performance(saved: list[Results], charts: Charts) -> str:
    sections = {headlines.SERVERS: servers.section, cores.TITLE: cores.section}
    parts = []
    for title, lines in headlines.comparisons(saved).items():
        parts += [f"## {title}", label(lines)]
        parts += sections[title](saved) if title in sections else [comparison_table(lines)]
    if lines := headlines.costs(saved):
        parts += ["## Overheads and isolation", label(lines), cost_table(lines)]
    if charts:
        parts += ["## Charts", *(f"![{title}]({path})" for title, path in charts)]
    links = (
        f"- [{text(each.title)}](results/{quote(each.name)}.md): {text(each.machine['platform'])}"
        for each in saved
    )
    return join(*parts, "## Full results", "\n".join(links))


def readme(saved: list[Results]) -> str:
    """A row for each kind of work, with all of its baselines."""
    works: dict[str, list[Headline]] = {}
    for lines in headlines.comparisons(saved).values():
        for line in lines:
            chosen = line.row["benchmark"] in IN_README and line.results.machine["cpus"] > 1
            if chosen and line.results.simulated:
                works.setdefault(line.work, []).append(line)

    def against(line: Headline) -> str:
        words = f"{line.row['speedup']:.2f}x {text(line.against)}"
        if line.row["max"] > WIDE_SPREAD * line.row["min"]:
            words += f", from {line.row['min']:.1f}x to {line.row['max']:.1f}x"
        return {"faster": f"**{words}**", "tie": f"{words} (a tie)"}.get(verdict(line.row), words)

    rows = ([text(work), "; ".join(map(against, lines))] for work, lines in works.items())
    return join(tables.table("Work|Speed (wins in bold)", rows))
