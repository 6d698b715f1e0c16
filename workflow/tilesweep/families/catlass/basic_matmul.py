"""CATLASS example 00: a matmul with two stages in L1 and L0."""

from pathlib import Path

from tilesweep.core.problem import DType, Layout, Op
from tilesweep.families.catlass.common import CATLASS, mstuner_space
from tilesweep.families.family import Family
from tilesweep.families.tiling import (
    WIDE,
    cube_constraints,
    span,
    tile,
)

FAMILIES = (
    Family(
        name="00_basic_matmul",
        op=Op.GEMM,
        archs=("a2", "a3"),
        dtypes=(DType.FP16, DType.BF16),
        layouts=tuple(Layout),
        constraints=cube_constraints(),
        wide=WIDE,
        default_tile=tile(128, 256, 256, l0_k=64),
        kernel_prefix="catlass_gemm_00_basic_matmul",
        template=Path(__file__).with_suffix(".cpp.j2"),
        library=CATLASS,
        mstuner=mstuner_space(DType.FP16, Layout.RR, m=span(32, 128)),
    ),
)
