"""Timing a problem's fastest kernels and the vendor's again, by turns, on one card."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from tilesweep.core.measurement import Measurement
from tilesweep.core.status import Status
from tilesweep.measure.worker.timing import STABLE_WITHIN

PASSES = 5
NEAR = 0.03
"""A kernel is a near-tie within this share of the fastest, or within their spreads if wider."""
MOST_CONTENDERS = 4
MARGIN = 2 * STABLE_WITHIN
"""Each of two medians may be off by half of this."""


@dataclass(frozen=True)
class Retiming:
    """One kernel's time in each pass, or how it failed."""

    times_us: list[float] = field(default_factory=list)
    failure: Measurement | None = None

    @property
    def median_us(self) -> float:
        return statistics.median(self.times_us)

    def beats(self, other: "Retiming") -> bool:
        """Return whether this kernel is faster beyond noise: in every pass, and by the margin.

        Of two equal kernels, a given one wins every pass once in 252 tries.
        """
        always = max(self.times_us) < min(other.times_us)
        return always and self.median_us * (1 + MARGIN) < other.median_us


def near_ties(timed: Sequence[tuple[float, str, float]]) -> list[str]:
    """From each kernel's time, name and spread, return the fastest and those too near to call."""
    ranked = sorted(timed)
    best_us, _, best_spread = ranked[0]
    return [
        name
        for time_us, name, spread in ranked
        if time_us <= best_us * (1 + max(NEAR, (spread + best_spread) / 2))
    ][:MOST_CONTENDERS]


def interleave(measure: Callable[[str], Measurement], names: Sequence[str]) -> dict[str, Retiming]:
    """Time the kernels by turns, in several passes.

    Each pass starts one kernel later, so that drift in clock or heat favours none.
    """
    retimings = {name: Retiming() for name in names}
    for turn in range(PASSES):
        first = turn % len(names)
        for name in (*names[first:], *names[:first]):
            if retimings[name].failure:
                continue
            result = measure(name)
            if result.status is Status.OK and result.time_us:
                retimings[name].times_us.append(result.time_us)
            else:
                retimings[name] = Retiming(failure=result)
    return retimings
