"""Which kernel each problem gets in an export, and which problems are declined."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from tilesweep.core.status import Source, Status
from tilesweep.deliver.export.cover import find_cover
from tilesweep.store.manifest import Manifest
from tilesweep.store.tables import PROBLEM_COLUMNS

Row = dict[Any, Any]

# Enough to break a tie in the winner's favour, and too little to show in a loss.
_BEHIND = 1 + 1e-7


@dataclass(frozen=True)
class Tolerances:
    total: float
    shape: float | None

    @classmethod
    def of(cls, manifest: Manifest) -> "Tolerances":
        config = manifest["config"]
        return cls(config.get("export_tolerance", 0.02), config.get("export_shape_tolerance"))


@dataclass(frozen=True)
class Choice:
    picks: dict[int, Row]
    """Rows of measurements, by the position of their problem in `best`."""
    exact: bool


def vendor_won(best: pd.DataFrame) -> "pd.Series[bool]":
    """Say for each row of `best` whether the vendor's operator was timed, and not beaten."""
    if "vendor_us" not in best:
        return pd.Series(False, best.index)
    beaten = best.reindex(columns=["beats_vendor"])["beats_vendor"].isin([True])
    return best["vendor_us"].notna() & ~beaten


def is_verified(rows: pd.DataFrame) -> "pd.Series[bool]":
    return (rows["status"] == Status.OK) & (rows["verified"] == 1)


def rows_to_cover(best: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """Return the `ok` rows for `choose_kernels`. Both tables have a `problem` column.

    Problems where the vendor won are left out. A row that is faster than its problem's winner lost
    the second look, and so gets a time just behind the winner's.
    """
    winners = best[(best["status"] == Status.OK) & ~vendor_won(best)].set_index("problem")
    rows = rows[(rows["status"] == Status.OK) & rows["problem"].isin(winners.index)]
    best_us = rows["problem"].map(winners["time_us"])
    is_winner = rows["kernel"].astype(object) == rows["problem"].map(winners["kernel"])
    times_us = rows["time_us"].where(is_winner | (rows["time_us"] >= best_us), best_us * _BEHIND)
    return rows[["problem", "kernel"]].assign(time_us=times_us)


def choose(best: pd.DataFrame, measurements: pd.DataFrame, tolerances: Tolerances) -> Choice:
    best = best.assign(problem=range(len(best)))
    counts = best["count"].fillna(1).tolist()
    winners = best[is_verified(best)]
    # Problems that differ only in their groups' sizes can't be told apart in `measurements`.
    twins = best.duplicated(PROBLEM_COLUMNS, keep=False)[winners.index]
    keys = winners.loc[~twins, [*PROBLEM_COLUMNS, "problem"]]
    tried = measurements[is_verified(measurements)].merge(keys, on=PROBLEM_COLUMNS)
    rows = pd.concat([winners[tried.columns], tried], ignore_index=True)
    rows = rows.drop_duplicates(["problem", "kernel"])
    cover = find_cover(rows_to_cover(winners, rows), counts, tolerances.total, tolerances.shape)
    picked = rows[rows["kernel"].astype(object) == rows["problem"].map(cover.kernels)]
    return Choice({row["problem"]: row for row in picked.to_dict("records")}, cover.exact)


def why_declined(winner: Row) -> str:
    """For a problem that got no kernel, although the vendor didn't win."""
    if winner["status"] == Status.OK:
        return "its winner's output was not checked in full"
    if winner["source"] == Source.PREDICTED:
        return f"no kernel ran ({winner['status']})"
    return f"no kernel worked ({winner['status']})"
