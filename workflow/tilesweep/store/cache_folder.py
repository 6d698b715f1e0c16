"""Finding the cache's folder, and checking that it can be written to."""

import os
import tempfile
from pathlib import Path

import platformdirs

from tilesweep.core.errors import UserError
from tilesweep.core.paths import users_path


def cache_folder(setting: str | None) -> Path:
    return users_path(setting or platformdirs.user_cache_dir("tilesweep"))


def usable_cache_dir(setting: str | None) -> Path:
    """Make the cache's folder if there is none, and return it."""
    folder = cache_folder(setting)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise _unusable_cache(folder, str(error.strerror)) from None
    return folder


def writable_cache_dir(setting: str | None) -> Path:
    """Return the cache's folder, checked without making it, since a dry run writes nothing."""
    folder = cache_folder(setting)
    nearest = next(filter(os.path.exists, (folder, *folder.parents)))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise _unusable_cache(folder, f"{nearest} is not a folder that you may write in")
    return folder


def _unusable_cache(folder: Path, why: str) -> UserError:
    return UserError(f"Can't write to the cache in {folder}: {why}. Set cache_dir to a folder.")
