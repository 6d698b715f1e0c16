"""Stage: make the report and the export from the tables."""

import shutil

from tilesweep.deliver.export import write_export
from tilesweep.deliver.report import write_report
from tilesweep.pipeline.workspace import Workspace


def deliver(work: Workspace) -> None:
    """The report comes last, so the export is whole if that is there."""
    shutil.rmtree(work.export, ignore_errors=True)
    write_export(work.tables, work.sources, work.export)
    write_report(work.tables, work.report)
