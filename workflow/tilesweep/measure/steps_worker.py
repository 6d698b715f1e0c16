"""A worker that can stop part of the way through its check of the timer. See steps.py."""

from tilesweep.backends.ascend.cards.npu_device import NpuDevice
from tilesweep.core.measurement import Measurement
from tilesweep.core.status import Status
from tilesweep.measure.worker.device_library import bare_call
from tilesweep.measure.worker.server import Worker, serve

# The first launches pay for loading the kernel onto the card.
_TIMED_LAUNCHES = 3


class StepWorker(Worker):
    def check_timer(self, library: str, last_step: str = "time") -> Measurement:
        device = self._device
        assert device
        call = bare_call(library, "empty_launch")
        if last_step != "load":
            device.run(call)
        if last_step != "time":
            return Measurement(Status.OK)
        time_us = min(device.time(call, _TIMED_LAUNCHES))
        error = device.prefetch_error() if isinstance(device, NpuDevice) else 0
        detail = f"the prefetch fails with ACL {error}" if error else ""
        return Measurement(Status.OK, detail, time_us=time_us)


if __name__ == "__main__":
    serve(StepWorker())
