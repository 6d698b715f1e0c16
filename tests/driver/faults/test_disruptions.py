"""Full disks, sweeps side by side, and time limits, through the real workflow."""

import json
import os
import re
import shutil
import subprocess
import time

import pytest

from support import (
    SMALL_SWEEP,
    assert_same_tables,
    best,
    hook_kernels,
    manifest,
    measurements,
    wait_until,
    work_done,
    wrap_compiler,
)
from tilesweep.store.results import damage_in
from user import command, finish

pytestmark = pytest.mark.long


@pytest.fixture
def small_disk():
    """Mount 32 MiB on a folder, and return a function that leaves it only so many KiB."""
    mounted = []

    def mount(folder):
        folder.mkdir(exist_ok=True)
        asked = ["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", folder]
        if not shutil.which("mount") or subprocess.run(asked, capture_output=True).returncode:
            pytest.skip("this user can't mount a small disk")
        mounted.append(folder)

        def leave(kib):
            (folder / "filler").write_bytes(b"")
            (folder / "filler").write_bytes(
                bytes(max(shutil.disk_usage(folder).free - 1024 * kib, 0))
            )

        return leave

    yield mount
    for folder in mounted:
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.mark.parametrize(("full", "kibs"), [("results", (0, 16, 200, 2048)), ("cache", (0, 16))])
def test_a_full_disk_is_named_and_loses_nothing(user, cache_dir, small_disk, full, kibs):
    leave = small_disk(user.folder / full)
    shutil.copytree(cache_dir, user.folder / "cache", dirs_exist_ok=True)
    assert user.sweep("cache_dir=cache").returncode == 0
    before = manifest(user.results)
    for kib in kibs:
        leave(kib)
        done = user.sweep("cache_dir=cache", "dtype=bf16")
        assert (done.returncode, bool(re.search("disk.* is full", done.stderr))) == (1, True), (
            done.stderr
        )
        assert (manifest(user.results), damage_in(user.results)) == (before, {})
        if full == "results":
            for other in user.results.glob(".work/*/sweep.json"):
                shutil.rmtree(other.parent)
    leave(16384)
    assert user.sweep("cache_dir=cache", "dtype=bf16").returncode == 0
    assert (
        list(measurements(user.results)["status"] + measurements(user.results)["dtype"])
        == ["okbf16"] * 6
    )


def test_sweeps_share_a_cache_that_is_pruned_meanwhile(user, cache_dir, tmp_path, monkeypatch):
    go, started = tmp_path / "go", tmp_path / "started"
    hook_kernels(monkeypatch, f'echo >> "{started}"; until [ -e "{go}" ]; do sleep 0.1; done')
    shapes = "shapes=96x80x160,40x40x40"
    with user.running(shapes, "name=a") as first, user.running(shapes, "name=b") as second:
        wait_until(lambda: started.exists() and len(started.read_text()) >= 2, seconds=120)
        same = user.sweep(shapes, "name=a")
        assert (same.returncode, "Another sweep is running in results/a." in same.stderr) == (
            1,
            True,
        )
        assert (
            "running sweep"
            in command("cache", "prune", "--max-size=0", f"cache_dir={cache_dir}")[1]
        )
        go.touch()
        assert [finish(each)[0] for each in (first, second)] == [0, 0]
    assert user.sweep(shapes).returncode == 0
    assert work_done(user.results) == (0, 6, 0, 12)
    for name in "ab":
        assert_same_tables(user.results.with_name(name), user.results, ["detail"])
    assert command("cache", "verify", f"cache_dir={cache_dir}")[0] == 0


def test_a_time_limit_ends_the_sweep_with_the_best_so_far(user, tmp_path, monkeypatch):
    (stall := tmp_path / "stall").touch()
    hook_kernels(monkeypatch, f'case $KERNEL in *_32x64x*) [ ! -e "{stall}" ] || sleep 300;; esac')
    limits = ["time_limit=30s", "timeout_s=600"]
    start = time.monotonic()
    with user.running(*limits) as process:
        process.wait(timeout=120)
        assert process.returncode == 0
        os.killpg(process.pid, 9)
        assert "these are the best so far" in finish(process)[1]
    assert time.monotonic() - start > 30
    assert list(measurements(user.results)["status"]) == ["ok"] * 3 + ["not_run"] * 3
    assert best(user.results)["speedup"].notna().all()

    stall.unlink()
    assert user.sweep("time_limit=1h", "timeout_s=600").returncode == 0
    assert (work_done(user.results)[2:], manifest(user.results)["stopped"]) == ((3, 3), False)


def test_compilers_keep_within_the_memory_and_a_killed_one_costs_one_row(
    user, tmp_path, monkeypatch
):
    log, sick = tmp_path / "compilers", tmp_path / "sick"
    note = f"print(%d, file=open({str(log)!r}, 'a'), flush=True)"
    kill = f"os.path.exists({str(sick)!r}) and any('_48x32x' in s.name for s in sources)"
    hook = f"if sources: {note % 1}; time.sleep(3); {note % -1}\nif {kill}: os.kill(os.getpid(), 9)"
    wrap_compiler(monkeypatch, hook)
    sick.touch()
    space = json.dumps(SMALL_SWEEP["space"] | {"l1_m": [16, 32, 48, 64]})
    keys, flags = (
        ["job_time=0.01s", f"space={space}"],
        ["--resources", "cpu_slots=16", "mem_mb=3072"],
    )
    assert user.snakemake(*keys, "device=none", flags=flags).returncode == 0
    steps = list(map(int, log.read_text().split()))
    assert 1 < max(sum(steps[:count]) for count in range(len(steps))) <= 3
    rows = measurements(user.results)
    assert list(rows["detail"][rows["status"] != "not_run"]) == [
        "the compiler was killed by signal 9"
    ]
    sick.unlink()
    assert user.snakemake(*keys, "device=none").returncode == 0
    assert work_done(user.results) == (1, 7, 0, 0)
