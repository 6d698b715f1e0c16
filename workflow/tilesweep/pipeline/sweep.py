"""The records that stages pass to each other."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from tilesweep.core.kernel import Kernel
from tilesweep.core.problem import Kind, Problem
from tilesweep.families.registry import Families, all_families
from tilesweep.hardware.chip import Chip
from tilesweep.measure.cards import Npu
from tilesweep.measure.second_look import Look
from tilesweep.measure.session import Rig
from tilesweep.toolchain.batches import Build
from tilesweep.toolchain.compiler import Compiler
from tilesweep.toolchain.emulator import Runtime
from tilesweep.toolchain.toolchain import Toolchain


@dataclass(frozen=True)
class Variant:
    """A family, for one kind of problem."""

    family: str
    kind: Kind


@dataclass(frozen=True)
class Selection:
    """Which kernels the settings ask for."""

    folders: list[Path]
    """Of the user's own families."""
    variants: list[Variant]
    space: Literal["wide", "mstuner"] | dict[str, list[int]]
    kernels: str | None

    @property
    def families(self) -> Families:
        known = all_families(*self.folders)
        return {variant.family: known[variant.family] for variant in self.variants}

    def serving(self, problem: Problem) -> list[Variant]:
        families = self.families
        return [
            variant
            for variant in self.variants
            if variant.kind == problem.kind and families[variant.family].why_not(problem) is None
        ]


@dataclass(frozen=True)
class Sweep:
    """The settings, resolved against families, chips and this machine."""

    name: str
    fingerprint: str
    """Changes with anything that could change the results."""
    invocation: str
    """Differs each time the workflow starts."""
    config: dict[str, Any]
    """The settings with their defaults filled in, and no path of this machine."""
    chip: Chip
    device: Literal["npu", "emulator", "none"]
    npu: Npu | None
    problems: list[Problem]
    counts: list[int]
    """How often each problem was listed."""
    selection: Selection
    """Only variants that have a legal tile and a problem."""
    notes: list[str]
    kernel_count: int
    search: Literal["guided", "exhaustive"]
    budget: int
    seed: int
    timeout_s: float | None
    cache_dir: Path
    host_compiler: Compiler | None
    """None if no family can be built."""
    toolchains: dict[str, Toolchain]
    """For each family that can be built."""
    obstacles: dict[str, str]
    """Why each of the others can't."""


@dataclass(frozen=True)
class Probe:
    device: Runtime | Rig | None
    """The emulator or the cards. None if no family can be built."""
    environment: dict[str, Any]
    """For the manifest."""


@dataclass(frozen=True)
class Trial:
    """One kernel on one problem."""

    problem: int
    """An index into the sweep's problems."""
    kernel: str
    predicted_us: float
    reference: bool = False
    """A default tile from outside the space or the budget. It gives the baseline, and no row."""


@dataclass(frozen=True)
class Shard:
    kernels: list[Kernel]
    trials: list[Trial]


@dataclass(frozen=True)
class ShardSize:
    kernels: int
    trials: int
    memory_mb: int
    """What profiling it needs."""


@dataclass(frozen=True)
class Plan:
    """One round."""

    shards: list[ShardSize]
    last: bool


@dataclass(frozen=True)
class Built:
    invocation: str
    builds: dict[str, Build]
    """By kernel name. Kernels of families that can't be built are absent."""


@dataclass(frozen=True)
class SecondLooks:
    looks: dict[int, dict[str, Look]]
    """By problem, then by the name of a kernel or of the vendor's operator."""
