"""Whole sweeps over ranges of M."""

import itertools
import shutil
from dataclasses import replace

import pandas as pd
import pytest

from support import (
    CHIP,
    ROOT,
    SMALL_SWEEP,
    assert_same_tables,
    best,
    measurements,
    problem,
    work_done,
    wrap_compiler,
)
from tilesweep.families.enumeration import broken_on
from tilesweep.families.registry import all_families
from tilesweep.stages.measuring.measurer import CachedMeasurer
from tilesweep.stages.stop import publish_so_far
from tilesweep.stages.work.workspace import Workspace
from tilesweep.store.intervals import read_intervals
from tilesweep.store.manifest import read_manifest
from tilesweep.store.results import damage_in
from tilesweep.sweep.resolve import load_settings, resolve

SPACE = SMALL_SWEEP["space"] | {"l1_m": [16, 96], "l1_n": [16]}
RANGE = {"shapes": "1..96x160x64", "space": SPACE, "search": "guided", "budget": 2}


def intervals(folder):
    return read_intervals(folder, read_manifest(folder))


def assert_verified(folder, m_from, m_to):
    """Return the intervals, which must cover the range, each checked at its ends and inside."""
    found, rows = intervals(folder), measurements(folder)
    assert [x.m_from for x in found] == [m_from, *(x.m_to + 1 for x in found[:-1])]
    assert found[-1].m_to == m_to
    assert sum(each.share for each in found) == pytest.approx(1, abs=1e-4)
    passed = rows[rows["final_check"] & (rows["status"] == "ok") & (rows["verified"] == 1)]
    for each in (each for each in found if each.kernel):
        checked = set(passed.loc[passed["kernel"] == each.kernel.name, "m"])
        assert checked >= {each.m_from, each.m_inside, each.m_to}
        assert each.m_from < each.m_inside < each.m_to or each.m_to - each.m_from < 2
        assert each.m_inside % 2 or each.m_to - each.m_from < 3
        assert each.speedup is None or each.speedup > 0.99
    assert not rows.duplicated(["m", "n", "kernel"]).any()
    assert damage_in(folder) == {}
    return found


def test_a_range_gets_verified_intervals(sweep):
    folder = sweep(**RANGE)
    found = assert_verified(folder, 1, 96)
    assert all(each.kernel and each.source == "emulated" and each.speedup for each in found)
    assert found[0].kernel.axes["l1_m"] < found[-1].kernel.axes["l1_m"]
    table = pd.read_parquet(folder / "intervals.parquet")
    assert "m" not in table
    assert list(table["kernel"]) == [each.kernel.name for each in found]
    for row in best(folder).to_dict("records"):
        (own,) = (each for each in found if each.m_from <= row["m"] <= each.m_to)
        assert row["shipped_kernel"] == own.kernel.name


@pytest.mark.long
def test_the_same_range_from_the_cache_gives_the_same_tables(sweep):
    first, second = sweep(**RANGE), sweep(**RANGE, name="again")
    assert work_done(second)[::2] == (0, 0)
    assert_same_tables(first, second)
    assert intervals(first) == intervals(second)


@pytest.mark.long
def test_a_kernel_that_is_wrong_at_one_end_ships_nowhere(sweep, monkeypatch):
    last = intervals(sweep(**RANGE))[-1].kernel
    assert last.axes["l1_m"] == 96
    hook = """
for source in sources:
    wrong = "mmad.k = depth - (block.rows == 96 && kTileM == 96);"
    (unit.parent / source.name).write_text(source.read_text().replace("mmad.k = depth;", wrong))
"""
    wrap_compiler(monkeypatch, hook)
    folder = sweep(**RANGE)
    failed = measurements(folder).query("status != 'ok'")
    assert failed[["m", "kernel", "status"]].to_numpy().tolist() == [
        [96, last.name, "wrong_result"]
    ]
    found = intervals(folder)
    assert all(each.kernel not in (None, last) for each in found)
    assert last.name not in (folder / "export/dispatch.json").read_text()


@pytest.mark.long
def test_a_kernel_ships_only_where_its_rules_hold_for_every_m(sweep, tmp_path):
    own = shutil.copytree(ROOT / "config/examples/families", tmp_path / "own")
    module = own / "one_stage.py"
    rule = 'return "not 40" if problem.shape.m == 40 else None  # '
    module.write_text(module.read_text().replace('return "K must', rule))
    keys = {"family_dir": str(own), "families": "one_stage", "layout": "rc"}
    space = {"side": [32, 128], "depth": [64]}
    folder = sweep(**RANGE | keys | {"space": space, "shapes": "1..96x64x64,36x64x64"})
    declined = [
        (x.m_from, x.m_to, x.declined) for x in assert_verified(folder, 1, 96) if x.declined
    ]
    assert declined == [(37, 48, "no kernel is legal for every M of it")]


@pytest.mark.long
def test_a_tiling_has_its_arguments_for_every_m(sweep):
    keys = {"families": "pp_matmul", "space": "wide", "budget": 4, "shapes": "1..200x512x128"}
    family = all_families()["pp_matmul"]
    for each in assert_verified(sweep(**RANGE | keys), 1, 200):
        for m in range(each.m_from, each.m_to + 1):
            tested, tile = problem(m, 512, 128), each.kernel.axes
            assert not broken_on(family, tile, tested, CHIP)
            assert tuple(each.arguments_at(m)) == family.arguments(tile, tested, CHIP)
        assert each.baseline_us


@pytest.mark.long
@pytest.mark.parametrize(
    "keys",
    [
        {"op": "grouped_m", "groups": 4, "families": "ascendc_grouped", "shapes": "1..96x128x64"},
        {"prior": "none"},
        {"search": "exhaustive"},
        {"shapes": "2x1..96x768x64", "budget": 1},
    ],
    ids=lambda keys: next(iter(keys)),
)
def test_other_ops_and_searches(sweep, keys):
    assert all(each.kernel for each in intervals(sweep(**RANGE | keys)))


@pytest.mark.long
def test_kernels_that_lose_to_the_default_tile_inside_give_way_to_it(sweep, monkeypatch):
    usual = CachedMeasurer.measure

    def measure(self, supervisor, index, name, build, **options):
        result = usual(self, supervisor, index, name, build, **options)
        # No probe is at this M, so only the checks see it.
        is_slow = self.sweep.problem(index).shape.m == 265 and "_128x256x" not in name
        return replace(result, time_us=result.time_us * (3 if is_slow else 1))

    monkeypatch.setattr(CachedMeasurer, "measure", measure)
    (only,) = assert_verified(sweep(**RANGE | {"shapes": "257..272x160x64"}), 257, 272)
    assert (only.m_inside, only.kernel.axes["l1_n"], only.speedup) == (265, 256, 1)


def test_a_part_has_the_budgets_of_the_whole_workload():
    sizes = [("1..512", 4096), (64, 4096), (16, 64), ("1..64", 32)]
    keys = RANGE | {"shapes": None, "budget": 32, "device": "none"}
    keys["workload"] = [{"m": m, "n": n, "k": 4096} for m, n in sizes]

    def budgets(**more):
        sweep = resolve(load_settings(keys | more))
        return {x.problem: x.budget for x in sweep.tasks} | {
            x.m_range: x.budget for x in sweep.ranges
        }

    assert budgets(part="1/2") | budgets(part="2/2") == budgets()


def test_with_no_device_a_range_declines(sweep):
    (whole,) = intervals(sweep(**RANGE, device="none"))
    assert (whole.m_from, whole.m_to, whole.kernel, whole.time_us) == (1, 96, None, None)
    assert (whole.declined, whole.source) == ("no kernel ran (not_run)", "predicted")


@pytest.mark.long
def test_at_a_time_limit_only_checked_intervals_ship_and_the_sweep_resumes(
    sweep, tmp_path, monkeypatch
):
    usual, checks = CachedMeasurer.measure, itertools.count()

    def measure(self, supervisor, index, *arguments, final=False, **options):
        if final and index >= len(self.sweep.tasks) and next(checks) == 3:
            raise TimeoutError
        return usual(self, supervisor, index, *arguments, final=final, **options)

    monkeypatch.setattr(CachedMeasurer, "measure", measure)
    with pytest.raises(TimeoutError):
        sweep(**RANGE, time_limit="1h")
    publish_so_far(work := Workspace(next(tmp_path.glob("out/a2/.work/*/sweep.json")).parent))
    stopped = assert_verified(work.published, 1, 96)
    assert {each.declined for each in stopped} == {None, "time_limit came first"}
    assert all(each.kernel for each in assert_verified(sweep(**RANGE, time_limit="1h"), 1, 96))
