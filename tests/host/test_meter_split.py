# SPDX-License-Identifier: MIT
"""Two threads with a 3:1 split of work get that split of time, in simulated time."""

import json

from command import BUILD
from vm_case import Case

ROUNDS = 60
CALLS = {"heavy": 3 * 8 * ROUNDS, "light": 8 * ROUNDS}
GLIBC = BUILD / "tests/programs/glibc/thread_split"
MUSL = BUILD / "tests/programs/musl-static/thread_split"
# CPU 3 is the dedicated core, so the last way has batch rings and no workers.
WAYS = {
    "forwarded": f"--policy always -- {GLIBC} calls",
    "deferred": f"--sends defer -- {GLIBC} sends",
    "fibers": f"--threads 2 --policy always -- {MUSL} calls",
    "batched": f"--threads 1 --cpus 3 -- {MUSL} waits",
}


class Split(Case):
    time_limit = 600

    def assert_near(self, figure, truth):
        self.assertAlmostEqual(figure, truth, delta=0.05 * truth)

    def check(self, way, cpu_ns, process):
        threads = {thread["name"]: thread for thread in process["threads"]}
        heavy, light = threads["heavy"], threads["light"]
        sending = process["sender_polling"]["ns"] + sum(t["sends"]["ns"] for t in threads.values())
        print(f"# {way}: {heavy['total']['ns'] / light['total']['ns']:.3f} to 1, ", end="")
        print(f"{(process['total']['ns'] - sending) / cpu_ns:.1%} of the process's clock")
        self.assert_near(heavy["total"]["ns"] / light["total"]["ns"], 3)
        self.assert_near(process["total"]["ns"] - sending, cpu_ns)
        for name, calls in CALLS.items():
            thread = threads[name]
            self.assert_near(thread["total"]["events"]["task-clock"], thread["total"]["ns"])
            if way == "deferred":
                self.assert_near(thread["sends"]["calls"], calls)
            elif way == "batched":
                self.assertGreaterEqual(thread["by_call"]["recvfrom"]["calls"], ROUNDS - 1)
            else:
                self.assertEqual(thread["by_call"]["read"]["calls"], calls)
        if way == "deferred":
            self.assert_near(heavy["sends"]["ns"] / light["sends"]["ns"], 3)
        elif way != "batched":
            self.assert_near(heavy["by_call"]["read"]["ns"] / light["by_call"]["read"]["ns"], 3)

    def test_the_threads_figures_are_right_and_add_up_to_the_processs(self):
        script = "\n".join(
            f"memsc stat --per-thread --json -e task-clock -- memsc run {way} {ROUNDS} 2>&1"
            for way in WAYS.values()
        )
        lines = self.output("--lockstep", "--smp=4", "--timeout=550", script=script)
        for way, cpu_ns, report in zip(WAYS, lines[::2], lines[1::2], strict=True):
            with self.subTest(way):
                (process,) = json.loads(report)["processes"]
                self.check(way, int(cpu_ns), process)
