"""Starting a program on the emulator, and reading what the emulator logged for it."""

import contextlib
import functools
import os
import re
import shutil
import signal
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from tilesweep.backends.ascend.emulator.chip_table import chip_environment
from tilesweep.backends.ascend.emulator.program_errors import LIBRARY
from tilesweep.backends.ascend.toolchain.emulator import RUNTIME_NAME
from tilesweep.core.commands import capture
from tilesweep.core.status import Status
from tilesweep.hardware.chip import Chip

_EXECUTABLE, _LOG = "program", "launches.log"
TRACE = f"{_LOG}.trace"
"""The list of instructions, in the scratch folder."""

_HAZARD, _NO_MEMORY = "599001", "207001"
_CORES = {(1, 0): "cube", (0, 1): "vector", (1, 1): "mixed 1:1", (1, 2): "mixed 1:2"}
_MOST_FAULTS = 20
_LARGEST_UB_BYTES = 256 << 10


@dataclass(frozen=True)
class Launch:
    kernel: str
    """As the launch spells it."""
    blocks: int
    cores: str
    """`cube`, `vector`, `mixed 1:1` or `mixed 1:2`."""
    time_us: float
    trace_bytes: range = range(0)
    """Its part of the list of instructions."""


@dataclass(frozen=True)
class Fault:
    status: Status
    message: str


@dataclass
class LaunchLog:
    launches: list[Launch] = field(default_factory=list)
    """Those that ran to their end."""
    faults: list[Fault] = field(default_factory=list)
    """The first few that differ. A crash is one."""
    nans_read_back: int = 0
    """In all copies to the host, of the types that kernels stored there."""
    unfinished: str | None = None
    """The kernel that was running when the program ended or was killed, if any."""


def prepare(
    executable: Path,
    runtime_library: Path,
    chip: Chip,
    scratch: Path,
    fill: int = 0x5A,
    traced_instructions: int = 0,
) -> tuple[list[str], dict[str, str]]:
    """Return the command that runs a cached program, and its whole environment.

    `scratch` is an empty folder, which must last until `read_log` has read it. `fill` is the
    byte in memory that nothing has written. 0x5A is large in every type, and 0xFF is NaN, which
    many programs' comparisons let through.
    """
    scratch = scratch.absolute()
    program = Path(shutil.copyfile(executable, scratch / _EXECUTABLE))
    program.chmod(0o700)
    (scratch / RUNTIME_NAME).symlink_to(runtime_library.absolute())
    own = chip_environment(chip) | {"TILESWEEP_EMULATOR_LOG": str(scratch / _LOG)}
    own |= {
        "TILESWEEP_EMULATOR_FILL": str(fill),
        "TILESWEEP_EMULATOR_TRACE_LINES": str(traced_instructions),
    }
    return [str(program)], os.environ | own


def read_log(scratch: Path) -> LaunchLog:
    """Read the log of a program that has ended in any way. host/program_log.h has its format."""
    path, log = scratch / _LOG, LaunchLog()
    lines = path.read_text(errors="replace").split("\n")[:-1] if path.exists() else []
    users_line = functools.cache(functools.partial(_users_line, scratch / _EXECUTABLE))
    # More than one only if the program has forked.
    running: list[list[str]] = []
    traced = 0
    for kind, *fields in (line.split("\t") for line in lines):
        if kind == "start":
            running.append(fields)
        elif kind == "end":
            kernel, blocks, cube, vector, _ = running.pop()
            nanoseconds, size = map(int, fields)
            if nanoseconds >= 0:
                cores, part = _CORES[int(cube), int(vector)], range(traced, size)
                log.launches.append(Launch(kernel, int(blocks), cores, nanoseconds / 1000, part))
            traced = size
        elif kind == "nans":
            log.nans_read_back += int(fields[0])
        elif len(log.faults) < _MOST_FAULTS:
            launch = _launch_words(running[-1][0], users_line(running[-1][-1])) if running else ""
            if kind == "crash":
                fault = _crash(int(fields[0]), int(fields[1]), users_line(fields[-1]), launch)
            else:
                where = launch or _at("called", users_line(fields[-1]))
                fault = _fault(fields[0], fields[1], where)
            log.faults += [] if fault in log.faults else [fault]
    log.unfinished = running[-1][0] if running else None
    return log


def _launch_words(kernel: str, line: str | None) -> str:
    return f"in {kernel}, launched at {line}" if line else f"in {kernel}"


def _fault(code: str, message: str, where: str) -> Fault:
    if code == _HAZARD or message.startswith("out of range"):
        status = Status.HAZARD
    else:
        status = Status.OUT_OF_MEMORY if code == _NO_MEMORY else Status.DEVICE_FAULT
    return Fault(status, f"{message} ({where})" if where else message)


def _crash(number: int, address: int, line: str | None, launch: str) -> Fault:
    what = f"{signal.strsignal(number)}".lower() + (f" at {line}" if line else "")
    if launch:
        may_be_local = number == signal.SIGSEGV and address < _LARGEST_UB_BYTES
        hint = "; the pointer is null, or into UB, which is not emulated" if may_be_local else ""
        return Fault(Status.HAZARD, f"a kernel crashed: {what}{hint} ({launch})")
    return Fault(Status.DEVICE_FAULT, f"the host's code crashed: {what}")


def _at(verb: str, line: str | None) -> str:
    return f"{verb} at {line}" if line else ""


def _users_line(executable: Path, stack: str) -> str | None:
    """Return the innermost of a stack's lines that is in the user's own files."""
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        found = capture(["addr2line", "-i", "-e", str(executable), *stack.split()], 60).stdout
        for file, line in re.findall(r"^(.*):([1-9]\d*)(?: \(.*\))?$", found, re.MULTILINE):
            if not file.startswith(LIBRARY) and not file.endswith((".ii", "??")):
                return f"{Path(file).name}:{line}"
    return None
