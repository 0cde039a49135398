# SPDX-License-Identifier: MIT
"""memsc bench in the lock-step guest, where its own measurements can be checked."""

import json

from vm_case import Case


class Simulated(Case):
    time_limit = 900

    def report(self, *options, benchmarks):
        script = f"memsc bench --json --pairs=1 {benchmarks}"
        report = json.loads(
            "".join(self.output("--lockstep", "--timeout=400", *options, script=script))
        )
        self.assertEqual((report["machine"]["platform"], report["skipped"]), ("simulated", []))
        return report

    def test_cpu_time_is_exact_and_targets_are_judged(self):
        report = self.report("--smp=4", benchmarks="overlap shell tar")
        rows = {(row["benchmark"], row["baseline"]): row for row in report["results"]}
        one, two = rows["overlap", "trap"], rows["overlap", "trap-2-cores"]
        for row, side, cores in (one, "baseline_", 1), (one, "", 2), (two, "baseline_", 2):
            load = row[f"{side}cpu_ns"] / row[f"{side}time_ns"]
            self.assertAlmostEqual(load / cores, 1, delta=0.04, msg=row)
        self.assertAlmostEqual(one["speedup"] / two["speedup"], 2, delta=0.05)
        for row in rows["shell", "native"], rows["tar", "native"]:
            least = min(row["speedup"], row["baseline_cpu_ns"] / row["cpu_ns"])
            self.assertEqual(row["target"]["met"], least >= 0.95, row)

    def test_kernel_entries_and_spinning_siblings_are_seen(self):
        options = "--smp=4", "--append=isolcpus=2 nohz_full=2", "--module-args=cpus=3"
        rows = self.report(*options, benchmarks="siblings")["measurements"]
        values = {(row["variant"], row["unit"].split()[-1]): row["value"] for row in rows}
        self.assertAlmostEqual(values["native", "calls"], 1000, delta=10)
        self.assertEqual(values["native", "siblings"], 0)
        self.assertGreater(values["wait-spin", "siblings"], 50)
