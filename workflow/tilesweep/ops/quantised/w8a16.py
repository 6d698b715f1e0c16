"""16-bit floats times int8 weights: A x ((B + offsets) x scales) + bias, all three by channel.

This is aclnnWeightQuantBatchMatmulV2 with `antiquantGroupSize` 0 and no quantised output, as
vllm-ascend's W8A16 layers call it. Scales, offsets and the output have A's type. A bias is fp16
beside fp16, and fp32 beside bf16. Scales by group of K are not covered.
"""

import math
from dataclasses import replace
from typing import Any

from tilesweep.core.problem import DType, Layout, OpSpec, Problem, Scales
from tilesweep.core.tensor import Array, Tensor, Tolerance
from tilesweep.ops.operands import matrix_a, matrix_b, operand, output, scales

_LARGEST_OFFSET = 32


def tensors(problem: Problem) -> list[Tensor]:
    dtype = problem.kind.dtype
    # Beside exact inputs no weight may be rounded.
    channels = replace(
        scales(problem, "channel_scales", "n", dtype, usual=1 / 128),
        draw_exact=lambda random, shape: 2.0 ** random.integers(-4, 0, shape),
    )
    offsets = operand(
        problem,
        "channel_offsets",
        "n",
        draw=lambda random, shape: random.uniform(-_LARGEST_OFFSET, _LARGEST_OFFSET, shape),
        draw_exact=lambda random, shape: random.choice([-8, -6, -4, -2, 2, 4, 6, 8], shape),
    )
    bias_dtype = DType.FP32 if dtype is DType.BF16 else dtype
    bias = [operand(problem, "bias", "n", bias_dtype)] if problem.kind.bias else []
    weights = matrix_b(problem, dtype=DType.INT8)
    return [matrix_a(problem), weights, channels, offsets, *bias, output(problem)]


def reference(
    problem: Problem, a: Array, b: Array, channels: Array, offsets: Array, bias: Array | int = 0
) -> Any:
    return a @ ((b + offsets) * channels) + bias


def tolerance(problem: Problem, tensor: Tensor, usual: Tolerance) -> Tolerance:
    """Also allow each weight to be rounded to A's type twice: with its offset, and with its scale.

    Weights are below 1.5 x 160 / 128, so below 2, and the two roundings move one by at most 1.25
    epsilon. In the worst channel their RMS is 0.43 epsilon. A's values have an RMS of 0.58 and
    random signs, so the errors of K products add up to 0.25 sqrt(K) epsilon. Eight times that is
    allowed. It is about 1/20 of a usual result in bf16 and 1/170 in fp16, whatever K is.
    """
    if usual.exact_inputs:
        return usual
    rounding = 2 * math.sqrt(problem.shape.k) * problem.kind.dtype.epsilon
    return Tolerance(usual.relative, usual.absolute + rounding)


OPS = [
    OpSpec(
        "w8a16",
        tensors,
        reference,
        tolerance,
        pointwise=True,
        number=16,
        usual_layout=Layout.RZ,
        vector_passes=2,
        scales=(Scales.OUT,),
        optional_bias=True,
        offsets_b=True,
    )
]
