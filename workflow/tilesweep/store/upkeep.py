"""Looking after a cache that sweeps may be using meanwhile: what it holds, damage, and pruning."""

import contextlib
import re
import stat
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tilesweep.core.digest import file_digest
from tilesweep.store.cache import WRITER_NAME, Cache
from tilesweep.store.files import replacing
from tilesweep.store.journal import parse_line
from tilesweep.store.sharing import share

# Between the clocks of a file server and of the machine that started a sweep.
_CLOCK_SKEW_S = 60
_LITTER_AFTER_S = 86400
_NAMES = {"libraries": r"[0-9a-f]{64}\.so", "litter": r"\.[0-9a-f]{32}\.tmp"}


@dataclass(frozen=True)
class Item:
    path: Path
    kind: str
    """`libraries`, `litter` from a killed writer, or the first word of a journal's group."""
    bytes: int
    used: float
    """When it was last written or read, in seconds since 1970."""


@dataclass
class UpkeepResult:
    done: list[Item] = field(default_factory=list)
    in_use: list[Item] = field(default_factory=list)
    failed: list[tuple[Item, str]] = field(default_factory=list)


def list_items(cache: Cache) -> list[Item]:
    """List the plain files that have a name as sweeps give it. All others are left alone."""
    found = [
        (path, kind)
        for path in cache.libraries.glob("*")
        for kind, name in _NAMES.items()
        if re.fullmatch(name, path.name)
    ]
    found += [
        (path, path.parent.name.split("-")[0])
        for path in cache.journals.glob("*/*.log")
        if re.fullmatch(WRITER_NAME, path.stem)
    ]
    items = []
    for path, kind in found:
        with contextlib.suppress(FileNotFoundError):
            if stat.S_ISREG((status := path.lstat()).st_mode):
                items.append(Item(path, kind, status.st_size, status.st_mtime))
    return items


def count_entries(items: list[Item]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for item in items:
        with contextlib.suppress(OSError):
            is_journal = item.path.suffix == ".log"
            counts[item.kind] += item.path.read_bytes().count(b"\n") if is_journal else 1
    return counts


def find_damage(items: list[Item]) -> Iterator[tuple[Item, str]]:
    for item in items:
        try:
            if item.kind == "libraries" and file_digest(item.path) != item.path.stem:
                yield item, "its content doesn't match its name"
            elif item.path.suffix == ".log":
                lines = item.path.read_bytes().splitlines()
                if bad := sum(parse_line(line) is None for line in lines):
                    yield item, f"{bad} of its {len(lines)} lines fail their checksum"
        except FileNotFoundError:
            continue
        except OSError as error:
            yield item, f"it can't be read: {error.strerror}"


def repair(cache: Cache, damaged: list[Item]) -> UpkeepResult:
    """Delete damaged libraries, and damaged lines of journals.

    A journal keeps its name, which has its date.
    """
    outcome, protected_since = UpkeepResult(), _protected_since(cache)
    for item in damaged:
        with _recording(outcome, item, protected_since) as may_change:
            if may_change and item.kind == "libraries":
                item.path.unlink()
            elif may_change:
                whole = filter(parse_line, item.path.read_bytes().splitlines())
                with replacing(item.path) as temporary:
                    temporary.write_bytes(b"".join(line + b"\n" for line in whole))
                    share(temporary)
    return outcome


def prune(
    cache: Cache, *, older_than_s: float | None, max_bytes: int | None, dry_run: bool
) -> UpkeepResult:
    """Delete the items that are too old, and then more until the cache is small enough.

    For size, libraries go before measurements, which are small and cost a card's time.
    """
    items, now = list_items(cache), time.time()
    outcome, protected_since = UpkeepResult(), _protected_since(cache)

    def is_old(item: Item) -> bool:
        limit_s = _LITTER_AFTER_S if item.kind == "litter" else older_than_s
        return limit_s is not None and item.used <= now - limit_s

    left = sum(item.bytes for item in items)
    for item in sorted(items, key=lambda x: (not is_old(x), x.path.suffix == ".log", x.used)):
        if is_old(item) or (max_bytes is not None and left > max_bytes):
            with _recording(outcome, item, protected_since) as may_change:
                if may_change and not dry_run:
                    item.path.unlink()
                left -= item.bytes * may_change
    if not dry_run and protected_since > now:
        for folder in {item.path.parent for item in outcome.done} - {cache.libraries}:
            with contextlib.suppress(OSError):
                folder.rmdir()
    return outcome


def _protected_since(cache: Cache) -> float:
    return min(cache.running_since_ns(), default=float("inf")) / 1e9 - _CLOCK_SKEW_S


@contextlib.contextmanager
def _recording(outcome: UpkeepResult, item: Item, protected_since: float) -> Iterator[bool]:
    """Yield whether an item may be changed, and record in `outcome` what became of it.

    It may if no running sweep has used it, even one that began after it was listed.
    """
    try:
        idle = item.path.lstat().st_mtime == item.used < protected_since
    except OSError:
        idle = True
    try:
        yield idle
    except FileNotFoundError:
        pass
    except OSError as error:
        outcome.failed.append((item, str(error.strerror)))
    else:
        (outcome.done if idle else outcome.in_use).append(item)
