"""Whole sweeps with the guided search."""

import pytest

from support import SMALL_SWEEP, best, kernel, measurements, wrap_compiler
from tilesweep.families.tiling import tile

DEFAULT = kernel(tile(128, 256, 256, 64)).name
WIDE = {"search": "guided", "space": "wide", "shapes": "256x512x256"}


@pytest.mark.parametrize("budget", [1, 2, 9])
@pytest.mark.long
def test_the_budget_is_spent_and_includes_the_default_tile(sweep, budget):
    folder = sweep(**WIDE, budget=budget)
    rows = measurements(folder)
    assert len(rows) == rows["kernel"].nunique() == budget
    assert set(rows["round"]) == ({0} if budget == 1 else {0, 1})
    default_us = rows.loc[rows["kernel"] == DEFAULT, "time_us"].item()
    assert best(folder)["baseline_us"].item() == default_us
    assert (best(folder)["speedup"].item() > 1) == (budget > 1)


def test_families_that_cannot_be_built_take_none_of_the_budget(sweep):
    rows = measurements(sweep(**WIDE, budget=8, families=None))
    assert rows["status"].value_counts().to_dict() == {"ok": 8}


def test_a_small_budget_tunes_and_the_baseline_is_of_all_families(sweep, catlass):
    config = WIDE | {
        "shapes": "16x256x2048",
        "families": "00*,09*,ascendc_matmul",
        "catlass": catlass,
    }
    small, large = (sweep(**config, name=f"b{budget}", budget=budget) for budget in (3, 12))
    assert len(measurements(small)) == 3
    assert best(small)["speedup"].item() > 1
    assert best(small)["baseline_us"].item() == best(large)["baseline_us"].item()


def test_a_budget_above_the_space_tries_all_of_it(sweep):
    assert len(measurements(sweep(search="guided", budget=1000))) == 6


@pytest.mark.long
def test_a_search_stops_early_unless_min_gain_is_0(sweep):
    config = WIDE | {"shapes": "32x32x64", "budget": 40}
    stopped, spent = (sweep(**config, name=f"g{n}", min_gain=n / 100) for n in (5, 0))
    assert (len(measurements(stopped)), len(measurements(spent))) == (20, 40)
    assert best(stopped)["time_us"].item() <= 1.01 * best(spent)["time_us"].item()


@pytest.mark.long
def test_with_no_prior_the_seed_decides_what_is_tried(sweep):
    config = WIDE | {"shapes": "64x64x64", "budget": 4, "prior": "none"}
    first, second = (measurements(sweep(**config, name=f"s{n}", seed=n)) for n in (0, 1))
    # Later rounds follow the times, and so may meet.
    openings = [set(rows.loc[rows["round"] == 0, "kernel"]) for rows in (first, second)]
    assert (openings[0] & openings[1], len(openings[0])) == ({DEFAULT}, 2)
    assert len(first) == first["predicted_us"].count() == 4


@pytest.mark.long
def test_what_cannot_run_takes_one_round_beside_what_can(sweep):
    config = {"search": "guided", "op": "gemm,gelu", "families": None, "budget": 4}
    rows = measurements(sweep(**config, space=SMALL_SWEEP["space"] | {"l1_m": [32, 64, 96]}))
    assert set(rows.loc[rows["op"] == "gelu", "round"]) == {0}
    assert ((rows["op"] == "gelu").sum(), rows["round"].max()) == (4, 1)


@pytest.mark.long
def test_a_kernel_that_does_not_compile_is_not_tried_on_another_problem(sweep, monkeypatch):
    config = {"search": "guided", "budget": 5, "shapes": "16x32x64,64x256x64"}
    rounds = measurements(sweep(**config)).pivot(index="kernel", columns="m", values="round")
    broken = rounds.index[(rounds[64] == 0) & (rounds[16] == 1)][0]
    hook = f"[s.write_text('not C++') for s in sources if s.stem == {broken!r}]"
    wrap_compiler(monkeypatch, hook)
    rows = measurements(sweep(**config, name="broken"))
    (row,) = rows[rows["kernel"] == broken].itertuples()
    assert (row.m, row.status) == (64, "compile_failed")
    assert (rows["m"] == 16).sum() == 5


def test_guided_finds_the_family_that_tiles_alone_cannot_match(sweep, catlass):
    config = WIDE | {"shapes": "16x16x32768", "families": "00*,09*", "catlass": catlass}
    winner = best(sweep(**config, budget=8)).iloc[0]
    assert winner["family"] == "09_splitk_matmul"
