"""One problem set up on a device, on which kernels are verified and then timed."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesweep.core.problem import Problem
from tilesweep.core.status import Status
from tilesweep.measure.device import Buffer, Device, LoadedKernel
from tilesweep.measure.measurement import KernelError, Measurement
from tilesweep.measure.reference import POISON, make_reference
from tilesweep.measure.timing import time_until_stable

_COMPARE_BYTES = 1 << 20


class Bench:
    def __init__(self, device: Device, problem: Problem, seed: int) -> None:
        self._device = device
        self._reference = make_reference(problem, seed)
        self._inputs = {name: self._upload(array) for name, array in self._reference.inputs.items()}
        self._output = device.allocate(problem.output_bytes, writable=True)

    def close(self) -> None:
        for buffer in (*self._inputs.values(), self._output):
            self._device.free(buffer)

    def measure(self, library: str, name: str) -> Measurement:
        """Raises KernelError if the kernel fails. The bench may then be spoilt."""
        device, problem = self._device, self._reference.problem
        kernel = LoadedKernel(library, name, problem.shape, problem.groups)
        if (reason := kernel.refusal()) is not None:
            return Measurement(Status.REFUSED, reason)
        operands, own = [*self._inputs.values(), self._output], {}
        device.fill(self._output, POISON)
        if size := kernel.workspace_bytes(device.cores):
            own["the workspace"] = device.allocate(size, writable=True)
            device.fill(own["the workspace"], POISON)
        if (table := kernel.table()).size:
            own["the table"] = self._upload(table)
            operands.append(own["the table"])

        call = kernel.call(operands, own.get("the workspace"))
        device.run(call)
        self._check_no_stray_writes(own)
        error = self._reference.check(device.download(self._output, 0, self._output.bytes))
        device.warm_up(call)
        timing = time_until_stable(functools.partial(device.time, call))
        mhz, rated = device.clock_mhz(), device.rated_mhz
        slow = mhz and rated and mhz < rated

        for buffer in own.values():
            device.free(buffer)
        return Measurement(
            Status.OK,
            f"the clock was at {mhz} of its rated {rated} MHz" if slow else "",
            time_us=timing.median_us,
            spread=timing.spread,
            samples=timing.samples,
            error=error,
            clock_mhz=mhz,
        )

    def _upload(self, array: NDArray[Any]) -> Buffer:
        buffer = self._device.allocate(array.nbytes, writable=False)
        self._device.upload(buffer, array)
        return buffer

    def _check_no_stray_writes(self, own: dict[str, Buffer]) -> None:
        for name, buffer in (self._inputs | {"the output": self._output} | own).items():
            if not self._device.guards_intact(buffer):
                raise KernelError(Status.HAZARD, f"out of range: wrote to a guard band of {name}")
        for name, buffer in self._inputs.items():
            if not self._holds(buffer, self._reference.inputs[name]):
                raise KernelError(Status.HAZARD, f"out of range: wrote to the input {name}")

    def _holds(self, buffer: Buffer, array: NDArray[Any]) -> bool:
        """Compare in pieces that stay in the host's cache."""
        original = array.reshape(-1).view(np.uint8)
        for offset in range(0, buffer.bytes, _COMPARE_BYTES):
            piece = original[offset : offset + _COMPARE_BYTES]
            if not np.array_equal(piece, self._device.download(buffer, offset, piece.size)):
                return False
        return True
