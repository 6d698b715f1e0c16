"""`tilesweep calibrate`, and sweeps that use what it writes."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from support import CHIP, kernel, manifest, measurements, problem, shared_file
from tilesweep.backends.ascend.model.predict import predict_us
from tilesweep.core.errors import UserError
from tilesweep.core.status import L2Cache
from tilesweep.families.registry import all_families
from tilesweep.families.tiling import tile
from tilesweep.hardware.chip import constants_of, find_chip
from tilesweep.hardware.constants import load_calibration, shipped
from tilesweep.mstuner.columns import DURATION

TRUTH = {"a2": {"launch_cycles": 20000, "read_straddle_cycles": 16, "request_cycles": 5}}
SHAPES = (256, 512, 1024), (2048, 2000, 2048), (16, 4096, 4096), (64, 64, 64)
TILES = [tile(*each, 64) for each in itertools.product((32, 128), (64, 96, 256), (64, 256))]


def timed_on_another_card(shapes=SHAPES, noise=0.02, truth=TRUTH, l2_cache=L2Cache.COLD):
    family, chip = all_families()["00_basic_matmul"], find_chip("a2", None, truth)
    tables, random = [], np.random.default_rng(0)
    for m, n, k in shapes:
        tiles = pd.DataFrame(TILES)
        times_us = predict_us(tiles, problem(m, n, k), chip, family, l2_cache)
        times_us *= random.lognormal(0, noise, len(tiles))
        tables.append(tiles.assign(m=m, n=n, k=k, duration_us=times_us.round(3)))
    return pd.concat(tables).assign(family=family.name, soc=chip.name)


def assert_predicts_that_card(tilesweep, within):
    timed_on_another_card([(1000, 3000, 700)], noise=0).to_csv("other.csv")
    errors = []
    for keys in ((), ("calibration=calibration.yaml",)):
        assert tilesweep("predict", "other.csv", "--out", "out.csv", *keys)[0] == 0
        rows = pd.read_csv("out.csv")
        errors.append((rows["predicted_us"] / rows["duration_us"] - 1).abs().median())
    assert errors[0] > 0.2 > within > errors[1]


def test_a_fit_recovers_a_card_despite_noise_and_wrong_rows(tilesweep):
    table = timed_on_another_card().reset_index(drop=True)
    table.loc[[3, 20], "duration_us"] *= 3
    table.to_csv("times.csv", index=False)
    status, said = tilesweep("calibrate", "times.csv")
    fitted = load_calibration("calibration.yaml")
    assert (status, list(fitted)) == (0, ["a2", "a3"])
    assert "calibration=calibration.yaml" in said
    assert fitted["a2"]["launch_cycles"] == pytest.approx(20000, rel=0.1)
    # No time says anything of it.
    assert fitted["a2"]["mixed_launch_cycles"] == constants_of("a2")["mixed_launch_cycles"]
    assert_predicts_that_card(tilesweep, within=0.05)


def test_a_fit_finds_a_slower_hbm(tilesweep):
    shapes, truth = [(16, 8192, 8192), (1, 16384, 4096), SHAPES[3]], {"a2": {"hbm_efficiency": 0.6}}
    timed_on_another_card(shapes, truth=truth).to_csv("times.csv")
    assert tilesweep("calibrate", "times.csv")[0] == 0
    fitted = load_calibration("calibration.yaml")["a2"]
    assert fitted["hbm_efficiency"] == pytest.approx(0.6, rel=0.05)


def test_warm_times_are_not_put_down_to_a_faster_hbm(tilesweep):
    timed_on_another_card([(16, 4096, 4096)], truth={}, l2_cache=L2Cache.WARM).to_csv("times.csv")

    def efficiency(*keys):
        assert tilesweep("calibrate", "times.csv", *keys)[0] == 0
        return load_calibration("calibration.yaml")["a2"]["hbm_efficiency"]

    assert efficiency("l2_cache=warm") == constants_of("a2")["hbm_efficiency"] < efficiency() / 1.1


def test_held_out_families_are_scored_and_not_fitted(tilesweep):
    table = timed_on_another_card(SHAPES[3:], truth={})
    slow = table.assign(family="ascendc_matmul", group="slow", duration_us=2 * table["duration_us"])
    table.to_csv("alone.csv")
    pd.concat([table, slow]).to_csv("both.csv")
    assert tilesweep("calibrate", "alone.csv", "--out", "alone.yaml")[0] == 0
    status, said = tilesweep("calibrate", "both.csv", "--hold-out", "ascendc_*")
    assert (status, load_calibration("calibration.yaml")) == (0, load_calibration("alone.yaml"))
    assert "slow" in said.partition("held out:")[2]
    assert "leaves no time to fit" in tilesweep("calibrate", "both.csv", "--hold-out", "*")[1]
    assert "matches none of: 00_basic" in tilesweep("calibrate", "both.csv", "--hold-out", "x")[1]


def test_other_archs_are_kept_and_other_files_are_not_replaced(tilesweep):
    timed_on_another_card(SHAPES[:1]).to_csv("times.csv")
    Path("calibration.yaml").write_text("950: {launch_cycles: 7}\na2: {launch_cycles: 7}")
    assert tilesweep("calibrate", "times.csv")[0] == 0
    both = load_calibration("calibration.yaml")
    assert (both["950"], both["a2"]["launch_cycles"] > 7) == ({"launch_cycles": 7}, True)

    Path("sweep.yaml").write_text("budget: 3")
    status, said = tilesweep("calibrate", "times.csv", "--out", "sweep.yaml")
    assert (status, Path("sweep.yaml").read_text()) == (1, "budget: 3")
    assert "is not a calibration" in said


def test_mstuners_csv_gives_the_same_fit_raw_and_imported(tilesweep):
    table = timed_on_another_card()
    names = [kernel(each, "00_basic_matmul").name for each in TILES] * len(SHAPES)
    raw = table[["m", "n", "k"]].assign(description=names, device_id=0)
    raw.assign(**{DURATION: table["duration_us"]}).to_csv("raw.csv", index=False)
    assert tilesweep("import", "raw.csv", "soc=910B3")[0] == 0
    assert tilesweep("calibrate", "raw.csv", "soc=910B3", "--out", "raw.yaml")[0] == 0
    assert tilesweep("calibrate", "results/imported")[0] == 0
    assert load_calibration("calibration.yaml")["a2"] == pytest.approx(
        load_calibration("raw.yaml")["a2"], rel=0.02
    )
    assert_predicts_that_card(tilesweep, within=0.05)


def test_a_sweep_is_fitted_only_if_it_was_measured(tilesweep, sweep):
    folder = sweep(calibration=TRUTH)
    status, said = tilesweep("calibrate", str(folder))
    assert "emulated or predicted, not measured (6 rows)" in said
    assert (status, Path("calibration.yaml").exists()) == (1, False)

    measurements(folder).assign(source="measured").to_parquet(folder / "measurements.parquet")
    assert tilesweep("calibrate", str(folder))[0] == 0
    assert load_calibration("calibration.yaml")["a2"]["launch_cycles"] > 15000


@pytest.mark.long
def test_a_sweep_gives_its_calibration_to_model_and_emulator_and_records_it(sweep, tmp_path):
    cycles = constants_of("a2")["launch_cycles"] + 5 * CHIP.clock_mhz
    file = tmp_path / "slow.yaml"
    file.write_text(f"a2:\n  launch_cycles: {cycles}\n950:\n  launch_cycles: 1\n")
    usual, slow = sweep(), sweep(name="slow", calibration=str(file))
    for column in ("time_us", "predicted_us"):
        added = measurements(slow)[column] - measurements(usual)[column]
        assert list(added) == pytest.approx([5] * 6, abs=0.002)

    recorded = manifest(slow)["config"]["calibration"]
    assert recorded == {"a2": {"launch_cycles": cycles}}
    first = manifest(slow)["fingerprint"]
    assert manifest(sweep(name="slow", calibration=recorded))["fingerprint"] == first
    file.write_text("a2: {launch_cycles: 7}")
    assert manifest(sweep(name="slow", calibration=str(file)))["fingerprint"] != first


@pytest.mark.parametrize(
    ("calibration", "words"),
    [
        ("nowhere.yaml", "Can't read the calibration"),
        ({"a7": {}}, "'a7' is not an arch"),
        ({"950": {}}, "no constants for arch=a2"),
        ({"a2": 3}, "must hold lines"),
        ({"a2": {"launch_cycle": 3}}, "Did you mean 'launch_cycles'"),
        ({"a2": {"port_bytes_per_cycle": 0}}, "must be a number from"),
        ({"a2": {"port_bytes_per_cycle": "nan"}}, "must be a number from"),
        ({"a2": {"hbm_efficiency": 98}}, "from 0.0001 to 5"),
        ([1, 2], "name a file"),
    ],
)
def test_a_bad_calibration_is_refused(sweep, calibration, words):
    with pytest.raises(UserError, match=words):
        sweep(calibration=calibration)


@pytest.mark.parametrize(
    ("content", "arguments", "words"),
    [
        ("m,n,k\n1,2,3\n", (), "has no times"),
        ("m,n,k,time_us\n1,2,3,fast\n", (), "line 2: time_us is 'fast'"),
        ("family,m,n,k,time_us\n00_basic_matmul,64,64,64,7600\n", (), "in microseconds"),
        ("m,n,k,time_us\n1,2,3,4\n", (), "neither an L1 tile nor a family"),
        ("m,n,k,time_us\n1,2,3,4\n", ("--out", "times.csv"), "name a YAML file"),
        ("m,n,k,time_us\n1,2,3,4\n", ("budget=3",), "doesn't take budget="),
    ],
)
def test_bad_input_is_refused(tilesweep, content, arguments, words):
    Path("times.csv").write_text(content)
    status, said = tilesweep("calibrate", "times.csv", *arguments)
    assert (status, [path.name for path in Path().iterdir()]) == (1, ["times.csv"])
    assert words in said


@pytest.mark.long
def test_the_shipped_constants_are_what_the_documented_command_gives(tilesweep):
    files = (shared_file(f"data/timings/{each}_timings.csv") for each in ("tile", "shape"))
    held_out = (f"--hold-out={example}_*" for example in (34, 44, 52))
    assert tilesweep("calibrate", "--from-scratch", *held_out, *map(str, files))[0] == 0
    fitted = load_calibration("calibration.yaml")
    for arch, constants in shipped().items():
        assert fitted[arch] == pytest.approx(constants, rel=0.02)
