# snakemake --profile profiles/slurm --config device=npu, or tilesweep run --profile slurm device=npu
# docs/cluster.md has the settings for partitions and cards. For an account or a QOS, copy this
# folder and add: default-resources: {slurm_account: NAME}

executor: slurm
# In the queue at once. If your site allows fewer, the others wait for room.
jobs: 512
# Listing, planning, emitting and aggregating take seconds, so they run on the submit host.
local-cores: 4
# A job that is lost, preempted or refused by its node goes on from the cache.
retries: 5
# Outputs appear whole or not at all, and a job that fails late must not delete its successor's.
keep-incomplete: true
# NFS may take a minute to show a file from another node.
latency-wait: 90
# sacct needs accounting, which not every cluster has.
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 5
seconds-between-status-checks: 5
# The user's default account.
slurm-no-account: true
slurm-jobname-prefix: tilesweep
