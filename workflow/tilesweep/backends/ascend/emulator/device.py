"""The emulator as one of Ascend's devices."""

import os
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from tilesweep.backends.ascend.cards.npus import ACL
from tilesweep.backends.ascend.emulator.chip_table import chip_environment
from tilesweep.backends.ascend.emulator.program_run import prepare, read_log
from tilesweep.core.machine import KEEP_FREED_MEMORY
from tilesweep.core.measurement import Measurement
from tilesweep.core.problem import Problem
from tilesweep.core.settings import Settings
from tilesweep.core.slurm import granted_indices
from tilesweep.core.status import Timer
from tilesweep.hardware.chip import Chip
from tilesweep.hardware.processor import Processor
from tilesweep.measure.cards.card import Card
from tilesweep.measure.cards.device import Device, Launches, ProgramStart, WorkerStart
from tilesweep.measure.limits import usual_seconds
from tilesweep.store.keys import emulated_chip_key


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

    def program_command(self, start: ProgramStart) -> tuple[list[str], dict[str, str]]:
        worker = start.worker
        assert isinstance(worker.chip, Chip)
        runtime = worker.cache.library_path(str(worker.context.runtime.linked))
        return prepare(start.executable, runtime, worker.chip, start.scratch, start.fill)

    def launches_of(self, start: ProgramStart) -> Launches:
        log = read_log(start.scratch)
        fault = next((Measurement(each.status, each.message) for each in log.faults), None)
        return Launches([each.time_us for each in log.launches], fault, nans=log.nans_read_back)

    def in_job(self, settings: Settings) -> Self:
        """Return an emulator with one emulated card for each card that the job was given."""
        if settings.gres == "none":
            return self
        indices = granted_indices(settings.gres or ACL.device) or range(settings.cards_per_job)
        return replace(self, cards=[Card(index, index, emulated=True) for index in indices])
