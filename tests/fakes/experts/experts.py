"""Grouped kernels on the scalar unit. `experts` reads the list, and `host_experts` has a table."""

from dataclasses import replace
from pathlib import Path

from tilesweep.core.problem import DType, Layout, Op
from tilesweep.families.family import Family, Space

ON_DEVICE = Family(
    name="experts",
    op=Op.GROUPED_M,
    archs=("a2",),
    dtypes=(DType.FP32,),
    layouts=(Layout.RR,),
    constraints=(),
    wide=Space({"bug": range(8)}),
    default_tile={"bug": 0},
    template=Path(__file__).with_suffix(".cpp.j2"),
    reads_group_list=True,
)
ON_HOST = replace(ON_DEVICE, name="host_experts", reads_group_list=False)
NONE_EMPTY = replace(
    ON_HOST,
    name="full_experts",
    refusal=lambda problem: "a group is empty" if 0 in problem.groups else None,
)
TWIN = replace(ON_DEVICE, name="same_experts", twin=lambda _: "experts")
FAMILIES = [ON_DEVICE, ON_HOST, NONE_EMPTY, TWIN]
