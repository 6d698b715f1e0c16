"""Stage: verify and time the trials of a shard that the cache lacks."""

import itertools
import json
import logging
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

from tilesweep.core.problem import Problem
from tilesweep.core.status import Source, Status
from tilesweep.measure.measurement import Measurement
from tilesweep.measure.session import Rig
from tilesweep.measure.supervisor import Supervisor
from tilesweep.pipeline.devices import Runner
from tilesweep.pipeline.sweep import Built, Shard, Sweep, Trial
from tilesweep.pipeline.workspace import Workspace
from tilesweep.store.cache import Cache, Journal
from tilesweep.store.files import load, write_bytes
from tilesweep.toolchain.batches import Build

Row = dict[str, Any]

logger = logging.getLogger(__name__)


def profile(work: Workspace, round_: int, index: int) -> None:
    sweep = work.sweep()
    shard = load(work.shard_file("planned", round_, index), Shard)
    built = load(work.shard_file("built", round_, index), Built)
    family_of = {kernel.name: kernel.family for kernel in shard.kernels}

    outcomes: dict[Trial, Row] = {}
    for trial in shard.trials:
        build = built.builds.get(trial.kernel)
        if build is None:
            outcomes[trial] = _not_run(Status.NOT_BUILT, sweep.obstacles[family_of[trial.kernel]])
        elif build.library is None:
            outcomes[trial] = _not_run(Status.COMPILE_FAILED, build.error)
        elif sweep.device == "none":
            outcomes[trial] = _not_run(Status.NOT_RUN, "device=none")
    if runnable := [trial for trial in shard.trials if trial not in outcomes]:
        outcomes.update(_measure(work, sweep, runnable, built.builds))

    lines = []
    for trial, outcome in outcomes.items():
        row = asdict(trial) | outcome | {"round": round_, "soc": sweep.chip.name}
        if build := built.builds.get(trial.kernel):
            row["compiled_by"] = "cache" if build.cached else built.invocation
        lines.append(json.dumps(row) + "\n")
    write_bytes(work.shard_file("profiled", round_, index), "".join(lines).encode())
    logger.info("%d rows", len(lines))


def _not_run(status: Status, detail: str) -> Row:
    return {"status": status, "detail": detail, "source": Source.PREDICTED}


def runner_for(work: Workspace) -> Runner:
    sweep, device = work.sweep(), work.probe().device
    assert device
    if isinstance(device, Rig) and sweep.npu:
        # The probe may be from an earlier run, which saw other cards.
        device = replace(device, npu=sweep.npu)
    runner = Runner(device, Cache(sweep.cache_dir), sweep.chip, sweep.seed, sweep.timeout_s)
    for library in runner.libraries:
        work.cached_library(runner.cache, library)
    return runner


def _measure(
    work: Workspace, sweep: Sweep, trials: Sequence[Trial], builds: dict[str, Build]
) -> Iterator[tuple[Trial, Row]]:
    runner = runner_for(work)
    missing: dict[Trial, Journal] = {}
    for index, group in itertools.groupby(trials, lambda trial: trial.problem):
        problem = sweep.problems[index]
        keys = {trial: builds[trial.kernel].key for trial in group}
        journal = runner.journal("measurements", problem)
        records = journal.read(keys.values())
        for trial, key in keys.items():
            if key in records:
                cached = Measurement.from_record(records[key][0])
                yield trial, _row(cached, problem, runner, measured_by="cache")
            else:
                missing[trial] = journal

    def measure(supervisor: Supervisor, trial: Trial) -> Measurement:
        library = work.cached_library(runner.cache, str(builds[trial.kernel].library))
        return supervisor.measure(sweep.problems[trial.problem], library, trial.kernel)

    for trial, result in zip(missing, runner.map(measure, list(missing)), strict=True):
        if result.lasting and runner.caches:
            missing[trial].append(builds[trial.kernel].key, result.to_record())
        else:
            work.retry_marker.touch()
        problem = sweep.problems[trial.problem]
        yield trial, _row(result, problem, runner, measured_by=sweep.invocation)


def _row(result: Measurement, problem: Problem, runner: Runner, *, measured_by: str) -> Row:
    tflops = problem.flops / result.time_us / 1e6 if result.time_us else None
    return result.to_record() | runner.labels | {"tflops": tflops, "measured_by": measured_by}
