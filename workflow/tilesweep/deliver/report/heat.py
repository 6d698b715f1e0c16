"""Each problem's best time for each pair of tile M and N, or of a family's own first two axes."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from tilesweep.core.status import Source, Status
from tilesweep.deliver.report.entries import UNTRIED, Entry
from tilesweep.deliver.summary import describe_kernel
from tilesweep.store.tables import axes_of

MOST_CELLS = 150_000
"""In all maps together."""
_MOST_IN_A_MAP = 5_000
_USUAL_AXES = ("l1_m", "l1_n")


def heat_maps(trials: pd.DataFrame, entries: Sequence[Entry]) -> dict[str, Any]:
    """Return the `maps` by problem, and the `kernels` that their cells give by number."""
    rows = _with_times(trials, entries)
    most = max(1, min(_MOST_IN_A_MAP, MOST_CELLS // len(entries)))
    kernels: dict[str, int] = {}
    maps = {}
    for axes, problems in _by_axes(trials, entries).items():
        own = rows["problem"].isin(problems)
        tried = rows[own].join(trials[list(axes)])
        cells = _cells(tried.dropna(subset=list(axes)), axes)
        counts = cells.groupby("problem").size()
        cells = cells.groupby("problem").head(most)
        columns = {name: cells[axis].to_numpy(int) for name, axis in zip("yx", axes, strict=False)}
        columns |= {
            "us": np.array([float(f"{us:.5g}") if us < np.inf else None for us in cells["us"]]),
            "tried": cells["tried"].to_numpy(),
            "kernel": _numbered(trials.loc[cells.index, ["kernel", "family"]], kernels),
        }
        for problem, places in cells.groupby("problem").indices.items():
            about = {"axes": axes, "cells": int(counts.at[problem])}
            maps[str(problem)] = about | {k: each[places].tolist() for k, each in columns.items()}
    return {"maps": maps, "kernels": list(kernels)}


def _with_times(trials: pd.DataFrame, entries: Sequence[Entry]) -> pd.DataFrame:
    """A problem's `us` are all observed or all predicted. A failure's is infinite."""
    modelled = [each.index for each in entries if each.source == Source.PREDICTED and each.time_us]
    untried = trials["status"].isin(UNTRIED)
    estimated = untried & trials["problem"].isin(modelled) & trials["predicted_us"].notna()
    us = trials["time_us"].where(trials["status"] == Status.OK)
    us = us.mask(estimated, trials["predicted_us"]).fillna(np.inf)
    return trials[["problem"]].assign(us=us)[estimated | ~untried]


def _by_axes(trials: pd.DataFrame, entries: Sequence[Entry]) -> dict[tuple[str, ...], list[int]]:
    """The axes are the winner's. Without one, they are those of the first kernel tried."""
    firsts = trials.drop_duplicates("problem").set_index("problem")
    present = firsts[axes_of(firsts.columns)].notna().to_dict("index")
    problems = defaultdict(list)
    for entry in entries:
        axes = list(entry.axes) or [
            str(a) for a, has in present.get(entry.index, {}).items() if has
        ]
        if axes:
            usual = set(_USUAL_AXES) <= set(axes)
            problems[_USUAL_AXES if usual else tuple(axes[:2])].append(entry.index)
    return problems


def _cells(rows: pd.DataFrame, axes: tuple[str, ...]) -> pd.DataFrame:
    """Return each cell's fastest row, fastest first, with how many kernels were `tried` in it."""
    by_cell = rows.groupby(["problem", *axes])["us"]
    cells = rows.loc[by_cell.idxmin().to_numpy()].assign(tried=by_cell.size().to_numpy())
    return cells.sort_values("us", kind="stable")


def _numbered(rows: pd.DataFrame, numbers: dict[str, int]) -> Any:
    """Describe each kernel once, and return its number for each row."""
    codes, _ = pd.factorize(rows["kernel"])
    distinct = rows.drop_duplicates("kernel").to_dict("records")
    names = (describe_kernel(row).replace("\n", " ") for row in distinct)
    return np.array([numbers.setdefault(name, len(numbers)) for name in names], int)[codes]
