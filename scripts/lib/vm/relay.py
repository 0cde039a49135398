# SPDX-License-Identifier: MIT
"""Relays stdio and the exit status. The other end is scripts/guest/agent.c."""

import contextlib
import os
import select
import socket
import struct
import threading
import time

STDIN, STDOUT, STDERR, STARTED, EXITED = range(5)
HEADER = struct.Struct("<II")
MAX_DATA = 16384


def has_input() -> bool:
    """False if stdin is /dev/null, which is then not relayed.

    Input, even its end, reaches a guest at no fixed time, so no two boots would be the same.
    """
    try:
        return not os.path.samestat(os.fstat(STDIN), os.stat(os.devnull))
    except OSError:
        return False


def read_input() -> bytes:
    try:
        select.select([STDIN], [], [])
        return os.read(STDIN, MAX_DATA)
    except OSError:
        return b""


def send_input(port: socket.socket) -> None:
    # An error means that the guest has gone, which run() reports.
    with contextlib.suppress(OSError):
        while data := read_input():
            port.sendall(HEADER.pack(STDIN, len(data)) + data)
        port.sendall(HEADER.pack(STDIN, 0))


def write_output(fd: int, data: bytes) -> None:
    while data:
        select.select([], [fd], [])
        data = data[os.write(fd, data) :]


def receive(port: socket.socket, size: int, deadline: float | None) -> bytes:
    data = b""
    while len(data) < size:
        left = None if deadline is None else deadline - time.monotonic()
        if (left is not None and left <= 0) or not select.select([port], [], [], left)[0]:
            raise TimeoutError
        part = port.recv(size - len(data))
        if not part:
            raise EOFError
        data += part
    return data


def run(port: socket.socket, deadline: float | None) -> int | None:
    """Returns the command's status, or None if the guest stops first. Raises TimeoutError."""
    with contextlib.suppress(EOFError, ConnectionResetError):
        while True:
            kind, size = HEADER.unpack(receive(port, HEADER.size, deadline))
            data = receive(port, size, deadline)
            if kind == STARTED:
                if has_input():
                    threading.Thread(target=send_input, args=(port,), daemon=True).start()
            elif kind == EXITED:
                return data[0]
            else:
                write_output(kind, data)
    return None
