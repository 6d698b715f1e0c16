"""Where a sweep's intermediate files are: results/<name>/.work/<fingerprint>/."""

import errno
import fcntl
import itertools
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from tilesweep.core.errors import UserError
from tilesweep.pipeline.sweep import Plan, Probe, Sweep
from tilesweep.store.cache import Cache
from tilesweep.store.files import load, save
from tilesweep.store.manifest import MANIFEST, TABLES, is_manifest

Index = int | str
"""A round or a shard, or the wildcard that stands for one in a rule."""


@dataclass(frozen=True)
class Workspace:
    root: Path

    @classmethod
    def of(cls, sweep: Sweep, results: Path = Path("results")) -> "Workspace":
        return cls(results / sweep.name / ".work" / sweep.fingerprint)

    @property
    def published(self) -> Path:
        return self.root.parents[1]

    @property
    def sweep_file(self) -> Path:
        return self.root / "sweep.json"

    @property
    def retry_marker(self) -> Path:
        """Exists once some work holds a failure that may pass."""
        return self.root / "retry"

    @property
    def probe_file(self) -> Path:
        return self.root / "probe.json"

    @property
    def second_looks_file(self) -> Path:
        return self.root / "second-looks.json"

    @property
    def tables(self) -> Path:
        return self.root / "tables"

    @property
    def candidates(self) -> Path:
        return self.tables / TABLES[0]

    @property
    def aggregated(self) -> list[Path]:
        return [self.tables / name for name in (*TABLES[1:], MANIFEST)]

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    def source(self, kernel: str) -> Path:
        return self.root / "sources" / f"{kernel}.cpp"

    def plan_file(self, round_: Index) -> Path:
        return self.root / f"round{round_}" / "plan.json"

    def shard_file(self, stage: str, round_: Index, shard: Index) -> Path:
        """`stage` is planned, emitted, built or profiled."""
        return self.root / f"round{round_}" / stage / f"{shard}.json"

    def sweep(self) -> Sweep:
        return load(self.sweep_file, Sweep)

    def probe(self) -> Probe:
        return load(self.probe_file, Probe)

    def plan(self, round_: Index) -> Plan:
        return load(self.plan_file(round_), Plan)

    def rounds(self) -> range:
        """Once the last has been planned."""
        return range(1 + next(round_ for round_ in itertools.count() if self.plan(round_).last))

    def profiled(self, round_: int) -> list[Path]:
        shards = range(len(self.plan(round_).shards))
        return [self.shard_file("profiled", round_, shard) for shard in shards]

    def cached_library(self, cache: Cache, digest: str) -> Path:
        """Return a library that an earlier job put in the cache."""
        if not cache.has_library(digest):
            self.retry_marker.touch()
            raise UserError(
                "The cache has lost a library that this sweep built. "
                "Run the same command again to rebuild it."
            )
        return cache.library_path(digest)

    def claim(self, sweep: Sweep) -> IO[bytes]:
        """Make the folder ready for jobs, and return a file that keeps others out while it is open.

        The system drops the lock when its process dies, so no run ever has to be unlocked.
        """
        try:
            self._check_is_ours()
            self.root.parent.mkdir(parents=True, exist_ok=True)
            lock = self._lock()
            if self.retry_marker.exists():
                # The cache still has every result that was good.
                shutil.rmtree(self.root)
            save(self.sweep_file, sweep)
        except OSError as error:
            raise UserError(f"Can't write to {self.published}: {error.strerror}.") from None
        return lock

    def _check_is_ours(self) -> None:
        """Publishing replaces these names, so they must not be someone else's files."""
        if self.root.parent.is_dir() or is_manifest(self.published / MANIFEST):
            return
        for name in (*TABLES, MANIFEST, "sources", "logs"):
            if (self.published / name).exists():
                raise UserError(
                    f"{self.published} is not a sweep, and its {name} would be replaced. "
                    "Give this sweep another name."
                )

    def _lock(self) -> IO[bytes]:
        lock = (self.root.parent / "lock").open("ab")
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.close()
            raise UserError(
                f"Another sweep is running in {self.published}. "
                "Wait for it, or give this one another name."
            ) from None
        except OSError as error:
            # Some cluster file systems have no locks, which is no reason to refuse to run.
            if error.errno not in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP):
                raise
        return lock
