"""The tensors in a profile's row, and the products that their shapes allow."""

import math
import re
from dataclasses import dataclass

from tilesweep.core.problem import MAX_DIMENSION, PLAIN_LAYOUTS, Layout
from tilesweep.workloads.files.cells import Skip, plain, quoted

_PLAIN_FORMATS = ("nd", "nchw", "nhwc", "ncl", "ncdhw", "ndhwc")
_FRACTAL_ROWS = 16
_FRACTAL_COLUMNS = (8, 16, 32, 64)


@dataclass(frozen=True)
class Matrices:
    """A stack of matrices. Padding hides the true rows and columns, so each is a range."""

    batch: tuple[int, ...]
    rows: range
    columns: range
    is_nz: bool

    @property
    def count(self) -> int:
        return math.prod(self.batch)


@dataclass(frozen=True)
class Tensor:
    shape: str
    dtype: str
    format: str

    def matrices(self) -> Matrices:
        if not re.fullmatch(r"[0-9]{1,10}(,[0-9]{1,10})+", self.shape):
            raise Skip("an operand's shape is not that of a matrix")
        sizes = [int(size) for size in self.shape.split(",")]
        if 0 in sizes:
            raise Skip("an operand is empty")
        is_nz = self.format == "fractal_nz"
        if not is_nz and self.format not in _PLAIN_FORMATS:
            raise Skip(f"tilesweep doesn't know the format {quoted(self.format.upper())}")
        # A row may name the NZ format, and still give the logical shape.
        if is_nz and sizes[3:] and sizes[-2] == _FRACTAL_ROWS and sizes[-1] in _FRACTAL_COLUMNS:
            *batch, across, down, height, width = sizes
        else:
            (*batch, down, across), height, width = sizes, 1, 1
        return Matrices(tuple(batch), _padded(down, height), _padded(across, width), is_nz)


def tensors_of(shapes: str, dtypes: str, formats: str) -> list[Tensor]:
    lists = (re.sub(r'["\s]', "", plain(cell)).split(";") for cell in (shapes, dtypes, formats))
    return [
        Tensor(shape, dtype, its_format.removeprefix("format_"))
        for shape, dtype, its_format in zip(*lists, strict=False)
    ]


def products(a: Matrices, b: Matrices, out: Matrices) -> dict[Layout, tuple[range, range, range]]:
    """Return M, N and K for each layout in which a times b gives out."""
    found = {}
    for layout in PLAIN_LAYOUTS:
        a_m, a_k = (a.rows, a.columns) if layout.a_row_major else (a.columns, a.rows)
        b_k, b_n = (b.rows, b.columns) if layout.b_row_major else (b.columns, b.rows)
        sizes = _overlap(a_m, out.rows), _overlap(b_n, out.columns), _overlap(a_k, b_k)
        if all(sizes):
            found[layout] = sizes
    if not found or out.count % a.count or out.count % b.count:
        raise Skip("the operands' shapes don't give the output's")
    if max(out.count, *(size[-1] for sizes in found.values() for size in sizes)) > MAX_DIMENSION:
        raise Skip(f"a size is over {MAX_DIMENSION}")
    return found


def _padded(blocks: int, block: int) -> range:
    return range((blocks - 1) * block + 1, blocks * block + 1)


def _overlap(one: range, other: range) -> range:
    return range(max(one.start, other.start), min(one.stop, other.stop))
