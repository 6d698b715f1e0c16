"""Stage: pick one round's pairs of problem and kernel.

A plan depends on the settings and on this sweep's earlier rows, never on the cache or the machine's
cores, so a sweep gives the same tables wherever it runs.
"""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tilesweep.core.problem import Problem
from tilesweep.core.status import Status
from tilesweep.families.candidates import default_candidate
from tilesweep.pipeline.rows import read_rows
from tilesweep.pipeline.shards import cut_into_shards, size_of
from tilesweep.pipeline.sweep import Plan, Sweep
from tilesweep.pipeline.workspace import Workspace
from tilesweep.search import guided
from tilesweep.search.model import predict_us
from tilesweep.store.files import save


def plan(work: Workspace, round_: int) -> None:
    sweep = work.sweep()
    table = _with_default_tiles(pq.read_table(work.candidates), sweep)
    # A kernel goes by its row number here, because moving a million names about takes seconds.
    names = table["kernel"]
    candidates = table.drop_columns("kernel").to_pandas(strings_to_categorical=True)
    keys = ["family", "dtype", "out_dtype", "layout"]
    by_variant = dict(list(candidates.groupby(keys, sort=False, observed=True)))
    earlier = _earlier_times_us(read_rows(work, range(round_)), names)
    # With nothing to learn from, one round does it all.
    learns = sweep.search == "guided" and sweep.device != "none" and bool(sweep.toolchains)

    chosen = []
    for index, problem in enumerate(sweep.problems):
        kind = problem.kind.dtype, problem.kind.out_dtype, problem.kind.layout
        kernels = pd.concat(
            _predicted(by_variant[variant.family, *kind], problem, sweep)
            for variant in sweep.selection.serving(problem)
        )
        picks = _choose(sweep, problem, kernels, earlier.get(index), learns=learns)
        chosen.append(picks.assign(problem=index))
    trials = pd.concat(chosen)
    trials["kernel"] = names.take(trials.index.to_numpy()).to_pylist()

    shards = cut_into_shards(trials, sweep)
    for index, shard in enumerate(shards):
        save(work.shard_file("planned", round_, index), shard)
    last = not learns or round_ + 1 == guided.ROUNDS
    save(work.plan_file(round_), Plan([size_of(shard, sweep) for shard in shards], last))


def _with_default_tiles(candidates: pa.Table, sweep: Sweep) -> pa.Table:
    """Mark each default tile as `default`. Add it as a `reference` where the space lacks it."""
    families = sweep.selection.families
    defaults = pa.concat_tables(
        [default_candidate(families[v.family], v.kind) for v in sweep.selection.variants],
        promote_options="default",
    ).cast(candidates.schema)
    is_default = pc.is_in(candidates["kernel"], defaults["kernel"])
    inside = pc.is_in(defaults["kernel"], candidates["kernel"].filter(is_default))
    table = pa.concat_tables([candidates, defaults.filter(pc.invert(inside))])
    reference = np.arange(len(table)) >= len(candidates)
    default = np.concatenate([is_default.to_numpy(), reference[len(candidates) :]])
    return table.append_column("default", [default]).append_column("reference", [reference])


def _earlier_times_us(
    rows: pd.DataFrame, names: pa.ChunkedArray
) -> "dict[object, pd.Series[float]]":
    """For each problem, the times of the kernels tried, by row number. Failures have NaN."""
    rows = rows[~rows["reference"]]
    tried = pc.is_in(names, pa.array(rows["kernel"].unique(), names.type))
    number_of = dict(zip(names.filter(tried).to_pylist(), np.flatnonzero(tried), strict=True))
    times_us = rows["time_us"].where(rows["status"] == Status.OK)
    times_us.index = pd.Index([number_of[name] for name in rows["kernel"]], dtype=np.int64)
    return dict(list(times_us.groupby(rows["problem"].to_numpy())))


def _predicted(kernels: pd.DataFrame, problem: Problem, sweep: Sweep) -> pd.DataFrame:
    schedule = sweep.selection.families[kernels["family"].iloc[0]].schedule
    return kernels.assign(predicted_us=predict_us(kernels, problem, sweep.chip, schedule).round(3))


def _choose(
    sweep: Sweep,
    problem: Problem,
    kernels: pd.DataFrame,
    earlier_us: "pd.Series[float] | None",
    *,
    learns: bool,
) -> pd.DataFrame:
    buildable, legal = kernels["family"].isin(sweep.toolchains), ~kernels["reference"]
    references = kernels[~legal & buildable & (sweep.device != "none")]
    if sweep.search == "exhaustive":
        return pd.concat([kernels[legal], references])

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
        return pd.concat([pool.loc[labels], unbuilt, references, for_baseline])
    times_us = earlier_us[earlier_us.index.isin(pool.index)].sort_index()
    return pool.loc[guided.second_round(pool, problem, times_us, budget)]
