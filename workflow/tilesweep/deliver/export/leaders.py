"""Each family's best tiling for each problem, whichever family won it."""

import math

import pandas as pd

from tilesweep.core.problem import Kind, Problem, Shape
from tilesweep.deliver.export.choice import Row, is_verified
from tilesweep.families.candidates import baseline_kernel
from tilesweep.families.registry import all_families
from tilesweep.hardware.chip import Chip
from tilesweep.store.tables import PROBLEM_COLUMNS

_KEYS = [*PROBLEM_COLUMNS, "family"]


def tiling_leaders(best: pd.DataFrame, measurements: pd.DataFrame, chip: Chip) -> pd.DataFrame:
    """Return rows with the columns of `best`, whose `baseline_us` is the family's own heuristic."""
    names = [name for name, family in all_families().items() if family.struct]
    rows = measurements[measurements["family"].isin(names)]
    if rows.empty:
        return best.head(0)
    # A winner goes first, since a second look may have overruled the times.
    ranked = pd.concat([best[rows.columns], rows.sort_values(["time_us", "kernel"])])
    leaders = ranked[is_verified(ranked) & ranked["family"].isin(names)].drop_duplicates(_KEYS)
    of_problem = best[[*PROBLEM_COLUMNS, "count", "label", "baseline_us"]]
    leaders = of_problem.merge(leaders, on=PROBLEM_COLUMNS)

    timed = rows.set_index([*PROBLEM_COLUMNS, "kernel"])["time_us"].dropna()
    times_us: dict[object, float] = dict(timed.items())
    rivals = measurements.groupby(PROBLEM_COLUMNS)["family"].nunique()

    def heuristic_us(row: Row) -> float:
        key = tuple(row[column] for column in PROBLEM_COLUMNS)
        problem = Problem(Kind.from_row(row), Shape(row["batch"], row["m"], row["n"], row["k"]))
        name = baseline_kernel(all_families()[row["family"]], problem, chip).name
        # Outside the space it has no row, and shows only as the baseline of a lone family.
        otherwise_us = row["baseline_us"] if rivals[key] == 1 else math.nan
        time_us: float = times_us.get((*key, name), otherwise_us)
        return time_us

    return leaders.assign(baseline_us=list(map(heuristic_us, leaders.to_dict("records"))))
