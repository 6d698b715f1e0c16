"""How much of this machine the jobs may use at once."""

import math
import os
from pathlib import Path

import psutil

_CGROUP = Path("/sys/fs/cgroup")

KEEP_FREED_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(1 << 27), "MALLOC_MMAP_THRESHOLD_": str(1 << 25)}
"""For a process that makes many large arrays, which glibc would give back and fault in again."""


def machine_resources() -> dict[str, int]:
    return {"cpu_slots": usable_cores(), "mem_mb": usable_memory_bytes() >> 20}


def usable_cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    # A container sees all of its host's cores, whatever its quota.
    quota = _numbers(_CGROUP / "cpu.max") or _numbers(
        _CGROUP / "cpu/cpu.cfs_quota_us", _CGROUP / "cpu/cpu.cfs_period_us"
    )
    return min(cores, math.ceil(quota[0] / quota[1])) if quota else cores


def usable_memory_bytes() -> int:
    limit = _numbers(_CGROUP / "memory.max") or _numbers(_CGROUP / "memory/memory.limit_in_bytes")
    return min([psutil.virtual_memory().total, *limit])


def _numbers(*files: Path) -> list[int]:
    """Read a limit of cgroup version 1 or 2. The list is empty if there is none."""
    try:
        words = [word for file in files for word in file.read_text().split()]
    except OSError:
        return []
    return [int(word) for word in words] if all(map(str.isdecimal, words)) else []
