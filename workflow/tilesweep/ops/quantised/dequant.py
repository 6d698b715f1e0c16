"""An int8 product times fp32 scales. Each product has its own, one a column."""

from typing import Any

from tilesweep.core.problem import DType, OpSpec, Problem, Scales
from tilesweep.core.tensor import Array, Tensor
from tilesweep.ops.operands import DEQUANTISED, matrix_a, matrix_b, output, scales


def tensors(problem: Problem) -> list[Tensor]:
    channels = scales(problem, "channel_scales", "b1n", DType.FP32, usual=1 / 128**2)
    return [matrix_a(problem), matrix_b(problem), channels, output(problem)]


def reference(problem: Problem, a: Array, b: Array, channels: Array) -> Any:
    return a @ b * channels


OPS = [
    OpSpec(
        "dequant",
        tensors,
        reference,
        pointwise=True,
        number=8,
        scales=(Scales.FP32,),
        **DEQUANTISED,
    )
]
