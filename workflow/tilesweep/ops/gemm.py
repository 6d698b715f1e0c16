"""A x B, for each of the batch."""

from tilesweep.core.problem import OpSpec, Problem
from tilesweep.core.tensor import Tensor
from tilesweep.ops.operands import matrix_a, matrix_b, output, product


def tensors(problem: Problem) -> list[Tensor]:
    return [matrix_a(problem), matrix_b(problem), output(problem)]


OPS = [OpSpec("gemm", tensors, product, pointwise=True, number=0)]
