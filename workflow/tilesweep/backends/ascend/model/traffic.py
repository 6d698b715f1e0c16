"""Counts the requests that move a tile's rows, given where they lie in global memory."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tilesweep.families.tile_use import Floats

# Pieces are multiples of 16 bytes, so their places in a burst repeat after this many.
_PERIOD = 32


@dataclass(frozen=True)
class Lines:
    """The width and stride of a matrix's contiguous rows or columns, and a burst, in bytes."""

    width: int
    stride: int
    burst: int


@dataclass(frozen=True)
class Traffic:
    bytes: Floats
    requests: Floats
    straddles: Floats
    """Rows that start inside one burst and run into the next."""


def whole_bursts(bytes_: Floats, burst: int) -> Traffic:
    return Traffic(bytes_, bytes_ / burst, np.zeros_like(bytes_))


def packed(bytes_: Floats, row_bytes: Floats, burst: int) -> Traffic:
    """Return the traffic of moving rows one by one that lie end to end."""
    rows, grain = bytes_ / row_bytes, np.gcd(np.ceil(row_bytes).astype(np.int64), burst)
    further = (row_bytes - grain) / burst
    return Traffic(bytes_, rows * (1 + further), rows * np.minimum(further, 1 - grain / burst))


def strided(
    lines: Lines, rows: Floats, piece: Floats, mean: Floats, worst: Floats | float
) -> Traffic:
    """Return the traffic of moving `rows` pieces of lines.

    A whole piece has `piece` bytes, and the average one `mean`. Pieces differ in how they lie
    across bursts. With `worst` at 0 they are taken to be a fair sample, and at 1 to be all of the
    dearest kind.
    """
    width, stride, burst = lines.width, lines.stride, lines.burst
    which, sizes = pd.factorize(np.minimum(piece, width).astype(np.int64))
    size, index = sizes[:, None], np.arange(_PERIOD + 1)
    whole = (width - 1) // size
    # The first columns stand for all pieces before the last, and the last for the last.
    is_last = index == _PERIOD
    counts = np.where(is_last, 1, (whole + _PERIOD - 1 - index) // _PERIOD)
    length = np.where(is_last, width - whole * size, size)
    # From row to row, a piece's start takes each of so many places in a burst.
    grain = math.gcd(stride, burst)
    places, start = burst // grain, np.where(is_last, whole, index) * size % grain
    further = (start + length - 1) // grain
    straddles = np.minimum(further, places - (start == 0))

    def per_row(values: Floats) -> Floats:
        mean = ((counts * values).sum(axis=1) / (whole[:, 0] + 1))[which]
        blended: Floats = mean + worst * (((counts > 0) * values).max(axis=1)[which] - mean)
        return blended

    return Traffic(
        rows * mean, rows * per_row(1 + further / places), rows * per_row(straddles / places)
    )
