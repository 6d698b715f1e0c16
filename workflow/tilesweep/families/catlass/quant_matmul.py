"""CATLASS examples 12 and 52: an int8 matmul, scaled per channel and per token."""

from dataclasses import replace

from tilesweep.core.problem import PLAIN_LAYOUTS, DType, Layout, Op, Problem, Scales
from tilesweep.families.catlass.common import example, mstuner_space
from tilesweep.families.catlass.pruning import WITHIN_PROBLEM, count_tiles, powers_of_2
from tilesweep.families.family import Bools, Constraint, Family, Ints, Schedule
from tilesweep.families.options import with_options
from tilesweep.families.tiling import fits_l0a, span, tile, tile_space
from tilesweep.hardware.chip import Chip

NZ_LAYOUTS = (Layout.RZ, Layout.RS)


def quant_example(name: str, *, header: str, template: str) -> Family:
    """Return what the examples that dequantise have in common."""
    return replace(
        example(name, header=header, template=template),
        op=Op.QUANT,
        dtypes=(DType.INT8,),
        layouts=(*PLAIN_LAYOUTS, *NZ_LAYOUTS),
        scales=(Scales.OUT, Scales.FP32),
        mixed=True,
        shuffles_k=True,
        default_tile=tile(128, 256, 512, l0_k=128, swizzle_direction=1),
    )


def with_dequant_options(family: Family) -> Family:
    """Make axes of the stages and the flag in dequant_blocks.cpp.j2."""
    return with_options(family, l1_stages=(2, 3, 4), l0c_stages=(1, 2), shuffle_k=(1, 0))


def _whole_tiles() -> Family:
    every = quant_example(
        "12_quant_matmul", header="quant_matmul_multistage_workspace", template="quant_matmul"
    )
    plain = replace(every, layouts=PLAIN_LAYOUTS, scales=())
    return replace(
        plain,
        more_kinds=tuple(kind for kind in every.kinds if kind not in plain.kinds),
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
    )


def _splits_k(chip: Chip, problem: Problem, m: Ints, n: Ints, k: Ints) -> Bools:
    return (2 * count_tiles(problem, m, n) <= chip.cube_cores) & (k < problem.shape.k)


_SPLITS_K = Constraint(
    "splits_k",
    "there must be at least two cores for each tile, and K must exceed l1_k",
    ("l1_m", "l1_n", "l1_k"),
    _splits_k,
)
_SPLIT_TILES = tile_space(
    span(32, 256, 32), span(32, 1024, 32), powers_of_2(128, 2048), powers_of_2(32, 256), [3], [0]
)
_SPLIT_K = replace(
    quant_example(
        "52_quant_multi_core_splitk_matmul_tla",
        header="quant_multi_core_splitk_matmul_tla",
        template="quant_splitk_matmul",
    ),
    schedule=Schedule.FULL_SPLIT_K,
    shuffles_k=False,
    wide=replace(_SPLIT_TILES, problem_pruning=(WITHIN_PROBLEM, _SPLITS_K)),
    default_tile=tile(128, 256, 512, l0_k=128),
)

FAMILIES = with_dequant_options(_whole_tiles()), _SPLIT_K
