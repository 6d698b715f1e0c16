"""Records that many processes write at once, with no locks: each appends to a file of its own."""

import contextlib
import json
import os
import re
import time
import uuid
import zlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tilesweep.store.sharing import make_folder, share

Record = dict[str, Any]


@dataclass(frozen=True)
class Entry:
    record: Record
    written_ns: int
    """When its writer made its first record, so never later than this one."""


class Journal:
    """Records by key. Each line is a key, a checksum and JSON, with a tab between them."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._own_file: Path | None = None

    def append(self, key: str, record: Record) -> Entry:
        name, body = key.encode(), json.dumps(record).encode()
        path = self._own_file or self._folder / f"{time.time_ns()}-{uuid.uuid4().hex[:12]}.log"
        try:
            if is_new := not path.exists():
                make_folder(self._folder)
            with path.open("ab") as file:
                file.write(b"\t".join([name, _checksum(name, body), body]) + b"\n")
        except OSError as error:
            # It may end in half a line, which would spoil the next.
            self._own_file = None
            raise OSError(error.errno, error.strerror, str(self._folder)) from None
        if is_new:
            share(path)
        self._own_file = path
        return Entry(record, written_ns(path))

    def read(self, keys: Collection[str]) -> dict[str, list[Record]]:
        """Return the whole records of those keys that have any, the newest first."""
        found: dict[str, list[Record]] = {}
        for key, entry in self._entries(keys, 0):
            found.setdefault(key, []).append(entry.record)
        return found

    def records(self, key: str) -> list[Record]:
        return self.read([key]).get(key, [])

    def latest(self, keys: Collection[str], since_ns: int = 0) -> dict[str, Entry]:
        found: dict[str, Entry] = {}
        missing = set(keys)
        for key, entry in self._entries(keys, since_ns):
            found.setdefault(key, entry)
            missing.discard(key)
            if not missing:
                break
        return found

    def _entries(self, keys: Collection[str], since_ns: int) -> Iterator[tuple[str, Entry]]:
        wanted = {key.encode() for key in keys}
        for path in sorted(self._folder.glob("*.log"), reverse=True) if wanted else ():
            try:
                if (written := written_ns(path)) < since_ns:
                    continue
                lines = path.read_bytes().splitlines()
            except OSError:
                continue
            parsed = (parse_line(x) for x in reversed(lines) if x.partition(b"\t")[0] in wanted)
            if hits := list(filter(None, parsed)):
                mark_used(path)
            yield from ((key, Entry(record, written)) for key, record in hits)


def parse_line(line: bytes) -> tuple[str, Record] | None:
    """Return a line's key and record, or None if the line is damaged."""
    name, _, rest = line.partition(b"\t")
    checksum, _, body = rest.partition(b"\t")
    return (name.decode(), json.loads(body)) if body and checksum == _checksum(name, body) else None


def written_ns(path: Path) -> int:
    """Return when a file was started, from its name, which copying leaves alone. 0 if renamed."""
    found = re.match(r"([0-9]{1,19})-", path.name)
    return int(found[1]) if found else 0


def mark_used(path: Path) -> None:
    """Set a file's time to now, since pruning goes by the last use."""
    with contextlib.suppress(OSError):
        os.utime(path)


def _checksum(name: bytes, body: bytes) -> bytes:
    return b"%08x" % zlib.crc32(name + body)
