"""Giving new files their folder's permissions, so that one user's umask doesn't shut others out."""

import contextlib
import stat
import uuid
from pathlib import Path


def make_folder(folder: Path) -> None:
    """Make a folder with its parent's permissions, atomically, so that nobody finds it closed."""
    if folder.is_dir():
        return
    make_folder(folder.parent)
    temporary = folder.with_name(f".{uuid.uuid4().hex}.tmp")
    temporary.mkdir()
    with contextlib.suppress(OSError):
        temporary.chmod(stat.S_IMODE(folder.parent.stat().st_mode) | stat.S_IRWXU)
    try:
        if not folder.is_dir():
            temporary.rename(folder)
    except OSError:
        if not folder.is_dir():
            raise
    finally:
        with contextlib.suppress(FileNotFoundError):
            temporary.rmdir()


def share(file: Path) -> None:
    with contextlib.suppress(OSError):
        file.chmod(file.parent.stat().st_mode & 0o666 | stat.S_IRUSR | stat.S_IWUSR)
