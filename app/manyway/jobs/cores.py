"""How many cores and how much memory this process may really use."""

import os
from pathlib import Path

import psutil

_CGROUPS, _MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def available_cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, int(min([allowed, *cpu_quotas(_CGROUPS, _MEMBERSHIP)])))


def cpu_quotas(root: Path, membership: Path) -> list[float]:
    """The quotas, in cores, of this process's control group and those above it (versions 1 and 2)."""
    limits = []
    for group in _groups(membership):
        limits.append(_read(root / group / "cpu.max").split())
        limits.append([_read(root / "cpu" / group / f"cpu.cfs_{part}_us") for part in ("quota", "period")])
    return [int(limit[0]) / int(limit[1]) for limit in limits if limit and limit[0].isdigit()]


def available_memory() -> int:
    return min([psutil.virtual_memory().total, *memory_quotas(_CGROUPS, _MEMBERSHIP)])


def memory_quotas(root: Path, membership: Path) -> list[int]:
    files = [
        file
        for group in _groups(membership)
        for file in (root / group / "memory.max", root / "memory" / group / "memory.limit_in_bytes")
    ]
    return [int(limit) for limit in map(_read, files) if limit.isdigit()]


def _groups(membership: Path) -> set[Path]:
    groups = {Path(), *(Path(line.split(":", 2)[-1].lstrip("/")) for line in _read(membership).splitlines())}
    return {ancestor for own in groups for ancestor in (own, *own.parents)}


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
