"""`tilesweep mstuner` through the whole workflow."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest

from support import SMALL_SWEEP, measurements, work_done

# What the command does once it has a config, here with a family that needs no CATLASS.
SWEEP_TWICE = """
import json, sys
from tilesweep.cli.mstuner import sweep_rows
from tilesweep.core.errors import UserError
from tilesweep.sweep.resolve import load_settings, resolve
from tilesweep.stages.work.workspace import Workspace

config = json.loads(sys.argv[1])
work = Workspace.of(resolve(load_settings(config)))
print(*sweep_rows(config, work, "2", None)["status"])
try:
    sweep_rows(config, work, "2", "no-such-profile")
except UserError as error:
    print(error)
"""


@pytest.mark.long
def test_the_workflow_keeps_off_stdout_and_old_rows_dont_hide_its_failure(cache_dir, tmp_path):
    config = SMALL_SWEEP | {"device": "none", "cache_dir": str(cache_dir), "kernels": "_16x32x64_"}
    command = [sys.executable, "-c", SWEEP_TWICE, json.dumps(config)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.stdout.splitlines() == [
        "not_run",
        "The sweep didn't finish. Run the same command to resume it.",
    ], done.stderr
    assert "Best kernels" in done.stderr


def test_a_sweep_in_which_one_family_fails_and_another_is_skipped(catlass, cache_dir, tmp_path):
    command = [Path(sys.executable).with_name("tilesweep"), "mstuner", "--output=out put/r"]
    command += ["--m=48", "--n", "32", "--k=64", "--kernels=_128x256x256_128x256x64_", "--device=0"]
    command += ["--group_count=65", "--C=fp16:row", "device=emulator", "name=x"]
    command += [f"catlass={catlass}", f"cache_dir={cache_dir}"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "[WARN ] Skip 08_grouped_matmul" in done.stdout
    assert "[INFO ] Initializing 3 operations" in done.stdout
    assert "[ERROR] 02_grouped_matmul_slice_m: 1 kernel failed" in done.stdout
    assert all(line[:1] in "[= 12Tc" for line in done.stdout.splitlines())

    rows = measurements(tmp_path / "results" / "x")
    cases = list(csv.DictReader((tmp_path / "out put" / "r.csv").read_text().splitlines()))
    assert [case["description"].split("_")[2] for case in cases] == ["00", "06"]
    assert set(rows["status"]) - {"ok"} <= {"hazard", "wrong_result"}
    times = {case["description"]: float(case["task_duration(us)"]) for case in cases}
    worked = rows[rows["status"] == "ok"].set_index("kernel")["time_us"].to_dict()
    assert times == pytest.approx(worked, abs=0.0006)
    assert {(case["device_id"], case["source"]) for case in cases} == {("-1", "emulated")}
    assert work_done(tmp_path / "results" / "x")[0] == 3
