"""What every rule's script does around its stage."""

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from tilesweep.core.errors import UserError, explain
from tilesweep.core.measurement import NodeError
from tilesweep.core.slurm import node_name
from tilesweep.stages.work.run import PARENT_VARIABLE, Run
from tilesweep.stages.work.workspace import Workspace

# Another run takes longer than this to start its first job.
_LOOK_EVERY_S = 0.5
# There it takes longer still, and hundreds of jobs read the same file on a shared disk.
_LOOK_ON_A_CLUSTER_EVERY_S = 5


def run_job(stage: Callable[..., None]) -> None:
    """Call a stage with the command line: the workspace, then any round and shard."""
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    root, *indices = sys.argv[1:]
    work = Workspace(Path(root))
    run = Run.of_this_job(work.published)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped: its run or its job was ended."))
    threading.Thread(target=_end_with, args=(run,), daemon=True).start()
    try:
        try:
            stage(work, *map(int, indices))
        except NodeError as error:
            run.refuse(node_name(), str(error))
            raise
    except (UserError, OSError) as error:
        sys.exit(explain(error))
    except KeyboardInterrupt:
        sys.exit("Interrupted.")


def _end_with(run: Run) -> None:
    """An orphan would hold a card, and do the same work as the run that resumes its sweep."""
    parent = os.environ.get(PARENT_VARIABLE)
    while not run.is_over and (not parent or _is_alive(int(parent))):
        time.sleep(_LOOK_EVERY_S if parent else _LOOK_ON_A_CLUSTER_EVERY_S)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def _is_alive(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
