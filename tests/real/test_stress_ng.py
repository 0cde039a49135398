# SPDX-License-Identifier: MIT
"""stress-ng's stressors, which check what they read back."""

from harness import COUNTED, COUNTED_DEFERRING, NATIVE, Case

# Its filesystem class, but for those that need a disk, a driver or a mount.
FILES = """access chdir chmod chown copy-file dentry dir dirdeep dirmany dnotify dup eventfd
    fallocate fcntl file-ioctl filename flock fpunch fsize fstat getdent handle hdd inotify io
    iomix ioprio lease link locka lockf lockofd mknod open rename symlink sync-file touch utime
    xattr"""
PIPES = "fifo pipe pipeherd ring-pipe sendfile splice tee vm-splice"
SOCKETS = "epoll sock sockabuse sockdiag sockfd sockmany sockpair udp"
# These would spend all their time on a single call for a gigabyte.
SIZES = ["--fallocate-bytes", "1M", "--sync-file-bytes", "1M"]


class StressNg(Case):
    def verify(self, stressors, served=COUNTED, options=()):
        for stressor in stressors.split():
            command = ["stress-ng", f"--{stressor}", "1", "--verify", "--timeout", "2", *SIZES]
            command += options
            for launcher in NATIVE, served:
                with self.subTest(stressor, native=launcher is NATIVE):
                    # Starting and stopping take fewer.
                    status, text = self.launch(launcher, command, self.scratch(), forwarded=200)
                    self.assertEqual(status, 0, text)
                    self.assertNotRegex(text, "stress-ng: (fail|error)|skipp")
                    self.assertIn(" successful run completed", text)

    def test_files(self):
        self.verify(FILES)

    def test_pipes(self):
        self.verify(PIPES)

    def test_sockets(self):
        self.verify(SOCKETS)

    def test_tcp_deferring(self):
        for domain in "ipv4", "ipv6":
            self.verify("sock", COUNTED_DEFERRING, ["--sock-domain", domain])
