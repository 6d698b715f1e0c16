"""The fewest kernels that keep a workload within a tolerance of its per-problem bests."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tilesweep.core.kernel import source_name
from tilesweep.results.export.cover_exact import solve_exactly
from tilesweep.results.export.cover_search import Costs, search

Counts = Sequence[int] | Mapping[int, int]

# So that a loss of exactly the tolerance is within it.
_ROUNDING = 1 + 1e-9


@dataclass(frozen=True)
class Cover:
    kernels: dict[int, str]
    """The kernel that each problem gets."""
    exact: bool
    """No smaller set exists, nor a faster one of this size. Either way it meets the tolerances."""


def find_cover(
    rows: pd.DataFrame, counts: Counts, tolerance: float, shape_tolerance: float | None
) -> Cover:
    """Return the fewest kernels that are within the tolerances.

    `rows` has `problem`, `kernel` and `time_us`. Their order doesn't matter.

    Kernels that share a source count as one, so each problem keeps its best run-time axes.
    """
    rows = rows[["problem", "kernel", "time_us"]].dropna().drop_duplicates(["problem", "kernel"])
    if rows.empty:
        return Cover({}, exact=True)
    kernel, names = pd.factorize(rows["kernel"].astype(str), sort=True)
    source, sources = pd.factorize(names.map(source_name), sort=True)
    rows = rows.assign(kernel=kernel, source=source[kernel])
    if len(sources) < len(names):
        rows = rows.sort_values(["time_us", "kernel"]).drop_duplicates(["problem", "source"])
    problem, problems = pd.factorize(rows["problem"], sort=True)
    kernel, source = rows["kernel"].to_numpy(), rows["source"].to_numpy()
    times_us = rows["time_us"].to_numpy(float)
    best_us = pd.Series(times_us).groupby(problem).min().to_numpy()
    calls = np.array([counts[each] for each in problems], float)

    lost_us = calls[problem] * (times_us - best_us[problem])
    allowance_us = tolerance * (calls * best_us).sum() * _ROUNDING
    usable = lost_us <= allowance_us
    if shape_tolerance is not None:
        usable &= times_us - best_us[problem] <= shape_tolerance * best_us[problem] * _ROUNDING
    order = np.lexsort((source, times_us, problem))
    order = order[usable[order]]
    shares = lost_us[order] / (allowance_us or 1)
    costs = Costs(problem[order], source[order], shares, len(problems), len(sources))

    found = search(costs)
    proven = solve_exactly(costs, found)
    picks = kernel[order][costs.assign(found if proven is None else proven)]
    kernels = dict(zip(problems.tolist(), names[picks].tolist(), strict=True))
    return Cover(kernels, exact=proven is not None)
