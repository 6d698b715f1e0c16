"""The child process that loads kernels, so that a crash or a hang costs only this process.

It reads one JSON request a line, and answers each with one line. supervisor.py is the other end.
"""

import json
import os
import queue
import resource
import signal
import sys
import threading
from dataclasses import asdict
from typing import Any

from tilesweep.backends.ascend.cards.npu_device import NpuDevice
from tilesweep.backends.nvidia.cards.gpu_device import GpuDevice
from tilesweep.core.measurement import CardError, KernelError, Measurement, Rigour
from tilesweep.core.problem import Kind, Problem, Shape
from tilesweep.core.status import Status
from tilesweep.measure.clocks import Clocks
from tilesweep.measure.worker.device_library import DeviceLibrary, bare_call
from tilesweep.measure.worker.problem_on_device import ProblemOnDevice

_CARDS: dict[str, type[DeviceLibrary]] = {"npu": NpuDevice, "gpu": GpuDevice}


class Worker:
    def __init__(self) -> None:
        self._device: DeviceLibrary | None = None
        self._bench: ProblemOnDevice | None = None

    def open(self, acl_library: str, device_library: str) -> Measurement:
        self._device = DeviceLibrary(acl_library, device_library)
        return Measurement(Status.OK, self._device.chip_name)

    def open_card(self, device: str, **arguments: Any) -> Measurement:
        self._device = _CARDS[device](**arguments)
        return Measurement(Status.OK, self._device.chip_name)

    def check_timer(self, library: str) -> Measurement:
        assert self._device
        self._device.check_timer(bare_call(library, "empty_launch"))
        return Measurement(Status.OK)

    def read_clocks(self, expected: dict[str, int | None] | None) -> Measurement:
        """Return a GPU's clocks, as JSON in the detail."""
        assert isinstance(self._device, GpuDevice)
        clocks = self._device.read_clocks(Clocks(**expected) if expected else None)
        return Measurement(Status.OK, json.dumps(asdict(clocks)))

    def prepare(
        self, problem: dict[str, Any], seed: int, sampled: bool, rigour: str
    ) -> Measurement:
        assert self._device
        if self._bench and self._bench.problem != problem_from(problem):
            self._bench.close()
            self._bench = None
        self._bench = self._bench or ProblemOnDevice(self._device, problem_from(problem), seed)
        self._bench.prepare(Rigour(rigour), sampled=sampled)
        return Measurement(Status.OK)

    def measure(
        self, library: str, name: str, arguments: list[int], rigour: str, **options: bool
    ) -> Measurement:
        assert self._bench
        return self._bench.measure(library, name, arguments, rigour=Rigour(rigour), **options)

    def answer(self, request: dict[str, Any]) -> Measurement:
        steps: dict[str, Any] = {
            "open": self.open,
            "open_card": self.open_card,
            "check_timer": self.check_timer,
            "read_clocks": self.read_clocks,
            "prepare": self.prepare,
            "measure": self.measure,
        }
        try:
            reply: Measurement = steps[request.pop("step")](**request)
        except KernelError as error:
            return error.measurement
        except MemoryError:
            return Measurement(Status.OUT_OF_MEMORY, "the host ran out of memory")
        except OSError as error:
            return Measurement(Status.DEVICE_FAULT, f"can't load a library: {error}")
        return reply


def problem_from(record: dict[str, Any]) -> Problem:
    kind = Kind.from_row(record["kind"])
    return Problem(kind, Shape(**record["shape"]), tuple(record["groups"]))


def _listen(requests: "queue.SimpleQueue[str]") -> None:
    """Pass requests on. The pipe closes when the parent dies, and then so does this process."""
    for line in sys.stdin:
        requests.put(line)
    os._exit(0)


def serve(worker: Worker) -> None:
    # Replies get a descriptor of their own, so that what a kernel prints goes to the log.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    requests: queue.SimpleQueue[str] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()
    while True:
        try:
            reply = worker.answer(json.loads(requests.get())).to_record()
        except CardError as error:
            reply = {"card_error": str(error)}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    serve(Worker())
