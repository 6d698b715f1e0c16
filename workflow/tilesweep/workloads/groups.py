"""The group sizes of grouped problems."""

import random
from collections.abc import Callable, Iterable
from dataclasses import replace

from tilesweep.core.errors import UserError
from tilesweep.core.problem import Kind, Op, Problem, Shape

MOST_ROUTINGS = 16


def problem_of(
    kind: Kind, shape: Shape, groups: int | list[int], seed: int, used_rows: int | None = None
) -> Problem:
    """Return a problem with the sizes in `groups`, or with that many groups drawn from the seed.

    Rows are routed anew at every step, so a count of groups of M gets three draws, which share
    `used_rows` or else all of M. In the last, a quarter of the groups get no rows.
    """
    if isinstance(groups, list) or kind.op.grouped_axis != "m":
        return Problem(kind, shape, group_sizes(kind.op, shape, groups, seed))
    if (rows := used_rows or shape.m) > shape.m:
        raise UserError(f"used_rows is {rows}, but {shape} has only {shape.m} rows.")
    first = group_sizes(kind.op, replace(shape, m=rows), groups, seed)
    draw = random.Random(f"routings {seed}").random
    second = _cut(rows, groups, draw)
    third = list(_cut(rows, max(groups * 3 // 4, 1), draw))
    while len(third) < groups:
        third.insert(int(draw() * (len(third) + 1)), 0)
    _, *others = dict.fromkeys([first, second, tuple(third)])
    return Problem(kind, shape, first, tuple(others))


def check_suits_a_range(op: Op, groups: int | list[int]) -> None:
    """Raise UserError if the groups are given in a way that suits only one M."""
    if op.grouped_axis == "m" and isinstance(groups, list):
        raise UserError("M is a range, but a list of groups' sizes is for one M. Give their count.")


def group_sizes(op: Op, shape: Shape, setting: int | list[int], seed: int) -> tuple[int, ...]:
    """Return the sizes in `setting`, or draw that many. An op with no groups has none."""
    axis = op.grouped_axis
    if axis is None:
        return ()
    total: int = getattr(shape, axis)
    if isinstance(setting, list):
        if not fill(axis, sum(setting), total):
            raise UserError(
                f"groups add up to {sum(setting)}, but {op} divides {axis.upper()}, "
                f"which is {total} in {shape}."
            )
        return tuple(setting)
    # An expert may get no tokens, but an empty share of K is not worth timing.
    least = int(axis == "k")
    if setting * least > total:
        raise UserError(f"groups={setting} is more than K in {shape}. Give fewer, or their sizes.")
    # Of Python's generator, only random() is promised to stay the same in later versions.
    spare = _cut(total - setting * least, setting, random.Random(seed).random)
    return tuple(least + size for size in spare)


def is_drawn(problem: Problem, seed: int) -> bool:
    """Say whether a count of groups and this seed give the problem."""
    count = len(problem.groups)
    can_be_drawn = count <= problem.shape.k or problem.kind.op.grouped_axis != "k"
    return can_be_drawn and problem_of(problem.kind, problem.shape, count, seed) == problem


def spell_routings(routings: Iterable[Iterable[int]]) -> str:
    """Write sets of sizes as a table's `other_group_sizes` has them."""
    return " | ".join(" ".join(map(str, sizes)) for sizes in routings)


def fill(axis: str, used: int, total: int) -> bool:
    """Say whether groups may add up to so much. M may be a buffer with rows to spare."""
    return 0 < used <= total if axis == "m" else used == total


def _cut(total: int, count: int, draw: Callable[[], float]) -> tuple[int, ...]:
    """Cut a length at random places."""
    cuts = sorted(int(draw() * (total + 1)) for _ in range(count - 1))
    return tuple(end - start for start, end in zip([0, *cuts], [*cuts, total], strict=True))
