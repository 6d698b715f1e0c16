"""Locks that give a card to one job at a time, whatever its sweep, its cache or its user."""

import contextlib
import fcntl
import os
import time
from pathlib import Path
from typing import IO

from tilesweep.core.errors import UserError

# Not under $TMPDIR, which may differ between two sweeps on one machine.
_FOLDER = "/tmp/tilesweep-cards"


def is_leased(card: int | str) -> bool:
    if lease := try_lease(card):
        lease.close()
    return lease is None


def try_lease(card: int | str) -> IO[bytes] | None:
    """Return a file that holds the card until it is closed or its process dies, or else None."""
    folder = Path(os.environ.get("TILESWEEP_LOCK_DIR") or _FOLDER)
    path = folder / f"card-{card}.lock"
    try:
        try:
            lease = _open(path)
        except PermissionError:
            # Another user may have just made it, and not yet opened it to everyone.
            time.sleep(0.2)
            lease = _open(path)
    except OSError as error:
        raise UserError(
            f"Can't lock cards in {folder}: {error.strerror}. "
            "Set $TILESWEEP_LOCK_DIR, for all users, to one folder on this machine."
        ) from None
    try:
        fcntl.flock(lease, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lease.close()
        return None
    # So that nothing which tidies /tmp takes it for old.
    with contextlib.suppress(OSError):
        os.utime(lease.fileno())
    return lease


def _open(path: Path) -> IO[bytes]:
    """Open a lock file, making it if need be, and never through someone's link.

    It is opened only for reading, which is enough for a lock.
    """
    with contextlib.suppress(FileExistsError):
        path.parent.mkdir(parents=True)
        path.parent.chmod(0o1777)
    # Linux refuses O_CREAT on another user's file in a folder like /tmp.
    with contextlib.suppress(FileExistsError), path.open("xb") as new:
        os.fchmod(new.fileno(), 0o666)
    return os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb")
