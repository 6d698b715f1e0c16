"""Slurm's reasons for not taking or not starting a job, and which of them pass with time."""

import re

from tilesweep.core.slurm import QueuedJob

# What the job itself asks for is not allowed. Limits on a user's or a group's total do pass.
_PERMANENT = re.compile(
    r"Partition(TimeLimit|NodeLimit|Config)|MaxMemPerLimit|BadConstraints"
    r"|Invalid(Account|QOS)|(Account|QOS)NotAllowed|Job's (account|QOS) not permitted .*"
    r"|(QOS|Assoc)Max\w+Per(Job|Node)(Limit)?|QOSMin\w+"
    r"|DependencyNeverSatisfied|Reservation(Deleted|Invalid)"
)
_ON_TIME = re.compile(r"PartitionTimeLimit|(QOS|Assoc)Max(WallDuration|\w+Minutes)PerJob(Limit)?")
# An account's or a QOS's limit has a name. The rest is MaxJobCount, as releases have worded it.
_SUBMIT_LIMIT = re.compile(
    r"\w*SubmitJob\w*|MaxJobCount|Unable to create job record"
    r"|(?<=submission failed: )Resource temporarily unavailable"
)
LIMITS_ON_ONE_USER = ("QOSMaxSubmitJobPerUserLimit", "AssocMaxSubmitJobLimit")
"""The limits on submitted jobs that count nobody else's."""


def can_never_start(job: QueuedJob) -> bool:
    """Return whether a job waits for something that only an administrator could change.

    A job that has several partitions shows the reason of just one, and may start in another.
    """
    return "," not in job.partition and is_permanent(job.reason)


def is_permanent(reason: str) -> bool:
    """Return whether a reason says that the job's request is not allowed in a partition."""
    return bool(_PERMANENT.fullmatch(reason))


def is_time_limit(reason: str) -> bool:
    """Return whether a reason says that the job asks for too much time."""
    return bool(_ON_TIME.fullmatch(reason))


def submit_limit_in(sbatch_error: str) -> str | None:
    """Return the limit on submitted jobs that made sbatch fail, or None for any other cause."""
    found = _SUBMIT_LIMIT.search(sbatch_error)
    return found[0] if found else None
