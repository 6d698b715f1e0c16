"""A problem's right answer, and how far from it a result may be."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesweep.core.measurement import KernelError
from tilesweep.core.problem import DType, Op, Problem
from tilesweep.core.status import Status
from tilesweep.measure.worker.exact_values import UNIT
from tilesweep.measure.worker.operands import Operands
from tilesweep.measure.worker.values import numpy_type

POISON = 0xFF
"""The byte that fills the output before a launch. It makes NaN in every floating-point type."""

_EPSILON = {DType.FP16: 2.0**-10, DType.BF16: 2.0**-7, DType.FP32: 2.0**-23}
# What the seven fp32 steps of GELU may lose, with an exponential that is a few units off.
_GELU_EPSILON = 2.0**-18
_SMALLEST_FP16 = 2.0**-24
# Work goes in pieces of so many elements, so that it needs little memory beside its result.
_MULTIPLIED, _COMPARED = 1 << 22, 1 << 18

Floats = NDArray[np.floating[Any]]


@dataclass(frozen=True)
class Reference:
    """The output's elements where some rows and some columns cross.

    All are real numbers: `complex` has two columns for each of n, and `planar` two matrices for
    each of the batch.
    """

    problem: Problem
    rows: Sequence[int]
    """Counted through all of the output's matrices, as they lie in memory."""
    columns: Sequence[int]
    expected: Floats
    """Flat."""
    truncating: bool = False
    """The device rounds its sums of 16-bit floats toward zero, as NVIDIA's tensor cores do."""
    exact: bool = False
    """The inputs are such that no sum is rounded."""
    narrow_sums: bool = False
    """The parts of a split K may be summed in the output's type, as a vendor's operator does."""

    def check(self, output: NDArray[np.uint8], wanted: NDArray[np.bool_] | None = None) -> float:
        """Return the worst error as a share of its tolerance, or raise KernelError above 1.

        `output` has the bytes of this reference's elements, of which only the `wanted` count.
        """
        actual = output.view(numpy_type(self.problem.kind.out_dtype))
        worst, wrong = 0.0, np.zeros(actual.size, np.bool_)
        slack = _narrow_sums_error(self.problem) if self.narrow_sums else 0.0
        for piece in _pieces(actual.size, _COMPARED):
            expected = self.expected[piece].astype(_working_type(self.problem), copy=False)
            with np.errstate(invalid="ignore", over="ignore"):
                errors = np.abs(actual[piece].astype(expected.dtype) - expected)
                errors /= _tolerance(self.problem, expected, self.truncating, self.exact) + slack
            if wanted is not None:
                errors[~wanted[piece]] = 0
            worst = float(np.maximum(worst, errors.max()))
            wrong[piece] = ~(errors <= 1)
        worst = float(f"{worst:.3g}")
        if not wrong.any():
            return worst
        among = wrong.size if wanted is None else int(wanted.sum())
        detail = self._describe(actual, wrong, among)
        raise KernelError(Status.WRONG_RESULT, detail, worst if np.isfinite(worst) else None)

    def _describe(self, actual: NDArray[Any], wrong: NDArray[np.bool_], among: int) -> str:
        first = int(wrong.argmax())
        sampled = "sampled " * (among < self.problem.output_elements)
        detail = (
            f"{wrong.sum()} of {among} {sampled}elements are wrong; the first, "
            f"{self._locate(first)}, is {float(actual[first]):.5g} for "
            f"{float(self.expected[first]):.5g}"
        )
        if poisoned := (is_filled_with(POISON, actual) & wrong).sum():
            detail += f"; {poisoned} were never written"
        return detail

    def _locate(self, index: int) -> str:
        op, shape = self.problem.kind.op, self.problem.shape
        down, across = divmod(index, len(self.columns))
        (matrix, row), column, part = divmod(self.rows[down], shape.m), self.columns[across], None
        if op is Op.EINSUM:
            row, matrix = divmod(self.rows[down], shape.batch)
        elif op is Op.COMPLEX:
            column, part = divmod(column, 2)
        elif op is Op.PLANAR:
            matrix, part = divmod(matrix, 2)
        which = "" if part is None else f"the {('real', 'imaginary')[part]} part "
        return f"{which}at matrix {matrix}, row {row}, column {column}"


def is_filled_with(byte: int, values: NDArray[Any]) -> NDArray[np.bool_]:
    pattern = int.from_bytes(bytes([byte]) * values.itemsize)
    filled: NDArray[np.bool_] = values.view(f"u{values.itemsize}") == pattern
    return filled


def make_reference(problem: Problem, operands: Operands, *, truncating: bool = False) -> Reference:
    """For the whole output."""
    width = output_width(problem)
    rows = range(problem.output_elements // width)
    expected = answer(problem, operands)
    if operands.exact:
        # It is the second reference that a worker holds, and the output's type loses nothing of it.
        expected = expected.astype(numpy_type(problem.kind.out_dtype), copy=False)
    return Reference(problem, rows, range(width), expected, truncating, operands.exact)


def output_width(problem: Problem) -> int:
    """Count the real numbers in a row of the output."""
    return problem.shape.n * (2 if problem.kind.op is Op.COMPLEX else 1)


def answer(problem: Problem, operands: Operands) -> Floats:
    """Multiply in float64, and return the products flat."""
    op = problem.kind.op
    precise = np.complex128 if op.parts > 1 else np.float64
    sizes = [(len(a), a.shape[1], b.shape[2]) for a, b in operands.pairs]
    ends = np.cumsum([np.prod(size) * op.parts for size in sizes])
    result = np.empty(ends[-1], _working_type(problem))
    for (a, b), size, flat in zip(operands.pairs, sizes, np.split(result, ends[:-1]), strict=True):
        (count, m, n), k, parts = size, a.shape[2], _parts_of(flat, size, op)
        side = _MULTIPLIED // op.parts // max(k, 2048)
        stacks = _pieces(count, _MULTIPLIED // op.parts // max(m * k, k * n, m * n, 1))
        for stack, columns in itertools.product(stacks, _pieces(n, side)):
            right = b[stack, :, columns].astype(precise)
            for rows in _pieces(m, side):
                block = a[stack, rows].astype(precise) @ right
                for addend in operands.addends:
                    block += np.broadcast_to(addend, size)[stack, rows, columns]
                for scale in operands.scales:
                    block *= np.broadcast_to(scale, size)[stack, rows, columns].astype(np.float64)
                parts[0][stack, rows, columns] = _gelu(block.real) if op is Op.GELU else block.real
                if op.parts > 1:
                    parts[1][stack, rows, columns] = block.imag
    return result


def _working_type(problem: Problem) -> str:
    """float32 holds any output but int32 exactly, in half the memory."""
    return "float64" if problem.kind.out_dtype is DType.INT32 else "float32"


def _parts_of(flat: Floats, size: tuple[int, int, int], op: Op) -> Floats:
    """View an output along part, matrix, row and column."""
    count, m, n = size
    if op is Op.EINSUM:
        return flat.reshape(1, m, count, n).swapaxes(1, 2)
    if op is Op.COMPLEX:
        return np.moveaxis(flat.reshape(count, m, n, 2), 3, 0)
    return flat.reshape(count, op.parts, m, n).swapaxes(0, 1)


def _pieces(length: int, step: int) -> list[slice]:
    step = max(step, 1)
    return [slice(start, start + step) for start in range(0, length, step)]


def _gelu(x: Floats) -> Floats:
    """The tanh form, as PyTorch's approximate="tanh"."""
    result: Floats = x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))) / 2
    return result


def _tolerance(problem: Problem, expected: Floats, truncating: bool, exact: bool) -> Floats:
    """Allow one unit in the output's last place, and the error of summing K products in fp32.

    With inputs in [-1, 1), partial sums are about sqrt(K) / 3, and K roundings add up to about
    sqrt(K) times one of them. So that error is below K x epsilon in any order of summing; the
    factor of 8 is margin. A lost product, about 0.25, still shows until K is near 250,000.
    Integers add up exactly. Each part of a complex product sums 2 K.

    Truncation doesn't average out. Each step of 4 or more products loses about 0.36 epsilon of the
    partial sum. Where the result is too small for its last place to cover that, the partial sums
    have a mean of up to 0.67 sqrt(K), at 7 deviations. That makes 0.06 K sqrt(K) epsilon, or with
    margin a twelfth. It matters from K = 9,216, and a lost product shows until K is near 85,000.

    With exact inputs only an epilogue rounds, so K plays no part.
    """
    kind = problem.kind
    if kind.out_dtype is DType.INT32:
        return np.full_like(expected, 0.5)
    relative = max(_EPSILON[kind.out_dtype], _GELU_EPSILON if kind.op is Op.GELU else 0)
    terms = problem.a_depth * kind.op.parts
    drift = math.sqrt(terms) / 12 if truncating and kind.dtype.bytes == 2 else 0
    summing = UNIT / 8 if exact else max(8, drift) * terms * _EPSILON[DType.FP32]
    absolute = _SMALLEST_FP16 if kind.dtype is DType.INT8 else summing
    return np.abs(expected) * np.float32(relative) + np.float32(absolute)


def _narrow_sums_error(problem: Problem) -> float:
    """Return what summing the parts of a split K in a 16-bit output may add to the error.

    Each part rounds a partial sum of about sqrt(K) / 3. With 128 parts added in place, the worst
    of two million simulated elements was off by 6.3 sqrt(K) epsilon. In bf16 the result is a fifth
    of a usual element, so a wrong layout still shows.
    """
    dtype = problem.kind.out_dtype
    return 8 * math.sqrt(problem.a_depth) * _EPSILON[dtype] if dtype.bytes == 2 else 0.0
