# SPDX-License-Identifier: MIT
"""Collects the guest kernel's messages from its serial port."""

import re
import socket
import threading

# Kernel messages that fail a run. Most also stop the guest, but stalls and some BUG lines do not.
WARNING = re.compile(
    r"^\[[ \d.]+\] (WARNING:|BUG:|kernel BUG|Oops|Kernel panic|general protection fault|UBSAN:"
    r"|watchdog: BUG:|INFO: task .* blocked|(rcu: )?INFO: rcu\w* .*stall|-+\[ cut here \])",
    re.MULTILINE,
)
IDLE_KERNEL_THREAD = re.compile(r"^\[[ \d.]+\] task:.* state:I .*\n(\[[ \d.]+\] [ CW].*\n)*", re.M)


class Console:
    def __init__(self, port: socket.socket) -> None:
        self.port = port
        self._log = bytearray()
        self._closed = False
        self._changed = threading.Condition()
        threading.Thread(target=self._collect, daemon=True).start()

    def _collect(self) -> None:
        while not self._closed:
            try:
                data = self.port.recv(65536)
            except OSError:
                data = b""
            with self._changed:
                self._log += data
                self._closed = not data
                self._changed.notify_all()

    def count(self, text: bytes) -> int:
        return self._log.count(text)

    def wait_for(self, text: bytes, count: int, seconds: float) -> bool:
        """Waits until text has appeared count times, and returns whether it has."""
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self.count(text) >= count, seconds)
            return self.count(text) >= count

    def read(self) -> str:
        """All that the kernel printed. Call it once QEMU has been stopped."""
        with self._changed:
            self._changed.wait_for(lambda: self._closed)
        return IDLE_KERNEL_THREAD.sub("", self._log.decode(errors="replace").replace("\r", ""))
