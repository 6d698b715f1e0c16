"""Checking a large result cheaply: one element of each fractal, so that no tile goes unseen.

The elements lie where some rows and some columns cross. So their right values are a product 256
times smaller than the problem, and a sixteenth of the output leaves the device.
"""

import numpy as np
from numpy.typing import NDArray

from tilesweep.core.problem import Op, Problem
from tilesweep.measure.worker.device_library import Buffer, DeviceLibrary
from tilesweep.measure.worker.operands import Operands
from tilesweep.measure.worker.reference import Reference, answer, is_filled_with, output_width
from tilesweep.measure.worker.values import numpy_type

NOT_COMPUTED = 0xFE
"""The byte that the emulator stores in place of a result that it left out."""

_FRACTAL = 16
# A copy from a card has a fixed cost, so rows this close together go in one.
_COPY_BYTES = 1 << 16


def make_sample(
    problem: Problem, operands: Operands, seed: int, *, truncating: bool = False
) -> Reference:
    random = np.random.default_rng(seed)
    columns = _one_in_each_fractal(problem.shape.n, random)
    pairs, rows, first = [], [], 0
    # Tiles start anew in each group.
    for a, b in operands.pairs:
        count, height, _ = a.shape
        if problem.kind.op is Op.PLANAR:
            count *= 2
        picked = _one_in_each_fractal(height, random)
        pairs.append((a[:, picked], b[:, :, columns]))
        if problem.kind.op is Op.EINSUM:
            rows.append(np.add.outer(picked * count, np.arange(count)).ravel())
        else:
            rows.append(first + np.add.outer(np.arange(count) * height, picked).ravel())
        first += count * height
    # An op that has these has no groups.
    size = (problem.shape.batch, problem.shape.m, problem.shape.n)
    addends, scales = (
        [np.broadcast_to(term, size)[:, picked[:, None], columns] for term in terms]
        for terms in (operands.addends, operands.scales)
    )
    expected = answer(problem, Operands({}, pairs, addends, scales))
    if problem.kind.op is Op.COMPLEX:
        columns = np.add.outer(2 * columns, [0, 1]).ravel()
    places = np.concatenate(rows).tolist(), columns.tolist()
    return Reference(problem, *places, expected, truncating, operands.exact)


def check_sample(
    sample: Reference, device: DeviceLibrary, output: Buffer, *, has_gaps: bool
) -> tuple[float, int]:
    """Return the worst error, and how many elements were compared."""
    values = _fetch(sample, device, output)
    wanted = ~is_filled_with(NOT_COMPUTED, values) if has_gaps else np.ones(values.size, np.bool_)
    return sample.check(values.view(np.uint8), wanted), int(wanted.sum())


def _one_in_each_fractal(length: int, random: np.random.Generator) -> NDArray[np.int64]:
    """Also the first and the last, where a mistake by one shows."""
    starts = np.arange(0, length, _FRACTAL)
    picks = starts + random.integers(0, np.minimum(length - starts, _FRACTAL))
    return np.union1d(picks, [0, length - 1]) if length else starts


def _fetch(sample: Reference, device: DeviceLibrary, output: Buffer) -> NDArray[np.generic]:
    problem, rows, columns = sample.problem, np.array(sample.rows), np.array(sample.columns)
    dtype, width = numpy_type(problem.kind.out_dtype), output_width(problem)
    row_bytes = width * dtype.itemsize
    pieces = []
    for near in np.split(rows, np.flatnonzero(np.diff(rows * row_bytes // _COPY_BYTES)) + 1):
        first, count = int(near[0]), int(near[-1] - near[0]) + 1
        copied = device.download(output, first * row_bytes, count * row_bytes)
        pieces.append(copied.view(dtype).reshape(count, width)[np.ix_(near - first, columns)])
    return np.concatenate(pieces).ravel()
