"""Checking each round's leaders strictly, so that a time limit leaves kernels that can ship."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from tilesweep.results.verdicts import apply_final_checks
from tilesweep.stages.measuring.final_checks import Checks, check_finalists, recall_checks
from tilesweep.stages.measuring.measurer import CachedMeasurer
from tilesweep.stages.work.records import BuiltKernel, Finalists
from tilesweep.stages.work.rows import all_row_files, read_rows
from tilesweep.stages.work.workspace import Workspace
from tilesweep.sweep.sweep import Sweep
from tilesweep.toolchain.batches import Build


def check_leaders(
    work: Workspace,
    sweep: Sweep,
    round_: int,
    rows: list[dict[str, Any]],
    builds: Mapping[str, BuiltKernel],
) -> None:
    """Check a shard's kernels from the fastest until one passes, if they beat earlier rounds'.

    A baseline from outside the space that beats them is checked too, since that would ship.
    """
    own = _timed(pd.DataFrame(rows)).sort_values(["time_us", "kernel"])
    earlier = _timed(read_rows(all_row_files(work, range(round_)), ["time_us"]))
    earlier = earlier[~earlier["baseline_only"] & earlier["problem"].isin(own["problem"])]
    earlier = apply_final_checks(earlier, checks_so_far(work, sweep, earlier))
    to_beat_us = earlier[earlier["final_check"]].groupby("problem")["time_us"].min()
    own = own[~(own["time_us"] >= own["problem"].map(to_beat_us))]

    def built(chosen: pd.DataFrame, problem: int) -> dict[str, Build]:
        return {name: builds[name].for_problem(problem, sweep) for name in chosen["kernel"]}

    finalists = {}
    for problem in map(int, own["problem"].unique()):
        ranked = own[own["problem"] == problem]
        inside, fastest = ranked[~ranked["baseline_only"]], ranked[:1]
        baseline = fastest[fastest["baseline_only"]]
        finalists[problem] = Finalists({}, {}, built(baseline, problem), built(inside, problem))
    if finalists:
        check_finalists(work, CachedMeasurer(work, sweep), finalists)


def checks_so_far(work: Workspace, sweep: Sweep, rows: pd.DataFrame) -> dict[int, Checks]:
    """Return the final checks that the cache has for these rows."""
    if (rows := _timed(rows)).empty:
        return {}
    builds = work.built_so_far()
    tried: dict[int, dict[str, Build]] = {}
    for problem, name in zip(rows["problem"], rows["kernel"], strict=True):
        tried.setdefault(problem, {})[name] = builds[name].for_problem(problem, sweep)
    measurer = CachedMeasurer(work, sweep)
    return {problem: recall_checks(measurer, problem, own) for problem, own in tried.items()}


def _timed(rows: pd.DataFrame) -> pd.DataFrame:
    return (
        rows.reindex(columns=["problem", "kernel", "baseline_only", "time_us"])
        .dropna()
        .astype({"baseline_only": bool})
    )
