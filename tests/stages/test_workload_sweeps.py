"""Sweeps whose problems come from a file."""

import csv

import pytest

from support import CHIP, assert_same_tables, best, manifest, measurements, problem, summary
from tilesweep.core.errors import UserError
from tilesweep.sweep.budgets import share_budget
from tilesweep.sweep.resolve import load_settings, resolve
from tilesweep.workloads.workload import Usage

HOSTILE = "=HYPERLINK(1);@SUM(2) $(touch pwned) */ </script>"
TABLE = f"""name,m,n,k,dtype,out_dtype,layout,count
{HOSTILE},96,80,160,fp16,fp16,rr,3
up,40,64,64,bf16,bf16,rc,5
wide,40,64,64,bf16,fp32,rc,1
"""


@pytest.mark.long
def test_a_table_is_tuned_and_the_manifest_repeats_it_without_the_file(sweep, tmp_path):
    (file := tmp_path / "my shapes.csv").write_text(TABLE)
    folder = sweep(shapes=None, workload=str(file))
    winners = best(folder)
    assert list(winners["label"]) == [HOSTILE, "up"]
    assert list(winners["count"]) == [3, 5]
    assert list(winners["layout"]) == ["rr", "rc"]
    told = manifest(folder)["workload"]
    assert (told["file"], sum(told["skipped"].values())) == ("my shapes.csv", 1)
    assert "no selected family of a2 has gemm bf16 to fp32 rc" in summary(folder)
    assert str(tmp_path) not in (folder / "manifest.json").read_text()

    for delimiter in ",;":
        rows = csv.reader((folder / "best.csv").read_text().splitlines(), delimiter=delimiter)
        assert not [cell for row in rows for cell in row if cell.startswith(("=", "@"))]

    file.unlink()
    assert_same_tables(sweep(**manifest(folder)["config"] | {"name": "again"}), folder)


def test_an_emulated_time_is_never_set_against_the_profiles(sweep):
    rows = [{"m": 96, "n": 80, "k": 160, "profile_us": 12.5}]
    winner = best(sweep(shapes=None, workload=rows))
    assert winner["profile_us"].item() == 12.5
    assert winner["profile_speedup"].isna().all()


@pytest.mark.long
def test_a_problem_with_a_budget_of_one_is_tried_in_a_space_without_the_default(sweep):
    rows = [{"m": 96, "n": 80, "k": 160, "count": 100}, {"m": 40, "n": 64, "k": 64}]
    space = {"l1_m": [64], "l1_n": [64]}
    folder = sweep(shapes=None, workload=rows, search="guided", budget=2, space=space)
    assert list(measurements(folder)["m"]) == [96, 96, 40]


def test_a_changed_file_is_a_new_sweep(tmp_path):
    file, fingerprints = tmp_path / "shapes.csv", set()
    for row in ("8,8,8,1,a", "8,8,8,2,a", "8,8,8,2,b", "8,8,8,2,b"):
        file.write_text(f"m,n,k,count,name\n{row}\n")
        config = {"workload": str(file), "families": "ascendc_matmul"}
        fingerprints.add(resolve(load_settings(config)).fingerprint)
    assert len(fingerprints) == 3


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"tokens": "1,16"}, "tokens is for a model's config"),
        ({"workload": [{"m": 8, "n": 8, "k": 8}], "shapes": "8x8x8"}, "either shapes or workload"),
        (
            {"workload": [{"m": 8, "n": 8, "k": 8, "dtype": "fp32"}], "families": "ascendc_matmul"},
            "none of its problems can be tuned: no selected family of a2 has gemm fp32 rr",
        ),
        (
            {"workload": [{"m": 8, "n": 8, "k": 8, "batch": 2}], "families": "00*"},
            "it takes no batch",
        ),
        ({"workload": [{"m": 10**6, "n": 10**6, "k": 8}]}, "workload: .* of device memory"),
        ({"export_tolerance": "2"}, "as 0.02 or 2%"),
    ],
)
def test_what_cannot_be_tuned_is_refused(config, words):
    with pytest.raises(UserError, match=words):
        resolve(load_settings(config))


def budgets(usages, budget=64):
    return [each.kernels for each in share_budget(usages, budget, CHIP).values()]


def test_the_budget_follows_count_times_time():
    large, other, tiny = problem(4096, 4096, 4096), problem(4096, 8192, 2048), problem(8, 8, 8)
    assert budgets({large: Usage(4), other: Usage(1), tiny: Usage(1)}) == [64, 32, 16]
    assert budgets({large: Usage(1), tiny: Usage(10**6)}) == [16, 64]
    assert budgets({large: Usage(1, "", 10.0), tiny: Usage(1, "", 40.0)}) == [32, 64]
    assert budgets({large: Usage(1, "", 10.0), tiny: Usage(1)}) == [64, 16]
    assert budgets({large: Usage(1), tiny: Usage(1)}, budget=1) == [1, 1]


@pytest.mark.long
def test_a_problem_that_dominates_gets_more_of_the_search(sweep):
    rows = [{"m": 96, "n": 80, "k": 160, "count": 100}, {"m": 80, "n": 96, "k": 160}]
    config = {"search": "guided", "budget": 48, "min_gain": 0.9}
    config["space"] = {"l1_k": [64, 128], "l0_k": [32], "swizzle_offset": [3]}
    tried = measurements(sweep(**config, shapes=None, workload=rows))["m"].value_counts()
    assert 36 <= tried[96] < 48
    assert 12 <= tried[80] <= 16
