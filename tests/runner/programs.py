# SPDX-License-Identifier: MIT
"""Finds the test programs, and knows how each is built and started."""

import os
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
RUNNER = ROOT / "tests/runner"
ABSOLUTE_BUILD = (ROOT / os.environ.get("MEMSC_BUILD", "build")).resolve()
# Dependency files name their targets as the user's own make spells them.
BUILD = ABSOLUTE_BUILD.relative_to(ROOT) if ABSOLUTE_BUILD.is_relative_to(ROOT) else ABSOLUTE_BUILD

PATTERNS = (
    "host/test_*.py",
    "kmod/*.c",
    "confine/*.c",
    "api/*.c",
    "api/*.cc",
    "prog/*.c",
    "prog/test_*.py",
    "libc/*.c",
    "cli/test_*.py",
    "fuzz/test_*.py",
    "debug/*.c",
    "debug/test_*.py",
)
# These test what arm64 lacks: the rewriting of glibc, M:N threads, and the debug kernel.
X86_ONLY = {
    "host",
    "debug",
    "libc/runqueues",
    "libc/threads",
    "cli/test_threads",
    "cli/test_require",
    "cli/test_rewriting",
}
X86_ONLY |= {"cli/test_bench", "cli/test_bench_redis", "cli/test_bench_servers", "cli/test_demo"}
X86_ONLY |= {"cli/test_containers", "cli/test_glibcs"}
# These are slow, and mostly about user space, so one kernel does for CI.
ONE_KERNEL = {"cli", "api/exits", "api/rings", "api/serial_exits", "api/trapping"}
# What a suite's tests may use, beside their own binaries.
SUITE_TARGETS = {
    "host": ["all", "domain-test-programs", "module-6.1", "module-6.12", "module-latest"],
    "confine": ["all", "{build}/busybox/busybox"],
    # The soak test is too long to run, and is built so that it does not rot.
    "fuzz": ["{build}/tests/fuzz/fuzz", "{build}/tests/soak/soak"],
    "prog": ["all", "test-refused-programs"],
    "debug": ["{build}/tests/prog/runs"],
    "libc": ["test-helpers"],
    "cli": ["all", "test-helpers", "bench-workloads"],
}
# CI has no time for these. Each comes with what else it needs.
SLOW = {
    "host/test_vm_options": [],
    "host/test_three_cpus": ["{build}/tests/host/placement", "{build}/tests/host/tickless"],
    "host/test_api_costs": ["lockstep-qemu", "{build}/tests/host/api_costs"],
    "host/test_bench_simulated": [],
    "host/test_domains_failures": [],
    "host/test_domains_hardware": [],
    "host/test_domains_options": [],
    "host/test_domains_programs": ["{build}/busybox/busybox"],
    "host/test_meter_split": ["lockstep-qemu", "test-helpers"],
    "host/test_sends_auto": ["lockstep-qemu", "test-helpers"],
    "host/test_thread_costs": ["lockstep-qemu", "test-helpers"],
    "host/test_vm_lockstep": ["lockstep-qemu"],
    "cli/test_bench_servers": ["bench-programs"],
    "cli/test_containers": ["test-container-files"],
    "cli/test_glibcs": ["test-glibc-probes"],
    "cli/test_require": [],
    "cli/test_servers_further": [],
}


@dataclass(frozen=True)
class Program:
    source: Path
    arch: str = "x86-64"

    @property
    def _build(self) -> Path:
        return BUILD / "arm64" if self.arch == "arm64" else BUILD

    def make_variables(self) -> list[str]:
        return [f"BUILD={self._build}", *(["ARCH=arm64"] if self.arch == "arm64" else [])]

    @property
    def suite(self) -> str:
        return self.source.parent.name

    @property
    def name(self) -> str:
        return f"{self.suite}/{self.source.stem}"

    @property
    def _binary(self) -> Path | None:
        return None if self.source.suffix == ".py" else self._build / "tests" / self.name

    def targets(self) -> list[str]:
        needed = SUITE_TARGETS.get(self.suite, []) + SLOW.get(self.name, [])
        needed = [target.format(build=self._build) for target in needed]
        return needed + ([str(self._binary)] if self._binary else [])

    def command(self) -> list[str]:
        if self._binary:
            return [str(ROOT / self._binary)]
        return ["/usr/bin/python3", "-B", str(RUNNER / "unittest_tap.py"), str(self.source)]

    def runs_on(self, kernel: str) -> bool:
        if self.suite == "prog":
            return (kernel.removesuffix("-generic") == "6.1") == (
                self.name == "prog/test_old_kernel"
            )
        if self.name in ("kmod/smb", "kmod/rpc_pipes"):
            return kernel != "debug"  # which has no SMB or NFS client
        return self.suite != "debug" or kernel == "debug"

    def is_routine_on(self, kernel: str) -> bool:
        return kernel != "6.1" or not ONE_KERNEL & {self.suite, self.name}

    def is_named(self, name: str) -> bool:
        stems = (self.source.stem, self.source.stem.removeprefix("test_"), self.source.name)
        names = {self.suite, *stems, *(f"{self.suite}/{stem}" for stem in stems)}
        return name.removeprefix("tests/").rstrip("/") in names


def find_programs(arch: str) -> list[Program]:
    found = [
        Program(path, arch) for glob in PATTERNS for path in sorted(ROOT.glob(f"tests/{glob}"))
    ]
    return [each for each in found if arch != "arm64" or not X86_ONLY & {each.suite, each.name}]
