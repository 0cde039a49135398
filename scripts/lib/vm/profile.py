# SPDX-License-Identifier: MIT
"""Turns the lock-step QEMU's counts for blocks of code into instructions by function."""

import base64
import functools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from . import symbols
from .symbols import PAGE, UNNAMED, Function

VDSO_NAME = b"\0linux-vdso.so.1\0"
VDSO_PAGES = 2


class Block(NamedTuple):
    address: int
    # 0 for the kernel's code.
    page: int
    cpu: int
    entries: int
    instructions: int


class Counts:
    """The file that accel/tcg/lockstep-profile.c in scripts/lockstep/qemu.patch writes."""

    def __init__(self, text: str) -> None:
        self.window_ns = 0
        self.pages: dict[int, bytes] = {}
        self.blocks: list[Block] = []
        for line in text.splitlines():
            kind, first, *rest = line.split()
            if kind == "window":
                self.window_ns = int(first)
            elif kind == "page":
                self.pages[len(self.pages) + 1] = base64.b64decode(first)
            else:
                self.blocks.append(Block(int(first, 16), *map(int, rest)))


def name_blocks(
    counts: Counts, kallsyms: str, files: Iterable[Path]
) -> Iterator[tuple[Block, Function, bool]]:
    """Gives each block's function, and whether that starts with the block."""
    kernel = symbols.kernel_table(kallsyms)
    file_table = functools.cache(symbols.file_table)
    pages = {block.page: counts.pages[block.page] for block in counts.blocks if block.page}
    places = symbols.locate(pages, files)
    vdso_heads = {n for n, page in pages.items() if n not in places and VDSO_NAME in page}
    vdso = {
        block.address // PAGE + index
        for block in counts.blocks
        if block.page in vdso_heads
        for index in range(VDSO_PAGES)
    }
    for block in counts.blocks:
        if not block.page:
            yield block, *kernel.find(block.address)
        elif block.page in places:
            path, page_address = places[block.page]
            yield block, *file_table(path).find(page_address + block.address % PAGE)
        else:
            file = "[vdso]" if block.address // PAGE in vdso else "[anonymous]"
            yield block, Function(file, UNNAMED), False


def section(cpu: str, instructions: Counter[Function], calls: Counter[Function]) -> Iterator[str]:
    def row(*cells: object) -> str:
        return "{:<4} {:>13} {:>7} {:>10}  {:<24} {}".format(*cells)

    total = instructions.total()
    by_file: Counter[str] = Counter()
    for function, count in instructions.items():
        by_file[function.file] += count

    yield ""
    yield row("cpu", "instructions", "share", "calls", "file", "function")
    for file, count in [("(total)", total), *by_file.most_common()]:
        yield row(cpu, count, f"{count / total:.2%}", "-", file, "(total)")
    for function, count in instructions.most_common():
        yield row(cpu, count, f"{count / total:.2%}", calls[function] or "-", *function)


def report(counts: Counts, kallsyms: str, files: Iterable[Path]) -> str:
    instructions: defaultdict[str, Counter[Function]] = defaultdict(Counter)
    calls: defaultdict[str, Counter[Function]] = defaultdict(Counter)
    for block, function, is_first in name_blocks(counts, kallsyms, files):
        for cpu in ("all", str(block.cpu)) if block.instructions else ():
            instructions[cpu][function] += block.instructions
            calls[cpu][function] += block.entries if is_first else 0

    cpus = sorted(instructions.keys() - {"all"}, key=int)
    lines = [f"# {counts.window_ns} ns, simulated"]
    lines += [
        f"# CPU {cpu} was {instructions[cpu].total() / counts.window_ns:.1%} busy" for cpu in cpus
    ]
    for cpu in ("all", *cpus):
        lines += section(cpu, instructions[cpu], calls[cpu])
    return "\n".join(lines) + "\n"


class Recording:
    """What a guest leaves for its profile, in a scratch directory."""

    def __init__(self, directory: Path) -> None:
        self.counts = directory / "counts"
        self.kallsyms = directory / "kallsyms"
        # The host's files that the guest has used.
        self.files: set[Path] = set()

    def is_complete(self) -> bool:
        return bool(self.files) and self.counts.stat().st_size > 0

    def report(self) -> str:
        return report(Counts(self.counts.read_text()), self.kallsyms.read_text(), self.files)
