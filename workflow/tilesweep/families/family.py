"""What a family declares."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeAlias

from typing_extensions import TypeVar

from tilesweep.core.errors import UserError, and_joined, blaming
from tilesweep.core.problem import DType, Kind, Layout, Op, Problem, Scales
from tilesweep.hardware.chip import Chip
from tilesweep.hardware.processor import Processor

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

# Quoted, so that the jobs that only emit or compile don't pay for importing numpy.
Ints: TypeAlias = "NDArray[np.int64]"
Bools: TypeAlias = "NDArray[np.bool_]"

ChipT = TypeVar("ChipT", bound=Processor, default=Chip, covariant=True)


@dataclass(frozen=True)
class Target(Generic[ChipT]):
    """What a tile has to suit."""

    chip: ChipT
    dtype: DType
    out_dtype: DType


@dataclass(frozen=True)
class Constraint:
    name: str
    rule: str
    """The rule in words, for the user whose tile breaks it."""
    axes: tuple[str, ...]
    holds: Callable[..., Bools]
    """Takes the target, then an array for each of `axes`."""


@dataclass(frozen=True)
class Struct:
    """What a host fills in for a kernel with run-time axes. Its fields have 32 bits each."""

    name: str
    """The name of its C++ type."""
    header: str
    """Where an operator gets that type from."""
    fields: tuple[str, ...]
    """The members' C++ names, in their order."""
    fill: Callable[[Mapping[str, int], Problem, Any], Sequence[int]]
    """Takes a tile, a problem and the chip, and returns a value for each of `fields`."""


@dataclass(frozen=True)
class Space:
    axes: Mapping[str, Sequence[int]]
    pruning: tuple[Constraint, ...] = ()
    """Rules that leave legal tiles out of this space."""
    problem_pruning: tuple[Constraint, ...] = ()
    """Rules that leave tiles out for one problem. Their functions take the chip and the problem."""


@dataclass(frozen=True)
class MstunerSpace:
    """The kernels that msTuner builds for a family."""

    dtype: DType
    layout: Layout
    space: Space


@dataclass(frozen=True)
class Library:
    """A header library that the user supplies."""

    name: str
    setting: str
    variable: str
    landmark: str
    """A header that every checkout has, under `include/`."""
    arch_macro: str = ""
    emulator_flags: tuple[str, ...] = ()
    needs_clang: bool = False
    package: str | None = None
    """Where a wheel has the headers too: a Python package, then the folders under it."""
    axes: tuple[str, ...] = ()
    """The axes that its families share, in the order of the tables' columns."""


@dataclass(frozen=True)
class BuildCost:
    """What a batch of a family's kernels asks of the compiler."""

    kernel_s: float
    headers_s: float
    batch: int
    """The most kernels in a translation unit."""
    memory_mb: int
    """What the compiler needs for a full batch."""


@dataclass(frozen=True)
class Footprint:
    """What one threadblock holds of an SM, worked out before compiling."""

    threads: Ints
    shared_bytes: Ints
    registers: Ints
    """An estimate for each thread, which may be above what a thread can have."""


class Schedule(StrEnum):
    """How a kernel shares its work between cores, for the cost model."""

    TILES = "tiles"
    """Each core takes whole tiles."""
    SPLIT_K = "split_k"
    """When there are fewer tiles than cores, several cores share each tile's K."""
    STREAM_K = "stream_k"
    """All cores share the K steps of the last, partial wave of tiles."""
    FULL_SPLIT_K = "full_split_k"
    """Each tile's K is cut into as many parts as there are cores for it, or in two if there are
    none to spare. Any epilogue runs after the parts are added up."""
    A_IN_L1 = "a_in_l1"
    """Each core takes a run of tiles along a row, and keeps all of that row's A in L1."""
    SINGLE_CORE_SPLIT_K = "single_core_split_k"
    """Each core takes a run of tiles, and adds one step of K to all of them before the next. One
    operand stays in L1 along a band of the swizzle, and an L1 tile may hold several L0 tiles."""


@dataclass(frozen=True)
class Family:
    """docs/families.md describes each field."""

    name: str
    op: Op
    archs: tuple[str, ...]
    dtypes: tuple[DType, ...]
    layouts: tuple[Layout, ...]
    constraints: tuple[Constraint, ...]
    wide: Space
    default_tile: Mapping[str, int]
    """The baseline, for the first of `dtypes`."""
    template: Path
    kernel_prefix: str | None = None
    batched: bool = False
    mixed: bool = False
    """It uses the two vector cores beside each cube core."""
    schedule: Schedule = Schedule.TILES
    refusal: Callable[[Problem], str | None] = lambda _: None
    caution: Callable[[Problem], str | None] = lambda _: None
    """Tells the user of a known fault that a problem will meet."""
    library: Library | None = None
    header: str | None = None
    """The library's header for this kernel, which older versions may lack."""
    mstuner: MstunerSpace | None = None
    unit_flag: bool = False
    """A tile's store overlaps the Mmads on either side of it."""
    shuffles_k: bool = False
    """Each core starts a tile at a different step of K."""
    stack_bytes: int = 0
    """Large tables that each core's scalar unit fills in before the first tile."""
    pads: tuple[str, ...] = ()
    """Which of "a" and "b" the vector cores first rewrite in the NZ format."""
    more_kinds: tuple[Kind, ...] = ()
    """The kinds that it has beside those of `op`, `dtypes` and `layouts`."""
    runtime_axes: tuple[str, ...] = ()
    """Kernels that differ only in these share a source, and get them as arguments."""
    struct: Struct | None = None
    """A run-time tiling, whose fields are the arguments in place of `runtime_axes`."""
    heuristic: Callable[[Problem, Any], dict[str, int]] | None = None
    """The baseline for each problem, in place of `default_tile`."""
    problem_constraints: tuple[Constraint, ...] = ()
    """Rules for each problem. Their functions take the chip and the problem, and no target."""
    as_tile: Callable[[Mapping[str, Ints], Problem], dict[str, Ints]] | None = None
    """Translates its own axes into those that the cost model reads."""
    naming: Callable[[Kind], str] | None = None
    """Gives the form of its kernels' names, with each axis in braces."""
    brief: str | None = None
    """The short form of a kernel in a table, with each axis in braces."""
    legend: str | None = None
    """A sentence on how to read `brief`."""
    footprint: Callable[[Mapping[str, Ints], Kind], Footprint] | None = None
    build_cost: BuildCost | None = None
    """What compiling costs, if that is not what is usual for the device's compiler."""
    lacks: tuple[tuple[str, DType], ...] = ()
    """Pairs of one of its archs and a dtype that it doesn't have there."""
    source_refuses: bool = False
    """Its source's refusal has all of its rules for shapes, so an export can ask that alone."""
    baseline_legend: Callable[[Problem], str | None] | None = None
    """Gives a sentence on whose baseline it has for a problem, where there is one to say."""
    modelled: bool = True
    """The cost model can predict its kernels."""
    scales: tuple[Scales, ...] = ()
    """The types of scales that it has. With none, it has the op's usual ones."""
    optional_bias: bool = False
    """It has each of its kinds with a bias too."""
    reads_group_list: bool = False
    """It takes the groups' sizes from the operand `group_list`. Those in `shape` are then 0."""
    options: Mapping[str, int] = field(default_factory=dict)
    """Some of its axes, each with its usual value. A name spells only the other values, and a
    `space` that doesn't list such an axis has only the usual one."""
    twin: Callable[[Problem], str | None] = lambda _: None
    """Names a family with the same kernels on this problem. A guided search tries only that one."""
    loads_whole_slices: bool = False
    """On A2, one instruction loads a slice into L0, and not one for each row of fractals."""

    @property
    def prefix(self) -> str:
        return self.kernel_prefix or self.name

    @property
    def ops(self) -> list[Op]:
        return list(dict.fromkeys([self.op, *(kind.op for kind in self.more_kinds)]))

    @property
    def kinds(self) -> list[Kind]:
        return [
            Kind(self.op, dtype, out_dtype, layout, scales, bias)
            for bias in ((False, True) if self.optional_bias else (False,))
            for scales in self.scales or (self.op.usual_scales,)
            for dtype in self.dtypes
            for out_dtype in self.op.outputs(dtype)
            for layout in self.layouts
        ] + list(self.more_kinds)

    @property
    def where(self) -> str:
        """Return its archs for a message, such as `arch=sm80 or sm86`."""
        return "arch=" + and_joined(self.archs, "or")

    def kinds_on(self, arch: str) -> list[Kind]:
        own = self.kinds if arch in self.archs else []
        return [kind for kind in own if (arch, kind.dtype) not in self.lacks]

    def arguments(
        self, tile: Mapping[str, int], problem: Problem, chip: Processor
    ) -> tuple[int, ...]:
        """Return what a launch gets after its shape."""
        if self.struct:
            return tuple(map(int, self.struct.fill(tile, problem, chip)))
        return tuple(tile[axis] for axis in self.runtime_axes)

    def default_for(self, kind: Kind) -> dict[str, int]:
        """Return the default tile, with K scaled so that it has as many bytes in any dtype."""
        tile = {axis: self.default_tile[axis] for axis in self.wide.axes}
        depths = {k: tile[k] * self.dtypes[0].bits for k in ("l1_k", "l0_k") if k in tile}
        return tile | {k: size // kind.dtype.bits for k, size in depths.items()}

    def baseline_for(self, problem: Problem, chip: Processor) -> dict[str, int]:
        if not self.heuristic:
            return self.default_for(problem.kind)
        with self.blamed("heuristic"):
            chosen = self.heuristic(problem, chip)
            return {axis: int(chosen[axis]) for axis in self.wide.axes}

    def blamed(self, function: str) -> contextlib.AbstractContextManager[None]:
        """Turn an exception in one of its functions, which may be a user's, into a message."""
        return blaming(f"The {function} of {self.name}")

    def uses_vector_cores(self, op: Op) -> bool:
        return self.mixed or op.spec.vector_passes > 0

    def why_not(self, problem: Problem) -> str | None:
        """Say why no kernel of this family can run a problem of one of its kinds."""
        if problem.shape.batch > 1 and not self.batched:
            return "it takes no batch"
        if problem.groups and not self.reads_group_list and _has_spare_rows(problem):
            return "it takes the groups' sizes on the host, so they must add up to M"
        with self.blamed("refusal function"):
            reason = self.refusal(problem)
        if not isinstance(reason, str | None):
            raise UserError(f"The refusal function of {self.name} must return a reason, or None.")
        return problem.refusal if reason is None else reason


def _has_spare_rows(problem: Problem) -> bool:
    return problem.kind.op.grouped_axis == "m" and sum(problem.groups) < problem.shape.m
