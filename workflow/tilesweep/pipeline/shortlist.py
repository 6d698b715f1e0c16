"""Stage: pick the kernels that run again, for the final check and for a second look on cards."""

from collections.abc import Iterable

import pandas as pd

from tilesweep.core.status import Status
from tilesweep.deliver.export.choice import Tolerances, cover_within
from tilesweep.measure.second_look import near_ties
from tilesweep.pipeline.binding import bound
from tilesweep.pipeline.rows import all_row_files, read_rows, rows_of_baselines
from tilesweep.pipeline.shards import cut_finals
from tilesweep.pipeline.sweep import Built, CardSetup, Finalists, Kernels, Shortlist, Sweep
from tilesweep.pipeline.workspace import Workspace
from tilesweep.store.files import load, save
from tilesweep.toolchain.batches import Build

# Of each family, since a fault that the search misses is likely to be in all of its tiles.
_STAND_INS, _STAND_INS_IF_LARGE = 32, 4
_LOOSEST_TOLERANCE = 0.99


def shortlist(work: Workspace) -> None:
    sweep, setup = work.sweep(), work.probe().device
    rival = setup.runtime.rival if isinstance(setup, CardSetup) else None
    builds, families = _kernels(work)
    rows = read_rows(all_row_files(work), ["status", "time_us", "spread"])
    rows = _with_roles(rows[rows["status"] == Status.OK], families, sweep)

    def built(names: Iterable[str], problem: int) -> dict[str, Build]:
        return {name: bound(builds[name], name, problem, sweep) for name in names}

    finalists = {}
    for _, own in rows.sort_values(["time_us", "kernel"]).groupby("problem"):
        index, tried = int(own["problem"].iloc[0]), own[~own["reference"]]
        ranking = list(zip(tried["time_us"], tried["kernel"], tried["spread"], strict=True))
        contenders = near_ties(ranking)[: None if sweep.rack else 1]
        others = tried[~tried["kernel"].isin(contenders)]
        most = _STAND_INS_IF_LARGE if sweep.sampled[index] else _STAND_INS
        stand_ins = others[(others.groupby("family").cumcount() < most) | others["is_baseline"]]
        name = sweep.rival_kernel(index)
        finalists[index] = Finalists(
            contenders=built(contenders, index),
            vendor={name: rival} if name and rival and rival.library else {},
            exported=built(own.loc[own["may_ship"], "kernel"], index),
            stand_ins=built(stand_ins["kernel"], index),
        )
    # The largest first, or it would run alone at the end.
    finalists = dict(sorted(finalists.items(), key=lambda each: -sweep.problems[each[0]].flops))
    planned = Shortlist([])
    for shard, (size, listed) in enumerate(cut_finals(finalists, sweep)):
        save(work.finalists_file(shard), listed)
        planned.shards.append(size)
    save(work.shortlist_file, planned)


def _with_roles(rows: pd.DataFrame, families: dict[str, str], sweep: Sweep) -> pd.DataFrame:
    """Keep those of the `ok` rows that could be finalists. Add `is_baseline` and `may_ship`."""
    fastest_us = rows[~rows["reference"]].groupby("problem")["time_us"].min()
    rows = rows[rows["problem"].isin(fastest_us.index)]
    baselines = rows_of_baselines(sweep.baselines(), rows)
    rows = rows.assign(
        family=rows["kernel"].map(families),
        is_baseline=rows.index.isin(baselines.index),
        lag=rows["time_us"] / rows["problem"].map(fastest_us) - 1,
    )
    # A baseline from outside the space matters only where it beats all that is inside.
    rows = rows[~rows["reference"] | (rows["lag"] < 0)]
    place = rows.groupby(["problem", "family", "reference"])["time_us"].rank("first")
    # Each family with a struct exports its own best tiling too.
    with_struct = [name for name in set(families.values()) if sweep.family(name).struct]
    may_ship = rows["reference"] | (rows["family"].isin(with_struct) & (place == 1))
    may_ship |= _in_covers(rows, baselines.groupby("problem")["time_us"].min(), sweep)

    tolerances = Tolerances.of(sweep.config)
    if sweep.share:
        # The merged sweep's export depends on other parts, and may take any that is fast enough.
        is_fast_enough = tolerances.shape is None or rows["lag"] <= tolerances.shape
        may_ship |= _is_small(rows, sweep) & (place <= _STAND_INS) & is_fast_enough
    # A slower row is a near-tie if its own spread is wide.
    is_near = rows["lag"] <= rows.groupby("problem")["spread"].transform("max")
    is_wanted = may_ship | is_near | rows["is_baseline"] | (place <= 2 * _STAND_INS)
    return rows.assign(may_ship=may_ship)[is_wanted]


def _in_covers(
    rows: pd.DataFrame, baselines_us: "pd.Series[float]", sweep: Sweep
) -> "pd.Series[bool]":
    """Mark the rows that the export would take.

    Where a check is cheap, also those that `tilesweep export` would take for fewer kernels.
    """
    counts, own = [usage.count for usage in sweep.usages], Tolerances.of(sweep.config)

    def taken(tolerances: Tolerances) -> "pd.Series[bool]":
        is_candidate = ~rows["reference"] | tolerances.spares_baselines
        kernels = cover_within(rows[is_candidate], baselines_us, counts, tolerances).kernels
        return rows["kernel"].astype(object) == rows["problem"].map(kernels)

    marked, is_small = taken(own), _is_small(rows, sweep)
    if is_small.any() and rows["problem"].nunique() > 1:
        for total in (own.total, _LOOSEST_TOLERANCE):
            marked |= is_small & taken(Tolerances(total, None))
    return marked


def _is_small(rows: pd.DataFrame, sweep: Sweep) -> "pd.Series[bool]":
    return ~rows["problem"].isin(
        [index for index, is_large in enumerate(sweep.sampled) if is_large]
    )


def _kernels(work: Workspace) -> tuple[dict[str, Build], dict[str, str]]:
    """Return each kernel's build and its family."""
    builds: dict[str, Build] = {}
    families: dict[str, str] = {}
    for round_ in work.rounds():
        for shard in range(len(work.plan(round_).kernels)):
            builds |= load(work.shard_file("built", round_, shard), Built).builds
            listed = load(work.shard_file("kernels", round_, shard), Kernels).kernels
            families |= {kernel.name: kernel.family for kernel in listed}
    return builds, families
