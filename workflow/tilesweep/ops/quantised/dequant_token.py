"""An int8 product times fp32 scales by column and by row, which the whole batch shares."""

from typing import Any

from tilesweep.core.problem import DType, OpSpec, Problem, Scales
from tilesweep.core.tensor import Array, Tensor
from tilesweep.ops.operands import DEQUANTISED, matrix_a, matrix_b, output, scales


def tensors(problem: Problem) -> list[Tensor]:
    channels = scales(problem, "channel_scales", "n", DType.FP32, usual=1 / 128)
    tokens = scales(problem, "token_scales", "m1", DType.FP32, usual=1 / 128)
    return [matrix_a(problem), matrix_b(problem), channels, tokens, output(problem)]


def reference(problem: Problem, a: Array, b: Array, channels: Array, tokens: Array) -> Any:
    return a @ b * channels * tokens


OPS = [
    OpSpec(
        "dequant_token",
        tensors,
        reference,
        pointwise=True,
        number=10,
        scales=(Scales.FP32,),
        **DEQUANTISED,
    )
]
