"""Building and running a program as it is written, which sets the standard for its variants."""

import re
from dataclasses import replace

from tilesweep.core.errors import UserError
from tilesweep.core.problem import NO_SHAPE, PROGRAM
from tilesweep.core.status import Status
from tilesweep.families.candidates import default_kernel
from tilesweep.measure.cards.device import DeviceContext, link_libraries
from tilesweep.measure.cards.supervisor import Supervisor
from tilesweep.measure.programs.trial import Outcome, measure_program
from tilesweep.measure.programs.verdict import Standard
from tilesweep.stages.measuring.measurer import CachedMeasurer
from tilesweep.stages.work.records import AsWritten, Probe, ProgramProbe
from tilesweep.stages.work.sources import write_sources
from tilesweep.stages.work.workspace import Workspace
from tilesweep.store.cache import Cache
from tilesweep.store.files import adapter_for
from tilesweep.sweep.sweep import Sweep
from tilesweep.toolchain.batches import Build, build_kernels

_JOURNAL = "programs-as-written"
_LIMIT_S = 600
_OPENS_A_FILE = r"fopen|fstream|ReadFile"
_READS_RUBBISH = (
    "It was right until memory that nothing wrote held NaN, so its result seems to depend on such "
    "memory. Write that memory first: a product with 0 doesn't clear it."
)


def try_as_written(work: Workspace, sweep: Sweep, probe: Probe, context: DeviceContext) -> Probe:
    """Add what the program does on each problem. Raises UserError if it isn't right."""
    assert sweep.host_compiler
    assert sweep.running
    cache = Cache(sweep.cache_dir)
    helpers = sweep.device.program_helpers(
        context, sweep.host_compiler, sweep.kernel_toolchain, cache
    )
    build = _build(work, sweep, context, cache)
    lenient = Standard(sweep.running.expect)
    unknown = [AsWritten(lenient, lenient, 0)] * len(sweep.problems)
    found = ProgramProbe(helpers, build.inputs, unknown)
    measurer = CachedMeasurer(work, sweep, replace(probe, program=found))
    return replace(probe, program=replace(found, as_written=_run(measurer, build)))


def _build(work: Workspace, sweep: Sweep, context: DeviceContext, cache: Cache) -> Build:
    family = sweep.family(PROGRAM)
    kernel = default_kernel(family, sweep.problems[0].kind)
    write_sources([kernel], work, sweep)
    source, link = work.source(kernel.name, sweep), link_libraries(context.runtime, cache)
    toolchain = sweep.toolchains[PROGRAM]
    build = build_kernels([source], toolchain, link, cache, keep_failures=False)[source]
    if not build.library:
        raise UserError(f"{family.template.name} doesn't build as it is written: {build.error}")
    return build


def _run(measurer: CachedMeasurer, build: Build) -> list[AsWritten]:
    sweep, records = measurer.sweep, adapter_for(AsWritten)
    known: dict[int, AsWritten] = {
        index: records.validate_python(entry.record)
        for index in range(len(sweep.problems))
        for entry in measurer.recall(_JOURNAL, index, [build.key]).values()
    }

    def run(supervisor: Supervisor, index: int) -> tuple[Outcome, Outcome | None]:
        """Return the usual run, and if that was right, the final check."""
        trial = measurer.program_trial(index, build)
        trial = replace(trial, limit_s=sweep.settings.timeout_s or _LIMIT_S)
        usual = measure_program(supervisor, trial)
        if usual.measurement.status is not Status.OK:
            return usual, None
        return usual, measure_program(supervisor, replace(trial, final=True))

    missing = [index for index in range(len(sweep.problems)) if index not in known]
    for number, (usual, final) in measurer.runner().each(run, missing) if missing else ():
        index = missing[number]
        if not final:
            raise UserError(_why_it_stops(sweep, index, usual) + _hint_on_files(sweep))
        if final.measurement.status is not Status.OK:
            raise UserError(f"{_why_it_stops(sweep, index, final)}\n{_READS_RUBBISH}")
        assert sweep.running
        known[index] = _learnt(sweep.running.expect, usual, final)
        record = records.dump_python(known[index], mode="json")
        measurer.keep(_JOURNAL, index, build.key, record, cacheable=True)
    return [known[index] for index in range(len(sweep.problems))]


def _learnt(expect: str, usual: Outcome, final: Outcome) -> AsWritten:
    standard = Standard.set_by(expect, usual.ending, usual.launches)
    # If it reads back memory that nothing wrote, such as padding, a right variant may read more.
    reads_rubbish = final.launches.nans > usual.launches.nans
    final_standard = replace(standard, most_nans=None) if reads_rubbish else standard
    return AsWritten(standard, final_standard, usual.ending.seconds)


def _hint_on_files(sweep: Sweep) -> str:
    assert sweep.running
    assert sweep.selection.program
    if sweep.running.files or not re.search(_OPENS_A_FILE, sweep.selection.program.text):
        return ""
    return "\nIt runs in an empty folder. Name what it reads in program_files."


def _why_it_stops(sweep: Sweep, index: int, outcome: Outcome) -> str:
    shape, result = sweep.problems[index].shape, outcome.measurement
    where = "" if shape == NO_SHAPE else f" on {shape}"
    program, printed = sweep.selection.program, outcome.ending.last_lines
    assert program
    return (
        f"{program.path.name} fails as it is written{where}, so nothing was "
        f"tuned. {result.status}: {result.detail}"
        + (f"\nIts output ends with:{printed}" if printed else "")
    )
