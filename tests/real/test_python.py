# SPDX-License-Identifier: MIT
"""Parts of Python's own test suite."""

from xml.etree import ElementTree

from harness import COUNTED, COUNTED_DEFERRING, NATIVE, USR, Case, note


class Python(Case):
    def results(self, launcher, module):
        """Each case's outcome, and the text that goes with it."""
        directory = self.scratch()
        command = [USR / "bin/python3.11", "-m", "test", "--junit-xml", directory / "xml", module]
        _, text = self.launch(launcher, command, directory, 1000 if launcher is COUNTED else 20)
        self.assertTrue((directory / "xml").exists(), text)
        outcomes = {}
        for case in ElementTree.parse(directory / "xml").iter("testcase"):
            marks = [mark for mark in case if mark.tag in ("skipped", "failure", "error")]
            outcomes[case.get("name")] = (marks[0].tag, marks[0].text) if marks else ("passed", "")
        return outcomes

    def compare(self, module, launcher=COUNTED):
        native, forwarded = self.results(NATIVE, module), self.results(launcher, module)
        passed = sum(outcome == "passed" for outcome, _ in native.values())
        note(f"natively, {passed} of {len(native)} pass")
        self.assertGreater(passed, len(native) / 2)
        self.assertEqual(forwarded.keys(), native.keys())
        for name in native:
            with self.subTest(name):
                self.assertEqual(
                    forwarded[name][0], native[name][0], forwarded[name][1] or native[name][1]
                )

    def test_os(self):
        self.compare("test_os")

    def test_io(self):
        self.compare("test_io")

    def test_posix(self):
        self.compare("test_posix")

    def test_socket(self):
        self.compare("test_socket")

    def test_signal(self):
        self.compare("test_signal")

    def test_subprocess(self):
        self.compare("test_subprocess")

    def test_threading(self):
        self.compare("test_threading")

    def test_socket_deferring(self):
        self.compare("test_socket", COUNTED_DEFERRING)

    def test_ssl_deferring(self):
        self.compare("test_ssl", COUNTED_DEFERRING)

    def test_asyncio_streams_deferring(self):
        self.compare("test_asyncio.test_streams", COUNTED_DEFERRING)
