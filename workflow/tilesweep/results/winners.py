"""Picking each problem's winner."""

from pathlib import Path

import pandas as pd

from tilesweep.core.errors import UserError
from tilesweep.core.status import Source, Status
from tilesweep.results.export.table import describe_problem
from tilesweep.results.range_outcomes import fixed_shapes, read_outcomes
from tilesweep.store.columns import PROBLEM_COLUMNS
from tilesweep.store.manifest import read_manifest
from tilesweep.store.results import read_table


def pick_winners(measurements: pd.DataFrame, baselines_us: "pd.Series[float]") -> pd.DataFrame:
    """Return a row per value of the `problem` column, by which `baselines_us` is indexed too.

    It is the fastest `ok` row, and rows with a `confirmed_us` come first. Where nothing ran it is
    the model's pick. Where kernels ran and all failed, it names no kernel and has their most common
    status. Where all failed to compile, it has no `source` either.
    """
    order = [column for column in ("confirmed_us", "time_us", "kernel") if column in measurements]
    timed = measurements.loc[measurements["status"] == Status.OK, ["problem", *order]]
    # Only what ties for first place, since sorting a million names takes seconds.
    fastest = timed["time_us"] == timed.groupby("problem")["time_us"].transform("min")
    timed = timed[fastest | timed.get("confirmed_us", pd.Series(None, timed.index)).notna()]
    rows = [measurements.loc[timed.sort_values(order).drop_duplicates("problem").index]]
    for _, tried in measurements[~measurements["problem"].isin(timed["problem"])].groupby(
        "problem"
    ):
        ran = tried[tried["source"] != Source.PREDICTED]
        if len(ran):
            commonest = ran[ran["status"] == ran["status"].mode()[0]]
            rows.append(commonest[["problem", *PROBLEM_COLUMNS, "status", "source"]].head(1))
        elif len(built := tried[tried["status"] == Status.NOT_RUN]):
            rows.append(built.sort_values(["predicted_us", "kernel"]).head(1))
        elif len(failed := tried[tried["status"] == Status.COMPILE_FAILED]):
            rows.append(failed[["problem", *PROBLEM_COLUMNS, "status"]].head(1))
        else:
            rows.append(tried.sort_values(["predicted_us", "kernel"]).head(1))
    best = pd.concat(rows).sort_values("problem", ignore_index=True)
    best = best.reindex(columns=measurements.columns)
    best["baseline_us"] = best["problem"].map(baselines_us).where(best["status"] == Status.OK)
    best["speedup"] = best["baseline_us"] / best["time_us"]
    return best


def failed_problems(best: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of problems for which kernels were tried, and none worked."""
    return best[~best["status"].isin([Status.OK, Status.NOT_RUN, Status.NOT_BUILT])]


def check_all_worked(folder: Path) -> None:
    """Raise UserError if kernels were tried for a fixed shape or a range, and it has none."""
    manifest, best = read_manifest(folder), read_table(folder, "best.parquet")
    failed = failed_problems(fixed_shapes(best, manifest)).to_dict("records")
    ranges = [str(each.m_range) for each in read_outcomes(folder, manifest, best) if each.failed]
    if problems := "; ".join([*map(describe_problem, failed), *ranges]):
        raise UserError(
            f"No kernel worked for {problems}. The detail column of measurements.parquet says why."
        )
