"""What differs between Ascend's chips and NVIDIA's, so that no stage has to ask."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, Protocol

from tilesweep.backends.ascend.cards.npus import Npus
from tilesweep.backends.ascend.toolchain.emulator import Runtime
from tilesweep.backends.nvidia.cards.gpus import Gpus
from tilesweep.core.settings import Settings
from tilesweep.families.family import Family
from tilesweep.hardware.constants import Calibration
from tilesweep.hardware.gpu import gpu_arch
from tilesweep.hardware.processor import Processor
from tilesweep.measure.cards.availability import Api
from tilesweep.measure.cards.card_set import Toolkit
from tilesweep.measure.cards.context import DeviceContext
from tilesweep.store.cache import Cache
from tilesweep.toolchain.compiler import Compiler
from tilesweep.toolchain.toolchain import Toolchain

Device = Literal["npu", "gpu", "emulator", "none"]
AnyRack = Npus | Gpus
"""For a record that is saved, since loading it has to tell which it is."""


@dataclass(frozen=True)
class Choice:
    """What a sweep runs on."""

    device: Device
    chip: Processor
    rack: AnyRack | None = None
    calibration: Calibration | None = None
    notes: tuple[str, ...] = ()
    must_build: bool = False
    """Whether it is an error that no family builds, even if the user named none."""


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "note", "FAIL"]
    subject: str
    text: str


class Backend(Protocol):
    api: Api
    without_a_card: str
    """The `device` that needs none."""
    more_mb: int
    """What a cluster's job asks for with each card, above the usual."""

    def choose_device(self, settings: Settings, *, in_job: bool) -> Choice:
        """`in_job` says that this is one of a cluster's jobs."""

    def expected_chip(self, settings: Settings) -> Processor:
        """For a machine that can't see the cards. Refuses what any machine would."""

    def site(
        self, settings: Settings, choice: Choice, host: Compiler
    ) -> Callable[[Family], Toolchain | str]:
        """Return what gives a family its toolchain, or says what stands in the way."""

    def emulator(self, host: Compiler, cache: Cache) -> Runtime | None:
        """Build what kernels link to where there is no card, if anything."""

    def find_toolkit(self) -> Toolkit: ...

    def cards_of_job(self, settings: Settings) -> AnyRack:
        """Return those that one of a cluster's jobs was given, whatever they are."""

    def set_up_cards(
        self, choice: Choice, host: Compiler, kernels: Toolchain, cache: Cache
    ) -> DeviceContext:
        """Build the device's libraries, and see that an empty kernel can be timed."""

    def check_up(self, settings: Settings, *, arch_is_given: bool) -> Iterator[Finding]:
        """For `tilesweep doctor`. A failure leaves out only the checks that depend on it."""


def backend_of(arch: str) -> Backend:
    # Imported late, since both import this module.
    from tilesweep.backends.ascend.backend import Ascend
    from tilesweep.backends.nvidia.backend import Nvidia

    return Nvidia() if gpu_arch(arch) else Ascend()
