# SPDX-License-Identifier: MIT
"""The life of the Debian packages on one system. The cases run in order."""

import json
import os
import re
import unittest

from system import System

NAMES = "memsc-dkms libmemsc1 libmemsc-dev memsc-musl memsc-tools memsc-domains"
COPY = "dd if=/dev/zero of=/dev/null count=1000"
READER = r"""
#include <fcntl.h>
#include <unistd.h>

int main(void)
{
	int zero = open("/dev/zero", O_RDONLY);
	char byte;

	for (int i = 0; i < 1000; i++)
		if (read(zero, &byte, 1) != 1)
			return 1;
}
"""
SETTINGS = "[Service]\nEnvironment=MEMSC_POLICY=always\nTimeoutStartSec=infinity"
DROP_INS = "/etc/systemd/system/redis-server.service.d"
PRELOAD = "/usr/lib/memsc/lib/libmemsc-preload.so"
# It needs a device that no device policy allows by default.
PLAIN_UNIT = """
[Service]
Type=oneshot
Environment=LD_PRELOAD=libm.so.6 MEMSC_REQUIRE=1
EnvironmentFile=-/tmp/plain.env
ExecStart=sh -c '{ printenv LD_PRELOAD; readlink /proc/self/ns/mnt; } >/tmp/seen 3</dev/kmsg'
"""


def setUpModule():
    global system
    system = System(os.environ["DEBIAN_ROOT"])
    system.check("useradd member && useradd outsider")


def forwarded(report):
    return int(re.search(r"(\d+) forwarded", report)[1])


class Packages(unittest.TestCase):
    time_limit = 3000

    def test_1_installing_builds_and_signs_the_module(self):
        system.check("dpkg --skip-same-version --install /root/packages/*.deb")
        release = re.escape(os.uname().release)
        self.assertRegex(system.check("dkms status"), rf"memsc/.*{release}.*installed")
        for module in "memsc", "memsc_prog":
            self.assertIn("DKMS", system.check(f"modinfo --field signer {module}"))
        self.assertIn("modprobe memsc", system.run("memsc doctor").stdout)

    def test_2_the_device_belongs_to_the_group(self):
        # As on a running system, where udev reads the rule before the group is made.
        system.check("""
            groupdel memsc && udevadm control --reload && udevadm trigger --settle /dev/null
            touch /etc/dkms/no-autoinstall
            /var/lib/dpkg/info/memsc-dkms.postinst configure
            rm /etc/dkms/no-autoinstall""")
        system.check("modprobe memsc && udevadm wait /dev/memsc && adduser member memsc")
        self.assertEqual(system.check("stat -c '%a %U %G' /dev/memsc"), "660 root memsc\n")
        system.check("memsc doctor dd", "member")
        refusal = system.run("memsc doctor", "outsider")
        self.assertEqual(refusal.returncode, 1)
        self.assertIn("adduser outsider memsc", refusal.stdout)

    def test_3_a_member_forwards_calls_in_each_way(self):
        report = system.check(f"memsc run --require --policy always --stats -- {COPY}", "member")
        self.assertGreaterEqual(forwarded(report), 2000)

        system.path("/tmp/reader.c").write_text(READER)
        script = "memsc-gcc reader.c -o reader && MEMSC_POLICY=always MEMSC_STATS=1 ./reader"
        self.assertGreaterEqual(forwarded(system.check(script, "member")), 1000)

        script = """
            cc -D_GNU_SOURCE /usr/share/doc/libmemsc-dev/examples/copy.c -o copy \\
                $(pkg-config --cflags --libs memsc)
            MEMSC_BACKEND=kmod ./copy reader.c copied && cmp reader.c copied"""
        system.check(script, "member")
        system.check("ls /usr/include/memsc_typed.h /usr/lib/*/cmake/memsc/memsc-config.cmake")

    def test_3_a_packaged_program_runs_in_the_kernel_or_says_why_not(self):
        system.check("""
            examples=/usr/share/doc/libmemsc-dev/examples/prog
            cc -D_GNU_SOURCE $examples/walk.c $examples/walk.prog.c -o /tmp/walk \\
                $(pkg-config --cflags --libs memsc)""")
        loading = system.run("memsc prog load /usr/lib/memsc/programs/walk.bpf.o")
        output = system.check("/tmp/walk /usr/lib/memsc/programs 1 2>&1", "member")
        self.assertIn("/usr/lib/memsc/programs/kv.bpf.o", output)
        if os.uname().release.startswith("6.1."):
            self.assertIn("too old for programs", loading.stdout)
            self.assertIn("running in user space", output)
        else:
            self.assertNotIn("running in user space", output, loading.stdout)
            system.check("memsc prog unload walk")

    def test_4_an_upgrade_of_glibc_brings_a_new_plan(self):
        system.check("rm /var/lib/memsc/*.plan")
        system.check("dpkg-trigger --by-package libc6 --no-await /lib/x86_64-linux-gnu/libc.so.6")
        system.check("dpkg --triggers-only --pending && ls /usr/lib/memsc/lib/memsc/*.plan")

    def test_5_a_plain_unit_keeps_its_devices_mounts_and_libraries(self):
        name = r"pla\x2din.service"
        system.path(f"/run/systemd/system/{name}").write_text(PLAIN_UNIT)
        system.check(f"""
            cd /run/systemd/system && mkdir '{name}.d'
            ln -s /usr/share/memsc/service.conf '{name}.d/memsc.conf'
            systemctl daemon-reload""")
        start = f"systemctl start '{name}' && cat /tmp/seen"
        host = system.check("readlink /proc/1/ns/mnt")
        self.assertEqual(system.check(start), f"libm.so.6:{PRELOAD}\n{host}")

        own = "/usr/$LIB/librt.so.1 libdl.so.2"
        system.path("/tmp/plain.env").write_text(f"LD_PRELOAD='{own}'\n")
        self.assertEqual(system.check(start), f"{own}:{PRELOAD}\n{host}")
        self.assertEqual(system.check("find /run/memsc -name '*.env'"), "")

    def test_5_redis_forwards_and_defers_inside_its_sandbox(self):
        system.check(f"""
            modprobe --remove memsc_prog memsc
            mkdir {DROP_INS} && ln -s /usr/share/memsc/service.conf {DROP_INS}/memsc.conf
            ln -s /usr/share/memsc/private-devices.conf {DROP_INS}/memsc-devices.conf
            echo '{SETTINGS}' >{DROP_INS}/test.conf
            systemctl daemon-reload
            systemctl start redis-server || {{ journalctl -u redis-server; exit 1; }}""")
        self.addCleanup(system.check, "systemctl stop redis-server")
        unit = system.check("systemctl show redis-server")
        for setting in "PrivateDevices", "PrivateUsers", "MemoryDenyWriteExecute":
            self.assertIn(f"\n{setting}=yes\n", unit)
        pid = re.search(r"(?m)^MainPID=(\d+)", unit)[1]
        self.assertIn("Seccomp:\t2", system.check(f"cat /proc/{pid}/status"))

        self.assertEqual(system.check("redis-cli -r 500 incr visits").split()[-1], "500")
        self.assertEqual(system.check("redis-cli save"), "OK\n")
        system.check(f"memsc doctor {pid}")
        (process,) = json.loads(system.check(f"memsc stat --json --count 1 {pid}"))["processes"]
        self.assertGreaterEqual(process["total"]["forwarded"], 1000)

        pid = system.check(f"""
            sed -i s/MEMSC_POLICY=always/MEMSC_SENDS=defer/ {DROP_INS}/test.conf
            systemctl daemon-reload && systemctl restart redis-server
            systemctl show --value --property MainPID redis-server""").strip()
        self.assertEqual(system.check("redis-cli -r 500 get visits").split(), ["500"] * 500)
        (process,) = json.loads(system.check(f"memsc stat --json --count 1 {pid}"))["processes"]
        self.assertGreaterEqual(process["total"]["deferred"], 250)

    def test_6_a_kernel_that_does_not_trust_the_key_is_explained(self):
        system.check("modprobe --remove memsc_prog memsc")
        system.check("echo 1 >/sys/module/module/parameters/sig_enforce")
        self.assertIn("Key was rejected by service", system.run("modprobe memsc").stdout)
        self.assertIn("mokutil --import /var/lib/dkms/mok.pub", system.run("memsc doctor").stdout)
        system.check("test -s /var/lib/dkms/mok.pub")

    def test_7_redis_still_starts_without_the_module(self):
        system.check("systemctl start redis-server")
        self.assertEqual(system.check("redis-cli get visits"), "500\n")
        system.check(f"systemctl stop redis-server && rm -r {DROP_INS}")

    def test_8_purging_leaves_no_file(self):
        system.check(f"dpkg --purge {NAMES}")
        self.assertEqual(system.check("find /etc /usr /var -name '*memsc*'"), "")
