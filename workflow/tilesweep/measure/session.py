"""What a worker needs to open a card."""

import math
from dataclasses import dataclass, field
from typing import Any

from tilesweep.core.status import L2Cache, Timer
from tilesweep.hardware.processor import Processor
from tilesweep.measure.gpu_clocks import Clocks
from tilesweep.measure.rack import Card, Rack
from tilesweep.store.cache import Cache
from tilesweep.toolchain.card_runtime import CardRuntime

_KERNEL_LIMIT_S = 20


@dataclass(frozen=True)
class Rig:
    """The cards, their libraries, and the one timer that a whole sweep uses."""

    rack: Rack
    runtime: CardRuntime
    timer: Timer
    remarks: dict[str, str | None] = field(default_factory=dict)
    """For the manifest's `environment`."""
    clocks: Clocks | None = None
    """Those of the GPU that the sweep began with."""


@dataclass(frozen=True)
class Session:
    rig: Rig
    card: Card

    def environment(self) -> dict[str, str]:
        # A card stands idle while numpy works out the answer, so that may use several cores.
        return {"OPENBLAS_NUM_THREADS": "8"} | self.rig.rack.environment(self.rig.timer)

    def opening(self, cache: Cache, chip: Processor, timeout_s: float | None) -> dict[str, Any]:
        """Return the arguments of the worker's `open_card`."""
        rack, runtime = self.rig.rack, self.rig.runtime
        return rack.opening(self.card, runtime, self.rig.timer, cache, chip) | {
            "device": rack.device,
            "device_library": str(cache.library_path(runtime.device)),
            "card": self.card.id,
            "flush_bytes": chip.l2_bytes if rack.l2_cache is L2Cache.COLD else 0,
            "kernel_limit_s": math.ceil(timeout_s or _KERNEL_LIMIT_S),
        }
