"""Sweeps on the four nodes of tools/loopback_cluster.py."""

import os
import re
import shutil
import signal

import psutil
import pytest

from slurm_jobs import jobs
from support import (
    ROOT,
    assert_same_tables,
    hook_kernels,
    manifest,
    measurements,
    wait_until,
    work_done,
)
from user import BIN, finish

pytestmark = pytest.mark.long

SHAPES = "shapes=96x80x160,40x40x40,200x16x16,33x65x129"
# Four profile jobs, each of which takes a whole node.
ON_FOUR_NODES = [
    "--profile",
    "slurm",
    "device=emulator",
    "cards_per_job=2",
    "job_time=0.035s",
    SHAPES,
]
WHERE = ["host", "card"]


@pytest.fixture
def stalls(tmp_path, monkeypatch):
    """Kernels wait while this folder exists, and write there on which node they do."""
    folder = tmp_path / "stalls"
    folder.mkdir()
    wait = f'touch "{folder}/$SLURMD_NODENAME"; while [ -d "{folder}" ]; do sleep 0.2; done'
    hook_kernels(
        monkeypatch,
        f'case $KERNEL in *_32x64x*) [ -z "$SLURM_JOB_ID" ] || {{ {wait}; }} 2>/dev/null;; esac',
    )
    return folder


def assert_same_as_a_local_sweep(user, *keys):
    assert user.sweep(SHAPES, *keys, "name=local", "max_age=0").returncode == 0
    assert_same_tables(user.results, user.results.with_name("local"), WHERE)


def test_four_nodes_give_the_same_tables_as_one_machine(cluster, user, stalls):
    ours = {int(path.read_text()) for path in cluster.folder.glob("*.pid")}
    listening = [x for x in psutil.net_connections() if x.pid in ours and x.status == "LISTEN"]
    assert [each.laddr.ip for each in listening] == ["127.0.0.1"] * 5

    with user.running(*ON_FOUR_NODES, "cpu_partition=cpu", "timeout_s=600") as process:
        wait_until(lambda: len(list(stalls.iterdir())) == 4, seconds=240)
        shutil.rmtree(stalls)
        status, output = finish(process)
    assert status == 0, output
    assert {(j["partition"], j["gres"], j["memory"]) for j in jobs(cluster, "compile")} == {
        ("cpu", "N/A", "1.50G")
    }
    assert {(j["partition"], j["gres"][-5:]) for j in jobs(cluster, "profile")} == {
        ("npu", "npu:2")
    }
    assert set(measurements(user.results)["host"]) == {"n1", "n2", "n3", "n4"}
    cards = manifest(user.results)["cards"]["timed"]
    assert (len(cards), any(card["flagged"] for card in cards)) == (8, False)
    assert_same_as_a_local_sweep(user)


def test_a_lost_node_preemption_and_a_cancelled_job_change_no_table(
    cluster, stand_ins, user, stalls
):
    with user.running(*ON_FOUR_NODES, "timeout_s=600") as process:
        wait_until(lambda: len(list(stalls.iterdir())) == 4, seconds=240)
        running = {job["node"]: job["id"] for job in jobs(cluster, "profile", "RUNNING")}
        # Slurm doesn't answer for a while, as when its controller restarts.
        squeue = (cluster.bin / "squeue").read_text()
        (cluster.bin / "squeue").write_text(f"#!/bin/sh\necho >> {stalls}/asked; exit 1")
        wait_until(lambda: (stalls / "asked").exists() and len((stalls / "asked").read_text()) > 5)
        (cluster.bin / "squeue").write_text(squeue)

        cluster.kill_node("n1")
        urgent = ["--partition=urgent", "--nodelist=n2", "--exclusive", "--output=/dev/null"]
        cluster.ask("sbatch", *urgent, "--wrap=true")
        # As when it is ended for its memory, with half a file written.
        (profiled,) = user.results.glob(".work/*/round0/profiled")
        (profiled / ".0123.tmp").write_text('{"problem": 0, "kern')
        cluster.ask("scancel", "--signal=KILL", "--full", running["n3"])
        wait_until(lambda: jobs(cluster, "profile", "PREEMPTED"))
        shutil.rmtree(stalls)
        status, output = finish(process)
    assert status == 0, output
    assert "failed" not in output
    assert "down" in cluster.ask("sinfo", "--noheader", "--nodes=n1", "--format=%T")
    assert_same_as_a_local_sweep(user)


def test_a_guided_sweep_resumes_after_its_submitter_is_killed(cluster, user, stalls):
    keys = ["search=guided", "budget=6", "min_gain=0"]
    on_cluster = ["--profile", "slurm", "device=emulator", "timeout_s=600", SHAPES, *keys]
    with user.running(*on_cluster) as process:
        wait_until(lambda: list(stalls.iterdir()), seconds=240)
        os.killpg(process.pid, signal.SIGKILL)
    (stale,) = jobs(cluster, "profile", "RUNNING")
    with user.running(*on_cluster) as process:
        wait_until(lambda: stale not in jobs(cluster, "profile", "RUNNING"))
        shutil.rmtree(stalls)
        status, output = finish(process)
    assert status == 0, output
    assert work_done(user.results)[3] > 0
    assert_same_as_a_local_sweep(user, *keys)


def test_ctrl_c_and_a_time_limit_leave_the_queue_empty(cluster, user, stalls):
    keys = ["--profile", "slurm", "device=emulator", "timeout_s=600"]
    with user.running(*keys, "time_limit=1h") as process:
        wait_until(lambda: list(stalls.iterdir()), seconds=240)
        process.send_signal(signal.SIGINT)
        status, output = finish(process)
    assert (status, "Run the same command to resume" in output) == (1, True)
    wait_until(lambda: not cluster.ask("squeue", "--noheader"), seconds=30)

    done = user.sweep(*keys, "time_limit=60s")
    assert (done.returncode, "best so far" in done.stdout) == (0, True), done.stderr
    assert list(measurements(user.results)["status"]) == ["ok"] * 3 + ["not_run"] * 3
    wait_until(lambda: not cluster.ask("squeue", "--noheader"), seconds=30)


def test_a_fault_that_only_a_node_can_see_is_named_after_one_job(cluster, user):
    done = user.sweep("--profile", "slurm", "device=emulator", "families=00_basic_matmul")
    assert (done.returncode, len(jobs(cluster, "survey"))) == (1, 1)
    assert "tilesweep: 00_basic_matmul can't be built: set catlass=" in done.stderr


def test_what_every_node_lacks_is_named_after_three(cluster, user, monkeypatch):
    monkeypatch.delenv("ASCEND_HOME_PATH", raising=False)
    done = user.sweep("--profile", "slurm", "device=npu", "time_limit=3m")
    assert (done.returncode, len({job["node"] for job in jobs(cluster, "survey")})) == (1, 3)
    assert "is refused: CANN was not found" in done.stderr


def test_the_nightly_script_runs_as_a_slurm_job(cluster, user, monkeypatch):
    options = re.search(r"#SCRON (.*)", (ROOT / "docs/schedule.md").read_text())[1].split()
    monkeypatch.setenv("TILESWEEP", str(BIN / "tilesweep"))
    script = [ROOT / "config/examples/nightly.sh", "--configfile", "sweep.json", "device=emulator"]
    done = user.run(["sbatch", "--wait", "--output=mail", *options, *script, "--profile", "slurm"])
    assert (done.returncode, (user.folder / "mail").read_text()) == (0, "")
    (folder,) = user.folder.glob("results/nightly-????-??-??")
    assert list(measurements(folder)["status"]) == ["ok"] * 6
    assert len(jobs(cluster, "profile")) == 1


def test_jobs_on_other_nodes_check_a_users_op(cluster, user):
    keys = [f"family_dir={ROOT}/config/examples/ops", "families=gated_mlp", "space=wide"]
    done = user.sweep("--profile", "slurm", "device=emulator", *keys)
    assert done.returncode == 0, done.stderr
    rows = measurements(user.results)
    assert (set(rows["op"]), set(rows["status"])) == ({"silu_mul"}, {"ok"})
    assert set(rows["host"]) <= {"n1", "n2", "n3", "n4"}
