# SPDX-License-Identifier: MIT
"""The preload library's rewriting of glibc, and its way back to interposing."""

import hashlib
import os
import random
import re
import shutil
import subprocess
from pathlib import Path

from preload import DD, HELPERS, LIBRARY, PROBE, Case, Scenarios, method

NEW_GLIBC = [HELPERS / "glibc/ld-linux-x86-64.so.2", "--library-path", HELPERS / "glibc"]


class Programs(Case):
    def test_sha256sum_is_forwarded(self):
        file = self.directory / "file"
        file.write_bytes(random.randbytes(3000))
        line = f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file}\n"
        self.assertEqual(self.forward("sha256sum", *[file] * 999).decode(), line * 999)

    def test_sort_is_forwarded(self):
        lines = [random.randbytes(2000).hex() + "\n" for _ in range(4000)]
        (self.directory / "file").write_text("".join(lines))
        output = self.forward("sort", "--parallel=1", self.directory / "file")
        self.assertEqual(output.decode(), "".join(sorted(lines)))

    def test_a_program_that_uses_only_stdio_notices_that_it_has_been_confined(self):
        for launcher in (), NEW_GLIBC:
            for scenario in "stdio_reads", "stdio_writes":
                self.probe(scenario, "rewritten", launcher, plans=HELPERS / "plans")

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


class Detours:
    def test_registers_and_the_red_zone_survive(self):
        self.check("registers")

    def test_the_stack_unwinds_from_every_instruction(self):
        self.check("unwinding")


class Rewriting(Detours, Scenarios, Case):
    launcher = method("rewrite")
    glibc = "rewritten"


class Interposing(Detours, Case):
    """test_preload.py has the scenarios that need no x86-64."""

    launcher = method("interpose")
    glibc = "intact"


class RewritingNewGlibc(Rewriting):
    launcher = method("rewrite") + NEW_GLIBC


class InterposingNewGlibc(Rewriting):
    launcher = method("interpose") + NEW_GLIBC
    glibc = "intact"


class FallingBack(Case):
    def setUp(self):
        """self.library has no plan for NEW_GLIBC, even if that is the glibc it was built with."""
        super().setUp()
        (self.plan,) = (HELPERS / "plans").iterdir()
        build_id = bytes.fromhex(self.plan.stem)
        self.library = self.directory / LIBRARY.name
        self.library.write_bytes(LIBRARY.read_bytes().replace(build_id, build_id[::-1]))

    def on_new_glibc(self, glibc, **options):
        self.probe("busy", glibc, NEW_GLIBC, preload=self.library, **options)

    def test_unwritable_text_is_interposed(self):
        # Text that is made writable counts as data.
        limited = ["prlimit", "--data=1000000"]
        self.probe("busy", "intact", limited, policy="always")
        self.refuse("cannot be made writable", *limited, *method("rewrite"), "true", preload="")

    def test_an_unfamiliar_glibc_is_interposed(self):
        output = self.forward(*NEW_GLIBC, "/usr/bin/dd", *DD[1:], preload=self.library)
        self.assertEqual(output, bytes(1000))
        self.on_new_glibc("intact")
        forcing = [*method("rewrite"), f"LD_PRELOAD={self.library}", *NEW_GLIBC]
        self.refuse("run memsc-plan", *forcing, PROBE, "idle", preload="")

    def test_a_plan_beside_the_library_is_found(self):
        shutil.copytree(HELPERS / "plans", self.directory / "memsc")
        self.on_new_glibc("rewritten")

    def test_a_damaged_plan_is_ignored(self):
        whole = self.plan.read_bytes()
        for damaged in b"", whole[:-1], whole + b"x", whole[:99] + bytes(50) + whole[149:]:
            (self.directory / self.plan.name).write_bytes(damaged)
            self.on_new_glibc("intact", plans=self.directory, policy="always")

    def test_a_plan_is_never_taken_from_a_relative_path(self):
        self.on_new_glibc("intact", plans=os.path.relpath(HELPERS / "plans"))

    def test_a_debuggers_breakpoint_is_left_in_place(self):
        self.probe("breakpoint", "intact")


class ShadowStacks(Case):
    """No guest has them. These cases emulate one, and host/test_preload_build has the rest."""

    def test_a_vfork_child_leaves_its_parents_shadow_stack_intact(self):
        self.probe("vfork_with_a_shadow_stack", "intact", method("interpose"), policy="always")

    def test_a_call_that_a_signal_ends_drops_the_entries_of_the_frames_it_leaves(self):
        symbols = subprocess.check_output(["nm", LIBRARY], text=True)
        offset = re.search(r"(\w+) t memsc_inflight_wait\n", symbols)[1]
        launcher = [*method("interpose"), f"SIGNAL_AT={offset}"]
        self.probe("signal_with_a_shadow_stack", "intact", launcher, policy="always")
