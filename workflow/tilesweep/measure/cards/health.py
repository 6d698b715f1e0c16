"""Telling a bad card from a bad kernel, with one canary kernel that every shard runs."""

import threading
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path

from tilesweep.core.measurement import Measurement
from tilesweep.core.paths import without_folders
from tilesweep.core.problem import Problem
from tilesweep.core.slurm import node_name
from tilesweep.core.status import Status
from tilesweep.measure.cards.card import Card
from tilesweep.measure.cards.device import SLOW
from tilesweep.measure.cards.supervisor import Supervisor
from tilesweep.measure.limits import time_limit_s
from tilesweep.store.journal import Journal


@dataclass(frozen=True)
class CanaryKernel:
    """A kernel known to work, which checks cards. Users know it as the reference kernel."""

    problem: Problem
    kernel: str
    library: str
    """Its digest in the cache."""
    time_us: float
    """On the card that the sweep began with."""
    arguments: tuple[int, ...] = ()
    tolerance: float = SLOW

    def run(self, supervisor: Supervisor, library: Path) -> Measurement:
        limit_s = time_limit_s(self.problem)
        return supervisor.measure(
            self.problem, library, self.kernel, arguments=self.arguments, limit_s=limit_s
        )


@dataclass(frozen=True)
class Reading:
    host: str
    card: int
    time_us: float


@dataclass(frozen=True)
class SetAside:
    host: str
    card: int
    reason: str


class CardLog:
    """What a sweep's jobs have learnt about its cards."""

    def __init__(self, folder: Path, invocation: str) -> None:
        self._journal = Journal(folder)
        self._lock = threading.Lock()
        # The next run gives such a card another chance.
        self._set_aside_key = f"set-aside-{invocation}"

    def add_reading(self, reading: Reading) -> None:
        with self._lock:
            self._journal.append("reading", asdict(reading))

    def set_aside(self, card: Card, reason: str) -> None:
        record = asdict(SetAside(node_name(), card.number, without_folders(reason)))
        with self._lock:
            self._journal.append(self._set_aside_key, record)

    def add_loss(self, trial: str) -> None:
        """Record that a card failed while it ran this trial."""
        with self._lock:
            self._journal.append("loss", {"trial": trial})

    def losses(self) -> Counter[str]:
        return Counter(record["trial"] for record in self._journal.records("loss"))

    def readings(self) -> list[Reading]:
        return [Reading(**record) for record in self._journal.records("reading")]

    def cards_set_aside(self) -> list[SetAside]:
        return [SetAside(**record) for record in self._journal.records(self._set_aside_key)]


@dataclass(frozen=True)
class Health:
    log: CardLog
    canary: CanaryKernel | None
    library: Path | None

    def set_aside_here(self) -> dict[int, str]:
        return {x.card: x.reason for x in self.log.cards_set_aside() if x.host == node_name()}

    def try_card(self, card: Card, supervisor: Supervisor) -> Reading | Measurement | None:
        """Return the canary kernel's time or its failure, or None if there is no canary."""
        if not self.canary or not self.library:
            return None
        result = self.canary.run(supervisor, self.library)
        if result.status is not Status.OK or not result.time_us:
            return result
        return Reading(node_name(), card.number, result.time_us)

    def doubt(self, reading: Reading | None) -> str:
        """Return why times taken after this reading must not be cached, or "" if they may be."""
        if not reading or not self.canary:
            return ""
        excess = reading.time_us / self.canary.time_us - 1
        is_slow = excess > self.canary.tolerance
        return f"the card was {excess:.0%} slow on the reference kernel" if is_slow else ""
