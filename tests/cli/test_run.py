# SPDX-License-Identifier: MIT
"""memsc run: its options, its choice of method, and how it stands in for a program."""

import grp
import os
import pty
import re
import shutil
import signal
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

from tiny_programs import (
    GLIBC_LOADER,
    GO_NOTE,
    MACHINE,
    TINY_STATUS,
    tiny_32_bit_program,
    tiny_program,
)

BUILD = Path(os.environ["MEMSC_BUILD"])
MEMSC = BUILD / "bin/memsc"
PRELOAD = BUILD / "lib/libmemsc-preload.so"
LOADER = BUILD / "musl/lib/libc.so"
GLIBC, STOCK_MUSL, STATIC_MUSL = (
    BUILD / "tests/programs" / libc / "run_probe" for libc in ("glibc", "musl-stock", "musl-static")
)
PROBE_CALLS = 200
NOBODY = 65534
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


def memsc(*arguments, command=MEMSC, variables=None, **options):
    return subprocess.run(
        [command, *arguments],
        env=os.environ | (variables or {}),
        capture_output=True,
        text=True,
        **options,
    )


def run(*arguments, **options):
    return memsc("run", *arguments, **options)


def counted(*arguments, **options):
    return run("--policy=always", "--stats", *arguments, **options)


def forwarded(report):
    return int(re.search(r"(\d+) forwarded", report)[1])


class Case(unittest.TestCase):
    def setUp(self):
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.directory.chmod(0o755)

    def write(self, name, contents, mode=0o755):
        path = self.directory / name
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        path.chmod(mode)
        return path

    def copy_of_memsc(self, name="copy"):
        """Any user can reach this one, wherever the checkout is."""
        prefix = self.directory / name
        for part in MEMSC, PRELOAD, LOADER:
            target = prefix / part.relative_to(BUILD)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(part, target)
        return prefix / "bin/memsc"

    def assert_fails(self, result, status, *words):
        self.assertEqual((result.returncode, result.stdout), (status, ""), result.stderr)
        self.assertRegex(result.stderr, r"\Amemsc: [^\n]*\n\Z")
        for word in words:
            self.assertIn(str(word), result.stderr)

    def assert_served(self, result, probes=1):
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertGreaterEqual(forwarded(result.stderr), probes * PROBE_CALLS, result.stderr)
        self.assertNotIn("will trap", result.stderr)


class Options(Case):
    def test_help_has_examples_and_version_has_a_number(self):
        for arguments in ["--help"], ["run", "--help"], ["run", "-h"]:
            result = memsc(*arguments)
            self.assertEqual((result.returncode, result.stderr), (0, ""))
            self.assertRegex(result.stdout, r"(?s)\Ausage: memsc .*Examples:\n  memsc run")
        self.assertRegex(memsc("--version").stdout, r"\Amemsc \d+\.\d+\.\d+ ")

    def test_lost_output_is_an_error(self):
        with open("/dev/full", "w") as full:
            result = subprocess.run([MEMSC, "--help"], stdout=full, stderr=subprocess.PIPE)
        self.assertEqual(result.returncode, 125)

    def test_mistakes_are_named(self):
        for arguments, culprit in [
            ([], "no command"),
            (["walk"], "'walk'"),
            (["run"], "no program"),
            (["run", "--policy"], "--policy needs a value"),
            (["run", "--fast", "echo"], "'--fast'"),
            (["run", "--stats", "-xy", "echo"], "'-x'"),
            (["run", "--stats=1", "echo"], "'--stats=1'"),
            (["run", "--policy", "often", "echo"], "--policy must be auto or always, not 'often'"),
            (["run", "--wait=", "echo"], "--wait must be sleep or spin"),
            (["run", "--cpus", "1-0", "echo"], "'1-0'"),
            (["run", "--spin-cpus", "first", "echo"], "--spin-cpus must be a list of CPUs"),
            (["run", "--spin-cpus", "0,900", "echo"], "no CPU 900"),
            (["run", "--cpus", "900", "echo"], "CPU 900"),
            (["run", "--cpus", "0,900", "echo"], "CPU 900"),
        ]:
            self.assert_fails(memsc(*arguments), 125, culprit)

    def test_bad_variables_are_named(self):
        for name in "POLICY", "WAIT", "SPIN_CPUS", "ISOLATED_CPUS", "CPUS", "REQUIRE", "STATS":
            result = run("echo", variables={f"MEMSC_{name}": "maybe"})
            self.assert_fails(result, 125, f"MEMSC_{name} must", "'maybe'")

    def test_options_override_variables_in_any_case_and_spacing(self):
        result = run(
            *("--policy", " Always\r\n", "--require"),
            *("printenv", "MEMSC_POLICY", "MEMSC_WAIT", "MEMSC_REQUIRE"),
            variables={"MEMSC_POLICY": "nonsense", "MEMSC_WAIT": "SLEEP "},
        )
        self.assertEqual(result.stdout.split("\n"), ["always", "sleep", "1", ""], result.stderr)

    def test_options_end_at_the_program(self):
        self.assertEqual(run("echo", "--stats", "--", "-h").stdout, "--stats -- -h\n")

    def test_cpus_places_the_program_but_does_not_hold_its_children(self):
        show = "grep Cpus_allowed_list /proc/self/status"
        result = run("--cpus", " 0 ", "sh", "-c", f"{show}; taskset -c 1 {show}")
        self.assertEqual(result.stdout.split()[1::2], ["0", "1"], result.stderr)

    def test_other_preloads_stay_and_ours_is_added_once(self):
        result = run(MEMSC, "run", "printenv", "LD_PRELOAD", variables={"LD_PRELOAD": "libm.so.6"})
        self.assertEqual(result.stdout, f"libm.so.6:{PRELOAD}\n", result.stderr)


class Finding(Case):
    def test_missing_and_unrunnable_programs_get_the_statuses_of_env(self):
        plain = self.write("plain", "", 0o644)
        for name, status in [("absent", 127), ("", 127), ("plain", 126), (plain, 126), ("/", 126)]:
            result = run("--stats", name, variables={"PATH": str(self.directory)})
            self.assert_fails(result, status, f"'{name}'")

    def test_search_goes_past_a_file_that_is_not_executable(self):
        self.write("echo", "", 0o644)
        result = run("echo", "found", variables={"PATH": f"{self.directory}:/bin"})
        self.assertEqual(result.stdout, "found\n")

    def test_bad_interpreters_are_named(self):
        self.assert_fails(run(self.write("a", "#!/absent\n")), 127, "'/absent'", "interpreter")
        self.assert_fails(run(self.write("b", "#!/bin/sh\r\n")), 127, "CRLF")
        self.assert_fails(run(self.write("c", f"#!{self.directory}/c\n")), 126, "levels")

    def test_moved_tree_uses_its_own_files_also_through_a_link(self):
        link = self.directory / "link"
        link.symlink_to(self.copy_of_memsc())
        result = counted(STOCK_MUSL, command=link)
        self.assert_served(result)
        self.assertEqual(result.stdout.split()[0], f"{self.directory}/copy/musl/lib/libc.so")

    def test_unusable_trees_are_explained(self):
        self.assert_fails(run("true", command=self.copy_of_memsc("a b")), 125, "space")
        command = self.copy_of_memsc()
        (self.directory / "copy/lib" / PRELOAD.name).unlink()
        self.assert_fails(run("true", command=command), 125, PRELOAD.name)


class Methods(Case):
    def test_each_libc_is_served_and_sees_its_own_arguments(self):
        arguments = ["--argv0", "", "a b"]
        for probe, executable in (GLIBC, GLIBC), (STOCK_MUSL, LOADER), (STATIC_MUSL, STATIC_MUSL):
            path = {"PATH": str(probe.parent)}
            result = counted("--require", probe.name, *arguments, variables=path)
            self.assert_served(result)
            self.assertEqual(result.stdout.splitlines(), [str(executable), probe.name, *arguments])

    def test_program_that_names_the_patched_loader_runs_directly(self):
        stock = bytes(BUILD / f"musl-stock/lib/ld-musl-{MACHINE}.so.1")
        (self.directory / "ld").symlink_to(LOADER)
        image = STOCK_MUSL.read_bytes().replace(stock, b"./ld".ljust(len(stock), b"\0"))
        program = self.write("program", image)
        result = counted(program, cwd=self.directory)
        self.assert_served(result)
        self.assertEqual(result.stdout.split()[0], str(program))

    def test_stock_musl_program_keeps_the_search_path_of_its_own_loader(self):
        stock = BUILD / f"musl-stock/lib/ld-musl-{MACHINE}.so.1"
        for name in "l", "etc":
            (self.directory / name).mkdir()
        loader = self.directory / "l" / stock.name
        loader.symlink_to(stock)
        (self.directory / "l/libq.so").symlink_to(stock)
        self.write(f"etc/ld-musl-{MACHINE}.path", f"{loader.parent}\n")
        image = STOCK_MUSL.read_bytes().replace(b"\0libc.so\0", b"\0libq.so\0")
        image = image.replace(bytes(stock), bytes(loader).ljust(len(bytes(stock)), b"\0"))
        program = self.write("program", image)
        self.assert_served(counted(program))
        self.assert_served(counted("env", program))

    def test_glibc_loader_is_not_taken_for_a_static_program(self):
        self.assert_served(counted(GLIBC_LOADER, GLIBC))

    def test_scripts_get_the_arguments_that_the_kernel_would_give(self):
        (self.directory / "probe").symlink_to(STOCK_MUSL)
        inner = self.write("inner", f"#! {self.directory}/probe\t one  two \nrest\n")
        outer = self.write("outer", f"#!{inner}")
        native = subprocess.check_output([outer, "last"], text=True)
        result = counted(outer, "last")
        self.assert_served(result)
        self.assertEqual(result.stdout.splitlines()[1:], native.splitlines()[1:])

    def test_text_without_an_interpreter_goes_to_the_shell(self):
        result = counted("--require", self.write("script", f'{GLIBC} "$1"\n'), "word")
        self.assert_served(result)
        self.assertEqual(result.stdout.split()[-1], "word")

    def test_children_of_a_musl_program_are_served(self):
        script = f"{GLIBC} && {STOCK_MUSL} && {STATIC_MUSL} && true"
        self.assert_served(counted(BUILD / "busybox/busybox", "sh", "-c", script), probes=3)

    def test_a_musl_program_is_named_after_the_link_or_script_that_started_it(self):
        shell = self.directory / "ash"
        shell.symlink_to(BUILD / "busybox/busybox")
        show_name = "read name </proc/$$/comm; echo $name"
        script = self.write("script", f"#!{shell}\n{show_name}\n")
        for command, name in ([shell, "-c", show_name], "ash\n"), ([script], "script\n"):
            self.assertEqual(run(*command).stdout, name)
            self.assertEqual(run("env", *command).stdout, name)

    def test_programs_with_no_method_run_with_a_notice_or_are_refused(self):
        static = self.write("static", tiny_program())
        for program, reason in [
            (static, "statically linked"),
            (self.write("script", f"#!{static}\n"), f"{static}"),
            (self.write("go", tiny_program(GO_NOTE)), "Go program"),
            (self.write("narrow", tiny_32_bit_program()), "32-bit"),
        ]:
            self.assert_fails(run(program), TINY_STATUS, reason, "will trap")
            self.assert_fails(run("--require", program), 125, reason)

    def test_damaged_executables_are_refused_without_a_crash(self):
        image = tiny_program(struct.pack("<3I", 2**32 - 1, 2**32 - 1, 4))
        for size in 4, 63, 100, 180, len(image):
            result = run("--require", self.write("damaged", image[:size]))
            self.assert_fails(result, 125, "cannot serve")

    def test_setuid_counts_only_where_it_changes_the_user(self):
        program = self.write("id", Path("/usr/bin/id").read_bytes())
        program.chmod(0o4755)
        self.assertGreater(forwarded(counted("--require", program).stderr), 0)
        os.chown(program, NOBODY, 0)
        program.chmod(0o4755)
        result = run(program, "-u")
        self.assertEqual(result.stdout, f"{NOBODY}\n")
        self.assertIn("setuid", result.stderr)
        self.assert_fails(run("--require", program), 125, "setuid")

    def test_user_outside_the_group_traps_or_is_told_why(self):
        user = {"command": self.copy_of_memsc(), "user": NOBODY, "group": NOBODY, "cwd": "/"}
        self.assert_fails(run("--require", "echo", extra_groups=[], **user), 125, "group memsc")
        # Interposing sees the calls of cat, which does not use stdio.
        result = counted("cat", input="ran\n", extra_groups=[], **user)
        self.assertEqual((result.stdout, forwarded(result.stderr)), ("ran\n", 0))
        self.assertIn("no permission", result.stderr)

    def test_a_launcher_that_clears_the_environment_fails_if_memsc_is_required(self):
        self.assert_fails(run("--require", "env", "-i", "true"), 125, "cleared LD_PRELOAD")

    def test_without_the_module_programs_trap_unless_it_is_required(self):
        subprocess.run(["memsc-unload"], check=True)
        self.addCleanup(subprocess.run, ["memsc-load"], check=True)
        self.assert_fails(run("--require", "echo"), 125, "not loaded")
        self.assert_fails(run("echo", variables={"MEMSC_REQUIRE": "yes"}), 125, "not loaded")
        result = run("echo", "ran")
        self.assertEqual((result.stdout, result.stderr), ("ran\n", ""))
        self.assertIn("not loaded", counted(STOCK_MUSL).stderr)


class StandingIn(Case):
    def start(self, script, **options):
        """Runs a script with --stats, up to its first line of output."""
        command = [MEMSC, "run", "--stats", "sh", "-c", script]
        process = self.enterContext(subprocess.Popen(command, text=True, **PIPES, **options))
        self.addCleanup(process.kill)
        return process, process.stdout.readline()

    def test_program_takes_over_the_process(self):
        with subprocess.Popen([MEMSC, "run", "sh", "-c", "echo $$"], **PIPES) as process:
            self.assertEqual(int(process.stdout.read()), process.pid)

    def test_stdio_and_status_pass_through(self):
        for options in [], ["--stats"]:
            result = run(*options, "sh", "-c", "cat; echo oops >&2; exit 42", input="text")
            self.assertEqual((result.returncode, result.stdout), (42, "text"))
            self.assertEqual(result.stderr.split("memsc: ")[0], "oops\n")
            self.assertEqual(result.stderr.count(" forwarded ("), len(options))

    def test_death_by_signal_is_repeated_after_the_report(self):
        for number in signal.SIGTERM, signal.SIGKILL, signal.SIGABRT:
            result = counted("sh", "-c", f"echo; kill -{number} $$")
            self.assertEqual(result.returncode, -number)
            self.assertGreater(forwarded(result.stderr), 0)

    def test_signal_masks_dispositions_and_descriptors_are_inherited_exactly(self):
        def prepare():
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
            os.close(0)

        for command in (
            ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"],
            ["sh", "-c", "for n in 0 1 2 3 4 5; do test -e /proc/$$/fd/$n; echo $?; done"],
        ):
            native = subprocess.check_output(command, preexec_fn=prepare, text=True)
            result = run("--stats", *command, preexec_fn=prepare)
            self.assertEqual((result.returncode, result.stdout), (0, native))

    def test_signals_reach_the_program(self):
        for number in signal.SIGTERM, signal.SIGHUP, signal.SIGRTMIN + 1:
            process, _ = self.start(f"trap 'exit 9' {number}; echo; while :; do :; done")
            process.send_signal(number)
            self.assertEqual(process.wait(), 9)

    def test_killing_memsc_kills_the_program(self):
        process, _ = self.start("echo; read line")
        process.kill()
        self.assertEqual(process.stdout.read(), "")

    def test_stop_and_continue_apply_to_both(self):
        process, pid = self.start("echo $$; read line; exit 3", process_group=0)
        process.send_signal(signal.SIGTSTP)
        self.assertEqual(os.waitid(os.P_PID, process.pid, os.WSTOPPED).si_status, signal.SIGTSTP)
        self.assertIn("State:\tT", Path(f"/proc/{int(pid)}/status").read_text())
        process.send_signal(signal.SIGCONT)
        process.communicate("\n")
        self.assertEqual(process.returncode, 3)

    def test_program_that_is_stopped_and_continued_alone_still_ends(self):
        script = "(until grep -q '^State:.T' /proc/$$/status; do :; done; kill -CONT $$) &"
        self.assertEqual(
            run("--stats", "sh", "-c", f"{script} kill -STOP $$; exit 3").returncode, 3
        )

    def test_interrupt_from_the_terminal_is_left_to_the_program(self):
        script = "trap 'exit 9' INT; echo ready; while :; do :; done"
        pid, terminal = pty.fork()
        if not pid:
            os.execv(MEMSC, ["memsc", "run", "--stats", "sh", "-c", script])
        with open(terminal, "r+b", buffering=0) as screen:
            screen.readline()
            screen.write(b"\x03")
            self.assertIn(b"forwarded", screen.readline())
            self.assertEqual(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), 9)

    def test_reader_sees_the_program_close_its_output(self):
        process, _ = self.start("echo; exec >&-; read line")
        self.assertEqual(process.stdout.read(), "")
        self.assertIsNone(process.poll())
        process.communicate("\n")


class Statistics(Case):
    def test_variable_gives_one_report_for_the_whole_tree(self):
        script = f"{GLIBC} && {STATIC_MUSL} && true"
        result = run("--policy=always", "sh", "-c", script, variables={"MEMSC_STATS": "1"})
        self.assert_served(result, probes=2)
        self.assertEqual(result.stderr.count(" forwarded ("), 1)
        self.assertLess(forwarded(result.stderr), 3 * PROBE_CALLS)

    def test_the_commonest_trapped_calls_are_named(self):
        copy = "dd", "if=/dev/zero", "of=/dev/null", "ibs=1", "obs=2", "count=1000", "status=none"
        report = run("--stats", *copy).stderr
        self.assertRegex(report, r"trapped most: read 100\d, write 500, ")
        self.assertNotRegex(counted(*copy).stderr, r"trapped most: .*(read|write) \d{3}")

    def test_child_counts_after_closing_descriptors_and_dropping_root(self):
        probe = self.write("probe", STATIC_MUSL.read_bytes())
        group = grp.getgrnam("memsc").gr_gid
        script = (
            "for n in /proc/$$/fd/*; do n=${n##*/}; ((n > 2)) && exec {n}>&-; done; "
            f"exec setpriv --reuid={NOBODY} --regid={NOBODY} --groups={group} {probe}"
        )
        self.assert_served(counted("bash", "-c", script))

    def test_a_child_cannot_truncate_the_counts(self):
        script = (
            "for file in $(grep ' rw-s ' /proc/$$/maps | grep -o '/[^ ]*'); do "
            f"test -f $file && truncate -s0 $file; done; {GLIBC}"
        )
        self.assert_served(counted("sh", "-c", script))

    def test_counts_are_closed_to_users_who_cannot_be_served_and_then_freed(self):
        script = 'grep -E "^ *0 +${MEMSC_STATS_SHM%% *} " /proc/sysvipc/shm'
        user = {"command": self.copy_of_memsc(), "user": NOBODY, "group": NOBODY, "cwd": "/"}
        group = grp.getgrnam("memsc").gr_gid
        for options, access in ({}, f"660 0:{group}"), (user, f"600 {NOBODY}:{NOBODY}"):
            fields = run("--stats", "sh", "-c", script, **options).stdout.split()
            self.assertEqual(f"{fields[2][-3:]} {fields[7]}:{fields[8]}", access)
            self.assertNotRegex(Path("/proc/sysvipc/shm").read_text(), rf"(?m)^ *0 +{fields[1]} ")
