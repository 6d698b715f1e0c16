"""Ascend's NZ format: a matrix cut into columns 32 bytes wide, padded to whole 16 rows."""

import math

from torch import Tensor
from torch.nn.functional import pad

NZ_FORMAT = 29
"""ACL_FORMAT_FRACTAL_NZ."""
_ROWS, _BYTES = 16, 32


def nz_elements(matrices: Tensor) -> int:
    """Return how many elements a tensor has in the NZ format, with its padding."""
    *batch, rows, columns = matrices.shape
    width = _BYTES // matrices.element_size()
    return int(math.prod(batch) * (rows + -rows % _ROWS) * (columns + -columns % width))


def packed_as_nz(matrices: Tensor) -> Tensor:
    """Return a contiguous tensor whose bytes are these matrices in the NZ format."""
    rows, columns = matrices.shape[-2:]
    width = _BYTES // matrices.element_size()
    padded = pad(matrices, (0, -columns % width, 0, -rows % _ROWS))
    return padded.unflatten(-1, (-1, width)).transpose(-3, -2).contiguous()


def mark_as_nz(matrices: Tensor) -> Tensor:
    """Note on a CPU tensor's storage, where a card keeps its format, that it stands for NZ."""
    matrices.untyped_storage().nz_shape = matrices.shape
    return matrices


def marked_shape(tensor: Tensor) -> tuple[int, ...] | None:
    """Return the shape with which a CPU tensor's storage was marked as NZ, if it was."""
    return getattr(tensor.untyped_storage(), "nz_shape", None)
