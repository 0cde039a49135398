# SPDX-License-Identifier: MIT
"""The command line of scripts/vm, and its verdict on a run."""

import argparse
import contextlib
import os
import re
import resource
import shlex
import signal
import sys
import tempfile
import termios
import time
import tty
from collections.abc import Iterator
from pathlib import Path

from . import initramfs, lockstep, relay
from .boot import has_kvm
from .console import WARNING
from .machine import Hardware, Machine
from .profile import Recording
from .project import ARCHITECTURES, KERNELS, NATIVE, Failure, fetch, install_packages, make

EXIT_TIMEOUT = 124
EXIT_FAILURE = 125
DEFAULT_TIMEOUT = 600
POWER_OFF_SECONDS = 30


def cpu_count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= 255:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number of CPUs from 1 to 255")
    return int(text)


def seconds(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number of seconds")
    return int(text)


def memory_size(text: str) -> str:
    if not re.fullmatch(r"[1-9]\d*[MG]?", text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a size such as 512M or 4G")
    return f"{text}M" if text.isdecimal() else text


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/vm",
        usage="%(prog)s [OPTION...] [-- CMD...]",
        description="Runs CMD, or a shell, as root in a guest that has the module loaded and "
        "sees the host's files read-only.",
        epilog=f"The exit status is CMD's, {EXIT_TIMEOUT} after a timeout, or {EXIT_FAILURE} "
        "if the guest's kernel warns or the guest fails.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--kernel", choices=KERNELS, default="6.12", help="default: %(default)s")
    add("--arch", choices=ARCHITECTURES, default=NATIVE.name, help="default: %(default)s")
    add("--smp", type=cpu_count, default=2, metavar="N", help="CPUs (default: %(default)s)")
    add(
        "--lockstep",
        action="store_true",
        help=f"run up to {lockstep.MAX_CPUS} CPUs in simulated time, for figures that repeat",
    )
    add(
        "--profile",
        type=Path,
        metavar="FILE",
        help="with --lockstep, write each CPU's instructions by function to FILE: those of all "
        "CMD, or those between its 'vm-profile start' and 'vm-profile stop'",
    )
    add("--mem", type=memory_size, default="2G", metavar="M", help="memory (default: %(default)s)")
    add(
        "--timeout",
        type=seconds,
        metavar="S",
        help=f"time limit, boot included; 0 for none (default: {DEFAULT_TIMEOUT}, "
        "or none for a shell on a terminal)",
    )
    add("--numa", action="store_true", help="put the odd CPUs on a NUMA node without memory")
    add("--append", default="", metavar="ARGS", help="more kernel parameters")
    add("--qemu", type=shlex.split, default=[], metavar="ARGS", help="more options for QEMU")
    module = parser.add_mutually_exclusive_group()
    module.add_argument("--no-module", action="store_true", help="neither build nor load memsc.ko")
    module.add_argument("--module-args", default="", metavar="ARGS", help="its parameters")
    add("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)

    options = parser.parse_args()
    if options.kernel not in (kernels := ARCHITECTURES[options.arch].kernels):
        parser.error(f"--arch {options.arch} has only --kernel {', '.join(kernels)}")
    if options.lockstep and options.arch != NATIVE.name:
        parser.error(f"--lockstep has only --arch {NATIVE.name}")
    if options.lockstep and options.smp > lockstep.MAX_CPUS:
        parser.error(f"--lockstep has at most {lockstep.MAX_CPUS} CPUs")
    if options.profile and not options.lockstep:
        parser.error("--profile needs --lockstep")
    if options.command[:1] == ["--"]:
        del options.command[0]
    return options


@contextlib.contextmanager
def raw_terminal() -> Iterator[None]:
    saved = termios.tcgetattr(0)
    tty.setraw(0, termios.TCSANOW)
    try:
        yield
    finally:
        termios.tcsetattr(0, termios.TCSADRAIN, saved)


def terminal_size() -> os.terminal_size:
    size = os.get_terminal_size(0)
    return size if size.lines else os.terminal_size((80, 24))


def complain(evidence: str, message: str) -> None:
    print(f"{evidence}vm: {message}", file=sys.stderr)


def supervise(
    machine: Machine, timeout: int, interactive: bool, recording: Recording | None
) -> int:
    try:
        with raw_terminal() if interactive else contextlib.nullcontext():
            status = relay.run(machine.agent, time.monotonic() + timeout if timeout else None)
    except TimeoutError:
        machine.dump_tasks()
        machine.stop(0)
        complain(machine.console.read(), f"timed out after {timeout} s (see --timeout)")
        return EXIT_TIMEOUT

    if status is not None:
        if recording:
            recording.files = machine.used_files()
        machine.release()
    stopped = machine.stop(POWER_OFF_SECONDS)
    log = machine.console.read()
    if WARNING.search(log):
        complain(log, "the guest's kernel reported a problem, shown above")
    elif status is None:
        complain(log + machine.messages(), "the guest stopped before the command had finished")
    elif not stopped:
        complain(log, "the guest did not power off")
    else:
        return status
    return EXIT_FAILURE


def run(options: argparse.Namespace, recording: Recording | None) -> int:
    interactive = not options.command and os.isatty(0)
    timeout = options.timeout
    if timeout is None:
        timeout = 0 if interactive else DEFAULT_TIMEOUT

    architecture = ARCHITECTURES[options.arch]
    build = architecture.build
    native = architecture is NATIVE
    install_packages(architecture)
    emulated = options.lockstep or not (native and has_kvm())
    hardware = Hardware(
        architecture, options.smp, options.mem, emulated, options.lockstep, recording, options.numa
    )
    int3_driver = build / "vm" / options.kernel / "tcg_int3.ko"
    wrapper = [str(lockstep.PROFILE_WRAPPER)] if recording else []
    job = initramfs.Job(
        command=[*wrapper, *(options.command or ["bash"])],
        architecture=architecture,
        kernel=fetch(f"kernel-{options.kernel}{architecture.suffix}"),
        extra_drivers=[int3_driver] if native and emulated and not options.lockstep else [],
        module=build / "kmod" / options.kernel / "memsc.ko",
        load_module=not options.no_module,
        module_args=options.module_args,
        terminal=terminal_size() if interactive else None,
        has_input=relay.has_input(),
        settle_seconds=lockstep.SETTLE_SECONDS if options.lockstep else 0,
    )
    programs = [job.agent, *([lockstep.PROFILE_SWITCH] if options.lockstep else [])]
    make(architecture, *programs, *job.extra_drivers, *([job.module] if job.load_module else []))

    # virtiofsd holds a descriptor for every file that the guest has cached.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    with Machine() as machine:
        machine.boot(hardware, job.kernel, initramfs.pack(job), options.append, options.qemu)
        return supervise(machine, timeout, interactive, recording)


def run_profiled(options: argparse.Namespace) -> int:
    try:
        output = options.profile.open("w")
    except OSError as error:
        raise Failure(f"cannot write {options.profile}: {error.strerror}") from error
    with output, tempfile.TemporaryDirectory() as scratch:
        recording = Recording(Path(scratch))
        status = run(options, recording)
        if recording.is_complete():
            output.write(recording.report())
        else:
            complain("", "there is no profile, because the guest did not finish")
        return status


def main() -> int:
    options = parse_arguments()
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda caught, _: sys.exit(128 + caught))
    try:
        return run_profiled(options) if options.profile else run(options, None)
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except Failure as failure:
        complain("", str(failure))
        return EXIT_FAILURE
