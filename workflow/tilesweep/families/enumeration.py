"""Listing the tiles of a space that meet a family's constraints."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tilesweep.core.errors import UserError
from tilesweep.core.problem import Problem
from tilesweep.families.family import Bools, Constraint, Family, Ints, Space, Target
from tilesweep.hardware.processor import Processor

MAX_TILES = 5_000_000
_MAX_COMBINATIONS_AT_ONCE = 100_000_000


@dataclass(frozen=True)
class Tiles:
    columns: dict[str, Ints]
    """One array per axis."""
    removed: dict[Constraint, int]
    """How many combinations each constraint removed, of those that earlier ones had left."""

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))


def enumerate_tiles(family: Family, space: Space, target: Target[Processor]) -> Tiles:
    """Return the legal tiles of a space.

    Axes join one at a time, and each constraint applies as soon as its axes are there. So the full
    product, which has 10^14 points for `wide`, is never built.
    """
    waiting = [*family.constraints, *space.pruning]
    remaining = dict(space.axes)
    columns: dict[str, Ints] = {}
    removed: dict[Constraint, int] = {}
    count = 1
    while remaining:
        axis = _next_axis(list(remaining), waiting)
        values = np.asarray(remaining.pop(axis), dtype=np.int64)
        _check_size(family, count * len(values), _MAX_COMBINATIONS_AT_ONCE)
        grid = {name: column[:, None] for name, column in columns.items()} | {axis: values[None, :]}
        keep = np.ones((count, len(values)), dtype=bool)
        count = keep.size
        for constraint in [rule for rule in waiting if grid.keys() >= set(rule.axes)]:
            waiting.remove(constraint)
            with family.blamed(f"constraint {constraint.name}"):
                keep &= constraint.holds(target, *(grid[name] for name in constraint.axes))
            before, count = count, int(np.count_nonzero(keep))
            removed[constraint] = (before - count) * math.prod(map(len, remaining.values()))
        _check_size(family, count, MAX_TILES)
        rows, picks = np.divmod(np.flatnonzero(keep), len(values))
        columns = {name: column[rows] for name, column in columns.items()} | {axis: values[picks]}
    return Tiles({axis: columns[axis] for axis in space.axes}, removed)


def broken_constraints(
    family: Family, tile: Mapping[str, int], target: Target[Processor]
) -> list[Constraint]:
    """Return the constraints that a tile breaks, which are none for a legal one."""
    return [
        constraint
        for constraint in family.constraints
        if not constraint.holds(target, *(np.array(tile[axis]) for axis in constraint.axes))
    ]


def broken_on(
    family: Family, tile: Mapping[str, int], problem: Problem, chip: Processor
) -> list[Constraint]:
    """Return the constraints that a tile breaks by itself, or else on this problem."""
    target = Target(chip, problem.kind.dtype, problem.kind.out_dtype)
    tiles = {axis: np.array([value]) for axis, value in tile.items()}
    return broken_constraints(family, tile, target) or [
        constraint
        for constraint in family.problem_constraints
        if not np.all(holds_on(family, constraint, tiles, problem, chip))
    ]


def legal_for_problem(
    family: Family,
    tiles: Mapping[str, Ints],
    problem: Problem,
    chip: Processor,
    pruning: Sequence[Constraint] = (),
) -> Bools:
    """Return a mask of the legal tiles that are legal for this problem too, and pass `pruning`."""
    keep = np.ones(len(next(iter(tiles.values()))), dtype=bool)
    for constraint in (*family.problem_constraints, *pruning):
        keep &= holds_on(family, constraint, tiles, problem, chip)
    return keep


def holds_on(
    family: Family,
    constraint: Constraint,
    tiles: Mapping[str, Ints],
    problem: Problem,
    chip: Processor,
) -> Bools:
    with family.blamed(f"constraint {constraint.name}"):
        return constraint.holds(chip, problem, *(tiles[axis] for axis in constraint.axes))


def _next_axis(remaining: Sequence[str], waiting: Sequence[Constraint]) -> str:
    """Choose the axis to add next: one that completes a rule of few axes, which prunes soonest."""
    completing = [
        (len(rule.axes), remaining.index(missing[0]))
        for rule in waiting
        if len(missing := [axis for axis in rule.axes if axis in remaining]) == 1
        and len(rule.axes) > 1
    ]
    return remaining[min(completing)[1] if completing else 0]


def _check_size(family: Family, count: int, limit: int) -> None:
    if count > limit:
        raise UserError(
            f"space is too large for {family.name}: it reaches {count:,} combinations, and the "
            f"limit is {limit:,}. Narrow its ranges."
        )
