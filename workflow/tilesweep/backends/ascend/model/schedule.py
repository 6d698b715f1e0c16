"""Which blocks the busiest core gets. A block is a tile of the output, over all or part of K."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tilesweep.core.problem import Problem
from tilesweep.families.family import Schedule
from tilesweep.families.tile_use import Floats, Tiling, heights_of, padded

Ints = NDArray[np.int64]

# With more rows and columns of tiles than this, the short ones are taken as evenly spread.
_MOST_EDGE_TILES = 1024


@dataclass(frozen=True)
class Swizzle:
    offset: Floats
    bands_of_rows: NDArray[np.bool_]


@dataclass(frozen=True)
class Share:
    """The busiest core's blocks, and their mean sizes."""

    blocks: Floats
    m: Floats
    n: Floats
    area: Floats
    """In whole fractals."""
    depth: Floats
    busy_cores: Floats
    all_blocks: Floats
    partial_blocks: Floats
    """Over all cores, the blocks that leave partial sums for the vector cores to add up."""


def busiest_share(
    problem: Problem, tile: Tiling, swizzle: Swizzle, schedule: Schedule, cores: int
) -> Share:
    """Return the mean over the problem's routings."""
    shape = problem.shape
    # Many kernels differ only along K, and so deal out their tiles alike.
    keys = (tile.m * 2**17 + tile.n) * 2**18 + 2 * swizzle.offset + swizzle.bands_of_rows
    which, distinct = pd.factorize(keys)
    first = np.empty(len(distinct), np.int64)
    first[which] = np.arange(len(keys))
    order = Swizzle(swizzle.offset[first], swizzle.bands_of_rows[first])
    in_turn = schedule not in (Schedule.A_IN_L1, Schedule.SINGLE_CORE_SPLIT_K)
    dealt = [
        _deal_tiles(problem, heights, tile.m[first], tile.n[first], order, cores, in_turn=in_turn)
        for heights in heights_of(problem)
    ]
    tiles, blocks, m, n, area = _mean_deal(dealt).take(which, axis=1)

    depth = np.full_like(tiles, shape.k * shape.batch / problem.output_matrices)
    steps = np.ceil(depth / tile.k)
    if schedule in (Schedule.SPLIT_K, Schedule.FULL_SPLIT_K):
        if schedule is Schedule.SPLIT_K:
            parts = _splits(shape.k, tiles, steps, cores)
        else:
            parts = np.minimum(np.where(tiles > cores, 2, cores // tiles), steps)
        part = np.minimum(np.ceil(steps / parts) * tile.k, depth)
        shared = tiles * parts
        blocks = np.where(parts > 1, np.ceil(shared / cores), blocks)
        return Share(blocks, m, n, area, part, np.minimum(shared, cores), shared, shared)
    if schedule is Schedule.SINGLE_CORE_SPLIT_K:
        busy = np.minimum(tiles, cores)
        return Share(blocks * steps, m, n, area, depth / steps, busy, tiles * steps, tiles)
    if schedule is Schedule.STREAM_K:
        waves, left = np.divmod(tiles, cores)
        sharers = np.minimum(left * steps, cores)
        shared_depth = np.minimum(np.ceil(left * steps / cores) * tile.k, depth)
        blocks = waves + (left > 0)
        mean_depth = (waves * depth + shared_depth) / blocks
        # A core whose steps run over from one tile into the next leaves two partial sums.
        partial = np.where(sharers % np.maximum(left, 1) > 0, sharers + left - 1, sharers)
        busy = np.where(waves > 0, cores, sharers)
        return Share(blocks, m, n, area, mean_depth, busy, busy * blocks, partial)
    return Share(blocks, m, n, area, depth, np.minimum(tiles, cores), tiles, np.zeros_like(tiles))


def tile_rows(problem: Problem, tile_m: Floats) -> Floats:
    """Return how many rows of tiles an output matrix has, over all of its groups, on average."""
    if problem.kind.op.grouped_axis != "m":
        return np.ceil(problem.shape.m / tile_m)
    routings = heights_of(problem)
    return pieces_of(sum(routings, ()), tile_m) / len(routings)


def pieces_of(lengths: tuple[int, ...], piece: Floats) -> Floats:
    """Return the total number of pieces that cover `lengths`, each length by itself."""
    # Each distinct size is worked out once, since there may be 65,535 groups.
    which, sizes = pd.factorize(piece)
    counts: Floats = np.ceil(np.array(lengths) / sizes[:, None]).sum(axis=1)[which]
    return counts


def _splits(k: int, tiles: Floats, steps: Floats, cores: int) -> Floats:
    """Return the number of parts into which CATLASS's split-K cuts K."""
    most = 2 if k <= 1024 else 4 if k <= 2048 else 8 if k <= 4096 else 16
    least = 4 if k > 32768 else 2 if k > 8192 else 1
    parts = np.clip(cores // tiles, 1, most)
    # With fewer tiles than cores, it cuts further for as long as each part adds a wave.
    while (
        adds := (tiles < cores) & (parts < most) & (np.ceil(tiles * parts / cores) >= parts)
    ).any():
        parts = parts + adds
    return np.maximum(np.minimum(parts, steps), least)


def _mean_deal(deals: list[Floats]) -> Floats:
    """Return the mean of several deals, in which a tile's sizes count once for each block."""
    if len(deals) == 1:
        return deals[0]
    stacked = np.stack(deals)
    mean: Floats = stacked.mean(axis=0)
    mean[2:] = (stacked[:, 2:] * stacked[:, 1:2]).mean(axis=0) / mean[1]
    return mean


def _deal_tiles(
    problem: Problem,
    heights: tuple[int, ...],
    m: Floats,
    n: Floats,
    swizzle: Swizzle,
    cores: int,
    *,
    in_turn: bool,
) -> Floats:
    """Deal the tiles out, in turn or in runs, and return five rows with a column for each kernel.

    The rows are all tiles, the busiest core's tiles, and the mean m, n and area of those.
    """
    shape = replace(problem.shape, m=sum(heights))
    rows, columns = pieces_of(heights, m), np.ceil(shape.n / n)
    tiles = problem.output_matrices * rows * columns
    mean_area = padded(np.array(heights)).sum() / rows * padded(shape.n) / columns
    dealt = np.stack([tiles, np.ceil(tiles / cores), shape.m / rows, shape.n / columns, mean_area])
    if len(heights) > 1 or not in_turn:
        # A run lies along one line of tiles, so it is all like its first.
        samples = tiles / cores if in_turn else np.ones_like(tiles)
        full = np.minimum(m, max(heights)), np.minimum(n, shape.n)
        dealt[2:] = _towards_full_tile(dealt[2:], samples, *full)
        return dealt

    few = np.flatnonzero(rows + columns <= _MOST_EDGE_TILES)
    order = Swizzle(swizzle.offset[few], swizzle.bands_of_rows[few])
    counts = _count_kinds(rows[few], columns[few], order, problem.output_matrices, cores)
    m, n = np.minimum(m[few], shape.m), np.minimum(n[few], shape.n)
    last_m, last_n = shape.m - (rows[few] - 1) * m, shape.n - (columns[few] - 1) * n
    kind_m, kind_n = np.stack([m, last_m, m, last_m]), np.stack([n, n, last_n, last_n])
    kind_area = padded(kind_m) * padded(kind_n)
    # Roughly, the cube unit takes as long over a 128 x 256 tile as its loads do.
    effort = np.maximum(kind_area / (128 * 256), (kind_m + kind_n) / (128 + 256))
    busiest = (counts * effort[:, :, None]).sum(axis=0).argmax(axis=1)
    own = counts[:, np.arange(len(few)), busiest]
    blocks = own.sum(axis=0)
    dealt[1:, few] = (
        blocks,
        *((own * size).sum(axis=0) / blocks for size in (kind_m, kind_n, kind_area)),
    )
    return dealt


def _towards_full_tile(means: Floats, waves: Floats, m: Floats, n: Floats) -> Floats:
    """Move the mean tile sizes towards a full tile's, by less the more tiles a core has.

    Some core always has a full tile.
    """
    full = np.stack([m, n, padded(m) * padded(n)])
    blended: Floats = means + (full - means) / np.ceil(waves)
    return blended


def _count_kinds(
    rows: Floats, columns: Floats, swizzle: Swizzle, matrices: int, cores: int
) -> Floats:
    """Count, by kind, kernel and core, the tiles that go to each core in turn.

    The kinds are inner tiles, those of the last row, those of the last column, and the corner.
    """
    by_rows = swizzle.bands_of_rows
    banded = np.where(by_rows, rows, columns).astype(np.int64)
    swept = np.where(by_rows, columns, rows).astype(np.int64)
    offset = swizzle.offset.astype(np.int64)

    def per_core(kernel: Ints, across: Ints, along: Ints) -> Ints:
        """Count how many of these tiles each core gets, for each kernel.

        Bands are `offset` tiles across, and are swept back and forth.
        """
        width, length = offset[kernel], swept[kernel]
        band, within = np.divmod(across, width)
        step = np.where(band % 2, length - 1 - along, along)
        task = band * width * length + step * np.minimum(width, banded[kernel] - band * width)
        slots = kernel * cores + (task + within) % cores
        return np.bincount(slots, minlength=len(rows) * cores).reshape(-1, cores)

    kernel, along = _ranges(swept - 1)
    last_across = per_core(kernel, banded[kernel] - 1, along)
    kernel, across = _ranges(banded - 1)
    last_along = per_core(kernel, across, swept[kernel] - 1)
    corner = per_core(np.arange(len(rows)), banded - 1, swept - 1)
    tiles = (banded * swept)[:, None]
    inner = (tiles + cores - 1 - np.arange(cores)) // cores - last_across - last_along - corner
    last_row = np.where(by_rows[:, None], last_across, last_along)
    counts = np.stack([inner, last_row, last_across + last_along - last_row, corner])

    # Each matrix of a batch starts at the core after the one at which the last ended.
    total = np.zeros(counts.shape)
    for index in range(min(matrices, cores)):
        shifted = (np.arange(cores) - index * tiles) % cores
        total += len(range(index, matrices, cores)) * np.take_along_axis(counts, shifted[None], 2)
    return total


def _ranges(lengths: Ints) -> tuple[Ints, Ints]:
    """Return every pair of an index into `lengths` and a number below that length."""
    owner = np.repeat(np.arange(len(lengths)), lengths)
    return owner, np.arange(len(owner)) - (np.cumsum(lengths) - lengths)[owner]
