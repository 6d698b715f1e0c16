"""CATLASS example 43: the basic matmul of the Ascend 950."""

from tilesweep.core.problem import DType, Layout, Op
from tilesweep.families.catlass.common import CATLASS, mstuner_space
from tilesweep.families.family import Family
from tilesweep.families.tiling import (
    WIDE,
    cube_constraints,
    tile,
)

FAMILIES = (
    Family(
        name="43_ascend950_basic_matmul",
        op=Op.GEMM,
        archs=("950",),
        dtypes=(DType.FP16, DType.FP32),
        layouts=(Layout.RR,),
        constraints=cube_constraints(),
        wide=WIDE,
        default_tile=tile(256, 256, 128, l0_k=32, swizzle_direction=1),
        kernel_prefix="catlass_gemm_43_ascend950_basic_matmul",
        template=None,
        library=CATLASS,
        mstuner=mstuner_space(DType.FP32, Layout.RR, swizzle_direction=1),
    ),
)
