"""kill -9 at seeded random moments of a whole sweep."""

import json
import os
import random
import shutil
import signal
import subprocess
import time
from collections import Counter

import psutil
import pytest

from support import SMALL_SWEEP, assert_same_tables, hook_kernels, wait_until
from tilesweep.store.results import damage_in
from user import User, finish

pytestmark = pytest.mark.long

SPACE = SMALL_SWEEP["space"] | {"l0_k": [32, 64], "swizzle_direction": [0, 1]}
AT_ONCE = 2
# Two rounds. The kernels sleep, so that most moments find some running.
SWEEP = ["search=guided", "budget=12", "shapes=96x80x160,40x40x40", f"space={json.dumps(SPACE)}"]
SWEEP += ["job_time=0.4s", "--cores", str(AT_ONCE)]


def watch_work(patch, log):
    note = f"print(*(s.stem for s in sources), file=open({str(log / 'compiled')!r}, 'a'))"
    hook_kernels(patch, f'echo "$KERNEL:$M" >> "{log}/ran"; sleep 0.3', note)


def words(path):
    return path.read_text().split() if path.exists() else []


def cached_kernels(cache_dir):
    return sum(p.read_bytes().count(b"\n") for p in cache_dir.glob("v1/journals/kernels-*/*.log"))


def orphans(folder):
    return [each for each in psutil.process_iter(["cwd"]) if each.info["cwd"] == str(folder)]


@pytest.fixture(scope="module")
def undisturbed(runtime_cache, tmp_path_factory):
    """Return older results, the sweep's own, the folder of its logs, and how long it took."""
    folder = tmp_path_factory.mktemp("undisturbed")
    user = User(folder / "user", shutil.copytree(runtime_cache, folder / "cache"))
    assert user.sweep("dtype=bf16").returncode == 0
    older = shutil.copytree(user.results, folder / "older")
    with pytest.MonkeyPatch.context() as patch:
        watch_work(patch, folder)
        start = time.monotonic()
        assert user.sweep(*SWEEP).returncode == 0
    return older, user.results, folder, time.monotonic() - start


def kill_after(seconds, user, *, everything):
    """Return whether the sweep was still running then."""
    with user.running(*SWEEP) as process:
        try:
            process.wait(seconds)
        except subprocess.TimeoutExpired:
            # Everything, as a lost machine does, or Snakemake alone, which leaves orphans.
            (os.killpg if everything else os.kill)(process.pid, signal.SIGKILL)
            process.wait()
            wait_until(lambda: not orphans(user.folder), seconds=20)
            return True
        status, output = finish(process)
    assert status == 0, output
    return False


@pytest.mark.parametrize("seed", range(4))
def test_it_resumes_and_redoes_only_what_was_in_flight(
    undisturbed, runtime_cache, tmp_path, monkeypatch, seed
):
    """Five kills for each seed. If the sweep ends before the last, another is started."""
    older, expected, logs, seconds = undisturbed
    needed, kernels = Counter(words(logs / "ran")), len(words(logs / "compiled"))
    moments, kills_left = random.Random(seed), 5
    while kills_left:
        folder = tmp_path / f"{kills_left}-{moments.random()}"
        user = User(folder / "user", shutil.copytree(runtime_cache, folder / "cache"))
        shutil.copytree(older, user.results)
        watch_work(monkeypatch, folder)
        kills = 0
        while True:
            before, kept = len(words(folder / "compiled")), cached_kernels(folder / "cache")
            moment = moments.uniform(0, seconds / 2) if kills_left else 600
            killed = kill_after(moment, user, everything=kills_left % 2)
            assert len(words(folder / "compiled")) - before <= kernels - kept
            if (user.results / "manifest.json").exists():
                assert not damage_in(user.results)
            if not killed:
                break
            kills, kills_left = kills + 1, kills_left - 1
        assert_same_tables(user.results, expected)
        ran = Counter(words(folder / "ran"))
        assert not needed - ran
        assert (ran - needed).total() <= AT_ONCE * kills
