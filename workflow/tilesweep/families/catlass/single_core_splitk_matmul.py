"""CATLASS example 34: a core adds one step of K to each of its tiles, then takes the next step."""

from dataclasses import replace

from tilesweep.core.problem import Problem
from tilesweep.families.catlass.common import FLOATS, example
from tilesweep.families.catlass.pruning import count_tiles, options_on_every_tile
from tilesweep.families.family import Bools, Constraint, Ints, Schedule, Space, Target
from tilesweep.families.options import with_options
from tilesweep.families.tiling import cube_constraints, fits_l0c, tile, whole_fractals
from tilesweep.hardware.chip import Chip


def _fits_l1(target: Target, m: Ints, n: Ints, k: Ints, direction: Ints) -> Bools:
    rows: Ints = (2 - direction) * m + (1 + direction) * n
    return rows * k * target.dtype.bytes <= target.chip.l1_bytes


def _within_l1(dimension: str) -> Constraint:
    def holds(_: Target, l0_size: Ints, l1_size: Ints) -> Bools:
        return l0_size <= l1_size

    l0, l1 = f"l0_{dimension}", f"l1_{dimension}"
    return Constraint(f"{l0}_within_{l1}", f"{l0} must not exceed {l1}", (l0, l1), holds)


def _has_runs_and_steps(chip: Chip, problem: Problem, m: Ints, n: Ints, k: Ints) -> Bools:
    return (count_tiles(problem, m, n) >= 2 * chip.cube_cores) & (k < problem.shape.k)


_IN_PLACE_OF = {
    "fits_l1": Constraint(
        "fits_l1",
        "one stage of B and two of A, or the reverse with swizzle_direction 1, must fit in L1",
        ("l1_m", "l1_n", "l1_k", "swizzle_direction"),
        _fits_l1,
    ),
    "fits_l0c": replace(
        fits_l0c(2),
        rule="2 stages of l0_m x l0_n accumulators must fit in L0C",
        axes=("l0_m", "l0_n"),
    ),
    "l0_m_equals_l1_m": _within_l1("m"),
    "l0_n_equals_l1_n": _within_l1("n"),
}
_CONSTRAINTS = (
    *(_IN_PLACE_OF.get(rule.name, rule) for rule in cube_constraints()),
    whole_fractals("l0_m"),
    whole_fractals("l0_n"),
)
_HAS_RUNS_AND_STEPS = Constraint(
    "runs_and_steps",
    "there must be at least two tiles for each core, and K must exceed l1_k",
    ("l1_m", "l1_n", "l1_k"),
    _has_runs_and_steps,
)
_AXES = {
    "l1_m": (128, 256, 384),
    "l1_n": (128, 256, 384),
    "l1_k": (256, 384, 512, 640),
    "l0_m": (128,),
    "l0_n": (128,),
    "l0_k": (64, 128),
    "swizzle_offset": (20, 8),
    "swizzle_direction": (0, 1),
}

_FAMILY = replace(
    example(
        "34_single_core_splitk_matmul",
        header="single_core_slicek_matmul",
        template="single_core_splitk_matmul",
    ),
    dtypes=FLOATS,
    mixed=True,
    schedule=Schedule.SINGLE_CORE_SPLIT_K,
    unit_flag=False,
    pads=("a", "b"),
    constraints=_CONSTRAINTS,
    wide=Space(_AXES, problem_pruning=(_HAS_RUNS_AND_STEPS,)),
    default_tile=tile(256, 128, 512, l0_k=128, swizzle_direction=1)
    | {"l0_m": 128, "swizzle_offset": 20},
)

FAMILIES = (options_on_every_tile(with_options(_FAMILY, padding=(1, 0))),)
