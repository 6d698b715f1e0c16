"""The busiest core's mean block: how it is cut into steps and slices, and what L2 has of it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tilesweep.backends.ascend.model.design import Design, design_of
from tilesweep.backends.ascend.model.rectangles import rectangle_share
from tilesweep.backends.ascend.model.reuse import Reuse, reuse_in_runs, reuse_of
from tilesweep.backends.ascend.model.schedule import (
    Share,
    Swizzle,
    busiest_share,
    pieces_of,
    tile_rows,
)
from tilesweep.core.problem import Problem
from tilesweep.families.family import Family, Schedule
from tilesweep.families.tile_use import FRACTAL_SIDE, Floats, Tiling, axis, padded
from tilesweep.hardware.chip import Chip

FRACTAL_ROW_BYTES = 32


@dataclass(frozen=True)
class Block:
    tile: Tiling
    design: Design
    swizzle: Swizzle
    rows: Floats
    """Of tiles in an output matrix."""
    columns: Floats
    share: Share
    reuses: tuple[Reuse, Reuse]
    """Of A and of B, if L2 starts cold."""
    steps: Floats
    """Through L1."""
    last_depth: Floats
    slices: Floats
    """Through L0, for each of `l0_rows` x `l0_columns` parts of the tile."""
    l0_rows: Floats
    l0_columns: Floats
    whole_m: Floats
    """In whole fractals, as are the next two."""
    whole_n: Floats
    depth_bytes: Floats


def block_of(kernels: pd.DataFrame, problem: Problem, chip: Chip, family: Family) -> Block:
    tile, design = Tiling.of(kernels, problem), design_of(kernels, problem, chip, family)
    rows, columns = tile_rows(problem, tile.m), np.ceil(problem.shape.n / tile.n)
    offset = np.maximum(axis(kernels, "swizzle_offset"), 1)
    swizzle = Swizzle(offset, axis(kernels, "swizzle_direction") == 0)
    # Without a translation, a user's axis of this name may mean anything.
    if family.as_tile and "core_m" in kernels:
        m, n = kernels[["core_m", "core_n"]].to_numpy(np.float64).T
        share, reuses = rectangle_share(problem, tile, m, n, swizzle, chip)
    else:
        share = busiest_share(problem, tile, swizzle, family.schedule, chip.cube_cores)
        reuses = reuse_of(problem, tile, rows, swizzle, share, chip, design.shuffle_k)
    if family.schedule is Schedule.A_IN_L1:
        reuses = reuse_in_runs(*reuses, rows, columns, chip.cube_cores)

    steps, slices, last_depth = _steps(problem, tile, share.depth)
    whole_m, whole_n = _in_fractals(share.m, tile.m), _in_fractals(share.n, tile.n)
    l0_rows = l0_columns = np.ones(1)
    if family.schedule is Schedule.SINGLE_CORE_SPLIT_K:
        l0_rows = np.ceil(whole_m / axis(kernels, "l0_m"))
        l0_columns = np.ceil(whole_n / axis(kernels, "l0_n"))
    fractals_deep = np.ceil(share.depth * (problem.kind.dtype.bits / 8 / FRACTAL_ROW_BYTES))
    return Block(
        tile=tile,
        design=design,
        swizzle=swizzle,
        rows=rows,
        columns=columns,
        share=share,
        reuses=reuses,
        steps=steps,
        last_depth=last_depth,
        slices=slices,
        l0_rows=l0_rows,
        l0_columns=l0_columns,
        whole_m=whole_m,
        whole_n=whole_n,
        depth_bytes=fractals_deep * FRACTAL_ROW_BYTES,
    )


def _steps(problem: Problem, tile: Tiling, depth: Floats) -> tuple[Floats, Floats, Floats]:
    """Return a block's steps through L1, its slices through L0, and the depth of the last step."""
    if problem.kind.op.grouped_axis == "k":
        groups = len(problem.groups)
        steps = np.maximum(pieces_of(problem.groups, tile.k) / groups, 1)
        slices = np.maximum(pieces_of(problem.groups, tile.slice_k) / groups, 1)
        return steps, slices, np.clip(depth - (steps - 1) * tile.k, 1, tile.k)
    steps = np.ceil(depth / tile.k)
    last = depth - (steps - 1) * tile.k
    return steps, (steps - 1) * np.ceil(tile.k / tile.slice_k) + np.ceil(last / tile.slice_k), last


def _in_fractals(mean: Floats, tile: Floats) -> Floats:
    """Return the mean tile size in whole fractals, where it can be rounded.

    A mean over tiles of different sizes can't be rounded, but a lone short tile's size can.
    """
    return np.where(padded(mean) >= tile, tile, np.maximum(mean, FRACTAL_SIDE))
