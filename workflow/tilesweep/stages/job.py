"""Running one stage as a job of the workflow."""

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import psutil
import pyarrow as pa

from tilesweep.core.errors import UserError, explain
from tilesweep.core.measurement import NodeError
from tilesweep.core.slurm import node_name
from tilesweep.families.registry import all_families
from tilesweep.stages.aggregate import aggregate
from tilesweep.stages.compile import compile_shard
from tilesweep.stages.confirm import confirm
from tilesweep.stages.deliver import deliver
from tilesweep.stages.emit import emit
from tilesweep.stages.enumerate import enumerate_kernels
from tilesweep.stages.plan import plan
from tilesweep.stages.probe import probe
from tilesweep.stages.profile import profile
from tilesweep.stages.publish import publish
from tilesweep.stages.shortlist import shortlist
from tilesweep.stages.survey import survey
from tilesweep.stages.work.records import Built, Kernels, Plan, Probe, Trials
from tilesweep.stages.work.run import PARENT_VARIABLE, Run
from tilesweep.stages.work.timing import timed
from tilesweep.stages.work.workspace import Workspace
from tilesweep.store.files import adapter_for
from tilesweep.sweep.sweep import Sweep

# Another run takes longer than this to start its first job.
_LOOK_EVERY_S = 0.5
# There it takes longer still, and hundreds of jobs read the same file on a shared disk.
_LOOK_ON_A_CLUSTER_EVERY_S = 5


STAGES: dict[str, Callable[..., None]] = {
    "survey": survey,
    "probe": probe,
    "enumerate": enumerate_kernels,
    "plan": plan,
    "emit": emit,
    "compile": compile_shard,
    "profile": profile,
    "shortlist": shortlist,
    "confirm": confirm,
    "aggregate": aggregate,
    "deliver": deliver,
    "publish": publish,
}


def run_job(arguments: Sequence[str]) -> int:
    """Run a stage, given its name, the work folder, and any round and shard. Return the status."""
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    stage, root, *indices = arguments
    work = Workspace(Path(root))
    run = Run.of_this_job(work.published)
    try:
        signal.signal(signal.SIGTERM, _stop)
        threading.Thread(target=_end_with, args=(run,), daemon=True).start()
        try:
            with timed(stage, run):
                STAGES[stage](work, *map(int, indices))
        except NodeError as error:
            run.refuse(node_name(), str(error))
            raise
    except (UserError, OSError) as error:
        message = explain(error)
    except SystemExit as stopped:
        message = str(stopped)
    except KeyboardInterrupt:
        message = "Interrupted."
    else:
        return 0
    print(message, file=sys.stderr)
    return 1


def preload() -> None:
    """Do once what each job would otherwise do first."""
    all_families()
    for record in (Sweep, Probe, Plan, Kernels, Trials, Built):
        adapter_for(record)
    # Arrow imports its bridge to pandas on first use.
    pa.table({"any": [0]}).to_pandas()


def _stop(*_: object) -> None:
    # A second signal must not cut the cleaning up short.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sys.exit("Stopped: its run or its job was ended.")


def _end_with(run: Run) -> None:
    """Stop this job once its run is over.

    An orphan would hold a card, and do the same work as the run that resumes its sweep.
    """
    parent = os.environ.get(PARENT_VARIABLE)
    while not run.is_over and (not parent or _is_alive(int(parent))):
        time.sleep(_LOOK_EVERY_S if parent else _LOOK_ON_A_CLUSTER_EVERY_S)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def _is_alive(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
