"""What L2 keeps of the operands, given the order in which the swizzle visits the tiles.

Cores work in waves. A core waits for HBM whenever no earlier wave has read its part of an operand,
even if another core of the same wave asks for it at the same time.
"""

from dataclasses import dataclass, replace

import numpy as np

from tilesweep.backends.ascend.model.schedule import Share, Swizzle
from tilesweep.backends.ascend.model.widths import widths_of
from tilesweep.core.problem import Problem
from tilesweep.families.family import Family
from tilesweep.families.tile_use import Floats, Tiling, heights_of
from tilesweep.hardware.chip import Chip


@dataclass(frozen=True)
class Reuse:
    """How much of one operand L2 keeps, and how much comes from HBM."""

    cold: Floats
    """The share of blocks that find it missing from L2."""
    leads: Floats
    """The share of a cold block's steps that wait for HBM, on the core that waits most."""
    hbm_bytes: Floats

    def missing(self, share: float) -> "Reuse":
        """Return the reuse if L2 lacks only this share of what a cold one would."""
        return self if share == 1 else Reuse(self.cold, share * self.leads, share * self.hbm_bytes)


def missed_share(problem: Problem, family: Family, chip: Chip) -> float:
    """Return the share of its inputs that a launch doesn't find in L2 after one like it."""
    copies = sum(x.bytes for x in problem.tensors if x.name.lower() in family.pads)
    return max(1 - chip.l2_bytes / (problem.read_bytes + copies + output_bytes(problem)), 0)


def output_bytes(problem: Problem) -> float:
    """Count the bytes that a launch writes, which leave out unused rows."""
    return problem.output_bytes * problem.used_rows / problem.shape.m


def reuse_of(
    problem: Problem,
    tile: Tiling,
    tile_rows: Floats,
    swizzle: Swizzle,
    share: Share,
    chip: Chip,
    shuffle_k: Floats,
) -> tuple[Reuse, Reuse]:
    """Return how L2 reuses A, and how it reuses B."""
    shape, (a, b), routings = problem.shape, widths_of(problem), heights_of(problem)
    # A group with no rows doesn't read its weights.
    weights = sum(map(len, routings)) / len(routings)
    matrices = problem.output_matrices * weights
    depth = shape.k * shape.batch / problem.output_matrices
    rows, columns = tile_rows / weights, np.ceil(shape.n / tile.n)
    a_bytes, b_bytes = problem.used_rows / weights * depth * a.read, shape.n * depth * b.read

    by_rows = swizzle.bands_of_rows
    banded, swept = np.where(by_rows, rows, columns), np.where(by_rows, columns, rows)
    banded_bytes = np.where(by_rows, a_bytes, b_bytes)
    swept_bytes = a_bytes + b_bytes - banded_bytes
    # A wave covers `across` x `along` tiles, and more than one band if bands are short.
    across = np.minimum(np.maximum(swizzle.offset, chip.cube_cores / swept), banded)
    along = np.clip(chip.cube_cores / across, 1, swept)

    # The next wave needs the band's operand again, and the next band the swept one. Bands go back
    # and forth, so the end of the last is still there.
    band_bytes = (banded_bytes + output_bytes(problem) / matrices) * across / banded
    wave_bytes = banded_bytes * across / banded + swept_bytes * along / swept
    banded_lost = np.clip(2 * (wave_bytes / chip.l2_bytes - 0.75), 0, 1)
    swept_lost = np.clip(1 - chip.l2_bytes / (swept_bytes + band_bytes), 0, 1)

    steps = np.ceil(share.depth / tile.k)

    def reuse(
        bytes_: Floats, first: Floats, lost: Floats, sharers: Floats, gap: Floats | int
    ) -> Reuse:
        cold = first + (1 - first) * lost
        leads: Floats | float = 1.0
        if shuffle_k.any():
            # Each core starts one step further along K, and so fetches for those behind it.
            ahead = np.maximum(1 - gap * (sharers - 1) / steps, 1 / np.minimum(sharers, steps))
            leads = np.maximum(ahead, 1 - shuffle_k)
        # After the first wave the cores have drifted apart, and fewer of them wait together.
        later = np.maximum(cold * share.blocks - 1, 0)
        mean = (leads + later * np.minimum(leads, 1 / np.sqrt(sharers))) / (1 + later)
        return Reuse((1 + later) / share.blocks, mean, matrices * bytes_ * cold / first)

    # Cores that share a tile of an operand lie `gap` apart in the wave.
    width = np.minimum(swizzle.offset, banded)
    of_band = reuse(banded_bytes, along / swept, banded_lost, along, width)
    of_sweep = reuse(
        swept_bytes, across / banded, swept_lost, across, np.where(across > width, along, 1)
    )
    pairs = list(zip(vars(of_band).values(), vars(of_sweep).values(), strict=True))
    return (
        Reuse(*(np.where(by_rows, band, sweep) for band, sweep in pairs)),
        Reuse(*(np.where(by_rows, sweep, band) for band, sweep in pairs)),
    )


def reuse_in_runs(
    a: Reuse, b: Reuse, rows: Floats, columns: Floats, cores: int
) -> tuple[Reuse, Reuse]:
    """Correct the reuse for cores that each take a run of tiles in row order.

    A core finds B in L2 only once it reaches the column at which another core began.
    """
    tiles, core = (rows * columns)[:, None], np.arange(cores)
    starts = np.sort((core * (tiles // cores) + np.minimum(core, tiles % cores)) % columns[:, None])
    gaps = np.diff(starts, append=starts[:, :1] + columns[:, None])
    cold = np.minimum(gaps.max(axis=1) / np.ceil(rows * columns / cores), 1)
    return replace(a, cold=np.ones_like(cold)), replace(b, cold=np.maximum(cold, b.cold))
