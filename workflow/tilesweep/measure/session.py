"""What a worker needs to open a card."""

import math
from dataclasses import dataclass
from typing import Any

from tilesweep.core.status import L2Cache, Timer
from tilesweep.hardware.chip import Chip
from tilesweep.measure.cards import Card, Npu
from tilesweep.store.cache import Cache
from tilesweep.toolchain.npu import CardRuntime

_KERNEL_LIMIT_S = 20


@dataclass(frozen=True)
class Rig:
    """The cards, their libraries, and the one timer that a whole sweep uses."""

    npu: Npu
    runtime: CardRuntime
    timer: Timer
    why_not_mspti: str = ""


@dataclass(frozen=True)
class Session:
    rig: Rig
    card: Card

    def environment(self) -> dict[str, str]:
        # A card stands idle while numpy works out the answer, so that may use several cores.
        environment = {"OPENBLAS_NUM_THREADS": "8"} | self.rig.npu.cann.environment()
        if self.rig.timer is Timer.MSPTI:
            # As MSPTI's samples do, so that it is there before the runtime starts.
            environment["LD_PRELOAD"] = f"libmspti.so {environment.get('LD_PRELOAD', '')}".strip()
        return environment

    def opening(self, cache: Cache, chip: Chip, timeout_s: float | None) -> dict[str, Any]:
        """Return the arguments of `CardDevice`."""
        npu, runtime = self.rig.npu, self.rig.runtime
        mspti = runtime.mspti.library if self.rig.timer is Timer.MSPTI else None
        return {
            "acl_library": str(npu.cann.libraries / "libascendcl.so"),
            "device_library": str(cache.library_path(runtime.device)),
            "mspti_library": mspti and str(cache.library_path(mspti)),
            "card": self.card.id,
            "logical_id": self.card.logical_id,
            "cores": chip.cube_cores,
            "flush_bytes": chip.l2_bytes if npu.l2_cache is L2Cache.COLD else 0,
            "needs_sync_address": chip.core_version == 2201,
            "kernel_limit_s": math.ceil(timeout_s or _KERNEL_LIMIT_S),
        }
