"""Ending a sweep at its time limit, with the best so far."""

from tilesweep.core.errors import UserError
from tilesweep.stages.aggregate import write_tables
from tilesweep.stages.deliver import deliver
from tilesweep.stages.profile import salvage
from tilesweep.stages.publish import publish
from tilesweep.stages.work.rows import read_rows
from tilesweep.stages.work.workspace import Workspace
from tilesweep.store.earlier import finish_swap

_NOTHING_TIMED = (
    "time_limit came before any kernel was timed, so there are no new results. "
    "Run the same command to go on, or raise it."
)


def publish_so_far(work: Workspace | None) -> None:
    """Call this once the jobs have ended. It adds nothing that the next run would take for done."""
    if work is None:
        raise UserError(_NOTHING_TIMED)
    finish_swap(work.published)
    if not all(path.exists() for path in work.aggregated):
        files = [
            path if path.exists() else salvage(work, round_, shard)
            for round_ in work.rounds()
            for shard, path in enumerate(work.profiled(round_))
        ]
        rows = read_rows(files, ["time_us"])
        if not rows.loc[~rows["baseline_only"], "time_us"].count():
            raise UserError(_NOTHING_TIMED)
        write_tables(work, files, stopped=True)
    if not work.report.exists():
        deliver(work)
    publish(work)
