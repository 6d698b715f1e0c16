"""The kernels that may ship for a range, with their predicted times and where they are legal."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from tilesweep.core.problem import Problem
from tilesweep.families.enumeration import legal_for_problem
from tilesweep.families.family import Family
from tilesweep.search.candidates import Bools, Floats, Ints
from tilesweep.search.ranges.favourites import favourites
from tilesweep.stages.planning.contenders import Contenders, with_predictions
from tilesweep.store.files import replacing
from tilesweep.sweep.budgets import roofline_us
from tilesweep.sweep.ranges import Cell, problem_at
from tilesweep.sweep.sweep import RangeTask, Sweep

_LEADERS_AT_AN_ANCHOR = 12
# The model ranks all kernels at values of M that are about this factor apart.
_RANKINGS_APART = 1.25


@dataclass(frozen=True)
class RangePool:
    """Tables with a row for each kernel, and a column for each probe."""

    ids: Ints
    prior_us: Floats
    legal: Bools
    """For every M of the probe's cell."""
    is_baseline: Bools

    def save(self, path: Path) -> None:
        with replacing(path) as temporary, temporary.open("wb") as file:
            np.savez(file, **vars(self))

    @classmethod
    def load(cls, path: Path) -> "RangePool":
        with np.load(path) as arrays:
            return cls(**arrays)


def gather_pool(
    task: RangeTask, timed: pd.DataFrame, contenders: Contenders, sweep: Sweep
) -> RangePool:
    """Pool the baselines, the anchors' fastest and the model's favourites.

    `timed` has the anchors' `ok` rows.
    """
    catalogue = contenders.catalogue
    places = {task.index_of(m): place for place, m in enumerate(task.probes)}
    baselines = [
        (id_, places[index])
        for (index, family), id_ in catalogue.baselines.items()
        if index in places and family in sweep.toolchains
    ]
    leaders = (
        timed.sort_values(["time_us", "kernel"]).groupby("problem").head(_LEADERS_AT_AN_ANCHOR)
    )
    wanted = [*(id_ for id_, _ in baselines), *leaders["kernel_id"]]
    ids = np.unique([*wanted, *_favourites(task, contenders, sweep)])
    kernels = catalogue.table(ids)

    prior_us = np.empty((len(ids), len(places)))
    legal, is_baseline = np.zeros((2, *prior_us.shape), bool)
    for id_, place in baselines:
        is_baseline[np.searchsorted(ids, id_), place] = True
    families = {name: sweep.family(name) for name in kernels["family"].unique()}
    # A server has the groups' sizes only on the device.
    needs_list = any(each.reads_group_list for each in families.values())
    for name, family in families.items():
        rows = (kernels["family"] == name).to_numpy()
        own = kernels.loc[rows, list(family.wide.axes)].astype(np.int64)
        tiles = {axis: own[axis].to_numpy() for axis in family.wide.axes}
        for index, place in places.items():
            prior_us[rows, place] = _prior_us(own, family, sweep.problem(index), sweep)
        if family.reads_group_list or not needs_list:
            by_cell = [_legal_throughout(tiles, family, cell, task, sweep) for cell in task.cells]
            legal[rows] = np.repeat(by_cell, [len(x.probes) for x in task.cells], axis=0).T
    return RangePool(ids, prior_us, legal, is_baseline)


def _favourites(task: RangeTask, contenders: Contenders, sweep: Sweep) -> Ints:
    if sweep.settings.prior != "model":
        return np.empty(0, np.int64)
    steps = {round(np.log(m) / np.log(_RANKINGS_APART)): m for m in task.probes}
    columns, traits = [], pd.DataFrame()
    for index in map(task.index_of, steps.values()):
        families, runs = contenders.searched(index)
        if runs:
            kernels = contenders.predicted(index, families).dropna(subset="predicted_us")
            kernels = kernels[~kernels["baseline_only"]].drop(columns=["default", "baseline_only"])
            columns.append(kernels.pop("predicted_us"))
            traits = pd.concat([traits, kernels[~kernels.index.isin(traits.index)]])
    if traits.empty:
        return np.empty(0, np.int64)
    times_us = np.column_stack([x.reindex(traits.index, fill_value=np.inf) for x in columns])
    ids: Ints = traits.index.to_numpy()[favourites(times_us, traits)]
    return ids


def _prior_us(kernels: pd.DataFrame, family: Family, problem: Problem, sweep: Sweep) -> Floats:
    """Return the model's times, or without a model the roofline's, which show the trend with M."""
    if family.modelled and sweep.settings.prior == "model":
        return with_predictions(kernels, problem, family, sweep)["predicted_us"].to_numpy()
    return np.full(len(kernels), roofline_us(problem, sweep.chip))


def _legal_throughout(
    tiles: dict[str, Ints], family: Family, cell: Cell, task: RangeTask, sweep: Sweep
) -> Bools:
    """Say which tiles meet their family's rules, and no known fault, at every M of a cell."""
    legal = np.ones(len(next(iter(tiles.values()))), bool)
    for m in range(cell.m_from, cell.m_to + 1):
        problem = problem_at(task.m_range, m, sweep.settings.seed)
        if family.why_not(problem) is not None or family.caution(problem) is not None:
            return np.zeros_like(legal)
        legal &= legal_for_problem(family, tiles, problem, sweep.chip)
    return legal
