"""The cache: one folder that sweeps, users and nodes share, with no locks and no database.

    v1/libraries/<sha256>.so             shared objects, named by their content
    v1/journals/<group>/<writer>.log     outcomes, one checksummed line each

No two processes write to one file, so it works on NFS. Anything damaged is a miss.
"""

import json
import time
import uuid
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import Any

from tilesweep.core.digest import file_digest
from tilesweep.store.files import write_bytes

FORMAT_FOLDER = "v1"

Record = dict[str, Any]


class Journal:
    """Records by key. Each line is a key, a checksum and JSON, with a tab between them."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._own_file = folder / f"{time.time_ns()}-{uuid.uuid4().hex[:12]}.log"

    def append(self, key: str, record: Record) -> None:
        name, body = key.encode(), json.dumps(record).encode()
        self._folder.mkdir(parents=True, exist_ok=True)
        with self._own_file.open("ab") as file:
            file.write(b"\t".join([name, _checksum(name, body), body]) + b"\n")

    def read(self, keys: Collection[str]) -> dict[str, list[Record]]:
        """Return the whole records of those keys that have any, the newest writer's first."""
        wanted = {key.encode() for key in keys}
        found: dict[str, list[Record]] = {}
        for path in sorted(self._folder.glob("*.log"), reverse=True):
            try:
                lines = path.read_bytes().splitlines()
            except OSError:
                continue
            for line in lines:
                name, _, rest = line.partition(b"\t")
                if name in wanted:
                    checksum, _, body = rest.partition(b"\t")
                    if checksum == _checksum(name, body):
                        found.setdefault(name.decode(), []).append(json.loads(body))
        return found


class Cache:
    def __init__(self, folder: Path) -> None:
        self._root = folder / FORMAT_FOLDER
        self._whole_libraries: set[str] = set()

    def journal(self, group: str) -> Journal:
        return Journal(self._root / "journals" / group)

    def add_library(self, built: Path) -> str:
        """Store a shared object, and return its digest."""
        digest = file_digest(built)
        write_bytes(self.library_path(digest), built.read_bytes())
        return digest

    def has_library(self, digest: str) -> bool:
        if digest not in self._whole_libraries:
            try:
                if file_digest(self.library_path(digest)) != digest:
                    return False
            except OSError:
                return False
            self._whole_libraries.add(digest)
        return True

    def library_path(self, digest: str) -> Path:
        return self._root / "libraries" / f"{digest}.so"


def _checksum(name: bytes, body: bytes) -> bytes:
    return b"%08x" % zlib.crc32(name + body)
