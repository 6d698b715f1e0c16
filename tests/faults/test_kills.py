"""kill -9 at seeded random moments of a whole sweep."""

import json
import os
import random
import shutil
import signal
import time
from collections import Counter

import psutil
import pytest

from support import SMALL_SWEEP, assert_same_tables, hook_kernels, manifest, wait_until
from tilesweep.store.results import damage_in
from user import User, finish

pytestmark = pytest.mark.long

SPACE = SMALL_SWEEP["space"] | {"l0_k": [32, 64], "swizzle_direction": [0, 1]}
AT_ONCE = 2
# Two rounds, each of several shards. The kernels sleep, so that most moments find some running.
SWEEP = ["search=guided", "budget=12", "shapes=96x80x160,40x40x40", f"space={json.dumps(SPACE)}"]
SWEEP += ["job_time=0.1s", "--cores", str(AT_ONCE)]


def watch_work(patch, log):
    note = f"print(*(s.stem for s in sources), file=open({str(log / 'compiled')!r}, 'a'))"
    hook_kernels(patch, f'echo "$KERNEL:$M" >> "{log}/ran"; sleep 0.3', note)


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


@pytest.mark.parametrize("seed", range(20))
def test_it_resumes_and_redoes_only_what_was_in_flight(
    undisturbed, user, cache_dir, tmp_path, monkeypatch, seed
):
    older, expected, logs, seconds = undisturbed
    shutil.copytree(older, user.results)
    watch_work(monkeypatch, tmp_path)
    with user.running(*SWEEP) as process:
        # One moment from each twentieth of the run.
        time.sleep(seconds * (seed + random.Random(seed).random()) / 20)
        # Snakemake alone, which leaves orphans, or everything, as a lost machine does.
        (os.kill if seed % 2 else os.killpg)(process.pid, signal.SIGKILL)
        process.wait()
        if (user.results / "manifest.json").exists():
            assert not damage_in(user.results, manifest(user.results))
        wait_until(lambda: not orphans(user.folder), seconds=20)
    (tmp_path / "compiled").write_text("")
    kept = cached_kernels(cache_dir)

    with user.running(*SWEEP) as process:
        status, output = finish(process)
    assert status == 0, output
    assert_same_tables(user.results, expected)
    ran, needed = (Counter((each / "ran").read_text().split()) for each in (tmp_path, logs))
    assert not needed - ran
    assert (ran - needed).total() <= AT_ONCE
    compiled, kernels = ((each / "compiled").read_text().split() for each in (tmp_path, logs))
    assert len(compiled) == len(kernels) - kept
