"""`grouped_quant`, then SwiGLU and quantisation by token: aclnnGroupedMatmulSwigluQuant.

SiLU of the left half of each row is multiplied by its right half. The N / 2 results are divided by
the row's scale, which is their largest magnitude over 127, and rounded to int8.
"""

import math
from typing import Any

from tilesweep.core.problem import DType, Layout, OpSpec, Problem, Scales
from tilesweep.core.tensor import Array, Tensor, Tolerance
from tilesweep.ops.operands import group_list, matrix_a, matrix_b, operand, output, scales

# A2 casts to int8 by way of fp16, which near 127 first rounds by up to 1/32.
_ROUNDED = Tolerance(0, 0.55)
# A few operations in fp32. This is what shows one lost product, which int8 may hide.
_SCALE = Tolerance(2.0**-15, 2.0**-100)


def refusal(problem: Problem) -> str | None:
    return "SwiGLU halves N, so it must be even" if problem.shape.n % 2 else None


def tensors(problem: Problem) -> list[Tensor]:
    shape = problem.shape
    # So that the scaled sums are about 1, where SiLU bends, before a row's own factor.
    usual = 3 / 128 / math.sqrt(shape.k)
    return [
        matrix_a(problem),
        matrix_b(problem, "gkn"),
        scales(problem, "channel_scales", "g1n", DType.FP32, usual),
        operand(problem, "token_scales", "m1", DType.FP32, draw=_token_scales),
        group_list(problem),
        Tensor("output", DType.INT8, (shape.batch, shape.m, shape.n // 2), "bm-", role="out"),
        output(problem, "output_scales", "bm1", DType.FP32),
    ]


def _token_scales(random: Any, shape: tuple[int, ...]) -> Any:
    """Draw scales with which some rows' gates pass 10, and every seventh row is zero."""
    values = 2.0 ** random.uniform(-1, 3, shape) / 128
    values[3::7] = 0
    return values


def reference(problem: Problem, a: Array, b: Array, channels: Array, tokens: Array) -> Any:
    """Return the int8 values before they are rounded, and the scales. A row of zeros has 0."""
    import numpy as np

    gate, up = np.split(a @ b * channels * tokens, 2, axis=-1)
    values = gate / (1 + np.exp(-gate)) * up
    row_scales = np.abs(values).max(axis=-1, keepdims=True) / 127
    return values / np.where(row_scales > 0, row_scales, 1), row_scales


def tolerance(problem: Problem, tensor: Tensor, usual: Tolerance) -> Tolerance:
    return _ROUNDED if tensor.dtype.is_integer else _SCALE


OPS = [
    OpSpec(
        "grouped_swiglu",
        tensors,
        reference,
        tolerance,
        refusal=refusal,
        number=15,
        grouped_axis="m",
        usual_dtype=DType.INT8,
        usual_layout=Layout.RZ,
        out_dtypes=(DType.INT8,),
        vector_passes=7,
        keeps_all_sums=True,
        scales=(Scales.FP32,),
    )
]
