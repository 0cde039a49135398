# SPDX-License-Identifier: MIT
"""The host's side of scripts/vm."""
