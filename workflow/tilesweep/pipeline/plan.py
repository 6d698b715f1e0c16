"""Stage: pick one round's pairs of problem and kernel.

A plan depends on the settings and on this sweep's earlier rows, never on the cache or the machine's
cores, so a sweep gives the same tables wherever it runs.
"""

import pandas as pd
import pyarrow as pa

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
    candidates = _with_default_tiles(pd.read_parquet(work.candidates), sweep)
    by_variant = dict(
        list(candidates.groupby(["family", "dtype", "out_dtype", "layout"], sort=False))
    )
    earlier = dict(list(read_rows(work, range(round_)).groupby("problem")))
    # With nothing to learn from, one round does it all.
    learns = sweep.search == "guided" and sweep.device != "none" and bool(sweep.toolchains)

    chosen = []
    for index, problem in enumerate(sweep.problems):
        kind = problem.kind
        kernels = pd.concat(
            _predicted(
                by_variant[v.family, kind.dtype, kind.out_dtype, kind.layout], problem, sweep
            )
            for v in sweep.selection.serving(problem)
        )
        picks = _choose(sweep, problem, kernels, earlier.get(index), learns=learns)
        chosen.append(picks.assign(problem=index))

    shards = cut_into_shards(pd.concat(chosen), sweep)
    for index, shard in enumerate(shards):
        save(work.shard_file("planned", round_, index), shard)
    last = not learns or round_ + 1 == guided.ROUNDS
    save(work.plan_file(round_), Plan([size_of(shard, sweep) for shard in shards], last))


def _predicted(kernels: pd.DataFrame, problem: Problem, sweep: Sweep) -> pd.DataFrame:
    schedule = sweep.selection.families[kernels["family"].iloc[0]].schedule
    return kernels.assign(predicted_us=predict_us(kernels, problem, sweep.chip, schedule).round(3))


def _with_default_tiles(candidates: pd.DataFrame, sweep: Sweep) -> pd.DataFrame:
    """Mark each default tile as `default`. Add it as a `reference` where the space lacks it."""
    families = sweep.selection.families
    defaults = pa.concat_tables(
        [default_candidate(families[v.family], v.kind) for v in sweep.selection.variants],
        promote_options="default",
    ).to_pandas()
    inside = candidates.assign(default=candidates["kernel"].isin(defaults["kernel"]))
    outside = defaults[~defaults["kernel"].isin(inside.loc[inside["default"], "kernel"])]
    return pd.concat(
        [inside.assign(reference=False), outside.assign(default=True, reference=True)],
        ignore_index=True,
    )


def _choose(
    sweep: Sweep,
    problem: Problem,
    kernels: pd.DataFrame,
    earlier: pd.DataFrame | None,
    *,
    learns: bool,
) -> pd.DataFrame:
    buildable = kernels["family"].isin(sweep.toolchains)
    references = kernels[kernels["reference"] & buildable & (sweep.device != "none")]
    legal = kernels[~kernels["reference"]]
    if sweep.search == "exhaustive":
        return pd.concat([legal, references])

    runnable = legal[buildable[legal.index]]
    pool = runnable if len(runnable) else legal
    # A family that can't be built shows the model's pick, if that leaves most of the budget.
    unbuilt = legal.drop(pool.index).sort_values("predicted_us", kind="stable")
    unbuilt = unbuilt.drop_duplicates("family").head(sweep.budget // 4)
    budget = sweep.budget - len(unbuilt)

    if earlier is None:
        defaults = pool.index[pool["default"]]
        labels = guided.first_round(pool, problem, defaults, budget, only_round=not learns)
        return pd.concat([pool.loc[labels], unbuilt, references])
    tried = pool.loc[pool["kernel"].isin(earlier["kernel"]), "kernel"]
    times_us = tried.map(earlier[earlier["status"] == Status.OK].set_index("kernel")["time_us"])
    return pool.loc[guided.second_round(pool, problem, times_us.astype(float), budget)]
