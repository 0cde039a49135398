# SPDX-License-Identifier: MIT
"""What the module's machine code must not contain, and no guest would show."""

import os
import re
import subprocess
import unittest
from pathlib import Path

BUILD = Path(os.environ["MEMSC_BUILD"])
INDIRECT = re.compile(r"__x86_indirect_thunk|\b(call|jmp)q? +\*")
# These inline vfs_poll(), whose target the kernel has marked as one.
POLLING = {"memsc_call_would_block", "memsc_poll_set_check"}
# A file's read_iter and write_iter, likewise.
TRANSFERS = ["transfer_iter"]
# The kernel's own macros make these, to call each probe of a tracepoint.
TRACING = {"__traceiter_memsc_call", "__traceiter_memsc_bounce", "__traceiter_memsc_send"}
# local_irq_disable() and local_irq_enable(), which the kernel patches as it loads the module.
PARAVIRTUAL = 2 * ["__memsc_cores_quiesce", "memsc_unordered_take"]
# A socket's original operations, and its protocol's test for room, are in the kernel's own tables.
HOOKED = "connect getsockopt ioctl listen release sendmsg sendmsg_locked setsockopt"
SENDS = [*(f"hooked_{name}" for name in HOOKED.split()), *2 * ["hooked_shutdown"], "memsc_tcp_room"]
# This calls functions of the module.
SENDS += ["visit_sockets"]
# These call functions of memsc_prog.
TO_PROGRAMS = ["memsc_program_open", "memsc_program_step"]
# vfs_poll() again; bpf_prog_run(), with and without statistics; dst_mtu() and skb_orphan().
PROGRAMS = ["await_files", *2 * ["memsc_pass_call_program"], *2 * ["memsc_udp_send"]]


def functions_with_indirect_calls(module):
    command = ["objdump", "--disassemble", "--reloc", "--no-show-raw-insn", module]
    text = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    parts = re.split(r"(?m)^[0-9a-f]+ <([^.>]+)[^>]*>:$", text)[1:]
    return [
        name
        for name, code in zip(parts[::2], parts[1::2], strict=True)
        for _ in INDIRECT.finditer(code)
    ]


class Module(unittest.TestCase):
    def test_no_looked_up_function_is_called_through_a_pointer(self):
        """With indirect branch tracking that crashes the machine, and QEMU does not emulate it."""
        for kernel in "6.1", "6.12", "latest":
            with self.subTest(kernel):
                modules = BUILD.glob(f"kmod/{kernel}/*.ko")
                found = [name for file in modules for name in functions_with_indirect_calls(file)]
                expected = [*POLLING, *TRANSFERS, *TRACING, *PARAVIRTUAL, *SENDS, *TO_PROGRAMS]
                expected += PROGRAMS if kernel != "6.1" else ["hooked_sendpage"]
                self.assertCountEqual(found, expected)

    def test_no_check_relies_on_a_barrier_that_is_empty_on_arm64(self):
        sources = Path("kmod").rglob("*.[ch]")
        users = [path.name for path in sources if "barrier_nospec" in path.read_text()]
        self.assertEqual(users, ["arch.h"])
