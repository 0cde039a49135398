# SPDX-License-Identifier: MIT
"""libmemsc-preload.so, with plain LD_PRELOAD."""

import platform
import random
import shutil
import tarfile

from preload import BUILD, BUSYBOX, DD, HELPERS, LIBRARY, Case, Scenarios, method, run

AWAKE = "rewritten" if platform.machine() == "x86_64" else "intact"


class Programs(Case):
    def test_tar_is_forwarded(self):
        data = random.randbytes(1 << 20)
        (self.directory / "file").write_bytes(data)
        self.forward("tar", "-b1", "-cf", self.directory / "tar", "-C", self.directory, "file")
        with tarfile.open(self.directory / "tar") as archive:
            self.assertEqual(archive.extractfile("file").read(), data)

    def test_nothing_is_forwarded_without_the_library(self):
        self.assertEqual(self.succeed(*DD, preload="", policy="always").forwarded, 0)

    def test_a_program_with_address_sanitizer_runs(self):
        # Only rewriting works beneath a sanitizer's own read() and write().
        scenario = "busy" if platform.machine() == "x86_64" else "idle"
        self.succeed(HELPERS / "sanitized", scenario, policy="always")

    def test_address_sanitizer_keeps_the_options_that_the_program_defines(self):
        result = run(HELPERS / "sanitized", "double_free")
        self.assertEqual(result.status, 42)
        self.assertIn("AddressSanitizer: attempting double-free", result.errors)


class Interposing(Scenarios, Case):
    launcher = method(" Interpose\r")
    glibc = "intact"

    def test_a_bad_method_is_refused(self):
        self.refuse("must be auto, rewrite or interpose", *method("both"), "true", preload="")


class Waking(Case):
    def test_an_unconfined_program_is_left_alone(self):
        self.probe("plain_handler", "intact")
        self.probe("plain_handler", "intact", policy="auto", wait="sleep", require=1, cpus="0-1")

    def test_without_isolated_cpus_nothing_wakes_it(self):
        for scenario in "plain_handler", "thread", "own_filter":
            self.probe(scenario, "intact", isolated_cpus="")

    def test_a_program_that_confines_itself_comes_to_be_forwarded(self):
        self.probe("busy", AWAKE)

    def test_a_confined_program_is_served_from_its_start(self):
        self.probe("idle", AWAKE, cpus=0)

    def test_the_program_does_not_notice_it_waking(self):
        self.probe("unnoticed", AWAKE)

    def test_a_handler_from_before_passes_the_router(self):
        self.probe("early_handler", AWAKE)

    def test_it_can_wake_in_a_signal_handler(self):
        self.probe("in_handler", AWAKE)

    def test_a_vfork_child_does_not_wake_it(self):
        self.probe("in_vfork_child", AWAKE)

    def test_it_rewrites_before_the_first_thread(self):
        self.probe("thread", AWAKE)

    def test_it_does_not_rewrite_under_running_threads(self):
        self.probe("unseen_thread", "intact")

    def test_it_opens_the_device_before_root_is_dropped(self):
        self.probe("dropping_root", AWAKE)

    def test_it_wakes_before_a_filter_that_would_kill_for_it(self):
        self.probe("own_filter", AWAKE)

    def test_a_filter_that_is_installed_through_dlsym_is_not_provoked(self):
        self.probe("looked_up_filter", AWAKE, isolated_cpus="")

    def test_a_filter_leaves_the_programs_thread_specific_data_alone(self):
        self.probe("key_and_filter", "intact", isolated_cpus="")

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
