import itertools
import sys

from tilesweep.pipeline.machine import machine_resources


wildcard_constraints:
    round=r"\d+",
    shard=r"\d+",


# `--cores 64` starts 64 jobs whatever the machine has, so jobs also ask for these resources.
# `--resources cpu_slots=N mem_mb=N` overrides their totals.
resource_scopes:
    cpu_slots="local",
    mem_mb="local",
    npu="local",


# `npu` only keeps jobs from queueing for a card. A lease is what keeps two off the same one.
for resource, total in (machine_resources() | {"npu": len(NPU.free) if NPU else 0}).items():
    if resource not in workflow.global_resources:
        workflow.register_resource(resource, total)


def script_command(name):
    """For `shell:`, since `script:` fails when the path of Python has a space in it."""
    words = [sys.executable, "-P", f"{workflow.basedir}/scripts/{name}.py", str(WORK.root)]
    # A function, or Snakemake would take braces in those paths for wildcards.
    return lambda wildcards: words


def planned(round_):
    """Return a round's plan. Snakemake comes back to the caller once the checkpoint has run."""
    checkpoints.plan.get(round=round_)
    return WORK.plan(round_)


def profiled_before(wildcards):
    rounds = range(int(wildcards.round))
    return [path for round_ in rounds if planned(round_) for path in WORK.profiled(round_)]


def all_profiled(wildcards):
    last = next(round_ for round_ in itertools.count() if planned(round_).last)
    return [path for round_ in range(last + 1) for path in WORK.profiled(round_)]


def profile_memory_mb(wildcards):
    return WORK.plan(wildcards.round).shards[int(wildcards.shard)].memory_mb
