# SPDX-License-Identifier: MIT
"""Follows docs/redis.md on a Debian system, in a lock-step guest."""

import csv
import os
import re
import unittest
from pathlib import Path

from system import System

# The first block needs a network, so the system has Redis and the packages already.
_, *BLOCKS = re.findall(r"(?ms)^```sh\n(.*?)^```$", Path("docs/redis.md").read_text())


class Page(unittest.TestCase):
    time_limit = 3000

    def test_its_commands_show_a_gain(self):
        system = System(os.environ["DEBIAN_ROOT"])
        system.check("dpkg --skip-same-version --install /root/packages/*.deb")

        output = system.check('sudo() { "$@"; }\n' + "".join(BLOCKS))
        print(output)
        rows = csv.reader(re.findall(r'(?m)^"GET",.*', output))
        before, after = (float(row[1]) for row in rows)
        self.assertGreater(after, 1.5 * before)
        self.assertNotIn("memsc", system.check("cat /proc/$(pidof redis-server)/maps"))
