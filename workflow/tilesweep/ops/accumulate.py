"""A x B, added to what the fp32 output holds."""

from dataclasses import replace
from typing import Any

from tilesweep.core.problem import DType, OpSpec, Problem
from tilesweep.core.tensor import Array, Tensor
from tilesweep.ops.operands import matrix_a, matrix_b, output


def tensors(problem: Problem) -> list[Tensor]:
    return [matrix_a(problem), matrix_b(problem), replace(output(problem), role="inout")]


def reference(problem: Problem, a: Array, b: Array, held: Array) -> Any:
    return a @ b + held


OPS = [OpSpec("accumulate", tensors, reference, pointwise=True, number=7, out_dtypes=(DType.FP32,))]
