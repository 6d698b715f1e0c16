"""A range's rounds, which follow the search at its anchors.

The first few time kernels across the range. The next cuts it into intervals, and has each checked.
Any after those replace the kernels that failed.
"""

import itertools
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from tilesweep.core.status import Status
from tilesweep.measure.cards.second_look import NEAR
from tilesweep.search.candidates import Floats, Points
from tilesweep.search.ranges.cut import BASELINE_MARGIN, Stretch, costs_of, cut
from tilesweep.search.ranges.estimates import Estimates, Grid
from tilesweep.search.ranges.probes import next_probes
from tilesweep.stages.planning.contenders import Contenders, with_predictions
from tilesweep.stages.planning.features import Features
from tilesweep.stages.planning.range_pool import RangePool, gather_pool
from tilesweep.stages.work.records import Cuts, PlannedInterval
from tilesweep.stages.work.rows import all_row_files, read_rows
from tilesweep.stages.work.workspace import Workspace
from tilesweep.store.files import load, save
from tilesweep.sweep.ranges import cells_of
from tilesweep.sweep.sweep import Sweep

PROBING_ROUNDS = 4
_PROBES_FOR_EACH_OF_THE_BUDGET = 2
_MOST_REPLACEMENTS = 4
# The share of `min_gain` that one more time must be expected to save.
_GAIN_OF_A_PROBE = 0.02
_COLUMNS = ["kernel_id", "status", "detail", "time_us"]


@dataclass(frozen=True)
class _Pick:
    m: int
    kernel_id: int
    final: bool = False


def range_round(
    work: Workspace, contenders: Contenders, sweep: Sweep, round_: int, step: int
) -> pd.DataFrame:
    """Return the trials of all ranges, by their kernels' ids. `step` counts the ranges' rounds."""
    files = all_row_files(work, range(round_))
    rows, checks = read_rows(files, _COLUMNS), read_rows(files, _COLUMNS, checks=True)
    earlier = load(work.cuts_file(round_ - 1), Cuts) if step > PROBING_ROUNDS else None
    trials, cuts = [], Cuts([])
    for place in range(len(sweep.ranges)):
        planner = _Planner(work, contenders, sweep, place, rows, checks, first_round=round_ - step)
        if step < PROBING_ROUNDS:
            picks = planner.probes()
        else:
            may_replace = step <= PROBING_ROUNDS + _MOST_REPLACEMENTS
            intervals = (
                planner.mended(earlier.by_range[place], may_replace) if earlier else planner.cut()
            )
            cuts.by_range.append(intervals)
            picks = planner.checks_of(intervals)
        trials.append(planner.as_trials(picks))
    if step >= PROBING_ROUNDS:
        save(work.cuts_file(round_), cuts)
    return pd.concat(trials)


class _Planner:
    def __init__(
        self,
        work: Workspace,
        contenders: Contenders,
        sweep: Sweep,
        place: int,
        rows: pd.DataFrame,
        checks: pd.DataFrame,
        first_round: int,
    ) -> None:
        self._contenders, self._sweep, self._task = contenders, sweep, sweep.ranges[place]
        self._pool_file = work.pool_file(first_round, place)
        self._cells = cells_of(self._task.m_range)
        self._rows, self._checks = self._own(rows), self._own(checks)
        both = pd.concat([self._rows, self._checks])
        self._failures = both[both["status"] != Status.OK]
        self._broken = rows.loc[rows["status"] == Status.COMPILE_FAILED, "kernel_id"]
        self._timed = self._rows[self._rows["status"] == Status.OK]
        known = both.dropna(subset="time_us").drop_duplicates(["m", "kernel_id"])
        self._times_us = known.set_index(["m", "kernel_id"])["time_us"].to_dict()

    def _own(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return this range's rows, with their `m`."""
        known = {index: self._task.m_of(index) for index in rows["problem"].unique().tolist()}
        return rows.assign(m=rows["problem"].map(known)).dropna(subset="m").astype({"m": np.int64})

    @cached_property
    def _pool(self) -> RangePool:
        if not self._pool_file.exists():
            gather_pool(self._task, self._timed, self._contenders, self._sweep).save(
                self._pool_file
            )
        return RangePool.load(self._pool_file)

    @cached_property
    def _estimates(self) -> Estimates:
        pool, task = self._pool, self._task
        times_us = np.full(pool.legal.shape, np.nan)
        timed = self._timed[self._timed["kernel_id"].isin(pool.ids)]
        places = np.searchsorted([cell.m_to for cell in self._cells], timed["m"])
        times_us[np.searchsorted(pool.ids, timed["kernel_id"]), places] = timed["time_us"]
        # What fails at one M may fail at any that is not checked.
        works = ~np.isin(pool.ids, [*self._failures["kernel_id"], *self._broken])[:, None]
        shares = np.array([task.m_range.share(cell.m_from, cell.m_to) for cell in self._cells])
        usable, is_baseline = pool.legal & works, pool.is_baseline & works
        return Estimates(Grid(self._points(), pool.prior_us, times_us, usable, is_baseline, shares))

    def _points(self) -> Points:
        sweep, catalogue = self._sweep, self._contenders.catalogue
        kernels = catalogue.table(self._pool.ids)
        families = [sweep.family(name) for name in kernels["family"].unique()]
        features = Features.of(sweep.backend, catalogue.axes, families, has_prior=False)
        kernels = kernels.assign(predicted_us=np.nan)
        by_cell = [
            features.candidates(
                kernels, sweep.problem(self._task.index_of(cell.probe))
            ).points.beside(Points.of(pd.DataFrame({"m": [cell.probe], "range": "one"})))
            for cell in self._cells
        ]
        order = np.arange(len(by_cell) * len(kernels)).reshape(len(by_cell), -1).T.ravel()
        return Points.stacked(by_cell)[order]

    @cached_property
    def _costs(self) -> Floats:
        return costs_of(self._estimates)

    def probes(self) -> list[_Pick]:
        if self._timed.empty:
            return []
        count = -(-_PROBES_FOR_EACH_OF_THE_BUDGET * self._task.budget // PROBING_ROUNDS)
        pairs = next_probes(
            self._estimates, count, self._sweep.settings.min_gain * _GAIN_OF_A_PROBE
        )
        return [_Pick(self._cells[cell].probe, int(self._pool.ids[row])) for row, cell in pairs]

    def cut(self) -> list[PlannedInterval]:
        if self._timed.empty:
            return [self._planned(Stretch(range(len(self._cells)), None))]
        return self._all_planned(cut(self._costs))

    def mended(self, intervals: list[PlannedInterval], may_replace: bool) -> list[PlannedInterval]:
        """Cut anew each interval whose kernel has failed anywhere, or has lost to the baseline."""
        failed = set(self._failures["kernel_id"])
        is_bad = [x.kernel_id in failed or self._is_too_slow(x) for x in intervals]
        kept = {x.kernel_id for x, bad in zip(intervals, is_bad, strict=True) if not bad} - {None}
        mended = []
        for interval, bad in zip(intervals, is_bad, strict=True):
            if not bad:
                mended.append(interval)
                continue
            cells = self._cells_in(interval)
            stretches = [Stretch(range(len(cells)), None)]
            if may_replace:
                costs = self._costs[:, cells]
                if interval.kernel_id not in failed:
                    costs = np.where(self._pool.is_baseline[:, cells], costs, np.inf)
                    costs[self._pool.ids == interval.kernel_id] = np.inf
                stretches = cut(costs, np.flatnonzero(pd.Index(self._pool.ids).isin(kept)).tolist())
            new = self._all_planned(
                [replace(x, cells=cells[x.cells.start : x.cells.stop]) for x in stretches]
            )
            kept |= {each.kernel_id for each in new} - {None}
            mended += new
        return mended

    def _cells_in(self, interval: PlannedInterval) -> range:
        first, last = np.searchsorted(
            [x.m_to for x in self._cells], [interval.m_from, interval.m_to]
        )
        return range(first, last + 1)

    def _is_too_slow(self, interval: PlannedInterval) -> bool:
        """Say whether a kernel that is no baseline lost to one inside its interval."""
        if interval.kernel_id is None or interval.kernel_id in interval.baseline_ids:
            return False
        own_us, *baselines_us = (
            self._times_us.get((interval.m_inside, each), np.inf)
            for each in (interval.kernel_id, *interval.baseline_ids)
        )
        # One time of each can't tell a smaller gap from noise.
        margin = NEAR if self._sweep.device.has_noise else BASELINE_MARGIN
        return bool(own_us > (1 + margin) * min(baselines_us, default=np.inf))

    def _all_planned(self, stretches: list[Stretch]) -> list[PlannedInterval]:
        """Describe the intervals. On cards they end at each anchor, since the vendor may win some."""
        splits = set()
        if self._sweep.vendor_kernel(min(self._task.anchors.values())):
            splits = {at + 1 for at, x in enumerate(self._cells) if x.probe in self._task.anchors}
        planned = []
        for each in stretches:
            inside = sorted(splits.intersection(each.cells[1:])) if each.kernel is not None else []
            edges = [each.cells.start, *inside, each.cells.stop]
            planned += [
                self._planned(replace(each, cells=range(*x))) for x in itertools.pairwise(edges)
            ]
        return planned

    def _planned(self, stretch: Stretch) -> PlannedInterval:
        cells = self._cells[stretch.cells.start : stretch.cells.stop]
        m_from, m_to = cells[0].m_from, cells[-1].m_to
        if stretch.kernel is None:
            return PlannedInterval(m_from, m_to, declined=self._why_none(stretch.cells))
        estimates, id_ = self._estimates, int(self._pool.ids[stretch.kernel])
        baselines = estimates.fastest(estimates.grid.is_baseline)
        has_times = (
            estimates.is_timed[stretch.kernel] * 1 + estimates.is_timed[baselines].diagonal()
        )

        def rank(place: int) -> tuple[object, ...]:
            """Prefer an odd M between the ends, then one with times, then the middle one."""
            m = self._cells[place].probe
            return (
                not m_from < m < m_to,
                m % 2 == 0,
                -has_times[place],
                abs(np.log(m * m / m_from / m_to)),
            )

        place = min(stretch.cells, key=rank)
        m_inside = self._cells[place].probe
        if not m_from < m_inside < m_to:
            m_inside = (m_from + m_to) // 2
        baseline_ids = self._pool.ids[estimates.grid.is_baseline[:, place]].tolist()
        baseline_ids.sort(key=lambda each: each != self._pool.ids[baselines[place]])
        return PlannedInterval(m_from, m_to, id_, m_inside, baseline_ids)

    def _why_none(self, cells: range) -> str:
        if len(self._timed) and not self._pool.legal[:, cells].any():
            return "no kernel is legal for every M of it"
        if self._failures.empty:
            return "no kernel that is legal for it was timed, or matched the baseline"
        first = self._failures.sort_values(["round", "m", "kernel"]).iloc[0]
        return f"no kernel worked (at M = {first['m']}, {first['status']})"

    def checks_of(self, intervals: list[PlannedInterval]) -> list[_Pick]:
        """Return the final checks that the intervals lack, and the baseline inside each."""
        checked = set(zip(self._checks["m"], self._checks["kernel_id"], strict=True))
        tried = set(zip(self._rows["m"], self._rows["kernel_id"], strict=True)) | checked
        picks = []
        for each in intervals:
            if (id_ := each.kernel_id) is not None:
                picks += [_Pick(m, id_, True) for m in each.checked_at if (m, id_) not in checked]
                rivals = (x for x in each.baseline_ids[:1] if x != id_)
                picks += [
                    _Pick(each.m_inside, x) for x in rivals if (each.m_inside, x) not in tried
                ]
        return picks

    def as_trials(self, picks: list[_Pick]) -> pd.DataFrame:
        sweep, catalogue = self._sweep, self._contenders.catalogue
        picks = sorted(picks, key=lambda each: each.m)
        ids = np.array([each.kernel_id for each in picks], np.int64)
        indices = np.array([self._task.index_of(each.m) for each in picks], np.int64)
        predicted_us = [
            with_predictions(
                pd.DataFrame([kernel.axes]),
                sweep.problem(index),
                sweep.family(kernel.family),
                sweep,
            )["predicted_us"].item()
            for kernel, index in zip(catalogue.kernels(ids), indices.tolist(), strict=True)
        ]
        columns = {
            "problem": indices,
            "predicted_us": np.array(predicted_us, float),
            "baseline_only": catalogue.is_outside(ids)
            & ~np.isin(ids, list(self._contenders.guests)),
            "fresh": False,
            "final": np.array([each.final for each in picks], bool),
        }
        return pd.DataFrame(columns, ids)
