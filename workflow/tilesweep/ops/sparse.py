"""A x B where two of each four along A's K are zero, as CUTLASS's `SparseGemm` reads it.

A holds the others. The metadata has their places, as an index into `_PLACES` for each four.
"""

import functools
import itertools
from dataclasses import replace

from tilesweep.core.problem import DType, OpSpec, Problem
from tilesweep.core.tensor import Array, Tensor
from tilesweep.ops.operands import matrix_a, matrix_b, output

_PLACES = list(itertools.combinations(range(4), 2))


def sparse_block(dtype: DType) -> tuple[int, int]:
    """Return what m and k are multiples of, since the metadata is in blocks."""
    return (16, 64) if dtype.bits == 8 else (32, 32)


def refusal(problem: Problem) -> str | None:
    rows, depth = sparse_block(problem.kind.dtype)
    if problem.shape.m % rows or problem.shape.k % depth:
        return f"2:4 metadata needs M to be a multiple of {rows}, and K of {depth}"
    return None


def tensors(problem: Problem) -> list[Tensor]:
    batch, m, k = problem.shape.batch, problem.shape.m, problem.shape.k
    pattern = Tensor(
        "metadata",
        DType.INT8,
        (batch, m, k // 4),
        "bmk",
        draw=lambda random, shape: random.integers(0, len(_PLACES), shape, "uint8"),
        pack=functools.partial(metadata, dtype=problem.kind.dtype),
        packed_bytes=batch * m * k // 8,
    )
    kept = replace(matrix_a(problem), shape=(batch, m, k // 2))
    return [kept, matrix_b(problem), pattern, output(problem)]


def reference(problem: Problem, kept: Array, b: Array, pattern: Array) -> Array:
    return expand(kept, pattern) @ b


def expand(kept: Array, pattern: Array) -> Array:
    """Return the dense matrices, from those that have only the kept half of K."""
    import numpy as np

    dense = np.zeros((*pattern.shape, 4), kept.dtype)
    places = np.array(_PLACES, np.uint8)[pattern.astype(np.uint8)]
    np.put_along_axis(dense, places, kept.reshape(places.shape), axis=3)
    return dense.reshape(*pattern.shape[:2], -1)


def metadata(pattern: Array, dtype: DType) -> Array:
    """Return what `cutlass::reorder_meta` makes of the codes, in `ColumnMajorInterleaved<2>`.

    Codes have four bits, and are packed from the low end into words, of which a block has two
    in each row. Blocks lie column by column. Within one, row 16a + 8b + c of the matrix has its
    word w at [c][a][w][b], so that one `ldmatrix` gives each thread the rows that it needs.
    """
    import numpy as np

    rows, depth = sparse_block(dtype)
    codes = np.array([first | second << 2 for first, second in _PLACES], np.uint8)
    words = (codes[pattern[..., 0::2]] | codes[pattern[..., 1::2]] << 4).view(f"<u{depth // 16}")
    count, m, _ = words.shape
    # The axes are matrix, block of rows, a, b, c, block of K, and w.
    blocks = words.reshape(count, m // rows, rows // 16, 2, 8, -1, 2)
    return np.ascontiguousarray(blocks.transpose(0, 5, 1, 4, 2, 6, 3)).reshape(count, -1)


OPS = [OpSpec("sparse", tensors, reference, pointwise=True, number=13, refusal=refusal, sparsity=2)]
