"""Deciding, before any job starts, how much of an earlier run's work still holds."""

import shutil
import time
from datetime import datetime

from tilesweep.core.errors import UserError
from tilesweep.stages.probe import clocks_have_changed
from tilesweep.stages.work.originals import headers_have_changed
from tilesweep.stages.work.workspace import Workspace
from tilesweep.store.cache import Cache
from tilesweep.store.earlier import check_can_swap
from tilesweep.store.files import save, write_bytes
from tilesweep.store.manifest import Manifest, read_manifest
from tilesweep.sweep.sweep import Sweep

# Whatever max_age says, an interrupted sweep keeps its own measurements for this long.
_RESUMABLE_S = 86400


def prepare(work: Workspace, sweep: Sweep) -> None:
    """Ready the work folder for a run, and discard any work that no longer holds.

    Discarding is cheap, since the cache still has every result that was good.
    """
    try:
        manifest = read_manifest(work.tables)
    except UserError:
        manifest = None
    if manifest and manifest.stopped:
        for path in (work.report, *work.aggregated):
            path.unlink(missing_ok=True)

    if sweep.running:
        # Only compiling finds out whether a program's headers have changed.
        work.root.mkdir(parents=True, exist_ok=True)
        work.retry_marker.touch()
    if (
        headers_have_changed(work, sweep)
        or _is_stale(work, sweep, manifest)
        or clocks_have_changed(work, sweep)
    ):
        _discard(work, keep_attempt=False)
    elif not work.is_published and (
        work.retry_marker.exists() or not _has_its_libraries(work, Cache(sweep.cache_dir))
    ):
        _discard(work, keep_attempt=True)

    if not work.is_published:
        check_can_swap(work.published)
    if not work.began_file.exists():
        write_bytes(work.began_file, str(time.time_ns()).encode())
    save(work.sweep_file, sweep)


def _is_stale(work: Workspace, sweep: Sweep, manifest: Manifest | None) -> bool:
    """Say whether the sweep must begin anew, rather than go on or stay as it is."""
    if not (manifest and work.is_published):
        return not _is_resumable(work, sweep)
    expired = _has_expired(manifest.oldest_measurement, sweep)
    return work.retry_marker.exists() or expired or bool(sweep.rechecks)


def _has_expired(oldest: str | None, sweep: Sweep) -> bool:
    if oldest is None or sweep.settings.max_age_s is None:
        return False
    return datetime.fromisoformat(oldest).timestamp() < time.time() - sweep.settings.max_age_s


def _is_resumable(work: Workspace, sweep: Sweep) -> bool:
    try:
        age_s = time.time() - work.began_ns() / 1e9
    except (OSError, ValueError):
        return False
    return sweep.settings.max_age_s is None or age_s < max(sweep.settings.max_age_s, _RESUMABLE_S)


def _has_its_libraries(work: Workspace, cache: Cache) -> bool:
    """Say whether the cache still has the work's libraries, which also spares them from pruning."""
    try:
        libraries = set(work.probe().libraries) if work.probe_file.exists() else set()
        libraries.update(filter(None, (x.build.library for x in work.built_so_far().values())))
    except (OSError, EOFError, ValueError):
        return False
    return all(map(cache.has_library, libraries))


def _discard(work: Workspace, *, keep_attempt: bool) -> None:
    """Delete the work folder's contents.

    Should the run be killed halfway, the next one still finds a reason to discard the rest.
    """
    if not work.root.exists():
        return
    if keep_attempt:
        work.retry_marker.touch()
    else:
        work.began_file.unlink(missing_ok=True)
    shutil.rmtree(work.tables, ignore_errors=True)
    shutil.rmtree(work.sources, ignore_errors=True)
    for path in work.root.iterdir():
        if path.is_dir() and not (keep_attempt and path == work.attempt):
            shutil.rmtree(path, ignore_errors=True)
    for path in (work.probe_file, work.shortlist_file, work.retry_marker):
        path.unlink(missing_ok=True)
