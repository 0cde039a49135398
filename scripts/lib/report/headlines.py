# SPDX-License-Identifier: MIT
"""The figures that the manual shows, out of all that are saved."""

from dataclasses import dataclass

from . import cores, servers
from .results import Results, Row

SERVERS = "Unmodified servers"
# For each group: a run, a benchmark, a variant, the work in words, and its baselines.
COMPARISONS = {
    "Unmodified programs, with default settings": (
        ("programs", "dd", "memsc", "dd bs=512", "native"),
        ("one-cpu", "dd", "memsc", "dd bs=512, on one CPU", "native"),
        ("programs", "ls", "memsc", "ls -lR", "native"),
        ("programs", "tar", "memsc", "tar", "native"),
        ("programs", "crowded", "memsc", "8 busy processes on 2 CPUs", "native"),
        ("programs", "shell", "memsc", "a shell loop that starts /bin/true", "native"),
    ),
    "Unmodified programs, with options": (
        ("programs", "dd", "memsc-always", "dd bs=512, --policy always", "native"),
        ("programs", "ls", "memsc-always", "ls -lR, --policy always", "native"),
        ("two-cpus", "handoff", "memsc", "mutex and condition variable, --threads", "native"),
        ("two-cpus", "connections", "memsc", "echo server of 256 threads, --threads", "native"),
        ("two-cpus", "tokens", "memsc", "1,000 threads and pipes, --threads", "native"),
    ),
    "Programs written for libmemsc": (
        ("two-cpus", "overlap", "memsc", "reads beside computing", "trap", "trap-2-cores"),
        ("two-cpus", "pread", "memsc-1", "pread, one at a time", "trap", "io_uring-1"),
        ("two-cpus", "pread", "memsc-64", "pread, 64 at a time", "trap", "io_uring-64"),
        ("two-cpus", "getppid", "memsc-64", "getppid, 64 at a time", "trap", "trap-2-cores"),
        ("two-cpus", "tree", "memsc", "list and stat a tree", "trap-2-cores", "io_uring"),
        ("two-cpus", "chains", "memsc", "open, read and close", "trap", "io_uring"),
        ("echo-1", "echo", "memsc", "TCP echo", "epoll", "io_uring", "threads"),
        ("two-cpus", "udp-kv", "program", "UDP key-value server, in eBPF", "mmsg", "io_uring"),
        ("two-cpus", "udp-forward", "zero-copy-1000", "UDP forwarder, in eBPF", "traps-1000"),
    ),
    "libmemsc on hardware": (
        ("host", "overlap", "memsc", "reads beside computing", "trap", "trap-2-cores"),
        ("host", "pread", "memsc-64", "pread, 64 at a time", "trap"),
    ),
    "libmemsc without the module": (
        ("no-module", "echo", "memsc", "TCP echo", "epoll"),
        ("no-module", "chains", "memsc", "open, read and close", "trap"),
        ("no-module", "tree", "memsc", "list and stat a tree", "trap"),
        ("no-module-1", "echo", "memsc", "TCP echo, on one CPU", "epoll"),
        ("no-module-1", "chains", "memsc", "open, read and close, on one CPU", "trap"),
        ("no-module-1", "tree", "memsc", "list and stat a tree, on one CPU", "trap"),
    ),
}
BASELINES = {
    **cores.BASELINES,
    "trap-2-cores": "traps on 2 cores",
    "traps-1000": "traps",
    "io_uring-1": "io_uring",
    "io-threads": "its I/O threads",
    "io-threads-rw": "its I/O threads",
    "mmsg": "recvmmsg and sendmmsg",
}
ENTRIES = "kernel entries per 1,000 calls"
SIBLINGS = "percent of a core for the siblings"
# A run, a benchmark, the unit that picks its rows, and the work in words for each variant.
COSTS = (
    (
        ("programs", "trap-cost", "extra ns for a call"),
        {
            "glibc-read": "a read that traps, under glibc",
            "glibc-write": "a write that traps, under glibc",
            "musl-write": "a write that traps, under musl",
        },
    ),
    (
        ("programs", "start", "extra ns for a run"),
        {"memsc-true": "starting true", "memsc-dd": "starting dd, for 1,000 calls"},
    ),
    (
        ("programs", "sparse", "extra percent of a core"),
        {
            "memsc-200us": "a call every 200 µs",
            "memsc-10ms": "a call every 10 ms",
            "libmemsc-200us": "a call every 200 µs, through libmemsc",
            "libmemsc-10ms": "a call every 10 ms, through libmemsc",
            "always-200us": "a call every 200 µs, --policy always",
        },
    ),
    (
        ("isolated", "siblings", ENTRIES),
        {"native": "a thread on an isolated core, natively", "memsc": "the same, under memsc"},
    ),
    (("isolated", "siblings", SIBLINGS), {"memsc": "the same, with two siblings in read"}),
)


@dataclass(frozen=True)
class Headline:
    results: Results
    row: Row
    work: str

    @property
    def against(self) -> str:
        return BASELINES.get(self.row["baseline"], self.row["baseline"])


def of_servers(saved: list[Results]) -> list[Headline]:
    def work(line: servers.Line) -> str:
        return f"{line.work}, {line.dedicated} dedicated core{'s' if line.dedicated > 1 else ''}"

    return [Headline(x.results, x.row, work(x)) for x in servers.lines(saved, servers.BUSY)]


def of_cores(saved: list[Results]) -> list[Headline]:
    return [
        Headline(results, row, f"{work.words}, {cores.USUAL} dedicated cores")
        for results in saved
        if results.name in cores.run_names(cores.USUAL)
        for work in cores.WORKS
        for baseline in work.baselines
        for row in cores.sweep([results], work, baseline).values()
    ]


def find(saved: list[Results], run: str, kind: str, **fields: str) -> list[tuple[Results, Row]]:
    return [
        (results, row)
        for results in saved
        if results.name == run
        for row in results.rows(kind)
        if fields.items() <= row.items()
    ]


def comparisons(saved: list[Results]) -> dict[str, list[Headline]]:
    """The headline comparisons, by group. Those that have not been measured are left out."""
    groups = {SERVERS: of_servers(saved), cores.TITLE: of_cores(saved)}
    for title, lines in COMPARISONS.items():
        groups[title] = [
            Headline(results, row, work)
            for run, benchmark, variant, work, *baselines in lines
            for baseline in baselines
            for results, row in find(
                saved, run, "results", benchmark=benchmark, variant=variant, baseline=baseline
            )
        ]
    return {title: headlines for title, headlines in groups.items() if headlines}


def costs(saved: list[Results]) -> list[Headline]:
    return [
        Headline(results, row, work)
        for (run, benchmark, unit), works in COSTS
        for variant, work in works.items()
        for results, row in find(
            saved, run, "measurements", benchmark=benchmark, variant=variant, unit=unit
        )
    ]
