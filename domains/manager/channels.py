# SPDX-License-Identifier: MIT
"""Allocates the channels of one boot to the connections of clients."""

import socket

from .machine import Machine
from .protocol import SLOTS, Message


class Channels:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._free = list(reversed(range(1, SLOTS)))
        self._ending: set[int] = set()
        self.generations = [0] * SLOTS
        self.owned: dict[socket.socket, int] = {}

    @property
    def exhausted(self) -> bool:
        return not self._free

    @property
    def settled(self) -> bool:
        """Whether the domain has closed the files of all clients that have gone."""
        return not self._ending

    def allocate(self, connection: socket.socket, with_server: bool) -> None:
        channel = self.owned[connection] = self._free.pop()
        self._machine.clear_channel(channel)
        if with_server:
            self._machine.send(Message.OPEN, channel, self.generations[channel])

    def release(self, connection: socket.socket) -> None:
        if channel := self.owned.pop(connection, 0):
            self._ending.add(channel)
            self._machine.send(Message.END, channel, self.generations[channel])

    def ended(self, channel: int) -> None:
        if channel in self._ending:
            self._ending.remove(channel)
            self.generations[channel] = (self.generations[channel] + 1) % (1 << 32)
            self._machine.free_arena(channel)
            self._free.append(channel)
