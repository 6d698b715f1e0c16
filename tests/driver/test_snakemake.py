"""The workflow as users start it."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import zipfile

import pandas as pd
import pytest

from support import ROOT, contents, manifest, measurements, wait_until, work_done, wrap_compiler
from tilesweep.core.machine import usable_cores
from tilesweep.stages.job import STAGES
from tilesweep.store.results import damage_in
from user import BIN


def modified(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and ".work" not in path.parts]
    return {path.relative_to(folder).as_posix(): path.stat().st_mtime_ns for path in files}


def test_a_sweep_then_idle_runs_then_a_change(user):
    guided = ["search=guided", "budget=4"]
    first = user.snakemake(*guided)
    assert first.returncode == 0, first.stderr
    for words in ("96x80x160", "emulated", "not measurements", "results/a2/", "Jobs:"):
        assert words in first.stdout
    assert "jobid" not in first.stdout + first.stderr
    assert work_done(user.results) == (4, 0, 4, 0)
    spent = manifest(user.results)["time_spent"]
    assert spent.keys() == STAGES.keys() - {"survey", "publish"}
    assert (spent["plan"]["jobs"], spent["compile"]["cpu_seconds"] > 0) == (2, True)

    before = modified(user.results)
    shutil.rmtree(user.folder / ".snakemake")
    idle = user.snakemake(*guided)
    assert "Nothing to be done" in idle.stdout
    assert "96x80x160" in idle.stdout
    assert modified(user.results) == before

    source = next(name for name in before if name.startswith("sources/"))
    for name in ("best.csv", source):
        (user.results / name).unlink()
    assert user.snakemake(*guided, flags=["results/a2/best.csv"]).returncode == 0
    changed = {name for name, time in modified(user.results).items() if time != before[name]}
    assert (changed, damage_in(user.results)) == ({"best.csv", source}, {})

    suggestion = shlex.split(idle.stdout.partition("Next:")[2])
    assert not (user.folder / "results/.earlier").exists()
    first_results, changed = contents(user.results), user.tilesweep(*suggestion[1:])
    assert changed.returncode == 0
    assert work_done(user.results) == (2, 4, 2, 4)
    (kept,) = user.folder.glob("results/.earlier/*")
    assert contents(kept) == first_results
    assert changed.stdout.count(f"the earlier results, in results/.earlier/{kept.name}/") == 1


@pytest.mark.long
def test_snakemake_takes_values_as_they_were_typed(user):
    """Left to itself, it reads this name as 20260101, and merges the two spaces."""
    done = user.snakemake("name=2026_01_01", "space={l1_k: 4096}", "device=none", "search=guided")
    assert done.returncode == 0, done.stderr
    rows = measurements(user.results.with_name("2026_01_01"))
    assert set(zip(rows["l1_m"], rows["l1_n"], strict=True)) == {(16, 16)}


@pytest.mark.long
def test_a_dry_run_writes_no_results(user):
    done = user.snakemake(flags=["--dry-run"])
    assert done.returncode == 0, done.stderr
    assert "enumerate" in done.stdout
    assert not user.results.exists()


@pytest.mark.long
def test_commands_that_only_look_change_nothing(user):
    def on_disk():
        paths = [*user.folder.glob("results/**/*"), *user.folder.glob("new-cache")]
        return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in paths}

    assert user.snakemake("max_age=0").returncode == 0
    before = on_disk()
    for flags in (["--dag"], ["--rulegraph"], ["--lint"], ["-n"], ["--report", "jobs.html"]):
        for pairs in ([], ["name=other", "cache_dir=new-cache"]):
            done = user.snakemake("max_age=0", *pairs, flags=flags)
            assert on_disk() == before, flags
            if flags[0] in ("--dag", "--rulegraph"):
                assert done.stdout.lstrip().startswith("digraph")


@pytest.mark.long
def test_a_target_of_another_sweep_is_refused(user):
    done = user.snakemake(flags=["results/nightly/best.csv"])
    assert (done.returncode, "Add --config name=nightly" in done.stderr) == (1, True)
    assert not user.results.parent.exists()


@pytest.mark.long
def test_published_files_are_targets_and_snakemakes_report_has_ours(user):
    targets = ["results/a2/best.csv", str(user.results / "export/Makefile")]
    assert user.snakemake(flags=targets).returncode == 0
    assert len(measurements(user.results)) == 6
    done = user.snakemake(flags=["--report", "jobs.zip"])
    assert done.returncode == 0, done.stderr
    with zipfile.ZipFile(user.folder / "jobs.zip") as archive:
        files = [archive.read(name) for name in archive.namelist() if "/data/" in name]
    assert (user.results / "report.html").read_bytes() in files


@pytest.mark.long
def test_drawing_the_jobs_makes_no_folder(user):
    assert "digraph" in user.snakemake("cache_dir=new-cache", flags=["--dag"]).stdout
    assert {path.name for path in user.folder.iterdir()} <= {"sweep.json", ".snakemake"}


@pytest.mark.long
def test_forcing_every_job_loses_nothing(user):
    assert user.snakemake().returncode == 0
    (user.results / "export/Makefile").write_text("mine")
    assert user.snakemake(flags=["--forceall"]).returncode == 0
    assert (user.results / "export/Makefile").read_text() == "mine"
    assert not (user.folder / "results/.earlier").exists()


@pytest.mark.parametrize(
    ("pair", "words"),
    [
        ("budgett=3", "Did you mean 'budget'?"),
        ("shapes=0x512x1024", "M is 0"),
        ("space={l1_m: [4096]}", "fits_l0c"),
    ],
)
@pytest.mark.long
def test_bad_input_stops_before_any_work(user, pair, words):
    for done in (user.snakemake(pair), user.tilesweep("run", pair)):
        assert done.returncode != 0
        assert words in done.stderr
    assert not user.results.exists()


@pytest.mark.long
def test_when_no_kernel_works_the_exit_status_says_so(user, monkeypatch):
    hook = "for source in sources: source.write_text('#error spoilt')"
    wrap_compiler(monkeypatch, hook)
    for _ in ("at first", "and when idle"):
        done = user.snakemake()
        assert done.returncode != 0
        assert "No kernel worked" in done.stderr
        assert "First compile_failed" in done.stdout
    assert len(measurements(user.results)) == 6


@pytest.mark.long
def test_jobs_do_not_outnumber_the_machines_cores(user, tmp_path, monkeypatch):
    log = tmp_path / "compilers.log"
    note = f"print(%d, file=open({str(log)!r}, 'a'), flush=True)"
    wrap_compiler(monkeypatch, f"if sources: {note % 1}; time.sleep(1); {note % -1}")
    command = user.snakemake_command("device=none", "job_time=0.01s")
    if hasattr(os, "sched_setaffinity"):
        cores = 1
        done = user.run(
            command, preexec_fn=lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        )
    else:
        cores, done = usable_cores(), user.run(command)
    assert done.returncode == 0, done.stderr
    running = pd.Series(map(int, log.read_text().split())).cumsum()
    assert len(running) == 2 * 6
    assert running.max() <= cores


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.long
def test_a_stopped_sweep_keeps_the_old_results_and_resumes(user, tmp_path, monkeypatch, stop):
    stall, stalled = tmp_path / "stall", tmp_path / "stalled"
    hook = f"if sources and os.path.exists({str(stall)!r}): open({str(stalled)!r}, 'w')"
    hook += "; time.sleep(99)"
    wrap_compiler(monkeypatch, hook)
    assert user.snakemake().returncode == 0
    before = modified(user.results)

    stall.touch()
    command = user.snakemake_command("dtype=bf16")
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, cwd=user.folder, start_new_session=True, **options) as process:
        try:
            wait_until(stalled.exists)
        finally:
            os.killpg(process.pid, stop)
        output, _ = process.communicate(timeout=60)
    assert process.returncode != 0
    assert "Traceback" not in output
    assert "failed" not in output
    assert ("Run the same command to resume" in output) == (stop is signal.SIGINT)
    assert modified(user.results) == before

    stall.unlink()
    assert user.snakemake("dtype=bf16").returncode == 0
    assert list(measurements(user.results)["dtype"]) == ["bf16"] * 6


@pytest.mark.long
def test_the_wheel_carries_the_workflow(user, tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
        capture_output=True,
    )
    site = tmp_path / "site packages"
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), site, "zip")
    script = "from tilesweep.core import paths; print(paths.WORKFLOW, flush=True)\n"
    script += "from tilesweep.cli import main; main.main()"
    command = [sys.executable, "-c", script, "run", "--configfile", "sweep.json"]
    done = user.run(command, env=os.environ | {"PYTHONPATH": str(site)})
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(str(site))
    assert list(measurements(user.results)["status"]) == ["ok"] * 6


@pytest.mark.long
def test_a_host_without_which_can_sweep(user, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/bash").symlink_to(shutil.which("bash"))
    command = [BIN / "tilesweep", "run", "--configfile", "sweep.json", "shapes=0x1x1"]
    done = user.run(command, env=os.environ | {"PATH": str(tmp_path / "bin")})
    assert "M is 0" in done.stderr


def test_space_counts_and_writes_the_kernels(user):
    done = user.tilesweep("space", "space=mstuner", "families=00*", "--out", "kernels.parquet")
    assert "1,701  00_basic_matmul fp16 rr" in done.stdout
    assert pd.read_parquet(user.folder / "kernels.parquet")["kernel"].nunique() == 1701
