"""Planning a range's intervals, and replacing those whose kernels don't hold up."""

import bisect
import itertools
import math
from collections.abc import Iterator

import numpy as np

from tilesweep.search.ranges.cut import Stretch, costs_of, cut, revised
from tilesweep.stages.planning.ranges.findings import Findings
from tilesweep.stages.work.records import PlannedInterval

_MOST_IMPROVEMENTS, _MOST_REVISIONS = 1, 5


def first_intervals(found: Findings) -> list[PlannedInterval]:
    whole = Stretch(range(len(found.task.cells)), None)
    stretches = (
        [whole] if found.timed.empty else cut(costs_of(found.estimates, found.prices), found.prices)
    )
    return [_planned(found, each) for each in _as_shipped(found, stretches)]


def mended(found: Findings, intervals: list[PlannedInterval], times: int) -> list[PlannedInterval]:
    """Revise intervals by their checks. `times` counts the revisions so far.

    A kernel is replaced if it has failed at any M or has lost to the baseline, and at first also
    if it took longer than expected.
    """
    if found.timed.empty:
        return intervals
    costs, ends = costs_of(found.estimates, found.prices), [cell.m_to for cell in found.task.cells]
    known = {}
    for each in intervals:
        cells = range(bisect.bisect_left(ends, each.m_from), ends.index(each.m_to) + 1)
        row = None if each.kernel_id is None else int(found.pool.ids.searchsorted(each.kernel_id))
        known[Stretch(cells, row)] = each
    stretches = revised(costs, found.prices, list(known), only_unusable=times >= _MOST_IMPROVEMENTS)
    if times >= _MOST_REVISIONS:
        stretches = [each if each in known else Stretch(each.cells, None) for each in stretches]
    return [known.get(each) or _planned(found, each) for each in _as_shipped(found, stretches)]


def _as_shipped(found: Findings, stretches: list[Stretch]) -> Iterator[Stretch]:
    """Join neighbours with one kernel. Cut them at each anchor if the vendor may win a part."""
    task, splits = found.task, set()
    if found.sweep.vendor_kernel(min(task.anchors.values())):
        splits = {at + 1 for at, cell in enumerate(task.cells) if task.anchors.keys() & cell.probes}
    for kernel, (first, *others) in itertools.groupby(stretches, lambda each: each.kernel):
        start, stop = first.cells.start, [first, *others][-1].cells.stop
        inside = [] if kernel is None else sorted(x for x in splits if start < x < stop)
        for ends in itertools.pairwise([start, *inside, stop]):
            yield Stretch(range(*ends), kernel)


def _planned(found: Findings, stretch: Stretch) -> PlannedInterval:
    if stretch.kernel is None:
        return _declined(found, stretch.cells)
    return _served(found, stretch.cells, stretch.kernel)


def _served(found: Findings, cells: range, row: int) -> PlannedInterval:
    task, estimates, ids = found.task, found.estimates, found.pool.ids
    m_from, m_to = task.cells[cells[0]].m_from, task.cells[cells[-1]].m_to
    is_baseline = estimates.grid.is_baseline
    baselines = estimates.fastest(is_baseline)

    def rank(column: int) -> tuple[float, ...]:
        """Prefer an odd M between the ends; then an anchor, one with times, and the middle one."""
        m, timed = task.probes[column], estimates.is_timed[[row, baselines[column]], column].sum()
        is_apt = m_from < m < m_to, m % 2 == 1, m in task.anchors
        return *is_apt, timed, -abs(math.log(m * m / m_from / m_to))

    column = max((at for at, m in enumerate(task.probes) if m_from <= m <= m_to), key=rank)
    middle = (m_from + m_to) // 2
    choices = task.probes[column], middle | 1, middle
    m_inside = next((m for m in choices if m_from < m < m_to), middle)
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
