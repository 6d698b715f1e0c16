"""int8 times int4 weights, scaled by token and by channel, with no bias.

This is aclnnQuantMatmulV5 with an int8 `x1`, an int32 `x2` and `groupSize` 0. Scales by group of K
are not covered.

- B has two values in a byte, the first in the low half, so eight in each int32 of `x2`.
- A channel's scale takes 64 bits, of which the low 32 are an fp32.
- `y_offset` is 8 x the sum of each column of B x its scale. A kernel that splits A into two int4
  has to take 8 from each of A's values, and this puts it back. Any other kernel may ignore it.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tilesweep.core.problem import DType, OpSpec, Problem, Scales
from tilesweep.core.tensor import Array, Tensor, Tolerance
from tilesweep.ops.operands import matrix_a, matrix_b, operand, output, scales

_IN_A_WORD = 8


def refusal(problem: Problem) -> str | None:
    shape, is_transposed = problem.shape, problem.kind.layout.b_transposed
    name, size = ("K", shape.k) if is_transposed else ("N", shape.n)
    if size % _IN_A_WORD:
        return f"its int4 weights fill whole int32s, so {name} must be a multiple of {_IN_A_WORD}"
    return None


def tensors(problem: Problem) -> list[Tensor]:
    channels = scales(problem, "channel_scales", "n", DType.FP32, usual=1 / 8)
    return [
        matrix_a(problem),
        matrix_b(problem, dtype=DType.INT4),
        scales(problem, "token_scales", "m1", DType.FP32, usual=1 / 128),
        replace(channels, pack=_widened, packed_bytes=8 * problem.shape.n),
        operand(problem, "y_offset", "n", DType.FP32, derive=_y_offset),
        output(problem),
    ]


def reference(
    problem: Problem, a: Array, b: Array, tokens: Array, channels: Array, y_offset: Array
) -> Any:
    return a @ b * channels * tokens


def tolerance(problem: Problem, tensor: Tensor, usual: Tolerance) -> Tolerance:
    """Also allow for `y_offset` cancelling a sum, where both have been rounded in fp32.

    A column of B sums to about K / 2, and at most to 8 K. Times 8 and both scales, that is at most
    K / 7, so half an epsilon of K covers several roundings. With exact inputs a column sums to at
    most 11, and a lost product is at least 2^-10.
    """
    if usual.exact_inputs:
        return Tolerance(usual.relative, 2.0**-20)
    return Tolerance(usual.relative, usual.absolute + problem.shape.k * DType.FP32.epsilon / 2)


def _widened(values: Array) -> Array:
    return values.view("<u4").astype("<u8")


def _y_offset(inputs: Mapping[str, Array]) -> Any:
    return 8 * inputs["B"][0].sum(axis=0, dtype="int64") * inputs["channel_scales"]


OPS = [
    OpSpec(
        "w4a8",
        tensors,
        reference,
        tolerance,
        pointwise=True,
        number=17,
        refusal=refusal,
        usual_dtype=DType.INT8,
        out_dtypes=(DType.BF16, DType.FP16),
        vector_passes=4,
        scales=(Scales.FP32,),
    )
]
