"""Reduces axes to what a problem uses, so that the search sees which kernels run alike."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from tilesweep.core.problem import Problem
from tilesweep.families.tile_use import Floats, Tiling, most_rows

_SIZES = ("l1_m", "l1_n", "l1_k", "l0_k")
_SWIZZLE = ("swizzle_offset", "swizzle_direction")


def as_used(axes: Mapping[str, Floats], problem: Problem) -> dict[str, Floats]:
    """Return the axes cut down to what the problem uses, such as a tile clipped to M.

    0 stands for an axis that a kernel lacks.
    """
    sizes = {x: np.where(axes[x], axes[x], np.nan) for x in _SIZES if x in axes}
    tile, shape = Tiling.of(pd.DataFrame(sizes, copy=False), problem), problem.shape
    used = dict(zip(_SIZES, (tile.m, tile.n, tile.k, tile.slice_k), strict=True))
    for l0, l1 in (("l0_m", "l1_m"), ("l0_n", "l1_n")):
        if l0 in axes and l1 in axes:
            used[l0] = np.where(axes[l0] == axes[l1], 0, axes[l0])
    # A swizzle has nothing to reorder in one line of tiles.
    in_line = (axes.get("l1_m", 0) >= most_rows(problem)) | (axes.get("l1_n", 0) >= shape.n)
    used |= {axis: np.where(in_line, 1, axes[axis]) for axis in _SWIZZLE if axis in axes}
    return {axis: values for axis, values in used.items() if axis in axes}
