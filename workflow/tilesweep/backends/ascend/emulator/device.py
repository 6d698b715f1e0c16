"""The emulator as one of Ascend's devices."""

import os
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, Self

from tilesweep.backends.ascend.cards.npus import ACL
from tilesweep.core.machine import KEEP_FREED_MEMORY
from tilesweep.core.problem import Problem
from tilesweep.core.settings import Settings
from tilesweep.core.slurm import granted_indices
from tilesweep.core.status import Timer
from tilesweep.hardware.processor import Processor
from tilesweep.measure.cards.card import Card
from tilesweep.measure.cards.device import Device, WorkerStart
from tilesweep.measure.limits import usual_seconds
from tilesweep.store.keys import emulated_chip_key


def chip_environment(chip: Processor) -> dict[str, str]:
    """Return the variable from which the emulator's runtime reads its chip."""
    table = " ".join(f"{key}={value}" for key, value in asdict(chip).items())
    return {"TILESWEEP_EMULATOR_CHIP": table}


@dataclass(frozen=True, kw_only=True)
class Emulator(Device):
    name: Literal["emulator"] = "emulator"

    def describe(self, *, on_cluster: bool) -> str:
        return "the emulator, on the cluster" if on_cluster else "the emulator"

    def trial_seconds(self, problem: Problem, *, sampled: bool) -> float:
        return usual_seconds(problem, sampled)

    def chip_key(self, chip: Processor) -> dict[str, object]:
        return emulated_chip_key(chip)

    def worker_environment(self, timer: Timer, chip: Processor) -> dict[str, str]:
        own = chip_environment(chip) | {"OPENBLAS_NUM_THREADS": "1"}
        return os.environ | KEEP_FREED_MEMORY | own

    def worker_arguments(self, start: WorkerStart) -> dict[str, Any]:
        runtime = start.context.runtime
        return {
            "runtime_library": start.path_of(runtime.linked),
            "device_library": start.path_of(runtime.device),
        }

    def in_job(self, settings: Settings) -> Self:
        """Return an emulator with one emulated card for each card that the job was given."""
        if settings.gres == "none":
            return self
        indices = granted_indices(settings.gres or ACL.device) or range(settings.cards_per_job)
        return replace(self, cards=[Card(index, index, emulated=True) for index in indices])
