"""Stage: verify and time the trials of a shard that the cache lacks."""

import itertools
import json
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tilesweep.core.measurement import Measurement
from tilesweep.core.status import Source, Status
from tilesweep.measure.cards.supervisor import Supervisor
from tilesweep.stages.measuring.measurer import FINAL_CHECKS, MEASUREMENTS, CachedMeasurer
from tilesweep.stages.work.records import Built, BuiltKernel, Trial, Trials
from tilesweep.stages.work.workspace import Workspace
from tilesweep.store.files import load, write_bytes
from tilesweep.store.journal import Entry
from tilesweep.sweep.sweep import Sweep

Row = dict[str, Any]

logger = logging.getLogger(__name__)


def profile(work: Workspace, round_: int, index: int) -> None:
    sweep = work.sweep()
    rows, builds = _rows(work, sweep, round_, index, measure=True)
    if sweep.settings.time_limit and sweep.device.runs_kernels:
        # Imported late, since it brings pandas.
        from tilesweep.stages.measuring.early_checks import check_leaders

        searched = [
            row for row in rows if row["problem"] < len(sweep.tasks) and not row["is_check"]
        ]
        check_leaders(work, sweep, round_, searched, builds)
    _write(work.shard_file("profiled", round_, index), rows)
    logger.info("%d rows", len(rows))


def salvage(work: Workspace, round_: int, index: int) -> Path:
    """Write what is known of a shard whose job has not finished, and return the file."""
    path = work.shard_file("salvaged", round_, index)
    _write(path, _rows(work, work.sweep(), round_, index, measure=False)[0])
    return path


def _write(path: Path, rows: list[Row]) -> None:
    write_bytes(path, "".join(json.dumps(row) + "\n" for row in rows).encode())


def _rows(
    work: Workspace, sweep: Sweep, round_: int, index: int, *, measure: bool
) -> tuple[list[Row], dict[str, BuiltKernel]]:
    trials = load(work.shard_file("trials", round_, index), Trials).trials
    builds: dict[str, BuiltKernel] = {}
    outcomes: dict[str, Row] = {}
    for shard in work.plan(round_).shards[index].needs:
        if measure or work.shard_file("built", round_, shard).exists():
            built = load(work.shard_file("built", round_, shard), Built)
            builds |= built.kernels
            outcomes |= _outcomes_of_building(built, runs=sweep.device.runs_kernels)

    runnable = [t for t in trials if t.kernel in builds and "status" not in outcomes[t.kernel]]
    results = dict(_results(work, sweep, runnable, builds, measure=measure)) if runnable else {}
    shared = {"round": round_ if sweep.settings.search == "guided" else 0, "soc": sweep.chip.name}
    unreached = _not_run(Status.NOT_RUN, "time_limit came first")
    return [
        {"problem": t.problem, "kernel": t.kernel, "predicted_us": t.predicted_us}
        | {"kernel_id": t.kernel_id, "baseline_only": t.baseline_only, "is_check": t.final}
        | shared
        | unreached
        | outcomes.get(t.kernel, {})
        | results.get(t, {})
        for t in trials
    ], builds


def _outcomes_of_building(built: Built, *, runs: bool) -> dict[str, Row]:
    outcomes = {name: _not_run(Status.NOT_BUILT, why) for name, why in built.obstacles.items()}
    for name, each in built.kernels.items():
        build = each.build
        outcomes[name] = {"compiled_by": "cache" if build.cached else built.invocation}
        outcomes[name] |= vars(build.resources) if build.resources else {}
        if build.library is None:
            outcomes[name] |= _not_run(Status.COMPILE_FAILED, build.error)
        elif not runs:
            outcomes[name] |= _not_run(Status.NOT_RUN, "device=none")
    return outcomes


def _not_run(status: Status, detail: str) -> Row:
    return {"status": status, "detail": detail, "source": Source.PREDICTED}


def _results(
    work: Workspace,
    sweep: Sweep,
    trials: Sequence[Trial],
    builds: dict[str, BuiltKernel],
    *,
    measure: bool,
) -> Iterator[tuple[Trial, Row]]:
    measurer = CachedMeasurer(work, sweep)
    build_of = {t: builds[t.kernel].for_problem(t.problem, sweep) for t in trials}

    def row(
        trial: Trial, result: Measurement, key: str, kept: Entry | None, *, is_new: bool
    ) -> Row:
        flops = None if sweep.running else sweep.problem(trial.problem).flops
        tflops = flops and result.time_us and flops / result.time_us / 1e6
        origin = {
            "measured_by": sweep.invocation if is_new else "cache",
            "measured_ms": kept and kept.written_ns // 10**6,
            "key": key if sweep.device.has_noise else None,
            "arguments": " ".join(map(str, build_of[trial].arguments)) or None,
        }
        return vars(result) | measurer.labels | origin | {"tflops": tflops}

    def key_of(trial: Trial) -> str:
        build = build_of[trial]
        return build.key if trial.final else measurer.key_of(trial.problem, build)

    missing = []
    alike = itertools.groupby(trials, lambda t: (_journal(t), t.problem, t.fresh))
    for (journal, problem, fresh), group in alike:
        # A result that was checked in full will do for a sample.
        keys = {t: (key_of(t), build_of[t].key) for t in group}
        entries = measurer.recall(journal, problem, set().union(*keys.values()), fresh=fresh)
        for trial, either in keys.items():
            if found := [key for key in either if key in entries]:
                # A failure in either outranks a pass.
                key = min(found, key=lambda each: entries[each].record["status"] == Status.OK)
                entry = entries[key]
                # A time limit leaves this run's own results to be found here.
                is_new = entry.written_ns > sweep.started_ns and not measure
                result = Measurement.from_record(entry.record)
                yield trial, row(trial, result, key, entry, is_new=is_new)
            else:
                missing.append(trial)

    def perform(supervisor: Supervisor, trial: Trial) -> Measurement:
        return measurer.measure(
            supervisor, trial.problem, trial.kernel, build_of[trial], final=trial.final
        )

    for number, result in measurer.runner().each(perform, missing) if missing and measure else ():
        trial, kept = missing[number], None
        key = key_of(trial)
        if result.cacheable or result.status is Status.OK:
            kept = measurer.keep(
                _journal(trial), trial.problem, key, result.to_record(), cacheable=result.cacheable
            )
        else:
            work.retry_marker.touch()
        yield trial, row(trial, result, key, kept, is_new=True)


def _journal(trial: Trial) -> str:
    return FINAL_CHECKS if trial.final else MEASUREMENTS
