"""Where jobs run, how many at once, and so how large a shard should be."""

import math
from dataclasses import dataclass

from tilesweep.backends.registry import backend_of
from tilesweep.core.config.durations import seconds_in
from tilesweep.core.errors import UserError
from tilesweep.core.machine import usable_cores
from tilesweep.core.settings import Settings
from tilesweep.core.slurm import cards_by_node, time_limit_minutes

CLUSTER_JOB_S = 300
_MOST_CLUSTER_SHARDS = 512
# The planner's estimates are rough, so a job is planned to take this share of a partition's limit.
_SHARE_OF_TIME_LIMIT = 1 / 3


@dataclass(frozen=True)
class Slots:
    """Room for one kind of job."""

    count: int
    shortest_s: float
    """Below this, starting a job would cost too large a share of it."""
    longest_s: float
    """Above this, the others would wait too long for a round's last job."""
    most_shards: int

    def shards_for(self, seconds: float) -> int:
        """Fill whole waves of slots, as long as each job is worth starting."""
        most_waves = max(self.most_shards // self.count, 1)
        waves = min(math.ceil(seconds / self.count / self.longest_s), most_waves)
        worthwhile = math.floor(seconds / min(self.shortest_s, self.longest_s))
        return max(min(waves * self.count, worthwhile), 1)

    def lengths_s(self, seconds: float) -> list[float]:
        """Return the length of each job that shares this much work.

        The last two of several waves are shorter, so that the slots finish together.
        """
        shards = self.shards_for(seconds)
        weights = [1.0] * (shards - 2 * self.count) + [0.5] * self.count + [0.25] * self.count
        if shards < 4 * self.count or seconds * weights[-1] / sum(weights) < self.shortest_s:
            weights = [1.0] * shards
        return [seconds * weight / sum(weights) for weight in weights]


@dataclass(frozen=True)
class Placement:
    compilers: Slots
    profilers: Slots
    cards_per_job: int = 1
    on_cluster: bool = False
    gres: str | None = None
    """What a job asks Slurm for, to get its cards."""
    more_mb: int = 0
    """For each card."""


def on_this_machine(settings: Settings, cards: int) -> Placement:
    """Return the placement of a local sweep.

    A card takes seconds to open, and its compiler optimises, so with cards jobs are longer.
    """
    longest_s = _job_seconds(settings, 60 if cards else 10)
    compilers = Slots(usable_cores(), 2, longest_s, 128)
    return Placement(compilers, Slots(cards or usable_cores(), 2, longest_s, 128))


def on_cluster(settings: Settings, jobs: int, *, is_slurm: bool) -> Placement:
    """Return the placement of a sweep on a cluster.

    `jobs` is how many Snakemake submits at once. Raises UserError where Slurm would.
    """
    vendor = backend_of(settings.arch)
    if settings.device == "auto":
        raise UserError(
            "On a cluster the device must be named, since this machine can't see the nodes. "
            f"Set device={vendor.api.device}, or device={vendor.without_a_card} to try it out."
        )
    gres = None if "none" in (settings.gres, settings.device) else gres_of(settings)
    at_once = min(jobs, _MOST_CLUSTER_SHARDS)
    compile_s = profile_s = _job_seconds(settings, CLUSTER_JOB_S)
    if is_slurm:
        cards_by_node("cpu_partition", settings.cpu_partition, None)
        cards = cards_by_node("card_partition", settings.card_partition, gres)
        if gres:
            at_once = min(at_once, _jobs_that_fit(cards, settings))
        compile_s = _within_time_limit(compile_s, settings.cpu_partition)
        profile_s = _within_time_limit(profile_s, settings.card_partition)
    return Placement(
        compilers=cluster_slots(min(jobs, 128), compile_s),
        profilers=cluster_slots(at_once, profile_s),
        cards_per_job=settings.cards_per_job,
        on_cluster=True,
        gres=gres and f"{gres}:{settings.cards_per_job}",
        more_mb=0 if settings.device == "none" else vendor.more_mb,
    )


def gres_of(settings: Settings) -> str:
    return settings.gres or backend_of(settings.arch).api.device


def cluster_slots(count: int, longest_s: float) -> Slots:
    """Return a cluster's slots. The shortest job is about ten times the cost of starting one."""
    return Slots(count, 60, longest_s, _MOST_CLUSTER_SHARDS)


def _job_seconds(settings: Settings, otherwise: float) -> float:
    return seconds_in(settings.job_time) if settings.job_time else otherwise


def _within_time_limit(seconds: float, partitions: str | None) -> float:
    minutes = time_limit_minutes(partitions)
    return min(seconds, 60 * minutes * _SHARE_OF_TIME_LIMIT) if minutes else seconds


def _jobs_that_fit(cards: dict[str, int], settings: Settings) -> int:
    most = max(cards.values(), default=0)
    where = settings.card_partition or "the default partition"
    if most == 0:
        raise UserError(
            f"No node of {where} has the GRES {gres_of(settings)!r}. "
            "'sinfo -o \"%P %G\"' lists them. "
            "Set gres= and card_partition=, or gres=none to ask for no card."
        )
    if most < settings.cards_per_job:
        raise UserError(f"cards_per_job: no node of {where} has more than {most} cards.")
    return sum(count // settings.cards_per_job for count in cards.values())
