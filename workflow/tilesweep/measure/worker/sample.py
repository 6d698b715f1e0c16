"""Checking a large result cheaply: one element of each fractal, so that no tile goes unseen.

The elements lie where some rows and some columns cross. So their right values are a product 256
times smaller than the problem, and a sixteenth of the output leaves the device.
"""

import math

import numpy as np
from numpy.typing import NDArray

from tilesweep.core.problem import Problem
from tilesweep.core.tensor import Array, Tensor
from tilesweep.measure.worker.device_library import Buffer, DeviceLibrary
from tilesweep.measure.worker.operands import Operands, View, Window
from tilesweep.measure.worker.reference import (
    Reference,
    compute,
    is_filled_with,
    row_length,
    tolerance_of,
    working_type,
)

NOT_COMPUTED = 0xFE
"""The byte that the emulator stores in place of a result that it left out."""

_FRACTAL = 16
# A copy from a card has a fixed cost, so rows this close together go in one.
_COPY_BYTES = 1 << 16


def make_samples(
    problem: Problem, operands: Operands, seed: int, *, truncating: bool = False
) -> list[Reference]:
    """Return a sample of each output of a pointwise op."""
    random, tensors = np.random.default_rng(seed), problem.outputs
    columns = _one_in_each_fractal(problem.shape.n, random)
    numbered = [_numbered(tensor) for tensor in tensors]
    across = [each.cut({"n": columns}).values for _, each in numbered]
    rows: list[list[Array]] = []
    expected: list[list[Array]] = []
    # Tiles start anew in each group.
    for group in operands.groups:
        height = len(range(problem.shape.m)[group.window.get("m", slice(None))])
        picked: Window = {"m": _one_in_each_fractal(height, random), "n": columns}
        rows.append([each.cut(group.window).cut(picked).values for each, _ in numbered])
        outputs = [
            View(np.empty(down.shape + along.shape, working_type(tensor)), tensor.axes)
            for tensor, down, along in zip(tensors, rows[-1], across, strict=True)
        ]
        compute(problem, [each.cut(picked) for each in group.inputs], outputs)
        expected.append([each.values for each in outputs])
    return [
        Reference(
            problem,
            tensor,
            np.concatenate([each[at].ravel() for each in rows]).tolist(),
            across[at].ravel().tolist(),
            np.concatenate([each[at].ravel() for each in expected]),
            tolerance_of(problem, tensor, truncating=truncating, exact=operands.exact),
        )
        for at, tensor in enumerate(tensors)
    ]


def _numbered(tensor: Tensor) -> tuple[View, View]:
    """Number an output's rows along its axes before `n`, and its columns along the others."""
    at = tensor.axes.index("n")
    rows, columns = (
        View(
            np.arange(math.prod(tensor.shape[part])).reshape(tensor.shape[part]), tensor.axes[part]
        )
        for part in (slice(at), slice(at, None))
    )
    return rows, columns


def check_sample(
    sample: Reference, device: DeviceLibrary, output: Buffer, *, has_gaps: bool
) -> tuple[float, int]:
    """Return the worst error, and how many elements were compared."""
    values = _fetch(sample, device, output)
    wanted = ~is_filled_with(NOT_COMPUTED, values) if has_gaps else np.ones(values.size, np.bool_)
    return sample.check(values.view(np.uint8), wanted), int(wanted.sum())


def _one_in_each_fractal(length: int, random: np.random.Generator) -> NDArray[np.int64]:
    """Pick a place in each 16, and also the first and the last, where a mistake by one shows."""
    starts = np.arange(0, length, _FRACTAL)
    picks = starts + random.integers(0, np.minimum(length - starts, _FRACTAL))
    return np.union1d(picks, [0, length - 1]) if length else starts


def _fetch(sample: Reference, device: DeviceLibrary, output: Buffer) -> NDArray[np.generic]:
    rows, columns = np.array(sample.rows), np.array(sample.columns)
    dtype, width = sample.tensor.dtype.numpy, row_length(sample.tensor)
    row_bytes = width * dtype.itemsize
    pieces = []
    for near in np.split(rows, np.flatnonzero(np.diff(rows * row_bytes // _COPY_BYTES)) + 1):
        first, count = int(near[0]), int(near[-1] - near[0]) + 1
        copied = device.download(output, first * row_bytes, count * row_bytes)
        pieces.append(copied.view(dtype).reshape(count, width)[np.ix_(near - first, columns)])
    return np.concatenate(pieces).ravel()
