"""Picking each problem's winner."""

import pandas as pd

from tilesweep.core.status import Source, Status

PROBLEM_COLUMNS = ["op", "dtype", "out_dtype", "layout", "batch", "m", "n", "k", "groups"]


def pick_winners(measurements: pd.DataFrame, baselines_us: "pd.Series[float]") -> pd.DataFrame:
    """Return a row per value of the `problem` column, by which `baselines_us` is indexed too.

    It is the fastest `ok` row, and rows with a `confirmed_us` come first. Where nothing ran it is
    the model's pick. Where kernels ran and all failed, it names no kernel and has their most common
    status.
    """
    order = [column for column in ("confirmed_us", "time_us", "kernel") if column in measurements]
    rows = []
    for _, tried in measurements.groupby("problem"):
        ok = tried[tried["status"] == Status.OK]
        ran = tried[tried["source"] != Source.PREDICTED]
        if len(ok):
            rows.append(ok.sort_values(order).head(1))
        elif len(ran):
            commonest = ran[ran["status"] == ran["status"].mode()[0]]
            rows.append(commonest[["problem", *PROBLEM_COLUMNS, "status", "source"]].head(1))
        else:
            built = tried[tried["status"] == Status.NOT_RUN]
            failed = tried[tried["status"] == Status.COMPILE_FAILED]
            pool = next(pool for pool in (built, failed, tried) if len(pool))
            rows.append(pool.sort_values(["predicted_us", "kernel"]).head(1))
    best = pd.concat([measurements.head(0), *rows], ignore_index=True)
    best["baseline_us"] = best["problem"].map(baselines_us).where(best["status"] == Status.OK)
    best["speedup"] = best["baseline_us"] / best["time_us"]
    return best


def failed_problems(best: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of problems for which kernels were tried, and none worked."""
    return best[~best["status"].isin([Status.OK, Status.NOT_RUN, Status.NOT_BUILT])]
