"""Ending a sweep at its time limit, with the best so far."""

from tilesweep.core.errors import UserError
from tilesweep.pipeline.aggregate import write_results
from tilesweep.pipeline.profile import salvage
from tilesweep.pipeline.publish import publish
from tilesweep.pipeline.rows import read_rows
from tilesweep.pipeline.workspace import Workspace


def publish_so_far(work: Workspace | None) -> None:
    """Call this once the jobs have ended. It adds nothing that the next run would take for done."""
    if work and all(path.exists() for path in work.aggregated):
        publish(work)
        return
    files = [
        path if path.exists() else salvage(work, round_, shard)
        for round_ in (work.rounds() if work else ())
        if work
        for shard, path in enumerate(work.profiled(round_))
    ]
    rows = read_rows(files, ["time_us"])
    if not work or not rows.loc[~rows["reference"], "time_us"].count():
        raise UserError(
            "time_limit came before any kernel was timed, so there are no new results. "
            "Run the same command to go on, or raise it."
        )
    write_results(work, files, stopped=True)
    publish(work)
