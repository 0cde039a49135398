# SPDX-License-Identifier: MIT
"""libmemsc-preload.so, with plain LD_PRELOAD."""

import hashlib
import os
import random
import shutil
import subprocess
import tarfile
import tempfile
import unittest
from dataclasses import dataclass
from pathlib import Path

BUILD = Path(os.environ["MEMSC_BUILD"])
LIBRARY = BUILD / "lib/libmemsc-preload.so"
BUSYBOX = BUILD / "busybox/busybox"
HELPERS = BUILD / "tests/preload"
PROBE = HELPERS / "probe"
NEW_GLIBC = [HELPERS / "glibc/ld-linux-x86-64.so.2", "--library-path", HELPERS / "glibc"]
DD = ["dd", "if=/dev/zero", "bs=1", "count=1000", "status=none"]


@dataclass
class Run:
    status: int
    output: bytes
    errors: str
    calls: int  # reads and writes, of all threads
    forwarded: int  # those of any but the first thread


def count_calls(path):
    fields = dict(line.split(": ") for line in Path(path).read_text().splitlines())
    return int(fields["syscr"]) + int(fields["syscw"])


def run(*command, preload=LIBRARY, **options):
    """Each option sets a MEMSC_ variable. The kernel's own accounts tell who made the calls."""
    environment = {"PATH": "/usr/bin", "LC_ALL": "C", "LD_PRELOAD": str(preload)}
    environment |= {f"MEMSC_{name.upper()}": str(value) for name, value in options.items()}
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile("w+") as errors:
        with subprocess.Popen(command, env=environment, stdout=output, stderr=errors) as child:
            try:
                os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
                calls = count_calls(f"/proc/{child.pid}/io")
                trapped = count_calls(f"/proc/{child.pid}/task/{child.pid}/io")
            finally:
                child.kill()
        output.seek(0)
        errors.seek(0)
        return Run(child.returncode, output.read(), errors.read(), calls, calls - trapped)


class Case(unittest.TestCase):
    def setUp(self):
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def succeed(self, *command, **options):
        result = run(*command, **options)
        self.assertEqual((result.status, result.errors), (0, ""))
        return result

    def forward(self, *command, **options):
        result = self.succeed(*command, policy="always", **options)
        self.assertGreaterEqual(result.calls, 1000)
        self.assertGreaterEqual(result.forwarded, 0.99 * result.calls)
        return result.output

    def probe(self, scenario, glibc, launcher=(), **options):
        output = self.succeed(*launcher, PROBE, scenario, **options).output
        self.assertEqual(output.decode(), f"{glibc}\n")

    def refuse(self, message, *command, **options):
        result = run(*command, **options)
        self.assertEqual((result.status, result.output), (125, b""))
        self.assertIn(message, result.errors)


class Programs(Case):
    def test_sha256sum_is_forwarded(self):
        file = self.directory / "file"
        file.write_bytes(random.randbytes(3000))
        line = f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file}\n"
        self.assertEqual(self.forward("sha256sum", *[file] * 500).decode(), line * 500)

    def test_sort_is_forwarded(self):
        lines = [random.randbytes(2000).hex() + "\n" for _ in range(4000)]
        (self.directory / "file").write_text("".join(lines))
        output = self.forward("sort", "--parallel=1", self.directory / "file")
        self.assertEqual(output.decode(), "".join(sorted(lines)))

    def test_tar_is_forwarded(self):
        data = random.randbytes(1 << 20)
        (self.directory / "file").write_bytes(data)
        self.forward("tar", "-b1", "-cf", self.directory / "tar", "-C", self.directory, "file")
        with tarfile.open(self.directory / "tar") as archive:
            self.assertEqual(archive.extractfile("file").read(), data)

    def test_nothing_is_forwarded_without_the_library(self):
        self.assertEqual(self.succeed(*DD, preload="", policy="always").forwarded, 0)

    def test_a_program_with_address_sanitizer_runs(self):
        self.succeed(HELPERS / "sanitized", "busy", policy="always")

    def test_a_setgid_program_is_not_served(self):
        program = Path(shutil.copy(HELPERS / "linked", self.directory))
        for mode, glibc in (0o755, b"rewritten\n"), (0o2755, b"intact\n"):
            shutil.chown(program, group="nogroup")
            program.chmod(mode)
            self.assertEqual(
                self.succeed(program, "many_calls", preload="", policy="always").output, glibc
            )

    def test_another_preloaded_library_is_never_bypassed(self):
        shim = HELPERS / "shim.so"
        for preload in f"{LIBRARY} {shim}", f"{shim} {LIBRARY}":
            with self.subTest(preload):
                self.assertEqual(self.forward(*DD, preload=preload), b"z" * 1000)
                self.assertEqual(self.succeed(*DD, preload=preload).output, b"z" * 1000)
                interposing = ["env", "MEMSC_PRELOAD=interpose", *DD]
                result = self.succeed(*interposing, preload=preload, policy="always")
                self.assertEqual(result.output, b"z" * 1000)


def method(name):
    """A launcher that sets MEMSC_PRELOAD, and is itself left alone."""
    return ["env", f"LD_PRELOAD={LIBRARY}", f"MEMSC_PRELOAD={name}"]


class Rewriting(Case):
    launcher = method("rewrite")
    glibc = "rewritten"

    def check(self, scenario, **options):
        options |= {"preload": "", "policy": "always", "plans": HELPERS / "plans"}
        self.probe(scenario, self.glibc, self.launcher, **options)

    def test_registers_and_the_red_zone_survive(self):
        self.check("registers")

    def test_the_stack_unwinds_from_every_instruction(self):
        self.check("unwinding")

    def test_cancellation_ends_the_call_and_runs_cleanups(self):
        self.check("cancellation", wait="spin")

    def test_a_cancelled_transfer_ends_as_in_this_glibc(self):
        self.check("cancellation_half_way", wait="spin")

    def test_cancelling_makes_no_thread_under_a_filter(self):
        self.check("cancellation_under_a_filter")

    def test_no_call_goes_on_with_a_dropped_identity(self):
        self.check("identity", wait="spin")

    def test_children_that_share_memory_trap(self):
        self.check("children")

    def test_a_child_without_thread_local_storage_traps(self):
        self.check("blank_storage")

    def test_wrappers_do_as_they_do_natively(self):
        *native, _ = self.succeed(PROBE, "wrappers", preload="").output.splitlines()
        result = run(
            *self.launcher,
            PROBE,
            "wrappers",
            preload="",
            policy="always",
            stats=1,
            plans=HELPERS / "plans",
        )
        self.assertEqual(result.output.splitlines(), [*native, self.glibc.encode()])
        self.assertRegex(result.errors, r" [1-9]\d+ forwarded")


class RewritingNewGlibc(Rewriting):
    launcher = method("rewrite") + NEW_GLIBC


class Interposing(Rewriting):
    launcher = method(" Interpose\r")
    glibc = "intact"


class InterposingNewGlibc(Interposing):
    launcher = method("interpose") + NEW_GLIBC


class FallingBack(Case):
    def test_unwritable_text_is_interposed(self):
        # Text that is made writable counts as data.
        limited = ["prlimit", "--data=1000000"]
        self.probe("busy", "intact", limited, policy="always")
        self.refuse("cannot be made writable", *limited, *method("rewrite"), "true", preload="")

    def test_an_unfamiliar_glibc_is_interposed(self):
        self.assertEqual(self.forward(*NEW_GLIBC, "/usr/bin/dd", *DD[1:]), bytes(1000))
        self.probe("busy", "intact", NEW_GLIBC)
        self.refuse("run memsc-plan", *method("rewrite"), *NEW_GLIBC, PROBE, "idle", preload="")

    def test_a_plan_beside_the_library_is_found(self):
        shutil.copytree(HELPERS / "plans", self.directory / "memsc")
        self.probe("busy", "rewritten", NEW_GLIBC, preload=shutil.copy(LIBRARY, self.directory))

    def test_a_damaged_plan_is_ignored(self):
        (plan,) = (HELPERS / "plans").iterdir()
        whole = plan.read_bytes()
        for damaged in b"", whole[:-1], whole + b"x", whole[:99] + bytes(50) + whole[149:]:
            (self.directory / plan.name).write_bytes(damaged)
            self.probe("busy", "intact", NEW_GLIBC, plans=self.directory, policy="always")

    def test_a_plan_is_never_taken_from_a_relative_path(self):
        self.probe("busy", "intact", NEW_GLIBC, plans=os.path.relpath(HELPERS / "plans"))

    def test_a_debuggers_breakpoint_is_left_in_place(self):
        self.probe("breakpoint", "intact")

    def test_a_bad_method_is_refused(self):
        self.refuse("expected auto, rewrite or interpose", *method("both"), "true", preload="")


class Waking(Case):
    def test_a_short_program_is_left_alone(self):
        self.probe("idle", "intact")
        self.probe("idle", "intact", policy="auto", wait="sleep")

    def test_a_busy_program_comes_to_be_forwarded(self):
        self.probe("busy", "rewritten")

    def test_stdio_wakes_it_without_noticing(self):
        self.probe("stdio", "rewritten")

    def test_a_handler_from_before_passes_the_router(self):
        self.probe("early_handler", "rewritten")

    def test_it_can_wake_in_a_signal_handler(self):
        self.probe("in_handler", "rewritten")

    def test_a_vfork_child_does_not_wake_it(self):
        self.probe("in_vfork_child", "rewritten")

    def test_it_rewrites_before_the_first_thread(self):
        self.probe("thread", "rewritten")

    def test_it_does_not_rewrite_under_running_threads(self):
        self.probe("unseen_thread", "intact")

    def test_it_opens_the_device_before_root_is_dropped(self):
        self.probe("dropping_root", "rewritten")

    def test_it_wakes_before_a_filter_that_would_kill_for_it(self):
        self.probe("own_filter", "rewritten")

    def test_an_inherited_filter_is_not_provoked(self):
        self.probe("inherited_filter", "intact")


class Musl(Case):
    def test_a_stock_program_moves_to_the_patched_loader(self):
        (self.directory / "dd").symlink_to(BUSYBOX)
        output = self.forward(
            self.directory / "dd", "if=/dev/zero", "bs=1", "count=2000", "status=none"
        )
        self.assertEqual(output, bytes(2000))

    def test_a_script_keeps_its_arguments(self):
        script = self.directory / "script"
        script.write_text(f'#!{BUSYBOX} sh\nprintf "[%s]" "$0" "$@"\ncat /proc/$$/maps\n')
        script.chmod(0o755)
        output = self.succeed(script, "", "a b", "--").output.decode()
        self.assertTrue(output.startswith(f"[{script}][][a b][--]"), output)
        self.assertIn(str(BUILD / "musl/lib/libc.so"), output)

    def test_without_the_patched_loader_it_runs_as_it_is(self):
        result = self.succeed(
            BUSYBOX, *DD, preload=shutil.copy(LIBRARY, self.directory), policy="always"
        )
        self.assertEqual((result.output, result.forwarded), (bytes(1000), 0))
