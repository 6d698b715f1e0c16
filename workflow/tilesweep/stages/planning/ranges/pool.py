"""The kernels that may ship for a range, with their predicted times and where they are legal."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from tilesweep.core.problem import Problem
from tilesweep.families.enumeration import legal_for_problem
from tilesweep.families.family import Family
from tilesweep.search.candidates import Bools, Floats, Hashes, Ints, Points
from tilesweep.search.ranges.errors import describe
from tilesweep.search.ranges.favourites import favourites, shortlisted
from tilesweep.stages.planning.contenders import Contenders, with_predictions
from tilesweep.stages.planning.features import Features
from tilesweep.store.files import replacing
from tilesweep.sweep.budgets import roofline_us
from tilesweep.sweep.ranges import Cell, problem_at
from tilesweep.sweep.sweep import RangeTask, Sweep

_LEADERS_AT_AN_ANCHOR = 12
# The model ranks all kernels at values of M that are about this factor apart.
_RANKINGS_APART = 1.25
# It then compares those that did well at up to so many, evenly spread over the probes.
_MOST_COMPARISONS = 160


@dataclass(frozen=True)
class RangePool:
    """Tables with a row for each kernel, and a column for each probe."""

    ids: Ints
    prior_us: Floats
    legal: Bools
    """For every M of the probe's cell."""
    is_baseline: Bools
    sizes: Floats
    categories: Hashes
    """These two are the grid's points."""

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

    prior_us = _predicted_us(kernels, task.probes, task, sweep)
    legal, is_baseline = np.zeros((2, *prior_us.shape), bool)
    for id_, place in baselines:
        is_baseline[np.searchsorted(ids, id_), place] = True
    # A server has the groups' sizes only on the device.
    needs_list = any(sweep.family(name).reads_group_list for name in kernels["family"].unique())
    for family, rows, own in _by_family(kernels, sweep):
        if family.reads_group_list or not needs_list:
            tiles = {axis: own[axis].to_numpy() for axis in family.wide.axes}
            by_cell = [_legal_throughout(tiles, family, cell, task, sweep) for cell in task.cells]
            legal[rows] = np.repeat(by_cell, [len(x.probes) for x in task.cells], axis=0).T
    points = _points(kernels, catalogue.axes, prior_us, task, sweep)
    return RangePool(ids, prior_us, legal, is_baseline, points.sizes, points.categories)


def _favourites(task: RangeTask, contenders: Contenders, sweep: Sweep) -> Ints:
    steps = {round(np.log(m) / np.log(_RANKINGS_APART)): m for m in task.probes}
    shortlists = []
    for index in map(task.index_of, steps.values()) if sweep.settings.prior == "model" else ():
        families, runs = contenders.searched(index)
        if runs:
            kernels = contenders.predicted(index, families).dropna(subset="predicted_us")
            kernels = kernels[~kernels["baseline_only"]].drop(columns=["default", "baseline_only"])
            shortlists.append(kernels.iloc[shortlisted(kernels.pop("predicted_us").to_numpy())])
    if not shortlists:
        return np.empty(0, np.int64)
    kernels = pd.concat(shortlists)
    kernels = kernels[~kernels.index.duplicated()].sort_index()
    sizes = task.probes[:: -(-len(task.probes) // _MOST_COMPARISONS)]
    times_us = _predicted_us(kernels, sizes, task, sweep)
    for family, rows, own in _by_family(kernels, sweep):
        tiles = {axis: own[axis].to_numpy() for axis in family.wide.axes}
        legal = [_legal_throughout(tiles, family, Cell(m, m), task, sweep) for m in sizes]
        times_us[rows] = np.where(np.transpose(legal), times_us[rows], np.inf)
    ids: Ints = kernels.index.to_numpy()[favourites(times_us, kernels)]
    return ids


def _by_family(kernels: pd.DataFrame, sweep: Sweep) -> Iterator[tuple[Family, Bools, pd.DataFrame]]:
    """Yield each family of a table, with a mask of its rows, and their own axes."""
    for name in kernels["family"].unique():
        family, rows = sweep.family(name), (kernels["family"] == name).to_numpy()
        yield family, rows, kernels.loc[rows, list(family.wide.axes)].astype(np.int64)


def _predicted_us(kernels: pd.DataFrame, sizes: list[int], task: RangeTask, sweep: Sweep) -> Floats:
    problems = [sweep.problem(task.index_of(m)) for m in sizes]
    times_us = np.empty((len(kernels), len(sizes)))
    for family, rows, own in _by_family(kernels, sweep):
        times_us[rows] = np.column_stack([_prior_us(own, family, x, sweep) for x in problems])
    return times_us


def _points(
    kernels: pd.DataFrame, axes: list[str], prior_us: Floats, task: RangeTask, sweep: Sweep
) -> Points:
    families = [sweep.family(name) for name in kernels["family"].unique()]
    features = Features.of(sweep.backend, axes, families, has_prior=False)
    problems = [sweep.problem(task.index_of(m)) for m in task.probes]
    kernels = kernels.assign(predicted_us=np.nan)
    by_probe = [features.candidates(kernels, problem) for problem in problems]
    by_kernel = np.arange(prior_us.size).reshape(len(problems), -1).T.ravel()
    as_used = Points.stacked([each.points for each in by_probe])[by_kernel]
    none = np.zeros(len(kernels))
    tile_rows = np.column_stack([x.built_axes.get(sweep.backend.rows_axis, none) for x in by_probe])
    # Each group of M starts its own tiles, so the usual group is what a tile has to suit.
    groups = len(problems[0].groups) if problems[0].kind.op.grouped_axis == "m" else 1
    return describe(as_used, tile_rows, np.array(task.probes) / groups, prior_us)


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
