"""What a family declares."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from tilesweep.core.problem import DType, Layout, Op, Problem
from tilesweep.hardware.chip import Chip

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

# Quoted, so that the jobs that only emit or compile don't pay for importing numpy.
Ints: TypeAlias = "NDArray[np.int64]"
Bools: TypeAlias = "NDArray[np.bool_]"


@dataclass(frozen=True)
class Target:
    """What a tile has to suit."""

    chip: Chip
    dtype: DType


@dataclass(frozen=True)
class Constraint:
    name: str
    rule: str
    """The rule in words, for the user whose tile breaks it."""
    axes: tuple[str, ...]
    holds: Callable[..., Bools]
    """Takes the target, then an array for each of `axes`."""


@dataclass(frozen=True)
class Space:
    axes: Mapping[str, Sequence[int]]
    pruning: tuple[Constraint, ...] = ()
    """Rules that leave legal tiles out of this space."""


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
    arch_macro: str
    emulator_flags: tuple[str, ...]
    needs_clang: bool


@dataclass(frozen=True)
class Family:
    name: str
    op: Op
    archs: tuple[str, ...]
    dtypes: tuple[DType, ...]
    layouts: tuple[Layout, ...]
    constraints: tuple[Constraint, ...]
    wide: Space
    default_tile: Mapping[str, int]
    kernel_prefix: str
    template: Path | None
    """None for a family that can be enumerated and predicted, but not built."""
    batched: bool = False
    library: Library | None = None
    mstuner: MstunerSpace | None = None

    def accepts(self, problem: Problem) -> bool:
        return problem.op is self.op and (self.batched or problem.shape.batch == 1)
