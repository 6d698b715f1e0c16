"""A complex product. Each matrix is all of its real parts, and then all imaginary ones."""

from tilesweep.core.problem import OpSpec, Problem
from tilesweep.core.tensor import Array, Tensor
from tilesweep.ops.operands import matrix_a, matrix_b, output


def tensors(problem: Problem) -> list[Tensor]:
    return [matrix_a(problem, "bpmk"), matrix_b(problem, "bpkn"), output(problem, axes="bpmn")]


def reference(problem: Problem, a: Array, b: Array) -> Array:
    sums = (a[:, 0] + 1j * a[:, 1]) @ (b[:, 0] + 1j * b[:, 1])
    return sums[..., None].view(float).transpose(0, 3, 1, 2)


OPS = [OpSpec("planar", tensors, reference, pointwise=True, number=12, parts=2)]
