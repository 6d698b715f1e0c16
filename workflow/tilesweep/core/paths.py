"""Where tilesweep's own files are, in a checkout or in an installed wheel."""

import os
import re
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
NATIVE = PACKAGE / "native"

_BUNDLED_WORKFLOW = PACKAGE / "_workflow"
WORKFLOW = _BUNDLED_WORKFLOW if _BUNDLED_WORKFLOW.is_dir() else PACKAGE.parents[1]
"""The folder that holds the Snakefile."""

# A folder's name may have spaces in it, but doesn't end as the text before another path does.
_PATH_START = r"(?:(?<![\w/.)\]])|(?<=-[IL]))/"
_FOLDER = r"[^\s/:][^/:\n]*(?<!\s)(?<!\s['\"(])(?<!\s-[IL])/"
_FOLDERS = re.compile(f"{_PATH_START}(?:{_FOLDER})+")


def without_folders(text: str) -> str:
    """Cut absolute paths down to their last name, since results travel between machines."""
    return _FOLDERS.sub("", text)


def users_path(text: str) -> Path:
    """Resolve a path from a setting, where no shell has expanded `~`."""
    # Path.expanduser raises on a `~name` that is no user; this keeps it as a folder's name.
    return Path(os.path.expanduser(text)).resolve()  # noqa: PTH111
