# SPDX-License-Identifier: MIT
"""Each check of scripts/lint, as a test."""

import subprocess
import unittest


class Lint(unittest.TestCase):
    time_limit = 400

    def check(self, name):
        result = subprocess.run(
            ["scripts/lint", "--only", name],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        if result.returncode:
            self.fail(result.stdout)

    def test_checkpatch(self):
        self.check("checkpatch")

    def test_clang_format(self):
        self.check("clang-format")

    def test_clang_tidy(self):
        self.check("clang-tidy")

    def test_includes(self):
        self.check("includes")

    def test_mypy(self):
        self.check("mypy")

    def test_ruff(self):
        self.check("ruff")

    def test_shellcheck(self):
        self.check("shellcheck")

    def test_sparse(self):
        self.check("sparse")
