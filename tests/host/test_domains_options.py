# SPDX-License-Identifier: MIT
"""The options of `memsc domain start`, each of which needs a boot of its own."""

import errno
import hashlib
import os
import shutil
import signal
import socket
import struct
import subprocess
import sys
import unittest.mock

from command import BUILD, MEMSC, NOBODY, memsc

from domains import LIBCS, PROGRAMS, Case, free_port, until

# Runs in a network namespace of its own, so the tap device reaches nothing else.
TAP = """
    ip tuntap add tap0 mode tap; ip address add 192.0.2.1/24 dev tap0; ip link set tap0 up
    trap '"$0" domain stop tap' EXIT
    "$0" domain start tap --net tap:tap0 --address 192.0.2.2/24 --gateway 192.0.2.1
    "$1" -c "$2" "$0" "$1"
"""
CONNECT = """
import socket, subprocess, sys
server = socket.create_server(("192.0.2.1", 80))
client = "import socket; socket.create_connection(('192.0.2.1', 80))"
subprocess.run([sys.argv[1], "run", "--net", "tap", sys.argv[2], "-c", client], check=True)
print(server.accept()[1][0])
"""
PAGE_TABLES = b"""{"execute": "qmp_capabilities"}
{"execute": "human-monitor-command", "arguments": {"command-line": "info tlb"}}"""


class Options(Case):
    def image_with_a_file(self, name):
        tree = self.directory / f"{name}.tree"
        tree.mkdir()
        (tree / "file").write_text("from the host\n")
        return self.make_image(name, "16M", "-d", tree)

    def test_a_read_only_image_never_changes_even_if_its_journal_needs_replaying(self):
        image = self.image_with_a_file("fixed.img")
        self.output(["debugfs", "-w", "-R", "feature needs_recovery", image])
        before = hashlib.sha256(image.read_bytes()).digest()
        self.start("fixed", "--disk", image, "--read-only")
        evaluate = self.evaluator("fixed")
        self.assertEqual(evaluate("open('file').read().strip()"), "from the host")
        self.assertEqual(evaluate("open('file', 'w')"), f"errno {errno.EROFS}")
        memsc("domain", "stop", "fixed")
        self.assertEqual(hashlib.sha256(image.read_bytes()).digest(), before)

    def test_a_partition_is_mounted(self):
        content = self.image_with_a_file("part.img").read_bytes()
        table = bytes(446) + struct.pack("<4xB3xII48x", 0x83, 2048, len(content) // 512)
        disk = self.directory / "whole.img"
        disk.write_bytes((table + b"\x55\xaa").ljust(1 << 20, b"\0") + content)
        self.assertIn("has partitions", memsc("domain", "start", "part", "--disk", disk).stderr)
        self.start("part", "--disk", disk, "--partition", "1", "--type", " EXT4")
        self.assertEqual(self.output(self.inside("part", "cat", "file")), "from the host\n")

    def test_a_damaged_image_is_named_as_the_cause(self):
        image = self.directory / "damaged.img"
        image.write_bytes((bytes(1080) + b"\x53\xef").ljust(1 << 20, b"\xff"))
        result = memsc("domain", "start", "damaged", "--disk", image)
        self.assertEqual(result.returncode, 125)
        self.assertIn("did not start: the disk is damaged, or is not ext4", result.stderr)
        self.assertNotIn("damaged", memsc("domain", "list").stdout)

    def test_what_the_boot_cannot_have_is_named(self):
        image, other = self.make_image("used.img", "16M"), self.make_image("other.img", "16M")
        self.start("user", "--disk", image, "--net", port := str(free_port()))
        for options, message in (
            (["--disk", image], "another domain or program is using the disk"),
            (["--net", port], f"127.0.0.1:{port} is in use"),
            (["--disk", other, "--type", "nofs"], "has no file system of the type nofs"),
            (["--disk", other, "--type", "ext4", "--partition", "3"], "has no such partition"),
        ):
            self.assertIn(message, memsc("domain", "start", "refused", *options).stderr)

    def test_an_interrupted_start_leaves_no_domain_and_a_clean_disk(self):
        image, name = self.make_image("interrupted.img", "16M"), self.directory / "domains/halted"
        command = [MEMSC, "domain", "start", name.name, "--disk", image]
        start = self.background(command, stderr=subprocess.PIPE)
        until(name.exists)
        start.send_signal(signal.SIGINT)
        self.assertEqual(start.communicate(), ("", ""))
        until(lambda: not name.exists())
        self.assertNotIn("needs_recovery", self.output(["dumpe2fs", "-h", image]))

    def test_the_shared_memory_is_mapped_cached(self):
        """Only the page tables show it, since an emulator has no caches."""
        qemu, path = self.directory / "qemu-system-x86_64", self.directory / "monitor"
        monitor = f"-qmp unix:{path},server=on,wait=off"
        qemu.write_text(f'#!/bin/sh\nexec {shutil.which(qemu.name)} {monitor} "$@"\n')
        qemu.chmod(0o755)
        with unittest.mock.patch.dict(os.environ, PATH=f"{self.directory}:{os.environ['PATH']}"):
            self.start("cached")
        with socket.socket(socket.AF_UNIX) as connection, connection.makefile() as replies:
            connection.connect(str(path))
            connection.sendall(PAGE_TABLES)
            pages = next(line for line in replies if line.startswith('{"return": "'))
        # C and T would be the bits that turn the cache off.
        self.assertRegex(pages[pages.index("0000200000000000:") :][:44], r" \S{5}--UW$")

    def test_an_older_kernel_serves_with_interrupts_alone_and_little_memory(self):
        kernel = subprocess.check_output(["scripts/fetch", "kernel-6.1"], text=True).rstrip("\n")
        options = "--kernel", f"{kernel}/vmlinuz", "--poll", "0", "--memory", "192"
        self.start("old", "--disk", self.make_image(), *options)
        for program in "domain_files", "domain_sockets":
            self.assert_same_as_local("old", PROGRAMS / LIBCS[0] / program, "all", net=True)

    def test_a_tap_device_carries_the_domains_packets(self):
        namespace = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
        output = self.output([*namespace, "sh", "-ec", TAP, MEMSC, sys.executable, CONNECT])
        self.assertEqual(output, "192.0.2.2\n")

    def test_a_domain_needs_no_root_and_serves_only_its_user(self):
        """This case itself needs root, to be two users."""
        home = self.directory / "home"
        for part in (
            "bin/memsc",
            "lib/libmemsc-domain.so",
            "libexec/memsc-domain",
            "libexec/memsc-domain-init",
        ):
            (home / part).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(BUILD / part, home / part)
        kernel = subprocess.check_output(["scripts/fetch", "kernel-6.12"], text=True).rstrip("\n")
        shutil.copy(f"{kernel}/vmlinuz", home)
        shutil.copytree(f"{kernel}/lib/modules", home / "lib/modules", symlinks=True)
        image = shutil.move(self.image_with_a_file("nobody.img"), home)
        self.output(["debugfs", "-w", "-R", "set_inode_field file mode 0100600", image])
        os.chown(home, NOBODY, NOBODY)

        user = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        user += ["env", f"MEMSC_DOMAIN_DIR={home}/domains"]
        command = home / "bin/memsc"
        options = "--kernel", home / "vmlinuz", "--disk", image, "--read-only"
        self.output([*user, command, "domain", "start", "own", *options])
        self.addCleanup(self.output, [*user, command, "domain", "stop", "own"])
        read = [command, "run", "--mount", f"own:{self.mount}", "sh", "-c", "cat file 2>&1 || ls"]
        self.assertEqual(
            self.output([*user, *read]), "cat: file: Permission denied\nfile\nlost+found\n"
        )
        self.assertEqual(self.output([*user, "unshare", "-r", *read]), "from the host\n")

        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as stranger:
            stranger.connect(str(home / "domains/own"))
            self.assertEqual(stranger.recv(1), b"")
