# SPDX-License-Identifier: MIT
"""Names the code that a guest ran: the kernel's by address, and programs' by content."""

import bisect
import struct
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

PAGE = 4096
CHUNK = 16
UNNAMED = "(unnamed)"
ELF64 = b"\x7fELF\x02"
PT_LOAD = 1
PF_X = 1


class Function(NamedTuple):
    file: str
    name: str


class Symbol(NamedTuple):
    address: int
    # 0 if it reaches to the next symbol.
    size: int
    function: Function


class Table:
    def __init__(self, file: str, symbols: Iterable[Symbol]) -> None:
        self._unnamed = Function(file, UNNAMED)
        # Of the names for one address, the last is used: "read" rather than "__libc_read".
        self._symbols = sorted(
            symbols, key=lambda s: (s.address, s.size, -len(s.function.name), s.function)
        )
        self._addresses = [symbol.address for symbol in self._symbols]

    def find(self, address: int) -> tuple[Function, bool]:
        """Returns the function, and whether the address is its first."""
        if index := bisect.bisect_right(self._addresses, address):
            start, size, function = self._symbols[index - 1]
            if not size or address < start + size:
                return function, address == start
        return self._unnamed, False


def kernel_table(kallsyms: str) -> Table:
    symbols = []
    for line in kallsyms.splitlines():
        address, kind, name, *module = line.split()
        if kind in "tTwW":
            file = module[0] if module else "[kernel]"
            symbols.append(Symbol(int(address, 16), 0, Function(file, name)))
    return Table("[kernel]", symbols)


def file_table(path: Path) -> Table:
    symbols = []
    for which in ([], ["--dynamic"]):
        command = ["nm", "--portability", "--defined-only", *which, str(path)]
        listing = subprocess.run(command, capture_output=True, text=True, errors="replace").stdout
        for line in listing.splitlines():
            name, kind, address, size, *_ = *line.split(), "0"
            if kind in "tTwWi":
                function = Function(path.name, name.partition("@")[0])
                symbols.append(Symbol(int(address, 16), int(size, 16), function))
        if symbols:
            break
    return Table(path.name, symbols)


def code_pages(path: Path) -> Iterator[tuple[int, bytes]]:
    """The address and content of each executable page, if the file is a program or library."""
    with path.open("rb") as file:
        header = file.read(64)
        if len(header) < 64 or not header.startswith(ELF64):
            return
        table, entry_size, entries = struct.unpack_from("<Q14xHH", header, 32)
        for index in range(entries):
            file.seek(table + index * entry_size)
            kind, flags, offset, address, size = struct.unpack("<IIQQ8xQ", file.read(40))
            if kind == PT_LOAD and flags & PF_X:
                file.seek(offset - offset % PAGE)
                for page in range(address - address % PAGE, address + size, PAGE):
                    yield page, file.read(PAGE)


def chunks(page: bytes) -> list[tuple[int, bytes]]:
    return [(offset, page[offset : offset + CHUNK]) for offset in range(0, PAGE, CHUNK)]


def locate(pages: dict[int, bytes], files: Iterable[Path]) -> dict[int, tuple[Path, int]]:
    """Finds the file that each page came from, and its address there.

    The preload library rewrites code, so the most similar page wins, if half of it is the same.
    """
    holders = defaultdict(list)
    best: dict[int, float] = {}
    for number, page in pages.items():
        # Padding is the same in every file.
        telling = [chunk for chunk in chunks(page) if len(set(chunk[1])) > 2]
        best[number] = len(telling) / 2
        for chunk in telling:
            holders[chunk].append(number)

    found = {}
    for path in sorted(files):
        for address, page in code_pages(path):
            votes = Counter(number for chunk in chunks(page) for number in holders.get(chunk, ()))
            for number, same in votes.items():
                if same > best[number]:
                    best[number] = same
                    found[number] = (path, address)
    return found
