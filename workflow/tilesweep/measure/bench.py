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
        self._inputs = []
        for array in self._reference.inputs:
            self._inputs.append(device.allocate(array.nbytes, writable=False))
            device.upload(self._inputs[-1], array)
        self._output = device.allocate(problem.output_bytes, writable=True)

    def close(self) -> None:
        for buffer in (*self._inputs, self._output):
            self._device.free(buffer)

    def measure(self, library: str, name: str) -> Measurement:
        """Raises KernelError if the kernel fails. The bench may then be spoilt."""
        device = self._device
        kernel = LoadedKernel(library, name, self._reference.problem.shape)
        if (reason := kernel.refusal()) is not None:
            return Measurement(Status.REFUSED, reason)
        size = kernel.workspace_bytes(device.cores)
        workspace = device.allocate(size, writable=True) if size else None
        written = [self._output, workspace] if workspace else [self._output]
        for buffer in written:
            device.fill(buffer, POISON)

        call = kernel.call([*self._inputs, self._output], workspace)
        device.run(call)
        self._check_no_stray_writes(written)
        error = self._reference.check(device.download(self._output, 0, self._output.bytes))
        timing = time_until_stable(functools.partial(device.time, call))

        if workspace:
            device.free(workspace)
        return Measurement(
            Status.OK,
            time_us=timing.median_us,
            spread=timing.spread,
            samples=timing.samples,
            error=error,
        )

    def _check_no_stray_writes(self, written: list[Buffer]) -> None:
        names = ("A", "B", "the output", "the workspace")
        for name, buffer in zip(names, self._inputs + written, strict=False):
            if not self._device.guards_intact(buffer):
                raise KernelError(Status.HAZARD, f"out of range: wrote to a guard band of {name}")
        for name, buffer, array in zip(names, self._inputs, self._reference.inputs, strict=False):
            if not self._holds(buffer, array):
                raise KernelError(Status.HAZARD, f"out of range: wrote to the input {name}")

    def _holds(self, buffer: Buffer, array: NDArray[Any]) -> bool:
        """Compare in pieces that stay in the host's cache."""
        original = array.reshape(-1).view(np.uint8)
        for offset in range(0, buffer.bytes, _COMPARE_BYTES):
            piece = original[offset : offset + _COMPARE_BYTES]
            if not np.array_equal(piece, self._device.download(buffer, offset, piece.size)):
                return False
        return True
