"""Taking the empty kernel through one step at a time on a card, to see which step fails."""

from pathlib import Path
from typing import Literal

from tilesweep.core.measurement import CardError, Measurement
from tilesweep.core.status import Status
from tilesweep.measure.cards.supervisor import Supervisor

Step = Literal["load", "launch", "time"]

_TIME_LIMIT_S = 120


class StepSupervisor(Supervisor):
    _WORKER = "tilesweep.measure.steps_worker"

    def try_step(self, step: Step, library: Path) -> Measurement:
        """Take a step, after those before it. An `ok` has a detail if the flush lacks a part."""
        try:
            if not self.has_worker:
                self.start()
            request = {"library": str(library), "last_step": step}
            return self._ask("check_timer", request, _TIME_LIMIT_S)
        except CardError as error:
            return Measurement(Status.DEVICE_FAULT, str(error))
