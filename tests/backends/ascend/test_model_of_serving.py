"""The cost model on a warm L2, routed groups, narrow operands, options and the rarer schedules."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from support import CHIP, ascend_families, problem
from tilesweep.backends.ascend.model.explanation import explain_time
from tilesweep.backends.ascend.model.predict import predict_us
from tilesweep.backends.ascend.model.traffic import packed
from tilesweep.backends.ascend.model.twins import as_used
from tilesweep.core.problem import Problem, Shape
from tilesweep.core.status import L2Cache
from tilesweep.families.options import with_options
from tilesweep.families.tiling import tile
from tilesweep.hardware.chip import find_chip

FAMILIES = ascend_families()
BASIC = FAMILIES["00_basic_matmul"]
DEFAULT = tile(128, 256, 256, 64)
OPTIONS = {
    "l1_stages": (2, 3),
    "l0a_stages": (2, 4),
    "l0b_stages": (2, 4),
    "l0c_stages": (1, 2),
    "unit_flag": (1, 0),
    "shuffle_k": (0, 1),
}
WITH_OPTIONS = with_options(FAMILIES["ascendc_matmul"], **OPTIONS)


def explained(name, shape, axes=None, l2_cache=L2Cache.COLD, groups=(), others=()):
    """Explain a kernel of a family's first kind. `axes` are those that aren't its default's."""
    family = FAMILIES[name]
    its_problem = Problem(family.kinds[0], Shape(1, *shape), groups, others)
    axes = family.default_for(family.kinds[0]) | (axes or {})
    return explain_time(axes, its_problem, find_chip(family.archs[0]), family, l2_cache)


def test_a_warm_l2_helps_as_far_as_the_operands_fit():
    def gain(n):
        cold, warm = (explained(BASIC.name, (16, n, 4096), l2_cache=x).time_us for x in L2Cache)
        return cold / warm

    assert gain(10240) > gain(102400) > 1.03 > gain(1024000) > 1


def test_several_routings_take_their_mean_time():
    draws = (40, 0, 200, 16), (0, 256, 0, 0), (64, 64, 64, 64)
    shape = 256, 4096, 2048
    alone = [explained("ascendc_grouped_quant", shape, groups=each).time_us for each in draws]
    mean = explained("ascendc_grouped_quant", shape, groups=draws[0], others=draws[1:]).time_us
    assert max(alone) > 1.2 * min(alone)
    assert mean == pytest.approx(np.mean(alone), rel=0.03)


@pytest.mark.parametrize("name", ["ascendc_grouped", "ascendc_grouped_swiglu"])
def test_unused_rows_cost_nothing(name):
    tight, spare = (explained(name, (m, 1536, 2048), groups=(40, 0, 56)) for m in (96, 76800))
    assert spare.time_us == pytest.approx(tight.time_us)


@pytest.mark.parametrize(
    ("name", "weight_bytes"),
    [
        ("30_w8a16_matmul", 1),
        ("32_w4a8_matmul", 1 / 2),
        ("53_ascend950_fp8_mx_matmul", 1 + 1 / 32),
        ("54_ascend950_fp4_mx_matmul", 1 / 2 + 1 / 32),
    ],
)
def test_hbm_delivers_weights_and_their_scales_as_they_are_stored(name, weight_bytes):
    chip = find_chip(FAMILIES[name].archs[0])
    expected_us = 8192**2 * weight_bytes / chip.hbm_bytes_per_cycle / chip.clock_mhz
    assert explained(name, (1, 8192, 8192)).busy_us["hbm"] == pytest.approx(expected_us, rel=1e-3)


def test_widening_weights_keeps_the_vector_cores_busy():
    found = explained("30_w8a16_matmul", (16, 5120, 4096))
    assert next(iter(found.busy_us)) == "vector"


@pytest.mark.parametrize("row_bytes", [32, 96, 448, 512, 640, 1024])
def test_packed_rows_make_the_requests_of_walking_them(row_bytes):
    spans = [(row * row_bytes, (row + 1) * row_bytes - 1) for row in range(16)]
    requests = sum(last // 512 - first // 512 + 1 for first, last in spans)
    straddles = sum(first % 512 > 0 and last // 512 > first // 512 for first, last in spans)
    found = packed(np.array([16.0 * row_bytes]), np.array([row_bytes]), 512)
    assert (found.requests.item(), found.straddles.item()) == pytest.approx((requests, straddles))


def test_keeping_a_pays_where_a_core_has_many_tiles_of_a_row():
    def loading_us(name, n):
        return explained(name, (128, n, 512), DEFAULT | {"swizzle_offset": 1}).busy_us["mte2"]

    assert loading_us("25_matmul_full_loadA", 51200) < 0.85 * loading_us(BASIC.name, 51200)
    assert loading_us("25_matmul_full_loadA", 5120) == pytest.approx(loading_us(BASIC.name, 5120))


def test_single_core_split_k_trades_loads_for_stores():
    shape, name = (4096, 4096, 8192), "34_single_core_splitk_matmul"
    split, whole = explained(name, shape, {"padding": 0}), explained(BASIC.name, shape)
    assert split.busy_us["mte2"] < 0.7 * whole.busy_us["mte2"]
    assert split.busy_us["fixpipe"] > 10 * whole.busy_us["fixpipe"]
    assert explained(name, shape).busy_us["vector"] > 2 * split.busy_us["vector"]


def test_quantised_split_k_fills_the_cores():
    shape = 128, 256, 20480
    split = explained("52_quant_multi_core_splitk_matmul_tla", shape)
    assert split.busy_cores == CHIP.cube_cores
    assert split.time_us < explained("12_quant_matmul", shape).time_us / 2


def test_two_even_steps_beat_a_long_and_a_short_one():
    def time_us(l1_k):
        axes = tile(128, 224, l1_k, 128)
        return explained("ascendc_grouped_quant", (256, 2048, 768), axes, groups=(8,) * 32).time_us

    assert time_us(640) > 1.1 * time_us(384)


def with_each(shape, axes, *changes):
    usual = WITH_OPTIONS.default_tile | axes
    tiles = pd.DataFrame([usual | each for each in ({}, *changes)])
    times_us = predict_us(tiles, problem(*shape), CHIP, WITH_OPTIONS)
    return times_us[1:] / times_us[0]


def test_an_unusual_option_comes_second_where_it_changes_nothing():
    ratios = with_each((16, 16, 16), {}, *({name: own[1]} for name, own in OPTIONS.items()))
    assert ((ratios > 1) & (ratios < 1.01)).all()


@pytest.mark.parametrize(
    ("shape", "axes", "change", "is_faster"),
    [
        ((16, 5120, 4096), tile(16, 256, 32, 32), {"l1_stages": 3}, True),
        ((4096, 4096, 4096), {}, {"l1_stages": 1}, False),
        ((4096, 4096, 4096), {}, {"l0a_stages": 1}, False),
        ((4096, 4096, 4096), {}, {"l0b_stages": 1}, False),
        ((4096, 4096, 256), {}, {"unit_flag": 0}, False),
        ((4096, 4096, 256), {"unit_flag": 0}, {"l0c_stages": 2}, True),
        ((512, 1280, 8192), tile(128, 256, 128, 64), {"shuffle_k": 1}, True),
    ],
)
def test_each_option_is_read(shape, axes, change, is_faster):
    ratio = with_each(shape, axes, change).item()
    assert ratio < 0.98 if is_faster else ratio > 1.02


def test_another_familys_option_is_not_read():
    tiles = pd.DataFrame([DEFAULT | {"l1_stages": stages} for stages in (1, 2)])
    family = replace(BASIC, wide=FAMILIES["ascendc_matmul"].wide)
    assert np.ptp(predict_us(tiles, problem(4096, 4096, 4096), CHIP, family)) == 0


def test_twins_are_tiles_taller_than_every_group_but_never_other_options():
    tall = [tile(m, 128, 128, 64) | dict.fromkeys(OPTIONS, 1) for m in (32, 64, 128)]
    tiles = pd.DataFrame([*tall, *(tall[2] | {name: 2} for name in OPTIONS)], dtype=float)
    grouped = replace(
        problem(512, 512, 512, op="grouped_m", groups=(30, 30)), other_groups=((60, 0),)
    )
    axes = {name: tiles[name].to_numpy() for name in tiles}
    twins = pd.DataFrame(axes | as_used(axes, grouped)).duplicated()
    assert list(twins[twins].index) == [2]
