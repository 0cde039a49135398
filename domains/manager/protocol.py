# SPDX-License-Identifier: MIT
"""The supervisor's part of protocol.h, which explains it, and the requests of the command."""

import struct
from enum import Enum, IntEnum

SLOTS = 256
SLOT_SIZE = 1 << 20
PAGE = 4096
COUNTERS_SIZE = 1024 * 64  # see memsc_domains.h
BOARD = struct.Struct("II")  # dead, poll_us
MESSAGE = struct.Struct("III")  # kind, channel, generation
ANSWER = struct.Struct("iII")  # error, channel, generation


class Message(IntEnum):
    READY = 0
    PING = 1
    OPEN = 2
    END = 3
    ENDED = 4
    STOP = 5
    STOPPED = 6


class Request(bytes, Enum):
    OPEN = b"o"
    RESERVE = b"r"
    AGAIN = b"a"
    CONNECTION = b"c"
    SETTLE = b"s"
    # These are answered with JSON.
    STATUS = b"L"
    RESTART = b"R"
    STOP = b"S"


class Failure(Exception):
    """The message is for the user."""
