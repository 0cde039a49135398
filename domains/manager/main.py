# SPDX-License-Identifier: MIT
"""The actions of `memsc domain`."""

import argparse
import json
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any, NoReturn

from . import options, registry
from .protocol import Failure, Request
from .settings import Settings
from .supervisor import Supervisor

EXIT_TROUBLE = 125
STARTED = "started"

BUSY_SECONDS = 3


def checkout_kernel(libexec: Path) -> Path | None:
    """In a checkout, the guests' kernel. The link to the script is not installed."""
    fetch = libexec.parent / "domains/fetch"
    if not fetch.exists():
        return None
    found = subprocess.run([fetch.resolve(), "kernel-6.12"], stdout=subprocess.PIPE, text=True)
    return None if found.returncode else Path(found.stdout.rstrip("\n")) / "vmlinuz"


def detach(keep: int) -> None:
    os.setsid()
    os.chdir("/")
    null = os.open(os.devnull, os.O_RDWR)
    for fd in range(3):
        os.dup2(null, fd)
    for limit in resource.RLIMIT_MEMLOCK, resource.RLIMIT_NOFILE:
        most = resource.getrlimit(limit)[1]
        resource.setrlimit(limit, (most, most))
    os.closerange(3, keep)
    os.closerange(keep + 1, os.sysconf("SC_OPEN_MAX"))


def supervise(name: str, settings: Settings, init: bytes, outcome: int) -> NoReturn:
    """Writes STARTED or an error to the pipe."""
    detach(outcome)
    listener = None
    try:
        listener = registry.claim(name)
        supervisor = Supervisor(settings, init, listener, registry.path_of(name))
        supervisor.boot()
        os.write(outcome, STARTED.encode())
    except (Failure, OSError) as failure:
        if isinstance(failure, BrokenPipeError):  # the command was interrupted
            supervisor.shut_down()
        if listener:
            registry.forget(name)
        os.write(outcome, os.fsencode(str(failure)))
        sys.exit(1)
    os.close(outcome)
    supervisor.run(lambda: registry.forget(name, ".log"))
    sys.exit(0)


def start(arguments: argparse.Namespace) -> None:
    libexec = Path(sys.argv[0]).parent
    registry.path_of(arguments.name)
    settings = options.settings_of(
        arguments, None if arguments.kernel else checkout_kernel(libexec)
    )
    init = (libexec / "memsc-domain-init").read_bytes()
    read_end, write_end = os.pipe()
    if not os.fork():
        supervise(arguments.name, settings, init, write_end)
    os.close(write_end)
    with open(read_end, errors="replace") as pipe:
        if (outcome := pipe.read()) != STARTED:
            raise Failure(outcome or "the domain's supervisor has died")


def command(name: str, request: Request) -> None:
    answer = registry.ask(name, request)
    if answer is None:
        raise Failure(f"there is no domain '{name}'; see 'memsc domain list'")
    if answer.get("error"):
        raise Failure(answer["error"])
    if answer.get("warning"):
        print(f"memsc: {answer['warning']}", file=sys.stderr)


def status_of(name: str) -> dict[str, Any] | None:
    """A supervisor answers nobody while it stops or boots its domain."""
    try:
        return registry.ask(name, Request.STATUS, BUSY_SECONDS)
    except TimeoutError:
        unknown = dict.fromkeys(("failure", "pid", "kvm", "disk"))
        return {"state": "busy", "channels": 0, "net": [], **unknown}


def list_domains(as_json: bool) -> None:
    answers = {name: status_of(name) for name in registry.names()}
    domains = [{"name": name, **status} for name, status in answers.items() if status]
    if as_json:
        print(json.dumps(domains, indent=2))
        return
    rows = [["NAME", "STATE", "PID", "CHANNELS", "NET", "DISK"]]
    for each in domains:
        cells = each["name"], each["state"], each["pid"], str(each["channels"])
        rows += [[str(cell or "-") for cell in (*cells, ",".join(each["net"]), each["disk"])]]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    for each in domains:
        if each["failure"]:
            log = registry.path_of(each["name"], ".log")
            print(f"\n{each['name']} has failed: {each['failure']}; see {log}")


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        arguments = options.parse(sys.argv[2:])
        if arguments.action == "start":
            start(arguments)
        elif arguments.action == "list":
            list_domains(arguments.json)
        else:
            command(arguments.name, Request[arguments.action.upper()])
        sys.stdout.flush()
    except (Failure, OSError) as failure:
        print(f"memsc: {failure}", file=sys.stderr)
        sys.exit(EXIT_TROUBLE)
