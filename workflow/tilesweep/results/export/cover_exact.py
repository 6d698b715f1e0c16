"""The best cover, proven by trying all sets or by integer programming, where that is quick."""

import functools
import itertools
import math

import numpy as np

from tilesweep.results.export.cover_search import Chosen, Costs, Indices

# Work is counted, never timed, so that every machine finds the same set.
_MOST_PROBLEMS = 200
_MOST_PAIRS = 1500
_MOST_NODES = 100
# Up to here, trying every set takes less time than loading the solver.
_MOST_SETS = 5000
_OPTIMAL, _INFEASIBLE = 0, 2


class _TooHardError(Exception):
    pass


def solve_exactly(costs: Costs, found: Chosen) -> Chosen | None:
    """Return the best cover, or None if proving it would take too long.

    `found` is one that is within the tolerance.
    """
    if found.sum() == 1:
        return _best_single(costs)
    if len(costs.share) == costs.problems:
        return found
    try:
        pairs = _undominated_pairs(costs)
        if len(pairs) == costs.problems:
            return np.isin(np.arange(costs.kernels), costs.kernel[pairs])
        best = found
        kernels = len(np.unique(costs.kernel[pairs]))
        for size in range(min(found.sum(), kernels), 0, -1):
            solve = _try_every_set if math.comb(kernels, size) <= _MOST_SETS else _fastest_of_size
            fastest = solve(costs, pairs, size)
            if fastest is None or costs.total(fastest) > 1:
                break
            best = fastest
    except _TooHardError:
        return None
    return best


def _best_single(costs: Costs) -> Chosen:
    serves_all = np.bincount(costs.kernel) == costs.problems
    totals = np.where(serves_all, np.bincount(costs.kernel, costs.share), np.inf)
    chosen: Chosen = np.arange(costs.kernels) == totals.argmin()
    return chosen


def _undominated_pairs(costs: Costs) -> Indices:
    """Leave out each kernel that another matches or beats on every problem."""
    if costs.problems > _MOST_PROBLEMS:
        raise _TooHardError
    kernels, row = np.unique(costs.kernel, return_inverse=True)
    table = np.full((len(kernels), costs.problems), np.inf)
    table[row, costs.problem] = costs.share
    served = np.bincount(row)
    kept: list[int] = []
    for each in np.lexsort((np.bincount(row, costs.share), -served)):
        if not (table[kept] <= table[each]).all(axis=1).any():
            kept.append(each)
            if served[kept].sum() > _MOST_PAIRS:
                raise _TooHardError
    return np.flatnonzero(np.isin(row, kept))


def _try_every_set(costs: Costs, pairs: Indices, size: int) -> Chosen | None:
    kernels, row = np.unique(costs.kernel[pairs], return_inverse=True)
    table = np.full((len(kernels), costs.problems), np.inf)
    table[row, costs.problem[pairs]] = costs.share[pairs]
    sets = np.array(list(itertools.combinations(range(len(kernels)), size)))
    totals = functools.reduce(np.minimum, (table[each] for each in sets.T)).sum(axis=1)
    fastest = kernels[sets[totals.argmin()]]
    return np.isin(np.arange(costs.kernels), fastest) if np.isfinite(totals.min()) else None


def _fastest_of_size(costs: Costs, pairs: Indices, size: int) -> Chosen | None:
    """Solve the integer program, whose variables say which pairs are used, then which kernels."""
    # Most small sweeps never get here, and this import is slow.
    from scipy import optimize, sparse

    kernels, kernel = np.unique(costs.kernel[pairs], return_inverse=True)
    ones, each = np.ones(len(pairs)), np.arange(len(pairs))
    is_kernel = np.r_[0 * ones, np.ones(len(kernels))]
    of_problem = sparse.csr_array(
        (ones, (costs.problem[pairs], each)), shape=(costs.problems, len(is_kernel))
    )
    needs_kernel = sparse.hstack(
        [sparse.eye_array(len(pairs)), sparse.csr_array((-ones, (each, kernel)))]
    )
    result = optimize.milp(
        np.r_[costs.share[pairs], np.zeros(len(kernels))],
        integrality=is_kernel,
        bounds=optimize.Bounds(0, 1),
        constraints=[(of_problem, 1, 1), (needs_kernel, -np.inf, 0), (is_kernel, 0, size)],
        options={"node_limit": _MOST_NODES, "mip_rel_gap": 0},
    )
    if result.status == _INFEASIBLE:
        return None
    if result.status != _OPTIMAL:
        raise _TooHardError
    return np.isin(np.arange(costs.kernels), kernels[result.x[len(pairs) :] > 0.5])
