"""One lease of a card. Its results count once a check finds the card sound and unshared."""

import time
from collections.abc import Callable
from dataclasses import replace

from tilesweep.core.measurement import Measurement
from tilesweep.measure.cards.availability import unlisted_use
from tilesweep.measure.cards.card import Card, CardStatus
from tilesweep.measure.cards.health import Health, Reading
from tilesweep.measure.cards.supervisor import Supervisor

# npu-smi takes a second or two, which is far more than a kernel does.
LOOK_EVERY_S = 5.0
LINGER_S = 2.0
"""For so long, the driver may still list a worker that has ended."""

Watch = Callable[[Card], CardStatus]


class DisturbedError(Exception):
    pass


class UnsoundError(Exception):
    """The canary kernel failed, so other failures on this card say nothing of their kernels."""


class CardLease:
    def __init__(
        self, card: Card, supervisor: Supervisor, health: Health | None, watch: Watch | None
    ) -> None:
        self._card, self._supervisor, self._health = card, supervisor, health
        self._watch = watch
        self._last_look = self._last_confirmed = time.monotonic()
        self._workers_ended = self._failures = 0
        self._readings: list[Reading] = []
        supervisor.before_each = self._look_if_due

    @property
    def due(self) -> bool:
        """Whether it is time to check the card. With no driver to ask, a check costs nothing."""
        return not self._watch or time.monotonic() >= self._last_confirmed + LOOK_EVERY_S

    def begin(self) -> None:
        supervisor = self._supervisor
        supervisor.doubt = supervisor.clock_difference() if self._watch else ""
        if self._health:
            slowness = self._health.doubt(self._take_reading())
            supervisor.doubt = supervisor.doubt or slowness

    def confirm(self, *, last: bool) -> None:
        """Check the card, and raise unless all that ran since the last check can be trusted."""
        if last:
            self._take_reading()
        elif self._supervisor.failures > self._failures:
            self._run_canary()
        self._failures = self._supervisor.failures
        self._check_clocks()
        self._look()
        self._last_confirmed = self._last_look
        while self._health and self._readings:
            self._health.log.add_reading(self._readings.pop())

    def _check_clocks(self) -> None:
        """Raise DisturbedError if the clocks have changed, unless no time will be cached anyway."""
        supervisor = self._supervisor
        if self._watch and not supervisor.doubt and (change := supervisor.clock_difference()):
            raise DisturbedError(change)

    def _take_reading(self) -> Reading | None:
        if reading := self._run_canary():
            self._readings.append(reading)
        return reading

    def _run_canary(self) -> Reading | None:
        outcome = self._health.try_card(self._card, self._supervisor) if self._health else None
        if isinstance(outcome, Measurement):
            raise UnsoundError(f"the reference kernel gave {outcome.status}: {outcome.detail}")
        return outcome

    def _look_if_due(self) -> None:
        if time.monotonic() >= self._last_look + LOOK_EVERY_S:
            self._look()

    def _look(self) -> None:
        if self._watch:
            ended = len(self._supervisor.worker_ids) - self._supervisor.has_worker
            sharing = self._sharing()
            if sharing and ended > self._workers_ended:
                time.sleep(LINGER_S)
                sharing = self._sharing()
            self._workers_ended = ended
            if sharing:
                raise DisturbedError(f"card {self._card.number} {sharing}")
        self._last_look = time.monotonic()

    def _sharing(self) -> str | None:
        """Return the sign that someone else is on the card, if any. Our worker must be idle."""
        assert self._watch
        device, has_worker = self._watch(self._card), self._supervisor.has_worker
        listed, ours = set(device.processes), self._supervisor.worker_ids
        others = listed - set(ours)
        # In a container, the driver may have the host's id for our worker, which we don't know.
        renamed = has_worker and ours[-1] not in listed and len(others) == 1
        if others and not renamed:
            return f"is shared with process {', '.join(map(str, sorted(others)))}"
        if has_worker and not listed:
            # The driver omits our worker too, so that memory may be ours.
            device = replace(device, unlisted_mb=0)
        return unlisted_use(device)
