"""Each family's best tiling for each problem, whichever family won it."""

import math

import pandas as pd

from tilesweep.families.registry import all_families
from tilesweep.results.export.choice import Row, is_verified
from tilesweep.store.columns import PROBLEM_COLUMNS
from tilesweep.store.manifest import Manifest

_KEYS = [*PROBLEM_COLUMNS, "family"]


def tiling_leaders(
    best: pd.DataFrame, measurements: pd.DataFrame, manifest: Manifest
) -> pd.DataFrame:
    """Return rows with the columns of `best`, whose `baseline_us` is the family's own heuristic."""
    names = [name for name, family in all_families().items() if family.struct]
    rows = measurements[measurements["family"].isin(names)]
    if rows.empty:
        return best.head(0)
    # A winner goes first, since a second look may have overruled the times.
    ranked = pd.concat([best[rows.columns], rows.sort_values(["time_us", "kernel"])])
    leaders = ranked[is_verified(ranked) & ranked["family"].isin(names)].drop_duplicates(_KEYS)
    leaders = best[[*PROBLEM_COLUMNS, "count", "label"]].merge(leaders, on=PROBLEM_COLUMNS)

    def key(row: Row) -> tuple[object, ...]:
        return tuple(row[column] for column in _KEYS)

    times_us = {key(row): row["time_us"] for row in manifest.heuristics}
    baselines_us = [times_us.get(key(row), math.nan) for row in leaders.to_dict("records")]
    return leaders.assign(baseline_us=baselines_us)
