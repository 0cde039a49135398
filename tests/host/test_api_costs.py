# SPDX-License-Identifier: MIT
"""libmemsc's costs, in instructions, do not grow with the number of calls that are pending."""

from command import BUILD
from vm_case import Case

BACKENDS = ("kmod", "trap", "thread")
COSTS = ("a completion", "growing", "unregistering", "exiting")


class Costs(Case):
    time_limit = 600

    def test_thirty_times_the_reads_on_one_pipe_cost_no_more_each(self):
        script = f"""
            for backend in {" ".join(BACKENDS)}; do
                # A completion costs five times as much whenever the monitor shares its owner's CPU.
                [ $backend = thread ] && cpus=0 || cpus=0-1
                for pending in 1000 30000; do
                    MEMSC_BACKEND=$backend taskset -c $cpus {BUILD}/tests/host/api_costs $pending
                done
            done
        """
        lines = self.output("--lockstep", "--timeout=550", script=script)
        figures = [list(map(int, line.split())) for line in lines]
        for backend, few, many in zip(BACKENDS, figures[::2], figures[1::2], strict=True):
            for name, small, large in zip(COSTS, few, many, strict=True):
                with self.subTest(backend=backend, cost=name):
                    self.assertLess(large, 1.5 * small)
