"""Merging, reading back, timing again and reproducing the results of real sweeps with ranges."""

import shutil

import pandas as pd
import pytest

from support import SMALL_SWEEP, assert_same_tables, contents, manifest, measurements, summary
from tilesweep.calibration.timings import read_timings
from tilesweep.cli.predict import context_of
from tilesweep.stages.in_process import run_stages
from tilesweep.store.manifest import read_manifest
from tilesweep.sweep.ranges import problem_at
from tilesweep.sweep.resolve import load_settings, resolve
from user import command

pytestmark = pytest.mark.long

SHAPES = "1..40x32x64,24x16x16,1..70x64x64,32x64x64,1..20x32x32"


@pytest.fixture(scope="module")
def run(runtime_cache, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranges")
    cache_dir = shutil.copytree(runtime_cache, folder / "cache")
    config = SMALL_SWEEP | {"shapes": SHAPES, "budget": 2, "cache_dir": str(cache_dir)}
    return lambda **changes: run_stages(config | changes, folder)


@pytest.fixture(scope="module")
def whole(run):
    return run()


def intervals(folder):
    return pd.read_parquet(folder / "intervals.parquet")


def test_merged_parts_equal_the_whole_sweep(run, whole, tmp_path):
    parts, merged = [run(part=part) for part in ("2/2", "1/2")], tmp_path / "merged"
    status, output = command("merge", *parts, "--out", merged)
    assert (status, "1..70x64x64 fp16 rr: ascendc_matmul" in output) == (0, True)
    assert_same_tables(merged, whole, apart_from=["final_check"])
    pd.testing.assert_frame_equal(intervals(merged), intervals(whole))
    assert manifest(merged)["ranges"] == manifest(whole)["ranges"]
    assert contents(merged / "export") == contents(whole / "export")
    assert command("reproduce", "--check-only", merged)[0] == 0


def test_workload_csv_reads_back_as_the_same_ranges_and_shapes(whole):
    assert list(pd.read_csv(whole / "workload.csv")["m"]) == ["1..40", "24", "1..70", "32", "1..20"]
    config = SMALL_SWEEP | {"shapes": None, "workload": str(whole / "workload.csv")}
    again, first = (
        resolve(load_settings(config)),
        resolve(load_settings(SMALL_SWEEP | {"shapes": SHAPES})),
    )
    assert [each.m_range for each in again.ranges] == read_manifest(whole).ranges
    assert [(x.problem, x.usage) for x in again.tasks] == [
        (x.problem, x.usage) for x in first.tasks
    ]


def test_previous_times_each_intervals_kernel_again_though_the_space_lacks_it(run, whole):
    space = SMALL_SWEEP["space"] | {"l1_m": [48], "l1_n": [64]}
    later = run(name="later", previous=str(whole), space=space)
    shipped = intervals(whole).rename(columns={"m_inside": "m"})[
        ["m", "n", "k", "kernel", "time_us"]
    ]
    assert not shipped["kernel"].str.contains("_48x64x").all()
    assert len(shipped.merge(measurements(later))) == len(shipped)
    status, output = command("compare", whole, later)
    assert (status, "Intervals: " in output) == (0, True), output


def test_a_range_is_reproduced_and_its_intervals_are_a_target(whole, user):
    cache_dir = f"cache_dir={whole.parent / 'cache'}"
    target = ["results/a2/intervals.parquet"]
    done = user.snakemake("shapes=1..20x32x32", "budget=2", cache_dir, flags=target)
    assert (done.returncode, done.stdout[:20]) == (0, "Tuning 1 range of M "), done.stderr
    done = user.tilesweep("reproduce", user.results, cache_dir)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "Reproduced."), done.stderr
    assert f"Intervals: {len(intervals(user.results))} unchanged." in done.stdout


def test_with_no_device_the_model_picks_for_the_anchors(run, whole):
    folder = run(name="predicted", device="none")
    shown = summary(folder)
    assert "Anchors on Ascend910B3" in shown
    assert "3 ranges decline every M: no kernel ran (not_run)." in shown
    assert "Ranges on" not in shown
    assert command("compare", whole, folder)[0] == 2


def test_calibrating_knows_the_groups_at_every_m(run):
    keys = {"op": "grouped_m", "groups": 3, "seed": 5, "families": None, "layout": "rc"}
    folder = run(name="grouped", shapes="1..40x32x64", **keys)
    measurements(folder).assign(source="measured").to_parquet(folder / "measurements.parquet")
    (m_range,) = read_manifest(folder).ranges
    cases = [each.case for each in read_timings([folder], context_of(load_settings({}))).used]
    assert len({each.problem.shape.m for each in cases}) > len(manifest(folder)["problems"])
    assert all(each.problem == problem_at(m_range, each.problem.shape.m, 5) for each in cases)
