"""Measuring on a leased card, and keeping only what nobody else disturbed."""

import itertools
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from tilesweep.core.errors import UserError
from tilesweep.measure.cards import Card, Npu, describe, device_of, why_unusable
from tilesweep.measure.leases import try_lease
from tilesweep.measure.measurement import CardError
from tilesweep.measure.smi import read_smi
from tilesweep.measure.supervisor import Supervisor

# npu-smi takes a second or two, which is far more than a kernel does.
LOOK_EVERY_S = 5.0
POLL_S = 1.0
PATIENCE_S = 600.0
"""How long a job waits while other people have every card."""
MOST_RESTARTS = 10

Task = TypeVar("Task")
Result = TypeVar("Result")

logger = logging.getLogger(__name__)


class DisturbedError(Exception):
    pass


class Pool:
    def __init__(self, npu: Npu, supervise: Callable[[Card], Supervisor]) -> None:
        self._npu = npu
        self._supervise = supervise
        self._broken: dict[int, str] = {}

    def map(
        self, perform: Callable[[Supervisor, Task], Result], tasks: Sequence[Task]
    ) -> Iterator[Result]:
        """Yield each task's result in order. One task runs on one card from start to end."""
        done = restarts = 0
        while done < len(tasks):
            with self._lease() as card, self._supervise(card) as supervisor:
                try:
                    for result in self._undisturbed(card, supervisor, perform, tasks[done:]):
                        done, restarts = done + 1, 0
                        yield result
                except CardError as error:
                    logger.warning("Leaving card %d: %s", card.id, error)
                    self._broken[card.id] = f"failed: {error}".rstrip(".")
                except DisturbedError as error:
                    logger.warning("Dropping the latest timings: %s", error)
                    if (restarts := restarts + 1) == MOST_RESTARTS:
                        raise UserError(
                            f"Timings were disturbed {restarts} times in a row: {error}. "
                            "Name a quieter card in cards=."
                        ) from None

    def _undisturbed(
        self,
        card: Card,
        supervisor: Supervisor,
        perform: Callable[[Supervisor, Task], Result],
        tasks: Sequence[Task],
    ) -> Iterator[Result]:
        """Hold results back until a look at the card shows that it is still ours alone."""
        watch = _Watch(card, supervisor, enabled=self._npu.watched)
        supervisor.before_each = watch.look_if_due
        held = []
        for number, task in enumerate(tasks, 1):
            held.append(perform(supervisor, task))
            if watch.due or number == len(tasks):
                watch.look()
                yield from held
                held = []

    @contextmanager
    def _lease(self) -> Iterator[Card]:
        """Wait for our own jobs without limit, since they give their cards back."""
        deadline = time.monotonic() + PATIENCE_S
        for attempt in itertools.count():
            cards = [card for card in self._npu.cards if card.id not in self._broken]
            reasons = dict(self._broken)
            for card in sorted(cards, key=lambda card: card.id in self._npu.skipped):
                if not (lease := try_lease(card.logical_id)):
                    deadline = time.monotonic() + PATIENCE_S
                    continue
                with lease:
                    reason = self._npu.watched and why_unusable(device_of(card, read_smi()))
                    if not reason:
                        yield card
                        return
                    reasons[card.id] = reason
            if not cards or (len(reasons) == len(self._npu.cards) and time.monotonic() > deadline):
                raise UserError(
                    f"No card can be used: {describe(reasons)}. "
                    "Check with 'tilesweep doctor'. The same command resumes the sweep."
                )
            if attempt == 0:
                logger.info(
                    "Waiting for a card: %s", describe(reasons) or "your other jobs have all"
                )
            time.sleep(POLL_S)


class _Watch:
    def __init__(self, card: Card, supervisor: Supervisor, *, enabled: bool) -> None:
        self._card, self._supervisor, self._enabled = card, supervisor, enabled
        self._last_look = time.monotonic()
        self._workers_ended = 0

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._last_look + LOOK_EVERY_S

    def look_if_due(self) -> None:
        if self.due:
            self.look()

    def look(self) -> None:
        if self._enabled:
            ended = len(self._supervisor.worker_ids) - self._supervisor.has_worker
            others = self._others()
            if others and ended > self._workers_ended:
                # The driver may still list a worker that has just ended.
                time.sleep(2 * POLL_S)
                others = self._others()
            self._workers_ended = ended
            if others:
                names = ", ".join(map(str, sorted(others)))
                raise DisturbedError(f"card {self._card.id} is shared with process {names}")
        self._last_look = time.monotonic()

    def _others(self) -> set[int]:
        listed = set(device_of(self._card, read_smi()).processes)
        ours = self._supervisor.worker_ids
        others = listed - set(ours)
        # In a container, npu-smi has the host's id for our worker, which we don't know.
        renamed = self._supervisor.has_worker and ours[-1] not in listed
        return set() if renamed and len(others) == 1 else others
