"""The group sizes of grouped problems."""

import random

from tilesweep.core.errors import UserError
from tilesweep.core.problem import Op, Shape


def group_sizes(op: Op, shape: Shape, setting: int | list[int], seed: int) -> tuple[int, ...]:
    """Return the sizes in `setting`, or draw that many. An op with no groups has none."""
    axis = op.grouped_axis
    if axis is None:
        return ()
    total: int = getattr(shape, axis)
    if isinstance(setting, list):
        if sum(setting) != total:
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
    draw = random.Random(seed).random
    spare = total - setting * least
    cuts = sorted(int(draw() * (spare + 1)) for _ in range(setting - 1))
    return tuple(least + end - start for start, end in zip([0, *cuts], [*cuts, spare], strict=True))
