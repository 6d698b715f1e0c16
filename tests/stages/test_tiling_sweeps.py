"""Whole sweeps of the families that read a tiling struct."""

import json
import struct

import pandas as pd
import pytest

from results.export.exports import DECLINED, Caller, build
from results.export.replays import Replayer
from support import CHIP, SMALL_SWEEP, best, measurements, problem, summary, work_done
from tilesweep.core.errors import UserError
from tilesweep.families.ascendc.pp_matmul import matmul_info
from tilesweep.families.ascendc.structs import pp_matmul
from tilesweep.sweep.resolve import load_settings
from tilesweep.sweep.selection import select

BOTH = {"families": "pp_matmul,matmul_api", "space": "wide", "search": "guided"}
PP_SPACE = {"m0": [16, 32, 48, 64, 80], "n0": [16, 32, 48, 64, 80], "k0": [16, 32, 48, 64, 80]}
PP_SPACE |= {"swizzle_count": [1, 2], "swizzle_direct": [0, 1], "block_dim": [2, 3]}


def tilings(folder, family):
    return json.loads((folder / f"export/tilings/{family}.json").read_text())


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({"shapes": "64x64x64"}, set()),
        ({"shapes": "64x64x64", "space": {"l1_m": [64]}}, set()),
        ({"space": {"l1_m": [64]}}, set()),
        ({"shapes": "64x64x64", "space": {"m0": [64]}}, {"pp_matmul gemm"}),
        ({"shapes": "64x64x64", "layout": "rs"}, {"pp_matmul gemm", "matmul_api gemm"}),
        ({"shapes": "64x64x64", "families": "*"}, set()),
        ({"shapes": "64x64x64", "families": "*,pp*,*api"}, {"pp_matmul gemm", "matmul_api gemm"}),
        ({"families": "pp_matmul"}, {"pp_matmul gemm"}),
        ({"op": "bias"}, {"pp_matmul bias", "matmul_api bias"}),
        ({"op": "gemm,einsum", "space": {"l1_m": [64]}}, {"pp_matmul einsum"}),
        ({"shapes": "64x64x64", "kernels": "pp_matmul_fp16"}, {"pp_matmul gemm"}),
        ({}, set()),
    ],
)
def test_they_join_when_asked_or_when_no_other_family_can(config, expected):
    selection = select(load_settings(config), CHIP)
    chosen = [each for each in selection.variants if selection.families[each.family].struct]
    assert {f"{each.family} {each.kind.op}" for each in chosen} == expected


@pytest.mark.parametrize(
    ("config", "hint"),
    [
        ({"families": "pp_matmul", "dtype": "int8"}, "These ops have it: dequant, dequant_asymm"),
        ({"op": "accumulate", "out_dtype": "fp16"}, "Their out_dtype is one of: fp32"),
    ],
)
def test_a_type_that_the_op_lacks_is_refused_with_a_way_out(config, hint):
    with pytest.raises(UserError, match=hint):
        select(load_settings(config), CHIP)


@pytest.mark.long
def test_each_family_exports_its_best_verified_tiling(sweep, monkeypatch):
    monkeypatch.setattr("tilesweep.sweep.sweep.is_large", lambda _: True)
    folder = sweep(**BOTH, budget=8, min_gain=0)
    rows, (winner,) = measurements(folder), best(folder).to_dict("records")
    assert set(rows["status"]) == {"ok"}
    assert work_done(folder)[0] == 2
    assert winner["speedup"] >= 1

    info = matmul_info(problem(96, 80, 160))
    chosen = pp_matmul.heuristic(info, CHIP.cube_cores, CHIP.l2_bytes, CHIP.l0c_bytes)
    of_heuristic = rows[rows["arguments"] == " ".join(map(str, pp_matmul.fill(info, chosen)))]
    assert (
        tilings(folder, "pp_matmul")["tilings"][0]["baseline_us"] == of_heuristic["time_us"].min()
    )
    for family, own in rows.groupby("family"):
        fastest = own.sort_values(["time_us", "kernel"]).iloc[0]
        (exported,) = tilings(folder, family)["tilings"]
        assert (exported["kernel"], fastest["verified"]) == (fastest["kernel"], 1)
        words = list(map(int, fastest["arguments"].split()))
        assert exported["packed_hex"] == struct.pack(f"<{len(words)}i", *words).hex()
    assert "tilings/matmul_api.h and tilings/pp_matmul.h" in summary(folder)
    assert f"A {winner['family']} tiling " in (folder / "report.html").read_text()


def test_a_tiling_that_its_heuristic_beats_is_left_out_also_beside_another_family(sweep):
    slow = {axis: values[:1] for axis, values in PP_SPACE.items()}
    space = SMALL_SWEEP["space"] | slow
    folder = sweep(families="pp_matmul,ascendc_matmul", space=space)
    exported = tilings(folder, "pp_matmul")
    assert exported["tilings"] == []
    assert exported["left_out"][0]["reason"] == "the heuristic's tiling is faster"
    assert "tilings for your own operator" not in summary(folder)


@pytest.mark.long
def test_the_exported_library_runs_tuned_shapes_of_every_arity(sweep):
    folder = sweep(**BOTH, op="bias,dequant_asymm", shapes="96x80x160", budget=4)
    build(folder / "export")
    caller = Caller(folder / "export")
    assert caller.run(problem(96, 80, 160, op="bias")).tuned == 0
    assert (
        caller.run(problem(96, 80, 160, op="dequant_asymm", dtype="int8", layout="rc")).tuned == 1
    )
    (answer,) = caller.ask([problem(97, 80, 160, op="bias")], nearest=True)
    assert answer.status == DECLINED
    # Each plan uploads its tiling while the graph is being captured.
    replayer = Replayer(folder / "export")
    replayer.replay(problem(96, 80, 160, op="bias"))
    replayer.replay(problem(96, 80, 160, op="dequant_asymm", dtype="int8", layout="rc"))


@pytest.mark.long
def test_a_thousand_tilings_compile_once_for_each_dtype_and_layout(sweep):
    keys = {"shapes": "40x40x40", "dtype": "fp16,bf16", "layout": "rr,rc"}
    folder = sweep(families="pp_matmul", space=PP_SPACE, **keys)
    assert len(pd.read_parquet(folder / "candidates.parquet")) == 4000
    assert set(measurements(folder)["status"]) == {"ok"}
    assert work_done(folder) == (4, 0, 4000, 0)
    assert len(list((folder / "sources").iterdir())) == 4
