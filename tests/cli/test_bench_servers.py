# SPDX-License-Identifier: MIT
"""The benchmarks of all servers, which take long to fetch, to build and to start."""

import test_bench


class Servers(test_bench.Case):
    time_limit = 900

    def test_each_has_throughput_latency_and_cpu_time_for_both_sides(self):
        names = test_bench.server_benchmarks()
        report = self.report(*names)
        self.assertEqual(report["skipped"], [])
        self.assertEqual({row["benchmark"] for row in report["results"]}, names)
        for row in report["results"]:
            for figure in "per_second", "p99_ns", "cpu_ns", "server_cpu_ns", "client_load":
                self.assertGreater(min(row[figure], row[f"baseline_{figure}"]), 0, row)
            self.assertIsNotNone(row["forwarded"], "the server's calls went through memsc")
