# SPDX-License-Identifier: MIT
"""The command `memsc domain`, and the supervisor that it leaves running for each domain."""
