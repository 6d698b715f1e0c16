"""A problem for each way in which one of CANN's operators is called."""

from support import kind
from tilesweep.core.problem import Problem, Shape

A2, ON_950 = "Ascend910B3", "Ascend950PR_9599"
# Two draws, with empty groups and with rows to spare.
ROWS = {"groups": (5, 0, 9), "other_groups": ((0, 13, 1),)}


def case(op, dtype, layout, *, m=17, n=40, k=72, batch=1, groups=(), other_groups=(), **more):
    return Problem(kind(op, dtype, layout, **more), Shape(batch, m, n, k), groups, other_groups)


def experts(op, dtype, layout, **more):
    return case(op, dtype, layout, **{"n": 64, "k": 96} | ROWS | more)


ON_A2 = {
    "aclnnMatmul": [case("gemm", "fp32", "cr"), case("gemm", "bf16", "rc", batch=3)],
    "aclnnMatmulWeightNz": [case("gemm", "fp16", "rz"), case("gemm", "bf16", "rs")],
    "aclnnBatchMatMulWeightNz": [case("gemm", "fp16", "cs", batch=2)],
    "aclnnAddmm": [case("bias", "bf16", "rc")],
    "aclnnAddmmWeightNz": [case("bias", "fp16", "rz")],
    "aclnnBaddbmm": [case("bias", "fp16", "rr", batch=2)],
    "aclnnInplaceAddmm": [case("accumulate", "bf16", "rr")],
    "aclnnInplaceBaddbmm": [case("accumulate", "fp16", "rc", batch=2)],
    "aclnnTransposeBatchMatMul": [
        case("einsum", "bf16", "rr", m=3, n=128, k=128, batch=batch) for batch in (1, 2)
    ],
    "aclnnQuantMatmulV5": [
        case("gemm", "int8", "rc"),
        case("quant", "int8", "rc"),
        case("quant", "int8", "rr", m=1, out_dtype="bf16", bias=True),
        case("quant", "int8", "cr", batch=2, scales="fp32", bias=True),
        case("dequant", "int8", "rc"),
        case("dequant_asymm", "int8", "rr", out_dtype="bf16"),
        case("dequant_token", "int8", "rc", batch=2),
        case("w4a8", "int8", "rr"),
        case("w4a8", "int8", "rc", out_dtype="fp16"),
    ],
    "aclnnQuantMatmulWeightNz": [
        case("gemm", "int8", "rz", batch=2),
        case("quant", "int8", "rz", out_dtype="bf16"),
        case("quant", "int8", "rs", scales="fp32", bias=True),
        case("dequant_asymm", "int8", "rz"),
    ],
    "aclnnWeightQuantBatchMatmulV2": [
        case("w8a16", "fp16", "rz"),
        case("w8a16", "bf16", "rc", bias=True),
    ],
    "aclnnGroupedMatmulV5": [
        experts("grouped_m", "fp16", "rc", n=40, k=72),
        experts("grouped_m", "bf16", "rr", groups=(17,), other_groups=()),
        experts("grouped_quant", "int8", "rc", out_dtype="fp16", scales="out"),
        case("grouped_k", "fp16", "cr", groups=(40, 0, 32)),
    ],
    "aclnnGroupedMatmulWeightNz": [
        experts("grouped_m", "bf16", "rz"),
        experts("grouped_m", "fp16", "rs"),
        experts("grouped_quant", "int8", "rz"),
        experts("grouped_quant", "int8", "rz", scales="out", bias=True),
    ],
    "aclnnGroupedMatmulSwigluQuantWeightNZ": [experts("grouped_swiglu", "int8", "rz")],
}

ONLY_ON_950 = {
    "aclnnFusedMatmul": [case("gelu", "fp16", "rr")],
    "aclnnTransposeBatchMatMul": [case("einsum", "fp16", "rc", batch=3)],
    "aclnnWeightQuantBatchMatmulNz": [case("w8a16", "bf16", "rz", bias=True)],
    "aclnnQuantMatmulV5": [
        case("mx", "fp8", "rc"),
        case("mx", "fp8", "cr", k=160, out_dtype="fp32", bias=True),
        case("mx", "fp4", "rc", k=128),
    ],
}

AFTER_CANN_9_0 = {"aclnnTransposeBatchMatMulWeightNz": [case("einsum", "fp16", "rz", batch=2)]}
