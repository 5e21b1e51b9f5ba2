"""Pieces of messages."""

from collections.abc import Sequence

MOST_LISTED = 10


def listed(names: Sequence[object]) -> str:
    shown = ", ".join(repr(name) for name in names[:MOST_LISTED])
    return shown if len(names) <= MOST_LISTED else f"{shown} and {len(names) - MOST_LISTED} more"
