"""A problem's inputs, its right answer, and how far from it a result may be."""

from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from tilesweep.core.problem import DType, Problem
from tilesweep.core.status import Status
from tilesweep.measure.measurement import KernelError

POISON = 0xFF
"""The byte that fills the output before a launch. It makes NaN in every floating-point type."""

_NUMPY_TYPES: dict[DType, np.dtype[Any]] = {
    DType.FP16: np.dtype(np.float16),
    DType.BF16: np.dtype(ml_dtypes.bfloat16),
}
_EPSILON = {DType.FP16: 2.0**-10, DType.BF16: 2.0**-7, DType.FP32: 2.0**-23}


@dataclass(frozen=True)
class Reference:
    problem: Problem
    inputs: tuple[NDArray[Any], ...]
    """Each contiguous, in the order of its bytes on the device."""
    expected: NDArray[np.float32]
    """Flat."""
    tolerance: NDArray[np.float32]

    def check(self, output: NDArray[np.uint8]) -> float:
        """Return the worst error as a share of its tolerance, or raise KernelError above 1."""
        dtype = _NUMPY_TYPES[self.problem.dtype.output]
        actual = output.view(dtype).astype(np.float32)
        with np.errstate(invalid="ignore", over="ignore"):
            errors = np.abs(actual - self.expected) / self.tolerance
        worst = float(f"{errors.max():.3g}")
        wrong = ~(errors <= 1)
        if not wrong.any():
            return worst

        shape, first = self.problem.shape, int(wrong.argmax())
        batch, row, column = np.unravel_index(first, (shape.batch, shape.m, shape.n))
        detail = (
            f"{wrong.sum()} of {wrong.size} elements are wrong; the first, at batch {batch}, "
            f"row {row}, column {column}, is {actual[first]:.5g} for {self.expected[first]:.5g}"
        )
        if poisoned := (output.reshape(-1, dtype.itemsize) == POISON).all(axis=1).sum():
            detail += f"; {poisoned} were never written"
        raise KernelError(Status.WRONG_RESULT, detail, worst if np.isfinite(worst) else None)


def make_reference(problem: Problem, seed: int) -> Reference:
    shape, layout = problem.shape, problem.layout
    random = np.random.default_rng(seed)

    def matrix(rows: int, columns: int, row_major: bool) -> tuple[NDArray[Any], NDArray[Any]]:
        size = (shape.batch, rows, columns) if row_major else (shape.batch, columns, rows)
        stored = (2 * random.random(size, np.float32) - 1).astype(_NUMPY_TYPES[problem.dtype])
        exact = stored.astype(np.float64)
        return stored, exact if row_major else exact.swapaxes(1, 2)

    a_stored, a = matrix(shape.m, shape.k, layout.a_row_major)
    b_stored, b = matrix(shape.k, shape.n, layout.b_row_major)
    expected = (a @ b).astype(np.float32).ravel()
    return Reference(problem, (a_stored, b_stored), expected, _tolerance(problem, expected))


def _tolerance(problem: Problem, expected: NDArray[np.float32]) -> NDArray[np.float32]:
    """Allow one unit in the output's last place, and the error of summing K products in fp32.

    With inputs in [-1, 1), partial sums are about sqrt(K) / 3, and K roundings add up to about
    sqrt(K) times one of them. So that error is below K x epsilon in any order of summing; the
    factor of 8 is margin. A lost product, about 0.25, still shows until K is near 250,000.
    """
    output_epsilon = _EPSILON[problem.dtype.output]
    summing = 8 * problem.shape.k * _EPSILON[DType.FP32]
    return np.abs(expected) * np.float32(output_epsilon) + np.float32(summing)
