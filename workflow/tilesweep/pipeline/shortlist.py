"""Stage: pick the kernels that run again, for a full check or for a second look on cards."""

import pandas as pd

from tilesweep.core.status import Status
from tilesweep.deliver.export.cover import choose_kernels
from tilesweep.measure.second_look import near_ties, vendor_kernel
from tilesweep.pipeline.binding import bound
from tilesweep.pipeline.rows import all_row_files, read_rows
from tilesweep.pipeline.shards import cut_finals
from tilesweep.pipeline.sweep import Built, CardSetup, Finalists, Kernels, Shortlist, Sweep
from tilesweep.pipeline.workspace import Workspace
from tilesweep.store.files import load, save
from tilesweep.toolchain.batches import Build

# Of each family, since a fault that a sample misses is likely to be in all of its tiles.
_STAND_INS = 4


def shortlist(work: Workspace) -> None:
    """Leave out a problem whose fastest kernel is proven, and has nothing to be compared with."""
    sweep, setup = work.sweep(), work.probe().device
    aclnn = setup.runtime.aclnn if isinstance(setup, CardSetup) else None
    builds, families = _kernels(work)
    rows = read_rows(all_row_files(work), ["status", "time_us", "spread"])
    rows = rows[(rows["status"] == Status.OK) & ~rows["reference"]]
    exported = _exported(rows, sweep)

    def built(names: list[str], problem: int) -> dict[str, Build]:
        return {name: bound(builds[name], name, problem, sweep) for name in names}

    finalists = {}
    for index, timed in rows.groupby("problem"):
        assert isinstance(index, int)
        ranking = list(timed[["time_us", "kernel", "spread"]].itertuples(False, None))
        contenders = built(near_ties(ranking)[: None if sweep.npu else 1], index)
        name = vendor_kernel(sweep.problems[index])
        vendor = {name: aclnn} if name and aclnn and aclnn.library else {}
        if sweep.sampled[index]:
            others = timed[~timed["kernel"].isin(contenders)].sort_values(["time_us", "kernel"])
            next_best = others.groupby(others["kernel"].map(families)).head(_STAND_INS)
            # Each family with a struct exports its own best tiling too.
            leaders = timed.sort_values(["time_us", "kernel"]).groupby(
                timed["kernel"].map(families)
            )
            tilings = [
                x for f, x in leaders["kernel"].first().items() if sweep.family(str(f)).struct
            ]
            spares = (
                built([exported[index], *tilings], index),
                built(list(next_best["kernel"]), index),
            )
            finalists[index] = Finalists(contenders, vendor, *spares)
        elif len(contenders | vendor) > 1:
            finalists[index] = Finalists(contenders, vendor, {}, {})
    # The largest first, or it would run alone at the end.
    finalists = dict(sorted(finalists.items(), key=lambda each: -sweep.problems[each[0]].flops))
    save(work.shortlist_file, Shortlist(finalists, cut_finals(finalists, sweep)))


def _kernels(work: Workspace) -> tuple[dict[str, Build], "pd.Series[str]"]:
    """Return each kernel's build and its family."""
    builds: dict[str, Build] = {}
    families: dict[str, str] = {}
    for round_ in work.rounds():
        for shard in range(len(work.plan(round_).kernels)):
            builds |= load(work.shard_file("built", round_, shard), Built).builds
            listed = load(work.shard_file("kernels", round_, shard), Kernels).kernels
            families |= {kernel.name: kernel.family for kernel in listed}
    return builds, pd.Series(families)


def _exported(rows: pd.DataFrame, sweep: Sweep) -> dict[int, str]:
    if not any(sweep.sampled):
        return {}
    counts, config = [usage.count for usage in sweep.usages], sweep.config
    return choose_kernels(
        rows, counts, config["export_tolerance"], config["export_shape_tolerance"]
    )
