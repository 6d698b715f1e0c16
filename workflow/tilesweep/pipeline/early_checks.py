"""Checking each round's leaders in full, so that a time limit leaves kernels that can ship."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from tilesweep.pipeline.binding import bound
from tilesweep.pipeline.full_checks import Checks, check_in_full, recall_checks
from tilesweep.pipeline.measuring import Measuring
from tilesweep.pipeline.rows import all_row_files, read_rows
from tilesweep.pipeline.sweep import Finalists, Sweep
from tilesweep.pipeline.workspace import Workspace
from tilesweep.toolchain.batches import Build


def check_leaders(
    work: Workspace,
    sweep: Sweep,
    round_: int,
    rows: list[dict[str, Any]],
    builds: Mapping[str, Build],
) -> None:
    """Check a shard's fastest kernel for each problem, if it beats those of earlier rounds."""
    earlier = _sampled(read_rows(all_row_files(work, range(round_)), ["time_us"]), sweep)
    ranked = pd.concat([earlier, _sampled(pd.DataFrame(rows), sweep)], keys=["earlier", "own"])
    leaders = ranked.sort_values("time_us", kind="stable").drop_duplicates("problem")
    leaders = leaders[leaders.index.get_level_values(0) == "own"]
    finalists = {
        problem: Finalists({name: bound(builds[name], name, problem, sweep)}, {}, {}, {})
        for problem, name in zip(leaders["problem"], leaders["kernel"], strict=True)
    }
    if finalists:
        check_in_full(work, Measuring(work, sweep), finalists)


def checks_so_far(work: Workspace, sweep: Sweep, rows: pd.DataFrame) -> dict[int, Checks]:
    """Return the full checks that the cache has for these rows."""
    if (rows := _sampled(rows, sweep)).empty:
        return {}
    builds = {name: build for each in work.built_so_far() for name, build in each.builds.items()}
    tried: dict[int, dict[str, Build]] = {}
    for problem, name in zip(rows["problem"], rows["kernel"], strict=True):
        tried.setdefault(problem, {})[name] = bound(builds[name], name, problem, sweep)
    measuring = Measuring(work, sweep)
    return {problem: recall_checks(measuring, problem, own) for problem, own in tried.items()}


def _sampled(rows: pd.DataFrame, sweep: Sweep) -> pd.DataFrame:
    large = [index for index, sampled in enumerate(sweep.sampled) if sampled]
    timed = rows.reindex(columns=["problem", "kernel", "reference", "time_us"]).dropna()
    return timed[timed["problem"].isin(large) & ~timed["reference"]]
