"""Repeating a launch until its median time is stable."""

import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass

from tilesweep.core.measurement import KernelError
from tilesweep.core.status import Status

WARM_UP_LAUNCHES = 3
LAUNCHES_PER_BATCH = 10
MAX_SAMPLES = 200
MAX_TOTAL_US = 2e6
STABLE_WITHIN = 0.01


@dataclass(frozen=True)
class Timing:
    median_us: float
    spread: float
    """The interquartile range as a share of the median."""
    samples: int


def time_until_stable(launch: Callable[[int], list[float]]) -> Timing:
    """Time a kernel until its median is stable.

    `launch` runs it so many times, and returns each run's microseconds.
    """
    launch(WARM_UP_LAUNCHES)
    samples: list[float] = []
    while True:
        samples = sorted(samples + possible_times(launch(LAUNCHES_PER_BATCH)))
        if _is_stable(samples) or len(samples) >= MAX_SAMPLES or sum(samples) >= MAX_TOTAL_US:
            break
    lower, median, upper = statistics.quantiles(samples, method="inclusive")
    return Timing(round(median, 3), round((upper - lower) / median, 5), len(samples))


def possible_times(times_us: list[float]) -> list[float]:
    """Return the times, or raise KernelError if one can't be a time."""
    for time_us in times_us:
        if not 0 < time_us < math.inf:
            raise KernelError(Status.DEVICE_FAULT, f"the timer reported {time_us} us")
    return times_us


def _is_stable(ordered: list[float]) -> bool:
    """Ask whether the median's 95% confidence interval, from order statistics, is narrow."""
    count = len(ordered)
    outside = max(0, math.floor((count - 1.96 * math.sqrt(count)) / 2))
    half_width = (ordered[-1 - outside] - ordered[outside]) / 2
    return half_width <= STABLE_WITHIN * statistics.median(ordered)
