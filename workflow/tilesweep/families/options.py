"""Stages and flags as further axes of a family that tiles for the cube core."""

import functools
from collections.abc import Sequence
from dataclasses import replace

from tilesweep.families.family import Bools, Constraint, Family, Ints, Space, Target
from tilesweep.families.tiling import fits_l0a, fits_l0b, fits_l0c, fits_l1

_FITS = {
    "l1_stages": fits_l1,
    "l0a_stages": fits_l0a,
    "l0b_stages": fits_l0b,
    "l0c_stages": fits_l0c,
}
_ROUND_AXES = ("l1_m", "l1_n", "l1_k", "l0_k", "swizzle_offset")


def with_options(family: Family, **values: Sequence[int]) -> Family:
    """Give a family more axes, each with its usual value first, as in `l1_stages=(2, 3, 4)`.

    Kernels with the usual values keep their names. An axis such as `l1_stages` takes the place of
    the fixed number in its buffer's constraint. Only round tiles get the other values, or each
    axis would multiply a space of tens of thousands. No value but those listed is legal, since a
    pipeline with fewer stages than it was written for may hang.
    """
    usual = {axis: own[0] for axis, own in values.items()}
    # With the fewest stages, the rule prunes before the axis has joined.
    loosest = [_fits_with(axis, min(own)) for axis, own in values.items() if axis in _FITS]
    by_name = {rule.name: rule for rule in (*family.constraints, *loosest)}
    rules = [_listed(axis, tuple(own)) for axis, own in values.items()]
    rules += [_fits(axis) for axis in values if axis in _FITS]
    pruning = (*family.wide.pruning, *(_only_if_round(*each) for each in usual.items()))
    return replace(
        family,
        wide=Space({**family.wide.axes, **values}, pruning, family.wide.problem_pruning),
        constraints=(*by_name.values(), *rules),
        default_tile={**family.default_tile, **usual},
        options={**family.options, **usual},
    )


# These are cached, since families whose rules are the same objects share their enumeration.
@functools.cache
def _fits_with(axis: str, stages: int) -> Constraint:
    return _FITS[axis](stages)


@functools.cache
def _fits(axis: str) -> Constraint:
    one = _FITS[axis](1)

    def holds(target: Target, stages: Ints, *sizes: Ints) -> Bools:
        # Each rule is linear in its last size.
        return one.holds(target, *sizes[:-1], sizes[-1] * stages)

    rule = f"{axis} tiles must fit in {axis.removesuffix('_stages').upper()}"
    return Constraint(f"{axis}_fit", rule, (axis, *one.axes), holds)


@functools.cache
def _listed(axis: str, values: tuple[int, ...]) -> Constraint:
    def holds(_: Target, value: Ints) -> Bools:
        is_listed: Bools = (value[..., None] == values).any(axis=-1)
        return is_listed

    rule = f"{axis} must be {' or '.join(map(str, sorted(values)))}"
    return Constraint(axis, rule, (axis,), holds)


@functools.cache
def _only_if_round(axis: str, usual: int) -> Constraint:
    def holds(_: Target, value: Ints, m: Ints, n: Ints, k: Ints, l0_k: Ints, offset: Ints) -> Bools:
        powers = (m & m - 1) | (n & n - 1) | (k & k - 1) | (l0_k & l0_k - 1)
        is_round = (powers == 0) & (offset == 3) & (k >= 128) & (l0_k >= 32)
        is_kept: Bools = is_round | (value == usual)
        return is_kept

    rule = (
        f"unless {axis} is {usual}, a tile's sizes must be powers of 2, with l1_k from 128 and "
        "l0_k from 32, and swizzle_offset must be 3"
    )
    return Constraint(f"{axis}_on_round_tiles", rule, (axis, *_ROUND_AXES), holds)
