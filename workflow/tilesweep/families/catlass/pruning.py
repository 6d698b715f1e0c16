"""What the families with a schedule of their own share, to keep their spaces small."""

from dataclasses import replace

from tilesweep.core.problem import DType, Problem
from tilesweep.families.family import Bools, Constraint, Family, Ints
from tilesweep.hardware.chip import Chip


def powers_of_2(low: int, high: int) -> list[int]:
    return [1 << shift for shift in range(low.bit_length() - 1, high.bit_length())]


def fractal_side(dtype: DType) -> int:
    """Return the number of elements that a tile's sizes must be multiples of."""
    return max(16, 32 // dtype.bytes)


def count_tiles(problem: Problem, m: Ints, n: Ints) -> Ints:
    tiles: Ints = -(-problem.shape.m // m) * -(-problem.shape.n // n)
    return tiles


def options_on_every_tile(family: Family) -> Family:
    """Lift the rule that only round tiles get an option's other values."""
    pruning = [rule for rule in family.wide.pruning if not rule.name.endswith("_on_round_tiles")]
    return replace(family, wide=replace(family.wide, pruning=tuple(pruning)))


def _is_within_problem(_: Chip, problem: Problem, m: Ints, n: Ints) -> Bools:
    side = fractal_side(problem.kind.dtype)
    is_within: Bools = (m - side < problem.shape.m) & (n - side < problem.shape.n)
    return is_within


WITHIN_PROBLEM = Constraint(
    "within_problem",
    "l1_m and l1_n must not exceed M and N, rounded up to whole fractals",
    ("l1_m", "l1_n"),
    _is_within_problem,
)
