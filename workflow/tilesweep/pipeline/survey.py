"""Stage, on a cluster only: resolve the sweep on a node, which has what a submit host may lack."""

from dataclasses import dataclass
from pathlib import Path

from tilesweep.core.settings import Settings
from tilesweep.pipeline.placement import Placement
from tilesweep.pipeline.probe import probe
from tilesweep.pipeline.resolve import resolve
from tilesweep.pipeline.resume import prepare
from tilesweep.pipeline.run import Run
from tilesweep.pipeline.workspace import Workspace
from tilesweep.store.files import load, write_bytes


@dataclass(frozen=True)
class Request:
    settings: Settings
    placement: Placement
    workflow: Path


def survey(run_folder: Workspace) -> None:
    """Write the fingerprint. It probes too, which saves a second wait in the queue for a card."""
    run = Run.of_this_job(run_folder.published)
    request = load(run.request_file, Request)
    sweep = resolve(request.settings, request.workflow, request.placement)
    work = Workspace.of(sweep, run.published.parent)
    prepare(work, sweep)
    if not work.probe_file.exists():
        probe(work)
    write_bytes(run.survey_file, sweep.fingerprint.encode())
