"""`tilesweep explain`."""

import json
import re
from pathlib import Path

import pytest

from support import best, kernel
from tilesweep.core.status import L2Cache
from tilesweep.families.tiling import tile


@pytest.mark.parametrize(
    ("arguments", "bound", "roofline"),
    [
        ("256x256x128 arch=950 shapes=8192x8192x8192", "the cube unit", "the cube unit"),
        ("16x256x256 shapes=1x20480x16384", "HBM", "HBM"),
        ("64x64x256 shapes=4096x4095x4095", "MTE2", "the cube unit"),
        ("16x256x256 shapes=4096x4096x4096 arch=950 layout=rc", "L2", "the cube unit"),
        ("16x16x512_16x16x16 shapes=2048x2048x2048 layout=rc", "the scalar unit", "the cube unit"),
        ("shapes=64x64x64", "the launch", "HBM"),
    ],
)
def test_it_names_what_binds_and_what_sets_the_roofline(tilesweep, arguments, bound, roofline):
    status, said = tilesweep("explain", *arguments.split())
    assert status == 0
    assert f"Bound by   {bound}" in said
    assert f"set by {roofline}." in said
    assert "not a measurement" in said


def test_the_roofline_is_the_cubes_peak(tilesweep):
    _, said = tilesweep("explain", "shapes=4096x4096x4096")
    least_us = 4096**3 / (20 * 4096 * 1800)
    time_us = float(re.search(r"Predicted +([\d.]+)", said)[1])
    assert f"Roofline   {least_us:.1f} us" in said
    assert f"reaches {least_us / time_us:.1%}" in said


def test_a_warm_l2_takes_hbm_out_of_the_roofline(tilesweep):
    cold, warm = (tilesweep("explain", "shapes=16x4096x4096", f"l2_cache={x}")[1] for x in L2Cache)
    assert ("set by HBM" in cold, "is warm" in cold) == (True, False)
    assert "set by the cube unit" in warm
    assert "L2         is warm: it has 100% of the inputs" in warm


def test_it_points_at_rows_that_straddle(tilesweep):
    assert "Rows       of A start inside" in tilesweep("explain", "shapes=512x512x1000")[1]
    assert "Rows " not in tilesweep("explain", "shapes=512x512x1024")[1]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (
            "256x256x64 shapes=64x64x64",
            "fits_l0c: l1_m x l1_n accumulators must fit in L0C (l1_m=256",
        ),
        ("24x32x64 shapes=64x64x64", "l1_m_aligned"),
        ("0x32x64 shapes=64x64x64", "l1_m_aligned"),
        ("families=00_basic_matmul shapes=2x64x64x64", "it takes no batch"),
        (f"{kernel(family='00_basic_matmul').name} shapes=64x64x64 arch=950", "is for arch=a2"),
    ],
)
def test_it_says_why_a_kernel_is_illegal(tilesweep, arguments, words):
    status, said = tilesweep("explain", *arguments.split())
    assert (status, "Predicted" in said) == (1, False)
    assert words in said


@pytest.mark.long
def test_a_winner_is_explained_and_traced_by_its_name(tilesweep, sweep, cache_dir):
    winner = best(sweep()).iloc[0]
    keys = "shapes=96x80x160", f"cache_dir={cache_dir}"
    status, said = tilesweep("explain", winner["kernel"], *keys, "--trace", "trace.json")
    assert status == 0
    assert f"Predicted  {winner['predicted_us']:.1f} us" in said
    trace = json.loads(Path("trace.json").read_text())
    assert trace["otherData"]["time_us"] == pytest.approx(winner["time_us"])
    assert any(event["name"] == "Mmad" for event in trace["traceEvents"])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("128x256x256", "Name the problem"),
        ("128x256x256 workload=config.json", "not workload="),
        ("128x256 shapes=64x64x64", "neither a kernel's name"),
        ("32x32x32 64x64x64 shapes=64x64x64", "Name one kernel"),
        (f"{kernel(tile(32, 32, 64, 32)).name} shapes=64x64x64 dtype=bf16", "has dtype=fp16"),
        ("shapes=64x64x64,32x32x32 --trace trace.json", "there are 2"),
        ("shapes=64x64x64 --trace best.csv", "name a JSON file"),
        ("families=00_basic_matmul shapes=64x64x64 --trace trace.json", "CATLASS_HOME"),
    ],
)
def test_bad_input_is_refused(tilesweep, cache_dir, arguments, words):
    status, said = tilesweep("explain", *arguments.split(), f"cache_dir={cache_dir}")
    assert status == 2
    assert words in said
