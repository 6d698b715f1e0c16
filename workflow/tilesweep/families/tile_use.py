"""Kernels' tiles, as a problem uses them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tilesweep.core.problem import Problem
from tilesweep.families import tiling
from tilesweep.families.family import Family

Floats = NDArray[np.float64]

FRACTAL_SIDE = 16
L1_AXES = ("l1_m", "l1_n", "l1_k")
# For a user's family that lacks one of these axes.
_USUAL = tiling.tile(128, 256, 256, l0_k=64)


@dataclass(frozen=True)
class Tiling:
    """Tile sizes as a problem uses them: no larger than the problem, in whole fractals."""

    m: Floats
    n: Floats
    k: Floats
    slice_k: Floats

    @classmethod
    def of(cls, kernels: pd.DataFrame, problem: Problem) -> "Tiling":
        def used(name: str, size: int) -> Floats:
            return np.clip(axis(kernels, name), 1, padded(size))

        shape = problem.shape
        k = used("l1_k", shape.k)
        slice_k = np.minimum(used("l0_k", shape.k), k)
        return cls(used("l1_m", most_rows(problem)), used("l1_n", shape.n), k, slice_k)


def heights_of(problem: Problem) -> list[tuple[int, ...]]:
    """Return, for each routing, the rows of each group that has any. Other ops have one group."""
    if problem.kind.op.grouped_axis != "m":
        return [(problem.shape.m,)]
    # A launch with no rows at all is taken as one with a single row.
    return [tuple(filter(None, each)) or (1,) for each in problem.all_groups]


def most_rows(problem: Problem) -> int:
    """Return the most rows that a tile can have: M, or those of the largest group."""
    return max(map(max, heights_of(problem)))


def translated(kernels: pd.DataFrame, problem: Problem, family: Family) -> pd.DataFrame:
    """Return one family's kernels with their axes translated to those that the model reads."""
    if not family.as_tile:
        return kernels
    own = {name: kernels[name].to_numpy(np.int64) for name in family.wide.axes}
    return pd.DataFrame(family.as_tile(own, problem), kernels.index)


def unseen_axes(family: Family) -> str | None:
    """Return a warning if the model can't tell what tile a family's kernels have."""
    if family.as_tile:
        return None
    if missing := [name for name in L1_AXES if name not in family.wide.axes]:
        taken = ", ".join(f"{name}={_USUAL[name]}" for name in missing)
        return f"{family.name} has other axes than the model reads, so it takes {taken}"
    return None


def axis(kernels: pd.DataFrame, name: str, usual: float | None = None) -> Floats:
    """Return an axis's values, with `usual`, or else a usual tile's, where a kernel lacks it."""
    usual = _USUAL[name] if usual is None else usual
    if name not in kernels:
        return np.full(len(kernels), float(usual))
    values = kernels[name].to_numpy(np.float64)
    lacking = np.isnan(values)
    return np.where(lacking, usual, values) if lacking.any() else values


def for_all(value: float) -> Floats:
    """Return one value, which stands for all kernels in arithmetic with their arrays."""
    return np.full(1, float(value))


def padded(size: Floats | float) -> Floats:
    """Round up to whole fractals."""
    whole: Floats = np.ceil(size / FRACTAL_SIDE) * FRACTAL_SIDE
    return whole
