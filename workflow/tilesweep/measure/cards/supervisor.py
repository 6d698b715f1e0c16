"""Runs kernels in a worker process, and replaces the worker when one of them fails."""

import contextlib
import json
import logging
import os
import selectors
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Literal, Self

from tilesweep.core.errors import UserError
from tilesweep.core.kernel import source_name
from tilesweep.core.measurement import CardError, Measurement, Rigour, death_by_signal
from tilesweep.core.paths import without_folders
from tilesweep.core.problem import Problem
from tilesweep.core.slurm import node_name
from tilesweep.core.status import Status
from tilesweep.hardware.processor import Processor
from tilesweep.measure.cards.card import Card
from tilesweep.measure.cards.device import DeviceContext, WorkerStart
from tilesweep.measure.clocks import Clocks
from tilesweep.measure.limits import time_limit_s
from tilesweep.store.cache import Cache

_START_LIMIT_S = 120
_HARMLESS = (Status.OK, Status.REFUSED)

Step = Literal["load", "launch", "time"]

logger = logging.getLogger(__name__)


class Supervisor:
    """Starts a worker, sends it kernels to measure, and replaces it when one fails.

    It never resets a card: ending the worker frees all that the worker held.
    """

    def __init__(
        self,
        context: DeviceContext,
        cache: Cache,
        chip: Processor,
        seed: int,
        timeout_s: float | None = None,
        card: Card | None = None,
    ) -> None:
        self.card = card.number if card else None
        """Its number, for the rows."""
        self.doubt = ""
        """Why no time taken from now on can be trusted."""
        self.failures = 0
        self.worker_ids: list[int] = []
        """Of every worker so far."""
        self.before_each: Callable[[], None] = lambda: None
        self._context, self._card = context, card
        self._grace_s = context.device.warm_up_s + context.device.sustained_s
        self._cache = cache
        self._chip = chip
        self._seed = seed
        self._timeout_s = timeout_s
        self._worker: subprocess.Popen[bytes] | None = None
        self._prepared: tuple[Problem, dict[str, Any]] | None = None
        self._has_run_kernels = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    @property
    def has_worker(self) -> bool:
        return self._worker is not None

    @property
    def worker_start(self) -> WorkerStart:
        return WorkerStart(self._context, self._card, self._cache, self._chip, self._timeout_s)

    def own_too(self, process_id: int) -> None:
        """Count a process that has ended among ours, since the driver may still list it."""
        self.worker_ids.insert(0, process_id)

    def start(self) -> str:
        """Start a new worker, and return the name that its device gives for the chip."""
        self._stop()
        module, environment, arguments = self._worker_setup()
        self._worker = subprocess.Popen(
            [sys.executable, "-P", "-m", module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
        )
        self.worker_ids.append(self._worker.pid)
        opened = self._ask("open", arguments, _START_LIMIT_S)
        if opened.status is not Status.OK:
            raise CardError(f"The device can't be opened: {opened.detail}.")
        return opened.detail

    def _worker_setup(self) -> tuple[str, dict[str, str], dict[str, Any]]:
        """Return the worker's module, its environment, and the arguments of its `open`."""
        device = self._context.device
        environment = device.worker_environment(self._context.timer, self._chip)
        return device.worker_module, environment, device.worker_arguments(self.worker_start)

    def check_timer(self, library: Path) -> str:
        """Time the empty kernel on a card. Return what went wrong, if anything did."""
        self.start()
        return self._ask("check_timer", {"library": str(library)}, _START_LIMIT_S).detail

    def try_step(self, step: Step, library: Path) -> Measurement:
        """Load, launch or time the empty kernel. An `ok` may name a fault of the L2 flush."""
        try:
            if not self.has_worker:
                self.start()
            request = {"library": str(library), "last_step": step}
            return self._ask("try_empty_kernel", request, _START_LIMIT_S)
        except CardError as error:
            return Measurement(Status.DEVICE_FAULT, str(error))

    def read_clocks(self, expected: Clocks | None = None) -> Clocks:
        """Return a GPU's clocks and power limit. That is quick if they are as expected."""
        if self._worker is None:
            self.start()
        suspect_worker = self._has_run_kernels
        reply = self._ask(
            "read_clocks", {"expected": expected and asdict(expected)}, _START_LIMIT_S
        )
        if reply.status is Status.OK:
            return Clocks(**json.loads(reply.detail))
        if suspect_worker:
            return self.read_clocks(expected)
        raise CardError(f"an empty kernel doesn't run: {reply.detail}")

    def clock_difference(self) -> str:
        """Return how a GPU's clocks or power limit differ from the sweep's, or ""."""
        if not (expected := self._context.clocks):
            return ""
        return self.read_clocks(expected).difference(expected, self._chip.name)

    def measure(
        self,
        problem: Problem,
        library: Path,
        name: str,
        arguments: Sequence[int] = (),
        *,
        sampled: bool = False,
        rigour: Rigour = Rigour.ONCE,
        limit_s: float | None = None,
        sustained: bool = False,
    ) -> Measurement:
        """Verify and time a kernel, which finds `arguments` after its shape.

        `sampled` checks only a sample of the output. `sustained` times it for longer on a GPU.
        """
        self.before_each()
        limit_s = limit_s or self._timeout_s or time_limit_s(problem)
        kernel = {
            "library": str(library),
            "name": source_name(name),
            "arguments": list(arguments),
            "is_vendors": self._is_vendors(library),
            "sustained": sustained,
        }
        checks, suspect_worker = {"sampled": sampled, "rigour": rigour}, self._has_run_kernels
        result = self._attempt(problem, kernel, checks, limit_s)
        # An earlier kernel may have passed its checks and still damaged the process, so a failure
        # counts only in a new one. A timeout is too dear to repeat, and the next run retries it.
        if suspect_worker and result.status not in (*_HARMLESS, Status.TIMEOUT):
            result = self._attempt(problem, kernel, checks, limit_s)
        if result.status not in _HARMLESS:
            logger.warning("%s on %s: %s: %s", name, problem, result.status, result.detail)
        return self.stamped(result)

    def stamped(self, result: Measurement) -> Measurement:
        """Add where a result was taken, and any doubt about it. Count it if it is a failure."""
        self.failures += result.status not in _HARMLESS
        result = result.doubted(self.doubt)
        return replace(
            result, detail=without_folders(result.detail), host=node_name(), card=self.card
        )

    def _is_vendors(self, library: Path) -> bool:
        build = self._context.runtime.vendor_gemm
        vendors = build.library if build else None
        return vendors is not None and library == self._cache.library_path(vendors)

    def _attempt(
        self, problem: Problem, kernel: dict[str, Any], checks: dict[str, Any], limit_s: float
    ) -> Measurement:
        if self._worker is None:
            self.start()
        if self._prepared != (problem, checks):
            spec = problem.kind.op.spec
            users_op = {"op_file": spec.file and str(spec.file), "op_sha256": spec.sha256}
            request = {"problem": asdict(problem) | users_op, "seed": self._seed} | checks
            prepared = self._ask("prepare", request, _START_LIMIT_S + time_limit_s(problem))
            if prepared.status is not Status.OK:
                return replace(prepared, detail=f"while making the inputs: {prepared.detail}")
            self._prepared = problem, checks
        self._has_run_kernels = True
        return self._ask("measure", kernel | checks, limit_s)

    def _ask(self, step: str, arguments: dict[str, Any], limit_s: float) -> Measurement:
        worker = self._worker
        assert worker
        assert worker.stdin
        assert worker.stdout
        with contextlib.suppress(BrokenPipeError):  # A dead worker shows as an empty reply.
            os.write(worker.stdin.fileno(), json.dumps({"step": step} | arguments).encode() + b"\n")
        with selectors.DefaultSelector() as selector:
            selector.register(worker.stdout, selectors.EVENT_READ)
            answered = selector.select(limit_s + self._grace_s)
        if not answered:
            reply = Measurement(Status.TIMEOUT, f"no result after {limit_s:.4g} s (timeout_s)")
        elif line := worker.stdout.readline():
            record = json.loads(line)
            if "card_error" in record:
                self._stop()
                raise CardError(record["card_error"])
            if "user_error" in record:
                self._stop()
                raise UserError(record["user_error"])
            reply = Measurement.from_record(record)
        else:
            reply = _cause_of_death(worker.wait())
        if reply.status not in _HARMLESS:
            self._stop()
        return reply

    def _stop(self) -> None:
        if self._worker:
            with self._worker:
                self._worker.kill()
        self._worker, self._prepared, self._has_run_kernels = None, None, False


def _cause_of_death(exit_code: int) -> Measurement:
    exited = Measurement(Status.DEVICE_FAULT, f"the worker exited with status {exit_code}")
    return death_by_signal("the worker", exit_code) or exited
