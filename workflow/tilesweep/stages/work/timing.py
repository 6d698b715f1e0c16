"""Noting how long each job takes, so that the manifest can say where a run's time went."""

import contextlib
import os
import time
from collections.abc import Iterator

from tilesweep.stages.work.run import Run
from tilesweep.store.journal import Journal
from tilesweep.store.manifest import TimeSpent, add_up_times

_KEY = "job"


@contextlib.contextmanager
def timed(stage: str, run: Run) -> Iterator[None]:
    """Note the time of a block as one job of a stage. Publishing reads these, so it has none."""
    began, cpu_before = time.monotonic(), _cpu_seconds()
    yield
    if stage != "publish":
        spent = {"seconds": time.monotonic() - began, "cpu_seconds": _cpu_seconds() - cpu_before}
        Journal(run.times_folder).append(_KEY, {"stage": stage} | spent)


def time_spent(run: Run) -> dict[str, TimeSpent]:
    """Return the time of a run's finished jobs, by stage."""
    records = reversed(Journal(run.times_folder).records(_KEY))
    return add_up_times((x["stage"], TimeSpent(1, x["seconds"], x["cpu_seconds"])) for x in records)


def _cpu_seconds() -> float:
    """Return those of this process, its compilers and its workers."""
    return sum(os.times()[:4])
