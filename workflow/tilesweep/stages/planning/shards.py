"""Cutting a round into jobs.

Kernels are cut up for compiling, so that each is built once. Trials are cut up by problem, since
each problem that a job takes on costs it the inputs, a reference result and a file in the cache.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tilesweep.core.kernel import Kernel, source_name
from tilesweep.core.problem import Kind
from tilesweep.families.family import BuildCost
from tilesweep.measure.cards.second_look import PASSES
from tilesweep.measure.limits import host_bytes, setup_seconds, usual_seconds
from tilesweep.stages.work.records import (
    Finalists,
    FinalistsShard,
    Kernels,
    KernelShard,
    Trial,
    Trials,
    TrialShard,
)
from tilesweep.store.columns import axes_of
from tilesweep.sweep.placement import Slots
from tilesweep.sweep.sweep import Sweep

_UNBUILT = BuildCost(kernel_s=0.002, headers_s=0, batch=1, memory_mb=256)
# A job that takes on a sampled problem spends at least so many times its setting up on its trials.
_TRIALS_OVER_SETUP = 4


def cut_kernels(kernels: pd.DataFrame, sweep: Sweep) -> Iterator[tuple[KernelShard, Kernels]]:
    """Those that share a source must be neighbours. They go to one job, which compiles it once."""
    starts = np.flatnonzero(~kernels["kernel"].map(source_name).duplicated())
    ends, families = np.append(starts[1:], len(kernels)), kernels["family"].iloc[starts]
    costs = _costs(families, sweep)
    seconds = (costs["kernel_s"] + costs["headers_s"] * ~families.duplicated()).to_numpy()
    axes = axes_of(kernels.columns.drop(["reference", "default"]))
    for span in cut(seconds, _compilers(sweep, costs)):
        listed = [
            Kernel(
                row["kernel"],
                row["family"],
                Kind.from_row(row),
                {axis: int(row[axis]) for axis in axes if pd.notna(row[axis])},
            )
            for row in kernels.iloc[starts[span][0] : ends[span][-1]].to_dict("records")
        ]
        memory_mb = int(costs["memory_mb"].iloc[span].max())
        yield KernelShard(len(listed), float(seconds[span].sum()), memory_mb), Kernels(listed)


def _costs(families: "pd.Series[str]", sweep: Sweep) -> pd.DataFrame:
    known = {name: each.cost for name, each in sweep.toolchains.items()}
    names = [*known, *sweep.obstacles]
    table = pd.DataFrame([vars(known.get(name, _UNBUILT)) for name in names], names)
    return table.loc[families.tolist()].set_axis(families.index)


def _compilers(sweep: Sweep, costs: pd.DataFrame) -> Slots:
    """Each job reads the headers again, so where those are slow, jobs are longer."""
    slots, headers_s = sweep.placement.compilers, np.max(costs["headers_s"].to_numpy(), initial=0)
    longest_s = slots.longest_s if sweep.settings.job_time else max(slots.longest_s, 10 * headers_s)
    return replace(slots, shortest_s=max(slots.shortest_s, 2 * headers_s), longest_s=longest_s)


def cut_trials(
    trials: pd.DataFrame, names: Sequence[str], kernels: Sequence[KernelShard], sweep: Sweep
) -> Iterator[tuple[TrialShard, Trials]]:
    """`trials` are in the order to run them in. Each `kernel` is an index into `names`."""
    usual = np.array([_seconds(sweep, index) for index in range(len(sweep.problems))])
    seconds = usual[trials["problem"]] / sweep.placement.cards_per_job
    setups = np.array([setup_seconds(task.problem) if task.sampled else 0 for task in sweep.tasks])
    fewest = (1 + _TRIALS_OVER_SETUP * setups // usual).astype(np.int64)[trials["problem"]]
    starts = np.flatnonzero(trials.groupby("problem").cumcount().to_numpy() % fewest == 0)
    ends = np.append(starts[1:], len(trials))
    compiled_in = np.repeat(np.arange(len(kernels)), [shard.kernels for shard in kernels])
    columns = ["problem", "kernel", "predicted_us", "reference", "fresh"]
    for runs in cut(np.add.reduceat(seconds, starts), sweep.placement.profilers):
        span = slice(starts[runs][0], ends[runs][-1])
        rows = trials.iloc[span]
        memory = max(host_bytes(sweep.problems[index]) for index in rows["problem"].unique())
        memory_mb = memory >> 20 if sweep.device.runs_kernels else 256
        needs = np.unique(compiled_in[rows["kernel"]]).tolist()
        listed = [
            Trial(problem, names[kernel], *rest)
            for problem, kernel, *rest in zip(*(rows[c].tolist() for c in columns), strict=True)
        ]
        yield TrialShard(len(listed), float(seconds[span].sum()), memory_mb, needs), Trials(listed)


def cut_finals(
    finalists: Mapping[int, Finalists], sweep: Sweep
) -> Iterator[tuple[TrialShard, FinalistsShard]]:
    def seconds_for(index: int, each: Finalists) -> float:
        looks = PASSES * len(each.contenders | each.vendor) * sweep.device.has_noise
        launches = 3 * len(each.contenders | each.exported)
        # The reference takes about as long as the emulator does, on a card too.
        reference_s = usual_seconds(sweep.problems[index])
        whole_s = _seconds(sweep, index, in_full=True)
        look_s = _seconds(sweep, index) + sweep.device.sustained_s
        return looks * look_s + launches * whole_s + reference_s

    indices = list(finalists)
    seconds = np.array([seconds_for(*each) for each in finalists.items()])
    seconds /= sweep.placement.cards_per_job
    for span in cut(seconds, sweep.placement.profilers):
        own = {index: finalists[index] for index in indices[span]}
        memory_mb = max(host_bytes(sweep.problems[index]) for index in own) >> 20
        yield TrialShard(len(own), float(seconds[span].sum()), memory_mb, []), FinalistsShard(own)


def _seconds(sweep: Sweep, problem: int, *, in_full: bool = False) -> float:
    """Estimate the time to verify and time one kernel on a problem."""
    task = sweep.tasks[problem]
    return sweep.device.trial_seconds(task.problem, sampled=task.sampled and not in_full)


def cut(seconds: NDArray[np.float64], slots: Slots) -> list[slice]:
    """Return runs of items, each about as long as its job should be."""
    if not len(seconds):
        return []
    ends = np.cumsum(slots.lengths_s(float(seconds.sum())))
    middles = np.cumsum(seconds) - seconds / 2
    _, starts = np.unique(np.searchsorted(ends[:-1], middles), return_index=True)
    return [slice(*ends) for ends in zip(starts, [*starts[1:], len(seconds)], strict=True)]
