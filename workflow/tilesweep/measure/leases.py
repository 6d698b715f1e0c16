"""Locks that give a card to one of this user's jobs at a time, whatever its sweep or cache."""

import fcntl
import os
from pathlib import Path
from typing import IO

from tilesweep.core.errors import UserError


def is_leased(logical_id: int) -> bool:
    if lease := try_lease(logical_id):
        lease.close()
    return lease is None


def try_lease(logical_id: int) -> IO[bytes] | None:
    """Return a file that holds the card until it is closed or its process dies, or else None."""
    # Not $TMPDIR, which may differ between two sweeps on one machine.
    folder = Path(os.environ.get("TILESWEEP_LOCK_DIR") or f"/tmp/tilesweep-{os.getuid()}")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lease = (folder / f"card-{logical_id}.lock").open("ab")
    except OSError as error:
        raise UserError(
            f"Can't lock cards in {folder}: {error.strerror}. "
            "Set $TILESWEEP_LOCK_DIR to a folder on this machine."
        ) from None
    try:
        fcntl.flock(lease, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lease.close()
        return None
    return lease
