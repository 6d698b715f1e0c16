"""Cutting a round into jobs."""

import numpy as np
import pandas as pd

from tilesweep.core.kernel import Kernel
from tilesweep.core.problem import Kind
from tilesweep.measure.limits import host_bytes, usual_seconds, usual_seconds_on_card
from tilesweep.pipeline.sweep import Shard, ShardSize, Sweep, Trial
from tilesweep.store.tables import axes_of

# A shard's three jobs take about a second to start, so it should have several seconds of work.
_TARGET_SECONDS = 8.0
_MAX_SHARDS = 128
_COMPILE_SECONDS = 0.02
# A card takes seconds to open, and CANN's compiler optimises. Both figures are guesses.
_TARGET_SECONDS_ON_CARD = 60.0
_COMPILE_SECONDS_ON_CARD = 1.0

_TRIAL_COLUMNS = ["problem", "kernel", "predicted_us", "reference"]


def cut_into_shards(trials: pd.DataFrame, sweep: Sweep) -> list[Shard]:
    """Give all of a kernel's trials to one shard, so that it is compiled once."""
    if trials.empty:
        return []
    estimate = usual_seconds_on_card if sweep.npu else usual_seconds
    seconds = np.array([estimate(problem) for problem in sweep.problems])[trials["problem"]]
    by_kernel = pd.Series(seconds).groupby(trials["kernel"].to_numpy(), sort=False).sum()
    by_kernel += _COMPILE_SECONDS_ON_CARD if sweep.npu else _COMPILE_SECONDS
    target = _TARGET_SECONDS_ON_CARD if sweep.npu else _TARGET_SECONDS
    count = min(np.ceil(by_kernel.sum() / target), _MAX_SHARDS)
    shard_of = (by_kernel.cumsum() - by_kernel) * count // by_kernel.sum()
    return [_shard(rows) for _, rows in trials.groupby(trials["kernel"].map(shard_of).to_numpy())]


def size_of(shard: Shard, sweep: Sweep) -> ShardSize:
    problems = {trial.problem for trial in shard.trials}
    memory = max(host_bytes(sweep.problems[index]) for index in problems)
    memory_mb = 256 if sweep.device == "none" else memory >> 20
    return ShardSize(len(shard.kernels), len(shard.trials), memory_mb)


def _shard(trials: pd.DataFrame) -> Shard:
    axes = axes_of(trials.columns.drop(["problem", "reference", "default"]))
    kernels = [
        Kernel(
            row["kernel"],
            row["family"],
            Kind.from_row(row),
            {axis: int(row[axis]) for axis in axes if pd.notna(row[axis])},
        )
        for row in trials.drop_duplicates("kernel").to_dict("records")
    ]
    return Shard(kernels, [Trial(*row) for row in trials[_TRIAL_COLUMNS].itertuples(index=False)])
