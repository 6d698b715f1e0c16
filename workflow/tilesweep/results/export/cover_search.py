"""A small cover, found by adding kernels greedily and then dropping and swapping them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.intp]
Floats = NDArray[np.float64]
Chosen = NDArray[np.bool_]
"""Whether each kernel is in a set."""

# The cost of a problem with no kernel: more than the whole allowance.
_UNSERVED = 2.0
# Work is counted, never timed, so that every machine finds the same set.
_MOST_STEPS = 2000
_MOST_PAIRS_VISITED = 60_000_000


@dataclass(frozen=True)
class Costs:
    """Pairs of problem and kernel, by problem and then from the fastest."""

    problem: Indices
    kernel: Indices
    share: Floats
    """What the pair loses, as a share of what the workload may lose."""
    problems: int
    kernels: int

    def assign(self, chosen: Chosen) -> Indices:
        """Return the fastest pair of each problem that the set serves."""
        pairs = np.flatnonzero(chosen[self.kernel])
        return pairs[np.diff(self.problem[pairs], prepend=-1) > 0]

    def total(self, chosen: Chosen) -> float:
        """Return what a set loses, as a share of the tolerance."""
        pairs = self.assign(chosen)
        return float(self.share[pairs].sum()) + _UNSERVED * (self.problems - len(pairs))


def search(costs: Costs) -> Chosen:
    kept = chosen = _add_greedily(costs)
    for _ in range(min(_MOST_STEPS, _MOST_PAIRS_VISITED // len(costs.share))):
        moves = _Moves(costs, chosen)
        if within := moves.total <= 1:
            kept = chosen
        can_shrink = within and chosen.sum() > 1
        if can_shrink and moves.total + moves.loss[chosen].min() <= 1:
            chosen = moves.drop()
        elif (swapped := moves.swap()) is not None:
            chosen = swapped
        elif can_shrink:
            # Swaps may bring the smaller set back within the tolerance.
            chosen = moves.drop()
        else:
            break
    return kept


def _add_greedily(costs: Costs) -> Chosen:
    chosen, current = np.zeros(costs.kernels, bool), np.full(costs.problems, _UNSERVED)
    problem, kernel, share = costs.problem, costs.kernel, costs.share
    while current.sum() > 1:
        gains = current[problem] - share
        useful = gains > 0
        problem, kernel, share = problem[useful], kernel[useful], share[useful]
        pick = np.bincount(kernel, gains[useful]).argmax()
        chosen[pick] = True
        current[problem[kernel == pick]] = share[kernel == pick]
    return chosen


class _Moves:
    """The best sets that are one drop or one swap away from a set."""

    def __init__(self, costs: Costs, chosen: Chosen) -> None:
        self._costs, self._chosen = costs, chosen
        pairs = np.flatnonzero(chosen[costs.kernel])
        is_first = np.diff(costs.problem[pairs], prepend=-1) > 0
        firsts, seconds = pairs[is_first], pairs[~is_first & np.roll(is_first, 1)]
        self._first, self._second = np.full((2, costs.problems), _UNSERVED)
        self._first[costs.problem[firsts]] = costs.share[firsts]
        self._second[costs.problem[seconds]] = costs.share[seconds]
        # An unserved problem loses nothing by a drop, so any kernel can stand as its owner.
        self._owner = np.full(costs.problems, chosen.argmax())
        self._owner[costs.problem[firsts]] = costs.kernel[firsts]
        self.total = float(self._first.sum())
        self.loss = np.bincount(self._owner, self._second - self._first, costs.kernels)

    def drop(self) -> Chosen:
        smaller = self._chosen.copy()
        smaller[np.where(smaller, self.loss, np.inf).argmin()] = False
        return smaller

    def swap(self) -> Chosen | None:
        costs = self._costs
        useful = (costs.share < self._second[costs.problem]) & ~self._chosen[costs.kernel]
        problem, kernel, share = costs.problem[useful], costs.kernel[useful], costs.share[useful]
        first, second = self._first[problem], self._second[problem]
        gain = np.bincount(kernel, np.maximum(first - share, 0), costs.kernels)
        swaps, swap = np.unique(kernel * costs.kernels + self._owner[problem], return_inverse=True)
        entering, leaving = np.divmod(swaps, costs.kernels)
        regained = np.bincount(swap, second - np.maximum(share, first))
        profit = gain[entering] - self.loss[leaving] + regained
        if profit.max(initial=0) < 1e-12:
            return None
        swapped = self._chosen.copy()
        swapped[entering[profit.argmax()]], swapped[leaving[profit.argmax()]] = True, False
        return swapped
