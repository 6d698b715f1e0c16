"""Which of CANN's operators computes a problem, and how torch_npu would call it.

Limits that an operator checks are left to it, since they move between releases. A problem is
declined here only if it can't be described, or if the operator would take it and compute another.
"""

import math
from collections.abc import Callable, Mapping
from ctypes import c_bool, c_int8, c_int32, c_int64
from dataclasses import replace
from typing import Any

from tilesweep.backends.ascend.cards.aclnn.arguments import (
    AclType,
    Argument,
    IntArray,
    Operands,
    OperatorCall,
    Scalar,
    TensorList,
    View,
    strided,
)
from tilesweep.core.problem import DType, Layout, Problem
from tilesweep.core.tensor import GROUP_LIST, Array

# As in our own kernels, fp32 is not lowered to HF32.
_KEEP_DTYPE = c_int8(0)
_ONE = Scalar(1.0)
_GROUP_TYPES = {"m": 0, "k": 2}
_ONE_OUTPUT, _CUMULATIVE, _NO_ACTIVATION = 2, 0, 0
_INT4_IN_INT32 = 8
# Blocks of 1 x 1 x 32 along M, N and K. Two blocks' scales lie side by side.
_MX_BLOCKS, _MX_PAIR = 1 << 32 | 1 << 16 | 32, 64


class NoOperatorError(Exception):
    """Says why none of CANN's operators computes a problem."""


def operator_call(problem: Problem, soc: str) -> OperatorCall:
    """Return the call that computes a problem on a chip, or raise NoOperatorError."""
    op = problem.kind.op
    if op not in _CALLS:
        raise NoOperatorError(f"none of CANN's operators computes {op}")
    if problem.refusal:
        raise NoOperatorError(problem.refusal)
    return _CALLS[op](problem, Operands(problem), soc.startswith("Ascend950"))


def _call(name: str, *arguments: Argument) -> OperatorCall:
    return OperatorCall(name, arguments)


def _require(condition: object, otherwise: str) -> None:
    if not condition:
        raise NoOperatorError(otherwise)


def _gemm(problem: Problem, operands: Operands, on_950: bool) -> OperatorCall:
    if problem.kind.dtype is DType.INT8:
        # It wants a scale even for int32 sums, which it doesn't scale.
        return _quant_matmul(operands, replace(strided("one", AclType.FLOAT, 1), make=_one))
    a, b, out = map(operands.matrices, ("A", "B", "output"))
    name = "aclnnMatmul"
    if b.fractals:
        name = "aclnnBatchMatMulWeightNz" if problem.shape.batch > 1 else "aclnnMatmulWeightNz"
    return _call(name, a, b, out, _KEEP_DTYPE)


def _one(inputs: Mapping[str, Array]) -> Any:
    import numpy as np

    return np.ones(1, np.float32)


def _bias(problem: Problem, operands: Operands, on_950: bool) -> OperatorCall:
    a, b, out = map(operands.matrices, ("A", "B", "output"))
    if problem.shape.batch == 1:
        # Only with a bias of one axis, or of one row, does the cube core add it.
        name, bias = "aclnnAddmmWeightNz" if b.fractals else "aclnnAddmm", operands.vector("bias")
    else:
        _require(not b.fractals, "aclnnBaddbmm takes no NZ weights")
        name, bias = "aclnnBaddbmm", operands.matrices("bias")
    return _call(name, bias, a, b, _ONE, _ONE, out, _KEEP_DTYPE)


def _accumulate(problem: Problem, operands: Operands, on_950: bool) -> OperatorCall:
    a, b, out = map(operands.matrices, ("A", "B", "output"))
    name = "aclnnInplaceBaddbmm" if problem.shape.batch > 1 else "aclnnInplaceAddmm"
    _require(not b.fractals, f"{name} takes no NZ weights")
    return _call(name, out, a, b, _ONE, _ONE, _KEEP_DTYPE)


def _gelu(problem: Problem, operands: Operands, on_950: bool) -> OperatorCall:
    _require(on_950, "CANN fuses a product and GELU only on the 950, in aclnnFusedMatmul")
    a, b, out = map(operands.matrices, ("A", "B", "output"))
    return _call("aclnnFusedMatmul", a, b, None, None, b"gelu_tanh", _KEEP_DTYPE, out)


def _einsum(problem: Problem, operands: Operands, on_950: bool) -> OperatorCall:
    shape, layout = problem.shape, problem.kind.layout
    name = "aclnnTransposeBatchMatMulWeightNz" if layout.b_nz else "aclnnTransposeBatchMatMul"
    _require(layout.a_row_major, f"{name} takes only a row-major A")
    b, out = operands.matrices("B", keep_batch=True), operands.matrices("output")
    a, b_axes = strided("A", b.dtype, shape.m, shape.batch, shape.k), IntArray((0, 1, 2))
    if layout.b_transposed:
        # It would first copy a transposed view, and that would count as its time.
        b = replace(strided("B", b.dtype, shape.batch, shape.n, shape.k), fractals=b.fractals)
        b_axes = IntArray((0, 2, 1))
    middle = IntArray((1, 0, 2))
    return _call(name, a, b, None, None, middle, b_axes, middle, _KEEP_DTYPE, c_int32(1), out)


def _quant_matmul(
    operands: Operands,
    b_scales: View,
    a_scales: View | None = None,
    *,
    b: View | None = None,
    y_offset: View | None = None,
    blocks: int = 0,
) -> OperatorCall:
    """Return the call of `npu_quant_matmul`. The views' strides say what is transposed."""
    b, not_transposed = b or operands.matrices("B"), c_bool(False)
    return _call(
        "aclnnQuantMatmulWeightNz" if b.fractals else "aclnnQuantMatmulV5",
        *(operands.matrices("A"), b, a_scales, b_scales, None, None, None, y_offset),
        *(operands.optional_vector("bias"), not_transposed, not_transposed, c_int64(blocks)),
        operands.matrices("output"),
    )


def _quant(problem: Problem, operands: Operands, on_950: bool) -> OperatorCall:
    """Widen the scales that it takes only in fp32: all but the channels' in bf16."""
    channels = operands.vector("channel_scales")
    if channels.dtype is AclType.FLOAT16:
        channels = operands.vector("channel_scales", DType.FP32)
    return _quant_matmul(operands, channels, operands.vector("token_scales", DType.FP32))


def _dequant(problem: Problem, operands: Operands, on_950: bool) -> OperatorCall:
    _require(problem.shape.batch == 1, "aclnnQuantMatmulV5 has one set of scales for a whole batch")
    channels = operands.vector("channel_scales")
    if problem.kind.out_dtype is DType.FP16:
        channels = replace(channels, dtype=AclType.UINT64, make=_for_the_fixpipe)
    return _quant_matmul(operands, channels)


def _for_the_fixpipe(inputs: Mapping[str, Array]) -> Any:
    """Return scales as aclnnTransQuantParamV2 packs them: the top 19 bits of each, and a flag."""
    return inputs["channel_scales"].view("<u4").astype("<u8") & 0xFFFFE000 | 1 << 46


def _w4a8(problem: Problem, operands: Operands, on_950: bool) -> OperatorCall:
    shape, layout = problem.shape, problem.kind.layout
    _require(
        not layout.b_nz and shape.batch == 1,
        "aclnnQuantMatmulV5 takes int4 weights only in the ND format, and with no batch",
    )
    if layout.b_transposed:
        words = strided("B", AclType.INT32, shape.k // _INT4_IN_INT32, shape.n, swapped=0)
    else:
        words = strided("B", AclType.INT32, shape.k, shape.n // _INT4_IN_INT32)
    return _quant_matmul(
        operands,
        strided("channel_scales", AclType.UINT64, shape.n),
        operands.vector("token_scales"),
        b=words,
        y_offset=operands.vector("y_offset"),
    )


def _mx(problem: Problem, operands: Operands, on_950: bool) -> OperatorCall:
    shape, layout = problem.shape, problem.kind.layout
    _require(shape.batch == 1, "aclnnQuantMatmulV5 has one set of scales for a whole batch")
    pairs, e8m0 = math.ceil(shape.k / _MX_PAIR), AclType.FLOAT8_E8M0
    a = strided("a_scales", e8m0, shape.m, pairs, 2, swapped=None if layout.a_row_major else 0)
    b = strided("b_scales", e8m0, pairs, shape.n, 2, swapped=0 if layout.b_transposed else None)
    return _quant_matmul(operands, b, a, blocks=_MX_BLOCKS)


def _w8a16(problem: Problem, operands: Operands, on_950: bool) -> OperatorCall:
    a, b, out = map(operands.matrices, ("A", "B", "output"))
    return _call(
        f"aclnnWeightQuantBatchMatmul{'Nz' if b.fractals and on_950 else 'V2'}",
        *(a, b, operands.vector("channel_scales"), operands.vector("channel_offsets"), None, None),
        *(operands.optional_vector("bias"), c_int32(0), out),
    )


def _grouped(problem: Problem, operands: Operands, on_950: bool) -> OperatorCall:
    """Return the call of `npu_grouped_matmul`, which is the same with scales and without."""
    kind, axis = problem.kind, str(problem.kind.op.grouped_axis)
    a, b, out = map(operands.matrices, ("A", "B", "output"))
    name = "aclnnGroupedMatmulWeightNz" if b.fractals else "aclnnGroupedMatmulV5"
    # In any other layout, each group's share of K is a matrix by itself.
    _require(axis == "m" or kind.layout is Layout.CR, f"{name} splits K only in the layout cr")
    _require_whole_fractals(name, b)
    # The output's type decides that of the channels' scales.
    scale_dtype = DType.BF16 if kind.out_dtype is DType.BF16 else DType.FP32
    bias = operands.optional_vector("bias")
    channels = operands.optional_vector("channel_scales", scale_dtype)
    tokens = operands.optional_vector("token_scales")
    inputs = (a, b, bias, channels, None, None, None, tokens)
    return _call(
        name,
        *(TensorList(each) if each else None for each in inputs),
        *(operands.vector(GROUP_LIST), None, None, None),
        *map(c_int64, (_ONE_OUTPUT, _GROUP_TYPES[axis], _CUMULATIVE, _NO_ACTIVATION)),
        *((None, c_int64(0)) if b.fractals else (None,)),
        *(TensorList(out), None, None),
    )


def _grouped_swiglu(problem: Problem, operands: Operands, on_950: bool) -> OperatorCall:
    name = "aclnnGroupedMatmulSwigluQuantWeightNZ"
    _require(problem.kind.layout is Layout.RZ, f"{name} takes only the layout rz")
    a, b, out = map(operands.matrices, ("A", "B", "output"))
    _require_whole_fractals(name, b)
    inputs = map(operands.vector, ("channel_scales", "token_scales", GROUP_LIST))
    return _call(name, a, b, None, None, *inputs, out, operands.vector("output_scales"), None)


def _require_whole_fractals(name: str, b: View) -> None:
    """Decline padded NZ weights. The grouped operators don't support them, and let them pass."""
    _require(
        math.prod(b.storage) == math.prod(b.sizes),
        f"{name} takes NZ weights only in whole fractals, of 16 rows and 32 bytes",
    )


_CALLS: dict[str, Callable[[Problem, Operands, bool], OperatorCall]] = {
    "gemm": _gemm,
    "bias": _bias,
    "accumulate": _accumulate,
    "gelu": _gelu,
    "einsum": _einsum,
    "quant": _quant,
    "dequant_token": _quant,
    "dequant": _dequant,
    "dequant_asymm": _dequant,
    "w4a8": _w4a8,
    "mx": _mx,
    "w8a16": _w8a16,
    "grouped_m": _grouped,
    "grouped_k": _grouped,
    "grouped_quant": _grouped,
    "grouped_swiglu": _grouped_swiglu,
}
