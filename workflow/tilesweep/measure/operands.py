"""A problem's seeded inputs, as values and as they lie on the device."""

import importlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesweep.core.problem import DType, Op, Problem

# A larger operand repeats its values, which is ten times as fast as drawing them. The period is a
# prime, so no mistake in a stride or in an address's high bits lands on the same value.
_PERIOD = 16_777_259


@dataclass(frozen=True)
class Operands:
    stored: dict[str, NDArray[Any]]
    pairs: list[tuple[NDArray[Any], NDArray[Any]]]
    """Stacks of factors whose products, one after another, make the output."""
    scales: list[NDArray[np.float64]]
    """For `quant`: per channel, then per token."""


def numpy_type(dtype: DType) -> np.dtype[Any]:
    if dtype is DType.BF16:
        # Importing it gives numpy the type, and takes longer than the rest of a worker's start.
        importlib.import_module("ml_dtypes")
    return np.dtype("bfloat16" if dtype is DType.BF16 else dtype.replace("fp", "float"))


def make_operands(problem: Problem, seed: int) -> Operands:
    kind, shape, groups = problem.kind, problem.shape, problem.groups
    random = np.random.default_rng(seed)

    def matrices(count: int, rows: int, columns: int, order: str) -> tuple[NDArray[Any], ...]:
        size = (count, columns, rows) if order == "c" else (count, rows, columns)
        values = _draw(random, count * rows * columns, kind.dtype).reshape(size)
        stored = _to_nz(values) if order == "z" else values
        return stored, values.swapaxes(1, 2) if order == "c" else values

    # Each group of K has dense matrices of its own.
    depths = groups if kind.op is Op.GROUPED_K else (shape.k,)
    weights = len(groups) if kind.op is Op.GROUPED_M else shape.batch
    a_stored, a = zip(
        *(matrices(shape.batch, shape.m, k, kind.layout[0]) for k in depths), strict=True
    )
    b_stored, b = zip(*(matrices(weights, k, shape.n, kind.layout[1]) for k in depths), strict=True)
    stored = {"A": _joined(a_stored), "B": _joined(b_stored)}
    pairs = list(zip(a, b, strict=True))
    if kind.op is Op.GROUPED_M:
        shares = np.split(a[0], np.cumsum(groups)[:-1], axis=1)
        pairs = list(zip(shares, b[0][:, None], strict=True))

    scales = []
    if kind.op is Op.QUANT:
        for name, length in (("the channels' scales", shape.n), ("the tokens' scales", shape.m)):
            # About 1 / 128, which gives the output the range that it has with other dtypes.
            stored[name] = ((0.5 + random.random(length)) / 128).astype(numpy_type(kind.out_dtype))
            scales.append(stored[name].astype(np.float64))
    return Operands(stored, pairs, scales)


def stored_bytes(problem: Problem) -> list[int]:
    """Return the size of each input that `make_operands` would store."""
    kind, shape = problem.kind, problem.shape
    weights = len(problem.groups) if kind.op is Op.GROUPED_M else shape.batch

    def size(rows: int, columns: int, order: str) -> int:
        row_bytes = columns * kind.dtype.bytes
        if order == "z":
            return (rows + -rows % 16) * (row_bytes + -row_bytes % 32)
        return rows * row_bytes

    a = shape.batch * size(shape.m, shape.k, kind.layout[0])
    b = weights * size(shape.k, shape.n, kind.layout[1])
    scales = (shape.n, shape.m) if kind.op is Op.QUANT else ()
    return [a, b, *(length * kind.out_dtype.bytes for length in scales)]


def _draw(random: np.random.Generator, count: int, dtype: DType) -> NDArray[Any]:
    values = np.empty(count, numpy_type(dtype))
    drawn = values[:_PERIOD]
    if dtype is DType.INT8:
        drawn[:] = random.integers(-128, 128, drawn.size, np.int8)
    else:
        drawn[:] = 2 * random.random(drawn.size, np.float32) - 1
    for start in range(_PERIOD, count, _PERIOD):
        values[start : start + _PERIOD] = drawn[: count - start]
    return values


def _joined(arrays: tuple[NDArray[Any], ...]) -> NDArray[Any]:
    if len(arrays) == 1:
        return np.ascontiguousarray(arrays[0])
    return np.concatenate([array.ravel() for array in arrays])


def _to_nz(values: NDArray[Any]) -> NDArray[Any]:
    """Cut matrices into columns 32 bytes wide, padded with zeros to whole fractals of 16 rows."""
    count, rows, columns = values.shape
    width = 32 // values.itemsize
    padded = np.pad(values, ((0, 0), (0, -rows % 16), (0, -columns % width)))
    return padded.reshape(count, padded.shape[1], -1, width).swapaxes(1, 2)
