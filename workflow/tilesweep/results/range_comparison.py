"""Comparing what two sweeps ship for their ranges of M.

The two may cut a range in different places, so each stretch between any of their cuts is judged.
A fixed shape inside the other sweep's range counts as an interval of one M.
"""

import bisect
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from tilesweep.core.kernel import Kernel
from tilesweep.core.m_range import Calls, MRange, Weight
from tilesweep.core.status import Source, Status
from tilesweep.results.comparison import UNTRIED, ChangeKind, Row, is_one_measurement, noise_between
from tilesweep.results.export.choice import vendor_won
from tilesweep.results.match import plain
from tilesweep.results.range_outcomes import RangeOutcome, fixed_shapes, read_outcomes
from tilesweep.store.columns import PROBLEM_COLUMNS
from tilesweep.store.intervals import TOO_LATE, Interval
from tilesweep.store.manifest import read_manifest
from tilesweep.store.range_rows import NO_RANGE, range_places
from tilesweep.store.results import read_table


@dataclass(frozen=True)
class Times:
    """A time from each sweep. If their M differ, the ratio is the least that it can be."""

    old_m: int
    old_us: float
    new_m: int
    new_us: float
    noise: float
    is_reused: bool = False
    """The new sweep took the old one's measurement from the cache."""

    @property
    def ratio(self) -> float:
        return self.new_us / self.old_us

    @property
    def is_slower(self) -> bool:
        return self.ratio > 1 + self.noise

    @property
    def is_faster(self) -> bool:
        return self.ratio * (1 + self.noise) < 1


@dataclass(frozen=True)
class IntervalChange:
    """What became of some values of M that neither sweep cuts apart."""

    weight: Weight
    m_from: int
    m_to: int
    old: Interval | None
    new: Interval | None
    verdict: ChangeKind = ChangeKind.UNCHANGED
    times: Times | None = None
    """Those that decided."""
    failure: Row | None = None
    """The old kernel's row in the new sweep, if it fails."""

    def __str__(self) -> str:
        return self.weight.describe(self.m_from, self.m_to)


@dataclass(frozen=True)
class _Side:
    """One sweep's interval, with its range."""

    outcome: RangeOutcome
    interval: Interval
    is_fixed: bool = False

    def rows_of(self, kernel: str) -> dict[int, Row]:
        """Return a kernel's trials in the range, by M."""
        rows, own = self.outcome.rows, self.interval
        rows = rows[(rows["kernel"] == kernel) & ~rows["status"].isin(UNTRIED)]
        found: dict[int, Row] = {row["m"]: row for row in rows.to_dict("records")}
        if own.kernel and own.kernel.name == kernel and own.m_inside:
            # A default tile from outside the space has no rows.
            inside = {"m": own.m_inside, "status": Status.OK, "time_us": own.time_us, "spread": 0}
            found.setdefault(own.m_inside, inside)
        return dict(sorted(found.items()))

    def shipped(self) -> dict[int, Row]:
        """Return the timed trials of the interval's kernel inside it, by M."""
        own = self.interval
        assert own.kernel
        rows = self.rows_of(own.kernel.name).items()
        return {m: x for m, x in rows if own.m_from <= m <= own.m_to and pd.notna(x["time_us"])}


def compare_intervals(old_folder: Path, new_folder: Path, tolerance: float) -> list[IntervalChange]:
    old, new = _sides(old_folder, new_folder), _sides(new_folder, old_folder)
    changes = []
    for weight in old | new:
        both = old.get(weight, []), new.get(weight, [])
        intervals = [side.interval for own in both for side in own]
        edges = sorted({m for each in intervals for m in (each.m_from, each.m_to + 1)})
        for m_from, end in itertools.pairwise(edges):
            before, after = (_at(own, m_from) for own in both)
            if before or after:
                was, is_now = (side.interval if side else None for side in (before, after))
                change = IntervalChange(weight, m_from, end - 1, was, is_now)
                changes.append(_judged(change, before, after, tolerance))
    return changes


def _sides(folder: Path, other: Path) -> dict[Weight, list[_Side]]:
    """Return a sweep's intervals, and its fixed shapes that are in a range of the other."""
    manifest, best = read_manifest(folder), read_table(folder, "best.parquet")
    found = [_Side(x, y) for x in read_outcomes(folder, manifest, best) for y in x.intervals]
    fixed = fixed_shapes(best, manifest)
    fixed = fixed[range_places(fixed, read_manifest(other).ranges) != NO_RANGE]
    if len(fixed):
        rows = read_table(folder, "measurements.parquet")
        found += [_fixed_side(fixed.iloc[[i]], rows) for i in range(len(fixed))]
    sides: dict[Weight, list[_Side]] = {}
    for each in found:
        sides.setdefault(each.interval.weight, []).append(each)
    return sides


def _fixed_side(best: pd.DataFrame, measurements: pd.DataFrame) -> _Side:
    """Describe what ships for one row of `best`. If the results don't say, its winner does."""
    row, rows = plain(best.to_dict("records")[0]), measurements.merge(best[PROBLEM_COLUMNS])
    weight, m, lost = Weight.from_row(row), row["m"], bool(vendor_won(best).item())
    interval = Interval(weight, m, m, None, source=row["source"], m_inside=m)
    if row["status"] in UNTRIED:
        interval = replace(interval, declined=TOO_LATE)
    elif row["status"] != Status.OK or lost or row.get("declined"):
        interval = replace(interval, declined=row.get("declined") or "no kernel", vendor_won=lost)
    else:
        name = row.get("shipped_kernel") or row["kernel"]
        family = next(iter(rows.loc[rows["kernel"] == name, "family"]), row["family"])
        kernel = Kernel(name, family, weight.kind, {})
        interval = replace(interval, kernel=kernel, time_us=row.get("shipped_us") or row["time_us"])
    outcome = RangeOutcome(MRange(weight, (Calls(m, m, 1),)), [interval], best, rows)
    return _Side(outcome, interval, is_fixed=True)


def _at(sides: list[_Side], m: int) -> _Side | None:
    return next((x for x in sides if x.interval.m_from <= m <= x.interval.m_to), None)


def _judged(
    change: IntervalChange, old: _Side | None, new: _Side | None, tolerance: float
) -> IntervalChange:
    if not old or not new:
        return replace(change, verdict=ChangeKind.GONE if old else ChangeKind.ADDED)
    if not (kernel := old.interval.kernel):
        return replace(change, verdict=_after_declining(old, new))
    before, again = old.shipped(), new.rows_of(kernel.name)
    if old.is_fixed:
        again = {m: row for m, row in again.items() if m == change.m_from}
    if not new.interval.kernel and not _is_unreached(new):
        kind = ChangeKind.VENDOR_WINS if new.interval.vendor_won else ChangeKind.DECLINES
        return replace(change, verdict=kind)
    # A kernel that fails at one M ships for none.
    if failure := next((row for row in again.values() if row["status"] != Status.OK), None):
        return replace(change, verdict=ChangeKind.FAILS, failure=failure)

    same = [_times(before[m], again[m], tolerance) for m in before if m in again]
    same.sort(key=lambda each: -each.ratio)
    if slower := next((each for each in same if each.is_slower), None):
        return replace(change, verdict=ChangeKind.SLOWER, times=slower)
    if not new.interval.kernel:
        return replace(change, verdict=ChangeKind.UNREACHED)
    if new.interval.kernel.name != kernel.name or not same:
        return _judged_across(change, old, new, tolerance)
    fresh = [each for each in same if not each.is_reused]
    is_faster = fresh and all(each.is_faster for each in fresh)
    kind = ChangeKind.FASTER if is_faster else ChangeKind.UNCHANGED
    return replace(change, verdict=kind, times=next(iter(fresh or same), None))


def _judged_across(
    change: IntervalChange, old: _Side, new: _Side, tolerance: float
) -> IntervalChange:
    """Judge by what each sweep ships: two kernels, or one that no M has a time for in both."""
    assert old.interval.kernel
    assert new.interval.kernel
    is_other = new.interval.kernel.name != old.interval.kernel.name
    pairs = sorted(_across(change, old.shipped(), new.shipped(), tolerance), key=lambda x: -x.ratio)
    if slower := next((each for each in pairs if each.is_slower), None):
        kind = ChangeKind.SHIPS_SLOWER if is_other else ChangeKind.SLOWER
        return replace(change, verdict=kind, times=slower)
    # Bounds can show that a fixed shape is slower, but are no time for it.
    if old.is_fixed or new.is_fixed:
        pairs = [each for each in pairs if each.old_m == each.new_m]
    kind = ChangeKind.OTHER_SHIPS if is_other and pairs else ChangeKind.UNMATCHED
    return replace(change, verdict=kind)


def _is_unreached(side: _Side) -> bool:
    """Say whether an interval is declined only because its kernels never ran."""
    never_ran = side.outcome.source == Source.PREDICTED and not side.outcome.failed
    return never_ran or side.interval.declined == TOO_LATE


def _after_declining(old: _Side, new: _Side) -> ChangeKind:
    if _is_unreached(old) or _is_unreached(new):
        return ChangeKind.UNTIMED if _is_unreached(old) else ChangeKind.UNREACHED
    return ChangeKind.NOW_SHIPS if new.interval.kernel else ChangeKind.UNCHANGED


def _times(old: Row, new: Row, tolerance: float) -> Times:
    noise = float(noise_between(old["spread"], new["spread"], tolerance))
    sides = old["m"], old["time_us"], new["m"], new["time_us"]
    return Times(*sides, noise, is_one_measurement(old, new))


def _across(
    change: IntervalChange, old: dict[int, Row], new: dict[int, Row], tolerance: float
) -> Iterator[Times]:
    """Pair two kernels' times at each M of a stretch at which either was timed.

    Where one was not, its time lies between those on either side. The pair takes the one that is
    kinder to the new kernel. Groups of M are drawn for each M, so their times have no such bounds.
    """
    for m in (m for m in old | new if change.m_from <= m <= change.m_to):
        before, after = _around(old, m), _around(new, m)
        is_bounded = before and after and not change.weight.groups
        if is_bounded or (m in old and m in new):
            slowest = max(before, key=lambda row: row["time_us"])
            yield _times(slowest, min(after, key=lambda row: row["time_us"]), tolerance)


def _around(rows: dict[int, Row], m: int) -> list[Row]:
    """Return the row at an M, or else the nearest on both sides, or else none."""
    if m in rows:
        return [rows[m]]
    place = bisect.bisect(sizes := list(rows), m)
    return [rows[sizes[place - 1]], rows[sizes[place]]] if 0 < place < len(sizes) else []
