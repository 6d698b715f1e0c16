"""Stage: pick one round's pairs of problem and kernel.

The pairs depend on the settings and on this sweep's earlier rows, never on the cache or on the
machine, so a sweep gives the same tables wherever it runs.
"""

import shutil

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tilesweep.core.kernel import Kernel, source_name
from tilesweep.core.status import Status
from tilesweep.stages.planning.catalogue import Catalogue
from tilesweep.stages.planning.contenders import PICK_COLUMNS, Contenders, with_predictions
from tilesweep.stages.planning.guided_round import guided_round
from tilesweep.stages.planning.ranges.rounds import PROBING_ROUNDS, range_round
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
_LEADERS = 2


def plan(work: Workspace, round_: int) -> None:
    sweep = work.sweep()
    contenders = Contenders(sweep, work.predictions)
    # An earlier plan of this round may have been cut for another machine.
    shutil.rmtree(work.plan_file(round_).parent, ignore_errors=True)
    if round_ > 0 and (step := work.plan(round_ - 1).next_range_step) is not None:
        trials = range_round(work, contenders, sweep, round_, step)
        last = trials.empty and step >= PROBING_ROUNDS
        planned = Plan([], [], last, next_range_step=step + 1)
    else:
        trials, planned = _search_round(work, contenders, sweep, round_)
    ids = trials.index.unique()
    kernels = contenders.catalogue.kernels(ids)
    order = _compiling_order(kernels, sweep)
    trials["kernel"] = ids[order].get_indexer(trials.index)
    _write(work, round_, [kernels[each] for each in order], trials, sweep, planned)


def _search_round(
    work: Workspace, contenders: Contenders, sweep: Sweep, round_: int
) -> tuple[pd.DataFrame, Plan]:
    """Return the search's trials, by their kernels' ids, and a plan that has no shards yet."""
    is_crossing = round_ > 0 and work.plan(round_ - 1).crosses_next
    if sweep.settings.search == "exhaustive":
        chosen, last = _exhaustive(contenders, sweep, round_)
    else:
        files = all_row_files(work, range(round_))
        rows = read_rows(files, ["kernel_id", "status", "time_us", "predicted_us"])
        if is_crossing:
            chosen, last = _leaders_everywhere(contenders, sweep, rows), True
        else:
            chosen, last = guided_round(contenders, sweep, round_, rows)
    # One patch has to serve all of a program's shapes.
    needs_crossing = sweep.running and sweep.settings.search == "guided" and len(chosen) > 1
    crosses_next = bool(last and needs_crossing and not is_crossing)

    # An earlier sweep's intervals have kernels at values of M that are no anchors.
    by_problem = dict.fromkeys(contenders.catalogue.earlier_winners, chosen[0].head(0))
    by_problem |= dict(enumerate(chosen))
    trials = pd.concat(
        _with_earlier_winner(picks, index, round_, contenders.catalogue, sweep).assign(
            problem=index, final=False
        )
        for index, picks in sorted(by_problem.items())
    )
    if sweep.settings.time_limit:
        # Earlier winners go first, or the later problems would have nothing to be compared by.
        trials = trials.sort_values("fresh", ascending=False, kind="stable")
    if last and sweep.ranges and sweep.device.runs_kernels:
        return trials, Plan([], [], last=False, next_range_step=0)
    return trials, Plan([], [], last and not crosses_next, crosses_next)


def _leaders_everywhere(
    contenders: Contenders, sweep: Sweep, rows: pd.DataFrame
) -> list[pd.DataFrame]:
    """Pick for each problem the fastest kernels of the others, where it has not tried them."""
    timed = rows[(rows["status"] == Status.OK) & ~rows["baseline_only"]]
    timed = timed.sort_values(["time_us", "kernel"])
    leaders = timed.groupby("problem").head(_LEADERS)["kernel_id"].unique()
    chosen = []
    for index in range(len(sweep.problems)):
        kernels = contenders.predicted(index, contenders.families(index))
        tried = rows.loc[rows["problem"] == index, "kernel_id"]
        is_new = kernels.index.isin(leaders) & ~kernels.index.isin(tried)
        chosen.append(kernels.loc[is_new, PICK_COLUMNS])
    return chosen


def _with_earlier_winner(
    picks: pd.DataFrame, index: int, round_: int, catalogue: Catalogue, sweep: Sweep
) -> pd.DataFrame:
    """Add `fresh`. An earlier sweep's winner is measured afresh, in the first round only."""
    if (winner := catalogue.earlier_winners.get(index)) is None:
        return picks.assign(fresh=False)
    others = picks.drop(winner, errors="ignore").assign(fresh=False)
    if round_ > 0:
        return others
    (kernel,) = catalogue.kernels([winner])
    table = pd.DataFrame([kernel.axes], [winner])
    table = with_predictions(table, sweep.problem(index), sweep.family(kernel.family), sweep)
    return pd.concat([table[["predicted_us"]].assign(baseline_only=False, fresh=True), others])


def _compiling_order(kernels: list[Kernel], sweep: Sweep) -> NDArray[np.intp]:
    """Bring together those that share a source, and those whose headers are slow to read."""
    slow = [
        name for name, each in sweep.toolchains.items() if each.cost.headers_s > _SLOW_HEADERS_S
    ]
    sources, _ = pd.Index([source_name(each.name) for each in kernels]).factorize()
    families = [slow.index(each.family) if each.family in slow else -1 for each in kernels]
    return np.lexsort([sources, np.array(families, int)])


def _exhaustive(
    contenders: Contenders, sweep: Sweep, round_: int
) -> tuple[list[pd.DataFrame], bool]:
    """Return each problem's picks, and whether this is the last round."""
    chosen, tiers = [], 0
    for index in range(len(sweep.problems)):
        kernels = contenders.predicted(index, contenders.families(index))
        picks = kernels[~kernels["baseline_only"]]
        if sweep.settings.time_limit:
            tiers = max(tiers, sum(len(kernels) > tier for tier in _TIERS))
            order = picks["predicted_us"].fillna(1).mask(picks["default"], 0)
            order = order.where(picks["family"].isin(sweep.toolchains), np.inf)
            picks = picks[np.searchsorted(_TIERS, order.rank(method="first")) == round_]
        if round_ == 0:
            picks = pd.concat([contenders.outside_baselines(kernels), picks])
        chosen.append(picks[PICK_COLUMNS])
    return chosen, round_ == tiers


def _write(
    work: Workspace,
    round_: int,
    kernels: list[Kernel],
    trials: pd.DataFrame,
    sweep: Sweep,
    planned: Plan,
) -> None:
    for index, (size, listed) in enumerate(cut_kernels(kernels, sweep)):
        save(work.shard_file("kernels", round_, index), listed)
        planned.kernels.append(size)
    shards = cut_trials(trials, [each.name for each in kernels], planned.kernels, sweep)
    for index, (shard, pairs) in enumerate(shards):
        save(work.shard_file("trials", round_, index), pairs)
        planned.shards.append(shard)
    save(work.plan_file(round_), planned)
