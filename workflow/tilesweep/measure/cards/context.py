"""What a worker needs to open a card."""

import math
from dataclasses import dataclass, field
from typing import Any

from tilesweep.core.status import L2Cache, Timer
from tilesweep.hardware.processor import Processor
from tilesweep.measure.cards.card_set import Card, CardSet
from tilesweep.measure.clocks import Clocks
from tilesweep.store.cache import Cache
from tilesweep.toolchain.worker_libraries import WorkerLibraries

_KERNEL_LIMIT_S = 20


@dataclass(frozen=True)
class DeviceContext:
    """The cards, their libraries, and the one timer that a whole sweep uses."""

    rack: CardSet
    runtime: WorkerLibraries
    timer: Timer
    remarks: dict[str, str | None] = field(default_factory=dict)
    """For the manifest's `environment`."""
    clocks: Clocks | None = None
    """Those of the GPU that the sweep began with."""


@dataclass(frozen=True)
class Session:
    context: DeviceContext
    card: Card

    def environment(self) -> dict[str, str]:
        # A card stands idle while numpy works out the answer, so that may use several cores.
        return {"OPENBLAS_NUM_THREADS": "8"} | self.context.rack.environment(self.context.timer)

    def opening(self, cache: Cache, chip: Processor, timeout_s: float | None) -> dict[str, Any]:
        """Return the arguments of the worker's `open_card`."""
        rack, runtime = self.context.rack, self.context.runtime
        return rack.opening(self.card, runtime, self.context.timer, cache, chip) | {
            "device": rack.device,
            "device_library": str(cache.library_path(runtime.device)),
            "card": self.card.id,
            "flush_bytes": chip.l2_bytes if rack.l2_cache is L2Cache.COLD else 0,
            "kernel_limit_s": math.ceil(timeout_s or _KERNEL_LIMIT_S),
        }
