"""An analytical estimate of a tiled matmul's time, for many tiles at once.

It uses the chip's table, as the emulator does, and nothing fitted. Pipes overlap, so a block takes
as long as its busiest pipe, and the launch as long as its busiest core or as HBM.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tilesweep.core.problem import Problem
from tilesweep.hardware.chip import Chip

Floats = NDArray[np.float64]

_FRACTAL_SIDE = 16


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
            whole = -(-size // _FRACTAL_SIDE) * _FRACTAL_SIDE
            return np.minimum(kernels[axis].to_numpy(np.float64), whole)

        m, n, k = problem.shape.m, problem.shape.n, problem.shape.k
        return cls(used("l1_m", m), used("l1_n", n), used("l1_k", k), used("l0_k", k))


def predict_us(kernels: pd.DataFrame, problem: Problem, chip: Chip) -> Floats:
    shape, tile = problem.shape, Tiling.of(kernels, problem)
    rows, columns = np.ceil(shape.m / tile.m), np.ceil(shape.n / tile.n)
    blocks = shape.batch * rows * columns
    waves = np.ceil(blocks / chip.cube_cores)
    busy_cores = np.minimum(blocks, chip.cube_cores)
    # The last step along K may be short.
    steps, full_steps = np.ceil(shape.k / tile.k), np.maximum(shape.k / tile.k, 1)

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
    cycles: Floats = np.maximum(load_bound, cube_bound)
    return chip.launch_us + cycles / chip.clock_mhz


def _step_bus_bytes(tile: Tiling, problem: Problem, chip: Chip) -> Floats:
    """Return the bytes that one K step moves from L2, with each row widened to whole bursts."""
    shape, burst = problem.shape, chip.burst_bytes

    def widened(rows: Floats, columns: Floats, stride: int) -> Floats:
        row_bytes = np.minimum(columns, stride) * problem.kind.dtype.bytes
        # Rows start at multiples of this, which sets how many bursts they straddle on average.
        alignment = np.gcd(
            np.gcd(row_bytes.astype(np.int64), stride * problem.kind.dtype.bytes), burst
        )
        return rows * np.where(columns >= stride, row_bytes, row_bytes + burst - alignment)

    m, n = np.minimum(tile.m, shape.m), np.minimum(tile.n, shape.n)
    a = (
        widened(m, tile.k, shape.k)
        if problem.kind.layout.a_row_major
        else widened(tile.k, m, shape.m)
    )
    b = (
        widened(tile.k, n, shape.n)
        if problem.kind.layout.b_row_major
        else widened(n, tile.k, shape.k)
    )
    return a + b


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
    bands_of_rows = kernels["swizzle_direction"].to_numpy() == 0
    bands = np.ceil(np.where(bands_of_rows, rows, columns) / kernels["swizzle_offset"].to_numpy())
    evicted = np.maximum(np.where(bands_of_rows, b_bytes, a_bytes) - chip.l2_bytes, 0)
    written_back = min(problem.output_bytes, max(problem.bytes - chip.l2_bytes, 0))
    total: Floats = problem.input_bytes + shape.batch * (bands - 1) * evicted + written_back
    return total
