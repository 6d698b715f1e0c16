"""CATLASS example 12: an int8 matmul, scaled per channel and per token."""

from dataclasses import replace

from tilesweep.core.problem import DType, Layout, Op
from tilesweep.families.catlass.common import example, mstuner_space
from tilesweep.families.tiling import fits_l0a, span, tile

FAMILIES = (
    replace(
        example(
            "12_quant_matmul", header="quant_matmul_multistage_workspace", template="quant_matmul"
        ),
        op=Op.QUANT,
        dtypes=(DType.INT8,),
        mixed=True,
        shuffles_k=True,
        default_tile=tile(128, 256, 512, l0_k=128, swizzle_direction=1),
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
