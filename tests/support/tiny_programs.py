# SPDX-License-Identifier: MIT
"""The smallest executables of the kinds that memsc cannot serve."""

import platform
import struct

TINY_STATUS = 7
MACHINE = platform.machine()
# ELF's number for it, glibc's loader, and code that exits.
ELF_MACHINE, GLIBC_LOADER, TINY_CODE = {
    "x86_64": (
        62,
        "/lib64/ld-linux-x86-64.so.2",
        b"\xbf%c\0\0\0\xb8\x3c\0\0\0\x0f\x05" % TINY_STATUS,
    ),
    "aarch64": (
        183,
        "/lib/ld-linux-aarch64.so.1",
        struct.pack("<3I", 0x52800000 | TINY_STATUS << 5, 0x52800BA8, 0xD4000001),
    ),
}[MACHINE]
GO_NOTE = struct.pack("<3I4s4s", 4, 4, 4, b"Go", b"id")


def tiny_program(note=b""):
    """A static executable that only exits."""
    code = TINY_CODE
    base, headers = 0x400000, 64 + 2 * 56
    size = headers + len(note) + len(code)
    entry = base + size - len(code)
    return (
        struct.pack("<4s3B9x", b"\x7fELF", 2, 1, 1)
        + struct.pack("<2HI3QI6H", 2, ELF_MACHINE, 1, entry, 64, 0, 0, 64, 56, 2, 0, 0, 0)
        + struct.pack("<2I6Q", 1, 5, 0, base, base, size, size, 4096)
        + struct.pack("<2I6Q", 4, 4, headers, base + headers, 0, len(note), len(note), 4)
        + note
        + code
    )


def tiny_32_bit_program():
    machine, flags, code = {
        "x86_64": (3, 0, b"\xbb%c\0\0\0\xb8\x01\0\0\0\xcd\x80" % TINY_STATUS),
        "aarch64": (
            40,
            5 << 24,
            struct.pack("<3I", 0xE3A00000 | TINY_STATUS, 0xE3A07001, 0xEF000000),
        ),
    }[MACHINE]
    base, headers = 0x8048000, 52 + 32
    size = headers + len(code)
    return (
        struct.pack("<4s3B9x", b"\x7fELF", 1, 1, 1)
        + struct.pack("<2H5I6H", 2, machine, 1, base + headers, 52, 0, flags, 52, 32, 1, 0, 0, 0)
        + struct.pack("<8I", 1, 0, base, base, size, size, 5, 4096)
        + code
    )
