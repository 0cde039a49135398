# SPDX-License-Identifier: MIT
"""Every fix that the doctor names is in the part of the manual that it points to."""

import re
import tomllib
import unittest
from pathlib import Path

from command import BUILD

PAGES = tomllib.loads(Path("man/pages.toml").read_text())
PROGRAM = (BUILD / "libexec/memsc-inspect").read_bytes()
FIXES = [
    fix.decode()
    for text in re.findall(rb"[ -~]+", PROGRAM)
    if re.search(rb"memsc[-\w]*\(\d\)", text)
    for fix in re.split(rb"(?<=\))\. ", text)
]
# Options, files, parameters and the like: words with punctuation inside.
NAME = re.compile(r"--[a-z-]+|\w+(?:[-_.]\w+)+|\w+=")


def section(page, heading):
    """With its subsections."""
    (source,) = PAGES[page]["text"]
    text = Path("docs", source).read_text()
    start = re.search(rf"(?m)^(#+) {re.escape(heading)}\n", text)
    if not start:
        return None
    return re.split(rf"\n#{{2,{max(len(start[1]), 2)}}} ", text[start.end() :])[0]


class Fixes(unittest.TestCase):
    def test_each_names_a_section_that_has_its_terms(self):
        self.assertGreater(len(FIXES), 10)
        for fix in FIXES:
            with self.subTest(fix):
                parts = re.fullmatch(r'(.*); see "(.*)" in (\S+)\((\d)\)', fix)
                self.assertTrue(parts, "it names no section")
                advice, heading, page, number = parts.groups()
                text = section(f"{page}.{number}", heading)
                self.assertTrue(text, "there is no such section")
                self.assertEqual([name for name in NAME.findall(advice) if name not in text], [])
