"""CATLASS example 31: each core loads one tile's whole K at once, and has no loop over tiles."""

from dataclasses import replace

from tilesweep.core.problem import Problem
from tilesweep.families.catlass.common import example, with_flags
from tilesweep.families.catlass.pruning import WITHIN_PROBLEM, count_tiles, powers_of_2
from tilesweep.families.family import Bools, Constraint, Ints
from tilesweep.families.tiling import span, tile_space
from tilesweep.hardware.chip import Chip

_MOST_BLOCKS = 65535
_DEPTHS = sorted([*powers_of_2(64, 8192), *(3 * size for size in powers_of_2(32, 1024))])


def _holds_all_of_k(_: Chip, problem: Problem, k: Ints) -> Bools:
    return k >= problem.shape.k


def _fits_a_launch(_: Chip, problem: Problem, m: Ints, n: Ints) -> Bools:
    return count_tiles(problem, m, n) <= _MOST_BLOCKS


def _is_one_wave(chip: Chip, problem: Problem, m: Ints, n: Ints) -> Bools:
    return count_tiles(problem, m, n) <= chip.cube_cores


def _is_no_deeper_than_needed(_: Chip, problem: Problem, k: Ints) -> Bools:
    return k <= next((depth for depth in _DEPTHS if depth >= problem.shape.k), _DEPTHS[-1])


_PROBLEM_CONSTRAINTS = (
    Constraint("holds_all_of_k", "K must not exceed l1_k", ("l1_k",), _holds_all_of_k),
    Constraint(
        "fits_a_launch",
        f"there must be at most {_MOST_BLOCKS:,} tiles",
        ("l1_m", "l1_n"),
        _fits_a_launch,
    ),
)
_PROBLEM_PRUNING = (
    WITHIN_PROBLEM,
    Constraint(
        "one_wave", "there must be no more tiles than cores", ("l1_m", "l1_n"), _is_one_wave
    ),
    Constraint(
        "least_l1_k", "l1_k must be the least that holds K", ("l1_k",), _is_no_deeper_than_needed
    ),
)
# The kernel takes its tiles in row order, whatever the swizzle.
_TILES = tile_space(span(16, 512), span(16, 512), _DEPTHS, powers_of_2(32, 512), [3], [0])

FAMILIES = (
    with_flags(
        replace(
            example("31_small_matmul", header="small_matmul", template="small_matmul"),
            wide=replace(_TILES, problem_pruning=_PROBLEM_PRUNING),
            problem_constraints=_PROBLEM_CONSTRAINTS,
            source_refuses=True,
        )
    ),
)
