"""An analytical estimate of a tiled matmul's time, for many tiles at once.

It uses the chip's table, as the emulator does, and nothing fitted. Pipes overlap, so a block takes
as long as its busiest pipe, and the launch as long as its busiest core or as HBM.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tilesweep.core.problem import Layout, Op, Problem
from tilesweep.families import tiling
from tilesweep.families.family import Schedule
from tilesweep.hardware.chip import Chip

Floats = NDArray[np.float64]

_FRACTAL_SIDE = 16
# For a user's family that lacks one of these axes.
_USUAL = tiling.tile(128, 256, 256, l0_k=64)
# CATLASS's split-K never makes more parts than this.
_MAX_SPLITS = 16


@dataclass(frozen=True)
class Tiling:
    """Tile sizes as a problem uses them: no larger than the problem, in whole fractals."""

    m: Floats
    n: Floats
    k: Floats
    slice_k: Floats

    @classmethod
    def of(cls, kernels: pd.DataFrame, problem: Problem) -> "Tiling":
        def used(axis: str, size: int) -> Floats:
            return np.minimum(_axis(kernels, axis), -(-size // _FRACTAL_SIDE) * _FRACTAL_SIDE)

        m, n, k = problem.shape.m, problem.shape.n, problem.shape.k
        return cls(used("l1_m", m), used("l1_n", n), used("l1_k", k), used("l0_k", k))


@dataclass(frozen=True)
class _Work:
    """The blocks that cores take one after another."""

    blocks: Floats
    depth: Floats
    """Each block's share of K."""
    partial_blocks: Floats
    """Those that leave partial sums, for the vector cores to add up."""


def predict_us(
    kernels: pd.DataFrame, problem: Problem, chip: Chip, schedule: Schedule = Schedule.TILES
) -> Floats:
    shape, tile = problem.shape, Tiling.of(kernels, problem)
    rows, columns = np.ceil(shape.m / tile.m), np.ceil(shape.n / tile.n)
    work = _share_out(problem, tile, chip, schedule)
    waves = np.ceil(work.blocks / chip.cube_cores)
    busy_cores = np.minimum(work.blocks, chip.cube_cores)
    # The last step along K may be short.
    steps, full_steps = np.ceil(work.depth / tile.k), np.maximum(work.depth / tile.k, 1)

    read_rate = np.minimum(chip.port_bytes_per_cycle, chip.l2_read_bytes_per_cycle / busy_cores)
    step_latency = 2 * chip.transfer_latency_cycles
    step_transfer = _step_bus_bytes(tile, problem, chip) / read_rate
    load = steps * step_latency + full_steps * step_transfer
    step_multiply = _step_multiply_cycles(tile, problem, chip)
    store = chip.transfer_latency_cycles + tile.m * tile.n * np.maximum(
        1 / chip.fixpipe_elements_per_cycle,
        problem.kind.out_dtype.bytes * busy_cores / chip.l2_write_bytes_per_cycle,
    )

    # Nothing overlaps the first load, or the last step's multiply and the store.
    hbm = _hbm_bytes(kernels, problem, chip, rows, columns) / chip.hbm_bytes_per_cycle
    first_load = np.maximum(step_latency + step_transfer, hbm / (waves * steps))
    load_bound = np.maximum(waves * load, hbm + step_latency) + step_multiply + store
    cube_bound = first_load + waves * (full_steps * step_multiply + store)
    cycles: Floats = np.maximum(load_bound, cube_bound) + _reduce_cycles(work, tile, chip)
    return chip.launch_us + cycles / chip.clock_mhz


def _axis(kernels: pd.DataFrame, axis: str) -> Floats:
    values = kernels[axis] if axis in kernels else pd.Series(np.nan, kernels.index)
    return values.fillna(_USUAL[axis]).to_numpy(np.float64)


def _share_out(problem: Problem, tile: Tiling, chip: Chip, schedule: Schedule) -> _Work:
    shape, cores = problem.shape, chip.cube_cores
    heights = problem.groups if problem.kind.op is Op.GROUPED_M else (shape.m,)
    # Each distinct tile height is worked out once, since there may be 65,535 groups.
    which, sizes = pd.factorize(tile.m)
    rows = np.ceil(np.array(heights) / sizes[:, None]).sum(axis=1)[which]
    tiles = problem.output_matrices * rows * np.ceil(shape.n / tile.n)
    depth = np.full_like(tiles, shape.k * shape.batch / problem.output_matrices)
    steps = np.ceil(depth / tile.k)

    if schedule is Schedule.SPLIT_K:
        parts = np.clip(cores // tiles, 1, np.minimum(steps, _MAX_SPLITS))
        share = np.minimum(np.ceil(steps / parts) * tile.k, depth)
        return _Work(tiles * parts, share, tiles * parts)
    if schedule is Schedule.STREAM_K:
        blocks = np.minimum(tiles * steps, cores)
        share = np.ceil(tiles * steps / blocks) * depth / steps
        return _Work(blocks, share, np.where(tiles % cores, blocks, 0))
    return _Work(tiles, depth, np.zeros_like(tiles))


def _reduce_cycles(work: _Work, tile: Tiling, chip: Chip) -> Floats:
    """Partial sums go to L2 and back, after a barrier, and then the output is stored."""
    sums_bytes = work.partial_blocks * tile.m * tile.n * tiling.ACCUMULATOR_BYTES
    traffic = sums_bytes / chip.l2_write_bytes_per_cycle + sums_bytes / chip.l2_read_bytes_per_cycle
    return np.where(sums_bytes > 0, traffic + 4 * chip.transfer_latency_cycles, 0)


def _step_bus_bytes(tile: Tiling, problem: Problem, chip: Chip) -> Floats:
    """Return the bytes that one K step moves from L2, with each row widened to whole bursts."""
    shape, layout, size = problem.shape, problem.kind.layout, problem.kind.dtype.bytes
    burst = chip.burst_bytes

    def widened(rows: Floats, columns: Floats, stride: int) -> Floats:
        row_bytes = np.minimum(columns, stride) * size
        # Rows start at multiples of this, which sets how many bursts they straddle on average.
        alignment = np.gcd(row_bytes.astype(np.int64), np.gcd(stride * size, burst))
        return rows * np.where(columns >= stride, row_bytes, row_bytes + burst - alignment)

    m, n = np.minimum(tile.m, shape.m), np.minimum(tile.n, shape.n)
    a = widened(m, tile.k, shape.k) if layout.a_row_major else widened(tile.k, m, shape.m)
    if layout is Layout.RZ:
        return a + tile.k * tile.n * size
    return a + (widened(tile.k, n, shape.n) if layout.b_row_major else widened(n, tile.k, shape.k))


def _step_multiply_cycles(tile: Tiling, problem: Problem, chip: Chip) -> Floats:
    """Return the cycles in which one K step passes through L0 and the cube unit."""
    slices = np.ceil(tile.k / tile.slice_k)
    load_instructions = (slices * tile.m + tile.k) / _FRACTAL_SIDE
    cycles_per_k = tile.m / chip.l0a_bytes_per_cycle + tile.n / chip.l0b_bytes_per_cycle
    load = (
        load_instructions * chip.instruction_cycles
        + tile.k * problem.kind.dtype.bytes * cycles_per_k
    )
    macs = tile.m * tile.n * tile.k
    cube = slices * chip.instruction_cycles + macs / chip.macs_per_cycle(problem.kind.dtype)
    latency = slices * chip.cube_latency_cycles
    # Small Mmads wait for each other, and a stage of L0 is free only once its Mmad is done.
    small = tile.m * tile.n < 10 * _FRACTAL_SIDE**2
    return np.maximum(np.maximum(load, cube + small * latency), (load + cube + latency) / 2)


def _hbm_bytes(
    kernels: pd.DataFrame, problem: Problem, chip: Chip, rows: Floats, columns: Floats
) -> Floats:
    """Each swizzle band reads the other operand again, less what L2 has kept of it."""
    shape = problem.shape
    a_bytes, b_bytes = (size * shape.k * problem.kind.dtype.bytes for size in (shape.m, shape.n))
    bands_of_rows = _axis(kernels, "swizzle_direction") == 0
    bands = np.ceil(np.where(bands_of_rows, rows, columns) / _axis(kernels, "swizzle_offset"))
    evicted = np.maximum(np.where(bands_of_rows, b_bytes, a_bytes) - chip.l2_bytes, 0)
    # A group with no rows doesn't read its weights.
    unread = problem.groups.count(0) * b_bytes if problem.kind.op is Op.GROUPED_M else 0
    written_back = min(problem.output_bytes, max(problem.bytes - chip.l2_bytes, 0))
    read_again: Floats = shape.batch * (bands - 1) * evicted
    return problem.input_bytes - unread + read_again + written_back
