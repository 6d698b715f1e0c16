"""Planning a range's intervals, and replacing those whose kernels don't hold up."""

import itertools
import math

import numpy as np
import pandas as pd

from tilesweep.measure.cards.second_look import NEAR
from tilesweep.search.ranges.cut import BASELINE_MARGIN, Stretch, costs_of, cut
from tilesweep.stages.planning.ranges.findings import Findings
from tilesweep.stages.work.records import PlannedInterval


def first_intervals(found: Findings) -> list[PlannedInterval]:
    whole = Stretch(range(len(found.task.cells)), None)
    return _planned(found, [whole] if found.timed.empty else cut(costs_of(found.estimates)))


def mended(
    found: Findings, intervals: list[PlannedInterval], *, may_replace: bool
) -> list[PlannedInterval]:
    """Cut anew each interval whose kernel has failed at any M, or has lost to the baseline."""
    failed = set(found.failures["kernel_id"])
    is_bad = [each.kernel_id in failed or _is_too_slow(found, each) for each in intervals]
    if not any(is_bad):
        return intervals
    all_costs, pool = costs_of(found.estimates), found.pool
    is_baseline = pool.is_baseline[:, found.estimates.grid.cell_starts]
    kept = {each.kernel_id for each, bad in zip(intervals, is_bad, strict=True) if not bad}
    ends, result = [cell.m_to for cell in found.task.cells], []
    for interval, bad in zip(intervals, is_bad, strict=True):
        if not bad:
            result.append(interval)
            continue
        cells = range(ends.index(interval.m_to) + 1)[np.searchsorted(ends, interval.m_from) :]
        is_allowed = is_baseline[:, cells] | (interval.kernel_id in failed)
        is_allowed &= (pool.ids != interval.kernel_id)[:, None] & may_replace
        rows = np.flatnonzero(pd.Index(pool.ids).isin(kept)).tolist()
        stretches = cut(np.where(is_allowed, all_costs[:, cells], np.inf), rows)
        result += _planned(
            found, [Stretch(cells[x.cells.start : x.cells.stop], x.kernel) for x in stretches]
        )
        kept |= {each.kernel_id for each in result}
    return result


def _is_too_slow(found: Findings, interval: PlannedInterval) -> bool:
    """Say whether a kernel that is no baseline lost to one inside its interval."""
    if interval.kernel_id is None or interval.kernel_id in interval.baseline_ids:
        return False
    own_us = found.times_us[interval.m_inside, interval.kernel_id]
    # On a card, one time of each can't tell a smaller gap from noise.
    margin = NEAR if found.sweep.device.has_noise else BASELINE_MARGIN
    return any(
        own_us > (1 + margin) * found.times_us.get((interval.m_inside, each), math.inf)
        for each in interval.baseline_ids
    )


def _planned(found: Findings, stretches: list[Stretch]) -> list[PlannedInterval]:
    """Describe stretches. They also end at each anchor if the vendor's operator may win some."""
    task, splits = found.task, set()
    if found.sweep.vendor_kernel(min(task.anchors.values())):
        splits = {at + 1 for at, cell in enumerate(task.cells) if task.anchors.keys() & cell.probes}
    planned = []
    for each in stretches:
        if each.kernel is None:
            planned.append(_declined(found, each.cells))
            continue
        edges = [each.cells.start, *sorted(splits.intersection(each.cells[1:])), each.cells.stop]
        planned += [_served(found, range(*ends), each.kernel) for ends in itertools.pairwise(edges)]
    return planned


def _served(found: Findings, cells: range, row: int) -> PlannedInterval:
    task, estimates, ids = found.task, found.estimates, found.pool.ids
    m_from, m_to = task.cells[cells[0]].m_from, task.cells[cells[-1]].m_to
    is_baseline = estimates.grid.is_baseline
    baselines = estimates.fastest(is_baseline)

    def rank(column: int) -> tuple[float, ...]:
        """Prefer an odd M between the ends, then one with times, then the middle one."""
        m, timed = task.probes[column], estimates.is_timed[[row, baselines[column]], column].sum()
        return not m_from < m < m_to, m % 2 == 0, -timed, abs(math.log(m * m / m_from / m_to))

    column = min((at for at, m in enumerate(task.probes) if m_from <= m <= m_to), key=rank)
    m_inside = task.probes[column] if m_from < task.probes[column] < m_to else (m_from + m_to) // 2
    rivals = sorted(np.flatnonzero(is_baseline[:, column]), key=lambda x: x != baselines[column])
    return PlannedInterval(m_from, m_to, int(ids[row]), m_inside, [int(ids[x]) for x in rivals])


def _declined(found: Findings, cells: range) -> PlannedInterval:
    why = "no kernel that is legal for it was timed, and as fast as the baseline"
    starts = None if found.timed.empty else found.estimates.grid.cell_starts[cells]
    if starts is not None and not found.pool.legal[:, starts].any():
        why = "no kernel is legal for every M of it"
    elif len(found.failures):
        first = found.failures.sort_values(["round", "m", "kernel"]).iloc[0]
        why = f"no kernel worked (at M = {first['m']}, {first['status']})"
    m_from, m_to = found.task.cells[cells[0]].m_from, found.task.cells[cells[-1]].m_to
    return PlannedInterval(m_from, m_to, declined=why)
