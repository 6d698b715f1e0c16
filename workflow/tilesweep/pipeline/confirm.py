"""Stage, on cards only: time each problem's near-ties again, by turns with the vendor's GEMM."""

from pathlib import Path

from pydantic import TypeAdapter

from tilesweep.core.digest import digest
from tilesweep.core.problem import Problem
from tilesweep.core.status import Status
from tilesweep.measure.measurement import Measurement
from tilesweep.measure.second_look import Look, interleave, near_ties, vendor_kernel
from tilesweep.measure.session import Rig
from tilesweep.measure.supervisor import Supervisor
from tilesweep.pipeline.devices import why_no_aclnn
from tilesweep.pipeline.profile import runner_for
from tilesweep.pipeline.rows import read_rows
from tilesweep.pipeline.sweep import Built, SecondLooks
from tilesweep.pipeline.workspace import Workspace
from tilesweep.store.files import load, save
from tilesweep.toolchain.batches import Build

_LOOKS = TypeAdapter(dict[str, Look])


def confirm(work: Workspace) -> None:
    sweep, rig = work.sweep(), work.probe().device
    if not isinstance(rig, Rig):
        save(work.second_looks_file, SecondLooks({}))
        return
    runner = runner_for(work)
    looks: dict[int, dict[str, Look]] = {}
    keys: dict[int, str] = {}
    missing: dict[int, tuple[Problem, dict[str, Path]]] = {}
    for index, builds in _contenders(work, rig).items():
        problem = sweep.problems[index]
        keys[index] = key = digest({name: build.key for name, build in builds.items()})
        if records := runner.journal("second-looks", problem).read([key]):
            looks[index] = _LOOKS.validate_python(records[key][0])
        else:
            libraries = {
                name: work.cached_library(runner.cache, str(build.library))
                for name, build in builds.items()
            }
            missing[index] = problem, libraries

    for index, look in zip(missing, runner.map(_look, list(missing.values())), strict=True):
        looks[index] = look
        failures = [each.failure for each in look.values() if each.failure]
        if not all(failure.lasting for failure in failures):
            work.retry_marker.touch()
        # aclnn's failures are not cached, since installing its operators changes no key.
        elif runner.caches and not failures:
            journal = runner.journal("second-looks", sweep.problems[index])
            journal.append(keys[index], _LOOKS.dump_python(look, mode="json"))

    if rig.runtime.aclnn.library is None:
        unbuilt = Look(failure=Measurement(Status.NOT_BUILT, why_no_aclnn(rig)))
        for index, problem in enumerate(sweep.problems):
            if vendor := vendor_kernel(problem):
                looks.setdefault(index, {})[vendor] = unbuilt
    save(work.second_looks_file, SecondLooks(looks))


def _look(supervisor: Supervisor, task: tuple[Problem, dict[str, Path]]) -> dict[str, Look]:
    problem, libraries = task
    return interleave(lambda name: supervisor.measure(problem, libraries[name], name), [*libraries])


def _contenders(work: Workspace, rig: Rig) -> dict[int, dict[str, Build]]:
    """Leave out a problem whose fastest kernel has nothing to be compared with."""
    problems, rounds = work.sweep().problems, work.rounds()
    builds: dict[str, Build] = {}
    for round_ in rounds:
        for shard in range(len(work.plan(round_).shards)):
            builds |= load(work.shard_file("built", round_, shard), Built).builds
    rows = read_rows(work, rounds)
    rows = rows[(rows["status"] == Status.OK) & ~rows["reference"]]

    contenders = {}
    for index, problem in enumerate(problems):
        timed = rows.loc[rows["problem"] == index, ["time_us", "kernel", "spread"]]
        if timed.empty:
            continue
        chosen = {name: builds[name] for name in near_ties(list(timed.itertuples(False, None)))}
        if rig.runtime.aclnn.library and (vendor := vendor_kernel(problem)):
            chosen[vendor] = rig.runtime.aclnn
        if len(chosen) > 1:
            contenders[index] = chosen
    return contenders
