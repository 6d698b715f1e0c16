"""CATLASS examples 25 and 44: all K of a tile's A stays in L1 for the next tiles of its row."""

from dataclasses import replace

from tilesweep.core.problem import Problem
from tilesweep.families.catlass.common import example, with_flags
from tilesweep.families.catlass.pruning import (
    WITHIN_PROBLEM,
    count_tiles,
    fractal_side,
    options_on_every_tile,
    powers_of_2,
)
from tilesweep.families.catlass.quant_matmul import quant_example
from tilesweep.families.family import Bools, Constraint, Family, Ints, Schedule, Target
from tilesweep.families.options import with_options
from tilesweep.families.tiling import cube_constraints, span, tile_space
from tilesweep.hardware.chip import Chip


def _b_fits(target: Target, n: Ints, k: Ints) -> Bools:
    return 2 * n * k * target.dtype.bytes <= target.chip.l1_bytes // 2


def _a_fits(chip: Chip, problem: Problem, m: Ints) -> Bools:
    dtype, k = problem.kind.dtype, problem.shape.k
    return m * (k + -k % fractal_side(dtype)) * dtype.bytes <= chip.l1_bytes // 2


def _reuses_a(chip: Chip, problem: Problem, m: Ints, n: Ints) -> Bools:
    is_reused: Bools = (count_tiles(problem, m, n) > chip.cube_cores) & (n < problem.shape.n)
    return is_reused


_B_FITS = Constraint(
    "fits_l1", "2 stages of l1_n x l1_k elements must fit in half of L1", ("l1_n", "l1_k"), _b_fits
)
_A_FITS = Constraint("a_fits_l1", "l1_m x K elements must fit in half of L1", ("l1_m",), _a_fits)
_REUSES_A = Constraint(
    "reuses_a",
    "there must be more tiles than cores, and several in a row",
    ("l1_m", "l1_n"),
    _reuses_a,
)
_CONSTRAINTS = tuple(_B_FITS if rule.name == "fits_l1" else rule for rule in cube_constraints())
# Any other swizzle would leave a row before its end.
_TILES = tile_space(
    span(16, 256), span(64, 512, 32), powers_of_2(128, 1024), powers_of_2(32, 256), [1], [0]
)


def _keeping_a(family: Family) -> Family:
    return replace(
        family,
        schedule=Schedule.A_IN_L1,
        constraints=_CONSTRAINTS,
        wide=replace(_TILES, problem_pruning=(WITHIN_PROBLEM, _REUSES_A)),
        default_tile={**family.default_tile, "swizzle_offset": 1, "swizzle_direction": 0},
        problem_constraints=(_A_FITS,),
        source_refuses=True,
    )


_GEMM = example("25_matmul_full_loadA", header="matmul_full_loadA", template="matmul_full_load")
_QUANT = quant_example(
    "44_quant_matmul_full_loadA_tla",
    header="quant_matmul_full_loadA_tla",
    template="quant_matmul_full_load",
)

FAMILIES = (
    options_on_every_tile(with_flags(_keeping_a(_GEMM))),
    options_on_every_tile(with_options(_keeping_a(_QUANT), l0c_stages=(1, 2), shuffle_k=(1, 0))),
)
