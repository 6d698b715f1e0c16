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
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tilesweep.core.errors import UserError
from tilesweep.core.measurement import CardError, KernelError, Measurement, Rigour
from tilesweep.core.problem import Op, Problem
from tilesweep.core.status import Status
from tilesweep.measure.limits import weights_key
from tilesweep.measure.worker.device_library import DeviceLibrary, bare_call
from tilesweep.measure.worker.problem_on_device import ProblemOnDevice
from tilesweep.ops.users import ops_in

# The first launches pay for loading the kernel onto the card.
_TIMED_LAUNCHES = 3


class Worker:
    """Each public method answers the request of its name."""

    def __init__(self, open_device: Callable[..., DeviceLibrary] = DeviceLibrary) -> None:
        self._open_device = open_device
        self._device: DeviceLibrary | None = None
        self._on_device: ProblemOnDevice | None = None

    def open(self, **arguments: Any) -> Measurement:
        self._device = self._open_device(**arguments)
        return Measurement(Status.OK, self._device.chip_name)

    def check_timer(self, library: str) -> Measurement:
        assert self._device
        self._device.check_timer(bare_call(library, "empty_launch"))
        return Measurement(Status.OK)

    def try_empty_kernel(self, library: str, last_step: str) -> Measurement:
        """Load, launch and time the empty kernel, as far as `last_step`."""
        assert self._device
        call = bare_call(library, "empty_launch")
        if last_step != "load":
            self._device.run(call)
        if last_step != "time":
            return Measurement(Status.OK)
        time_us = min(self._device.time(call, _TIMED_LAUNCHES))
        return Measurement(Status.OK, self._device.flush_fault(), time_us=time_us)

    def prepare(
        self, problem: dict[str, Any], seed: int, sampled: bool, rigour: str
    ) -> Measurement:
        assert self._device
        wanted = problem_from(problem)
        if reason := wanted.refusal:
            # The worker lives on, and its parent counts on the problem that it had.
            return Measurement(Status.REFUSED, reason)
        if self._on_device and weights_key(self._on_device.problem) != weights_key(wanted):
            self._on_device.close()
            self._on_device = None
        self._on_device = self._on_device or ProblemOnDevice(self._device, wanted, seed)
        if self._on_device.problem != wanted:
            self._on_device.turn_to(wanted)
        self._on_device.prepare(Rigour(rigour), sampled=sampled)
        return Measurement(Status.OK)

    def measure(
        self, library: str, name: str, arguments: list[int], rigour: str, **options: bool
    ) -> Measurement:
        assert self._on_device
        return self._on_device.measure(library, name, arguments, rigour=Rigour(rigour), **options)

    def answer(self, request: dict[str, Any]) -> Measurement:
        try:
            reply: Measurement = getattr(self, request.pop("step"))(**request)
        except KernelError as error:
            return error.measurement
        except MemoryError:
            return Measurement(Status.OUT_OF_MEMORY, "the host ran out of memory")
        except OSError as error:
            return Measurement(Status.DEVICE_FAULT, f"can't load a library: {error}")
        return reply


def problem_from(record: dict[str, Any]) -> Problem:
    """Read a request's problem, and declare its op if that is a user's."""
    if file := record["op_file"]:
        for spec in ops_in(Path(file), record["op_sha256"]):
            Op.declare(spec)
    return Problem.from_record(record)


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
        except UserError as error:
            reply = {"user_error": str(error)}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    serve(Worker())
