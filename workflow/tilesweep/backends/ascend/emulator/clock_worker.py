"""A worker that runs only the emulator's clock. It makes no inputs, and verifies nothing."""

import ctypes
import os
from typing import Any

import numpy as np

from tilesweep.core.measurement import Measurement, mean_of
from tilesweep.core.problem import Problem
from tilesweep.core.status import Status
from tilesweep.core.tensor import GROUP_LIST, TABLE, WORKSPACE
from tilesweep.measure.worker.device_library import Buffer, LoadedKernel
from tilesweep.measure.worker.server import Worker, problem_from, serve


class ClockWorker(Worker):
    def __init__(self) -> None:
        super().__init__()
        self._problem: Problem | None = None
        self._operands: dict[str, Buffer] = {}

    def open(self, trace: tuple[str, int] | None = None, **libraries: Any) -> Measurement:
        """Open the emulator in clock-only mode. `trace` is a file, and the most lines for it."""
        opened = super().open(**libraries)
        emulator = ctypes.CDLL(libraries["runtime_library"])
        emulator.emuRunClockOnly()
        if trace:
            emulator.emuTraceLaunches(os.fsencode(trace[0]), ctypes.c_uint64(trace[1]))
        return opened

    def prepare(
        self, problem: dict[str, Any], seed: int, sampled: bool, rigour: str
    ) -> Measurement:
        """Allocate the problem's buffers. They are never touched, so they cost no host memory."""
        device = self._device
        assert device
        while self._operands:
            device.free(self._operands.popitem()[1])
        self._problem = problem_from(problem)
        for each in self._problem.tensors:
            self._operands[each.name] = device.allocate(each.stored_bytes, writable=each.is_written)
        return Measurement(Status.OK)

    def measure(
        self, library: str, name: str, arguments: list[int], rigour: str, **options: bool
    ) -> Measurement:
        assert self._problem
        timings = [self._time(library, name, arguments, each) for each in self._problem.routings]
        timed = [each for each in timings if each.status is Status.OK]
        return mean_of(timed) if timings[0].status is Status.OK else timings[0]

    def _time(self, library: str, name: str, arguments: list[int], routing: Problem) -> Measurement:
        device = self._device
        assert device
        kernel = LoadedKernel(library, name, routing.shape, routing.groups, arguments)
        if (reason := kernel.refusal()) is not None:
            return Measurement(Status.REFUSED, reason)
        own = {}
        if size := kernel.workspace_bytes(device.cores):
            own[WORKSPACE] = device.allocate(size, writable=True)
        if (table := kernel.table()).size:
            own[TABLE] = device.allocate(table.nbytes, writable=False)
            device.upload(own[TABLE], table)
        if GROUP_LIST in self._operands:
            device.upload(self._operands[GROUP_LIST], np.cumsum(routing.groups, dtype=np.int64))

        call = kernel.call(self._operands | own)
        device.run(call)
        (time_us,) = device.time(call, 1)
        for buffer in own.values():
            device.free(buffer)
        return Measurement(Status.OK, time_us=round(time_us, 3))


if __name__ == "__main__":
    serve(ClockWorker())
