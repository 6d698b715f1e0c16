"""Time limits, Slurm's reasons and its variables, in forms that the test cluster doesn't give."""

import os
import tomllib
from importlib.metadata import version
from types import SimpleNamespace

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from support import ROOT
from tilesweep.core import slurm
from tilesweep.core.settings import parse_settings
from tilesweep.driver.slurm.environment import prepare_to_submit
from tilesweep.driver.slurm.reasons import can_never_start, submit_limit_in
from tilesweep.stages import job
from tilesweep.stages.work.run import PARENT_VARIABLE
from tilesweep.sweep.placement import on_cluster

TIME_LIMITS = "cpu*|1:30:00\nlong|2-03:04:00\nany|infinite\ndebug|6:00\n"


@pytest.mark.parametrize(
    ("partitions", "minutes"),
    [(None, 90), ("cpu", 90), ("long", 3064), ("any", None), ("any,debug,long", 6), ("lo", None)],
)
def test_a_time_limit_is_the_lowest_of_the_partitions(monkeypatch, partitions, minutes):
    monkeypatch.setattr(slurm, "ask", lambda *_: TIME_LIMITS)
    assert slurm.time_limit_minutes(partitions) == minutes


def test_shards_are_cut_to_fit_a_short_partition(monkeypatch):
    nodes = "c1|cpu*|(null)\na1|debug|npu:8\n"
    monkeypatch.setattr(slurm, "ask", lambda *words: nodes if "--Node" in words else TIME_LIMITS)
    settings = parse_settings({"device": "npu", "card_partition": "debug"})
    placement = on_cluster(settings, 500, is_slurm=True)
    assert (placement.profilers.longest_s, placement.compilers.longest_s) == (120, 300)


@pytest.mark.parametrize(
    ("partition", "reason", "is_hopeless"),
    [
        ("a", "PartitionTimeLimit", True),
        ("a", "QOSMaxWallDurationPerJobLimit", True),
        ("a", "AssocMaxGRESPerJob", True),
        ("a", "QOSMinGRES", True),
        ("a", "Job's QOS not permitted to use this partition (a allows high not normal)", True),
        ("a,b", "PartitionTimeLimit", False),
        ("a", "Resources", False),
        ("a", "QOSMaxNodePerUserLimit", False),
        ("a", "AssocMaxJobsLimit", False),
        ("a", "AssocGrpGRES", False),
        ("a", "ReqNodeNotAvail, Reserved for maintenance", False),
    ],
)
def test_only_a_limit_on_the_job_itself_is_hopeless(partition, reason, is_hopeless):
    assert can_never_start(slurm.QueuedJob(partition, "", reason)) == is_hopeless


@pytest.mark.parametrize(
    ("first_line", "cause", "limit"),
    [
        ("AssocGrpSubmitJobsLimit", "Job violates (job submit limit)", "AssocGrpSubmitJobsLimit"),
        ("MaxSubmitJobsPerAccount", "Job violates (job submit limit)", "MaxSubmitJobsPerAccount"),
        ("QOSMaxWallDurationPerJobLimit", "Job violates (job submit limit)", None),
        ("retrying", "MaxJobCount limit reached", "MaxJobCount"),
        ("retrying", "Resource temporarily unavailable", "Resource temporarily unavailable"),
    ],
)
def test_only_a_limit_on_submitted_jobs_is_waited_out(first_line, cause, limit):
    error = f"sbatch: error: {first_line}\nsbatch: error: Batch job submission failed: {cause}"
    assert submit_limit_in(error) == limit


def test_a_run_inside_a_job_keeps_slurms_configuration_and_no_filter(monkeypatch):
    kept = {"SLURM_CONF": "/cm/slurm.conf", "SBATCH_ACCOUNT": "lab", "SQUEUE_FEDERATION": "1"}
    dropped = ["SLURM_JOB_ID", "SLURM_NTASKS", "SQUEUE_USERS", "SINFO_PARTITION", "SCANCEL_STATE"]
    environment = kept | dict.fromkeys(dropped, "7")
    with monkeypatch.context() as patch:
        patch.setattr(os, "environ", environment)
        prepare_to_submit()
    assert environment == kept | {"SQUEUE_ALL": "1", "SINFO_ALL": "1"}


@pytest.mark.parametrize(
    ("parent", "pause_s"), [(str(os.getpid()), 0.5), ("", 5)], ids=["here", "cluster"]
)
def test_a_clusters_job_looks_at_its_run_less_often(monkeypatch, parent, pause_s):
    run, pauses = SimpleNamespace(is_over=False), []

    def sleep(seconds):
        pauses.append(seconds)
        run.is_over = True

    monkeypatch.setenv(PARENT_VARIABLE, parent)
    monkeypatch.setattr(job, "time", SimpleNamespace(sleep=sleep))
    monkeypatch.setattr(job.signal, "pthread_kill", lambda *_: None)
    job._end_with(run)
    assert pauses == [pause_s]


def test_only_the_tested_minor_version_of_the_plugin_is_allowed():
    name = "snakemake-executor-plugin-slurm"
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    (allowed,) = [each.specifier for each in map(Requirement, listed) if each.name == name]
    tested = Version(version(name))
    assert (tested in allowed, f"{tested.major}.{tested.minor + 1}" in allowed) == (True, False)
