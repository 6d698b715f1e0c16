"""GELU(A x B), in the tanh form of PyTorch's approximate="tanh"."""

from typing import Any

from tilesweep.core.problem import OpSpec, Problem
from tilesweep.core.tensor import Array, Tensor, Tolerance
from tilesweep.ops.operands import matrix_a, matrix_b, output

# What the seven fp32 steps of GELU may lose, with an exponential that is a few units off.
_EPSILON = 2.0**-18


def tensors(problem: Problem) -> list[Tensor]:
    return [matrix_a(problem), matrix_b(problem), output(problem)]


def reference(problem: Problem, a: Array, b: Array) -> Any:
    import numpy as np

    x = a @ b
    return x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))) / 2


def tolerance(problem: Problem, tensor: Tensor, usual: Tolerance) -> Tolerance:
    if tensor.dtype.is_integer:
        return usual
    return Tolerance(max(usual.relative, _EPSILON), usual.absolute)


OPS = [
    OpSpec(
        "gelu",
        tensors,
        reference,
        tolerance,
        pointwise=True,
        number=4,
        vector_passes=8,
        keeps_all_sums=True,
    )
]
