"""CATLASS example 43: the basic matmul of the Ascend 950."""

from dataclasses import replace

from tilesweep.core.problem import DType, Layout
from tilesweep.families.catlass.common import example, mstuner_space
from tilesweep.families.tiling import tile

FAMILIES = (
    replace(
        example(
            "43_ascend950_basic_matmul",
            header="basic_matmul_tla",
            template="ascend950_basic_matmul",
        ),
        archs=("950",),
        default_tile=tile(256, 256, 256, l0_k=64, swizzle_direction=1),
        mstuner=mstuner_space(DType.FP32, Layout.RR, swizzle_direction=1),
    ),
)
