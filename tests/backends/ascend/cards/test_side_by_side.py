"""Whole sweeps on one machine's cards, at once and night after night."""

import itertools
import json
import os
import re
import shutil

import pytest

from support import ROOT, SMALL_SWEEP, best, manifest, measurements
from user import BIN, finish

pytestmark = pytest.mark.long


def test_two_sweeps_use_both_cards_and_never_share_one(machine, user):
    (user.folder / "sweep.json").write_text(
        json.dumps(machine.config | {"space": SMALL_SWEEP["space"]})
    )
    keys = ["job_time=0.1s", "timer=events", "--cores", "8"]
    with user.running(*keys, "name=a") as first, user.running(*keys, "name=b", "seed=2") as second:
        assert [finish(each)[0] for each in (first, second)] == [0, 0]
    launches = machine.events("kernel")
    for card in (0, 1):
        turns = [pid for pid, _ in itertools.groupby(p for p, where in launches if where == card)]
        assert len(turns) == len(set(turns)) > 2
    for name in "ab":
        assert set(measurements(user.results.with_name(name))["status"]) == {"ok"}


def test_the_crontab_line_is_silent_until_a_kernel_is_slower(machine, user):
    line = re.search(r"```crontab\n(.*)", (ROOT / "docs/schedule.md").read_text())[1]
    job = (
        line.split(maxsplit=5)[5]
        .replace("/data/sweeps", ".")
        .replace("/opt/tilesweep/bin", str(BIN))
    )
    assert "%" not in job
    shutil.copy(ROOT / "config/examples/nightly.sh", user.folder)
    (user.folder / "llama.yaml").write_text(json.dumps(machine.config | {"timer": "events"}))

    def night(day, driver, slowdown):
        (user.folder / "date").write_text(f"#!/bin/sh\necho 2026-03-0{day}")
        (user.folder / "date").chmod(0o755)
        settings = {
            "ASCEND_HOME_PATH": machine.home,
            "TILESWEEP_LOCK_DIR": machine.folder / "locks",
        }
        settings |= {"STANDIN_DIR": machine.folder, "STANDIN_DRIVER": driver, "STANDIN_CARDS": 1}
        settings |= {"STANDIN_SLOW_CARD": 0, "STANDIN_SLOWDOWN": slowdown}
        settings |= {"PATH": f"$PWD:{machine.home}/driver:{os.environ['PATH']}"}
        (user.folder / "env.sh").write_text(
            "".join(f'export {k}="{v}"\n' for k, v in settings.items())
        )
        return user.run(
            ["/bin/sh", "-c", job], env={"PATH": "/usr/bin:/bin", "HOME": str(user.folder)}
        )

    for day in (1, 2):
        done = night(day, "25.2.0", 1)
        assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    first, second = (user.results.with_name(f"nightly-2026-03-0{day}") for day in (1, 2))
    assert manifest(second)["work"]["measured"] == 1
    assert best(second)["measured_at"].item() > best(first)["measured_at"].item()
    done = night(3, "26.0.0", 1.2)
    assert done.returncode == 1
    for words in (
        "the same kernel is slower",
        "device.driver: 25.2.0 -> 26.0.0",
        "Old: results/nightly-2026-03-02",
    ):
        assert words in done.stdout
