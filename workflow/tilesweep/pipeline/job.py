"""What every rule's script does around its stage."""

import logging
import sys
from collections.abc import Callable
from pathlib import Path

from tilesweep.core.errors import UserError
from tilesweep.pipeline.workspace import Workspace


def run_job(stage: Callable[..., None]) -> None:
    """Call a stage with the command line: the workspace, then any round and shard."""
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    root, *indices = sys.argv[1:]
    try:
        stage(Workspace(Path(root)), *map(int, indices))
    except (UserError, OSError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Interrupted.")
