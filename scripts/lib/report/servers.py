# SPDX-License-Identifier: MIT
"""The servers' benchmarks in words, and their tables in the manual."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from .results import Results, Row
from .tables import duration, table, text

BUSY = {
    "redis": "Redis, GET",
    "redis-set": "Redis, SET",
    "redis-rps": "Redis, GET, with RPS",
    "haproxy": "HAProxy, a fixed reply",
    "haproxy-proxy": "HAProxy as a proxy",
    "nginx": "nginx",
    "civetweb": "civetweb",
    "node": "Node",
    "memcached": "memcached",
    "pgbouncer": "PgBouncer",
}
NOTHING_TO_GAIN = {
    "redis-pingpong": "one connection",
    "redis-light": "10% load",
    "redis-1m": "replies of 1 MiB",
    "redis-busy": "the dedicated core is busy",
    "redis-one-core": "Redis is on the dedicated core",
}
CONNECTIONS = {
    "redis-c10": "10",
    "redis-c50": "50",
    "redis": "250",
    "redis-c1000": "1,000",
    "redis-c10000": "10,000",
}
VALUES = {
    "redis": "16 B",
    "redis-1k": "1 KiB",
    "redis-4k": "4 KiB",
    "redis-16k": "16 KiB",
    "redis-64k": "64 KiB",
}
# Above this share of their busiest CPU, the clients may have set the pace.
MAX_CLIENT_LOAD = 0.95
COLUMNS = "speed:|requests a second:|p99:|CPU time for one:|with the clients':"


@dataclass(frozen=True)
class Line:
    results: Results
    row: Row
    work: str

    @property
    def dedicated(self) -> int:
        return len(self.results.machine["dedicated_cpus"])

    @property
    def against(self) -> str:
        return "native" if self.row["baseline"] == "native" else "its I/O threads"


def compared(results: Results, benchmark: str) -> list[Row]:
    """The comparison with the native server, and with the best mode of its I/O threads."""
    rows = [row for row in results.rows("results", benchmark) if row.get("server_cpu_ns")]
    peers = [row for row in rows if row["baseline"] != "native"]
    best = sorted(peers, key=lambda row: row["speedup"])[:1]
    return [row for row in rows if row not in peers] + best


def lines(saved: list[Results], works: dict[str, str]) -> list[Line]:
    simulated = [results for results in saved if results.simulated]
    simulated.sort(key=lambda results: len(results.machine["dedicated_cpus"]))
    return [
        Line(results, row, work)
        for benchmark, work in works.items()
        for results in simulated
        for row in compared(results, benchmark)
    ]


def plain(saved: list[Results], works: dict[str, str]) -> list[Line]:
    return [line for line in lines(saved, works) if (line.dedicated, line.against) == (1, "native")]


def figures(row: Row) -> list[str]:
    def change(key: str, show: Callable[[float], str]) -> str:
        return f"{show(row[f'baseline_{key}'])} → {show(row[key])}"

    limited = max(row["client_load"], row["baseline_client_load"]) > MAX_CLIENT_LOAD
    return [
        f"{row['speedup']:.2f}x{' (clients full)' if limited else ''}",
        change("per_second", "{:,.0f}".format),
        *(change(key, duration) for key in ("p99_ns", "server_cpu_ns", "cpu_ns")),
    ]


def part(title: str, first_column: str, chosen: Iterable[Line]) -> list[str]:
    rows = table(f"{first_column}|{COLUMNS}", ([text(x.work), *figures(x.row)] for x in chosen))
    return [f"### {title}", rows] if rows else []


def section(saved: list[Results]) -> list[str]:
    busy = (
        [text(line.work), str(line.dedicated), line.against, *figures(line.row)]
        for line in lines(saved, BUSY)
    )
    return [
        "Each server is pinned to one core and has 250 connections, from clients on other cores. "
        "An arrow leads from the baseline's figure to memsc's. CPU time is that of the server's "
        "core and the dedicated ones. [benchmarks.md](benchmarks.md#servers) has the method.",
        table(f"server|dedicated cores:|against|{COLUMNS}", busy),
        *part("Redis with nothing to gain", "case", plain(saved, NOTHING_TO_GAIN)),
        *part("Redis by the number of connections", "connections:", plain(saved, CONNECTIONS)),
        *part("Redis by the size of a value", "value:", plain(saved, VALUES)),
    ]
