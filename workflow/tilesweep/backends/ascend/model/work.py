"""What kernels ask of a chip, counted in bytes, requests and instructions.

No fitted constant is read here, so a fit counts once and then changes only the prices.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tilesweep.backends.ascend.model.block import FRACTAL_ROW_BYTES, Block, block_of
from tilesweep.backends.ascend.model.design import Design
from tilesweep.backends.ascend.model.operands import Operand, operands_of
from tilesweep.backends.ascend.model.reuse import missed_share, output_bytes
from tilesweep.backends.ascend.model.schedule import Ints, Share
from tilesweep.backends.ascend.model.traffic import Lines, Traffic, strided
from tilesweep.backends.ascend.model.vector_cores import VectorWork, vector_work
from tilesweep.core.problem import Problem
from tilesweep.core.status import L2Cache
from tilesweep.families.family import Family, Schedule
from tilesweep.families.tile_use import FRACTAL_SIDE, Floats, for_all, translated
from tilesweep.hardware.chip import ACCUMULATOR_BYTES, Chip

_BYTES_PER_LISTED_GROUP = 8
_STORE_ONLY_SUMS = (Schedule.SPLIT_K, Schedule.FULL_SPLIT_K, Schedule.SINGLE_CORE_SPLIT_K)


@dataclass(frozen=True)
class Work:
    """The counted work of one block: an array for each count, with one value, or one a kernel."""

    share: Share
    design: Design
    a: Operand
    b: Operand
    output: Traffic
    vector: VectorWork
    steps: Floats
    first_step: Floats
    """Its share of the block's depth."""
    last_step: Floats
    slices: Floats
    l0_loads: Floats
    cube_cycles: Floats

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


def count_work(
    kernels: pd.DataFrame,
    problem: Problem,
    chip: Chip,
    family: Family,
    l2_cache: L2Cache = L2Cache.COLD,
) -> Work:
    kernels = translated(kernels, problem, family)
    missed = missed_share(problem, family, chip) if l2_cache is L2Cache.WARM else 1.0
    if not family.as_tile or "cores" not in kernels or "core_m" in kernels:
        return _count(kernels, problem, chip, family, missed)
    cores = np.clip(kernels["cores"].to_numpy(), 1, chip.cube_cores)
    parts = [
        _count(kernels[cores == used], problem, replace(chip, cube_cores=int(used)), family, missed)
        for used in np.unique(cores)
    ]
    return joined(parts, np.argsort(np.argsort(cores, kind="stable")))


def _count(
    kernels: pd.DataFrame, problem: Problem, chip: Chip, family: Family, missed: float
) -> Work:
    shape, kind, block = problem.shape, problem.kind, block_of(kernels, problem, chip, family)
    share, tile, l0_tiles = block.share, block.tile, block.l0_rows * block.l0_columns
    a, b = operands_of(kernels, block, problem, chip, family, missed)

    # The vector cores take sums from global memory, not from L0C.
    stores_sums = kind.op.spec.vector_passes > 0 or family.schedule in _STORE_ONLY_SUMS
    stored = ACCUMULATOR_BYTES if stores_sums else kind.out_dtype.bytes
    lines = Lines(shape.n * stored, shape.n * stored, chip.burst_bytes)
    outputs = problem.output_matrices * problem.used_rows * shape.n
    stores = for_all(1)
    if family.schedule in (Schedule.FULL_SPLIT_K, Schedule.SINGLE_CORE_SPLIT_K):
        stores = share.all_blocks / (problem.output_matrices * block.rows * block.columns)
    kept = output_bytes(problem) + outputs * ACCUMULATOR_BYTES * kind.op.spec.keeps_all_sums
    bytes_per_cycle = chip.macs_per_cycle(kind.dtype) * kind.dtype.bits / 8
    return Work(
        share=share,
        design=block.design,
        a=a,
        b=b,
        output=strided(lines, share.m, tile.n * stored, share.n * stored, 1 / share.blocks),
        vector=vector_work(block, problem, chip, family),
        steps=block.steps,
        first_step=np.minimum(tile.k / share.depth, 1),
        last_step=np.minimum(block.last_depth / share.depth, 1),
        slices=block.slices * l0_tiles,
        l0_loads=_l0_loads(block, chip, family) * l0_tiles,
        cube_cycles=share.area * block.depth_bytes / bytes_per_cycle,
        missed=for_all(missed),
        mixed=for_all(family.uses_vector_cores(kind.op)),
        scalar_bytes=for_all(family.stack_bytes + _BYTES_PER_LISTED_GROUP * len(problem.groups)),
        written_bytes=stores * (outputs * stored),
        spilled_bytes=for_all(kept * max(1 - chip.l2_bytes / (problem.read_bytes + kept), 0)),
    )


def joined(parts: Sequence[Work], order: Ints | slice = slice(None)) -> Work:
    """Put the work of several problems end to end, and take its kernels in `order`."""

    def join(each: Sequence[Any]) -> Any:
        if isinstance(each[0], np.ndarray):
            pairs = zip(each, parts, strict=True)
            return np.concatenate([np.broadcast_to(x, of.steps.shape) for x, of in pairs])[order]
        return type(each[0])(*(join([vars(x)[name] for x in each]) for name in vars(each[0])))

    whole: Work = join(parts)
    return whole


def _l0_loads(block: Block, chip: Chip, family: Family) -> Floats:
    """Count an L0 tile's loads. One loads a run of fractals on A2, and a slice on the 950."""
    if chip.core_version != 2201 or family.loads_whole_slices:
        return 2 * block.slices
    runs_of_a = block.slices * block.whole_m / (FRACTAL_SIDE * block.l0_rows)
    return runs_of_a + block.depth_bytes / FRACTAL_ROW_BYTES
