"""A fixed share of a sweep's problems, for machines that have no scheduler in common."""

from collections.abc import Sequence

from tilesweep.core.errors import UserError
from tilesweep.core.part import Part
from tilesweep.core.problem import Problem
from tilesweep.core.wording import counted


def share_of(part: Part, problems: Sequence[Problem]) -> list[int]:
    """Deal the problems from the largest down, back and forth, so that parts take about as long.

    It depends on the problems alone, so every machine and every release deals alike.
    """
    if part.of > len(problems):
        count = counted(len(problems), "problem")
        raise UserError(f"part: this sweep has {count}, which can't make {part.of} parts.")
    largest_first = sorted(range(len(problems)), key=lambda index: -problems[index].flops)
    turns = (part.number - 1, 2 * part.of - part.number)
    return sorted(i for place, i in enumerate(largest_first) if place % (2 * part.of) in turns)
