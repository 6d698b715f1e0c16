"""Stage: put the finished results in results/<name>/, and set the exit status."""

import shutil
from pathlib import Path

from tilesweep.core.paths import without_folders
from tilesweep.deliver.winners import check_all_worked
from tilesweep.pipeline.workspace import Workspace, same_file
from tilesweep.store.files import replacing, write_bytes
from tilesweep.store.manifest import EXPORT, FILES, MANIFEST, REPORT, read_source_checksums

_FOLDERS = ("sources", "logs", EXPORT)


def publish(work: Workspace) -> None:
    put_in_place(work)
    for other in work.root.parent.iterdir():
        if other.is_dir() and other != work.root:
            shutil.rmtree(other, ignore_errors=True)
    work.sweep_file.unlink(missing_ok=True)
    check_all_worked(work.tables)


def put_in_place(work: Workspace) -> None:
    """Publish everything if the results are new, and otherwise only what is missing or damaged."""
    for log in work.logs.glob("*.log"):
        text = log.read_text(errors="replace")
        if (clean := without_folders(text)) != text:
            write_bytes(log, clean.encode())
    if work.is_published:
        _fill(work.published, work)
    else:
        _replace(work)


def _replace(work: Workspace) -> None:
    """Copy first, which may fail or take long. The old results are then only renamed over."""
    staged, retired = work.root / "staged", work.root / "retired"
    try:
        for leftover in (staged, retired):
            shutil.rmtree(leftover, ignore_errors=True)
            leftover.mkdir()
        _fill(staged, work)
        # Should we be killed from here on, no manifest vouches for a mix of old and new files.
        (work.published / MANIFEST).unlink(missing_ok=True)
        (work.published / REPORT).unlink(missing_ok=True)
        for name in (*_FOLDERS, *_files(work)):
            if name in _FOLDERS and (work.published / name).exists():
                (work.published / name).rename(retired / name)
            (staged / name).replace(work.published / name)
    finally:
        for leftover in (staged, retired):
            shutil.rmtree(leftover, ignore_errors=True)


def _fill(folder: Path, work: Workspace) -> None:
    logs = {f"logs/{log.name}" for log in work.logs.glob("*.log")}
    for name in _FOLDERS:
        (folder / name).mkdir(exist_ok=True)
    for name in (*read_source_checksums(work.tables), *logs):
        if not (folder / name).exists() or (
            name not in logs and not same_file(work.root / name, folder / name)
        ):
            shutil.copyfile(work.root / name, folder / name)
    # The export is there to be built and edited, so a file that is there stays as it is.
    for path in filter(Path.is_file, work.export.rglob("*")):
        if not (target := folder / path.relative_to(work.tables)).exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)
    for name in _files(work):
        if not same_file(work.tables / name, folder / name):
            with replacing(folder / name) as temporary:
                shutil.copyfile(work.tables / name, temporary)


def _files(work: Workspace) -> list[str]:
    """There is no report if making it failed."""
    return [*FILES, *[REPORT] * work.report.exists(), MANIFEST]
