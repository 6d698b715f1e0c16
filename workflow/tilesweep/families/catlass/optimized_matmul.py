"""CATLASS example 06: a matmul that first pads both operands, one of them, or neither."""

from tilesweep.core.problem import DType, Layout, Op
from tilesweep.families.catlass.common import CATLASS, mstuner_space
from tilesweep.families.family import Family
from tilesweep.families.tiling import (
    WIDE,
    cube_constraints,
    span,
    tile,
)

FAMILIES = tuple(
    Family(
        name=f"06_optimized_matmul_{variant}",
        op=Op.GEMM,
        archs=("a2", "a3"),
        dtypes=(DType.FP16,),
        layouts=(Layout.RR,),
        constraints=cube_constraints(),
        wide=WIDE,
        default_tile=tile(128, 256, 256, l0_k=64),
        kernel_prefix=f"catlass_gemm_06_optimized_matmul_{variant}",
        template=None,
        library=CATLASS,
        mstuner=mstuner_space(DType.FP16, Layout.RR, m=span(32, 256)),
    )
    for variant in ("padding_ab", "padding_a_only", "padding_b_only", "without_padding")
)
