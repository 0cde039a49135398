# SPDX-License-Identifier: MIT
"""The benchmarks of real servers, which take long to build and to start."""

import test_bench


class Servers(test_bench.Case):
    time_limit = 300

    def test_each_has_throughput_and_latency_for_both_sides(self):
        report = self.report(*test_bench.SERVERS)
        self.assertEqual(report["skipped"], [])
        self.assertEqual({row["benchmark"] for row in report["results"]}, test_bench.SERVERS)
        for row in report["results"]:
            for figure in "per_second", "p99_ns":
                self.assertGreater(min(row[figure], row[f"baseline_{figure}"]), 0, row)
            if row["variant"] == "memsc-always":
                self.assertGreater(row["forwarded"], 0, row)
