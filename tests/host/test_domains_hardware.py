# SPDX-License-Identifier: MIT
"""Domains with KVM, cards and block devices. A guest is their host, since it can have all those."""

import os
import subprocess

from vm_case import Case

# An IOMMU, and three cards on a hub that leads nowhere else. The last one needs firmware.
CARDS = "-machine kernel-irqchip=split -device intel-iommu,intremap=on" + "".join(
    f" -netdev hubport,id=n{slot},hubid=0 -device {model},netdev=n{slot},addr={slot},romfile="
    for slot, model in ((7, "virtio-net-pci"), (8, "e1000e"), (9, "i82551"))
)
# Puts the kernel where Debian does, and memsc outside its checkout, for an ordinary user.
INSTALL = """
    mkdir /tmp/upper /tmp/work /tmp/memsc
    mount -t overlay -o lowerdir=/usr/lib,upperdir=/tmp/upper,workdir=/tmp/work overlay /usr/lib
    mkdir -p /lib/modules; mount --bind "$kernel/lib/modules" /lib/modules
    mount -t tmpfs tmpfs /boot; cp "$kernel/vmlinuz" "/boot/vmlinuz-$(uname -r)"
    cd "$MEMSC_BUILD"
    cp --parents bin/memsc lib/libmemsc-domain.so libexec/memsc-domain* /tmp/memsc
    cd /tmp
    memsc() { setpriv --reuid=65534 --regid=65534 --clear-groups /tmp/memsc/bin/memsc "$@"; }
    refused() { ! memsc domain start refused "$@" 2>&1; }
    modprobe -q kvm-amd || modprobe kvm-intel; chmod 666 /dev/kvm
"""
DISKS = """
    modprobe loop; mkfs.ext2 -q -E root_owner=65534:65534 disk 16M >/dev/null
    loop=$(losetup --find --show disk); chown 65534 disk "$loop"; mount "$loop" /mnt
    refused --disk disk; refused --disk "$loop"; umount /mnt

    memsc domain start a --disk "$loop" --type ext2 --net 8080 --timeout 100
    memsc domain list --json | grep kvm
    mount "$loop" /mnt 2>/dev/null || echo claimed
    memsc run --mount a:/mnt -- cp /bin/bash /mnt
    memsc run --net a -- python3 -IS -c "$serve" & server=$!
    until bash -c 'grep . </dev/tcp/127.0.0.1/8080' 2>/dev/null; do kill -0 $server; done
    memsc domain stop a
    mount "$loop" /mnt; cmp /bin/bash /mnt/bash
"""
SERVE = """
import socket
server = socket.create_server(("", 8080))
connection, (peer, _) = server.accept()
connection.sendall(f"from {peer}".encode())
"""
TAKE_CARDS = """
    modprobe -a virtio_net vfio-pci
    ip address add 192.0.2.1/24 dev eth0; ip link set eth0 up
    take() {
        echo vfio-pci >"/sys/bus/pci/devices/0000:$1/driver_override"
        echo "0000:$1" >/sys/bus/pci/drivers_probe
    }
    connect() {
        python3 -IS -c "$serve" & until ss -Hltn | grep -q .; do kill -0 $!; done
        memsc run --net a -- bash -c 'grep . </dev/tcp/192.0.2.1/8080'; wait $!
    }
    set -- --address 192.0.2.2/24 --memory 192 --timeout 100
"""
CARD = """
    refused --net pci:00:0a.0 "$@"; refused --net pci:00:00.0 "$@"; refused --net pci:00:07.0 "$@"
    take 00:08.0; refused --net pci:00:08.0 "$@"
    chown 65534 /dev/vfio/[0-9]*; refused --net pci:00:08.0 "$@"
    prlimit --pid $$ --memlock=0:$((456 << 20))
    memsc domain start a --net PCI:0000:00:08.0 "$@"; connect
    memsc domain stop a

    take 00:09.0; chown 65534 /dev/vfio/[0-9]*; refused --net pci:00:09.0 "$@"
    # The emulated card runs no microcode, and the driver checks only its length.
    mkdir -p /lib/firmware/e100
    head -c 539 /dev/zero | xz -C crc32 >/lib/firmware/e100/d102e_ucode.bin.xz
    memsc domain start a --net pci:00:09.0 "$@"
    memsc domain restart a; connect
"""


class Hardware(Case):
    time_limit = 600

    def assert_prints(self, script, expected, *options):
        kernel = subprocess.check_output(["scripts/fetch", "kernel-6.12-generic"], text=True)
        script = f"kernel='{kernel.rstrip()}' serve='{SERVE}'{INSTALL}{script}"
        seconds = 570 * int(os.environ.get("MEMSC_TEST_SLOWDOWN", "1"))
        guest = "--no-module", "--kernel=6.12-generic", f"--timeout={seconds}", *options
        lines = self.output(*guest, script=script)
        self.assertEqual(len(lines), len(expected), lines)
        for line, part in zip(lines, expected, strict=True):
            self.assertIn(part, line)

    def test_the_installed_kernel_serves_with_kvm_and_shares_no_disk_with_the_host(self):
        expected = (
            "is in use as /dev/loop0",
            "is mounted",
            '"kvm": true',
            "claimed",
            "from 10.0.2.2",
        )
        self.assert_prints(DISKS, expected)

    def test_a_card_is_passed_through_or_the_obstacle_is_named(self):
        expected = (
            "there is no PCI device 0000:00:0a.0",
            "is not a network card",
            "is bound to virtio-pci",
            "you may not use /dev/vfio/",
            "locks 456 MiB of memory, and your limit is 8 MiB",
            "from 192.0.2.2",
            "may lack its firmware",
            "from 192.0.2.2",
        )
        self.assert_prints(
            TAKE_CARDS + CARD, expected, "--append=intel_iommu=on", f"--qemu={CARDS}"
        )
