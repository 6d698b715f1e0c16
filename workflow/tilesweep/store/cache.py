"""The cache: one folder that sweeps, users and nodes share, with no locks and no database.

    v1/libraries/<sha256>.so             shared objects, named by their content
    v1/journals/<group>/<writer>.log     outcomes, one checksummed line each
    v1/running/<start>-<name>            one for each sweep that is using it

No two processes write to one file, so it works on NFS. Anything damaged is a miss.
"""

import contextlib
import re
import shutil
import threading
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

from tilesweep.core.digest import file_digest
from tilesweep.store.files import replacing
from tilesweep.store.journal import Journal, mark_used, written_ns
from tilesweep.store.sharing import make_folder, share

FORMAT_FOLDER = "v1"
WRITER_NAME = r"[0-9]{1,19}-[0-9a-f]{12}"
"""The pattern of a journal's file, less its suffix, and of a running sweep's marker."""

_HEARTBEAT_S = 60
_SILENT_FOR_DEAD_S = 600


class Cache:
    def __init__(self, folder: Path) -> None:
        self.libraries = folder / FORMAT_FOLDER / "libraries"
        self.journals = folder / FORMAT_FOLDER / "journals"
        self._running = folder / FORMAT_FOLDER / "running"
        self._whole_libraries: set[str] = set()

    def journal(self, group: str) -> Journal:
        return Journal(self.journals / group)

    def add_library(self, built: Path) -> str:
        """Store a shared object, and return its digest."""
        digest = file_digest(built)
        self._whole_libraries.discard(digest)
        if not self.has_library(digest):
            make_folder(self.libraries)
            with replacing(self.library_path(digest)) as temporary:
                shutil.copyfile(built, temporary)
                share(temporary)
        return digest

    def has_library(self, digest: str) -> bool:
        if digest not in self._whole_libraries:
            mark_used(self.library_path(digest))
            try:
                if file_digest(self.library_path(digest)) != digest:
                    return False
            except OSError:
                return False
            self._whole_libraries.add(digest)
        return True

    def library_path(self, digest: str) -> Path:
        return self.libraries / f"{digest}.so"

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        """Mark the cache as in use during the block, so that pruning spares whatever is used."""
        make_folder(self._running)
        marker, ended = (
            self._running / f"{time.time_ns()}-{uuid.uuid4().hex[:12]}",
            threading.Event(),
        )
        marker.touch()

        def beat() -> None:
            while not ended.wait(_HEARTBEAT_S):
                with contextlib.suppress(OSError):
                    marker.touch()

        threading.Thread(target=beat, daemon=True).start()
        try:
            yield
        finally:
            ended.set()
            with contextlib.suppress(OSError):
                marker.unlink()

    def running_since_ns(self) -> list[int]:
        """Return the start of each sweep that is using it, and forget those that were killed."""
        starts = []
        for marker in (x for x in self._running.glob("*") if re.fullmatch(WRITER_NAME, x.name)):
            with contextlib.suppress(OSError):
                if marker.stat().st_mtime > time.time() - _SILENT_FOR_DEAD_S:
                    starts.append(written_ns(marker))
                else:
                    marker.unlink()
        return starts
