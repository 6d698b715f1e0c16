"""What kernels ask of a chip, counted in bytes, requests and instructions.

No fitted constant is read here, so a fit counts once and then changes only the prices.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tilesweep.backends.ascend.model.design import Design, design_of
from tilesweep.backends.ascend.model.operands import (
    Operand,
    after_padding,
    kept_in_l1,
    traffic_of,
    uses_in_runs,
    with_scales,
)
from tilesweep.backends.ascend.model.rectangles import rectangle_share
from tilesweep.backends.ascend.model.reuse import Reuse, missed_share, output_bytes, reuse_of
from tilesweep.backends.ascend.model.schedule import (
    Ints,
    Share,
    Swizzle,
    busiest_share,
    pieces_of,
    tile_rows,
)
from tilesweep.backends.ascend.model.traffic import Lines, Traffic, strided, whole_bursts
from tilesweep.backends.ascend.model.widths import Width, widths_of
from tilesweep.core.problem import Problem
from tilesweep.core.status import L2Cache
from tilesweep.core.tensor import Tensor
from tilesweep.families.family import Family, Schedule
from tilesweep.families.tile_use import FRACTAL_SIDE, Floats, Tiling, axis, padded, translated
from tilesweep.hardware.chip import ACCUMULATOR_BYTES, Chip

_FRACTAL_ROW_BYTES = 32
_BYTES_PER_LISTED_GROUP = 8
_NEW_SPLITS = (Schedule.FULL_SPLIT_K, Schedule.SINGLE_CORE_SPLIT_K)
_LEAVE_SUMS = (Schedule.SPLIT_K, *_NEW_SPLITS)


@dataclass(frozen=True)
class Work:
    """The counted work of one block: an array for each count, with one value, or one a kernel."""

    share: Share
    design: Design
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
    widened_bytes: Floats
    """What the vector cores write of B, if they widen it to A's type."""

    # Of the whole launch.
    missed: Floats
    """The share of the inputs that L2 lacks at the start: 1 if it is cold."""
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
    odd_bytes: Floats
    """Those of them whose rows are not whole blocks of 32 bytes."""


def count_work(
    kernels: pd.DataFrame,
    problem: Problem,
    chip: Chip,
    family: Family,
    l2_cache: L2Cache = L2Cache.COLD,
) -> Work:
    kernels = translated(kernels, problem, family)
    if not family.as_tile or "cores" not in kernels or "core_m" in kernels:
        return _count(kernels, problem, chip, family, l2_cache)
    cores = np.clip(kernels["cores"].to_numpy(), 1, chip.cube_cores)
    parts = [
        _count(
            kernels[cores == count], problem, replace(chip, cube_cores=int(count)), family, l2_cache
        )
        for count in np.unique(cores)
    ]
    return joined(parts, np.argsort(np.argsort(cores, kind="stable")))


def _count(
    kernels: pd.DataFrame, problem: Problem, chip: Chip, family: Family, l2_cache: L2Cache
) -> Work:
    shape, kind, widths = problem.shape, problem.kind, widths_of(problem)
    tile, design = Tiling.of(kernels, problem), design_of(kernels, problem, chip, family)
    rows, columns = tile_rows(problem, tile.m), np.ceil(shape.n / tile.n)
    offset = np.maximum(axis(kernels, "swizzle_offset"), 1)
    swizzle = Swizzle(offset, axis(kernels, "swizzle_direction") == 0)
    # Without a translation, a user's axis of one of these names may mean anything.
    has_rectangles = bool(family.as_tile) and "core_m" in kernels
    if has_rectangles:
        m, n = kernels[["core_m", "core_n"]].to_numpy(np.float64).T
        share, reuses = rectangle_share(problem, tile, m, n, swizzle, chip)
    else:
        cores = chip.cube_cores
        share = busiest_share(problem, tile, swizzle, family.schedule, cores, design.split_k)
        reuses = reuse_of(problem, tile, rows, swizzle, share, chip, design.shuffle_k)
    missed = missed_share(problem, family, chip) if l2_cache is L2Cache.WARM else 1.0
    steps, slices, last_depth = _steps(problem, tile, share.depth)
    size = widths[0].multiplied
    depth_bytes = np.ceil(share.depth * (size / _FRACTAL_ROW_BYTES)) * _FRACTAL_ROW_BYTES
    whole_m, whole_n = _in_fractals(share.m, tile.m), _in_fractals(share.n, tile.n)

    def operand(side: str, width: Width, reuse: Reuse, whole: Floats, reads: Floats) -> Operand:
        l0_bytes = whole * depth_bytes
        if side == "n" and kind.layout.b_nz:
            traffic = whole_bursts(l0_bytes * (width.stored / size), chip.burst_bytes)
        else:
            traffic = traffic_of(side, width, problem, tile, share, steps, chip)
        traffic = with_scales(traffic, width, whole, steps)
        return Operand(
            traffic, reuse.missing(missed), reads * (shape.batch * shape.k * width.read), l0_bytes
        )

    a = operand("m", widths[0], reuses[0], whole_m, problem.used_rows * columns)
    b = operand("n", widths[1], reuses[1], whole_n, shape.n * rows)
    a = after_padding(a, problem, chip) if "a" in family.pads else a
    b = after_padding(b, problem, chip) if "b" in family.pads else b
    if family.as_tile and "a_reuse" in kernels:
        a, b = (
            kept_in_l1(a, axis(kernels, "a_reuse", 1)),
            kept_in_l1(b, axis(kernels, "b_reuse", 1)),
        )
    elif family.schedule in (Schedule.A_IN_L1, Schedule.SINGLE_CORE_SPLIT_K):
        uses = uses_in_runs(family.schedule, rows, columns, swizzle, chip.cube_cores)
        a, b = kept_in_l1(a, uses[0]), kept_in_l1(b, uses[1])

    l0_loads = _l0_loads(whole_m, depth_bytes, slices, chip, family)
    if family.schedule is Schedule.SINGLE_CORE_SPLIT_K:
        # Each L0 tile loads its own part of both operands.
        down, across = (
            np.ceil(whole_m / axis(kernels, "l0_m")),
            np.ceil(whole_n / axis(kernels, "l0_n")),
        )
        a, b = replace(a, l0_bytes=a.l0_bytes * across), replace(b, l0_bytes=b.l0_bytes * down)
        l0_loads = _l0_loads(whole_m / down, depth_bytes, slices, chip, family) * down * across
        slices = slices * down * across

    # The vector cores take sums from global memory, not from L0C.
    passes = kind.op.spec.vector_passes
    keeps_sums = passes > 0 or family.schedule in _LEAVE_SUMS
    stored = ACCUMULATOR_BYTES if keeps_sums else kind.out_dtype.bytes
    outputs = problem.output_matrices * problem.used_rows * shape.n
    written = output_bytes(problem) + outputs * ACCUMULATOR_BYTES * kind.op.spec.keeps_all_sums
    lines = Lines(shape.n * stored, shape.n * stored, chip.burst_bytes)
    stores = share.all_blocks / (problem.output_matrices * rows * columns)
    to_pad = [each for each in problem.tensors if each.name.lower() in family.pads]
    return Work(
        share=share,
        design=design,
        a=a,
        b=b,
        output=strided(lines, share.m, tile.n * stored, share.n * stored, 1 / share.blocks),
        steps=steps,
        first_step=np.minimum(tile.k / share.depth, 1),
        last_step=np.minimum(last_depth / share.depth, 1),
        slices=slices,
        l0_loads=l0_loads,
        cube_cycles=share.area * depth_bytes * (1 / size / chip.macs_per_cycle(kind.dtype)),
        vector_bytes=share.area * (ACCUMULATOR_BYTES * passes) if passes else _for_all(0),
        result_bytes=share.area * (output_bytes(problem) / max(outputs, 1)),
        widened_bytes=b.l0_bytes if widths[1].is_widened else _for_all(0),
        missed=_for_all(missed),
        mixed=_for_all(family.uses_vector_cores(kind.op)),
        scalar_bytes=_for_all(family.stack_bytes + _BYTES_PER_LISTED_GROUP * len(problem.groups)),
        written_bytes=outputs
        * stored
        * (stores if family.schedule in _NEW_SPLITS else _for_all(1)),
        spilled_bytes=_for_all(
            written * max(1 - chip.l2_bytes / (problem.read_bytes + written), 0)
        ),
        padded_bytes=_for_all(sum(each.bytes for each in to_pad)),
        odd_bytes=_for_all(sum(each.bytes for each in to_pad if _has_odd_rows(each))),
    )


def _has_odd_rows(matrix: Tensor) -> bool:
    return matrix.shape[matrix.order[-1]] * matrix.dtype.bits % (8 * _FRACTAL_ROW_BYTES) > 0


def _for_all(value: float) -> Floats:
    return np.full(1, float(value))


def joined(parts: Sequence[Work], order: Ints | slice = slice(None)) -> Work:
    """Put the work of several problems end to end, and take its kernels in `order`."""

    def join(each: Sequence[Any]) -> Any:
        if isinstance(each[0], np.ndarray):
            pairs = zip(each, parts, strict=True)
            return np.concatenate([np.broadcast_to(x, of.steps.shape) for x, of in pairs])[order]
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


def _in_fractals(mean: Floats, tile: Floats) -> Floats:
    """Return the mean tile size in whole fractals, where it can be rounded.

    A mean over tiles of different sizes can't be rounded, but a lone short tile's size can.
    """
    return np.where(padded(mean) >= tile, tile, np.maximum(mean, FRACTAL_SIDE))


def _l0_loads(m: Floats, depth_bytes: Floats, slices: Floats, chip: Chip, family: Family) -> Floats:
    """Count a block's loads into L0. One loads a run of fractals on A2, and a slice on the 950."""
    if chip.core_version != 2201 or family.loads_whole_slices:
        return 2 * slices
    return slices * m / FRACTAL_SIDE + depth_bytes / _FRACTAL_ROW_BYTES
