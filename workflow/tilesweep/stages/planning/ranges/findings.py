"""What the rounds so far have found out about one range."""

import itertools
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from tilesweep.core.status import Status
from tilesweep.measure.cards.second_look import NEAR
from tilesweep.search.candidates import Bools, Floats, Points
from tilesweep.search.ranges.cut import BASELINE_MARGIN, interval_prices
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
        self.tried = set(pairs)
        """Each M and kernel that have a row. Those in `checked` have had the final check."""
        self.checked = set(itertools.compress(pairs, rows["is_check"]))

    @cached_property
    def pool(self) -> RangePool:
        if not self._pool_file.exists():
            gather_pool(self.task, self.timed, self.contenders, self.sweep).save(self._pool_file)
        return RangePool.load(self._pool_file)

    @cached_property
    def prices(self) -> Floats:
        weight, starts = self.task.m_range.weight, np.array([x.m_from for x in self.task.cells])
        return interval_prices(2.0 * weight.batch * weight.n * weight.k * starts)

    @cached_property
    def estimates(self) -> Estimates:
        """These need a kernel that was timed."""
        pool, task = self.pool, self.task
        times_us = np.full(pool.legal.shape, np.nan)
        timed = self.timed[self.timed["kernel_id"].isin(pool.ids)]
        # What fails at one M may fail at any that is not checked.
        works = ~np.isin(pool.ids, [*self.failures["kernel_id"], *self._broken])[:, None]
        too_slow = self._behind_baseline(timed, pool.is_baseline & works)
        timed = timed[timed["m"].isin([*task.probes, *task.anchors])]
        columns = np.searchsorted(task.probes[:-1], timed["m"])
        times_us[np.searchsorted(pool.ids, timed["kernel_id"]), columns] = timed["time_us"]
        counts = np.array([len(cell.probes) for cell in task.cells])
        shares = np.array([task.m_range.share(cell.m_from, cell.m_to) for cell in task.cells])
        return Estimates(
            Grid(
                points=Points(pool.sizes, pool.categories),
                prior_us=pool.prior_us,
                times_us=times_us,
                usable=pool.legal & works & ~np.repeat(too_slow, counts, axis=1),
                is_baseline=pool.is_baseline & works,
                shares=np.repeat(shares / counts, counts),
                cell_starts=np.cumsum(counts) - counts,
            )
        )

    def _behind_baseline(self, timed: pd.DataFrame, is_baseline: Bools) -> Bools:
        """Mark each kernel in each cell that has an M at which it clearly lost to a baseline."""
        pool, cells = self.pool, self.task.cells
        rows = np.searchsorted(pool.ids, timed["kernel_id"])
        places = np.searchsorted([cell.m_to for cell in cells], timed["m"])
        columns = np.searchsorted(self.task.probes, timed["m"], side="right") - 1
        baselines_us = timed["time_us"].where(is_baseline[rows, columns.clip(0)])
        limits_us = baselines_us.groupby(timed["m"].to_numpy()).transform("min")
        limits_us *= 1 + baseline_margin(self.sweep)
        is_behind = timed["time_us"].to_numpy() > limits_us.to_numpy()
        marks = np.zeros((len(pool.ids), len(cells)), bool)
        marks[rows[is_behind], places[is_behind]] = True
        return marks


def baseline_margin(sweep: Sweep) -> float:
    """Return the share by which one time may exceed the baseline's. On a card, less is noise."""
    return NEAR if sweep.device.has_noise else BASELINE_MARGIN
