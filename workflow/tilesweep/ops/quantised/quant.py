"""An int8 product, scaled by column (channel) and by row (token), as aclnnQuantMatmulV5 has it.

A bias has the output's type, and is added after the scaling.
"""

from typing import Any

from tilesweep.core.problem import OpSpec, Problem, Scales
from tilesweep.core.tensor import Array, Tensor, Tolerance
from tilesweep.ops.operands import (
    DEQUANTISED,
    matrix_a,
    matrix_b,
    operand,
    output,
    scale_dtype,
    scales,
)

# A bias of up to 1 may cancel a scaled sum, which has been rounded a few times in fp32.
_LEFT_AFTER_CANCELLING = 2.0**-20


def tensors(problem: Problem) -> list[Tensor]:
    kind, dtype = problem.kind, scale_dtype(problem)
    channels = scales(problem, "channel_scales", "n", dtype, usual=1 / 128)
    tokens = scales(problem, "token_scales", "m1", dtype, usual=1 / 128)
    bias = [operand(problem, "bias", "n", kind.out_dtype)] if kind.bias else []
    return [matrix_a(problem), matrix_b(problem), channels, tokens, *bias, output(problem)]


def reference(
    problem: Problem, a: Array, b: Array, channels: Array, tokens: Array, bias: Array | int = 0
) -> Any:
    return a @ b * channels * tokens + bias


def tolerance(problem: Problem, tensor: Tensor, usual: Tolerance) -> Tolerance:
    return Tolerance(usual.relative, _LEFT_AFTER_CANCELLING) if problem.kind.bias else usual


OPS = [
    OpSpec(
        "quant",
        tensors,
        reference,
        tolerance,
        pointwise=True,
        number=3,
        optional_bias=True,
        scales=(Scales.OUT, Scales.FP32),
        **DEQUANTISED,
    )
]
