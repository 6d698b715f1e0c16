"""Sweeps on the test cluster, under the rules that sites commonly have."""

import time

import pytest

from loopback_cluster import CARD_TYPE, NODES
from slurm_jobs import jobs
from support import measurements, wait_until
from user import finish

pytestmark = pytest.mark.long

ON_SLURM = ["--profile", "slurm", "device=emulator"]
# A run that would wait for ever ends here instead, with another message.
BOUNDED = [*ON_SLURM, "time_limit=3m"]


def test_a_sweep_gets_through_a_hidden_partition_a_short_one_and_a_submit_limit(
    cluster, stand_ins, user, monkeypatch
):
    cluster.limit_submitted_jobs(1)
    other = cluster.ask("sbatch", "--parsable", "--hold", "--wrap=true").strip()
    monkeypatch.setenv("SQUEUE_PARTITION", "urgent")
    keys = ["card_partition=hidden", "cpu_partition=short", f"gres=npu:{CARD_TYPE}"]
    with user.running(*ON_SLURM, *keys) as process:
        wait_until(lambda: cluster.refused_jobs() >= 2 or process.poll() is not None, seconds=120)
        cluster.ask("scancel", other)
        status, output = finish(process)
    assert (status, "failed" in output) == (0, False), output
    assert output.count("no more jobs for now (QOSMaxSubmitJobPerUserLimit)") == 1
    assert list(measurements(user.results)["status"]) == ["ok"] * 6

    (compiled,), (profiled,) = jobs(cluster, "compile"), jobs(cluster, "profile")
    assert (compiled["partition"], compiled["time"]) == ("short", "5:00")
    assert (profiled["partition"], profiled["time"]) == ("hidden", "11:00")
    assert profiled["gres"].endswith(f"npu:{CARD_TYPE}:1")


def test_a_waiting_job_says_why_and_one_that_can_never_start_ends_the_run(cluster, user):
    cluster.ask("scontrol", "update", "partitionname=npu", "state=down")
    with user.running(*BOUNDED) as process:
        assert "Jobs wait in partition npu: PartitionDown.\n" in process.stdout
        cluster.ask("scontrol", "update", "partitionname=npu", "state=up", "maxmempernode=1000")
        hopeless_since = time.monotonic()
        status, output = finish(process)
    assert time.monotonic() - hopeless_since < 60
    (survey,) = jobs(cluster, "survey")
    assert (status, survey["state"]) == (1, "CANCELLED"), output
    assert output.splitlines()[-1].startswith(
        f"tilesweep: Slurm will never start the survey job {survey['id']} in partition npu: "
        "MaxMemPerLimit. It asks for time 13:00, CPUs 2 and memory 1.50G."
    )
    assert "Error" not in output


def test_a_retry_that_is_over_a_limit_goes_back_to_the_first_request(cluster, user):
    cluster.ask("scontrol", "update", "partitionname=npu", "state=down", "maxmempernode=2000")
    with user.running(*ON_SLURM, "time_limit=5m", "cpu_partition=cpu") as process:
        wait_until(lambda: jobs(cluster, "survey"))
        cluster.ask("scancel", jobs(cluster, "survey")[0]["id"])
        cluster.ask("scontrol", "update", "partitionname=npu", "state=up")
        status, output = finish(process)
    assert (status, "Going back to the first" in output) == (0, True), output
    surveys = sorted(jobs(cluster, "survey"), key=lambda job: int(job["id"]))
    assert [(job["state"], job["time"], job["memory"]) for job in surveys] == [
        ("CANCELLED", "13:00", "1.50G"),
        ("CANCELLED", "26:00", "2.50G"),
        ("COMPLETED", "13:00", "1.50G"),
    ]


def test_a_submit_limit_that_lets_no_job_in_ends_the_run(cluster, stand_ins, user):
    cluster.limit_submitted_jobs(0)
    done = user.sweep(*BOUNDED)
    assert (done.returncode, cluster.refused_jobs()) == (1, 3)
    assert done.stderr.splitlines()[-1].startswith(
        "tilesweep: Slurm takes no job, though you have none in its queue: QOSMaxSubmitJobPerUser"
    )


def test_a_broken_survey_is_shown_at_once_and_ends_the_run_after_two_tries(cluster, user):
    for node in NODES:
        (cluster.folder / node / "env").write_text("export PYTHONHOME=/not/mounted\n")
    done = user.sweep(*BOUNDED)
    assert (done.returncode, len(jobs(cluster, "survey"))) == (1, 2)
    assert done.stdout.count("Trying again, since the survey stage failed") == 1
    assert "tilesweep: the survey stage failed" in done.stderr
    for shown in (done.stdout, done.stderr):
        assert "No module named 'encodings'" in shown
