"""What the benchmarks share."""

import os
import resource
import sys
from collections.abc import Callable

JOB = (sys.executable, "-P", "-m", "tilesweep.driver.job_client")
"""The start of a job's command."""


def cpu_seconds(work: Callable[[], object]) -> float:
    """Return the user and system time that `work` costs this process and its children."""

    def so_far() -> float:
        usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return sum(usage.ru_utime + usage.ru_stime for usage in usages)

    before = so_far()
    work()
    return so_far() - before


def has_catlass() -> bool:
    if not os.environ.get("CATLASS_HOME"):
        print("$CATLASS_HOME is not set, so 00_basic_matmul is left out.")
    return bool(os.environ.get("CATLASS_HOME"))


def report(name: str, ratio: float, target: str, met: bool) -> bool:
    print(f"{name}: {ratio:.2f} (target: {target}) {'met' if met else 'MISSED'}")
    return met
