"""CATLASS example 43: the basic matmul of the Ascend 950."""

from dataclasses import replace

from tilesweep.core.problem import DType, Layout
from tilesweep.families.catlass.common import example, mstuner_space
from tilesweep.families.family import Bools, Constraint, Family, Ints, Target
from tilesweep.families.options import with_options
from tilesweep.families.tiling import tile


def _has_one_stage_or_no_flag(_: Target, l0c_stages: Ints, unit_flag: Ints) -> Bools:
    is_legal: Bools = (l0c_stages == 1) | (unit_flag == 0)
    return is_legal


_UNIT_FLAG_HAS_ONE_STAGE = Constraint(
    "unit_flag_has_one_stage",
    "with more than one stage in L0C, unit_flag must be 0",
    ("l0c_stages", "unit_flag"),
    _has_one_stage_or_no_flag,
)


def with_950_options(family: Family) -> Family:
    """Make axes of the stages and the flag of the 950's ping-pong policy."""
    family = with_options(family, l1_stages=(2, 3, 4), l0c_stages=(1, 2), unit_flag=(1, 0))
    return replace(family, constraints=(*family.constraints, _UNIT_FLAG_HAS_ONE_STAGE))


_BASIC = replace(
    example(
        "43_ascend950_basic_matmul", header="basic_matmul_tla", template="ascend950_basic_matmul"
    ),
    archs=("950",),
    default_tile=tile(256, 256, 256, l0_k=64, swizzle_direction=1),
    mstuner=mstuner_space(DType.FP32, Layout.RR, swizzle_direction=1),
)

FAMILIES = (with_950_options(_BASIC),)
