"""Running a program to its end, within limits on its time and its output."""

import contextlib
import resource
import subprocess
import tempfile
import time
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from tilesweep.core.commands import kill_with_descendants
from tilesweep.core.measurement import Measurement
from tilesweep.core.status import Status

MAX_OUTPUT_BYTES = 64 << 20
_POLL_S = 0.1
_LAST_LINES = 8
# A variable that a run's processes inherit. It finds those whose parent has ended.
_RUN_VARIABLE = "TILESWEEP_PROGRAM_RUN"


@dataclass(frozen=True)
class Ending:
    """How a program's process ended."""

    process_id: int
    seconds: float
    output: str
    """Both of its streams."""
    exit_code: int
    """Below 0 for a signal."""
    stopped: Measurement | None = None
    """Why we killed it."""

    @property
    def last_lines(self) -> str:
        """The end of its output, with a line break and an indent before each line."""
        lines = self.output[-100_000:].strip().splitlines()[-_LAST_LINES:]
        return "".join(f"\n  {line[:200]}" for line in lines)


def run_process(
    command: Sequence[str], environment: Mapping[str, str], folder: Path, limit_s: float
) -> Ending:
    """Run a command in a folder, with no shell and no input. What it leaves running is killed."""
    began, run = time.monotonic(), uuid.uuid4().hex
    # A file, since a child that it leaves behind would keep a pipe open.
    with (
        tempfile.TemporaryFile() as output,
        subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd=folder,
            env={**environment, _RUN_VARIABLE: run},
        ) as process,
    ):
        stopped = None
        try:
            _limit(process.pid, limit_s)
            while not stopped and not _ends_within(process, _POLL_S):
                stopped = _broken_limit(time.monotonic() - began, limit_s, output.tell())
        finally:
            if process.returncode is None:
                kill_with_descendants(process.pid)
            _kill_leftovers(run)
        exit_code = process.wait()
        stopped = stopped or _broken_limit(0, limit_s, output.tell())
        output.seek(0)
        text = output.read(MAX_OUTPUT_BYTES).decode(errors="replace")
    return Ending(process.pid, time.monotonic() - began, text, exit_code, stopped)


def _kill_leftovers(run: str) -> None:
    """Kill what a run has started, which could keep its card or fill the disk."""
    for process_id in psutil.pids():
        with contextlib.suppress(psutil.Error, OSError):
            if psutil.Process(process_id).environ().get(_RUN_VARIABLE) == run:
                kill_with_descendants(process_id)


def _limit(process_id: int, limit_s: float) -> None:
    """Leave no core file, and have a program that spins end even if we are killed."""
    cpu_s = int(2 * limit_s + 1) * (psutil.cpu_count() or 1)
    # Only Linux has prlimit, and a hard limit may be lower already.
    with contextlib.suppress(AttributeError, OSError, ValueError):
        resource.prlimit(process_id, resource.RLIMIT_CORE, (0, 0))
        resource.prlimit(process_id, resource.RLIMIT_CPU, (cpu_s, cpu_s))


def _ends_within(process: subprocess.Popen[bytes], seconds: float) -> bool:
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(seconds)
    return process.returncode is not None


def _broken_limit(seconds: float, limit_s: float, output_bytes: int) -> Measurement | None:
    if seconds > limit_s:
        return Measurement(Status.TIMEOUT, f"it had not ended after {limit_s:.4g} s (timeout_s)")
    if output_bytes > MAX_OUTPUT_BYTES:
        why = f"it printed over {MAX_OUTPUT_BYTES >> 20} MiB, which is the limit"
        return Measurement(Status.DEVICE_FAULT, why)
    return None
