"""An int8 product, scaled by column (channel) and by row (token) in the output's type."""

from typing import Any

from tilesweep.core.problem import OpSpec, Problem
from tilesweep.core.tensor import Array, Tensor
from tilesweep.ops.operands import DEQUANTISED, matrix_a, matrix_b, output, scales


def tensors(problem: Problem) -> list[Tensor]:
    dtype = problem.kind.out_dtype
    channels = scales(problem, "channel_scales", "n", dtype, usual=1 / 128)
    tokens = scales(problem, "token_scales", "m1", dtype, usual=1 / 128)
    return [matrix_a(problem), matrix_b(problem), channels, tokens, output(problem)]


def reference(problem: Problem, a: Array, b: Array, channels: Array, tokens: Array) -> Any:
    return a @ b * channels * tokens


OPS = [OpSpec("quant", tensors, reference, pointwise=True, number=3, **DEQUANTISED)]
