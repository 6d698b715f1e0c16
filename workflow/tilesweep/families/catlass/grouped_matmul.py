"""CATLASS examples 02 and 08: groups of matmuls that differ in M, or in K."""

from tilesweep.core.problem import DType, Layout, Op
from tilesweep.families.catlass.common import CATLASS, mstuner_space
from tilesweep.families.family import Family
from tilesweep.families.tiling import (
    WIDE,
    cube_constraints,
    tile,
)

FAMILIES = tuple(
    Family(
        name=name,
        op=op,
        archs=("a2", "a3"),
        dtypes=(DType.FP16,),
        layouts=layouts,
        constraints=cube_constraints(l0a_stages=4),
        wide=WIDE,
        default_tile=tile(128, 256, 256, l0_k=64, swizzle_direction=1),
        kernel_prefix=f"catlass_gemm_{name}",
        template=None,
        library=CATLASS,
        mstuner=mstuner_space(DType.FP16, Layout.CR, swizzle_direction=1),
    )
    for name, op, layouts in (
        ("02_grouped_matmul_slice_m", Op.GROUPED_M, (Layout.RC, Layout.CR)),
        ("08_grouped_matmul", Op.GROUPED_K, (Layout.CR,)),
    )
)
