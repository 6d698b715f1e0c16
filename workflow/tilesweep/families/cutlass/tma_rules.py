"""The shared memory and registers of CUTLASS's TMA kernels for Hopper, and their legal tiles.

Axes are along the problem's M and N. A tile whose M is no multiple of 64 runs with A and B swapped.
"""

from collections.abc import Mapping

import numpy as np

from tilesweep.core.problem import DType, Kind, Problem
from tilesweep.families.cutlass.rules import rule
from tilesweep.families.family import Bools, Footprint, Ints, Target
from tilesweep.families.rounding import round_up
from tilesweep.hardware.gpu import Gpu

WGMMA_ROWS = 64
_WARPGROUP_THREADS = 128
_TMA_ALIGNMENT_BYTES = 16
_TMA_BOX = 256
# One warpgroup loads and two multiply. The first hands most of its 168 registers to the others.
_THREADS = 3 * _WARPGROUP_THREADS
_REGISTERS = 168
_MOST_SUMS = 208


def wgmma_sides(tile_m: Ints, tile_n: Ints) -> tuple[Ints, Ints]:
    """Return the tile's rows and columns as wgmma has them, after any swap of A and B."""
    swapped = tile_m % WGMMA_ROWS > 0
    return np.where(swapped, tile_n, tile_m), np.where(swapped, tile_m, tile_n)


def shared_bytes(
    dtype: DType,
    out_dtype: DType,
    tile_m: Ints,
    tile_n: Ints,
    tile_k: Ints,
    pingpong: Ints,
    stages: Ints,
) -> Ints:
    """Return the size of the kernel's SharedStorage: barriers, the epilogue, then the stages."""
    rows, columns = wgmma_sides(tile_m, tile_n)
    store_rows, store_columns = np.where(pingpong, 64, 128), np.maximum(np.gcd(columns, 32), 1)
    stores = rows // store_rows * (columns // store_columns)
    # The epilogue's buffer is aligned to the period of its swizzle, which is 8 lines.
    line = np.where(rows == tile_m, store_columns, store_rows) * out_dtype.bytes
    alignment = 8 * np.clip(line, 16, 128)
    # Each barrier has 8 bytes. They come in pairs, and an empty struct takes a byte after them.
    barriers = 16 * (stages + np.minimum(stores, 4) + 1 + 2 * pingpong) + 1
    epilogue = np.minimum(stores, 2) * store_rows * store_columns * out_dtype.bytes + 1
    operands = stages * (tile_m + tile_n) * tile_k * dtype.bytes
    padded = [round_up(each, alignment) for each in (barriers, epilogue, operands)]
    total: Ints = padded[0] + padded[1] + padded[2]
    return total


def footprint(tiles: Mapping[str, Ints], kind: Kind) -> Footprint:
    sizes = (tiles[axis] for axis in ("tile_m", "tile_n", "tile_k", "pingpong", "stages"))
    held = shared_bytes(kind.dtype, kind.out_dtype, *sizes)
    return Footprint(np.full_like(held, _THREADS), held, np.full_like(held, _REGISTERS))


def refusal(problem: Problem) -> str | None:
    shape, kind = problem.shape, problem.kind
    rows = (
        ("A", "k" if kind.layout.a_row_major else "m", kind.dtype),
        ("B", "n" if kind.layout.b_row_major else "k", kind.dtype),
        ("C", "n", kind.out_dtype),
    )
    for matrix, axis, dtype in rows:
        if getattr(shape, axis) % (step := _TMA_ALIGNMENT_BYTES // dtype.bytes):
            return f"TMA needs {matrix} aligned to 16 bytes, so {axis} must be a multiple of {step}"
    return None


@rule("one of tile_m and tile_n is a multiple of 64, the other of 16, and neither is over 256")
def wgmma_shape(target: Target[Gpu], tile_m: Ints, tile_n: Ints) -> Bools:
    rows, columns = wgmma_sides(tile_m, tile_n)
    sized = (np.minimum(rows, columns) > 0) & (np.maximum(rows, columns) <= _TMA_BOX)
    whole: Bools = (rows % WGMMA_ROWS == 0) & (columns % 16 == 0)
    return sized & whole


@rule("tile_k is 32, 64, 128 or 256")
def wgmma_depth(target: Target[Gpu], tile_k: Ints) -> Bools:
    return np.isin(tile_k, (32, 64, 128, 256))


@rule("pingpong is 1, or 0 where two warpgroups can share the tile's rows, 128 at a time")
def schedule(target: Target[Gpu], tile_m: Ints, tile_n: Ints, pingpong: Ints) -> Bools:
    rows, _ = wgmma_sides(tile_m, tile_n)
    legal: Bools = (pingpong == 1) | ((pingpong == 0) & (rows % (2 * WGMMA_ROWS) == 0))
    return legal


@rule(f"a thread has registers for {_MOST_SUMS} sums; 128 threads share a pingpong tile, else 256")
def registers(target: Target[Gpu], tile_m: Ints, tile_n: Ints, pingpong: Ints) -> Bools:
    return tile_m * tile_n <= _MOST_SUMS * _WARPGROUP_THREADS * np.where(pingpong, 1, 2)


@rule("cluster_m and cluster_n are 1, 2, 4 or 8, and a cluster has at most 8 blocks")
def cluster_shape(target: Target[Gpu], cluster_m: Ints, cluster_n: Ints) -> Bools:
    return np.isin(cluster_m * cluster_n, (1, 2, 4, 8))


@rule("the blocks that share a tile of A or B each load a multiple of 8 of its rows and of its K")
def multicast(
    target: Target[Gpu], tile_m: Ints, tile_n: Ints, tile_k: Ints, cluster_m: Ints, cluster_n: Ints
) -> Bools:
    a_step, b_step = (8 * np.maximum(sharers, 1) for sharers in (cluster_n, cluster_m))
    whole: Bools = (np.gcd(tile_m, tile_k) % a_step == 0) & (np.gcd(tile_n, tile_k) % b_step == 0)
    return whole


@rule("there are at least 2 stages")
def pipelined(target: Target[Gpu], stages: Ints) -> Bools:
    return stages >= 2


@rule("the stages, the epilogue's buffer and the barriers fit in a block's shared memory")
def shared_memory(
    target: Target[Gpu], tile_m: Ints, tile_n: Ints, tile_k: Ints, pingpong: Ints, stages: Ints
) -> Bools:
    held = shared_bytes(target.dtype, target.out_dtype, tile_m, tile_n, tile_k, pingpong, stages)
    return held <= target.chip.shared_bytes_per_block


# Its blocks wait for each other, so all must run at once, which larger clusters may not.
@rule("stream_k is 0, or 1 with pingpong=0 and a cluster of at most 2 blocks")
def scheduler(
    target: Target[Gpu], stream_k: Ints, pingpong: Ints, cluster_m: Ints, cluster_n: Ints
) -> Bools:
    able = (pingpong == 0) & (cluster_m * cluster_n <= 2)
    legal: Bools = (stream_k == 0) | ((stream_k == 1) & able)
    return legal


@rule("split_k is 1, or more with stream_k=1")
def splits(target: Target[Gpu], stream_k: Ints, split_k: Ints) -> Bools:
    legal: Bools = (split_k == 1) | ((split_k > 1) & (stream_k == 1))
    return legal


@rule("swizzle is 1, 2, 4 or 8, and along_n is 0 or 1")
def raster(target: Target[Gpu], swizzle: Ints, along_n: Ints) -> Bools:
    return np.isin(swizzle, (1, 2, 4, 8)) & (along_n <= 1)


CONSTRAINTS = (
    *(wgmma_shape, wgmma_depth, schedule, registers, cluster_shape, multicast),
    *(pipelined, shared_memory, scheduler, splits, raster),
)
