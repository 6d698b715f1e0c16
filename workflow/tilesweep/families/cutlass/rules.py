"""Decorators that declare rules, and the rules for any threadblock of CUTLASS 2.x."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import TypeAlias

from tilesweep.core.problem import DType, Kind, Layout, Op
from tilesweep.families.family import Bools, Constraint, Footprint, Ints, Target
from tilesweep.hardware.gpu import REGISTERS_PER_SM, REGISTERS_PER_THREAD, THREADS_PER_WARP, Gpu

Tile: TypeAlias = Mapping[str, Ints]
FootprintOf: TypeAlias = Callable[[Tile, Kind], Footprint]

VECTOR_BYTES = 16
"""A thread's widest access."""
ASYNC_COPY_BYTES = 4
"""The narrowest `cp.async`."""
SUM_BYTES = 4
MAX_ACCESSES = 64
"""An iterator over global memory has this many predicates for each thread."""
SHAPES = ("tile_m", "tile_n", "tile_k", "warp_m", "warp_n", "warp_k")

# CUTLASS's kernels declare no bound on their threads, so ptxas may give each all 255 registers.
_MAX_WARPS = REGISTERS_PER_SM // (REGISTERS_PER_THREAD * THREADS_PER_WARP)
# The estimate may be this far too high, for a kernel that doesn't spill.
_REGISTER_SLACK = 25

_Holds: TypeAlias = Callable[..., Bools]


def rule(text: str, *, skip: int = 1) -> Callable[[_Holds], Constraint]:
    """Return a decorator that turns a function into a constraint of the same name.

    Its parameters, after the first `skip`, name the axes.
    """

    def declare(holds: _Holds) -> Constraint:
        axes = tuple(inspect.signature(holds).parameters)[skip:]
        return Constraint(holds.__name__, text, axes, holds)

    return declare


def tile_rule(
    text: str, *axes: str
) -> Callable[[Callable[[Target[Gpu], Tile], Bools]], Constraint]:
    """Return a decorator like `rule`'s, for a function that takes many axes as one mapping."""

    def declare(holds: Callable[[Target[Gpu], Tile], Bools]) -> Constraint:
        def on_columns(target: Target[Gpu], *columns: Ints) -> Bools:
            return holds(target, dict(zip(axes, columns, strict=True)))

        return Constraint(holds.__name__, text, axes, on_columns)

    return declare


def only_for(dtypes: Iterable[DType], rules: Iterable[Constraint]) -> tuple[Constraint, ...]:
    chosen = set(dtypes)

    def narrowed(constraint: Constraint) -> Constraint:
        def holds(target: Target[Gpu], *columns: Ints) -> Bools:
            return constraint.holds(target, *columns) if target.dtype in chosen else columns[0] >= 0

        return replace(constraint, holds=holds)

    return tuple(map(narrowed, rules))


def one_of(axis: str, *values: int) -> Constraint:
    def holds(_: Target[Gpu], column: Ints) -> Bools:
        return is_in(column, values)

    choices = " or ".join(filter(None, [", ".join(map(str, values[:-1])), str(values[-1])]))
    return Constraint(f"{axis}_supported", f"{axis} must be {choices}", (axis,), holds)


def is_in(column: Ints, values: Iterable[int]) -> Bools:
    found = column < 0
    for value in values:
        found = found | (column == value)
    return found


def per(whole: Ints, part: Ints) -> Ints:
    """Divide, taking a part of 0 as 1: rules see a user's tile before others have refused it."""
    times: Ints = whole // part.clip(min=1)
    return times


def warps_along(tile: Tile, dimension: str) -> Ints:
    return per(tile[f"tile_{dimension}"], tile[f"warp_{dimension}"])


def threads(tile: Tile) -> Ints:
    warps = warps_along(tile, "m") * warps_along(tile, "n") * warps_along(tile, "k")
    return warps * THREADS_PER_WARP


def _warp_within_tile(dimension: str) -> Constraint:
    def holds(_: Target[Gpu], whole: Ints, part: Ints) -> Bools:
        divides: Bools = per(whole, part) * part == whole
        return divides

    whole, part = f"tile_{dimension}", f"warp_{dimension}"
    return Constraint(
        f"{part}_divides_{whole}", f"{part} must divide {whole}", (whole, part), holds
    )


@tile_rule(f"a block may have at most {_MAX_WARPS} warps", *SHAPES)
def can_launch(_: Target[Gpu], tile: Tile) -> Bools:
    return threads(tile) <= _MAX_WARPS * THREADS_PER_WARP


@tile_rule("a block must have at least 2 warps", *SHAPES)
def several_warps(_: Target[Gpu], tile: Tile) -> Bools:
    return threads(tile) > THREADS_PER_WARP


@rule("warp_k must equal tile_k")
def warps_share_no_k(_: Target[Gpu], tile_k: Ints, warp_k: Ints) -> Bools:
    same: Bools = warp_k == tile_k
    return same


@rule("stages must be 2 on sm75, and at least 2 on later GPUs")
def stages_exist(target: Target[Gpu], stages: Ints) -> Bools:
    return (stages >= 2) & ((stages <= 2) | (target.chip.capability >= 80))


@rule("split_k must be at least 1")
def some_slice(_: Target[Gpu], split_k: Ints) -> Bools:
    return split_k >= 1


@rule("split_k must be 1 for a 16-bit output, which would round each slice's sum")
def exact_partial_sums(target: Target[Gpu], split_k: Ints) -> Bools:
    return (split_k <= 1) | (target.out_dtype.bytes == SUM_BYTES)


@rule("swizzle must be 1 where split_k is not, since there are few tiles to order")
def split_unswizzled(_: Target[Gpu], swizzle: Ints, split_k: Ints) -> Bools:
    return (swizzle <= 1) | (split_k <= 1)


BLOCK_RULES = (
    one_of("tile_m", 16, 32, 64, 128, 256, 512),
    one_of("tile_n", 32, 64, 128, 256, 512),
    *map(_warp_within_tile, "mnk"),
    can_launch,
    stages_exist,
    one_of("swizzle", 1, 2, 4, 8),
)


def fits_shared_memory(footprint: FootprintOf, op: Op, axes: Iterable[str]) -> Constraint:
    @tile_rule("the stages of A and B, and the epilogue's rows, must fit in shared memory", *axes)
    def fits_shared_memory(target: Target[Gpu], tile: Tile) -> Bools:
        needed = footprint(tile, _largest_kind(op, target)).shared_bytes
        return needed <= target.chip.shared_bytes_per_block

    return fits_shared_memory


def fits_registers(footprint: FootprintOf, op: Op, axes: Iterable[str]) -> Constraint:
    @tile_rule("a thread's sums and fragments must about fit in its registers", *axes)
    def fits_registers(target: Target[Gpu], tile: Tile) -> Bools:
        needed = footprint(tile, _largest_kind(op, target)).registers
        return needed <= REGISTERS_PER_THREAD + _REGISTER_SLACK

    return fits_registers


def _largest_kind(op: Op, target: Target[Gpu]) -> Kind:
    """Return the kind that needs the most room, which is `rc`: CUDA cores pad both operands.

    So a tile is legal in all layouts or in none.
    """
    return Kind(op, target.dtype, target.out_dtype, Layout.RC)
