"""Where tilesweep's own files are, in a checkout or in an installed wheel."""

import os
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
NATIVE = PACKAGE / "native"

_BUNDLED_WORKFLOW = PACKAGE / "_workflow"
WORKFLOW = _BUNDLED_WORKFLOW if _BUNDLED_WORKFLOW.is_dir() else PACKAGE.parents[1]
"""The folder that holds the Snakefile."""


def users_path(text: str) -> Path:
    """Resolve a path from a setting, where no shell has expanded `~`."""
    # Path.expanduser raises on a `~name` that is no user; this keeps it as a folder's name.
    return Path(os.path.expanduser(text)).resolve()  # noqa: PTH111
