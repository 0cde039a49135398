# SPDX-License-Identifier: MIT
"""Under --threads, a connection's cost in instructions does not grow with the threads that wait."""

from command import BUILD
from vm_case import Case

# CPU 1 is the dedicated core, so the rings have workers in the first place and none in the second.
WAYS = [(way, cpus) for way in ("accept", "epoll") for cpus in ("0", "1")]


class Costs(Case):
    time_limit = 600

    def test_fifty_times_the_waiting_threads_cost_no_more(self):
        program = BUILD / "tests/programs/musl-static/thread_herd"
        script = "\n".join(
            f"memsc run --threads 1 --cpus {cpus} -- {program} {way} {threads}"
            for way, cpus in WAYS
            for threads in (20, 1000)
        )
        figures = list(map(int, self.output("--lockstep", "--timeout=550", script=script)))
        for way, few, many in zip(WAYS, figures[::2], figures[1::2], strict=True):
            with self.subTest(way):
                self.assertLess(many, 1.5 * few)
