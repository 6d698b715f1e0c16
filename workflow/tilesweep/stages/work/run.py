"""One start of the workflow: it has results/<name>/ to itself, and its jobs end when it does."""

import contextlib
import errno
import fcntl
import os
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from tilesweep.core.errors import UserError, explain
from tilesweep.core.paths import without_folders
from tilesweep.store.earlier import finish_swap, incoming_folder
from tilesweep.store.files import write_bytes
from tilesweep.store.journal import Journal
from tilesweep.store.manifest import SWEEP_NAMES, WORK, read_manifest

_RUN_VARIABLE = "TILESWEEP_RUN"
"""Tells a job which run started it."""
PARENT_VARIABLE = "TILESWEEP_RUN_PID"
"""That run's process, for jobs on the same machine."""


@dataclass(frozen=True)
class Run:
    published: Path
    serial: int
    """A later run has a larger one."""

    @classmethod
    def that_started_us(cls, results: Path) -> "Run | None":
        name, _, serial = os.environ.get(_RUN_VARIABLE, "").partition("/")
        return cls(results / name, int(serial)) if serial else None

    @classmethod
    def of_this_job(cls, published: Path) -> "Run":
        """Return the run that started this job, or the latest if the executor didn't say."""
        return cls.that_started_us(published.parent) or cls(published, _last_serial(published))

    @contextlib.contextmanager
    def announced(self, *, to_this_machine: bool) -> Iterator[None]:
        os.environ[_RUN_VARIABLE] = f"{self.published.name}/{self.serial}"
        os.environ[PARENT_VARIABLE] = str(os.getpid()) if to_this_machine else ""
        try:
            yield
        finally:
            del os.environ[_RUN_VARIABLE], os.environ[PARENT_VARIABLE]

    @property
    def folder(self) -> Path:
        return self.published / WORK / f"run-{self.serial}"

    @property
    def request_file(self) -> Path:
        return self.folder / "request.json"

    @property
    def survey_file(self) -> Path:
        return self.folder / "survey.json"

    @property
    def refusals_folder(self) -> Path:
        return self.folder / "refused"

    @property
    def times_folder(self) -> Path:
        return self.folder / "times"

    @property
    def is_over(self) -> bool:
        """Whether the run has ended, or a later one has begun. NFS may show that late."""
        return _last_serial(self.published) > self.serial

    def end(self) -> None:
        with contextlib.suppress(OSError):
            if not self.is_over:
                _set_serial(self.published, self.serial + 1)

    def refuse(self, node: str, reason: str) -> None:
        """Keep this run's later jobs off a node."""
        record = {"node": node, "reason": without_folders(reason)}
        Journal(self.refusals_folder).append("refused", record)

    def refused_nodes(self) -> dict[str, str]:
        records = Journal(self.refusals_folder).records("refused")
        return dict(sorted((record["node"], record["reason"]) for record in records))


@contextlib.contextmanager
def claim(published: Path, part: str | None = None) -> Iterator[Run]:
    """Keep other runs out. The system drops the lock with its process, so none needs unlocking."""
    with contextlib.ExitStack() as held:
        try:
            _finish_killed_swap(published)
            _check_is_ours(published, part)
            (published / WORK).mkdir(parents=True, exist_ok=True)
            _lock(held.enter_context((published / WORK / "lock").open("ab")), published)
            for earlier in published.glob(f"{WORK}/run-*"):
                shutil.rmtree(earlier, ignore_errors=True)
            run = Run(published, max(time.time_ns(), _last_serial(published) + 1))
            _set_serial(published, run.serial)
        except OSError as error:
            full = error.errno in (errno.ENOSPC, errno.EDQUOT)
            raise UserError(
                explain(error) if full else f"Can't write to {published}: {error.strerror}."
            ) from None
        held.callback(run.end)
        yield run


def _last_serial(published: Path) -> int:
    try:
        return int((published / WORK / "serial").read_bytes())
    except (OSError, ValueError):
        return 0


def _set_serial(published: Path, serial: int) -> None:
    write_bytes(published / WORK / "serial", str(serial).encode())


def _finish_killed_swap(published: Path) -> None:
    """Finish publishing for a run that was killed in it. One that is alive holds a lock."""
    if (incoming := incoming_folder(published)).is_dir():
        with contextlib.ExitStack() as held:
            for lock in (folder / WORK / "lock" for folder in (published, incoming)):
                if lock.exists():
                    _lock(held.enter_context(lock.open("ab")), published)
            finish_swap(published)


def _check_is_ours(published: Path, part: str | None) -> None:
    """Refuse a folder that is not a sweep's, or that has another part of this sweep."""
    try:
        held = read_manifest(published).config.get("part")
    except UserError:
        theirs = [name for name in SWEEP_NAMES if (published / name).exists()]
        if theirs and not (published / WORK).is_dir():
            raise UserError(
                f"{published} has files that no sweep wrote, and its {theirs[0]} would be "
                "replaced. Give this sweep another name."
            ) from None
        return
    if part and held and held != part:
        raise UserError(
            f"{published} holds part {held}, which part {part} would replace. "
            "Give each part its own name, or none."
        )


def _lock(file: IO[bytes], published: Path) -> None:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise UserError(
            f"Another sweep is running in {published}. Wait for it, or give this one another name."
        ) from None
    except OSError as error:
        # Some cluster file systems have no locks. There the later run ends the earlier one's jobs.
        if error.errno not in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP):
            raise
