"""What a block reads of A and of B, and from where."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tilesweep.backends.ascend.model.block import Block
from tilesweep.backends.ascend.model.reuse import Reuse
from tilesweep.backends.ascend.model.traffic import Lines, Traffic, strided, whole_bursts
from tilesweep.backends.ascend.model.widths import Width, widths_of
from tilesweep.core.problem import Problem
from tilesweep.families.family import Family, Schedule
from tilesweep.families.tile_use import Floats, axis
from tilesweep.hardware.chip import Chip

# LoadData moves 256 bytes of data in a cycle, and 32 of MX's scales.
_SCALES_SLOWER = 8


@dataclass(frozen=True)
class Operand:
    traffic: Traffic
    reuse: Reuse
    l2_bytes: Floats
    """What all cores read of it, over all blocks."""
    l0_bytes: Floats
    waits: Floats
    """How often a block waits for all of its load, which has only one place in L1."""


def operands_of(
    kernels: pd.DataFrame,
    block: Block,
    problem: Problem,
    chip: Chip,
    family: Family,
    missed: float,
) -> tuple[Operand, Operand]:
    """Return A and B. L2 lacks the share `missed` of them at the start."""
    width_a, width_b = widths_of(problem)
    a = _read("m", width_a, block, problem, chip, missed)
    b = _read("n", width_b, block, problem, chip, missed)
    a = _after_padding(a, block.whole_m, block, problem, chip) if "a" in family.pads else a
    b = _after_padding(b, block.whole_n, block, problem, chip) if "b" in family.pads else b
    if family.as_tile and "a_reuse" in kernels:
        return _kept(a, axis(kernels, "a_reuse", 1)), _kept(b, axis(kernels, "b_reuse", 1))
    if family.schedule is Schedule.A_IN_L1:
        uses = _uses_in_runs(block.columns, block, chip)
        return replace(_kept(a, uses), waits=1 / uses), b
    if family.schedule is Schedule.SINGLE_CORE_SPLIT_K:
        return _kept_along_bands(a, b, block, chip)
    return a, b


def _read(
    side: str, width: Width, block: Block, problem: Problem, chip: Chip, missed: float
) -> Operand:
    """Return an operand that each block reads anew. `side` is "m" for A, and "n" for B."""
    shape, is_a = problem.shape, side == "m"
    whole = block.whole_m if is_a else block.whole_n
    l0_bytes = whole * block.depth_bytes
    if not is_a and problem.kind.layout.b_nz:
        traffic = whole_bursts(l0_bytes * (width.stored / width.multiplied), chip.burst_bytes)
    else:
        traffic = _rows(side, width.stored, block, problem, chip)
    if width.scales:
        # Each row of scales is a short request of its own.
        requests = traffic.requests + whole * np.ceil(block.steps / block.design.scale_steps)
        traffic = Traffic(traffic.bytes * (width.read / width.stored), requests, traffic.straddles)
        l0_bytes = l0_bytes * (1 + _SCALES_SLOWER * width.scales / width.stored)
    lines = problem.used_rows * block.columns if is_a else shape.n * block.rows
    return Operand(
        traffic=traffic,
        reuse=block.reuses[not is_a].missing(missed),
        l2_bytes=lines * (shape.batch * shape.k * width.read),
        l0_bytes=l0_bytes * (block.l0_columns if is_a else block.l0_rows),
        waits=np.zeros(1),
    )


def _rows(side: str, size: float, block: Block, problem: Problem, chip: Chip) -> Traffic:
    """Return the traffic of an operand that is not in NZ, with elements of `size` bytes."""
    shape, layout, share, steps = problem.shape, problem.kind.layout, block.share, block.steps
    piece, mean = getattr(block.tile, side), getattr(share, side)
    if layout.a_row_major if side == "m" else not layout.b_row_major:
        depths = problem.groups if problem.kind.op.grouped_axis == "k" else (shape.k,)
        length, stride = -(-shape.k // len(depths)), math.gcd(*depths)
        lines = Lines(math.ceil(length * size), math.ceil(stride * size), chip.burst_bytes)
        return strided(lines, mean * steps, block.tile.k * size, share.depth * size / steps, 0)
    row_bytes = math.ceil(getattr(shape, side) * size)
    lines = Lines(row_bytes, row_bytes, chip.burst_bytes)
    # The fewer blocks a core has, the likelier it is that some core has only the dearest.
    return strided(lines, share.depth, piece * size, mean * size, 1 / share.blocks)


def _after_padding(
    operand: Operand, side: Floats, block: Block, problem: Problem, chip: Chip
) -> Operand:
    """Return an operand as the kernels that pad it read it: in NZ, and in L2 if both copies fit."""
    reuse, pads = operand.reuse, block.design.padding
    in_nz = whole_bursts(side * block.depth_bytes, chip.burst_bytes)
    lost = np.where(pads, max(1 - chip.l2_bytes / (2 * problem.input_bytes), 0), 1)
    pairs = zip(vars(in_nz).values(), vars(operand.traffic).values(), strict=True)
    return replace(
        operand,
        traffic=in_nz if pads.all() else Traffic(*(np.where(pads, *pair) for pair in pairs)),
        reuse=replace(reuse, cold=lost * reuse.cold, hbm_bytes=lost * reuse.hbm_bytes),
    )


def _kept(operand: Operand, uses: Floats) -> Operand:
    """Return an operand of which each load serves `uses` blocks. Its bytes from HBM stay."""
    return replace(
        operand,
        traffic=Traffic(*(count / uses for count in vars(operand.traffic).values())),
        reuse=replace(operand.reuse, cold=np.minimum(operand.reuse.cold * uses, 1)),
        l2_bytes=operand.l2_bytes / uses,
    )


def _kept_along_bands(a: Operand, b: Operand, block: Block, chip: Chip) -> tuple[Operand, Operand]:
    """Return A and B, where one has a single stage in L1, and stays there across a band."""
    by_rows = block.swizzle.bands_of_rows
    banded = np.where(by_rows, block.rows, block.columns)
    uses = _uses_in_runs(np.minimum(block.swizzle.offset, banded), block, chip)
    # A band of one tile keeps the other operand instead.
    swept = block.rows + block.columns - banded
    other_uses = np.where(banded > 1, 1, _uses_in_runs(swept, block, chip))
    return (
        replace(_kept(a, np.where(by_rows, other_uses, uses)), waits=~by_rows / uses),
        replace(_kept(b, np.where(by_rows, uses, other_uses)), waits=by_rows / uses),
    )


def _uses_in_runs(line: Floats, block: Block, chip: Chip) -> Floats:
    """Return how many tiles of a core's run share a load, if each `line` tiles have one."""
    run = np.ceil(block.rows * block.columns / chip.cube_cores)
    # Unless the runs divide a line, some run goes on into the next one.
    loads = np.where(line % run == 0, 1, np.ceil((run - 1) / line) + 1)
    uses: Floats = run / np.minimum(loads, run)
    return uses
