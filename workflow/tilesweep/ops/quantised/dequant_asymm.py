"""As `dequant`, with an int32 bias that is added before the scales apply."""

from typing import Any

from tilesweep.core.problem import DType, OpSpec, Problem, Scales
from tilesweep.core.tensor import Array, Tensor
from tilesweep.ops.operands import DEQUANTISED, matrix_a, matrix_b, operand, output, scales


def tensors(problem: Problem) -> list[Tensor]:
    bias = operand(problem, "bias", "b1n", DType.INT32)
    channels = scales(problem, "channel_scales", "b1n", DType.FP32, usual=1 / 128**2)
    return [matrix_a(problem), matrix_b(problem), bias, channels, output(problem)]


def reference(problem: Problem, a: Array, b: Array, bias: Array, channels: Array) -> Any:
    return (a @ b + bias) * channels


OPS = [
    OpSpec(
        "dequant_asymm",
        tensors,
        reference,
        pointwise=True,
        number=9,
        scales=(Scales.FP32,),
        **DEQUANTISED,
    )
]
