"""The records that stages pass to each other."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from tilesweep.backends.ascend.toolchain.emulator import Runtime
from tilesweep.backends.base import AnyRack, Device
from tilesweep.core.errors import UserError
from tilesweep.core.kernel import Kernel
from tilesweep.core.measurement import Measurement
from tilesweep.core.problem import Kind, Problem
from tilesweep.core.status import Timer
from tilesweep.families.family import Constraint, Family, Space
from tilesweep.families.registry import Families, all_families
from tilesweep.hardware.chip import Chip
from tilesweep.hardware.processor import Processor
from tilesweep.measure.cards.health import CanaryKernel
from tilesweep.measure.cards.second_look import Retiming
from tilesweep.measure.clocks import Clocks
from tilesweep.store.manifest import PartPlace, WorkloadOrigin
from tilesweep.sweep.placement import Placement
from tilesweep.toolchain.batches import Build
from tilesweep.toolchain.compiler import Compiler
from tilesweep.toolchain.toolchain import Toolchain
from tilesweep.toolchain.worker_libraries import WorkerLibraries
from tilesweep.workloads.workload import Usage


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

    def space_of(self, family: Family) -> Space:
        if self.space == "mstuner":
            assert family.mstuner
            return family.mstuner.space
        if self.space == "wide":
            return family.wide
        given, wide = self.space, family.wide

        def unless_listed(rules: tuple[Constraint, ...]) -> tuple[Constraint, ...]:
            """A user who lists the values of all of a pruning rule's axes means those values."""
            return tuple(rule for rule in rules if not given.keys() >= set(rule.axes))

        axes = {axis: given.get(axis, each) for axis, each in wide.axes.items()}
        return Space(axes, unless_listed(wide.pruning), unless_listed(wide.problem_pruning))

    def serving(self, problem: Problem) -> list[Variant]:
        families = self.families
        return [
            variant
            for variant in self.variants
            if variant.kind == problem.kind and families[variant.family].why_not(problem) is None
        ]


@dataclass(frozen=True)
class Recheck:
    """An earlier sweep's winner."""

    problem: int
    kernel: Kernel


@dataclass(frozen=True)
class ProblemBudget:
    """How hard the guided search works on one problem."""

    budget: int
    patience: float = 1.0
    """How many times as many kernels as usual it tries before it may stop early."""


@dataclass(frozen=True)
class Sweep:
    """The settings, resolved against families, chips and this machine."""

    name: str
    fingerprint: str
    """Changes with anything that could change the results."""
    invocation: str
    """Differs each time the workflow starts."""
    started_ns: int
    config: dict[str, Any]
    """The settings with their defaults filled in, and no path of this machine."""
    chip: Processor
    device: Device
    rack: AnyRack | None
    problems: list[Problem]
    usages: list[Usage]
    efforts: list[ProblemBudget]
    workload: WorkloadOrigin | None
    """What the manifest says about the user's file."""
    selection: Selection
    """Only variants that have a legal tile and a problem."""
    notes: list[str]
    left_out: dict[str, str]
    """Why each of the families that were asked for, and are not in `selection`, has no kernel."""
    kernel_count: int
    search: Literal["guided", "exhaustive"]
    budget: int
    min_gain: float
    prior: Literal["model", "none"]
    seed: int
    timeout_s: float | None
    sampled: list[bool]
    """For each problem, whether only its finalists are checked in full."""
    cache_dir: Path
    host_compiler: Compiler | None
    """None if no family can be built."""
    toolchains: dict[str, Toolchain]
    """For each family that can be built."""
    obstacles: dict[str, str]
    """Why each of the others can't."""
    placement: Placement
    max_age_s: float | None
    has_time_limit: bool
    rechecks: list[Recheck]
    share: PartPlace | None

    @property
    def has_finals(self) -> bool:
        return self.device != "none"

    @property
    def emulated_chip(self) -> Chip:
        if not isinstance(self.chip, Chip):
            raise UserError(f"The emulator has Ascend's chips only, and no {self.chip.arch}.")
        return self.chip

    def vendor_kernel(self, problem: int) -> str | None:
        """On cards, the name of the vendor's GEMM for a problem, if it has one."""
        return self.rack.vendor_kernel(self.problems[problem]) if self.rack else None

    def baselines(self) -> dict[tuple[int, str], Kernel]:
        """By problem and family: the default tile, or the heuristic's choice."""
        # Imported late, since it brings Arrow.
        from tilesweep.families.candidates import baseline_kernel

        found: dict[tuple[int, str], Kernel] = {}
        known: dict[object, Kernel] = {}
        for index, problem in enumerate(self.problems):
            for variant in self.selection.serving(problem):
                family = self.family(variant.family)
                key = variant, problem if family.heuristic else None
                if key not in known:
                    known[key] = baseline_kernel(family, problem, self.chip)
                found[index, family.name] = known[key]
        return found

    def family(self, name: str) -> Family:
        return all_families(*self.selection.folders)[name]


@dataclass(frozen=True)
class CardSetup:
    runtime: WorkerLibraries
    timer: Timer
    clocks: Clocks | None = None


@dataclass(frozen=True)
class Probe:
    device: Runtime | CardSetup | None
    """The emulator or the cards. None if no family can be built."""
    environment: dict[str, Any]
    """For the manifest."""
    canary: CanaryKernel | None

    @property
    def libraries(self) -> list[str]:
        """Those in the cache that workers need, besides the kernels of a shard."""
        wanted = [self.canary.library if self.canary else None]
        if isinstance(self.device, CardSetup):
            wanted += self.device.runtime.libraries
        elif self.device:
            wanted += [self.device.acl, self.device.device]
        return list(filter(None, wanted))


@dataclass(frozen=True)
class Trial:
    """One kernel on one problem."""

    problem: int
    """An index into the sweep's problems."""
    kernel: str
    predicted_us: float
    reference: bool = False
    """A default tile from outside the space or the budget. It gives the baseline, and no row."""
    fresh: bool = False
    """No time from before this sweep will do."""


@dataclass(frozen=True)
class Kernels:
    kernels: list[Kernel]


@dataclass(frozen=True)
class Trials:
    trials: list[Trial]


@dataclass(frozen=True)
class KernelShard:
    kernels: int
    seconds: float
    memory_mb: int


@dataclass(frozen=True)
class TrialShard:
    trials: int
    seconds: float
    memory_mb: int
    """For each card."""
    needs: list[int]
    """The shards that compile its kernels."""


@dataclass(frozen=True)
class Plan:
    """One round."""

    kernels: list[KernelShard]
    shards: list[TrialShard]
    last: bool


@dataclass(frozen=True)
class Built:
    invocation: str
    builds: dict[str, Build]
    """By kernel name."""
    obstacles: dict[str, str]
    """Why each of the shard's other kernels can't be built."""


@dataclass(frozen=True)
class Finalists:
    """The kernels of one problem that run again. Each is by its name."""

    contenders: dict[str, Build]
    """The fastest, and on cards its near-ties."""
    vendor: dict[str, Build]
    """On cards, the vendor's operator if it has one."""
    exported: dict[str, Build]
    """What an export may take."""
    runners_up: dict[str, Build]
    """The next fastest, in order, which are checked until one passes if no contender does."""


@dataclass(frozen=True)
class FinalistsShard:
    by_problem: dict[int, Finalists]


@dataclass(frozen=True)
class Shortlist:
    shards: list[TrialShard]
    """Their `trials` count problems."""


@dataclass(frozen=True)
class Finals:
    """By problem, then by the name of a kernel or of the vendor's operator."""

    checks: dict[int, dict[str, Measurement]]
    looks: dict[int, dict[str, Retiming]]
