"""2:4 sparse matrices, in the form that CUTLASS's `SparseGemm` reads."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesweep.core.problem import DType, sparse_block

# The six ways to keep two of four. A pattern has an index into these for each four along K.
_PLACES = list(itertools.combinations(range(4), 2))
_CODES = np.array([first | second << 2 for first, second in _PLACES], np.uint8)

Pattern = NDArray[np.uint8]


def draw_pattern(random: np.random.Generator, count: int, m: int, k: int) -> Pattern:
    return random.integers(0, len(_PLACES), (count, m, k // 4), np.uint8)


def expand(kept: NDArray[Any], pattern: Pattern) -> NDArray[Any]:
    """Return the dense matrices, from those that have only the kept half of K."""
    dense = np.zeros((*pattern.shape, 4), kept.dtype)
    # As integers, which numpy copies faster than it does 16-bit floats.
    bits = f"u{kept.itemsize}"
    target, source = dense.view(bits), kept.view(bits)
    for choice, places in enumerate(_PLACES):
        chosen = pattern == choice
        for half, place in enumerate(places):
            target[..., place] |= source[..., half::2] * chosen
    return dense.reshape(*pattern.shape[:2], -1)


def metadata(pattern: Pattern, dtype: DType) -> NDArray[Any]:
    """Return what `cutlass::reorder_meta` makes of the codes, in `ColumnMajorInterleaved<2>`.

    Codes have four bits, and are packed from the low end into words, of which a block has two
    in each row. Blocks lie column by column. Within one, row 16a + 8b + c of the matrix has its
    word w at [c][a][w][b], so that one `ldmatrix` gives each thread the rows that it needs.
    """
    rows, depth = sparse_block(dtype)
    packed = _CODES[pattern[..., 0::2]] | _CODES[pattern[..., 1::2]] << 4
    words = packed.view(f"<u{depth // 16}")
    count, m, _ = words.shape
    # The axes are matrix, block of rows, a, b, c, block of K, and w.
    blocks = words.reshape(count, m // rows, rows // 16, 2, 8, -1, 2)
    return np.ascontiguousarray(blocks.transpose(0, 5, 1, 4, 2, 6, 3)).reshape(count, -1)
