"""CATLASS example 43: the basic matmul of the Ascend 950."""

from dataclasses import replace

from tilesweep.core.problem import DType, Layout
from tilesweep.families.catlass.common import UNIT_FLAG_HAS_ONE_STAGE, example, mstuner_space
from tilesweep.families.family import Family
from tilesweep.families.options import with_options
from tilesweep.families.tiling import tile


def with_950_options(family: Family, l1_stages: tuple[int, ...] = (2, 3, 4)) -> Family:
    """Make axes of the stages and the flag of the 950's ping-pong policy."""
    family = with_options(family, l1_stages=l1_stages, l0c_stages=(1, 2), unit_flag=(1, 0))
    return replace(family, constraints=(*family.constraints, UNIT_FLAG_HAS_ONE_STAGE))


_BASIC = replace(
    example(
        "43_ascend950_basic_matmul", header="basic_matmul_tla", template="ascend950_basic_matmul"
    ),
    archs=("950",),
    default_tile=tile(256, 256, 256, l0_k=64, swizzle_direction=1),
    mstuner=mstuner_space(DType.FP32, Layout.RR, swizzle_direction=1),
)

FAMILIES = (with_950_options(_BASIC),)
