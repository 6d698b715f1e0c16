"""The second look: which kernels are timed again, and when one of them beats another."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

from tilesweep.core.measurement import Measurement
from tilesweep.measure.worker.timing import STABLE_WITHIN

PASSES = 5
"""The fewest in which a kernel is timed before it is judged."""
NEAR = 0.03
"""A kernel is a near-tie within this share of the fastest, or within their spreads if wider."""
MOST_CONTENDERS = 4
MARGIN = 2 * STABLE_WITHIN
"""Each of two medians may be off by half of this."""
# In standard deviations of the rank sum.
_BEYOND_CHANCE = 2.6


@dataclass(frozen=True)
class Retiming:
    """One kernel's time in each pass, or how it failed."""

    times_us: list[float] = field(default_factory=list)
    failure: Measurement | None = None

    @property
    def median_us(self) -> float:
        return statistics.median(self.times_us)

    def beats(self, other: "Retiming") -> bool:
        """Return whether this kernel is faster beyond noise: by a rank test, and by the margin.

        The test is Mann and Whitney's, which one of two equal kernels passes about once in 250
        tries. With five passes each, all of its times must be under all of the other's.
        """
        ours, theirs = self.times_us, other.times_us
        wins, pairs = sum(x < y for x in ours for y in theirs), len(ours) * len(theirs)
        deviation = math.sqrt(pairs * (len(ours) + len(theirs) + 1) / 12)
        is_ahead = wins - pairs / 2 >= _BEYOND_CHANCE * deviation
        return is_ahead and self.median_us * (1 + MARGIN) < other.median_us


def near_ties(timed: Sequence[tuple[float, str, float]]) -> list[str]:
    """From each kernel's time, name and spread, return the fastest and those too near to call."""
    ranked = sorted(timed)
    best_us, _, best_spread = ranked[0]
    return [
        name
        for time_us, name, spread in ranked
        if time_us <= best_us * (1 + max(NEAR, (spread + best_spread) / 2))
    ][:MOST_CONTENDERS]
