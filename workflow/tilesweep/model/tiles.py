"""Kernels' tiles, as a problem uses them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tilesweep.core.problem import Problem
from tilesweep.families import tiling

Floats = NDArray[np.float64]

FRACTAL_SIDE = 16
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
        return cls(used("l1_m", shape.m), used("l1_n", shape.n), k, slice_k)


def axis(kernels: pd.DataFrame, name: str) -> Floats:
    if name not in kernels:
        return np.full(len(kernels), float(_USUAL[name]))
    return kernels[name].to_numpy(np.float64, na_value=_USUAL[name])


def padded(size: Floats | float) -> Floats:
    """Round up to whole fractals."""
    whole: Floats = np.ceil(size / FRACTAL_SIDE) * FRACTAL_SIDE
    return whole
