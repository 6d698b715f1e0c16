"""A worker that runs only the emulator's clock. It makes no inputs, and verifies nothing."""

import ctypes
import os
from typing import Any

from tilesweep.core.measurement import Measurement
from tilesweep.core.problem import Problem
from tilesweep.core.status import Status
from tilesweep.measure.worker.device_library import Buffer, LoadedKernel
from tilesweep.measure.worker.server import Worker, problem_from, serve


class ClockWorker(Worker):
    def __init__(self) -> None:
        super().__init__()
        self._problem: Problem | None = None
        self._operands: list[Buffer] = []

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
            device.free(self._operands.pop())
        self._problem = problem_from(problem)
        for each in self._problem.tensors:
            self._operands.append(device.allocate(each.stored_bytes, writable=each.is_written))
        return Measurement(Status.OK)

    def measure(
        self, library: str, name: str, arguments: list[int], rigour: str, **options: bool
    ) -> Measurement:
        device, problem = self._device, self._problem
        assert device
        assert problem
        kernel = LoadedKernel(library, name, problem.shape, problem.groups, arguments)
        if (reason := kernel.refusal()) is not None:
            return Measurement(Status.REFUSED, reason)
        size = kernel.workspace_bytes(device.cores)
        workspace = device.allocate(size, writable=True) if size else None
        tables = []
        if (table := kernel.table()).size:
            tables.append(device.allocate(table.nbytes, writable=False))
            device.upload(tables[0], table)

        call = kernel.call([*self._operands, *tables], workspace)
        device.run(call)
        (time_us,) = device.time(call, 1)
        for buffer in filter(None, [workspace, *tables]):
            device.free(buffer)
        return Measurement(Status.OK, time_us=round(time_us, 3))


if __name__ == "__main__":
    serve(ClockWorker())
