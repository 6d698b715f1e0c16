"""The base of devices that are real cards, of either vendor."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self

from tilesweep.core.errors import UserError
from tilesweep.core.problem import Problem
from tilesweep.core.settings import Settings
from tilesweep.core.status import L2Cache, Source, Timer
from tilesweep.hardware.processor import Processor
from tilesweep.measure.cards.device import Device, WorkerStart
from tilesweep.measure.limits import usual_seconds_on_card
from tilesweep.store.keys import card_key

_KERNEL_LIMIT_S = 20


class Toolkit(Protocol):
    @property
    def release(self) -> str: ...

    @property
    def identity(self) -> str: ...


@dataclass(frozen=True, kw_only=True)
class CardSet(Device, ABC):
    """The cards that a sweep may use, and how the settings ask to measure on them."""

    soc: str
    driver: str | None
    """Its version. None if it is not to be asked, so that nobody watches the cards."""

    has_noise: ClassVar[bool] = True
    toolkit_name: ClassVar[str]

    @property
    @abstractmethod
    def toolkit(self) -> Toolkit: ...

    @abstractmethod
    def find_toolkit(self) -> Toolkit:
        """Return the toolkit that is installed on this machine."""

    @abstractmethod
    def find_cards_of_job(self, settings: Settings) -> Self:
        """Return the cards that this job of a cluster was given, whatever they are."""

    @property
    def vendor_gemm_release(self) -> str | None:
        """The release of the vendor's GEMM library, where it doesn't come with the toolkit."""
        return None

    @property
    def watched(self) -> bool:
        return self.driver is not None

    @property
    def gives_cacheable_times(self) -> bool:
        """Whether times may be cached. On a card that nobody watched, they may be disturbed."""
        return self.watched

    @property
    def identity(self) -> object:
        return self.toolkit.identity, self.driver, self.source, self.vendor_gemm_release

    @property
    def method(self) -> dict[str, Any]:
        return {self.toolkit_name.lower(): self.toolkit.release, "driver": self.driver}

    def describe(self, *, on_cluster: bool) -> str:
        emulated = "emulated " if self.source is Source.EMULATED else ""
        toolkit = f"{self.toolkit_name} {self.toolkit.release}"
        if on_cluster:
            return f"the cluster's {emulated}cards ({toolkit}, driver {self.driver})"
        noun = "cards" if len(self.free) > 1 else "card"
        return f"{emulated}{noun} {', '.join(map(str, self.free))} ({toolkit})"

    def trial_seconds(self, problem: Problem, *, sampled: bool) -> float:
        return usual_seconds_on_card(problem, sampled)

    def chip_key(self, chip: Processor) -> dict[str, object]:
        return card_key(chip)

    def worker_environment(self, timer: Timer, chip: Processor) -> dict[str, str]:
        # A card stands idle while numpy works out the answer, so that may use several cores.
        return {"OPENBLAS_NUM_THREADS": "8"}

    def worker_arguments(self, start: WorkerStart) -> dict[str, Any]:
        assert start.card
        return {
            "device_library": start.path_of(start.context.runtime.device),
            "card": start.card.id,
            "flush_bytes": start.chip.l2_bytes if self.l2_cache is L2Cache.COLD else 0,
            "kernel_limit_s": math.ceil(start.timeout_s or _KERNEL_LIMIT_S),
        }

    def check_driver(self, wanted: str | None) -> None:
        if wanted and self.driver != wanted:
            found = self.driver or "not known with busy_cards=use"
            raise UserError(f"driver is {wanted}, and this machine's is {found}.")

    def in_job(self, settings: Settings) -> Self:
        here = self.find_cards_of_job(settings)
        self._check_same_toolkit(here.toolkit)
        for what, found, expected in (
            ("chip", here.soc, self.soc),
            ("driver", here.driver, self.driver),
            ("source of times", here.source, self.source),
            ("vendor's library", here.vendor_gemm_release, self.vendor_gemm_release),
        ):
            if found != expected:
                raise differs_from_sweep(what, found, expected)
        return here

    def check_toolkit(self) -> None:
        self._check_same_toolkit(self.find_toolkit())

    def _check_same_toolkit(self, found: Toolkit) -> None:
        if found.identity != self.toolkit.identity:
            raise differs_from_sweep(self.toolkit_name, found.release, self.toolkit.release)


def differs_from_sweep(what: str, found: object, expected: object) -> UserError:
    """Return the error for a node that has something else than the sweep began with."""
    if found == expected:
        return UserError(f"its {what} is another build of {found} than the sweep's.")
    return UserError(f"its {what} is {found}, and the sweep's is {expected}.")
