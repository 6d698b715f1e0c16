"""The cost model, and what the guided search does with it."""

from dataclasses import replace

import pandas as pd
import pytest

from support import CHIP, best, kernel, measurements, problem
from tilesweep.families.family import Schedule
from tilesweep.families.tiling import tile
from tilesweep.search import guided
from tilesweep.search.model import predict_us

DEFAULT = kernel(tile(128, 256, 256, 64)).name
WIDE = {"search": "guided", "space": "wide", "shapes": "256x512x256"}


def predict(shape, *tiles, chip=CHIP, schedule=Schedule.TILES, **kind):
    return predict_us(pd.DataFrame(tiles), problem(*shape, **kind), chip, schedule)


@pytest.mark.parametrize("budget", [1, 2, 9])
def test_the_budget_is_spent_and_includes_the_default_tile(sweep, budget):
    folder = sweep(**WIDE, budget=budget)
    rows = measurements(folder)
    assert len(rows) == rows["kernel"].nunique() == budget
    assert set(rows["round"]) == ({0} if budget == 1 else {0, 1})
    default_us = rows.loc[rows["kernel"] == DEFAULT, "time_us"].item()
    assert best(folder)["baseline_us"].item() == default_us
    assert (best(folder)["speedup"].item() > 1) == (budget > 1)


def test_families_that_cannot_be_built_take_at_most_a_quarter_of_the_budget(sweep):
    rows = measurements(sweep(**WIDE, budget=8, families=None))
    assert rows["status"].value_counts().to_dict() == {"ok": 6, "not_built": 2}


def test_a_small_budget_tunes_and_the_baseline_is_of_all_families(sweep, catlass):
    config = WIDE | {"shapes": "16x256x2048", "families": "00*,09*,ascendc*", "catlass": catlass}
    small, large = (sweep(**config, name=f"b{budget}", budget=budget) for budget in (3, 12))
    assert len(measurements(small)) == 3
    assert best(small)["speedup"].item() > 1
    assert best(small)["baseline_us"].item() == best(large)["baseline_us"].item()


def test_default_tiles_leave_most_of_the_budget_and_the_most_promising_goes_first():
    kernels = pd.DataFrame(tile(m, 64, 64, 64) for m in (128, 128, 128, 32, 48))
    kernels = kernels.assign(family=[*"abcaa"], predicted_us=[30, 20, 25, 10, 11])
    arguments = kernels, problem(1024, 1024, 1024), pd.Index([0, 1, 2])
    assert list(guided.first_round(*arguments, budget=3, only_round=False)) == [1, 3]


def test_a_budget_above_the_space_tries_all_of_it(sweep):
    assert len(measurements(sweep(search="guided", budget=1000))) == 6


def test_the_second_round_follows_the_times_where_the_model_was_wrong():
    kernels = pd.DataFrame(tile(m, 64, 64, 64) for m in (16, 32, 48, 192, 224, 256))
    kernels = kernels.assign(family="f", predicted_us=[10, 11, 12, 13, 14, 15])
    shape = problem(1024, 1024, 1024)
    as_predicted, reversed_ = pd.Series({0: 10.0, 5: 15.0}), pd.Series({0: 30.0, 5: 5.0})
    assert list(guided.second_round(kernels, shape, as_predicted, budget=3)) == [1]
    assert guided.second_round(kernels, shape, reversed_, budget=3).item() in (3, 4)


def test_the_model_never_beats_the_roofline():
    for shape in ((8192, 8192, 8192), (1, 16384, 16384)):
        cube = problem(*shape).flops / 2 / (CHIP.cube_cores * CHIP.fp16_macs_per_cycle)
        roofline_us = max(cube, problem(*shape).input_bytes / CHIP.hbm_bytes_per_cycle)
        roofline_us /= CHIP.clock_mhz
        assert roofline_us < predict(shape, tile(128, 256, 256, 64))[0] < 1.5 * roofline_us


def test_the_model_prefers_large_tiles_only_where_they_fill_the_cores():
    tiles = tile(128, 256, 256, 64), tile(32, 64, 256, 64)
    assert predict((4096, 4096, 4096), *tiles).argmin() == 0
    assert predict((128, 256, 4096), *tiles).argmin() == 1


def test_the_model_reads_the_chip():
    arguments = (4096, 4096, 4096), tile(128, 256, 256, 64)
    half = predict(*arguments, chip=replace(CHIP, cube_cores=CHIP.cube_cores // 2))
    assert half / predict(*arguments) == pytest.approx(2, rel=0.1)


@pytest.mark.parametrize("schedule", [Schedule.SPLIT_K, Schedule.STREAM_K])
def test_the_model_splits_k_only_where_cores_would_be_idle(schedule):
    def gain(shape):
        arguments = shape, tile(128, 128, 256, 64)
        return (predict(*arguments) / predict(*arguments, schedule=schedule)).item()

    assert gain((128, 128, 32768)) > 3
    assert gain((2560, 2560, 512)) <= 1


def test_the_model_gives_each_group_its_own_tiles_and_an_empty_one_none():
    def grouped(*groups):
        return predict((128, 5120, 512), tile(128, 256, 256, 64), op="grouped_m", groups=groups)

    assert grouped(128) == grouped(0, 128, 0) == predict((128, 5120, 512), tile(128, 256, 256, 64))
    assert grouped(32, 32, 32, 32) > grouped(128)


def test_guided_finds_the_family_that_tiles_alone_cannot_match(sweep, catlass):
    config = WIDE | {"shapes": "16x16x32768", "families": "00*,09*", "catlass": catlass}
    winner = best(sweep(**config, budget=8)).iloc[0]
    assert winner["family"] == "09_splitk_matmul"
