"""A problem's seeded inputs, as values and as they lie on the device."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesweep.core.measurement import KernelError
from tilesweep.core.problem import DType, Op, Problem, sparse_block
from tilesweep.core.status import Status
from tilesweep.measure.worker import sparsity
from tilesweep.measure.worker.exact_values import ExactValues
from tilesweep.measure.worker.random_values import RandomValues
from tilesweep.measure.worker.values import Factor, Values

_BIAS = "the bias"


@dataclass(frozen=True)
class Operands:
    stored: dict[str, NDArray[Any]]
    pairs: list[tuple[NDArray[Any], NDArray[Any]]]
    """Stacks of factors whose products, one after another, make the output. They are dense,
    and complex if the op is. Products that cancel are left out."""
    addends: list[NDArray[Any]]
    """What is added to the products. Each broadcasts to batch x m x n."""
    scales: list[NDArray[Any]]
    """What multiplies them after that. Each broadcasts likewise."""
    initial_output: NDArray[Any] | None = None
    exact: bool = False


def make_operands(problem: Problem, seed: int, *, exact: bool = False) -> Operands:
    """Return random inputs, or with `exact` those of exact_values.py."""
    kind, shape = problem.kind, problem.shape
    source: Values = (ExactValues if exact else RandomValues)(kind, seed)
    stored, pairs = (_sparse_factors if kind.op is Op.SPARSE else _dense_factors)(problem, source)

    addends: list[NDArray[Any]] = []
    scales: list[NDArray[Any]] = []
    initial = None
    for name, (size, dtype) in _vectors(problem).items():
        stored[name] = (source.addend if name == _BIAS else source.scales)(math.prod(size), dtype)
        (addends if name == _BIAS else scales).append(stored[name].reshape(size))
    if kind.op is Op.ACCUMULATE:
        initial = source.addend(problem.output_elements, kind.out_dtype)
        addends.append(initial.reshape(shape.batch, shape.m, shape.n))
    return Operands(stored, pairs, addends, scales, initial, exact)


_Factors = tuple[dict[str, NDArray[Any]], list[tuple[NDArray[Any], NDArray[Any]]]]
"""The `stored` and the `pairs` of `Operands`."""


def _dense_factors(problem: Problem, source: Values) -> _Factors:
    op, shape, groups = problem.kind.op, problem.shape, problem.groups
    # Each group of K has dense matrices of its own.
    depths = list(enumerate(groups if op is Op.GROUPED_K else (shape.k,)))
    weights = len(groups) if op is Op.GROUPED_M else shape.batch
    a_stored, a = zip(
        *(_matrices(problem, source, "A", (shape.batch, shape.m, k), i) for i, k in depths),
        strict=True,
    )
    b_stored, b = zip(
        *(_matrices(problem, source, "B", (weights, k, shape.n), i) for i, k in depths), strict=True
    )
    if op is Op.EINSUM:
        a_stored = (a_stored[0].swapaxes(0, 1),)
    places = [source.uncancelled(group, k) for group, k in depths]
    pairs = [(x[:, :, at], y[:, at]) for x, y, at in zip(a, b, places, strict=True)]
    if op is Op.GROUPED_M:
        shares = np.split(pairs[0][0], np.cumsum(groups)[:-1], axis=1)
        pairs = list(zip(shares, pairs[0][1][:, None], strict=True))
    return {"A": _joined(a_stored), "B": _joined(b_stored)}, pairs


def _sparse_factors(problem: Problem, source: Values) -> _Factors:
    _require_whole_blocks(problem)
    shape = problem.shape
    kept_stored, kept = _matrices(problem, source, "A", (shape.batch, shape.m, problem.a_depth))
    dense_stored, dense = _matrices(problem, source, "B", (shape.batch, shape.k, shape.n))
    pattern = source.pattern(shape.batch, shape.m, shape.k)
    stored = {"A": kept_stored, "B": _joined((dense_stored,))}
    stored["the metadata"] = sparsity.metadata(pattern, problem.kind.dtype)
    places = source.uncancelled(0, shape.k)
    return stored, [(sparsity.expand(kept, pattern)[:, :, places], dense[:, places])]


def _matrices(
    problem: Problem, source: Values, name: str, sizes: tuple[int, int, int], group: int = 0
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return a stack of A or of B as it is stored, and as values along matrix, row and column."""
    op, is_b, (count, rows, columns) = problem.kind.op, name == "B", sizes
    order = problem.kind.layout[is_b]
    transposed = order in "cs"
    size = (count, columns, rows) if transposed else sizes
    k_axis = 2 if is_b == transposed else 1
    if op is Op.COMPLEX:
        stored = source.factor(Factor(is_b, (*size, 2), k_axis, group))
        values = stored.astype(np.float32, copy=False).view(np.complex64).reshape(size)
    elif op is Op.PLANAR:
        stored = source.factor(Factor(is_b, (count, 2, *size[1:]), k_axis + 1, group))
        values = np.empty(size, np.complex64)
        values.real, values.imag = stored.swapaxes(0, 1)
    else:
        values = source.factor(Factor(is_b, size, k_axis, group))
        stored = _to_nz(values) if order in "zs" else values
    return stored, values.swapaxes(1, 2) if transposed else values


def stored_bytes(problem: Problem) -> list[int]:
    """Return the size of each input that `make_operands` would store."""
    kind, shape = problem.kind, problem.shape
    weights = len(problem.groups) if kind.op is Op.GROUPED_M else shape.batch

    def size(rows: int, columns: int, order: str) -> int:
        if order == "s":
            return size(columns, rows, "z")
        row_bytes = columns * kind.op.parts * kind.dtype.bytes
        if order == "z":
            return (rows + -rows % 16) * (row_bytes + -row_bytes % 32)
        return rows * row_bytes

    a = shape.batch * size(shape.m, problem.a_depth, kind.layout[0])
    b = weights * size(shape.k, shape.n, kind.layout[1])
    if kind.op is Op.SPARSE:
        return [a, b, problem.metadata_bytes]
    return [a, b, *(math.prod(each) * dtype.bytes for each, dtype in _vectors(problem).values())]


def _require_whole_blocks(problem: Problem) -> None:
    """For a user's own family, which may not have refused the shape."""
    rows, depth = sparse_block(problem.kind.dtype)
    if problem.shape.m % rows or problem.shape.k % depth:
        reason = f"2:4 metadata needs M to be a multiple of {rows}, and K of {depth}"
        raise KernelError(Status.REFUSED, reason)


def _vectors(problem: Problem) -> dict[str, tuple[tuple[int, int, int], DType]]:
    """Return the inputs after A and B, each with its size along batch, m and n, and its type."""
    op, shape = problem.kind.op, problem.shape
    scale_type = problem.kind.out_dtype if op is Op.QUANT else DType.FP32
    vectors = {}
    if op.has_bias:
        vectors[_BIAS] = (shape.batch, 1, shape.n), DType.INT32 if op.dequantises else DType.FP32
    if op.dequantises:
        count = 1 if op.has_token_scales else shape.batch
        vectors["the channels' scales"] = (count, 1, shape.n), scale_type
    if op.has_token_scales:
        vectors["the tokens' scales"] = (1, shape.m, 1), scale_type
    return vectors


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
