"""CATLASS examples 02 and 08: groups of matmuls that differ in M, or in K."""

from dataclasses import replace

from tilesweep.core.problem import DType, Layout, Op, Problem
from tilesweep.families.catlass.common import example, mstuner_space
from tilesweep.families.family import Family
from tilesweep.families.tiling import cube_constraints, tile

_MAX_GROUPS_OF_K = 256
# Example 08 constructs a shape and three layouts for every group that it could have.
_BYTES_PER_GROUP = 12 + 3 * 24


def _grouped(name: str, op: Op, header: str) -> Family:
    return replace(
        example(name, header=header, template=header),
        op=op,
        shuffles_k=True,
        constraints=cube_constraints(l0a_stages=4),
        default_tile=tile(128, 256, 256, l0_k=64, swizzle_direction=1),
        mstuner=mstuner_space(DType.FP16, Layout.CR, swizzle_direction=1),
    )


def _refusal_of_k(problem: Problem) -> str | None:
    if len(problem.groups) > _MAX_GROUPS_OF_K:
        return f"it takes at most {_MAX_GROUPS_OF_K} groups"
    return "it leaves an empty group's output unwritten" if 0 in problem.groups else None


def _caution_of_m(problem: Problem) -> str | None:
    if problem.kind.layout.a_row_major or len(problem.groups) == 1:
        return None
    return "CATLASS v1.6.3 misreads a column-major A that has several groups, so expect failures"


FAMILIES = (
    replace(
        _grouped("02_grouped_matmul_slice_m", Op.GROUPED_M, "grouped_matmul_slice_m"),
        caution=_caution_of_m,
        reads_group_list=True,
    ),
    replace(
        _grouped("08_grouped_matmul", Op.GROUPED_K, "grouped_matmul"),
        refusal=_refusal_of_k,
        stack_bytes=_MAX_GROUPS_OF_K * _BYTES_PER_GROUP,
    ),
)
