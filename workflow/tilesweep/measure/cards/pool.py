"""Running tasks on leased cards, and moving them off a card that is disturbed or fails."""

import itertools
import logging
import queue
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

from tilesweep.core.measurement import CardError, NodeError
from tilesweep.measure.cards.availability import describe, why_unusable
from tilesweep.measure.cards.backlog import Backlog
from tilesweep.measure.cards.card import Card
from tilesweep.measure.cards.card_lease import CardLease, DisturbedError, UnsoundError, Watch
from tilesweep.measure.cards.health import Health
from tilesweep.measure.cards.leases import try_lease
from tilesweep.measure.cards.supervisor import Supervisor

POLL_S = 1.0
PATIENCE_S = 600.0
"""How long a job waits while other people have every card."""
MOST_RESTARTS = 10
STRIKES = 2
"""A card is set aside when the canary kernel has failed on it so often in one job."""

Result = TypeVar("Result")
Perform = Callable[[Supervisor, int], Result]

logger = logging.getLogger(__name__)


@dataclass
class Pool:
    cards: Sequence[Card]
    supervise: Callable[[Card], Supervisor]
    watch: Watch | None
    """Asks the driver who else is on a card."""
    last_choice: Collection[int] = ()
    health: Health | None = None
    _broken: dict[int, str] = field(default_factory=dict)
    _strikes: Counter[int] = field(default_factory=Counter)

    def run(self, perform: Perform[Result], tasks: int, width: int) -> Iterator[tuple[int, Result]]:
        """Run tasks on `width` cards at once, and yield each one's number and checked result.

        One task runs on one card from start to end.
        """
        width = min(width, len(self.cards), tasks)
        backlog = Backlog(tasks, width)
        lanes = [self._lane(perform, backlog, lane) for lane in range(width)]
        try:
            yield from lanes[0] if width == 1 else _side_by_side(lanes)
        finally:
            backlog.clear()

    def _lane(
        self, perform: Perform[Result], backlog: Backlog, lane: int
    ) -> Iterator[tuple[int, Result]]:
        restarts = 0
        while backlog:
            with self._lease(backlog) as card:
                try:
                    for done in self._on_card(card, perform, backlog, lane) if card else ():
                        restarts = 0
                        yield done
                except (CardError, UnsoundError) as error:
                    assert card
                    self._strike(card, error)
                except DisturbedError as error:
                    logger.warning("Dropping the latest timings: %s", error)
                    if (restarts := restarts + 1) == MOST_RESTARTS:
                        raise NodeError(
                            f"Timings were disturbed {restarts} times in a row: {error}. "
                            "Name a quieter card in cards=."
                        ) from None

    def _on_card(
        self, card: Card, perform: Perform[Result], backlog: Backlog, lane: int
    ) -> Iterator[tuple[int, Result]]:
        held: list[int] = []
        results: list[Result] = []
        try:
            with self.supervise(card) as supervisor:
                lease = CardLease(card, supervisor, self.health, self.watch)
                lease.begin()
                while True:
                    if (task := backlog.take(lane)) is not None:
                        held.append(task)
                        results.append(perform(supervisor, task))
                    if task is None or lease.due:
                        lease.confirm(last=task is None)
                        done, held, results = list(zip(held, results, strict=True)), [], []
                        yield from done
                    if task is None:
                        return
        finally:
            backlog.give_back(lane, held)

    def _strike(self, card: Card, error: Exception) -> None:
        self._strikes[card.number] += STRIKES if isinstance(error, CardError) else 1
        logger.warning("Dropping the latest results of card %d: %s", card.number, error)
        if self._strikes[card.number] >= STRIKES:
            self._broken[card.number] = f"failed: {error}".rstrip(".")
            if self.health:
                self.health.log.set_aside(card, self._broken[card.number])

    @contextmanager
    def _lease(self, backlog: Backlog) -> Iterator[Card | None]:
        """Lease a usable card, or yield None if this job's other cards finish the work first.

        It waits for other sweeps without limit, since they give their cards back. Yield None if
        this job's other cards have done the work meanwhile.
        """
        deadline = time.monotonic() + PATIENCE_S
        for attempt in itertools.count():
            if not backlog:
                yield None
                return
            aside = (self.health.set_aside_here() if self.health else {}) | self._broken
            cards = [card for card in self.cards if card.number not in aside]
            reasons = {card.number: aside[card.number] for card in self.cards if card not in cards}
            for card in sorted(cards, key=lambda card: card.id in self.last_choice):
                if not (lease := try_lease(card.lock)):
                    deadline = time.monotonic() + PATIENCE_S
                    continue
                with lease:
                    reason = self.watch and why_unusable(self.watch(card))
                    if not reason:
                        yield card
                        return
                    reasons[card.number] = reason
            if not cards or (len(reasons) == len(self.cards) and time.monotonic() > deadline):
                raise NodeError(
                    f"No card can be used: {describe(reasons)}. "
                    "Check with 'tilesweep doctor'. The same command resumes the sweep."
                )
            if attempt == 0:
                logger.info("Waiting for a card: %s", describe(reasons) or "other jobs have all")
            time.sleep(POLL_S)


def _side_by_side(lanes: Sequence[Iterator[Result]]) -> Iterator[Result]:
    """Yield the results of all lanes as they come. Each runs in a thread, which mostly waits."""
    arrivals: queue.SimpleQueue[tuple[Result] | Exception | None] = queue.SimpleQueue()

    def pump(lane: Iterator[Result]) -> None:
        try:
            for result in lane:
                arrivals.put((result,))
        except Exception as error:
            arrivals.put(error)
        arrivals.put(None)

    for lane in lanes:
        threading.Thread(target=pump, args=(lane,), daemon=True).start()
    for _ in lanes:
        while (arrival := arrivals.get()) is not None:
            if isinstance(arrival, Exception):
                raise arrival
            yield arrival[0]
