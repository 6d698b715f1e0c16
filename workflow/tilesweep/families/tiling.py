"""The axes and constraints of kernels that tile for the Ascend cube core.

A block computes an l1_m x l1_n part of the output. It walks along K in steps of l1_k, which it
loads into L1, and multiplies each step in slices of l0_k, which it loads into L0A and L0B.
"""

import functools
from collections.abc import Sequence

from tilesweep.families.family import Bools, Constraint, Ints, Space, Target
from tilesweep.hardware.chip import ACCUMULATOR_BYTES


def span(low: int, high: int, step: int = 16) -> range:
    """Return a range that includes both ends."""
    return range(low, high + 1, step)


def tile(m: int, n: int, k: int, l0_k: int, swizzle_direction: int = 0) -> dict[str, int]:
    space = tile_space([m], [n], [k], [l0_k], [3], [swizzle_direction])
    return {axis: values[0] for axis, values in space.axes.items()}


def tile_space(
    m: Sequence[int],
    n: Sequence[int],
    k: Sequence[int],
    l0_k: Sequence[int],
    swizzle_offsets: Sequence[int],
    swizzle_directions: Sequence[int],
    pruning: tuple[Constraint, ...] = (),
) -> Space:
    l1 = {"l1_m": m, "l1_n": n, "l1_k": k}
    l0 = {"l0_m": m, "l0_n": n, "l0_k": l0_k}
    swizzle = {"swizzle_offset": swizzle_offsets, "swizzle_direction": swizzle_directions}
    return Space(l1 | l0 | swizzle, pruning)


def whole_fractals(axis: str) -> Constraint:
    def holds(target: Target, size: Ints) -> Bools:
        unit = max(16, 256 // target.dtype.bits)
        whole: Bools = size % unit == 0
        return whole & (size > 0)

    rule = f"{axis} must be a positive multiple of 16 (32 for 8-bit types, and 64 for 4-bit ones)"
    return Constraint(f"{axis}_aligned", rule, (axis,), holds)


def same_in_l0(dimension: str) -> Constraint:
    def holds(_: Target, l1_size: Ints, l0_size: Ints) -> Bools:
        same: Bools = l1_size == l0_size
        return same

    l1, l0 = f"l1_{dimension}", f"l0_{dimension}"
    return Constraint(f"{l0}_equals_{l1}", f"{l0} must equal {l1}", (l1, l0), holds)


def fits_l1(stages: int) -> Constraint:
    def holds(target: Target, m: Ints, n: Ints, k: Ints) -> Bools:
        most_elements = 8 * target.chip.l1_bytes // (stages * target.dtype.bits)
        fits: Bools = (m + n) * k <= most_elements
        return fits

    rule = f"{stages} stages of (l1_m + l1_n) x l1_k elements must fit in L1"
    return Constraint("fits_l1", rule, ("l1_m", "l1_n", "l1_k"), holds)


def fits_l0a(stages: int) -> Constraint:
    def holds(target: Target, m: Ints, k: Ints) -> Bools:
        return stages * m * k * target.dtype.bits <= 8 * target.chip.l0a_bytes

    rule = f"{stages} stages of l0_m x l0_k elements must fit in L0A"
    return Constraint("fits_l0a", rule, ("l0_m", "l0_k"), holds)


def fits_l0b(stages: int) -> Constraint:
    def holds(target: Target, n: Ints, k: Ints) -> Bools:
        return stages * n * k * target.dtype.bits <= 8 * target.chip.l0b_bytes

    rule = f"{stages} stages of l0_n x l0_k elements must fit in L0B"
    return Constraint("fits_l0b", rule, ("l0_n", "l0_k"), holds)


def fits_l0c(stages: int) -> Constraint:
    def holds(target: Target, m: Ints, n: Ints) -> Bools:
        return stages * m * n * ACCUMULATOR_BYTES <= target.chip.l0c_bytes

    several = f"{stages} stages of " if stages > 1 else ""
    rule = f"{several}l1_m x l1_n accumulators must fit in L0C"
    return Constraint("fits_l0c", rule, ("l1_m", "l1_n"), holds)


def _at_most(_: Target, part: Ints, whole: Ints) -> Bools:
    return part <= whole


def _divides(_: Target, part: Ints, whole: Ints) -> Bools:
    divides: Bools = whole % part.clip(min=1) == 0
    return divides


def _positive(_: Target, value: Ints) -> Bools:
    return value > 0


def _zero_or_one(_: Target, value: Ints) -> Bools:
    return value <= 1


@functools.cache
def cube_constraints(
    *, l1_stages: int = 2, l0a_stages: int = 2, l0b_stages: int = 2, l0c_stages: int = 1
) -> tuple[Constraint, ...]:
    """Return the rules of a kernel with so many stages in each buffer."""
    return (
        *(whole_fractals(axis) for axis in ("l1_m", "l1_n", "l1_k", "l0_k")),
        fits_l0c(l0c_stages),
        fits_l1(l1_stages),
        same_in_l0("m"),
        same_in_l0("n"),
        Constraint("l0_k_within_l1_k", "l0_k must not exceed l1_k", ("l0_k", "l1_k"), _at_most),
        fits_l0a(l0a_stages),
        fits_l0b(l0b_stages),
        Constraint(
            "swizzle_offset", "swizzle_offset must be at least 1", ("swizzle_offset",), _positive
        ),
        Constraint(
            "swizzle_direction",
            "swizzle_direction must be 0 or 1",
            ("swizzle_direction",),
            _zero_or_one,
        ),
    )


# The ranges reach past what any chip allows, so the constraints set the limits.
WIDE = tile_space(
    m=span(16, 2048),
    n=span(16, 2048),
    k=span(16, 8192),
    l0_k=span(16, 2048),
    swizzle_offsets=(3, 1),
    swizzle_directions=(0, 1),
    pruning=(Constraint("l0_k_divides_l1_k", "l0_k must divide l1_k", ("l0_k", "l1_k"), _divides),),
)
