"""Stage: verify and time the trials of a shard that the cache lacks."""

import itertools
import json
import logging
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from tilesweep.core.digest import digest
from tilesweep.core.problem import Problem
from tilesweep.core.status import Source, Status
from tilesweep.measure.measurement import METHOD, Measurement
from tilesweep.measure.supervisor import Supervisor
from tilesweep.pipeline.sweep import Built, Shard, Sweep, Trial
from tilesweep.pipeline.workspace import Workspace
from tilesweep.store.cache import Cache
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


def _measure(
    work: Workspace, sweep: Sweep, trials: Sequence[Trial], builds: dict[str, Build]
) -> Iterator[tuple[Trial, Row]]:
    runtime, cache = work.probe().runtime, Cache(sweep.cache_dir)
    assert runtime
    for library in (runtime.acl, runtime.device):
        work.cached_library(cache, library)
    environment = digest(asdict(sweep.chip), runtime.version, METHOD, sweep.seed)

    with Supervisor(runtime, cache, sweep.chip, sweep.seed, sweep.timeout_s) as supervisor:
        for index, group in itertools.groupby(trials, lambda trial: trial.problem):
            problem = sweep.problems[index]
            keys = {trial: builds[trial.kernel].key for trial in group}
            journal = cache.journal(f"measurements-{digest(environment, asdict(problem))[:32]}")
            records = journal.read(keys.values())
            for trial, key in keys.items():
                if key in records:
                    cached = Measurement.from_record(records[key][0])
                    yield trial, _row(cached, problem, sweep, measured_by="cache")
                    continue
                library_path = work.cached_library(cache, str(builds[trial.kernel].library))
                result = supervisor.measure(problem, library_path, trial.kernel)
                if result.lasting:
                    journal.append(key, result.to_record())
                else:
                    work.retry_marker.touch()
                yield trial, _row(result, problem, sweep, measured_by=sweep.invocation)


def _row(result: Measurement, problem: Problem, sweep: Sweep, *, measured_by: str) -> Row:
    return result.to_record() | {
        "source": Source.EMULATED,
        "device": sweep.device,
        "tflops": problem.flops / result.time_us / 1e6 if result.time_us else None,
        "measured_by": measured_by,
    }
