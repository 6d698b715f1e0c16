"""A problem's right answer, and how far from it a result may be."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesweep.core.problem import DType, Op, Problem
from tilesweep.core.status import Status
from tilesweep.measure.measurement import KernelError
from tilesweep.measure.operands import Operands, make_operands, numpy_type

POISON = 0xFF
"""The byte that fills the output before a launch. It makes NaN in every floating-point type."""

_EPSILON = {DType.FP16: 2.0**-10, DType.BF16: 2.0**-7, DType.FP32: 2.0**-23}
# What the seven fp32 steps of GELU may lose, with an exponential that is a few units off.
_GELU_EPSILON = 2.0**-18
_SMALLEST_FP16 = 2.0**-24

Floats = NDArray[np.floating[Any]]


@dataclass(frozen=True)
class Reference:
    problem: Problem
    inputs: dict[str, NDArray[Any]]
    """In the kernel's order. Each is contiguous, in the order of its bytes on the device."""
    expected: Floats
    """Flat."""
    tolerance: Floats

    def check(self, output: NDArray[np.uint8]) -> float:
        """Return the worst error as a share of its tolerance, or raise KernelError above 1."""
        dtype = numpy_type(self.problem.kind.out_dtype)
        with np.errstate(invalid="ignore", over="ignore"):
            actual = output.view(dtype).astype(self.expected.dtype)
            errors = np.abs(actual - self.expected) / self.tolerance
        worst = float(f"{errors.max():.3g}")
        wrong = ~(errors <= 1)
        if not wrong.any():
            return worst

        problem, first = self.problem, int(wrong.argmax())
        sizes = problem.output_matrices, problem.shape.m, problem.shape.n
        matrix, row, column = np.unravel_index(first, sizes)
        detail = (
            f"{wrong.sum()} of {wrong.size} elements are wrong; the first, at matrix {matrix}, "
            f"row {row}, column {column}, is {actual[first]:.5g} for {self.expected[first]:.5g}"
        )
        if poisoned := (output.reshape(-1, dtype.itemsize)[wrong] == POISON).all(axis=1).sum():
            detail += f"; {poisoned} were never written"
        raise KernelError(Status.WRONG_RESULT, detail, worst if np.isfinite(worst) else None)


def make_reference(problem: Problem, seed: int) -> Reference:
    operands = make_operands(problem, seed)
    # float32 holds any other output exactly, in half the memory.
    precision = "float64" if problem.kind.out_dtype is DType.INT32 else "float32"
    expected: Floats = _answer(problem.kind.op, operands).astype(precision)
    return Reference(problem, operands.stored, expected, _tolerance(problem, expected))


def _answer(op: Op, operands: Operands) -> NDArray[np.float64]:
    products = [a @ b for a, b in operands.pairs]
    if op is Op.QUANT:
        per_channel, per_token = operands.scales
        products = [products[0] * per_channel * per_token[:, None]]
    result: NDArray[np.float64] = np.concatenate([product.ravel() for product in products])
    if op is Op.GELU:
        # The tanh form, as PyTorch's approximate="tanh".
        result *= (1 + np.tanh(np.sqrt(2 / np.pi) * (result + 0.044715 * result**3))) / 2
    return result


def _tolerance(problem: Problem, expected: Floats) -> Floats:
    """Allow one unit in the output's last place, and the error of summing K products in fp32.

    With inputs in [-1, 1), partial sums are about sqrt(K) / 3, and K roundings add up to about
    sqrt(K) times one of them. So that error is below K x epsilon in any order of summing; the
    factor of 8 is margin. A lost product, about 0.25, still shows until K is near 250,000.
    Integers add up exactly.
    """
    kind = problem.kind
    if kind.out_dtype is DType.INT32:
        return np.full_like(expected, 0.5)
    relative = max(_EPSILON[kind.out_dtype], _GELU_EPSILON if kind.op is Op.GELU else 0)
    summing = 8 * problem.shape.k * _EPSILON[DType.FP32]
    absolute = _SMALLEST_FP16 if kind.dtype is DType.INT8 else summing
    return np.abs(expected) * np.float32(relative) + np.float32(absolute)
