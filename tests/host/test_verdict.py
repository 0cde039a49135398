# SPDX-License-Identifier: MIT
"""The statistics behind the verdict of memsc compare."""

import ctypes
import math
import random
import subprocess
import tempfile
import unittest

SLOWER, SAME, FASTER = range(3)


class Summary(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_double) for name in ("median", "least", "most", "low", "high"))


def setUpModule():
    global library
    with tempfile.TemporaryDirectory() as directory:
        path = f"{directory}/summary.so"
        subprocess.run(
            ["gcc", "-shared", "-fPIC", "-o", path, "tools/inspect/summary.c"], check=True
        )
        library = ctypes.CDLL(path)
    library.summarise.restype = Summary


def summarise(values):
    return library.summarise((ctypes.c_double * len(values))(*values), len(values))


def verdict(ratios):
    return library.judge(ctypes.byref(summarise(ratios)))


class Verdict(unittest.TestCase):
    def test_the_interval_is_the_narrowest_with_95_percent_confidence(self):
        for count in [*range(6, 60), 999, 1000]:
            summary = summarise(random.Random(count).sample(range(count), count))
            low = int(summary.low)
            chances = [2 * math.comb(count, below) / 2**count for below in range(low + 2)]
            self.assertLessEqual(sum(chances[:-1]), 0.05)
            self.assertGreater(sum(chances), 0.05)
            self.assertEqual((summary.median, summary.high), ((count - 1) / 2, count - 1 - low))

    def test_a_steady_difference_counts_despite_one_disturbed_pair(self):
        self.assertEqual(verdict([1.1] * 9 + [0.2]), FASTER)
        self.assertEqual(verdict([0.9] * 9 + [5.0]), SLOWER)

    def test_an_unsteady_or_a_tiny_difference_does_not(self):
        for ratios in [1.5] * 8 + [0.9] * 2, [0.5] * 8 + [1.1] * 2, [1.01] * 10, [0.99] * 10:
            self.assertEqual(verdict(ratios), SAME)
