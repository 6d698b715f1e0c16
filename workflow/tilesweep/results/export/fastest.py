"""Finding the fastest of a few kernels for each M, from their times at few values of M.

A time seldom falls as M grows. So between two samples, a kernel takes at most its time at the upper
one, and its rivals at least theirs at the lower one. The next sample goes where those bounds leave
the most room for a loss.
"""

import heapq
import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np

from tilesweep.backends.base import Floats

# Tiles have a multiple of this many rows, so a time jumps only just after such an M.
_ROWS = 16
# A gap is left alone if the most that it can lose, times its doublings, is below this.
_NEGLIGIBLE = 0.005
# How much a gap counts if it is below or above all the tuned values of M.
_OUTSIDE = 0.25


def fastest_by_m(
    times_at: Callable[[int], Floats], tuned: Sequence[int], top: int, samples: int
) -> list[tuple[int, int, int]]:
    """Return intervals of 1..top, each as its first M, its last M and the index of its kernel.

    `times_at` gives infinity for a kernel that can't run an M. It is asked for `tuned`, which is in
    order, for 16 and `top`, and for more until there are `samples`.
    """
    times = {m: times_at(m) for m in sorted({_ROWS, *tuned, top})}
    gaps: list[tuple[float, int, int]] = []

    def consider(low: int, high: int) -> None:
        doublings = math.log2(high / low) * (1 if tuned[0] <= low < tuned[-1] else _OUTSIDE)
        stake = _most_loss(times[low], times[high]) * doublings
        if _middle(low, high) and stake > _NEGLIGIBLE:
            heapq.heappush(gaps, (-stake, low, high))

    for low, high in itertools.pairwise(list(times)):
        consider(low, high)
    while gaps and len(times) < samples:
        _, low, high = heapq.heappop(gaps)
        middle = _middle(low, high)
        times[middle] = times_at(middle)
        consider(low, middle)
        consider(middle, high)

    intervals: list[tuple[int, int, int]] = []
    for low, high in itertools.pairwise([0, *sorted(times)]):
        is_wide = low > 0 and _middle(low, high) and np.isfinite(times[low] * times[high]).any()
        scores = times[low] * times[high] if is_wide else times[high]
        if np.isfinite(scores[kernel := int(scores.argmin())]):
            goes_on = intervals and intervals[-1][1:] == (low, kernel)
            intervals.append((intervals.pop()[0] if goes_on else low + 1, high, kernel))
    return intervals


def _most_loss(low: Floats, high: Floats) -> float:
    """Return the share that a gap's kernel may lose inside it, counting no more than all."""
    kernel = high.argmin()
    rival = np.delete(low, kernel).min()
    return float(min(high[kernel] / rival - 1, 1)) if np.isfinite(rival) else 0


def _middle(low: int, high: int) -> int:
    """Return the roundest M near the middle of a gap, or 0 if no time can jump inside it."""
    third = (high / low) ** (1 / 3)
    for least, most in ((low * third, high / third), (low + 1, high - 1)):
        step = 1 << high.bit_length()
        while step >= _ROWS:
            if (m := math.ceil(least / step) * step) <= most:
                return m
            step //= 2
    return 0
