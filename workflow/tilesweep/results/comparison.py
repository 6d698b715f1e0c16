"""Comparing two sweeps, winner by winner and row by row."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tilesweep.core.errors import UserError
from tilesweep.core.status import Status
from tilesweep.results.export.table import describe_problem
from tilesweep.results.range_outcomes import fixed_shapes
from tilesweep.store.columns import PROBLEM_COLUMNS
from tilesweep.store.manifest import read_manifest
from tilesweep.store.results import read_table

_ROW_KEY = [*PROBLEM_COLUMNS, "kernel"]
UNTRIED = (Status.NOT_RUN, Status.NOT_BUILT)

Row = dict[Any, Any]


class ChangeKind(StrEnum):
    SLOWER = "the same kernel is slower"
    FAILS = "the same kernel fails"
    NONE_WORKS = "no kernel works"
    MISSED = "a slower kernel wins, and the old winner was not tried"
    SHIPS_SLOWER = "a slower kernel ships"
    DECLINES = "now declined"
    VENDOR_WINS = "now declined for the vendor's operator"
    UNREACHED = "no longer timed"
    OTHER_WINS = "another kernel wins"
    OTHER_SHIPS = "another kernel ships"
    NOW_SHIPS = "no longer declined"
    FASTER = "the same kernel is faster"
    UNCHANGED = "unchanged"
    UNMATCHED = "still ships, but has no times to compare"
    UNTIMED = "not timed in the old sweep"
    GONE = "only in the old sweep"
    ADDED = "only in the new sweep"

    @property
    def is_regression(self) -> bool:
        return self in (
            ChangeKind.SLOWER,
            ChangeKind.FAILS,
            ChangeKind.NONE_WORKS,
            ChangeKind.MISSED,
            ChangeKind.SHIPS_SLOWER,
            ChangeKind.DECLINES,
            ChangeKind.VENDOR_WINS,
        )

    @property
    def is_compared(self) -> bool:
        return self not in (
            ChangeKind.UNREACHED,
            ChangeKind.UNMATCHED,
            ChangeKind.UNTIMED,
            ChangeKind.GONE,
            ChangeKind.ADDED,
        )


@dataclass(frozen=True)
class WinnerChange:
    """How one problem's winner changed between two sweeps."""

    problem: str
    verdict: ChangeKind
    old: Row | None = None
    """The old winner."""
    again: Row | None = None
    """That kernel in the new sweep."""
    new: Row | None = None
    """The new winner."""
    noise: float = 0.0


def compare_winners(old_folder: Path, new_folder: Path, tolerance: float) -> list[WinnerChange]:
    """Judge each problem that is in no range of either sweep. The others' winners may not ship."""
    old, new = (read_table(folder, "best.parquet") for folder in (old_folder, new_folder))
    _check_comparable(old, new)
    rows = read_table(new_folder, "measurements.parquet")
    again = _by_problem(rows.merge(old[_ROW_KEY].dropna(), on=_ROW_KEY))
    before, after = _by_problem(old), _by_problem(new)
    for folder in (old_folder, new_folder):
        manifest = read_manifest(folder)
        old, new = fixed_shapes(old, manifest), fixed_shapes(new, manifest)
    fixed = _by_problem(old) | _by_problem(new)
    return [_judge(before.get(key), again.get(key), after.get(key), tolerance) for key in fixed]


def is_one_measurement(old: Row | None, again: Row | None) -> bool:
    """Say whether the later sweep took a card's time from the cache. Only those have a date."""
    if not old or not again or pd.isna(old.get("measured_at")):
        return False
    return all(old[key] == again.get(key) for key in ("measured_at", "time_us", "host", "card"))


def noise_between(old: Any, new: Any, tolerance: float) -> Any:
    """Return the relative change that counts as noise, from two spreads or columns of them.

    It is the whole interquartile range, not the far smaller error of a median: launches in one
    minute on one card say little about another day.
    """
    return np.maximum(tolerance, (np.nan_to_num(old) + np.nan_to_num(new)) / 2)


def compare_rows(old_folder: Path, new_folder: Path, tolerance: float) -> pd.DataFrame:
    """Return the rows of both side by side. `change` is empty where they agree."""
    columns = [*_ROW_KEY, "status", "time_us", "spread"]
    old, new = (read_table(f, "measurements.parquet")[columns] for f in (old_folder, new_folder))
    rows = old.merge(new, "outer", _ROW_KEY, suffixes=("_old", "_new"))
    ratio = rows["time_us_new"] / rows["time_us_old"]
    limit = 1 + noise_between(rows["spread_old"], rows["spread_new"], tolerance)
    changes = {
        "not tried again": rows["status_new"].isna(),
        "newly tried": rows["status_old"].isna(),
        "with another status": rows["status_old"] != rows["status_new"],
        "slower": ratio > limit,
        "faster": 1 / ratio > limit,
    }
    return rows.assign(change=np.select(list(changes.values()), list(changes), ""))


def _check_comparable(old: pd.DataFrame, new: pd.DataFrame) -> None:
    for column in ("source", "timer", "l2_cache"):
        before, after = (set(t.loc[t["status"] == Status.OK, column].dropna()) for t in (old, new))
        if before and after and before != after:
            raise UserError(
                f"The old times have {column}={min(before)}, and the new {column}={min(after)}. "
                "Such times are never compared."
            )


def _by_problem(table: pd.DataFrame) -> dict[tuple[Any, ...], Row]:
    return {tuple(row[key] for key in PROBLEM_COLUMNS): row for row in table.to_dict("records")}


def _judge(old: Row | None, again: Row | None, new: Row | None, tolerance: float) -> WinnerChange:
    if not old or not new:
        return WinnerChange(
            describe_problem(old or new or {}), ChangeKind.GONE if old else ChangeKind.ADDED
        )
    if again and again["status"] in UNTRIED:
        again = None
    noise = float(noise_between(old["spread"], (again or new)["spread"], tolerance))
    return WinnerChange(
        describe_problem(old), _verdict(old, again, new, noise), old, again, new, noise
    )


def _verdict(old: Row, again: Row | None, new: Row, noise: float) -> ChangeKind:
    if old["status"] != Status.OK:
        return ChangeKind.UNTIMED
    if new["status"] != Status.OK:
        return ChangeKind.UNREACHED if new["status"] in UNTRIED else ChangeKind.NONE_WORKS
    if again is None:
        return (
            ChangeKind.MISSED
            if new["time_us"] > old["time_us"] * (1 + noise)
            else ChangeKind.OTHER_WINS
        )
    if again["status"] != Status.OK:
        return ChangeKind.FAILS
    if again["time_us"] > old["time_us"] * (1 + noise):
        return ChangeKind.SLOWER
    if new["kernel"] != old["kernel"]:
        return ChangeKind.OTHER_WINS
    return (
        ChangeKind.FASTER
        if again["time_us"] * (1 + noise) < old["time_us"]
        else ChangeKind.UNCHANGED
    )
