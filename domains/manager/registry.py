# SPDX-License-Identifier: MIT
"""The user's domains: a socket and a lock for each, in a directory that `memsc` has checked."""

import contextlib
import fcntl
import json
import os
import re
import socket
from pathlib import Path
from typing import Any

from .protocol import Failure, Request

NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,31}")


def directory() -> Path:
    return Path(os.environ["MEMSC_DOMAIN_DIR"])


def path_of(name: str, suffix: str = "") -> Path:
    if not NAME.fullmatch(name):
        raise Failure(f"a domain's name has up to 32 letters, digits, '-' and '_', unlike {name!r}")
    return directory() / f"{name}{suffix}"


def names() -> list[str]:
    return sorted(path.name for path in directory().iterdir() if NAME.fullmatch(path.name))


def claim(name: str) -> socket.socket:
    """Listens under the name, which stays this process's until it ends or calls forget()."""
    lock = os.open(path_of(name, ".lock"), os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise Failure(f"the domain '{name}' exists already; restart or stop it") from None
    path_of(name).unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    listener.bind(str(path_of(name)))
    listener.listen(socket.SOMAXCONN)
    return listener


def forget(name: str, *suffixes: str) -> None:
    for suffix in ("", *suffixes, ".counters", ".lock"):
        path_of(name, suffix).unlink(missing_ok=True)


def ask(name: str, request: Request, timeout: float | None = None) -> dict[str, Any] | None:
    """The supervisor's answer, or None if there is no such domain."""
    with (
        socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as connection,
        contextlib.suppress(FileNotFoundError, ConnectionError),
    ):
        connection.connect(str(path_of(name)))
        connection.settimeout(timeout)
        connection.send(request)
        if answer := connection.recv(1 << 16):
            return dict(json.loads(answer))
    return None
