# SPDX-License-Identifier: MIT
"""The command's help, its manual page and its completion, which must agree."""

import re
import subprocess
import unittest
from pathlib import Path

from command import MEMSC, memsc

COMMANDS = re.findall(r"(?m)^  ([a-z]+)  ", memsc("--help").stdout)
COMPLETE = """
    . dist/completion.bash
    COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
    _memsc
    echo "${COMPREPLY[@]}"
"""


def completions(*words):
    command = ["bash", "-c", COMPLETE, "bash", MEMSC, *words]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()


class Help(unittest.TestCase):
    def test_every_command_has_examples_and_names_a_bad_option(self):
        self.assertLessEqual({"run", "compare", "doctor", "bench"}, set(COMMANDS))
        for command in COMMANDS:
            text = memsc(command, "--help").stdout
            self.assertRegex(text, rf"(?s)\Ausage: memsc {command}.*Examples:\n  memsc {command}")
            result = memsc(command, "--frob")
            self.assertEqual(result.returncode, 125)
            self.assertRegex(result.stderr, rf"\Amemsc: .*'--frob'.*memsc {command} --help")

    def test_the_manual_and_the_completion_have_every_option(self):
        manual = Path("docs/command.md").read_text()
        for command in COMMANDS:
            text = memsc(command, "--help").stdout
            options = set(re.findall(r"(?m)^  (?:-h, )?(--[a-z-]+)", text))
            self.assertEqual(set(completions(command, "--")), options)
            section = manual.split(f"\n## memsc {command}\n")[1].split("\n## ")[0]
            self.assertEqual({o for o in options if f"`{o}" not in section}, {"--help"}, command)

    def test_completion_knows_commands_values_and_programs(self):
        self.assertEqual(completions("doc"), ["doctor"])
        self.assertEqual(completions("run", "--policy", "al"), ["always"])
        self.assertEqual(completions("compare", "--wait", "=", ""), ["sleep", "spin"])
        for command in "run", "compare":
            self.assertEqual(completions(command, "--sends", "d"), ["defer", "direct"])
        self.assertEqual(completions("run", "--threads", ""), ["auto"])
        self.assertIn("sha256sum", completions("run", "--cpus", "0", "--", "sha256s"))
        self.assertEqual(completions("prog", "l"), ["load", "list"])
        self.assertIn("getppid", completions("bench", "getp"))
