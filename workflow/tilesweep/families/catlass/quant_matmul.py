"""CATLASS example 12: an int8 matmul, scaled per channel and per token."""

from tilesweep.core.problem import DType, Layout, Op
from tilesweep.families.catlass.common import CATLASS, mstuner_space
from tilesweep.families.family import Family
from tilesweep.families.tiling import (
    WIDE,
    cube_constraints,
    fits_l0a,
    span,
    tile,
)

FAMILIES = (
    Family(
        name="12_quant_matmul",
        op=Op.QUANT,
        archs=("a2", "a3"),
        dtypes=(DType.INT8,),
        layouts=(Layout.RC, Layout.CC),
        constraints=cube_constraints(),
        wide=WIDE,
        default_tile=tile(128, 256, 512, l0_k=128, swizzle_direction=1),
        kernel_prefix="catlass_gemm_12_quant_matmul",
        template=None,
        library=CATLASS,
        mstuner=mstuner_space(
            DType.INT8,
            Layout.CC,
            m=span(128, 256, 32),
            n=span(128, 512, 32),
            k=span(128, 512, 32),
            l0_k=span(32, 128, 32),
            swizzle_direction=1,
            # msTuner prunes for four stages in L0A, although the kernel has two.
            pruning=(fits_l0a(stages=4),),
        ),
    ),
)
