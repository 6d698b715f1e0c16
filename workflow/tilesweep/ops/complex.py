"""A complex product. An element is a real part and then an imaginary one, each of the dtype."""

from tilesweep.core.problem import DType, OpSpec, Problem
from tilesweep.core.tensor import Array, Tensor
from tilesweep.ops.operands import matrix_a, matrix_b, output


def tensors(problem: Problem) -> list[Tensor]:
    return [matrix_a(problem, "bmkp"), matrix_b(problem, "bknp"), output(problem, axes="bmnp")]


def reference(problem: Problem, a: Array, b: Array) -> Array:
    sums = (a[..., 0] + 1j * a[..., 1]) @ (b[..., 0] + 1j * b[..., 1])
    return sums[..., None].view(float)


OPS = [
    OpSpec(
        "complex", tensors, reference, pointwise=True, number=11, parts=2, usual_dtype=DType.FP32
    )
]
