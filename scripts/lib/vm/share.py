# SPDX-License-Identifier: MIT
"""Executes its arguments with every mount read-only, in a mount namespace made for it.

virtiofsd has no read-only mode, and root in a guest can undo a mount option there.
"""

import ctypes
import os
import struct
import sys

SYS_MOUNT_SETATTR = 442
AT_FDCWD = -100
AT_RECURSIVE = 0x8000
MOUNT_ATTR_RDONLY = 1


def main(parent_namespace: str, command: list[str]) -> None:
    if os.readlink("/proc/self/ns/mnt") == parent_namespace:
        sys.exit("refusing to change the host's own mounts")
    libc = ctypes.CDLL(None, use_errno=True)
    attributes = struct.pack("4Q", MOUNT_ATTR_RDONLY, 0, 0, 0)
    size = ctypes.c_size_t(len(attributes))
    if libc.syscall(SYS_MOUNT_SETATTR, AT_FDCWD, b"/", AT_RECURSIVE, attributes, size):
        sys.exit(f"cannot make the host's files read-only: {os.strerror(ctypes.get_errno())}")
    os.execv(command[0], command)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
