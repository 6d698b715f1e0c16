"""The model of kernels whose cores each walk one rectangle of the output, tile by tile."""

import numpy as np

from tilesweep.backends.ascend.model.reuse import Reuse
from tilesweep.backends.ascend.model.schedule import Share, Swizzle
from tilesweep.core.problem import Problem
from tilesweep.families.tile_use import Floats, Tiling, padded
from tilesweep.hardware.chip import Chip


def rectangle_share(
    problem: Problem, tile: Tiling, m: Floats, n: Floats, swizzle: Swizzle, chip: Chip
) -> tuple[Share, tuple[Reuse, Reuse]]:
    """Return the share of a core with a whole `m` x `n` rectangle, and the reuse of A and of B."""
    shape, size = problem.shape, problem.kind.dtype.bits / 8
    m, n = np.minimum(m, shape.m), np.minimum(n, shape.n)
    down, across = np.ceil(m / tile.m), np.ceil(n / tile.n)
    cores_m, cores_n = np.ceil(shape.m / m), np.ceil(shape.n / n)
    blocks, cores = shape.batch * down * across, cores_m * cores_n
    share = Share(
        blocks=blocks,
        m=m / down,
        n=n / across,
        area=padded(m) / down * padded(n) / across,
        depth=np.full_like(blocks, shape.k),
        busy_cores=cores,
        all_blocks=blocks * cores,
        partial_blocks=np.zeros_like(blocks),
    )

    def reuse(side: int, passes: Floats, sharers: Floats, is_swept: Floats) -> Reuse:
        """Return one operand's reuse in L2.

        The inner loop's operand is read again only after all the rest of it.
        """
        bytes_ = side * shape.k * size
        lost = is_swept * np.clip(2 * (bytes_ / chip.l2_bytes - 0.75), 0, 1)
        reads = 1 + (passes - 1) * lost
        later = np.maximum(reads / passes * blocks - 1, 0)
        leads = (1 + later / np.sqrt(sharers)) / (1 + later)
        return Reuse((1 + later) / blocks, leads, shape.batch * bytes_ * reads)

    along_m = 1 - swizzle.bands_of_rows.astype(np.float64)
    return share, (
        reuse(shape.m, across, cores_n, along_m),
        reuse(shape.n, down, cores_m, 1 - along_m),
    )
