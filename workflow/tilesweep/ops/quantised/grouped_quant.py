"""Each group of int8 rows times its own B, scaled by channel and by token: aclnnGroupedMatmulV5.

The tokens' scales are always fp32. A bias is int32, and is added before the scaling.
"""

from typing import Any

from tilesweep.core.problem import DType, Layout, OpSpec, Problem, Scales
from tilesweep.core.tensor import Array, Tensor
from tilesweep.ops.operands import (
    group_list,
    matrix_a,
    matrix_b,
    operand,
    output,
    scale_dtype,
    scales,
)


def tensors(problem: Problem) -> list[Tensor]:
    return [
        matrix_a(problem),
        matrix_b(problem, "gkn"),
        *([operand(problem, "bias", "g1n", DType.INT32)] if problem.kind.bias else []),
        scales(problem, "channel_scales", "g1n", scale_dtype(problem), usual=1 / 128),
        scales(problem, "token_scales", "m1", DType.FP32, usual=1 / 128),
        group_list(problem),
        output(problem),
    ]


def reference(problem: Problem, a: Array, b: Array, *vectors: Array) -> Any:
    bias, channels, tokens = vectors if problem.kind.bias else (0, *vectors)
    return (a @ b + bias) * channels * tokens


OPS = [
    OpSpec(
        "grouped_quant",
        tensors,
        reference,
        pointwise=True,
        number=14,
        grouped_axis="m",
        usual_dtype=DType.INT8,
        usual_layout=Layout.RZ,
        out_dtypes=(DType.BF16, DType.FP16),
        vector_passes=4,
        scales=(Scales.FP32, Scales.OUT),
        optional_bias=True,
    )
]
