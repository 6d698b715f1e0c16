"""A fixed share of a sweep's problems, for machines that have no scheduler in common."""

from collections.abc import Sequence

from tilesweep.core.errors import UserError
from tilesweep.core.part import Part
from tilesweep.core.problem import Problem
from tilesweep.core.wording import counted


def share_of(
    part: Part, problems: Sequence[Problem], together: Sequence[Sequence[Problem]] = ()
) -> list[int]:
    """Deal the problems from the largest down, back and forth, so that parts take about as long.

    Each of `together`, which are the anchors of a range, is dealt as one. The deal depends on the
    problems alone, so every machine and every release deals alike.
    """
    leaders = {problem: own[0] for own in together for problem in own}
    units: dict[Problem | int, list[int]] = {}
    for index, problem in enumerate(problems):
        units.setdefault(leaders.get(problem, index), []).append(index)
    if part.of > len(units):
        count = counted(len(units), "problem") + (", with each range as one" if together else "")
        raise UserError(f"part: this sweep has {count}, which can't make {part.of} parts.")
    largest_first = sorted(units.values(), key=lambda own: -sum(problems[i].flops for i in own))
    turns = (part.number - 1, 2 * part.of - part.number)
    dealt = (own for place, own in enumerate(largest_first) if place % (2 * part.of) in turns)
    return sorted(index for own in dealt for index in own)
