"""What a block reads of A and of B, and from where."""

import math
from dataclasses import dataclass, replace

import numpy as np

from tilesweep.backends.ascend.model.reuse import Reuse
from tilesweep.backends.ascend.model.schedule import Share, Swizzle
from tilesweep.backends.ascend.model.traffic import Lines, Traffic, strided, whole_bursts
from tilesweep.backends.ascend.model.widths import Width
from tilesweep.core.problem import Problem
from tilesweep.families.family import Schedule
from tilesweep.families.tile_use import Floats, Tiling
from tilesweep.hardware.chip import Chip


@dataclass(frozen=True)
class Operand:
    traffic: Traffic
    reuse: Reuse
    l2_bytes: Floats
    """What all cores read of it, over all blocks."""
    l0_bytes: Floats


def traffic_of(
    side: str, width: Width, problem: Problem, tile: Tiling, share: Share, steps: Floats, chip: Chip
) -> Traffic:
    """Return what a block reads of an operand that is not in NZ. `side` is "m" for A, or "n"."""
    shape, layout, size = problem.shape, problem.kind.layout, width.stored
    piece, mean = getattr(tile, side), getattr(share, side)
    if layout.a_row_major if side == "m" else not layout.b_row_major:
        depths = problem.groups if problem.kind.op.grouped_axis == "k" else (shape.k,)
        lengths = -(-shape.k // len(depths)), math.gcd(*depths)
        lines = Lines(*(math.ceil(each * size) for each in lengths), burst=chip.burst_bytes)
        return strided(lines, mean * steps, tile.k * size, share.depth * size / steps, 0)
    row_bytes = math.ceil(getattr(shape, side) * size)
    lines = Lines(row_bytes, row_bytes, chip.burst_bytes)
    # The fewer blocks a core has, the likelier it is that some core has only the dearest.
    return strided(lines, share.depth, piece * size, mean * size, 1 / share.blocks)


def with_scales(traffic: Traffic, width: Width, rows: Floats, steps: Floats) -> Traffic:
    """Add the scales that run along K. Each row of them is a short request of its own."""
    if not width.scales:
        return traffic
    bytes_ = traffic.bytes * width.read / width.stored
    return Traffic(bytes_, traffic.requests + rows * steps, traffic.straddles)


def after_padding(operand: Operand, problem: Problem, chip: Chip) -> Operand:
    """Return an operand as it is read after padding: in NZ, and in L2 if both copies fit."""
    lost, reuse = max(1 - chip.l2_bytes / (2 * problem.input_bytes), 0), operand.reuse
    return replace(
        operand,
        traffic=whole_bursts(operand.l0_bytes, chip.burst_bytes),
        reuse=replace(reuse, cold=lost * reuse.cold, hbm_bytes=lost * reuse.hbm_bytes),
    )


def kept_in_l1(operand: Operand, uses: Floats) -> Operand:
    """Return an operand of which each load serves `uses` blocks. Its bytes from HBM stay."""
    traffic = Traffic(*(count / uses for count in vars(operand.traffic).values()))
    reuse = replace(operand.reuse, cold=np.minimum(operand.reuse.cold * uses, 1))
    return Operand(traffic, reuse, operand.l2_bytes / uses, operand.l0_bytes)


def uses_in_runs(
    schedule: Schedule, rows: Floats, columns: Floats, swizzle: Swizzle, cores: int
) -> tuple[Floats, Floats]:
    """Return how many blocks a load of A serves, and one of B, where cores take runs of tiles."""
    run = np.ceil(rows * columns / cores)

    def uses(line: Floats) -> Floats:
        # Unless the runs divide a line, some run goes on into the next one.
        loads = np.where(line % run == 0, 1, np.ceil((run - 1) / line) + 1)
        served: Floats = run / np.minimum(loads, run)
        return served

    if schedule is Schedule.A_IN_L1:
        return uses(columns), np.ones_like(run)
    by_rows = swizzle.bands_of_rows
    across = uses(np.minimum(swizzle.offset, np.where(by_rows, rows, columns)))
    # Where a band turns, the other operand stays.
    along = np.where(across > 1, 1, uses(np.where(by_rows, columns, rows)))
    return np.where(by_rows, along, across), np.where(by_rows, across, along)
