"""Choosing which kernels to try on one problem, round by round.

The first round spends half the budget on default tiles, the model's best kernel of each family,
and its best for each of its best block sizes. The second corrects the model by what the first
found, and spends the rest. Default tiles take a quarter of the budget at most, but at least one.
"""

import numpy as np
import pandas as pd

from tilesweep.core.problem import Problem
from tilesweep.search.model import Tiling

ROUNDS = 2

# The correction reorders only this many of the model's favourites.
_SHORTLIST = 2000


def first_round(
    kernels: pd.DataFrame, problem: Problem, defaults: pd.Index, budget: int, *, only_round: bool
) -> pd.Index:
    """Return labels of `kernels`, whose `predicted_us` column is the model's estimate."""
    ranked = _ranked(kernels, problem)
    leaders, varied = (ranked.drop_duplicates(key).index for key in (["family"], ["m", "n"]))
    count = budget if only_round else (budget + 1) // 2
    defaults = ranked.index[ranked.index.isin(defaults)][: max(budget // 4, 1)]
    return _first(count, defaults, leaders, varied, ranked.index)


def second_round(
    kernels: pd.DataFrame, problem: Problem, times_us: "pd.Series[float]", budget: int
) -> pd.Index:
    """`times_us` has the label of each kernel that was tried, with NaN for those that failed."""
    ranked = _ranked(kernels, problem)
    timed = times_us.dropna()
    untried = ranked.drop(times_us.index)
    count = max(budget - len(times_us), 0)
    tile = ["family", "m", "n", "k", "slice_k"]
    distinct = pd.concat([ranked.loc[times_us.index], untried]).drop_duplicates(tile)
    shortlist = distinct.drop(times_us.index, errors="ignore").head(_SHORTLIST)
    if timed.empty:
        return _first(count, shortlist.index, untried.index)

    # The model says little about swizzles, so try the leader's tile with the others.
    leader = ranked.loc[[timed.idxmin()], tile].iloc[0]
    twins = untried.index[(untried[tile] == leader).all(axis=1)][: count // 4]
    corrected = _corrected(shortlist, ranked.loc[timed.index], timed)
    # Families differ less than tiles do, so each tile goes to its most promising family first.
    best = shortlist.loc[corrected.sort_values(kind="stable").index]
    return _first(count, twins, best.drop_duplicates(tile[1:]).index, best.index, untried.index)


def _ranked(kernels: pd.DataFrame, problem: Problem) -> pd.DataFrame:
    """Describe kernels by the tile that the problem uses, so that oversized ones count as one."""
    used = pd.DataFrame(vars(Tiling.of(kernels, problem)), index=kernels.index)
    return used.join(kernels[["family", "predicted_us"]]).sort_values("predicted_us", kind="stable")


def _corrected(
    wanted: pd.DataFrame, timed: pd.DataFrame, times_us: "pd.Series[float]"
) -> "pd.Series[float]":
    """Scale each prediction by the model's error on timed kernels, the nearest counting most."""
    sizes = ["m", "n", "k", "slice_k"]
    gaps = np.log2(wanted[sizes].to_numpy())[:, None] - np.log2(timed[sizes].to_numpy())
    other_family = wanted["family"].to_numpy()[:, None] != timed["family"].to_numpy()
    weights = 1 / (0.25 + (gaps**2).sum(axis=2) + other_family) ** 2
    log_errors = np.log(times_us.to_numpy() / timed["predicted_us"].to_numpy())
    factors = np.exp((weights * log_errors).sum(axis=1) / weights.sum(axis=1))
    # Rounded, so that the last bit of one machine's logarithm can't change the plan.
    corrected: pd.Series[float] = (wanted["predicted_us"] * factors).round(6)
    return corrected


def _first(count: int, *preferences: pd.Index) -> pd.Index:
    labels = np.concatenate([labels.to_numpy(np.int64)[:count] for labels in preferences])
    first: pd.Index = pd.Index(labels).unique()[:count]
    return first
