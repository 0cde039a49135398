# SPDX-License-Identifier: MIT
"""One calling thread on several dedicated cores: what is measured, and its table."""

from dataclasses import dataclass

from . import tables
from .results import Results, Row

TITLE = "One calling thread, several dedicated cores"
COUNTS = (1, 2, 4, 8)
# The number of cores that has targets and headlines.
USUAL = 4
BASELINES = {
    "trap": "traps",
    "epoll": "one epoll loop",
    "io_uring": "io_uring",
    "io_uring-64": "io_uring",
    "io_urings": "an io_uring for each core",
    "threads": "threads on the same cores",
}


@dataclass(frozen=True)
class Work:
    benchmark: str
    variant: str
    words: str
    # The first is the plain program.
    baselines: tuple[str, ...]


FILE_CALLS = (
    Work("statx", "unordered-64", "statx, 64 at a time", ("trap", "io_uring-64", "threads")),
    Work(
        "pread",
        "unordered-64",
        "pread, 64 at a time",
        ("trap", "io_uring-64", "io_urings", "threads"),
    ),
    Work("tree", "unordered", "list and stat a tree", ("trap", "io_uring", "threads")),
    Work("chains", "memsc", "open, read and close", ("trap", "io_uring", "io_urings", "threads")),
)
# These need further CPUs, for their clients, and so have guests of their own.
ECHOES = (
    Work("echo", "memsc", "TCP echo, 256 connections", ("epoll", "io_uring", "threads")),
    Work("echo-10000", "memsc", "TCP echo, 10,000 connections", ("epoll", "io_uring", "threads")),
)
WORKS = FILE_CALLS + ECHOES


def run_names(count: int) -> tuple[str, str]:
    """Of the runs for FILE_CALLS and for ECHOES."""
    return f"cores-{count}", f"echo-{count}"


def sweep(saved: list[Results], work: Work, baseline: str) -> dict[int, Row]:
    """The rows that have been measured, by the number of dedicated cores."""
    return {
        count: row
        for count in COUNTS
        for results in saved
        if results.name in run_names(count)
        for row in results.rows("results", work.benchmark)
        if (row["variant"], row["baseline"]) == (work.variant, baseline)
    }


def section(saved: list[Results]) -> list[str]:
    lines = [
        [
            tables.text(work.words),
            tables.text(BASELINES[baseline]),
            *(tables.speed(rows[count])[0] if count in rows else "" for count in COUNTS),
        ]
        for work in WORKS
        for baseline in work.baselines
        if (rows := sweep(saved, work, baseline))
    ]
    return [
        "memsc's speed, by the number of dedicated cores. io_uring and the hand-written threads "
        "have those cores and the caller's.",
        tables.table("|".join(["work", "against", *(f"{count}:" for count in COUNTS)]), lines),
    ]
