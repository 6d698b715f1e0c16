"""Stage: put the finished results in results/<name>/, and set the exit status."""

import filecmp
import shutil
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from tilesweep.core.errors import UserError
from tilesweep.deliver.summary import describe_problem
from tilesweep.deliver.winners import failed_problems
from tilesweep.pipeline.workspace import Workspace
from tilesweep.store.files import replacing
from tilesweep.store.manifest import MANIFEST, TABLES


def publish(work: Workspace) -> None:
    """Publish everything if the results are new, and otherwise only what is missing or damaged."""
    new = not is_published(work)
    if new:
        # Should we be killed from here on, no manifest vouches for a mix of old and new files.
        (work.published / MANIFEST).unlink(missing_ok=True)
    kernels = pd.read_parquet(work.tables / "measurements.parquet", columns=["kernel"])["kernel"]
    sources = filter(Path.exists, map(work.source, kernels.unique()))
    _publish_folder(sources, work, "sources", replace=new)
    _publish_folder(work.logs.glob("*.log"), work, "logs", replace=new)
    for name in (*TABLES, MANIFEST):
        if new or not _same(work.tables / name, work.published / name):
            with replacing(work.published / name) as temporary:
                shutil.copyfile(work.tables / name, temporary)
    for other in work.root.parent.iterdir():
        if other.is_dir() and other != work.root:
            shutil.rmtree(other, ignore_errors=True)

    failed = failed_problems(pd.read_parquet(work.tables / "best.parquet"))
    if len(failed):
        problems = "; ".join(map(describe_problem, failed.to_dict("records")))
        raise UserError(
            f"No kernel worked for {problems}. The detail column of measurements.parquet says why."
        )


def is_published(work: Workspace) -> bool:
    return _same(work.tables / MANIFEST, work.published / MANIFEST)


def _same(ours: Path, theirs: Path) -> bool:
    return ours.exists() and theirs.exists() and filecmp.cmp(ours, theirs, shallow=False)


def _publish_folder(files: Iterable[Path], work: Workspace, name: str, *, replace: bool) -> None:
    folder = work.published / name
    staged, retired = work.root / f"{name}.new", work.root / f"{name}.old"
    for leftover in (staged, retired):
        shutil.rmtree(leftover, ignore_errors=True)
    target = staged if replace else folder
    target.mkdir(exist_ok=True)
    for file in files:
        if not (target / file.name).exists():
            shutil.copyfile(file, target / file.name)
    if replace:
        if folder.exists():
            folder.rename(retired)
        staged.rename(folder)
        shutil.rmtree(retired, ignore_errors=True)
