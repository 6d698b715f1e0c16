"""The intervals of a sweep's ranges of M, as an export and a look-up take them."""

import bisect
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from tilesweep.core.errors import UserError
from tilesweep.core.kernel import RUNTIME_MARK
from tilesweep.core.m_range import Weight
from tilesweep.core.problem import MAX_DIMENSION, MAX_GROUPS
from tilesweep.store.intervals import ArgumentRun, Interval, read_intervals
from tilesweep.store.manifest import INTERVALS, Manifest

# As for a problem's arguments. A value and all of its steps then add up within 64 bits.
_LARGEST_ARGUMENT = 10**18 - 1


class Intervals:
    """Finds the interval that has an M of a weight."""

    def __init__(self, intervals: Iterable[Interval]) -> None:
        self.by_weight: dict[Weight, list[Interval]] = {}
        for each in intervals:
            self.by_weight.setdefault(each.weight, []).append(each)
        for own in self.by_weight.values():
            own.sort(key=lambda each: each.m_from)

    def at(self, weight: Weight, m: int) -> Interval | None:
        own = self.by_weight.get(weight, [])
        first = bisect.bisect_left(own, m, key=lambda each: each.m_to)
        return own[first] if first < len(own) and own[first].m_from <= m else None

    def of_rows(self, rows: pd.DataFrame) -> dict[int, Interval]:
        """Return the interval of each row that is inside one, by the row's position."""
        records = rows.to_dict("records") if self.by_weight else []
        found = (self.at(Weight.from_row(row), row["m"]) for row in records)
        return {position: each for position, each in enumerate(found) if each}


def read_checked_intervals(folder: Path, manifest: Manifest) -> list[Interval]:
    """Return a sweep's intervals. Refuses those that a dispatch table can't safely be made of."""
    intervals = read_intervals(folder, manifest)
    for fault in _faults(intervals, manifest):
        raise UserError(f"{folder / INTERVALS} is damaged: {fault}.")
    return intervals


def spans_of_runs(interval: Interval) -> list[tuple[ArgumentRun, int]]:
    """Return each run of an interval's arguments, with the last M that it is for."""
    runs = interval.argument_runs
    return list(zip(runs, [*(run.m_from - 1 for run in runs[1:]), interval.m_to], strict=False))


def _faults(intervals: list[Interval], manifest: Manifest) -> Iterator[str]:
    for number, each in enumerate(intervals, 1):
        if fault := _fault_in_sizes(each) or _fault_in_outcome(each):
            yield f"in row {number}, {fault}"
    index = Intervals(intervals)
    for weight, own in index.by_weight.items():
        for before, after in itertools.pairwise(own):
            if before.m_to >= after.m_from:
                yield f"two intervals have {weight.describe(after.m_from, after.m_from)}"
    for whole in manifest.ranges:
        m = whole.m_from
        while m <= whole.m_to and (found := index.at(whole.weight, m)):
            m = found.m_to + 1
        if m <= whole.m_to:
            yield f"no interval has {whole.weight.describe(m, m)}"


def _fault_in_sizes(interval: Interval) -> str | None:
    weight, ends = interval.weight, [interval.m_from, interval.m_to]
    if not _are_whole([weight.batch, weight.n, weight.k, *ends], 1, MAX_DIMENSION):
        return f"a size is not a whole number from 1 to {MAX_DIMENSION}"
    if not 0 <= weight.groups <= MAX_GROUPS:
        return f"there are {weight.groups} groups"
    return "m_from is above m_to" if interval.m_from > interval.m_to else None


def _fault_in_outcome(interval: Interval) -> str | None:
    kernel, runs = interval.kernel, interval.argument_runs
    if bool(kernel) == bool(interval.declined) or (kernel and interval.vendor_won):
        return "there must be either a kernel or the reason for declining"
    if not kernel or not runs:
        lacks_them = kernel and RUNTIME_MARK in kernel.name
        return "the kernel has run-time axes, but no arguments" if lacks_them else None
    starts = [run.m_from for run in runs]
    are_inside = _are_whole(starts, interval.m_from, interval.m_to)
    if not are_inside or starts != sorted({interval.m_from, *starts}):
        return "the runs of arguments don't go upwards from m_from"
    for run, m_to in spans_of_runs(interval):
        if not run.values or not len(run.values) == len(run.steps or ()) == len(runs[0].values):
            return "the runs of arguments differ in length"
        bounds = -_LARGEST_ARGUMENT, _LARGEST_ARGUMENT
        if not (_are_whole(run.values + run.steps, *bounds) and _are_whole(run.at(m_to), *bounds)):
            return "an argument is not a whole number of at most 18 digits"
    return None


def _are_whole(values: Iterable[object], least: int, most: int) -> bool:
    return all(type(value) is int and least <= value <= most for value in values)
