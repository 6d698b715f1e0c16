"""The variables that Slurm's commands read, set up for the process that submits a run's jobs."""

import os

# Such as $SQUEUE_PARTITION: a user's defaults, which would hide this run's jobs or partitions.
_USERS_DEFAULTS = ("SQUEUE_", "SINFO_", "SCANCEL_")
# $SLURM_CONF and $SLURM_CONF_SERVER say where the cluster is.
_CONFIGURATION = "SLURM_CONF"


def prepare_to_submit() -> None:
    """Make Slurm's commands see every partition and job, and forget any job that we run in.

    Inside a job, Snakemake's plugin would drop every $SLURM_ variable, even $SLURM_CONF.
    """
    in_a_job = "SLURM_JOB_ID" in os.environ
    for name in list(os.environ):
        is_filter = name.startswith(_USERS_DEFAULTS) and not name.endswith("_FEDERATION")
        is_jobs = in_a_job and name.startswith("SLURM_") and not name.startswith(_CONFIGURATION)
        if is_filter or is_jobs:
            del os.environ[name]
    os.environ.update(SQUEUE_ALL="1", SINFO_ALL="1")
