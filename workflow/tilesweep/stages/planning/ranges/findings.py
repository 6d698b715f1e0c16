"""What the rounds so far have found out about one range."""

import itertools
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from tilesweep.core.status import Status
from tilesweep.search.candidates import Floats, Points
from tilesweep.search.ranges.estimates import Estimates, Grid, describe
from tilesweep.stages.planning.contenders import Contenders
from tilesweep.stages.planning.features import Features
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
        self.failures, self.timed = rows[~is_ok], rows[is_ok & ~rows["is_check"]]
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
        """These need a kernel that was timed. They leave out the checks, and so stay the same."""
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
                points=self._points(pool.prior_us),
                prior_us=pool.prior_us,
                times_us=times_us,
                usable=pool.legal & works,
                is_baseline=pool.is_baseline & works,
                shares=np.repeat(shares / counts, counts),
                cell_starts=np.cumsum(counts) - counts,
            )
        )

    def _points(self, prior_us: Floats) -> Points:
        sweep, catalogue = self.sweep, self.contenders.catalogue
        kernels = catalogue.table(self.pool.ids).assign(predicted_us=np.nan)
        families = [sweep.family(name) for name in kernels["family"].unique()]
        features = Features.of(sweep.backend, catalogue.axes, families, has_prior=False)
        problems = [sweep.problem(self.task.index_of(m)) for m in self.task.probes]
        by_probe = [features.candidates(kernels, problem) for problem in problems]
        by_kernel = np.arange(prior_us.size).reshape(len(problems), -1).T.ravel()
        axes = Points.stacked([each.points for each in by_probe])[by_kernel]
        none = np.zeros(len(kernels))
        tile_rows = np.column_stack(
            [x.built_axes.get(sweep.backend.rows_axis, none) for x in by_probe]
        )
        # Each group of M starts its own tiles, so the usual group is what a tile has to suit.
        groups = len(problems[0].groups) if problems[0].kind.op.grouped_axis == "m" else 1
        return describe(axes, tile_rows, np.array(self.task.probes) / groups, prior_us)
