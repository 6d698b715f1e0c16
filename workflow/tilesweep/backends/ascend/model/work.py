"""What kernels ask of a chip, counted in bytes, requests and instructions.

No fitted constant is read here, so a fit counts once and then changes only the prices.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tilesweep.backends.ascend.model.rectangles import rectangle_share
from tilesweep.backends.ascend.model.reuse import Reuse, reuse_of
from tilesweep.backends.ascend.model.schedule import (
    Ints,
    Share,
    Swizzle,
    busiest_share,
    pieces_of,
    tile_rows,
)
from tilesweep.backends.ascend.model.traffic import Lines, Traffic, strided, whole_bursts
from tilesweep.core.problem import DType, Problem
from tilesweep.families.family import Family, Schedule
from tilesweep.families.tile_use import FRACTAL_SIDE, Floats, Tiling, axis, padded, translated
from tilesweep.hardware.chip import ACCUMULATOR_BYTES, Chip

_FRACTAL_ROW_BYTES = 32
_BYTES_PER_LISTED_GROUP = 8


@dataclass(frozen=True)
class Operand:
    traffic: Traffic
    reuse: Reuse
    l2_bytes: Floats
    """What all cores read of it, over all blocks."""
    l0_bytes: Floats


@dataclass(frozen=True)
class Work:
    """The counted work of one block: an array for each count, with a value for each kernel."""

    share: Share
    a: Operand
    b: Operand
    output: Traffic
    steps: Floats
    first_step: Floats
    """Its share of the block's depth."""
    last_step: Floats
    slices: Floats
    l0_loads: Floats
    cube_cycles: Floats
    vector_bytes: Floats
    """What the epilogue's vector instructions pass over."""
    result_bytes: Floats
    """What the epilogue stores."""
    l1_stages: Floats
    l0_stages: Floats
    l0c_stages: Floats

    # Of the whole launch.
    overlaps_store: Floats
    """1 or 0."""
    mixed: Floats
    """1 or 0."""
    scalar_bytes: Floats
    """What a core's scalar unit touches first: its stack, and the list of groups."""
    written_bytes: Floats
    """By all cube cores."""
    spilled_bytes: Floats
    """What L2 has no room for, of all that is written."""
    padded_bytes: Floats
    """Of the operands that the vector cores rewrite first."""


def count_work(kernels: pd.DataFrame, problem: Problem, chip: Chip, family: Family) -> Work:
    kernels = translated(kernels, problem, family)
    if not family.as_tile or "cores" not in kernels or "core_m" in kernels:
        return _count(kernels, problem, chip, family)
    cores = np.clip(kernels["cores"].to_numpy(), 1, chip.cube_cores)
    parts = [
        _count(kernels[cores == count], problem, replace(chip, cube_cores=int(count)), family)
        for count in np.unique(cores)
    ]
    return joined(parts, np.argsort(np.argsort(cores, kind="stable")))


def _count(kernels: pd.DataFrame, problem: Problem, chip: Chip, family: Family) -> Work:
    shape, kind, size = problem.shape, problem.kind, problem.kind.dtype.bytes
    tile, ones = Tiling.of(kernels, problem), np.ones(len(kernels))
    offset = np.maximum(axis(kernels, "swizzle_offset"), 1)
    swizzle = Swizzle(offset, axis(kernels, "swizzle_direction") == 0)
    # Without a translation, a user's axis of one of these names may mean anything.
    design = kernels if family.as_tile else kernels[[]]
    if "core_m" in design:
        m, n = design[["core_m", "core_n"]].to_numpy(np.float64).T
        share, reuses = rectangle_share(problem, tile, m, n, swizzle, chip)
    else:
        share = busiest_share(problem, tile, swizzle, family.schedule, chip.cube_cores)
        reuses = reuse_of(problem, tile, swizzle, share, chip, shuffles_k=family.shuffles_k)
    steps, slices, last_depth = _steps(problem, tile, share.depth)
    depth_bytes = np.ceil(share.depth * size / _FRACTAL_ROW_BYTES) * _FRACTAL_ROW_BYTES
    whole_m, whole_n = _in_fractals(share.m, tile.m), _in_fractals(share.n, tile.n)

    loads = _loads(problem, tile, share, steps, chip)
    a_bytes, b_bytes = (shape.batch * side * shape.k * size for side in (shape.m, shape.n))
    a = Operand(loads[0], reuses[0], a_bytes * np.ceil(shape.n / tile.n), whole_m * depth_bytes)
    b = Operand(loads[1], reuses[1], b_bytes * tile_rows(problem, tile.m), whole_n * depth_bytes)
    if kind.layout.b_nz:
        b = replace(b, traffic=whole_bursts(b.l0_bytes, chip.burst_bytes))

    if "a_reuse" in design:
        a, b = _kept_in_l1(a, axis(design, "a_reuse")), _kept_in_l1(b, axis(design, "b_reuse"))

    # The vector cores take sums from global memory, not from L0C.
    passes = kind.op.spec.vector_passes
    keeps_sums = passes > 0 or family.schedule is Schedule.SPLIT_K
    stored = ACCUMULATOR_BYTES if keeps_sums else kind.out_dtype.bytes
    outputs = problem.output_matrices * shape.m * shape.n
    written = problem.output_bytes + outputs * ACCUMULATOR_BYTES * kind.op.spec.keeps_all_sums
    lines = Lines(shape.n * stored, shape.n * stored, chip.burst_bytes)
    # With int8 on A2, the unit flag would stay set.
    has_unit_flag = family.unit_flag and (kind.dtype, chip.core_version) != (DType.INT8, 2201)
    return Work(
        share=share,
        a=_after_padding(a, problem, chip) if "a" in family.pads else a,
        b=_after_padding(b, problem, chip) if "b" in family.pads else b,
        output=strided(lines, share.m, tile.n * stored, share.n * stored, 1 / share.blocks),
        steps=steps,
        first_step=np.minimum(tile.k / share.depth, 1),
        last_step=np.minimum(last_depth / share.depth, 1),
        slices=slices,
        l0_loads=_l0_loads(whole_m, depth_bytes, slices, chip),
        cube_cycles=share.area * depth_bytes / size / chip.macs_per_cycle(kind.dtype),
        vector_bytes=share.area * ACCUMULATOR_BYTES * passes,
        result_bytes=share.area * kind.out_dtype.bytes,
        l1_stages=axis(design, "l1_stages"),
        l0_stages=axis(design, "l0_stages"),
        l0c_stages=axis(design, "l0c_stages"),
        overlaps_store=ones * has_unit_flag,
        mixed=ones * family.uses_vector_cores(kind.op),
        scalar_bytes=ones * (family.stack_bytes + _BYTES_PER_LISTED_GROUP * len(problem.groups)),
        written_bytes=ones * outputs * stored,
        spilled_bytes=ones * written * max(1 - chip.l2_bytes / (problem.read_bytes + written), 0),
        padded_bytes=ones * float(a_bytes * ("a" in family.pads) + b_bytes * ("b" in family.pads)),
    )


def joined(parts: Sequence[Work], order: Ints | slice = slice(None)) -> Work:
    """Put the work of several problems end to end, and take its kernels in `order`."""

    def join(each: Sequence[Any]) -> Any:
        if isinstance(each[0], np.ndarray):
            return np.concatenate(each)[order]
        return type(each[0])(*(join([vars(x)[name] for x in each]) for name in vars(each[0])))

    whole: Work = join(parts)
    return whole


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


def _loads(
    problem: Problem, tile: Tiling, share: Share, steps: Floats, chip: Chip
) -> tuple[Traffic, Traffic]:
    """Return what a block reads of A and of B."""
    shape, layout, size = problem.shape, problem.kind.layout, problem.kind.dtype.bytes
    depths = problem.groups if problem.kind.op.grouped_axis == "k" else (shape.k,)
    along_k = Lines(-(-shape.k // len(depths)) * size, math.gcd(*depths) * size, chip.burst_bytes)

    def load(extent: int, piece: Floats, mean: Floats, *, k_is_contiguous: bool) -> Traffic:
        if k_is_contiguous:
            return strided(along_k, mean * steps, tile.k * size, share.depth * size / steps, 0)
        # The fewer blocks a core has, the likelier it is that some core has only the dearest.
        lines = Lines(extent * size, extent * size, chip.burst_bytes)
        return strided(lines, share.depth, piece * size, mean * size, 1 / share.blocks)

    return (
        load(shape.m, tile.m, share.m, k_is_contiguous=layout.a_row_major),
        load(shape.n, tile.n, share.n, k_is_contiguous=not layout.b_row_major),
    )


def _after_padding(operand: Operand, problem: Problem, chip: Chip) -> Operand:
    """Return an operand as it is read after padding: in NZ, and in L2 if both copies fit."""
    lost, reuse = max(1 - chip.l2_bytes / (2 * problem.input_bytes), 0), operand.reuse
    return replace(
        operand,
        traffic=whole_bursts(operand.l0_bytes, chip.burst_bytes),
        reuse=replace(reuse, cold=lost * reuse.cold, hbm_bytes=lost * reuse.hbm_bytes),
    )


def _kept_in_l1(operand: Operand, uses: Floats) -> Operand:
    """Return an operand of which each load serves `uses` blocks. Its bytes from HBM stay."""
    traffic = Traffic(*(count / uses for count in vars(operand.traffic).values()))
    reuse = replace(operand.reuse, cold=np.minimum(operand.reuse.cold * uses, 1))
    return Operand(traffic, reuse, operand.l2_bytes / uses, operand.l0_bytes)


def _in_fractals(mean: Floats, tile: Floats) -> Floats:
    """Return the mean tile size in whole fractals, where it can be rounded.

    A mean over tiles of different sizes can't be rounded, but a lone short tile's size can.
    """
    return np.where(padded(mean) >= tile, tile, np.maximum(mean, FRACTAL_SIDE))


def _l0_loads(m: Floats, depth_bytes: Floats, slices: Floats, chip: Chip) -> Floats:
    """Count a block's loads into L0. One loads a run of fractals on A2, and a slice on the 950."""
    if chip.core_version != 2201:
        return 2 * slices
    return slices * m / FRACTAL_SIDE + depth_bytes / _FRACTAL_ROW_BYTES
