"""From a range's planned intervals and their checks to the intervals that ship."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from tilesweep.core.kernel import RUNTIME_MARK, Kernel
from tilesweep.core.measurement import Measurement
from tilesweep.core.status import Source, Status
from tilesweep.results.verdicts import Checks, Retimings
from tilesweep.stages.planning.catalogue import Catalogue
from tilesweep.stages.planning.ranges.findings import baseline_margin
from tilesweep.stages.work.records import Cuts, PlannedInterval
from tilesweep.stages.work.workspace import Workspace
from tilesweep.store.files import load
from tilesweep.store.intervals import TOO_LATE, ArgumentRun, Interval, runs_of
from tilesweep.sweep.ranges import problem_at
from tilesweep.sweep.sweep import RangeTask, Sweep


def planned_intervals(work: Workspace, sweep: Sweep) -> Iterator[tuple[RangeTask, PlannedInterval]]:
    """Yield those of the latest round. Where none has cut the ranges, each is declined whole."""
    files = [path for path in map(work.cuts_file, work.rounds()) if path.exists()]
    why = TOO_LATE if sweep.device.runs_kernels else f"no kernel ran ({Status.NOT_RUN})"
    whole = [
        [PlannedInterval(x.m_range.m_from, x.m_range.m_to, declined=why)] for x in sweep.ranges
    ]
    for task, own in zip(
        sweep.ranges, load(files[-1], Cuts).by_range if files else whole, strict=True
    ):
        yield from ((task, each) for each in own)


def join_checks(rows: pd.DataFrame, check_rows: pd.DataFrame) -> tuple[pd.DataFrame, Checks]:
    """Add the checks of pairs that have no row as a trial. Return all checks' results too."""
    check_rows = check_rows[check_rows["status"] != Status.NOT_RUN]
    checks: Checks = {}
    for row in check_rows.astype(object).where(check_rows.notna(), None).to_dict("records"):
        figures = {name: row[name] for name in ("error", "verified")}
        result = Measurement(Status(row["status"]), row["detail"] or "", **figures)
        checks.setdefault(row["problem"], {})[row["kernel"]] = result
    if not checks:
        return rows, checks
    rows = pd.concat([rows, check_rows]).drop_duplicates(["problem", "kernel"])
    return rows.sort_values(["problem", "round", "kernel"], ignore_index=True), checks


def settle_intervals(
    work: Workspace, sweep: Sweep, catalogue: Catalogue, rows: pd.DataFrame, looks: Retimings
) -> list[Interval]:
    """Return what ships. `rows` have the results of the final checks and the second looks."""
    intervals: list[Interval] = []
    planned = list(planned_intervals(work, sweep)) if sweep.ranges else []
    for task in sweep.ranges:
        own = rows[rows["problem"].isin([x for x in rows["problem"].unique() if task.m_of(x)])]
        judge = _Judge(task, sweep, catalogue, own, looks)
        intervals += [judge.settle(each) for its, each in planned if its is task]
    return intervals


class _Judge:
    """Decides for the intervals of one range."""

    def __init__(
        self,
        task: RangeTask,
        sweep: Sweep,
        catalogue: Catalogue,
        rows: pd.DataFrame,
        looks: Retimings,
    ) -> None:
        self._task, self._sweep, self._catalogue, self._looks = task, sweep, catalogue, looks
        self._rows: dict[tuple[int | None, int], dict[Any, Any]] = {
            (task.m_of(row["problem"]), row["kernel_id"]): row for row in rows.to_dict("records")
        }
        ran = rows[rows["source"] != Source.PREDICTED]
        self._source = next(iter(ran["source"]), Source.PREDICTED)
        self._failures = ran[ran["status"] != Status.OK]

    def settle(self, planned: PlannedInterval) -> Interval:
        m_range, ends = self._task.m_range, (planned.m_from, planned.m_to)
        interval = Interval(
            m_range.weight,
            *ends,
            kernel=None,
            declined=planned.declined or self._why_unverified(planned),
            label=m_range.label or None,
            share=round(m_range.share(*ends), 6),
            source=self._source,
        )
        if interval.declined or planned.kernel_id is None:
            return interval
        (kernel,) = self._catalogue.kernels([planned.kernel_id])
        inside = [self._rows.get((planned.m_inside, id_)) for id_ in planned.baseline_ids]
        baselines_us = [row["time_us"] for row in inside if row and row["status"] == Status.OK]
        index = self._task.index_of(planned.m_inside)
        vendors = self._looks.get(index, {}).get(self._sweep.vendor_kernel(index) or "")
        interval = replace(
            interval,
            m_inside=planned.m_inside,
            time_us=self._rows[planned.m_inside, planned.kernel_id]["time_us"],
            baseline_us=min(baselines_us, default=None),
            vendor_us=vendors.median_us if vendors and not vendors.failure else None,
        )
        if self._baseline_won(interval, kernel, [row["kernel"] for row in inside if row]):
            return replace(interval, declined="its kernel is slower than its baseline")
        if self._vendor_won(planned, kernel):
            return replace(
                interval, declined="the vendor's operator was not beaten", vendor_won=True
            )
        return replace(interval, kernel=kernel, argument_runs=self._argument_runs(planned, kernel))

    def _why_unverified(self, planned: PlannedInterval) -> str | None:
        failures = self._failures[self._failures["kernel_id"] == planned.kernel_id]
        if len(failures):
            first = failures.iloc[0]
            return (
                f"its kernel failed (at M = {self._task.m_of(first['problem'])}, {first['status']})"
            )
        checked = (self._rows.get((m, planned.kernel_id or 0)) for m in planned.checked_at)
        return None if all(row and row["final_check"] for row in checked) else TOO_LATE

    def _baseline_won(self, interval: Interval, kernel: Kernel, baselines: list[str]) -> bool:
        """Say whether one beat the kernel at `m_inside`: on a second look, if they had one."""
        looks = self._looks.get(self._task.index_of(interval.m_inside or 0), {})
        timed = {name: look for name, look in looks.items() if look.failure is None}
        if kernel.name in timed and (rivals := timed.keys() & set(baselines) - {kernel.name}):
            return any(timed[name].beats(timed[kernel.name]) for name in rivals)
        return (interval.speedup or 1) * (1 + baseline_margin(self._sweep)) < 1

    def _vendor_won(self, planned: PlannedInterval, kernel: Kernel) -> bool:
        """Say whether it beat the kernel at any checked M, or was beaten at none."""
        pairs = []
        for index in map(self._task.index_of, planned.checked_at):
            timed = {k: x for k, x in self._looks.get(index, {}).items() if x.failure is None}
            if (name := self._sweep.vendor_kernel(index)) in timed and kernel.name in timed:
                pairs.append((timed[kernel.name], timed[name]))
        is_ahead = any(ours.beats(theirs) for ours, theirs in pairs)
        return bool(pairs) and (not is_ahead or any(theirs.beats(ours) for ours, theirs in pairs))

    def _argument_runs(self, planned: PlannedInterval, kernel: Kernel) -> list[ArgumentRun]:
        if RUNTIME_MARK not in kernel.name:
            return []
        sweep, all_m = self._sweep, range(planned.m_from, planned.m_to + 1)
        problems = (problem_at(self._task.m_range, m, sweep.settings.seed) for m in all_m)
        family = sweep.family(kernel.family)
        return runs_of(
            planned.m_from, (family.arguments(kernel.axes, x, sweep.chip) for x in problems)
        )
