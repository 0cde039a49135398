# SPDX-License-Identifier: MIT
"""Ways to run the memsc command in a test."""

import contextlib
import os
import pty
import subprocess
from pathlib import Path

BUILD = Path(os.environ["MEMSC_BUILD"])
MEMSC = BUILD / "bin/memsc"
NOBODY = 65534


def memsc(*arguments, wrapper=(), variables=None, **options):
    return subprocess.run(
        [*wrapper, MEMSC, *arguments],
        env=os.environ | (variables or {}),
        capture_output=True,
        text=True,
        **options,
    )


def on_terminal(*arguments, **variables):
    """What the command writes to a terminal."""
    screen, terminal = pty.openpty()
    output = b""
    with subprocess.Popen([MEMSC, *arguments], stdout=terminal, env=os.environ | variables):
        os.close(terminal)
        # The end shows as EIO.
        with contextlib.suppress(OSError):
            while piece := os.read(screen, 4096):
                output += piece
    os.close(screen)
    return output.decode()


@contextlib.contextmanager
def running(*command, **options):
    """Starts a command that copies its input, and waits until it does."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, bufsize=0, **pipes, **options) as process:
        process.stdin.write(b"x")
        assert process.stdout.read(1) == b"x"
        yield process
