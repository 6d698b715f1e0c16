"""One problem set up on a device, on which kernels are verified and then timed."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesweep.core.measurement import KernelError, Measurement, Rigour
from tilesweep.core.problem import Problem
from tilesweep.core.status import Status
from tilesweep.measure.limits import is_large
from tilesweep.measure.worker.device_library import Buffer, Call, DeviceLibrary, LoadedKernel
from tilesweep.measure.worker.operands import Operands, make_operands
from tilesweep.measure.worker.reference import POISON, Reference, make_references
from tilesweep.measure.worker.sample import check_sample, make_samples

_COMPARE_BYTES = 1 << 20
_WORKSPACE, _TABLE = "workspace", "table"
# Unlike the poison, it is a finite and positive number in every type.
_RUBBISH = 0x3C


@dataclass(frozen=True)
class _Check:
    """One launch whose output is compared."""

    exact: bool
    sampled: bool
    workspace_byte: int | None
    """What fills the workspace first. With None it stays as the last launch left it."""
    narrow_sums: bool = False


class ProblemOnDevice:
    def __init__(self, device: DeviceLibrary, problem: Problem, seed: int) -> None:
        self.problem = problem
        self._device, self._seed = device, seed
        self._operands = functools.cache(lambda exact: make_operands(problem, seed, exact=exact))
        self._references: dict[tuple[bool, bool], list[Reference]] = {}
        self._loaded: Operands = self._operands(False)
        # With the workspace and the table of the kernel that is running, if it has them.
        self._buffers = {
            each.name: device.allocate(each.stored_bytes, writable=True)
            if each.is_written
            else self._upload(self._loaded.stored[each.name])
            for each in problem.tensors
        }

    def close(self) -> None:
        for buffer in self._buffers.values():
            self._device.free(buffer)

    def prepare(self, rigour: Rigour, *, sampled: bool) -> None:
        """Work out the answers now, so that they don't count against a kernel's time limit."""
        for check in self._checks(rigour, sampled):
            self._references_for(check)

    def measure(
        self,
        library: str,
        name: str,
        arguments: Sequence[int] = (),
        *,
        sampled: bool,
        rigour: Rigour = Rigour.ONCE,
        is_vendors: bool = False,
        sustained: bool = False,
    ) -> Measurement:
        """Verify and time a kernel. If it fails, raise KernelError: the buffers may be spoilt.

        The vendor's operator gets a tolerance that allows partial sums in the output's type.
        """
        device, problem = self._device, self.problem
        device.load(library)
        kernel = LoadedKernel(library, name, problem.shape, problem.groups, arguments)
        if (reason := kernel.refusal()) is not None:
            return Measurement(Status.REFUSED, reason)
        if size := kernel.workspace_bytes(device.cores):
            self._buffers[_WORKSPACE] = device.allocate(size, writable=True)
        if (table := kernel.table()).size:
            self._buffers[_TABLE] = self._upload(table)

        first, *later = self._checks(rigour, sampled)
        call = self._call(kernel)
        error, compared = self._check(call, replace(first, narrow_sums=is_vendors))
        timed = device.measure_time(call, sustained=sustained)
        if later:
            inputs = "inputs whose sums are exact" if self._operands(True).exact else "other inputs"
            with _saying(f"launched again, on {inputs}"):
                self._check(call, later[0])
        if rigour is Rigour.FINAL:
            self._move_buffers(self._loaded.stored | {_TABLE: table})
            with _saying("launched again, on other buffers"):
                self._check(self._call(kernel), later[1])

        for own in self._buffers.keys() & {_WORKSPACE, _TABLE}:
            device.free(self._buffers.pop(own))
        verified = float(f"{compared / problem.output_elements:.3g}")
        return replace(timed, error=error, verified=verified)

    def _checks(self, rigour: Rigour, sampled: bool) -> list[_Check]:
        checks = [_Check(exact=False, sampled=sampled, workspace_byte=POISON)]
        if rigour is not Rigour.ONCE:
            checks.append(_Check(exact=True, sampled=sampled, workspace_byte=None))
        if rigour is Rigour.FINAL:
            checks.append(
                _Check(exact=False, sampled=is_large(self.problem), workspace_byte=_RUBBISH)
            )
        return checks

    def _references_for(self, check: _Check) -> list[Reference]:
        if (key := (check.exact, check.sampled)) not in self._references:
            operands, truncating = self._operands(check.exact), self._device.truncates_sums
            self._references[key] = (
                make_samples(self.problem, operands, self._seed, truncating=truncating)
                if check.sampled
                else make_references(self.problem, operands, truncating=truncating)
            )
            if not (self.problem.kind.op.is_bundled or check.exact):
                for each in self._references[key]:
                    each.require_narrow_tolerance()
        return [replace(each, narrow_sums=check.narrow_sums) for each in self._references[key]]

    def _call(self, kernel: LoadedKernel) -> Call:
        operands = [buffer for name, buffer in self._buffers.items() if name != _WORKSPACE]
        return kernel.call(operands, self._buffers.get(_WORKSPACE))

    def _upload(self, array: NDArray[Any]) -> Buffer:
        buffer = self._device.allocate(array.nbytes, writable=False)
        self._device.upload(buffer, array)
        return buffer

    def _move_buffers(self, contents: dict[str, NDArray[Any]]) -> None:
        """Give each buffer another address, unless the device has no room for a second copy."""
        for name, old in self._buffers.items():
            try:
                self._buffers[name] = (
                    self._upload(contents[name])
                    if name in contents
                    else self._device.allocate(old.bytes, writable=True)
                )
            except KernelError as error:
                if error.measurement.status is not Status.OUT_OF_MEMORY:
                    raise
            else:
                self._device.free(old)

    def _check(self, call: Call, check: _Check) -> tuple[float, int]:
        """Return the worst error, and how many elements were compared."""
        if self._loaded is not self._operands(check.exact):
            self._loaded = self._operands(check.exact)
            for name, array in self._loaded.stored.items():
                self._device.upload(self._buffers[name], array)
        return self._check_sample(call, check) if check.sampled else self._check_all(call, check)

    def _check_all(self, call: Call, check: _Check) -> tuple[float, int]:
        self._device.compute_sample(False)
        self._run(call, check)
        for name, array in self._loaded.stored.items():
            if not self._holds(self._buffers[name], array):
                raise KernelError(Status.HAZARD, f"out of range: wrote to the input {name}")
        errors = [
            each.check(self._device.download(self._buffers[each.tensor.name], 0, each.tensor.bytes))
            for each in self._references_for(check)
        ]
        return max(errors), self.problem.output_elements

    def _check_sample(self, call: Call, check: _Check) -> tuple[float, int]:
        """Check a sample, which the emulator first tries to compute with only some of its cores.

        Where all cores have a hand in every tile, as with split K, all have to compute.
        """
        samples = self._references_for(check)
        for only_some in (True, False):
            has_gaps = self._device.compute_sample(only_some)
            self._run(call, check)
            results = [
                check_sample(each, self._device, self._buffers[each.tensor.name], has_gaps=has_gaps)
                for each in samples
            ]
            errors, counts = zip(*results, strict=True)
            if all(counts):
                break
        return max(errors), sum(counts)

    def _run(self, call: Call, check: _Check) -> None:
        device, buffers = self._device, self._buffers
        for output in self.problem.outputs:
            device.fill(buffers[output.name], POISON)
        if _WORKSPACE in buffers and check.workspace_byte is not None:
            device.fill(buffers[_WORKSPACE], check.workspace_byte)
        for name, initial in self._loaded.initial.items():
            device.upload(buffers[name], initial)
        device.run(call)
        for name, buffer in buffers.items():
            if not device.guards_intact(buffer):
                whose = name if len(name) == 1 else f"the {name}"
                raise KernelError(Status.HAZARD, f"out of range: wrote to a guard band of {whose}")

    def _holds(self, buffer: Buffer, array: NDArray[Any]) -> bool:
        """Say whether a buffer still holds an array, in pieces that fit the host's cache."""
        original = array.reshape(-1).view(np.uint8)
        for offset in range(0, buffer.bytes, _COMPARE_BYTES):
            piece = original[offset : offset + _COMPARE_BYTES]
            if not np.array_equal(piece, self._device.download(buffer, offset, piece.size)):
                return False
        return True


@contextlib.contextmanager
def _saying(when: str) -> Iterator[None]:
    """Put in a failure's detail which launch it was."""
    try:
        yield
    except KernelError as error:
        failure = error.measurement
        raise KernelError(failure.status, f"{when}: {failure.detail}", failure.error) from None
