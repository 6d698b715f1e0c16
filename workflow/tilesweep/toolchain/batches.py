"""Compiling kernels through the cache, many to a translation unit."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tilesweep.core.digest import digest, file_digest
from tilesweep.store.cache import Cache
from tilesweep.toolchain.compiler import CompileError
from tilesweep.toolchain.toolchain import Toolchain

# Headers and start-up are a small part of a batch this large, and it needs under 1 GiB.
BATCH_SIZE = 192

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Build:
    """What became of one kernel's source."""

    key: str
    library: str | None
    """The digest of the batch that has the kernel, or None if it failed."""
    error: str = ""
    lasting: bool = True
    cached: bool = False
    arguments: tuple[int, ...] = ()
    """Once it is bound to a problem, what a kernel with run-time axes is launched with."""


def build_kernels(
    sources: Sequence[Path], toolchain: Toolchain, link: Sequence[Path], cache: Cache
) -> dict[Path, Build]:
    """Build what the cache lacks. The sources must be of one family."""
    keys = {source: digest(file_digest(source), toolchain.identity) for source in sources}
    journal = cache.journal(f"kernels-{toolchain.identity[:32]}")
    records = journal.read(keys.values())
    builds: dict[Path, Build] = {}
    for source, key in keys.items():
        for record in records.get(key, []):
            if record["library"] is None or cache.has_library(record["library"]):
                builds[source] = Build(key, record["library"], record["error"], cached=True)
                break

    missing = [source for source in sources if source not in builds]
    for start in range(0, len(missing), BATCH_SIZE):
        for batch, outcome in _bisect(missing[start : start + BATCH_SIZE], toolchain, link, cache):
            for source in batch:
                if isinstance(outcome, CompileError):
                    build = Build(keys[source], None, str(outcome), outcome.lasting)
                else:
                    build = Build(keys[source], outcome)
                if build.lasting:
                    journal.append(build.key, {"library": build.library, "error": build.error})
                builds[source] = build
    return builds


def _bisect(
    batch: Sequence[Path], toolchain: Toolchain, link: Sequence[Path], cache: Cache
) -> Iterator[tuple[Sequence[Path], str | CompileError]]:
    """Yield parts of the batch with their library, and each kernel that fails alone with why."""
    try:
        library = toolchain.build(batch, link, cache)
    except CompileError as error:
        if len(batch) == 1:
            logger.warning("%s did not compile:\n%s", batch[0].name, error.output)
            yield batch, error
            return
    else:
        yield batch, library
        return
    half = len(batch) // 2
    yield from _bisect(batch[:half], toolchain, link, cache)
    yield from _bisect(batch[half:], toolchain, link, cache)
