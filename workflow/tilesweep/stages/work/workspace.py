"""Where a sweep's intermediate files are: results/<name>/.work/<fingerprint>/."""

import itertools
from dataclasses import dataclass
from pathlib import Path

from tilesweep.core.errors import UserError
from tilesweep.core.kernel import source_name
from tilesweep.measure.cards.health import CardLog
from tilesweep.stages.work.records import Built, BuiltKernel, Plan, Probe, Shortlist
from tilesweep.store.cache import Cache
from tilesweep.store.files import load
from tilesweep.store.manifest import (
    CANDIDATES,
    EXPORT,
    FILES,
    INTERVALS,
    MANIFEST,
    REPORT,
    WORK,
    read_manifest,
)
from tilesweep.sweep.sweep import Sweep

Index = int | str
"""A round or a shard, or the wildcard that stands for one in a rule."""


@dataclass(frozen=True)
class Workspace:
    root: Path

    @classmethod
    def of(cls, sweep: Sweep, results: Path = Path("results")) -> "Workspace":
        return cls.named(sweep.name, sweep.fingerprint, results)

    @classmethod
    def named(cls, name: str, fingerprint: str, results: Path = Path("results")) -> "Workspace":
        return cls(results / name / WORK / fingerprint)

    @property
    def published(self) -> Path:
        return self.root.parents[1]

    @property
    def is_published(self) -> bool:
        """Whether results/<name>/ has these results, whichever run made them."""
        try:
            ours, theirs = read_manifest(self.tables), read_manifest(self.published)
        except UserError:
            return False
        keys = "fingerprint", "checksums", "stopped"
        return all(getattr(ours, key) == getattr(theirs, key) for key in keys)

    @property
    def sweep_file(self) -> Path:
        """The resolved sweep. It alone has paths of this machine, so publishing removes it."""
        return self.root / "sweep.json"

    @property
    def retry_marker(self) -> Path:
        """A file that exists once some work holds a failure that may pass."""
        return self.root / "retry"

    @property
    def attempt(self) -> Path:
        """What lasts from a sweep's start, through any resuming, until it is published."""
        return self.root / "attempt"

    @property
    def began_file(self) -> Path:
        return self.attempt / "began"

    @property
    def probe_file(self) -> Path:
        return self.root / "probe.json"

    @property
    def shortlist_file(self) -> Path:
        return self.root / "shortlist.json"

    def finalists_file(self, shard: Index) -> Path:
        return self.root / "finalists" / f"{shard}.json.gz"

    def finals_file(self, shard: Index) -> Path:
        return self.root / "finals" / f"{shard}.json"

    @property
    def tables(self) -> Path:
        return self.root / "tables"

    @property
    def candidates(self) -> Path:
        return self.tables / CANDIDATES

    @property
    def aggregated(self) -> list[Path]:
        """The files that the aggregate stage writes in every sweep."""
        names = (name for name in (*FILES, MANIFEST) if name not in (CANDIDATES, INTERVALS))
        return [self.tables / name for name in names]

    @property
    def report(self) -> Path:
        return self.tables / REPORT

    @property
    def export(self) -> Path:
        return self.tables / EXPORT

    @property
    def predictions(self) -> Path:
        """The folder of a guided search's predictions. Publishing removes it."""
        return self.root / "predictions"

    @property
    def sources(self) -> Path:
        return self.root / "sources"

    @property
    def originals(self) -> Path:
        """The folder with a note on each of the user's headers that was copied to the sources."""
        return self.root / "originals"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    def source(self, kernel: str, sweep: Sweep) -> Path:
        return self.sources / f"{source_name(kernel)}{sweep.chip.source_suffix}"

    def plan_file(self, round_: Index) -> Path:
        return self.root / f"round{round_}" / "plan.json"

    def pool_file(self, place: int) -> Path:
        """Return the file with a range's kernels, which the first of the ranges' rounds gathers."""
        return self.predictions / f"range{place}.npz"

    def cuts_file(self, round_: int) -> Path:
        return self.plan_file(round_).with_name("cuts.json")

    def shard_file(self, stage: str, round_: Index, shard: Index) -> Path:
        """Return the file that one step leaves for one shard.

        `kernels`, `emitted` and `built` have the same shards, as do `trials` and `profiled`.
        """
        return self.root / f"round{round_}" / stage / f"{shard}.json.gz"

    def sweep(self) -> Sweep:
        sweep = load(self.sweep_file, Sweep)
        sweep.check_ops_are_unchanged()
        return sweep

    def built_so_far(self) -> dict[str, BuiltKernel]:
        """Return by name the kernels of the compile jobs that have finished, in any round."""
        shards = (load(path, Built) for path in self.root.glob("round*/built/*.json.gz"))
        return {name: each for shard in shards for name, each in shard.kernels.items()}

    def probe(self) -> Probe:
        return load(self.probe_file, Probe)

    def plan(self, round_: Index) -> Plan:
        return load(self.plan_file(round_), Plan)

    def shortlist(self) -> Shortlist:
        return load(self.shortlist_file, Shortlist)

    def finals_files(self) -> list[Path]:
        return [self.finals_file(shard) for shard in range(len(self.shortlist().shards))]

    def began_ns(self) -> int:
        return int(self.began_file.read_bytes())

    def card_log(self, sweep: Sweep) -> CardLog:
        return CardLog(self.attempt / "cards", sweep.invocation)

    def rounds(self) -> range:
        """Return the rounds that have been planned."""
        return range(next(n for n in itertools.count() if not self.plan_file(n).exists()))

    def profiled(self, round_: int) -> list[Path]:
        shards = range(len(self.plan(round_).shards))
        return [self.shard_file("profiled", round_, shard) for shard in shards]

    def cached_library(self, cache: Cache, digest: str) -> Path:
        """Return a library that an earlier job put in the cache."""
        if not cache.has_library(digest):
            self.retry_marker.touch()
            raise UserError(
                "The cache has lost a library that this sweep built, or this node can't see it. "
                "Run the same command again to rebuild it. All nodes must share cache_dir."
            )
        return cache.library_path(digest)
