"""Kernels' durations from an NPU's task log, through MSPTI (native/device/mspti.cpp)."""

import ctypes
import time
from collections.abc import Callable
from ctypes import c_double, c_uint32, c_void_p

from tilesweep.backends.ascend.cards.aclnn.kernel import ready_for
from tilesweep.core.measurement import KernelError
from tilesweep.core.status import Status
from tilesweep.measure.worker.device_library import Call

# How long each try of a batch waits for its records. The log usually arrives within 20 ms.
_WAIT_LIMITS_S = (0.1, 0.5, 1.5)
_POLL_S = 0.001
# How far a launch may seem to outlast the events around it, since both times are rounded.
_SLACK_SHARE, _SLACK_US = 0.01, 1.0

_TakeKernel = ctypes.CFUNCTYPE(None, c_uint32, c_double)

Launches = list[list[float]]
"""For each launch of a batch, the microseconds of each of its kernels."""


class MsptiTimer:
    """Times batches of launches. A process has at most one, which keeps MSPTI enabled."""

    def __init__(self, library: str, time_with_events: Callable[[Call, int], list[float]]) -> None:
        self._library = ctypes.CDLL(library)
        self._time_with_events = time_with_events
        self._driver_holds_log = False
        _check(self._library.ts_trace_open())

    def time(self, call: Call, count: int) -> list[float]:
        """Launch so many times, and return each launch's microseconds, summed over its kernels."""
        # Only a second launch shows that the first has all its records.
        launches, fault = self._trace(call, max(count, 2))
        if fault:
            advice = "stop other profilers, or set timer=events"
            raise KernelError(Status.DEVICE_FAULT, f"{fault}; {advice}")
        return [sum(kernels_us) for kernels_us in launches[:count]]

    def check(self, call: Call) -> None:
        """Time `call`, which is one kernel, and raise KernelError unless MSPTI sees just that."""
        launches, fault = self._trace(call, 3)
        if fault or len(launches[0]) != 1:
            raise KernelError(Status.DEVICE_FAULT, fault or _describe_count(launches))

    def _trace(self, call: Call, count: int) -> tuple[Launches, str | None]:
        """Run a batch until its records are usable. Return the last try's records and fault."""
        numbered_launch = ctypes.cast(self._library.ts_trace_launch, c_void_p)
        numbered_call = Call(numbered_launch, call.shape, call.operands, call.workspace)
        for limit_s in _WAIT_LIMITS_S:
            self._library.ts_trace_begin(c_void_p(call.launch))
            with ready_for(call, count):
                events_us = self._time_with_events(numbered_call, count)
            launches = self._wait_for_records(count, limit_s)
            if (fault := _find_fault(launches, events_us)) is None:
                break
        return launches, fault

    def _wait_for_records(self, count: int, limit_s: float) -> Launches:
        """Poll until the batch's records are complete or the time is up, and return them."""
        if self._driver_holds_log:
            _check(self._library.ts_trace_flush_driver())
        deadline, timed_out = time.monotonic() + limit_s, False
        while not _is_complete(launches := self._read(count)):
            if timed_out:
                # The 950's driver has no period for its log, and may hold it until it is asked.
                _check(self._library.ts_trace_flush_driver())
                launches = self._read(count)
                self._driver_holds_log |= _is_complete(launches)
                break
            time.sleep(_POLL_S)
            timed_out = time.monotonic() > deadline
        return launches

    def _read(self, count: int) -> Launches:
        """Return the batch's records that have arrived so far."""
        launches: Launches = [[] for _ in range(count)]
        take = _TakeKernel(lambda launch, time_us: launches[launch].append(time_us))
        _check(self._library.ts_trace_read(take))
        return launches


def _is_complete(launches: Launches) -> bool:
    """Return whether every launch has as many records as the first, and at least one.

    The log is in order, so the first launch has all its records once a later one has any.
    """
    kernels_per_launch = len(launches[0])
    return kernels_per_launch > 0 and all(len(each) == kernels_per_launch for each in launches)


def _find_fault(launches: Launches, events_us: list[float]) -> str | None:
    """Return why a batch's records can't be used, or None if they can."""
    if not _is_complete(launches):
        return _describe_count(launches)
    for launch_us, around_us in zip(map(sum, launches), events_us, strict=True):
        if launch_us > around_us * (1 + _SLACK_SHARE) + _SLACK_US:
            return f"MSPTI gave {launch_us:.1f} us for a launch that took {around_us:.1f} by events"
    return None


def _describe_count(launches: Launches) -> str:
    return f"MSPTI gave {sum(map(len, launches))} records for {len(launches)} launches"


def _check(result: int) -> None:
    if result:
        raise KernelError(Status.DEVICE_FAULT, f"MSPTI returned error {result}")
