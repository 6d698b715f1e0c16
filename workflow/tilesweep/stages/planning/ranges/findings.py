"""What the rounds so far have found out about one range."""

import itertools
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from tilesweep.core.status import Status
from tilesweep.search.candidates import Points
from tilesweep.search.ranges.estimates import Estimates, Grid
from tilesweep.stages.planning.contenders import Contenders
from tilesweep.stages.planning.ranges.pool import RangePool, gather_pool
from tilesweep.sweep.sweep import RangeTask, Sweep


class Findings:
    def __init__(
        self,
        task: RangeTask,
        sweep: Sweep,
        contenders: Contenders,
        rows: pd.DataFrame,
        pool_file: Path,
    ) -> None:
        """Take the whole sweep's `rows`, with the ranges' checks marked `is_check`."""
        self.task, self.sweep, self.contenders = task, sweep, contenders
        self._pool_file = pool_file
        self._broken = rows.loc[rows["status"] == Status.COMPILE_FAILED, "kernel_id"]
        sizes = {index: task.m_of(index) for index in rows["problem"].unique().tolist()}
        rows = rows.assign(m=rows["problem"].map(sizes)).dropna(subset="m").astype({"m": np.int64})
        is_ok = rows["status"] == Status.OK
        self.failures, self.timed = rows[~is_ok], rows[is_ok].drop_duplicates(["m", "kernel_id"])
        pairs = list(zip(rows["m"].tolist(), rows["kernel_id"].tolist(), strict=True))
        self.times_us = dict(zip(pairs[::-1], rows["time_us"][::-1], strict=True))
        """The first time of each M and kernel that were tried. NaN for a failure."""
        self.checked = set(itertools.compress(pairs, rows["is_check"]))

    @cached_property
    def pool(self) -> RangePool:
        if not self._pool_file.exists():
            gather_pool(self.task, self.timed, self.contenders, self.sweep).save(self._pool_file)
        return RangePool.load(self._pool_file)

    @cached_property
    def estimates(self) -> Estimates:
        """These need a kernel that was timed."""
        pool, task = self.pool, self.task
        times_us = np.full(pool.legal.shape, np.nan)
        timed = self.timed[self.timed["kernel_id"].isin(pool.ids)]
        timed = timed[timed["m"].isin([*task.probes, *task.anchors])]
        columns = np.searchsorted(task.probes[:-1], timed["m"])
        times_us[np.searchsorted(pool.ids, timed["kernel_id"]), columns] = timed["time_us"]
        # What fails at one M may fail at any that is not checked.
        works = ~np.isin(pool.ids, [*self.failures["kernel_id"], *self._broken])[:, None]
        counts = np.array([len(cell.probes) for cell in task.cells])
        shares = np.array([task.m_range.share(cell.m_from, cell.m_to) for cell in task.cells])
        return Estimates(
            Grid(
                points=Points(pool.sizes, pool.categories),
                prior_us=pool.prior_us,
                times_us=times_us,
                usable=pool.legal & works,
                is_baseline=pool.is_baseline & works,
                shares=np.repeat(shares / counts, counts),
                sizes=np.array(task.probes),
                cell_starts=np.cumsum(counts) - counts,
            )
        )
