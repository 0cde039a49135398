# SPDX-License-Identifier: MIT
"""The command line of `memsc domain`."""

import argparse
import os
import re
import socket
import sys
from collections.abc import Callable
from ipaddress import IPv4Address, IPv4Interface
from pathlib import Path
from typing import NoReturn

from . import cards, images
from .cards import Card
from .protocol import Failure
from .settings import Settings

HELP = """\
usage: memsc domain start NAME [OPTION...]
       memsc domain list [--json]
       memsc domain restart NAME
       memsc domain stop NAME

A domain is a virtual machine whose kernel serves the files or the sockets of
programs that 'memsc run --mount' or 'memsc run --net' starts.

  --disk IMAGE       serve the file system in this raw image, not an empty tmpfs
  --type TYPE        its type, such as ext4 (default: found from the image)
  --partition N      use this partition of the image; needs --type
  --read-only        never write to the image
  --net PORT[:TO]    forward this TCP port of 127.0.0.1 to the domain's; repeatable
  --net tap:DEVICE   connect the domain to a tap device instead; needs --address
  --net pci:ADDRESS  or give it this card, bound to vfio-pci; needs --address
  --address IP/BITS  the domain's IPv4 address on the tap device or card
  --gateway IP       its default route there
  --kernel FILE      boot this kernel (default: the running one's file in /boot)
  --memory MIB       the domain's memory (default 512)
  --timeout SECONDS  kill a domain that has not answered for so long (default 10)
  --poll US          poll for so many microseconds before sleeping (default 200)
  --json             list the domains as JSON
  -h, --help         print this

Examples:
  memsc domain start usb --disk stick.img --read-only
  memsc run --mount usb:/mnt -- tar cf stick.tar /mnt
  memsc domain start web --net 8080:80
  memsc domain stop usb
"""


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Failure(f"{message}; see 'memsc domain --help'")


def number(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not re.fullmatch(r"[0-9]{1,9}", text.strip()) or not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"expected {least} to {most}, not {text!r}")
        return int(text)

    return parse


def word(text: str) -> str:
    if not re.fullmatch(r"[\w.-]{1,15}", text.strip(), re.ASCII):
        raise argparse.ArgumentTypeError(f"expected a plain name, not {text!r}")
    return text.strip()


def network(text: str) -> Card | str | tuple[int, int]:
    """A card, the name of a tap device, or two ports."""
    first, colon, second = text.partition(":")
    if first.strip().lower() == "tap":
        return word(second)
    if first.strip().lower() == "pci":
        if not (found := cards.ADDRESS.fullmatch(second.strip().lower())):
            raise argparse.ArgumentTypeError(f"expected pci:0000:03:00.0 or such, not {text!r}")
        return Card((found[1] or "0000:") + found[2])
    port = number(1, 65535)
    return port(first), port(second if colon else first)


def parse(arguments: list[str]) -> argparse.Namespace:
    if {"-h", "--help"} & set(arguments):
        print(HELP, end="", flush=True)
        sys.exit(0)
    parser = Parser(add_help=False)
    actions = parser.add_subparsers(dest="action")
    actions.add_parser("list").add_argument("--json", action="store_true")
    actions.add_parser("restart").add_argument("name", metavar="NAME")
    actions.add_parser("stop").add_argument("name", metavar="NAME")
    add = actions.add_parser("start").add_argument
    add("name", metavar="NAME")
    add("--disk", type=Path)
    add("--type", type=word)
    add("--partition", type=number(1, 128))
    add("--read-only", action="store_true")
    add("--net", type=network, action="append", default=[])
    add("--address", type=IPv4Interface)
    add("--gateway", type=IPv4Address)
    add("--kernel", type=Path)
    add("--memory", type=number(192, 1 << 20), default=512)
    add("--timeout", type=number(1, 86400), default=10)
    add("--poll", type=number(0, 10000), default=200)

    options, unknown = parser.parse_known_args(arguments)
    if unknown:
        parser.error(f"unexpected '{unknown[0]}'")
    if not options.action:
        parser.error("expected start, list, restart or stop")
    return options


def check_disk(options: argparse.Namespace) -> None:
    disk = options.disk
    if not disk:
        if options.type or options.partition or options.read_only:
            raise Failure("--type, --partition and --read-only need --disk")
        return
    if not disk.is_file() and not disk.is_block_device():
        raise Failure(f"{disk} {'is no image or device' if disk.exists() else 'does not exist'}")
    if not os.access(disk, os.R_OK):
        raise Failure(f"you may not read {disk}")
    if options.partition and not options.type:
        raise Failure("--partition needs --type")


def check_network(options: argparse.Namespace, device: Card | str | None) -> None:
    if not device:
        if options.address or options.gateway:
            raise Failure("--address and --gateway need --net tap:DEVICE or pci:ADDRESS")
        return
    if len(options.net) > 1:
        raise Failure("a tap device or a card goes with no other --net")
    if not options.address:
        raise Failure("a tap device or a card needs --address")
    subnet = options.address.network
    if subnet.num_addresses == 1:
        raise Failure(f"--address needs its network's length, as in {options.address.ip}/24")
    if options.gateway and options.gateway not in subnet:
        raise Failure(f"the gateway {options.gateway} is not in the domain's network, {subnet}")
    if isinstance(device, Card):
        device.check(options.memory)
    elif device not in dict(socket.if_nameindex()).values():
        raise Failure(
            f"there is no device {device}; make it with 'ip tuntap add {device} mode tap'"
        )


def settings_of(options: argparse.Namespace, default_kernel: Path | None) -> Settings:
    device = next((each for each in options.net if not isinstance(each, tuple)), None)
    check_network(options, device)
    check_disk(options)
    disk = options.disk and options.disk.absolute()
    file_system = disk and (options.type or images.file_system_type(disk)).lower()
    read_only = options.read_only or file_system in images.READ_ONLY_TYPES
    if disk and not read_only and not os.access(disk, os.W_OK):
        raise Failure(f"you may not write to {disk}; try --read-only")
    return Settings(
        kernel=images.find_kernel(options.kernel.absolute() if options.kernel else default_kernel),
        memory_mib=options.memory,
        timeout=options.timeout,
        poll_us=options.poll,
        disk=disk,
        file_system=file_system,
        partition=options.partition,
        read_only=read_only,
        forwards=[] if device else options.net,
        tap=device if isinstance(device, str) else None,
        card=device if isinstance(device, Card) else None,
        address=options.address,
        gateway=options.gateway,
    )
