"""Repeating a launch on a GPU until the trimmed mean of its times is stable.

Where a card's events advance in steps, a median is always a whole number of them. A mean is not.
"""

import math
import statistics
from collections.abc import Callable

from tilesweep.core.measurement import Measurement
from tilesweep.core.status import Status
from tilesweep.measure.worker.timing import (
    LAUNCHES_PER_BATCH,
    MAX_SAMPLES,
    MAX_TOTAL_US,
    STABLE_WITHIN,
    possible_times,
)

METHOD = "gpu-events-3"
"""In a GPU's keys, beside measurement.METHOD. Change it when only a GPU's results change."""

TRIMMED = 0.1
"""The share of the samples that is left out at each end."""
SUSTAINED_WARM_UP_S, SUSTAINED_TIMING_S = 0.1, 0.2
"""The least that each pass of a second look spends on a kernel."""

_MOST_DROPPED_IN_A_ROW = 10


class HeldTimes:
    """Times launches, and drops those for which the stream was not held until they were queued.

    `launch` runs a kernel so many times. It returns each time, and whether the stream was held.
    """

    def __init__(self, launch: Callable[[int], list[tuple[float, bool]]]) -> None:
        self._launch, self._dropped_in_a_row = launch, 0
        self.doubt = ""
        """Set once it has given up dropping, as for a launch that itself waits for the stream."""

    def take(self, count: int) -> list[float]:
        kept: list[float] = []
        while len(kept) < count:
            for time_us, held in self._launch(min(count - len(kept), LAUNCHES_PER_BATCH)):
                self._dropped_in_a_row = 0 if held else self._dropped_in_a_row + 1
                if self._dropped_in_a_row > _MOST_DROPPED_IN_A_ROW:
                    self.doubt = "the time includes the host's, which was slow to queue each launch"
                if held or self.doubt:
                    kept.append(time_us)
        return kept


def time_by_trimmed_mean(launch: Callable[[int], list[float]], fewest: int = 0) -> Measurement:
    """Time at least `fewest` launches. `launch` runs so many, and returns their microseconds."""
    samples = sorted(possible_times(launch(max(fewest, LAUNCHES_PER_BATCH))))
    while len(samples) < MAX_SAMPLES and sum(samples) < MAX_TOTAL_US and not _is_stable(samples):
        samples = sorted(samples + possible_times(launch(LAUNCHES_PER_BATCH)))
    lower, median, upper = statistics.quantiles(samples, method="inclusive")
    return Measurement(
        Status.OK,
        time_us=round(statistics.fmean(_trimmed(samples)), 3),
        spread=round((upper - lower) / median, 5),
        samples=len(samples),
    )


def _trimmed(ordered: list[float]) -> list[float]:
    cut = int(TRIMMED * len(ordered))
    return ordered[cut : len(ordered) - cut]


def _is_stable(ordered: list[float]) -> bool:
    """Say whether the trimmed mean's 95% confidence interval, by winsorising, is narrow."""
    kept = _trimmed(ordered)
    winsorised = [min(max(time_us, kept[0]), kept[-1]) for time_us in ordered]
    standard_error = statistics.stdev(winsorised) * math.sqrt(len(ordered)) / len(kept)
    return 1.96 * standard_error <= STABLE_WITHIN * statistics.fmean(kept)
