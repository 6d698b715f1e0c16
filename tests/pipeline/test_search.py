"""The cost model."""

from dataclasses import replace

import pandas as pd
import pytest

from support import CHIP, problem
from tilesweep.families.family import Schedule
from tilesweep.families.tiling import tile
from tilesweep.search.model import predict_us


def predict(shape, *tiles, chip=CHIP, schedule=Schedule.TILES, **kind):
    return predict_us(pd.DataFrame(tiles), problem(*shape, **kind), chip, schedule)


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
