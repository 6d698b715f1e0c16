"""Writing files so that a reader sees all of one or none of it, even after a power cut."""

import functools
import gzip
import json
import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter

T = TypeVar("T")

adapter_for: Callable[[type], TypeAdapter[Any]] = functools.cache(TypeAdapter)
"""Returns what reads and writes a kind of record, which is slow to make."""


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary name, and rename it to `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield temporary
        with temporary.open("rb") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        # A full disk gives no name, and a temporary one would tell the user nothing.
        if error.errno and error.filename in (None, str(temporary)):
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from None
        raise
    finally:
        temporary.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    """Write a file atomically, and compress it if the name ends in .gz."""
    with replacing(path) as temporary:
        temporary.write_bytes(gzip.compress(content, 1) if path.suffix == ".gz" else content)


def write_json(path: Path, content: object) -> None:
    write_bytes(path, (json.dumps(content, indent=2) + "\n").encode())


def save(path: Path, record: object) -> None:
    """Write a dataclass as JSON."""
    write_bytes(path, adapter_for(type(record)).dump_json(record))


def load(path: Path, kind: type[T]) -> T:
    content = path.read_bytes()
    content = gzip.decompress(content) if path.suffix == ".gz" else content
    return cast(T, adapter_for(kind).validate_json(content))
