# SPDX-License-Identifier: MIT
"""Redis's own test suite, with the servers deferring every send that they can.

Each unit is a case: unit/type/set is test_unit_type_set, in Network or else in Others. A test may
fail only if it also fails natively.
"""

import re
import shutil

from harness import NATIVE, PREPARED, USR, Case, note

SUITE = (PREPARED / "redis-tests").resolve()
TCL = [
    "env",
    f"LD_LIBRARY_PATH={USR}/lib/x86_64-linux-gnu:{SUITE}/usr/lib/x86_64-linux-gnu",
    f"TCL_LIBRARY={SUITE}/usr/share/tcltk/tcl8.6",
    f"{SUITE}/usr/bin/tclsh8.6",
]
# The suite's clients send directly, so what is counted as deferred is the servers'.
CLIENTS = ["memsc", "run", "--sends", "direct", "--stats", "--"]
SERVERS = ["memsc", "run", "--sends", "defer", "--"]
NETWORK_UNITS = {
    *("unit/auth", "unit/limits", "unit/multi", "unit/networking", "unit/obuf-limits"),
    *("unit/protocol", "unit/pubsub", "unit/quit", "unit/tracking", "unit/type/incr", "unit/wait"),
    *("integration/replication-2", "integration/shutdown"),
}
# The second has tests only for a client with Tcl's TLS package.
UNITS_WITHOUT_TESTS = {"unit/printver", "unit/tls"}


class Unit(Case):
    def outcome(self, unit, clients, servers):
        """How many tests ran, the names of those that failed, and all output."""
        top = self.scratch()
        shutil.copytree(SUITE / "tests", top / "tests")
        (top / "src").mkdir()
        for tool in "benchmark", "check-aof", "check-rdb", "cli":
            (top / f"src/redis-{tool}").symlink_to(USR / f"bin/redis-{tool}")
        (top / "src/redis-server").write_text(
            f'#!/bin/sh\nexec {" ".join(servers)} redis-server "$@"\n'
        )
        (top / "src/redis-server").chmod(0o755)
        options = ["--single", unit, "--clients", "1", "--durable", "--no-latency"]
        # Five tests of the allocator, with millions of keys, outlast the time limit without KVM.
        options += ["--tags", "-defrag"]
        command = ["env", "TERM=dumb", *TCL, "tests/test_helper.tcl", *options]
        _, text = self.launch(clients, command, top, forwarded=0)
        # A unit that times out or throws also reaches "The End".
        self.assertIn("[1/1 done]", text, text[-8000:])
        results = re.findall(r"(?m)^\[(ok|err)\]: (.*)", text.partition("The End")[0])
        return len(results), {name for verdict, name in results if verdict == "err"}, text

    def compare(self, unit):
        count, failed, text = self.outcome(unit, CLIENTS, SERVERS)
        self.assertGreater(count, 0, text[-8000:])
        deferred = sum(map(int, re.findall(r"memsc: +(\d+) deferred", text)))
        note(f"{unit}: {count} tests, of which {len(failed)} fail; {deferred} deferred")
        if failed:
            native_count, native_failed, _ = self.outcome(unit, NATIVE, NATIVE)
            note(f"{unit}: {len(native_failed)} fail natively")
            self.assertEqual(failed - native_failed, set(), text[-8000:])
            self.assertEqual(count, native_count, text[-8000:])
        self.assertGreater(deferred, 0, "no send was deferred")


class Network(Unit):
    """The units about connections, buffers and replication, which make test-programs runs."""


class Others(Unit):
    """The rest, which take an hour and a half without KVM."""


def add_cases():
    helper = (SUITE / "tests/test_helper.tcl").read_text()
    units = re.search(r"set ::all_tests \{(.*?)\}", helper, re.S)[1].split()
    assert NETWORK_UNITS.issubset(units)
    for unit in set(units) - UNITS_WITHOUT_TESTS:
        setattr(
            Network if unit in NETWORK_UNITS else Others,
            "test_" + re.sub(r"\W", "_", unit),
            lambda self, unit=unit: self.compare(unit),
        )


add_cases()
