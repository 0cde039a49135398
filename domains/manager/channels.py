# SPDX-License-Identifier: MIT
"""Allocates the channels of one boot to the connections of clients."""

import socket
import time

from .machine import Machine
from .protocol import SLOTS, Message


class Channels:
    def __init__(self, machine: Machine, timeout: int) -> None:
        self._machine, self._timeout = machine, timeout
        self._free = list(reversed(range(1, SLOTS)))
        self._ending: dict[int, float] = {}  # since when
        self.generations = [0] * SLOTS
        self.owned: dict[socket.socket, int] = {}

    @property
    def exhausted(self) -> bool:
        return not self._free

    def settled(self, by: float) -> bool:
        """Whether the domain has closed the files of the clients that had gone by then.

        One that takes longer than the timeout may be stuck, and is waited for no more.
        """
        overdue = time.monotonic() - self._timeout
        return not any(overdue < since <= by for since in self._ending.values())

    def allocate(self, connection: socket.socket, with_server: bool) -> None:
        channel = self.owned[connection] = self._free.pop()
        self._machine.clear_channel(channel)
        if with_server:
            self._machine.send(Message.OPEN, channel, self.generations[channel])

    def release(self, connection: socket.socket) -> None:
        if channel := self.owned.pop(connection, 0):
            self._ending[channel] = time.monotonic()
            self._machine.send(Message.END, channel, self.generations[channel])

    def ended(self, channel: int) -> None:
        if channel in self._ending:
            del self._ending[channel]
            self.generations[channel] = (self.generations[channel] + 1) % (1 << 32)
            self._machine.free_arena(channel)
            self._free.append(channel)
