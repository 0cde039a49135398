# SPDX-License-Identifier: MIT
"""What the module's machine code must not contain, and how its build tells kernels apart."""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

BUILD = Path(os.environ["MEMSC_BUILD"])
INDIRECT = re.compile(r"__x86_indirect_thunk|\b(call|jmp)q? +\*")
# These inline vfs_poll(), whose target the kernel has marked as one.
POLLING = {"memsc_call_would_block", "memsc_poll_set_check"}
# A file's read_iter and write_iter, likewise.
TRANSFERS = ["transfer_iter"]
# The kernel's own macros make these, to call each probe of a tracepoint.
TRACING = {f"__traceiter_memsc_{name}" for name in ("call", "bounce", "send", "work")}
# local_irq_disable() and local_irq_enable(), which the kernel patches as it loads the module.
PARAVIRTUAL = 2 * ["__memsc_cores_quiesce", "memsc_unordered_take"]
# A socket's original operations, and its protocol's test for room, are in the kernel's own tables.
HOOKED = "connect getsockopt ioctl listen release sendmsg sendmsg_locked setsockopt"
SENDS = [*(f"hooked_{name}" for name in HOOKED.split()), *2 * ["hooked_shutdown"], "memsc_tcp_room"]
# This calls functions of the module.
SENDS += ["visit_sockets"]
# local_irq_save() and local_irq_restore(); and a PMU's read, which is in the kernel's own table.
METERS = [*3 * ["charge_current", "work_changes"], "memsc_events_scan"]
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
                expected += METERS
                expected += PROGRAMS if kernel != "6.1" else ["hooked_sendpage"]
                self.assertCountEqual(found, expected)

    def test_no_check_relies_on_a_barrier_that_is_empty_on_arm64(self):
        sources = Path("kmod").rglob("*.[ch]")
        users = [path.name for path in sources if "barrier_nospec" in path.read_text()]
        self.assertEqual(users, ["arch.h"])


def probe(source):
    flags = subprocess.check_output(["sh", "kmod/compat/probe.sh", source], text=True)
    return dict(re.findall(r"-DCOMPAT_HAS_(\w+)=([01])", flags))


def headers_of(kernel):
    entry = subprocess.check_output(["scripts/fetch", f"kernel-{kernel}"], text=True).strip()
    (headers,) = Path(entry).glob("usr/src/*-common")
    return headers


class Probes(unittest.TestCase):
    def test_each_one_tells_two_kernels_apart(self):
        found = [probe(headers_of(kernel)) for kernel in ("6.1", "6.12", "latest")]
        self.assertGreater(len(found[0]), 10)
        self.assertEqual([name for name in found[0] if len({each[name] for each in found}) < 2], [])

    def test_a_backport_is_noticed_and_changes_nothing_else(self):
        old, new = headers_of("6.1"), headers_of("6.12")
        with tempfile.TemporaryDirectory() as source:
            subprocess.run(["cp", "-rs", old / "include", source], check=True)
            header = Path(source, "include/linux/eventfd.h")
            header.unlink()
            header.symlink_to(new / "include/linux/eventfd.h")
            changed = probe(source).items() - probe(old).items()
        self.assertEqual(changed, {("EVENTFD_SIGNAL_COUNT", "0")})
