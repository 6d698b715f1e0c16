"""The cost model."""

import functools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import CHIP, ascend_families, kernel, problem
from tilesweep.backends.ascend.model.explanation import explain_time
from tilesweep.backends.ascend.model.predict import predict_us
from tilesweep.backends.ascend.model.schedule import Swizzle, busiest_share
from tilesweep.backends.ascend.model.traffic import Lines, strided
from tilesweep.core.problem import Problem, Shape
from tilesweep.families.enumeration import enumerate_tiles
from tilesweep.families.family import Schedule, Target
from tilesweep.families.tile_use import Tiling
from tilesweep.families.tiling import tile
from tilesweep.hardware.chip import find_chip
from tilesweep.workloads.groups import group_sizes

FAMILIES = ascend_families()
BASIC = FAMILIES["00_basic_matmul"]
DEFAULT = tile(128, 256, 256, 64)
sides = st.integers(1, 16).map(lambda fractals: 16 * fractals)


def predict(shape, *tiles, chip=CHIP, family=BASIC, **kind):
    return predict_us(pd.DataFrame(tiles), problem(*shape, **kind), chip, family)


@functools.cache
def tilings_of(name, dtype):
    family = FAMILIES[name]
    tiles = enumerate_tiles(family, family.wide, Target(CHIP, dtype, dtype))
    return pd.DataFrame(tiles.columns).sample(300, random_state=0).to_dict("records")


@settings(max_examples=150)
@given(
    st.data(),
    st.sampled_from(sorted(FAMILIES)),
    st.lists(st.one_of(st.integers(1, 5000), st.integers(1, 2**31 - 1)), min_size=3, max_size=3),
    st.builds(tile, sides, sides, sides, sides, st.integers(0, 1)),
)
def test_no_kernel_beats_the_roofline_and_no_resource_outlasts_the_launch(data, name, mnk, axes):
    family = FAMILIES[name]
    kind, chip = data.draw(st.sampled_from(family.kinds)), find_chip(family.archs[0])
    shape = Shape(data.draw(st.integers(1, 50)) if family.batched else 1, *mnk)
    groups = group_sizes(kind.op, shape, min(shape.k, 7), seed=1)
    if family.struct:
        axes = data.draw(st.sampled_from(tilings_of(name, kind.dtype)))
    found = explain_time(axes, Problem(kind, shape, groups), chip, family)
    running_us = (found.time_us - found.launch_us) * (1 + 1e-9)
    assert np.isfinite(running_us)
    assert max(found.roofline_us.values()) <= running_us
    assert 0 <= min(found.busy_us.values()) <= max(found.busy_us.values()) <= running_us


def test_stores_that_overlap_their_mmads_still_follow_each_other():
    found = explain_time(tile(112, 240, 208, 208, 1), problem(449, 30233, 8), CHIP, BASIC)
    assert found.busy_us["fixpipe"] <= found.time_us - found.launch_us


def test_the_default_tile_comes_near_the_roofline_of_large_problems():
    for shape in ((6144, 6144, 6144), (1, 20480, 16384)):
        roofline_us = max(explain_time(DEFAULT, problem(*shape), CHIP, BASIC).roofline_us.values())
        assert predict(shape, DEFAULT)[0] < 1.5 * roofline_us


def test_large_tiles_win_only_where_they_fill_the_cores():
    tiles = DEFAULT, tile(32, 64, 256, 64)
    assert predict((4096, 4096, 4096), *tiles).argmin() == 0
    assert predict((128, 256, 4096), *tiles).argmin() == 1


def test_half_the_cores_take_twice_as_long():
    arguments = (4096, 4096, 4096), DEFAULT
    half = predict(*arguments, chip=replace(CHIP, cube_cores=CHIP.cube_cores // 2))
    assert half / predict(*arguments) == pytest.approx(2, rel=0.1)


@pytest.mark.parametrize("family", ["09_splitk_matmul", "37_streamk_matmul"])
def test_splitting_k_pays_only_where_cores_would_be_idle(family):
    def gain(shape):
        arguments = shape, tile(128, 128, 256, 64)
        return (predict(*arguments) / predict(*arguments, family=FAMILIES[family])).item()

    assert gain((128, 128, 32768)) > 3
    assert gain((1280, 1280, 256)) < 1


def test_each_group_has_its_own_tiles_and_an_empty_one_none():
    def grouped(*groups):
        chip = replace(CHIP, scalar_miss_cycles=0)
        return predict((128, 5120, 512), DEFAULT, chip=chip, op="grouped_m", groups=groups).item()

    assert grouped(128) == pytest.approx(grouped(0, 128, 0))
    assert grouped(32, 32, 32, 32) > 1.5 * grouped(128)


def test_padding_pays_for_odd_rows_that_are_read_often():
    def gain(shape):
        padded = predict(shape, DEFAULT, family=FAMILIES["06_optimized_matmul_padding_ab"])
        return (predict(shape, DEFAULT) / padded).item()

    assert gain((4096, 4095, 4095)) > 1.5
    assert gain((16, 255, 255)) < 1


def test_an_epilogue_binds_where_k_is_short():
    def busiest(k):
        gelu = problem(4096, 4096, k, op="gelu")
        return next(iter(explain_time(DEFAULT, gelu, CHIP, FAMILIES["27_matmul_gelu"]).busy_us))

    assert busiest(64) == "vector"
    assert busiest(4096) != "vector"


def test_a_band_reads_again_what_l2_has_lost():
    def hbm_us(offset, l2_bytes):
        axes, chip = DEFAULT | {"swizzle_offset": offset}, replace(CHIP, l2_bytes=l2_bytes)
        return explain_time(axes, problem(4096, 16384, 4096), chip, BASIC).busy_us["hbm"]

    assert hbm_us(1, 1 << 40) == pytest.approx(hbm_us(4, 1 << 40))
    assert hbm_us(1, 64 << 20) > 2 * hbm_us(4, 64 << 20) > 4 * hbm_us(4, 1 << 40)


def dealt_one_by_one(m, n, batch, axes, cores):
    """Each core's tiles, in the order of CATLASS's swizzle."""
    heights, widths = (
        [min(side, size - first) for first in range(0, size, side)]
        for size, side in ((m, axes["l1_m"]), (n, axes["l1_n"]))
    )
    banded, swept = (widths, heights) if axes["swizzle_direction"] else (heights, widths)
    order, offset = [], axes["swizzle_offset"]
    for band, first in enumerate(range(0, len(banded), offset)):
        for along in swept[::-1] if band % 2 else swept:
            order += [(across, along) for across in banded[first : first + offset]]
    order = [pair[::-1] if axes["swizzle_direction"] else pair for pair in order] * batch
    return [order[core::cores] for core in range(cores)]


@settings(max_examples=150)
@given(sides, sides, st.integers(1, 70), st.integers(1, 70), st.data())
def test_the_busiest_core_is_that_of_dealing_the_tiles_out(tile_m, tile_n, m, n, data):
    m, n, batch, cores = 16 * m, 16 * n, data.draw(st.integers(1, 30)), 20
    axes = tile(tile_m, tile_n, 64, 64, data.draw(st.integers(0, 1)))
    axes["swizzle_offset"] = data.draw(st.integers(1, 5))
    its_problem = problem(m, n, 64, batch)
    swizzle = Swizzle(np.array([axes["swizzle_offset"]]), np.array([not axes["swizzle_direction"]]))
    used = Tiling.of(pd.DataFrame([axes]), its_problem)
    share = busiest_share(its_problem, used, swizzle, Schedule.TILES, cores)

    own = [tiles for tiles in dealt_one_by_one(m, n, batch, axes, cores) if tiles]
    efforts = [sum(max(h * w / 32768, (h + w) / 384) for h, w in tiles) for tiles in own]
    busiest = [x for x, effort in zip(own, efforts, strict=True) if effort > max(efforts) - 1e-9]
    found = pytest.approx((share.blocks.item(), share.m.item(), share.n.item()))
    assert any((len(tiles), *np.mean(tiles, axis=0)) == found for tiles in busiest)
    assert share.busy_cores.item() == len(own)


@given(st.integers(1, 3000), sides)
def test_requests_and_straddles_are_those_of_walking_the_rows(width, piece):
    spans = [
        (row * width + first, row * width + min(first + piece, width) - 1)
        for row in range(512)
        for first in range(0, width, piece)
    ]
    requests = sum(last // 512 - first // 512 + 1 for first, last in spans)
    straddles = sum(first % 512 > 0 and last // 512 > first // 512 for first, last in spans)
    rows = np.array([len(spans)])
    found = strided(Lines(width, width, 512), rows, np.array([piece]), np.array([1]), 0)
    assert (found.requests.item(), found.straddles.item()) == pytest.approx((requests, straddles))


def test_a_kernel_is_predicted_alike_in_any_company(monkeypatch):
    tiles = [tile(m, n, 128, 64, m % 3 % 2) for m in (16, 48, 128) for n in (32, 96, 256)]
    alone = [predict((1000, 700, 300), each).item() for each in tiles]
    monkeypatch.setattr("tilesweep.backends.ascend.model.predict._CHUNK", 4)
    assert predict((1000, 700, 300), *tiles) == pytest.approx(alone, rel=1e-12)


@pytest.mark.parametrize("shape", [(256, 512, 1024), (16, 2048, 1024), (600, 500, 200)])
def test_the_model_follows_the_emulator(lab, shape):
    tiles = [DEFAULT, tile(64, 64, 128, 64), tile(32, 128, 512, 128), tile(16, 48, 64, 32)]
    emulated = [lab.run(kernel(each), problem(*shape)).time_us for each in tiles]
    predicted = predict(shape, *tiles, family=FAMILIES["ascendc_matmul"])
    assert predicted == pytest.approx(emulated, rel=0.2)
