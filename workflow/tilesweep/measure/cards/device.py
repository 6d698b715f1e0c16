"""What a sweep's kernels run on: cards, the emulator, or nothing.

Stages read a device's properties, and never ask which one it is.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from tilesweep.core.measurement import Measurement
from tilesweep.core.problem import Problem
from tilesweep.core.settings import Settings
from tilesweep.core.status import L2Cache, Source, Timer
from tilesweep.hardware.processor import Processor
from tilesweep.measure.cards.card import Card, CardStatus
from tilesweep.measure.clocks import Clocks
from tilesweep.store.cache import Cache
from tilesweep.toolchain.batches import Build
from tilesweep.toolchain.compiler import Compiler
from tilesweep.toolchain.toolchain import Toolchain
from tilesweep.toolchain.worker_libraries import WorkerLibraries

SLOW = 0.05
"""A card is slow, or has drifted, when the canary kernel takes this share longer."""


@dataclass(frozen=True, kw_only=True)
class Device:
    """The base of all devices. Its defaults are those of one that needs no driver."""

    name: str
    """As the `device` key and column have it."""
    source: Source = Source.EMULATED
    l2_cache: L2Cache = L2Cache.COLD
    cards: list[Card] = field(default_factory=list)
    """Those that a job leases. With none, it starts a worker without a lease."""
    skipped: dict[int, str] = field(default_factory=dict)
    """Why some of `cards` could not be used at the start. They are used once they can be."""

    runs_kernels: ClassVar[bool] = True
    has_noise: ClassVar[bool] = False
    """Whether two timings of one kernel differ, so that close calls need a second look."""
    tolerance: ClassVar[float] = SLOW
    warm_up_s: ClassVar[float] = 0
    """What a measurement may spend on top of its time limit."""
    sustained_s: ClassVar[float] = 0
    """What each pass of a second look adds to that."""
    worker_module: ClassVar[str] = "tilesweep.measure.worker.server"

    @property
    def free(self) -> list[int]:
        return [card.id for card in self.cards if card.id not in self.skipped]

    @property
    def watched(self) -> bool:
        """Whether a driver can say who else is on a card."""
        return False

    @property
    def gives_cacheable_times(self) -> bool:
        return True

    @property
    def identity(self) -> object:
        """The facts about the device that must not change for a sweep to resume."""
        return None

    @property
    def method(self) -> dict[str, Any]:
        """What its times depend on, besides the worker's libraries and the timer."""
        return {}

    def describe(self, *, on_cluster: bool) -> str:
        raise NotImplementedError

    def trial_seconds(self, problem: Problem, *, sampled: bool) -> float:
        """Estimate the time to verify and time one kernel."""
        raise NotImplementedError

    def chip_key(self, chip: Processor) -> dict[str, object]:
        """Return what stands for the chip in the keys of its measurements."""
        raise NotImplementedError

    def worker_environment(self, timer: Timer, chip: Processor) -> dict[str, str]:
        raise NotImplementedError

    def worker_arguments(self, start: "WorkerStart") -> dict[str, Any]:
        """Return the arguments of the worker's `open`."""
        raise NotImplementedError

    def program_helpers(
        self, context: "DeviceContext", host: Compiler, kernels: Toolchain | None, cache: Cache
    ) -> dict[str, str]:
        """Build what `program_command` needs besides the worker's libraries. Return the digests."""
        return {}

    def program_command(self, start: "ProgramStart") -> tuple[list[str], dict[str, str]]:
        """Return the command and the environment that run a user's whole program here."""
        raise NotImplementedError

    def launches_of(self, start: "ProgramStart") -> "Launches":
        """Return what that run launched, however it ended."""
        raise NotImplementedError

    def look(self, card: Card) -> CardStatus:
        """Ask the driver how a card is, and who is on it. Only if it is `watched`."""
        raise NotImplementedError

    def vendor_kernel(self, problem: Problem) -> str | None:
        """Return the name of the vendor's GEMM in its library, if it has one for the problem."""
        return None

    def why_no_vendor_kernel(self, problem: Problem) -> str | None:
        """Say why the vendor has none for the problem, where a user might expect one."""
        return None

    def why_no_vendor_gemm(self, build: Build) -> str:
        return build.error

    def in_job(self, settings: Settings) -> Self:
        """Return the device that this cluster job was given. Raises UserError if it differs."""
        return self

    def check_toolkit(self) -> None:
        """Raise UserError if this node would build kernels with another toolkit."""


@dataclass(frozen=True, kw_only=True)
class NoDevice(Device):
    """The device for `device=none`: kernels are at most compiled and linked."""

    name: Literal["none"] = "none"

    runs_kernels: ClassVar[bool] = False

    def describe(self, *, on_cluster: bool) -> str:
        return "no device, on the cluster" if on_cluster else "no device"

    def trial_seconds(self, problem: Problem, *, sampled: bool) -> float:
        return 1e-4


@dataclass(frozen=True)
class DeviceContext:
    """A device, the libraries that its workers load, and the one timer that a whole sweep uses."""

    device: Device
    runtime: WorkerLibraries
    timer: Timer = Timer.EVENTS
    remarks: dict[str, str | None] = field(default_factory=dict)
    """For the manifest's `environment`."""
    clocks: Clocks | None = None
    """Those of the card that the sweep began with, where they can be set."""


@dataclass(frozen=True)
class WorkerStart:
    """All that a worker is started with."""

    context: DeviceContext
    card: Card | None
    cache: Cache
    chip: Processor
    timeout_s: float | None

    def path_of(self, library: str | None) -> str | None:
        return library and str(self.cache.library_path(library))


@dataclass(frozen=True)
class ProgramStart:
    """All that one run of a user's whole program is started with."""

    worker: WorkerStart
    executable: Path
    """In the cache, where it has no execute bit."""
    helpers: Mapping[str, Path]
    scratch: Path
    """An empty folder for the device's own files."""
    fill: int
    """The byte that newly allocated memory holds."""


@dataclass(frozen=True)
class Launches:
    """What a device saw of one run of a program."""

    times_us: list[float]
    fault: Measurement | None = None
    timer_fault: Measurement | None = None
    """Why the times are not to be used. A wrong result may be the cause."""
    nans: int = 0
    """How many the program copied to the host, where the device can tell."""


def link_libraries(runtime: WorkerLibraries | None, cache: Cache) -> list[Path]:
    """Return the libraries from the cache that kernels link to."""
    return [cache.library_path(runtime.linked)] if runtime and runtime.linked else []
