# SPDX-License-Identifier: MIT
"""perf and bpftrace, which must see forwarded calls and bounces under the posting thread's id."""

import os
import re
from pathlib import Path

from harness import PREPARED, Case

TRACERS = (PREPARED / "tracers/usr").resolve()
MANUAL = (Path(__file__).parents[2] / "docs/meters.md").read_text()
DENY = Path("/sys/module/memsc/parameters/deny")
READ, WRITE = 0, 1
BLOCKS = 100
SIZE = 77

LOAD = f"""echo $$ >tid
exec memsc run --policy always -- dd if=/dev/zero of=/dev/null bs={SIZE} count={BLOCKS} status=none
"""
PROBES = r"""
tracepoint:memsc:memsc_call {
    printf("memsc_call: tid=%d nr=%d result=%ld\n", args->tid, args->nr, args->result);
}
tracepoint:memsc:memsc_bounce { printf("memsc_bounce: tid=%d nr=%d\n", args->tid, args->nr); }
"""

os.environ["PATH"] += f":{TRACERS}/bin"
os.environ["LD_LIBRARY_PATH"] += f":{TRACERS}/lib/x86_64-linux-gnu"


class Tracers(Case):
    """dd's reads are forwarded, and its writes bounce."""

    def setUp(self):
        os.chdir(self.scratch())
        Path("load").write_text(LOAD)
        DENY.write_text("write\n")
        self.addCleanup(DENY.write_text, "\n")

    def assert_shows_dd(self, trace, after_bounce=""):
        tid = int(Path("tid").read_text())
        reads = re.findall(rf"memsc_call: tid=(\d+) nr={READ} .*result={SIZE}\n", trace)
        self.assertEqual(reads, [str(tid)] * BLOCKS)
        self.assertIn(f"memsc_bounce: tid={tid} nr={WRITE}{after_bounce}\n", trace)

    def test_perf(self):
        events = "--event=memsc:memsc_call,memsc:memsc_bounce"
        self.output("perf", "record", "-a", "--no-buildid", "-o", "data", events, "sh", "load")
        self.assert_shows_dd(self.output("perf", "script", "-i", "data"), " reason=call")

    def test_bpftrace(self):
        self.assert_shows_dd(self.output("bpftrace", "-e", PROBES, "-c", "/bin/sh load"))

    def test_the_manuals_recipe_gives_a_workers_samples_to_the_posting_thread(self):
        recipe = MANUAL.split("## Samples")[1].split("```")[1].removeprefix("sh")
        Path("load").write_text(LOAD.replace(f"bs={SIZE}", "bs=1M"))
        script = recipe.replace("sudo ", "").replace("sleep 1", "sh load").replace("| head", "")
        lines = [line.split() for line in self.output("sh", "-ec", script).splitlines()]
        readers = {
            tid
            for _, tid, function in lines
            if re.search("read_zero|clear_user|rep_stos", function)
        }
        self.assertIn(Path("tid").read_text().strip(), readers)
        self.assertEqual(len(readers), 1)
