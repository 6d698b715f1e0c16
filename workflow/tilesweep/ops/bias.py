"""A x B plus an fp32 bias. Each product has its own, with one value a column."""

from typing import Any

from tilesweep.core.problem import DType, OpSpec, Problem
from tilesweep.core.tensor import Array, Tensor
from tilesweep.ops.operands import matrix_a, matrix_b, operand, output


def tensors(problem: Problem) -> list[Tensor]:
    bias = operand(problem, "bias", "b1n", DType.FP32)
    return [matrix_a(problem), matrix_b(problem), bias, output(problem)]


def reference(problem: Problem, a: Array, b: Array, bias: Array) -> Any:
    return a @ b + bias


OPS = [OpSpec("bias", tensors, reference, pointwise=True, number=6)]
