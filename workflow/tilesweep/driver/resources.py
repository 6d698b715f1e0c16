"""What each kind of job asks of this machine, or of Slurm."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tilesweep.stages.work.records import KernelShard, TrialShard
from tilesweep.sweep.placement import Placement

Resources = dict[str, Any]

_COMPILER_MB = 1024
# On a cluster, Snakemake stands between Slurm and each job.
_WRAPPERS_MB = 512
_CPUS_PER_CARD = 2


@dataclass
class JobResources:
    """Makes the `resources:` of each kind of job.

    Snakemake calls the functions among them once it knows the executor, and again for each attempt,
    since a job may have been ended for its memory or its time.
    """

    card_partition: str | None = None
    cpu_partition: str | None = None
    placement: Placement | None = None
    has_cards: bool = False

    def to_compile(self, shard_of: Callable[[Any], KernelShard]) -> Resources:
        return _partition(self.cpu_partition) | {
            "cpu_slots": 1,
            "mem_mb": lambda wildcards, attempt: self._memory_mb(
                shard_of(wildcards).memory_mb, attempt
            ),
            "runtime": lambda wildcards, attempt: _minutes(shard_of(wildcards).seconds, attempt),
        }

    def to_probe(self) -> Resources:
        return self._on_cards() | {
            "cpu_slots": 1,
            "mem_mb": lambda wildcards, attempt: self._on_cards_mb(_COMPILER_MB, attempt),
            "runtime": lambda wildcards, attempt: _minutes(60, attempt),
        }

    def to_measure(self, shard_of: Callable[[Any], TrialShard]) -> Resources:
        """Return the resources of a job that runs kernels.

        `npu` only keeps jobs from queueing for a card. A lease keeps two off the same one.
        """
        return self._on_cards() | {
            "npu": lambda wildcards: int(self.has_cards),
            # A card must not stand idle because compilers have every core.
            "cpu_slots": lambda wildcards: int(not self.has_cards),
            "mem_mb": lambda wildcards, attempt: self._on_cards_mb(
                shard_of(wildcards).memory_mb * self._cards, attempt
            ),
            "runtime": lambda wildcards, attempt: _minutes(shard_of(wildcards).seconds, attempt),
        }

    def _on_cards(self) -> Resources:
        return _partition(self.card_partition) | {
            "gres": lambda wildcards: (self.placement and self.placement.gres) or "",
            "cpus_per_task": lambda wildcards: _CPUS_PER_CARD * self._cards,
        }

    @property
    def _cards(self) -> int:
        return self.placement.cards_per_job if self.placement else 1

    def _on_cards_mb(self, usual_mb: int, attempt: int) -> int:
        more_mb = self.placement.more_mb if self.placement else 0
        return self._memory_mb(usual_mb, attempt) + more_mb * self._cards

    def _memory_mb(self, usual_mb: int, attempt: int) -> int:
        if not (self.placement and self.placement.on_cluster):
            return usual_mb
        # No more than twice, since most retries have other causes and the request must fit a node.
        return usual_mb * min(attempt, 2) + _WRAPPERS_MB


def _partition(name: str | None) -> Resources:
    """Return the resource for a partition, or none, so that a profile's default applies."""
    return {"slurm_partition": name} if name else {}


def _minutes(seconds: float, attempt: int) -> int:
    """Return a job's time limit, with room for a rough estimate. A retry goes on from the cache."""
    return math.ceil(10 + 3 * seconds / 60) * min(attempt, 2)
