# SPDX-License-Identifier: MIT
"""The process behind a domain's socket. It outlives the domain, and takes no part in a call."""

import contextlib
import errno
import json
import os
import re
import selectors
import signal
import socket
import struct
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from .channels import Channels
from .machine import Machine
from .protocol import ANSWER, COUNTERS_SIZE, Failure, Message, Request
from .settings import Settings

LEAST_BOOT_SECONDS = 120
LONG_TIMEOUTS = 12  # how many times its timeout a domain may take to sync, or to boot
PINGS_PER_TIMEOUT = 4
STOP_SIGNALS = signal.SIGTERM, signal.SIGHUP, signal.SIGINT
PEER = struct.Struct("iII")  # pid, uid, gid
# What init, QEMU and the kernel print about a failure, the most telling first, and what to say.
CAUSES = {
    r"^domain: (.*)": r"\1",
    r"^qemu.*Failed to get .* lock$": "another domain or program is using the disk",
    r"^qemu.*forwarding rule 'tcp:([\d.:]+)-": r"\1 is in use, or is a port for root alone",
    r"^setpriv: failed to execute (\S+):": r"cannot run \1; install QEMU (qemu-system-x86)",
    r"^qemu-system\S* (?!.*(?:warning|info): )(?:-\w+ .*?: )?(.*)": r"QEMU: \1",
    r"(Kernel panic.*)": r"\1",
}


class Supervisor:
    def __init__(
        self, settings: Settings, init: bytes, listener: socket.socket, path: Path
    ) -> None:
        """The domain's files are named after the path of its socket."""
        self._settings, self._init, self._log = settings, init, path.with_suffix(".log")
        self._counters = os.open(path.with_suffix(".counters"), os.O_RDWR | os.O_CREAT, 0o600)
        os.posix_fallocate(self._counters, 0, COUNTERS_SIZE)
        self._selector = selectors.DefaultSelector()
        self._machine: Machine | None = None
        self._channels: Channels | None = None
        # Requests that wait until the domain has ended the servers of clients that have gone.
        self._settling: list[tuple[float, socket.socket, Request]] = []
        # Those that get their time after the next round, which sees each client that went before.
        self._asked: list[tuple[socket.socket, Request]] = []
        self._failure = ""
        self._next_ping = 0.0
        self._watch(listener, self._accept)
        # The connection that has asked for the stop, and the answer for it.
        self._stopped: tuple[socket.socket, str] | None = None
        self._stop_on_signal()

    def _stop_on_signal(self) -> None:
        """QEMU inherits the mask, and so outlasts a logout's signal to every process."""
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)

        def ask_to_stop() -> None:
            signal.sigwait(STOP_SIGNALS)
            theirs.send(Request.STOP)

        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        self._watch(ours, self._hear_client)
        threading.Thread(target=ask_to_stop, daemon=True).start()

    def _watch(self, source: socket.socket, handler: Callable[[socket.socket], object]) -> None:
        self._selector.register(source, selectors.EVENT_READ, handler)

    def boot(self) -> None:
        """Returns when the domain serves."""
        self._failure = "it did not start"
        machine = self._machine = Machine(self._settings, self._init)
        self._channels = Channels(machine, self._settings.timeout)
        self._watch(machine.control, self._hear_domain)
        self._watch(machine.console, lambda _: machine.read_console())
        seconds = max(LEAST_BOOT_SECONDS, LONG_TIMEOUTS * self._settings.timeout)
        if problem := self._await(machine, Message.READY, seconds):
            self._end(problem)
            raise Failure(f"the domain did not start: {self._failure}; see {self._log}")

    def _await(self, machine: Machine, wanted: Message, seconds: int) -> str:
        """Returns what kept the message from coming, if anything."""
        deadline = time.monotonic() + seconds
        with selectors.DefaultSelector() as selector:
            selector.register(machine.control, selectors.EVENT_READ)
            selector.register(machine.console, selectors.EVENT_READ)
            while (left := deadline - time.monotonic()) > 0:
                ready = [key.fileobj for key, _ in selector.select(left)]
                machine.read_console()
                try:
                    if machine.control in ready and any(m[0] == wanted for m in machine.receive()):
                        return ""
                except Failure as failure:
                    return str(failure)
        return f"it did not answer in {seconds} s"

    def _end(self, reason: str) -> None:
        machine, self._machine, self._channels = self._machine, None, None
        if not machine:
            return
        self._selector.unregister(machine.control)
        self._selector.unregister(machine.console)
        machine.close()
        log = machine.log()
        self._log.write_text(log)
        matches = ((re.search(pattern, log, re.M), text) for pattern, text in CAUSES.items())
        causes = (found.expand(text) for found, text in matches if found)
        self._failure = next(causes, reason)[:200]

    def shut_down(self) -> str:
        """Returns what kept the domain from unmounting its disk, if anything."""
        if not (machine := self._machine):
            return ""
        # Only a domain that still answers is given the time to write its data.
        machine.send(Message.PING)
        problem = self._await(machine, Message.READY, self._settings.timeout)
        if not problem:
            machine.send(Message.STOP)
            problem = self._await(machine, Message.STOPPED, LONG_TIMEOUTS * self._settings.timeout)
        self._end(problem)
        return problem and f"the domain was killed before it had synced: {self._failure}"

    def _hear_domain(self, _: socket.socket) -> None:
        assert self._machine and self._channels
        try:
            for kind, channel, _generation in self._machine.receive():
                if kind == Message.ENDED:
                    self._channels.ended(channel)
        except Failure as failure:
            self._end(str(failure))

    def _check_domain(self) -> None:
        """Counts pings, not time, so that a pause of the whole host kills no domain."""
        now = time.monotonic()
        if not self._machine or now < self._next_ping:
            return
        self._next_ping = now + self._settings.timeout / PINGS_PER_TIMEOUT
        if self._machine.unanswered >= PINGS_PER_TIMEOUT - 1:
            self._end(f"it did not answer in {self._settings.timeout} s")
        else:
            self._machine.unanswered += 1
            self._machine.send(Message.PING)

    def _accept(self, listener: socket.socket) -> None:
        connection, _ = listener.accept()
        peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, PEER.size)
        if PEER.unpack(peer)[1] == os.geteuid():
            self._watch(connection, self._hear_client)
        else:
            connection.close()

    def _answer(
        self, to: socket.socket, values: Sequence[int] = (0, 0, 0), fds: Sequence[int] = ()
    ) -> None:
        # A client that has gone is noticed by its end of file.
        with contextlib.suppress(OSError):
            socket.send_fds(to, [ANSWER.pack(*values)], fds)

    def _report(self, to: socket.socket, **fields: object) -> None:
        with contextlib.suppress(OSError):
            to.send(json.dumps(fields).encode())

    def _grant(self, to: socket.socket, owner: socket.socket, *connection: int) -> None:
        machine, channels = self._machine, self._channels
        if not machine or not channels or not (channel := channels.owned.get(owner)):
            self._answer(to, (errno.EIO, 0, 0))
            return
        values = (0, channel, channels.generations[channel])
        fds = (machine.interrupts[channel], machine.doorbell.fileno(), machine.memory)
        self._answer(to, values, (*fds, self._counters, *connection))

    def _connect(self, client: socket.socket, request: Request, waited: bool = False) -> None:
        channels = None if request == Request.CONNECTION else self._channels
        if channels and channels.exhausted and not (waited and channels.settled(time.monotonic())):
            self._asked.append((client, request))
            return
        if channels and channels.exhausted:
            self._answer(client, (errno.ENOBUFS, 0, 0))
            return
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._watch(ours, self._hear_client)
        with theirs:
            if channels:
                channels.allocate(ours, with_server=request == Request.OPEN)
            if request == Request.CONNECTION:
                self._answer(client, fds=[theirs.fileno()])
            else:
                self._grant(client, ours, theirs.fileno())

    def _status(self, client: socket.socket) -> None:
        machine, settings = self._machine, self._settings
        self._report(
            client,
            state="running" if machine else "failed",
            failure=None if machine else self._failure,
            pid=machine and machine.qemu.pid,
            kvm=bool(machine and machine.accelerated),
            channels=len(self._channels.owned) if self._channels else 0,
            disk=settings.disk and str(settings.disk),
            net=settings.network(),
        )

    def _restart(self, client: socket.socket) -> None:
        warning = self.shut_down()
        try:
            self.boot()
            self._report(client, warning=warning)
        except (Failure, OSError) as failure:
            self._report(client, error=str(failure))

    def _hear_client(self, client: socket.socket) -> None:
        try:
            request = Request(client.recv(1))
        except (ValueError, ConnectionError):
            if self._channels:
                self._channels.release(client)
            self._selector.unregister(client)
            client.close()
            return
        match request:
            case Request.AGAIN:
                self._grant(client, client)
            case Request.SETTLE:
                self._asked.append((client, request))
            case Request.STATUS:
                self._status(client)
            case Request.RESTART:
                self._restart(client)
            case Request.STOP:
                self._stopped = client, self.shut_down()
            case _:
                self._connect(client, request)

    def _answer_settled(self) -> None:
        while self._settling and (
            not self._channels or self._channels.settled(self._settling[0][0])
        ):
            _, client, request = self._settling.pop(0)
            if request == Request.SETTLE:
                self._answer(client)
            else:
                self._connect(client, request, waited=True)

    def run(self, forget: Callable[[], None]) -> None:
        """Serves until it is told to stop. forget() then removes the domain's name."""
        while not self._stopped:
            machine = self._machine
            left = max(self._next_ping - time.monotonic(), 0) if machine else None
            asked, self._asked = self._asked, []
            for key, _ in self._selector.select(0 if asked else left):
                key.data(key.fileobj)
                # The other events may be those of a domain that has just ended.
                if self._machine is not machine or self._stopped:
                    break
            self._settling += [(time.monotonic(), *each) for each in asked]
            self._check_domain()
            self._answer_settled()
        forget()
        self._report(self._stopped[0], error=self._stopped[1])
