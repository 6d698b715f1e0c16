import itertools
import sys

from tilesweep.driver import job_client
from tilesweep.stages.work.workspace import Workspace

# The folder is two wildcards, because on a cluster only a job can work out the fingerprint.
WORK = Workspace.named("{sweep}", "{fingerprint}")
RESOURCES = DRIVER.needs


wildcard_constraints:
    sweep="[^/]+",
    fingerprint="[0-9a-f]+",
    serial=r"\d+",
    round=r"\d+",
    shard=r"\d+",


# `--cores 64` starts 64 jobs whatever the machine has, so jobs also ask for these resources.
# `--resources cpu_slots=N mem_mb=N` overrides their totals. A cluster has its own limits.
resource_scopes:
    cpu_slots="local",
    mem_mb="local",
    npu="local",


def work_of(wildcards):
    return Workspace.named(wildcards.sweep, wildcards.fingerprint)


def job_words(stage, folder):
    """Return a job's command. `script:` would fail when the path of Python has a space in it."""
    return [sys.executable, "-P", job_client.__file__, stage, str(folder)]


def job_command(stage):
    return lambda wildcards: job_words(stage, work_of(wildcards).root)


def after_plan(wildcards, round_):
    """Return the workspace. Snakemake comes back to the caller once the checkpoint has run."""
    work = work_of(wildcards)
    # Snakemake overlooks a checkpoint that was done before the survey brought it into the graph.
    if not work.plan_file(round_).exists():
        checkpoints.plan.get(sweep=wildcards.sweep, fingerprint=wildcards.fingerprint, round=round_)
    return work


def final_tables(wildcards):
    if run := DRIVER.start():
        checkpoints.survey.get(sweep=run.published.name, serial=run.serial)
    return [DRIVER.work.candidates, *DRIVER.work.aggregated, DRIVER.work.report]


def profiled_before(wildcards):
    rounds = range(int(wildcards.round))
    return [path for n in rounds for path in after_plan(wildcards, n).profiled(n)]


def all_profiled(wildcards):
    paths = []
    for round_ in itertools.count():
        work = after_plan(wildcards, round_)
        paths += work.profiled(round_)
        if work.plan(round_).last:
            return paths


def all_finals(wildcards):
    if not DRIVER.sweep.device.runs_kernels:
        return []
    if not work_of(wildcards).shortlist_file.exists():
        checkpoints.shortlist.get(**wildcards)
    return work_of(wildcards).finals_files()


def in_order(stage):
    """A later stage goes first, so that no card waits. Within a stage, shards go in their order."""
    return lambda wildcards: 10**6 * stage - int(wildcards.shard)


def kernel_shard(wildcards):
    return work_of(wildcards).plan(wildcards.round).kernels[int(wildcards.shard)]


def trial_shard(wildcards):
    return work_of(wildcards).plan(wildcards.round).shards[int(wildcards.shard)]


def finals_shard(wildcards):
    return work_of(wildcards).shortlist().shards[int(wildcards.shard)]


def built_for(wildcards):
    needs = trial_shard(wildcards).needs
    return [work_of(wildcards).shard_file("built", wildcards.round, shard) for shard in needs]
