"""Stage, on a cluster only: resolve the sweep on a node, which has what a submit host may lack."""

from dataclasses import dataclass
from pathlib import Path

from tilesweep.core.errors import UserError
from tilesweep.core.measurement import NodeError
from tilesweep.core.settings import Settings
from tilesweep.core.slurm import SlurmError
from tilesweep.stages.probe import probe
from tilesweep.stages.resume import prepare
from tilesweep.stages.work.run import Run
from tilesweep.stages.work.workspace import Workspace
from tilesweep.store.files import load, save
from tilesweep.sweep.placement import Placement
from tilesweep.sweep.resolve import resolve

# So many nodes may be faulty before we take the fault to be in the settings or the environment.
_PATIENCE = 2


@dataclass(frozen=True)
class Request:
    settings: Settings
    placement: Placement
    workflow: Path


@dataclass(frozen=True)
class SurveyResult:
    fingerprint: str = ""
    error: str = ""
    """Of a kind that another node would not mend. The job succeeds, so that it is not retried."""


def survey(run_folder: Workspace) -> None:
    """Resolve the sweep on this node, and probe too, which saves a second wait for a card."""
    run = Run.of_this_job(run_folder.published)
    request = load(run.request_file, Request)
    try:
        sweep = resolve(request.settings, request.workflow, request.placement)
        work = Workspace.of(sweep, run.published.parent)
        prepare(work, sweep)
        if not work.probe_file.exists():
            probe(work)
    except UserError as error:
        is_looking = request.settings.soc or request.settings.driver
        another_may_do = is_looking or len(run.refused_nodes()) < _PATIENCE
        if isinstance(error, SlurmError) or (isinstance(error, NodeError) and another_may_do):
            raise
        save(run.survey_file, SurveyResult(error=str(error)))
    else:
        save(run.survey_file, SurveyResult(sweep.fingerprint))
