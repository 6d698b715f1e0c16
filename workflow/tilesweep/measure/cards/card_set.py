"""This machine's cards, whoever made them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

from tilesweep.backends.ascend.cards.smi import CardStatus
from tilesweep.core.errors import UserError
from tilesweep.core.problem import Problem
from tilesweep.core.slurm import node_name
from tilesweep.core.status import L2Cache, Source, Timer
from tilesweep.store.cache import Cache
from tilesweep.toolchain.batches import Build
from tilesweep.toolchain.worker_libraries import WorkerLibraries

SLOW = 0.05
"""A card is slow, or has drifted, when the reference kernel takes this share longer."""


@dataclass(frozen=True)
class Card:
    """One of ACL's or CUDA's devices. Each die of an A3 is one, and so is a MIG instance."""

    id: int
    """As for aclrtSetDevice, cudaSetDevice and `cards=`."""
    logical_id: int | str
    """As for the driver: an NPU's number, or a GPU's UUID."""
    granted: int | None = None
    """Slurm's index for it on this node, if Slurm gave it to this job."""
    emulated: bool = False

    @property
    def number(self) -> int:
        """For the user. In a Slurm job, nearly every card would have the `id` 0."""
        return self.id if self.granted is None else self.granted

    @property
    def lock(self) -> int | str:
        """A job that sees only its own NPUs also has logical ids from 0."""
        if self.emulated:
            return f"emulated-{node_name()}-{self.number}"
        is_the_same_for_all = self.granted is None or isinstance(self.logical_id, str)
        return self.logical_id if is_the_same_for_all else self.number


class Toolkit(Protocol):
    @property
    def release(self) -> str: ...

    @property
    def identity(self) -> str: ...


@dataclass(frozen=True)
class CardSet(ABC):
    """The cards that a sweep may use, and how the settings ask to measure on them."""

    soc: str
    source: Source
    driver: str | None
    """Its version. None if it is not to be asked, so that nobody watches the cards."""
    cards: list[Card]
    skipped: dict[int, str]
    """Why some of `cards` could not be used at the start. They are once they can."""
    l2_cache: L2Cache

    device: ClassVar[str]
    toolkit_name: ClassVar[str]
    tolerance: ClassVar[float] = SLOW
    warm_up_s: ClassVar[float] = 0
    """What a measurement may spend on top of its time limit."""
    sustained_s: ClassVar[float] = 0
    """What each pass of a second look adds to that."""
    method: ClassVar[dict[str, str]] = {}
    """What only this vendor's measurements have in their keys."""

    @property
    def watched(self) -> bool:
        return self.driver is not None

    @property
    def free(self) -> list[int]:
        return [card.id for card in self.cards if card.id not in self.skipped]

    @property
    @abstractmethod
    def toolkit(self) -> Toolkit: ...

    @property
    def vendor_gemm_release(self) -> str | None:
        """That of the vendor's GEMM, where it doesn't come with the toolkit."""
        return None

    def check_driver(self, wanted: str | None) -> None:
        if wanted and self.driver != wanted:
            found = self.driver or "not known with busy_cards=use"
            raise UserError(f"driver is {wanted}, and this machine's is {found}.")

    @abstractmethod
    def look(self, card: Card) -> CardStatus:
        """Ask the driver how a card is, and who is on it."""

    @abstractmethod
    def vendor_kernel(self, problem: Problem) -> str | None:
        """Return the name of the vendor's GEMM in its library, if it has one for the problem."""

    @abstractmethod
    def why_no_vendor_gemm(self, build: Build) -> str: ...

    @abstractmethod
    def environment(self, timer: Timer) -> dict[str, str]:
        """For a worker."""

    @abstractmethod
    def opening(
        self, card: Card, runtime: WorkerLibraries, timer: Timer, cache: Cache, chip: Any
    ) -> dict[str, Any]:
        """Return those arguments of the worker's device that are this vendor's own."""
