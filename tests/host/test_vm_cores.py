# SPDX-License-Identifier: MIT
"""Several dedicated cores, which the usual guest is too small for."""

import shlex

from vm_case import Case

# Three threads write. Then each worker's CPUs and number of writes are printed.
WRITERS = r"""
import os, re, threading
from pathlib import Path

null = os.open("/dev/null", os.O_WRONLY)
written = threading.Barrier(4)

def write():
    for _ in range(100):
        os.write(null, b"x")
    written.wait()
    threading.Event().wait()

for _ in range(3):
    threading.Thread(target=write, daemon=True).start()
written.wait()
for task in Path("/proc/self/task").iterdir():
    if (task / "comm").read_text().startswith("memsc-wrk"):
        writes = re.search(r"syscw: (\d+)", (task / "io").read_text())[1]
        print(*os.sched_getaffinity(int(task.name)), writes)
"""


class Cores(Case):
    def test_each_threads_calls_run_on_a_dedicated_core_of_their_own(self):
        script = f"taskset 1 memsc run --policy always -- python3 -c {shlex.quote(WRITERS)}"
        writes = {"1": 0, "2": 0, "3": 0}
        for line in self.output("--smp=4", "--module-args=cpus=1-3", script=script):
            cpu, count = line.split()
            writes[cpu] += int(count)
        self.assertEqual(writes, {"1": 100, "2": 100, "3": 100})
