"""Timing kernels by the emulator's clock alone, in a worker of its own."""

from pathlib import Path
from typing import Any

import psutil

from tilesweep.hardware.chip import Chip
from tilesweep.measure.cards.device import DeviceContext
from tilesweep.measure.cards.supervisor import Supervisor
from tilesweep.store.cache import Cache

_WORKER = "tilesweep.backends.ascend.emulator.clock_worker"


class ClockSupervisor(Supervisor):
    """Supervises a worker that runs only the emulator's clock.

    Its `ok` means only that the kernel ran to its end, so it must never become a sweep's row.
    """

    def __init__(
        self,
        emulator: DeviceContext,
        cache: Cache,
        chip: Chip,
        timeout_s: float | None = None,
        trace: tuple[Path, int] | None = None,
    ) -> None:
        """Take as `trace` a file for the emulator's list of instructions, and the most to list."""
        super().__init__(emulator, cache, chip, seed=0, timeout_s=timeout_s)
        self._trace = trace and (str(trace[0]), trace[1])

    def cpu_seconds(self) -> float:
        """Return the worker's CPU time since it started, which was after the last failure."""
        if self._worker is None:
            return 0
        spent = psutil.Process(self._worker.pid).cpu_times()
        return spent.user + spent.system

    def _worker_setup(self) -> tuple[str, dict[str, str], dict[str, Any]]:
        _, environment, arguments = super()._worker_setup()
        return _WORKER, environment, arguments | {"trace": self._trace}
