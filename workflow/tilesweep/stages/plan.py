"""Stage: pick one round's pairs of problem and kernel.

The pairs depend on the settings and on this sweep's earlier rows, never on the cache or on the
machine, so a sweep gives the same tables wherever it runs.
"""

import shutil

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from numpy.typing import NDArray

from tilesweep.core.kernel import source_name
from tilesweep.stages.planning.catalogue import PICK_COLUMNS, Catalogue, predicted
from tilesweep.stages.planning.guided_round import guided_round
from tilesweep.stages.planning.shards import cut_kernels, cut_trials
from tilesweep.stages.work.records import Plan
from tilesweep.stages.work.rows import all_row_files, read_rows
from tilesweep.stages.work.workspace import Workspace
from tilesweep.store.files import save
from tilesweep.sweep.sweep import Sweep

# With a time limit, an exhaustive search gives every problem so many of the model's favourites,
# then so many, and then the rest. So wherever it stops, each problem has a good kernel.
_TIERS = (32, 1024)
# Other kernels are compiled in the order of their problems, so that profiling starts sooner.
_SLOW_HEADERS_S = 2


def plan(work: Workspace, round_: int) -> None:
    sweep = work.sweep()
    catalogue = Catalogue(pq.read_table(work.candidates), sweep)
    if sweep.settings.search == "exhaustive":
        chosen, last = _exhaustive(catalogue, sweep, round_)
    else:
        files = all_row_files(work, range(round_))
        rows = read_rows(files, ["status", "time_us", "predicted_us"])
        chosen, last = guided_round(catalogue, sweep, round_, rows)

    for index, picks in enumerate(chosen):
        picks = picks.assign(fresh=False)
        if index in catalogue.winners:
            winner = catalogue.kernels.loc[[catalogue.winners[index]]]
            winner = predicted(winner, sweep.problems[index], sweep)
            again = winner[PICK_COLUMNS].assign(reference=False, fresh=True)
            picks = pd.concat(
                [again.head(int(round_ == 0)), picks.drop(winner.index, errors="ignore")]
            )
        chosen[index] = picks.assign(problem=index)

    trials = pd.concat(chosen)
    if sweep.settings.time_limit:
        # Earlier winners go first, or the later problems would have nothing to be compared by.
        trials = trials.sort_values("fresh", ascending=False, kind="stable")
    kernels = catalogue.named(trials.index.unique())
    kernels = kernels.iloc[_compiling_order(kernels, sweep)]
    trials["kernel"] = kernels.index.get_indexer(trials.index)
    _write(work, round_, kernels, trials, sweep, last=last)


def _compiling_order(kernels: pd.DataFrame, sweep: Sweep) -> NDArray[np.intp]:
    """Bring together those that share a source, and those whose headers are slow to read."""
    slow = [
        name for name, each in sweep.toolchains.items() if each.cost.headers_s > _SLOW_HEADERS_S
    ]
    sources = pd.factorize(kernels["kernel"].map(source_name))[0]
    return np.lexsort([sources, pd.Index(slow, dtype=str).get_indexer(pd.Index(kernels["family"]))])


def _exhaustive(catalogue: Catalogue, sweep: Sweep, round_: int) -> tuple[list[pd.DataFrame], bool]:
    """Return each problem's picks, and whether this is the last round."""
    chosen, tiers = [], 0
    for problem in sweep.problems:
        kernels = catalogue.serving(problem)
        legal = kernels[~kernels["reference"]]
        if sweep.settings.time_limit:
            tiers = max(tiers, sum(len(kernels) > tier for tier in _TIERS))
            order = legal["predicted_us"].mask(legal["default"], 0)
            order = order.where(legal["family"].isin(sweep.toolchains), np.inf)
            legal = legal[np.searchsorted(_TIERS, order.rank(method="first")) == round_]
        picks = pd.concat([catalogue.references(kernels), legal]) if round_ == 0 else legal
        chosen.append(picks[PICK_COLUMNS])
    return chosen, round_ == tiers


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
