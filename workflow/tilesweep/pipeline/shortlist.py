"""Stage, on cards only: pick each problem's near-ties for a second look."""

from tilesweep.core.status import Status
from tilesweep.measure.second_look import near_ties, vendor_kernel
from tilesweep.pipeline.rows import all_row_files, read_rows
from tilesweep.pipeline.shards import cut_looks
from tilesweep.pipeline.sweep import Built, CardSetup, Shortlist
from tilesweep.pipeline.workspace import Workspace
from tilesweep.store.files import load, save
from tilesweep.toolchain.batches import Build


def shortlist(work: Workspace) -> None:
    """Leave out a problem whose fastest kernel has nothing to be compared with."""
    sweep, setup = work.sweep(), work.probe().device
    builds: dict[str, Build] = {}
    for round_ in work.rounds():
        for shard in range(len(work.plan(round_).kernels)):
            builds |= load(work.shard_file("built", round_, shard), Built).builds
    rows = read_rows(all_row_files(work), ["status", "time_us", "spread"])
    rows = rows[(rows["status"] == Status.OK) & ~rows["reference"]]

    contenders = {}
    for index, timed in rows.groupby("problem"):
        assert isinstance(index, int)
        assert isinstance(setup, CardSetup)
        ranking = list(timed[["time_us", "kernel", "spread"]].itertuples(False, None))
        chosen = {name: builds[name] for name in near_ties(ranking)}
        if setup.runtime.aclnn.library and (vendor := vendor_kernel(sweep.problems[index])):
            chosen[vendor] = setup.runtime.aclnn
        if len(chosen) > 1:
            contenders[index] = chosen
    save(work.shortlist_file, Shortlist(contenders, cut_looks(contenders, sweep)))
