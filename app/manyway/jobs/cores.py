"""How many cores this process may really use."""

import os
from pathlib import Path


def available_cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, int(min([allowed, *cpu_quotas(Path("/sys/fs/cgroup"), Path("/proc/self/cgroup"))])))


def cpu_quotas(root: Path, membership: Path) -> list[float]:
    """The quotas, in cores, of this process's control group and those above it (versions 1 and 2)."""
    groups = {Path(), *(Path(line.split(":", 2)[-1].lstrip("/")) for line in _read(membership).splitlines())}
    limits = []
    for group in {ancestor for own in groups for ancestor in (own, *own.parents)}:
        limits.append(_read(root / group / "cpu.max").split())
        limits.append([_read(root / "cpu" / group / f"cpu.cfs_{part}_us") for part in ("quota", "period")])
    return [int(limit[0]) / int(limit[1]) for limit in limits if limit and limit[0].isdigit()]


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
