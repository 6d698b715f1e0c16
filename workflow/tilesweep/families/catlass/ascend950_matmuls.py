"""CATLASS examples 60, 66 and 67: the 950's grouped, stream-K and batched matmuls.

They have the block of example 43, and so its stages and its flag.
"""

from dataclasses import replace

from tilesweep.core.problem import Op
from tilesweep.families.catlass.ascend950_basic_matmul import with_950_options
from tilesweep.families.catlass.common import FLOATS, example
from tilesweep.families.family import Bools, Constraint, Family, Ints, Schedule, Target
from tilesweep.families.tiling import cube_constraints, tile
from tilesweep.hardware.chip import ACCUMULATOR_BYTES


def _has_room_to_add_up(target: Target, n: Ints) -> Bools:
    return 2 * target.chip.cube_cores * n * ACCUMULATOR_BYTES <= target.chip.ub_bytes


_FITS_UB = Constraint(
    "fits_ub",
    "a row of l1_n accumulators for each vector core must fit in UB",
    ("l1_n",),
    _has_room_to_add_up,
)


def _example(name: str, header: str) -> Family:
    return replace(
        example(name, header=header, template=name.partition("_")[2]),
        archs=("950",),
        default_tile=tile(256, 256, 256, l0_k=64, swizzle_direction=1),
    )


_EXAMPLES = (
    replace(
        _example("60_ascend950_grouped_matmul_slice_m", "grouped_matmul_slice_m_tla"),
        op=Op.GROUPED_M,
        reads_group_list=True,
    ),
    replace(
        _example("66_ascend950_streamk_matmul", "streamk_matmul_tla"),
        dtypes=FLOATS,
        mixed=True,
        schedule=Schedule.STREAM_K,
        constraints=(*cube_constraints(), _FITS_UB),
    ),
    replace(
        _example("67_ascend950_batched_matmul", "batched_matmul_tla"),
        batched=True,
        twin=lambda problem: "43_ascend950_basic_matmul" if problem.shape.batch == 1 else None,
    ),
)

FAMILIES = tuple(map(with_950_options, _EXAMPLES))
