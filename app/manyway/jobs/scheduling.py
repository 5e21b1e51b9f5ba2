"""How the server and its workers share the cores.

Workers keep their priority: a lower one would put them behind every other program, not just the server.
The hints here change only who runs first, not who gets how much. A system that lacks one does without.
"""

import ctypes
import os
import platform
import struct
import sys
from contextlib import suppress

# Enough for a small prediction, and under Linux's shortest default, which is 0.7 ms.
SERVER_SLICE_NANOSECONDS = 500_000
# Neither Python nor glibc before 2.41 wraps this system call, so it is made by number.
_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}
# struct sched_attr: size, policy, flags, nice, priority, runtime (the slice), deadline, period
_SCHED_ATTR = struct.Struct("IIQiIQQQ")


def run_as_batch() -> None:
    """On waking, this thread and those that it starts wait their turn, and interrupt no prediction."""
    if _has_default_policy():
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def ask_for_short_slices() -> None:
    """On waking, this thread and those that it starts may interrupt a worker. Needs Linux 6.12."""
    if _has_default_policy() and (number := _SCHED_SETATTR.get(platform.machine())):
        nice = os.getpriority(os.PRIO_PROCESS, 0)
        wanted = _SCHED_ATTR.pack(
            _SCHED_ATTR.size, os.SCHED_OTHER, 0, nice, 0, SERVER_SLICE_NANOSECONDS, 0, 0
        )
        ctypes.CDLL(None).syscall(number, 0, wanted, 0)


def _has_default_policy() -> bool:
    """A scheduling policy that the operator chose is left alone."""
    return sys.platform == "linux" and os.sched_getscheduler(0) == os.SCHED_OTHER
