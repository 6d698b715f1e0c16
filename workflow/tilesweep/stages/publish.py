"""Stage: put the finished results in results/<name>/, and set the exit status."""

import shutil
from pathlib import Path

from tilesweep.core.paths import without_folders
from tilesweep.results.winners import check_all_worked
from tilesweep.stages.work.run import Run
from tilesweep.stages.work.timing import time_spent
from tilesweep.stages.work.workspace import Workspace
from tilesweep.store.earlier import has_results, swap_in
from tilesweep.store.files import replacing, write_bytes
from tilesweep.store.manifest import (
    EXPORT,
    FILES,
    HISTORY,
    MANIFEST,
    REPORT,
    Manifest,
    read_manifest,
    read_source_checksums,
    write_manifest,
)
from tilesweep.store.results import damage_in


def publish(work: Workspace) -> None:
    put_in_place(work)
    for other in work.root.parent.iterdir():
        if other.is_dir() and other != work.root:
            shutil.rmtree(other, ignore_errors=True)
    shutil.rmtree(work.predictions, ignore_errors=True)
    work.sweep_file.unlink(missing_ok=True)
    check_all_worked(work.tables)


def put_in_place(work: Workspace) -> None:
    """Publish the results, and write over no file: what they replace moves to .earlier/."""
    for log in work.logs.glob("*.log"):
        text = log.read_text(errors="replace")
        if (clean := without_folders(text)) != text:
            write_bytes(log, clean.encode())
    if work.is_published and "has changed" not in damage_in(work.published).values():
        _restore_missing(work)
    else:
        _publish_anew(work)


def _publish_anew(work: Workspace) -> None:
    """Copy the results to a new folder, which may fail or take long, and then rename that."""
    staged = work.root / "staged"
    shutil.rmtree(staged, ignore_errors=True)
    try:
        for name in ("sources", "logs", EXPORT):
            (staged / name).mkdir(parents=True)
        for name, original in _originals(work).items():
            (staged / name).parent.mkdir(parents=True, exist_ok=True)
            # A source is one of thousands, and is not worth waiting for the disk.
            (shutil.copyfile if name.startswith("sources/") else _copy)(original, staged / name)
        write_manifest(staged, _manifest_with_times(work))
        if has_results(work.published):
            swap_in(staged, work.published)
        else:
            for path in sorted(staged.iterdir(), key=lambda each: each.name == MANIFEST):
                path.rename(work.published / path.name)
    finally:
        shutil.rmtree(staged, ignore_errors=True)


def _restore_missing(work: Workspace) -> None:
    """Add what the same results lack. The export is there to be edited, so edits stay."""
    published, ours = read_manifest(work.published), _manifest_with_times(work)
    # A run that found nothing new may still have done work, such as trying failures again.
    news = ["work", "oldest_measurement"]
    if ours.time_spent:
        news.append("time_spent")
    if not (work.published / HISTORY).exists():
        news += ["created", "history_checksum"]
    for name, original in _originals(work).items():
        if not (work.published / name).exists():
            _copy(original, work.published / name)
    if (updated := published.model_copy(update={x: getattr(ours, x) for x in news})) != published:
        write_manifest(work.published, updated)


def _manifest_with_times(work: Workspace) -> Manifest:
    spent = time_spent(Run.of_this_job(work.published))
    return read_manifest(work.tables).model_copy(update={"time_spent": spent})


def _copy(original: Path, target: Path) -> None:
    with replacing(target) as temporary:
        shutil.copyfile(original, temporary)


def _originals(work: Workspace) -> dict[str, Path]:
    """Return each file to publish by its name there. A report or an export may have failed."""
    own = [work.root / name for name in read_source_checksums(work.tables)]
    own += work.logs.glob("*.log")
    made = [*work.export.rglob("*"), *(work.tables / x for x in (*FILES, REPORT, MANIFEST))]
    return {str(path.relative_to(work.root)): path for path in own} | {
        str(path.relative_to(work.tables)): path for path in made if path.is_file()
    }
