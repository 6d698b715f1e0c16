"""Stage, on cards only: time each problem's near-ties again, by turns with the vendor's GEMM."""

from pydantic import TypeAdapter

from tilesweep.core.digest import digest
from tilesweep.core.problem import Problem
from tilesweep.core.status import Status
from tilesweep.measure.measurement import Measurement
from tilesweep.measure.second_look import Look, interleave, near_ties, vendor_kernel
from tilesweep.measure.session import Rig
from tilesweep.measure.supervisor import Supervisor
from tilesweep.pipeline.devices import Runner, why_no_aclnn
from tilesweep.pipeline.profile import runner_for
from tilesweep.pipeline.rows import read_rows
from tilesweep.pipeline.sweep import Built, SecondLooks
from tilesweep.pipeline.workspace import Workspace
from tilesweep.store.files import load, save
from tilesweep.toolchain.batches import Build

_LOOKS = TypeAdapter(dict[str, Look])


def confirm(work: Workspace) -> None:
    rig = work.probe().device
    looks = _take_looks(work, rig) if isinstance(rig, Rig) else {}
    if isinstance(rig, Rig) and rig.runtime.aclnn.library is None:
        unbuilt = Look(failure=Measurement(Status.NOT_BUILT, why_no_aclnn(rig)))
        for index, problem in enumerate(work.sweep().problems):
            if vendor := vendor_kernel(problem):
                looks.setdefault(index, {})[vendor] = unbuilt
    save(work.second_looks_file, SecondLooks(looks))


def _take_looks(work: Workspace, rig: Rig) -> dict[int, dict[str, Look]]:
    sweep = work.sweep()
    runner = runner_for(work)
    contenders = _contenders(work, rig)
    looks: dict[int, dict[str, Look]] = {}
    for index, builds in contenders.items():
        key = _key(builds)
        if records := runner.journal("second-looks", sweep.problems[index]).read([key]):
            looks[index] = _LOOKS.validate_python(records[key][0])

    def look_at(supervisor: Supervisor, index: int) -> dict[str, Look]:
        def measure(name: str) -> Measurement:
            library = work.cached_library(runner.cache, str(contenders[index][name].library))
            return supervisor.measure(sweep.problems[index], library, name)

        return interleave(measure, list(contenders[index]))

    missing = [index for index in contenders if index not in looks]
    for index, look in zip(missing, runner.map(look_at, missing), strict=True):
        looks[index] = look
        if any(each.failure and not each.failure.lasting for each in look.values()):
            work.retry_marker.touch()
        if runner.caches:
            _keep(look, contenders[index], sweep.problems[index], runner)
    return looks


def _key(builds: dict[str, Build]) -> str:
    return digest({name: build.key for name, build in builds.items()})


def _keep(
    look: dict[str, Look], builds: dict[str, Build], problem: Problem, runner: Runner
) -> None:
    """A kernel's lasting failure replaces its first result. aclnn's may end with a new install."""
    failures = {name: each.failure for name, each in look.items() if each.failure}
    for name, failure in failures.items():
        if failure.lasting and name != vendor_kernel(problem):
            runner.journal("measurements", problem).append(builds[name].key, failure.to_record())
    if not failures:
        record = _LOOKS.dump_python(look, mode="json")
        runner.journal("second-looks", problem).append(_key(builds), record)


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
