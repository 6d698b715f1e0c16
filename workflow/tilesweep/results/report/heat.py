"""The heat maps: a problem's best time for each tile M and N, or a family's first two axes."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from tilesweep.core.status import Source, Status
from tilesweep.results.labels import describe_kernel
from tilesweep.results.report.entries import UNTRIED, ProblemEntry
from tilesweep.store.columns import axes_of

MOST_CELLS = 150_000
"""In all maps together."""
_MOST_IN_A_MAP = 5_000
_FASTEST = 7
_TILE_AXES = (("l1_m", "l1_n"), ("tile_m", "tile_n"), ("base_m", "base_n"))


def heat_maps(trials: pd.DataFrame, entries: Sequence[ProblemEntry]) -> dict[str, Any]:
    """Return each problem's `maps` and `fastest` kernels, which index the list `kernels`."""
    rows = _with_times(trials, entries)
    most = max(1, min(_MOST_IN_A_MAP, MOST_CELLS // len(entries)))
    kernels: dict[str, int] = {}
    maps = {}
    for axes, problems in _by_axes(trials, entries).items():
        places = pd.DataFrame({name: trials[axis] for name, axis in zip("yx", axes, strict=False)})
        own = rows[rows["problem"].isin(problems)].join(places).dropna()
        cells = _cells(own, list(places.columns))
        counts = cells["problem"].value_counts().to_dict()
        cells = cells.groupby("problem").head(most)
        cells = cells.assign(kernel=_numbered(trials, cells.index, kernels))
        for problem, columns in _by_problem(cells).items():
            maps[problem] = columns | {"axes": axes, "cells": counts[problem]}
    fastest = rows[rows["us"] < np.inf].sort_values("us", kind="stable")
    fastest = fastest.groupby("problem").head(_FASTEST)
    fastest = fastest.assign(kernel=_numbered(trials, fastest.index, kernels))
    return {"maps": maps, "fastest": _by_problem(fastest), "kernels": list(kernels)}


def _by_problem(rows: pd.DataFrame) -> dict[Any, dict[str, list[Any]]]:
    columns = {
        name: rows[name].to_numpy(int if pd.api.types.is_numeric_dtype(rows[name]) else object)
        for name in rows.columns.drop(["problem", "us"])
    }
    columns["us"] = np.array([float(f"{us:.6g}") if us < np.inf else None for us in rows["us"]])
    problems = rows["problem"].tolist()
    return {
        problems[places[0]]: {name: column[places].tolist() for name, column in columns.items()}
        for places in rows.groupby("problem").indices.values()
    }


def _with_times(trials: pd.DataFrame, entries: Sequence[ProblemEntry]) -> pd.DataFrame:
    """Return each row's time as `us`: all observed or all predicted, and infinite for a failure.

    The model picks among the kernels that were built if there are any, and so do we.
    """
    modelled = [each for each in entries if each.source == Source.PREDICTED and each.time_us]
    estimated = pd.Series(False, trials.index)
    for status in UNTRIED:
        problems = [each.index for each in modelled if each.status == status]
        estimated |= (trials["status"] == status) & trials["problem"].isin(problems)
    estimated &= trials["predicted_us"].notna()
    us = trials["time_us"].where(trials["status"] == Status.OK)
    us = us.mask(estimated, trials["predicted_us"]).fillna(np.inf)
    return trials[["problem"]].assign(us=us)[estimated | ~trials["status"].isin(UNTRIED)]


def _by_axes(
    trials: pd.DataFrame, entries: Sequence[ProblemEntry]
) -> dict[tuple[str, ...], list[int]]:
    """Group the problems by their map's axes: the winner's, or else the first kernel's."""
    firsts = trials.drop_duplicates("problem").set_index("problem")
    present = firsts[axes_of(firsts.columns)].notna().to_dict("index")
    problems = defaultdict(list)
    for entry in entries:
        axes = list(entry.axes) or [
            str(a) for a, has in present.get(entry.index, {}).items() if has
        ]
        if axes:
            tiles = (pair for pair in _TILE_AXES if set(pair) <= set(axes))
            problems[next(tiles, tuple(axes[:2]))].append(entry.index)
    return problems


def _cells(rows: pd.DataFrame, axes: list[str]) -> pd.DataFrame:
    """Return each cell's fastest row, fastest first, with how many kernels were `tried` in it."""
    by_cell = rows.groupby(["problem", *axes])["us"]
    cells = rows.loc[by_cell.idxmin().to_numpy()].assign(tried=by_cell.size().to_numpy())
    return cells.sort_values("us", kind="stable")


def _numbered(trials: pd.DataFrame, which: pd.Index, numbers: dict[str, int]) -> np.ndarray:
    """Describe each kernel once, and return its number for each row."""
    rows = trials.loc[which, ["kernel", "family"]]
    codes, _ = pd.factorize(rows["kernel"])
    names = map(describe_kernel, rows.drop_duplicates("kernel").to_dict("records"))
    return np.array([numbers.setdefault(name, len(numbers)) for name in names], int)[codes]
