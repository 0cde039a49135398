# SPDX-License-Identifier: MIT
"""gdb commands for programs that run with `memsc run --threads`. Load with `source`."""

from collections.abc import Iterator
from dataclasses import dataclass

import gdb  # type: ignore
from gdb.unwinder import Unwinder, register_unwinder  # type: ignore

FIBER_CHUNK = 256
FIBER_DETACHED = 1
# As in struct saved_registers, in libmemsc/threads/switch.c.
SAVED = ("r15", "r14", "r13", "r12", "rbx", "rbp", "rip")


@dataclass
class FrameId:
    sp: gdb.Value
    pc: gdb.Value


class Parked(Unwinder):  # type: ignore[misc]
    """Shows a parked thread's stack as the caller of the innermost frame, which changes nothing."""

    def __init__(self) -> None:
        super().__init__("memsc")
        self.stack: gdb.Value | None = None
        # Of the innermost frame that is not inlined.
        self.level: int | None = None

    def __call__(self, frame: gdb.PendingFrame) -> gdb.UnwindInfo | None:
        if self.level is None:
            self.level = frame.level()
        if self.stack is None or frame.level() != self.level:
            return None
        words = self.stack.cast(gdb.lookup_type("unsigned long").pointer())
        info = frame.create_unwind_info(FrameId(self.stack, frame.read_register("rip")))
        for index, name in enumerate(SAVED):
            info.add_saved_register(name, words[index])
        info.add_saved_register("rsp", words + len(SAVED))
        return info

    def show(self, stack: gdb.Value | None) -> None:
        self.stack, self.level = stack, None
        gdb.invalidate_cached_frames()

    def count_frames(self) -> int:
        """Those that are the parked thread's own."""
        frame = gdb.newest_frame()
        while frame.older():
            frame = frame.older()
        return int(frame.level()) - (self.level or 0)


def fibers() -> Iterator[gdb.Value]:
    try:
        scheduler = gdb.parse_and_eval("memsc_scheduler")
        count = int(scheduler["nr_made"])
    except gdb.error as error:
        raise gdb.GdbError(f"this needs memsc's musl, with its debug info: {error}") from error
    for index in range(count):
        fiber = scheduler["chunks"][index // FIBER_CHUNK][index % FIBER_CHUNK]
        if fiber["tid"]:
            yield fiber


class Threads(gdb.Command):  # type: ignore[misc]
    """Print the stack of each of the program's threads: memsc-threads [BACKTRACE-OPTION...]"""

    def __init__(self) -> None:
        super().__init__("memsc-threads", gdb.COMMAND_STACK)
        self.parked = Parked()
        register_unwinder(None, self.parked, replace=True)

    def invoke(self, arguments: str, from_tty: bool) -> None:
        kernel_threads = {thread.ptid[1]: thread for thread in gdb.selected_inferior().threads()}
        selected = gdb.selected_thread()
        found = list(fibers())
        if not found:
            raise gdb.GdbError("no thread is scheduled; use `thread apply all backtrace`")
        try:
            for fiber in found:
                title = f"\nThread {int(fiber['tid'])} {fiber['name'].string(errors='replace')!r}"
                kernel_tid = int(fiber["kernel_tid"])
                if int(fiber["state"]) & FIBER_DETACHED:
                    print(f"{title}, parked:")
                    self.parked.show(fiber["stack_pointer"])
                    gdb.execute(f"backtrace {arguments} -{self.parked.count_frames()}")
                else:
                    print(f"{title}, on kernel thread {kernel_tid}:")
                    self.parked.show(None)
                    kernel_threads.get(kernel_tid, selected).switch()
                    gdb.execute(f"backtrace {arguments}")
        finally:
            self.parked.show(None)
            selected.switch()


Threads()
