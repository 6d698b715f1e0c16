"""What came of each range of M: its intervals with their times, and what they gain."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from tilesweep.core.errors import UserError
from tilesweep.core.m_range import MRange, spell
from tilesweep.core.status import Source, Status
from tilesweep.results.labels import describe_kernel
from tilesweep.store.columns import PROBLEM_COLUMNS
from tilesweep.store.intervals import TOO_LATE, Interval, read_intervals
from tilesweep.store.manifest import INTERVALS, Manifest
from tilesweep.store.range_rows import NO_RANGE, range_places
from tilesweep.store.results import read_arrow

HOW_GAINS_ARE_FOUND = (
    "A range's gain is the geometric mean of its intervals' gains, each at one M inside it, "
    "weighted by their shares of the calls."
)
HOW_TOTALS_ARE_FOUND = (
    "A range counts with all its calls that have a kernel. Their times are interpolated between "
    "the values of M at which that kernel was timed."
)
_COLUMNS = ["kernel", "family", "status", "detail", "time_us", "spread"]
_COLUMNS += ["measured_at", "host", "card"]


@dataclass(frozen=True, eq=False)
class RangeOutcome:
    m_range: MRange
    intervals: list[Interval]
    anchors: pd.DataFrame
    """Its rows of `best`."""
    rows: pd.DataFrame
    """Its rows of `measurements`, at any M."""

    @property
    def source(self) -> str:
        return self.intervals[0].source or Source.PREDICTED

    @property
    def shipping(self) -> list[Interval]:
        return [each for each in self.intervals if each.kernel]

    @property
    def declined(self) -> list[Interval]:
        return [each for each in self.intervals if not each.kernel]

    @property
    def kernel_count(self) -> int:
        return len({each.kernel.name for each in self.intervals if each.kernel})

    @property
    def is_unfinished(self) -> bool:
        """Whether nothing ran or time ran out, so that only its anchors have anything to show."""
        return not any(each.time_us for each in self.intervals) and not self.failed

    @property
    def failed(self) -> bool:
        """Whether kernels were tried and none ships, but not for the vendor or a time limit."""
        tried = not self.anchors["status"].isin([Status.NOT_RUN, Status.NOT_BUILT]).all()
        return tried and not any(
            each.kernel or each.vendor_won or each.declined == TOO_LATE for each in self.intervals
        )

    def gain(self, of: Callable[[Interval], float | None]) -> float | None:
        """Return the geometric mean of a speed-up over the calls that have it and a kernel."""
        known = [(self.share(x), speedup) for x in self.shipping if (speedup := of(x))]
        if not known:
            return None
        return math.exp(sum(w * math.log(x) for w, x in known) / sum(w for w, _ in known))

    def share(self, *intervals: Interval) -> float:
        """Return their share of the calls. The table's column is rounded, and may be 0."""
        if len(intervals) == len(self.intervals):
            return 1
        return sum(self.m_range.share(each.m_from, each.m_to) for each in intervals)

    def times_us(self, interval: Interval) -> dict[int, float]:
        """Return the times of an interval's kernel inside it, by M from the least."""
        if not (interval.kernel and interval.m_inside and interval.time_us):
            return {}
        # A default tile from outside the space has no rows.
        times_us = {interval.m_inside: interval.time_us} | self._timed.get(interval.kernel.name, {})
        return {
            m: us for m, us in sorted(times_us.items()) if interval.m_from <= m <= interval.m_to
        }

    @functools.cached_property
    def _timed(self) -> dict[str, dict[int, float]]:
        names = {each.kernel.name for each in self.intervals if each.kernel}
        rows = self.rows[(self.rows["status"] == Status.OK) & self.rows["kernel"].isin(names)]
        return {
            str(name): dict(zip(own["m"].tolist(), own["time_us"].tolist(), strict=True))
            for name, own in rows.groupby("kernel")
        }

    @functools.cached_property
    def totals_us(self) -> list[float]:
        """The time of all calls in each interval of `shipping`, as HOW_TOTALS_ARE_FOUND says."""
        return [self._total_us(each) for each in self.shipping]

    def _total_us(self, interval: Interval) -> float:
        known, total_us = self.times_us(interval), 0.0
        for calls in self.m_range.calls:
            low, high = max(calls.m_from, interval.m_from), min(calls.m_to, interval.m_to)
            if low <= high:
                all_m = np.arange(low, high + 1)
                times_us = np.interp(all_m, list(known), list(known.values()))
                mean_us = np.average(times_us, weights=np.log1p(1 / all_m))
                total_us += calls.within(low, high) * float(mean_us)
        return total_us

    def total_us_of(self, of: Callable[[Interval], float | None]) -> float | None:
        """Return what the same calls take in another way, if each interval has that speed-up."""
        speedups = [speedup for each in self.shipping if (speedup := of(each))]
        if not speedups or len(speedups) < len(self.shipping):
            return None
        return sum(us * speedup for us, speedup in zip(self.totals_us, speedups, strict=True))


def over_default(interval: Interval) -> float | None:
    return interval.speedup


def over_vendor(interval: Interval) -> float | None:
    theirs_us, ours_us = interval.vendor_us, interval.time_us
    return theirs_us / ours_us if theirs_us and ours_us else None


def family_and_tile(interval: Interval) -> tuple[str, str]:
    assert interval.kernel
    row = {"kernel": interval.kernel.name, "family": interval.kernel.family}
    family, _, tile = describe_kernel(row).partition("\n")
    return family, tile


def spell_intervals(intervals: list[Interval]) -> str:
    """Write their values of M, with neighbours joined, as in `1..64, 129..256`."""
    spans: list[list[int]] = []
    for each in intervals:
        if spans and spans[-1][1] + 1 == each.m_from:
            spans[-1][1] = each.m_to
        else:
            spans.append([each.m_from, each.m_to])
    return ", ".join(spell(*span) for span in spans)


def fixed_shapes(best: pd.DataFrame, manifest: Manifest) -> pd.DataFrame:
    """Return the rows of `best` that are not anchors."""
    return best[range_places(best, manifest.ranges) == NO_RANGE]


def read_outcomes(folder: Path, manifest: Manifest, best: pd.DataFrame) -> list[RangeOutcome]:
    """Return each range's, in the manifest's order."""
    if not (ranges := manifest.ranges):
        return []
    intervals = read_intervals(folder, manifest)
    table = read_arrow(folder, "measurements.parquet")
    rows = table.select([*PROBLEM_COLUMNS, *_COLUMNS]).to_pandas()
    of_best, of_rows = range_places(best, ranges), range_places(rows, ranges)
    outcomes = []
    for place, each in enumerate(ranges):
        if not (own := [x for x in intervals if each.has(x.weight, x.m_from)]):
            raise UserError(f"{folder / INTERVALS} has no row for {each}. Is it of this sweep?")
        outcomes.append(RangeOutcome(each, own, best[of_best == place], rows[of_rows == place]))
    return outcomes
