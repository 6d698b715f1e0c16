"""One trial of a built program: its runs, their verdict, and its time."""

import shutil
import statistics
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tilesweep.core.errors import UserError
from tilesweep.core.measurement import Measurement
from tilesweep.core.status import Status
from tilesweep.measure.cards.device import Launches, ProgramStart
from tilesweep.measure.cards.supervisor import Supervisor
from tilesweep.measure.programs.process import Ending, run_process
from tilesweep.measure.programs.verdict import Standard, fault_in

PROGRAM_METHOD = "programs-2"
"""Part of the key of a program's measurement. Change it when the verdict or the timing does."""

# What fills memory that nothing wrote. The first is large and finite in every type, so that a
# comparison which passes NaN still fails. The second is NaN, which a product with 0 doesn't hide.
_USUAL_FILL, _FINAL_FILL = 0x5A, 0xFF
_RUNS_UNDER_NOISE = 5


@dataclass(frozen=True)
class ProgramTrial:
    executable: Path
    arguments: Sequence[str]
    files: Sequence[Path]
    """Each is copied to the folder in which it runs."""
    helpers: Mapping[str, Path]
    """The device's own libraries for programs."""
    standard: Standard
    limit_s: float
    final: bool = False


@dataclass(frozen=True)
class Outcome:
    measurement: Measurement
    ending: Ending
    launches: Launches


def measure_program(supervisor: Supervisor, trial: ProgramTrial) -> Outcome:
    """Run a program, several times on a card, and give it the median of its launches' sums."""
    runs: list[list[float]] = []
    for _ in range(_RUNS_UNDER_NOISE if supervisor.worker_start.context.device.has_noise else 1):
        supervisor.before_each()
        ending, launches = _run(supervisor, trial)
        if fault := fault_in(ending, launches, trial.standard):
            return Outcome(supervisor.stamped(fault), ending, launches)
        runs.append(launches.times_us)
    # A run whose log lacks a launch would seem faster.
    most = max(map(len, runs))
    times_us = [sum(each) for each in runs if len(each) == most]
    lower, median, upper = statistics.quantiles(times_us * 2, method="inclusive")
    spread = round((upper - lower) / median, 5)
    timed = Measurement(Status.OK, "", round(median, 3), spread, len(times_us))
    return Outcome(supervisor.stamped(timed), ending, launches)


def _run(supervisor: Supervisor, trial: ProgramTrial) -> tuple[Ending, Launches]:
    """Run it once in a new folder, so that it finds nothing that another run wrote."""
    worker = supervisor.worker_start
    with tempfile.TemporaryDirectory(prefix="tilesweep-", ignore_cleanup_errors=True) as temporary:
        scratch, folder = Path(temporary, "device"), Path(temporary, "run")
        scratch.mkdir()
        _copy_files(trial.files, folder)
        fill = _FINAL_FILL if trial.final else _USUAL_FILL
        start = ProgramStart(worker, trial.executable, trial.helpers, scratch, fill)
        command, environment = worker.context.device.program_command(start)
        try:
            ending = run_process([*command, *trial.arguments], environment, folder, trial.limit_s)
        except OSError as error:
            raise UserError(
                f"The built program can't be started in {tempfile.gettempdir()}: {error.strerror}. "
                "It must be an executable, and $TMPDIR must allow those."
            ) from None
        supervisor.own_too(ending.process_id)
        return ending, worker.context.device.launches_of(start)


def _copy_files(files: Sequence[Path], folder: Path) -> None:
    folder.mkdir()
    for path in files:
        if path.is_dir():
            shutil.copytree(path, folder / path.name, copy_function=_copy)
        else:
            _copy(path, folder / path.name)


def _copy(original: str | Path, copy: str | Path) -> None:
    """Copy a file so that the program may write to it, and run it if it is a script."""
    Path(shutil.copy(original, copy)).chmod(Path(original).stat().st_mode | 0o600)
