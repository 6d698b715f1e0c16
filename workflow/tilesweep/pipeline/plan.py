"""Stage: pick one round's pairs of problem and kernel.

The pairs depend on the settings and on this sweep's earlier rows, never on the cache or on the
machine, so a sweep gives the same tables wherever it runs.
"""

import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tilesweep.core.problem import Problem
from tilesweep.core.status import Status
from tilesweep.families.candidates import default_kernel, kernel_table
from tilesweep.pipeline.rows import all_row_files, read_rows
from tilesweep.pipeline.shards import cut_kernels, cut_trials
from tilesweep.pipeline.sweep import Plan, Sweep
from tilesweep.pipeline.workspace import Workspace
from tilesweep.search import guided
from tilesweep.search.model import predict_us
from tilesweep.store.files import save

# With a time limit, an exhaustive search gives every problem so many of the model's favourites,
# then so many, and then the rest. So wherever it stops, each problem has a good kernel.
_TIERS = (32, 1024)


def plan(work: Workspace, round_: int) -> None:
    sweep = work.sweep()
    table = _with_outsiders(pq.read_table(work.candidates), sweep)
    # A kernel goes by its row number here, because moving a million names about takes seconds.
    names = table["kernel"]
    candidates = table.drop_columns("kernel").to_pandas(strings_to_categorical=True)
    keys = ["family", "dtype", "out_dtype", "layout"]
    by_variant = dict(list(candidates.groupby(keys, sort=False, observed=True)))
    # With nothing to learn from, one round does it all.
    learns = sweep.search == "guided" and sweep.device != "none" and bool(sweep.toolchains)
    files = all_row_files(work, range(round_ if learns else 0))
    earlier = _earlier_times_us(read_rows(files, ["status", "time_us"]), names)
    number_of = _numbers(names, [each.kernel.name for each in sweep.rechecks])
    winners = {each.problem: number_of[each.kernel.name] for each in sweep.rechecks}

    chosen, largest = [], 0
    for index, problem in enumerate(sweep.problems):
        kind = problem.kind.dtype, problem.kind.out_dtype, problem.kind.layout
        kernels = pd.concat(
            _predicted(by_variant[variant.family, *kind], problem, sweep)
            for variant in sweep.selection.serving(problem)
        )
        largest = max(largest, len(kernels))
        if sweep.search == "exhaustive":
            picks = _everything(sweep, kernels, round_)
        else:
            picks = _choose(sweep, problem, kernels, earlier.get(index), learns=learns)
        picks = picks[["predicted_us", "reference"]].assign(fresh=False)
        if index in winners:
            winner = _predicted(candidates.loc[[winners[index]]], problem, sweep)
            again = winner[["predicted_us"]].assign(reference=False, fresh=True)
            picks = pd.concat(
                [again.head(int(round_ == 0)), picks.drop(winner.index, errors="ignore")]
            )
        chosen.append(picks.assign(problem=index))

    rounds = guided.ROUNDS if learns else 1
    if sweep.search == "exhaustive" and sweep.has_time_limit:
        rounds += sum(largest > tier for tier in _TIERS)
    trials = pd.concat(chosen)
    if sweep.has_time_limit:
        # Earlier winners go first, or the later problems would have nothing to be compared by.
        trials = trials.sort_values("fresh", ascending=False, kind="stable")
    trials["kernel"], numbers = pd.factorize(trials.index)
    kernels = candidates.loc[numbers].assign(kernel=names.take(numbers.to_numpy()).to_pylist())
    _write(work, round_, kernels, trials, sweep, last=round_ + 1 == rounds)


def _write(
    work: Workspace,
    round_: int,
    kernels: pd.DataFrame,
    trials: pd.DataFrame,
    sweep: Sweep,
    *,
    last: bool,
) -> None:
    # An earlier plan of this round may have been cut for another machine.
    shutil.rmtree(work.plan_file(round_).parent, ignore_errors=True)
    planned = Plan([], [], last)
    for index, (size, listed) in enumerate(cut_kernels(kernels, sweep)):
        save(work.shard_file("kernels", round_, index), listed)
        planned.kernels.append(size)
    shards = cut_trials(trials, list(kernels["kernel"]), planned.kernels, sweep)
    for index, (shard, pairs) in enumerate(shards):
        save(work.shard_file("trials", round_, index), pairs)
        planned.shards.append(shard)
    save(work.plan_file(round_), planned)


def _with_outsiders(candidates: pa.Table, sweep: Sweep) -> pa.Table:
    """Mark `default` tiles. Add those and earlier winners that the space lacks, as `reference`."""
    defaults = [default_kernel(sweep.family(v.family), v.kind) for v in sweep.selection.variants]
    wanted = {k.name: k for k in (*defaults, *(each.kernel for each in sweep.rechecks))}
    inside = _numbers(candidates["kernel"], list(wanted))
    outside = [
        kernel_table(sweep.family(k.family), k) for n, k in wanted.items() if n not in inside
    ]
    table = pa.concat_tables([candidates, *outside], promote_options="permissive")
    names = pa.array([kernel.name for kernel in defaults], table["kernel"].type)
    table = table.append_column("default", pc.is_in(table["kernel"], names))
    return table.append_column("reference", [np.arange(len(table)) >= len(candidates)])


def _numbers(names: pa.ChunkedArray, wanted: list[str]) -> dict[str, int]:
    found = pc.is_in(names, pa.array(wanted, names.type))
    return dict(zip(names.filter(found).to_pylist(), np.flatnonzero(found).tolist(), strict=True))


def _earlier_times_us(
    rows: pd.DataFrame, names: pa.ChunkedArray
) -> "dict[object, pd.Series[float]]":
    """For each problem, the times of the kernels tried, by row number. Failures have NaN."""
    rows = rows[~rows["reference"]]
    number_of = _numbers(names, list(rows["kernel"].unique()))
    times_us = rows["time_us"].where(rows["status"] == Status.OK)
    times_us.index = pd.Index([number_of[name] for name in rows["kernel"]], dtype=np.int64)
    return dict(list(times_us.groupby(rows["problem"].to_numpy())))


def _predicted(kernels: pd.DataFrame, problem: Problem, sweep: Sweep) -> pd.DataFrame:
    schedule = sweep.family(kernels["family"].iloc[0]).schedule
    return kernels.assign(predicted_us=predict_us(kernels, problem, sweep.chip, schedule).round(3))


def _references(sweep: Sweep, kernels: pd.DataFrame) -> pd.DataFrame:
    """Return the default tiles outside the space, which give the baseline."""
    runnable = kernels["family"].isin(sweep.toolchains) & (sweep.device != "none")
    return kernels[kernels["reference"] & kernels["default"] & runnable]


def _everything(sweep: Sweep, kernels: pd.DataFrame, round_: int) -> pd.DataFrame:
    legal = kernels[~kernels["reference"]]
    if sweep.has_time_limit:
        order = legal["predicted_us"].mask(legal["default"], 0)
        order = order.where(legal["family"].isin(sweep.toolchains), np.inf)
        legal = legal[np.searchsorted(_TIERS, order.rank(method="first")) == round_]
    return pd.concat([_references(sweep, kernels), legal]) if round_ == 0 else legal


def _choose(
    sweep: Sweep,
    problem: Problem,
    kernels: pd.DataFrame,
    earlier_us: "pd.Series[float] | None",
    *,
    learns: bool,
) -> pd.DataFrame:
    buildable, legal = kernels["family"].isin(sweep.toolchains), ~kernels["reference"]
    in_pool = legal & buildable if buildable.any() else legal
    pool = kernels[in_pool]
    # A family that can't be built shows the model's pick, if that leaves most of the budget.
    picks = kernels[legal & ~in_pool].groupby("family", observed=True)["predicted_us"].idxmin()
    unbuilt = kernels.loc[picks].nsmallest(sweep.budget // 4, "predicted_us")
    budget = sweep.budget - len(unbuilt)

    if earlier_us is None:
        defaults = pool.index[pool["default"]]
        labels = guided.first_round(pool, problem, defaults, budget, only_round=not learns)
        # The baseline is the best of all default tiles, also of those that the budget leaves out.
        left_out = defaults.difference(labels) if learns else defaults[:0]
        for_baseline = pool.loc[left_out].assign(reference=True)
        return pd.concat([pool.loc[labels], unbuilt, _references(sweep, kernels), for_baseline])
    times_us = earlier_us[earlier_us.index.isin(pool.index)].sort_index()
    return pool.loc[guided.second_round(pool, problem, times_us, budget)]
