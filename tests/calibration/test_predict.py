"""`tilesweep predict`."""

from pathlib import Path

import pandas as pd
import pytest

from support import CHIP, ROOT, kernel, measurements, problem, shared_file
from tilesweep.backends.ascend.model.predict import predict_us
from tilesweep.calibration import timings
from tilesweep.calibration.cases import Context, case_of
from tilesweep.calibration.nearest import nearest_chip
from tilesweep.families.registry import all_families
from tilesweep.families.tiling import tile
from tilesweep.hardware.chip import architectures, chip_names, find_chip

CONTEXT = Context(all_families(), CHIP, knows_chip=False)
SHAPE = {"m": "256", "n": "512", "k": "1024"}


@pytest.fixture
def predict(tilesweep):
    def run(content, *keys):
        Path("in.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return tilesweep("predict", "in.csv", "--out", "out.csv", *keys)

    return run


def test_a_row_gets_the_models_time_and_keeps_its_cells(predict):
    header = "soc,family,dtype,layout_a,layout_b,m,n,k,l1_m,l1_n,l1_k,l0_k,swizzle_direction,note"
    row = '910B4,00_basic_matmul,bf16,row,column,256,512,1024,64,128,256,128,0," 007, ""=1+1"""'
    status, said = predict(f"{header}\n{row}\n")
    tiles, its_problem = [tile(64, 128, 256, 128)], problem(256, 512, 1024, 1, "bf16", "rc")
    arguments = its_problem, find_chip("a2", "910B4"), all_families()["00_basic_matmul"]
    expected = predict_us(pd.DataFrame(tiles), *arguments).item()
    assert Path("out.csv").read_text() == f"{header},predicted_us\n{row},{expected:.3f}\n"
    assert (status, said.count("\n")) == (0, 1)


def test_only_the_shape_is_needed_and_each_assumption_is_said(predict):
    status, said = predict("m,n,k\n256,512,1024\n64,64,64\n")
    assert status == 0
    for words in ("taken as Ascend910B3 (2 rows)", "as 00_basic_matmul", "as fp16", "default"):
        assert words in said
    assert pd.read_csv("out.csv")["predicted_us"].is_monotonic_decreasing


def test_a_sweeps_own_table_is_predicted_as_the_sweep_did(predict, sweep):
    table = measurements(sweep())
    assert predict(table.assign(predicted_us=0).to_csv(index=False))[0] == 0
    again = pd.read_csv("out.csv")
    assert list(again) == list(table)
    assert list(again["predicted_us"]) == list(table["predicted_us"])


def test_a_sweep_predicts_for_its_l2_cache(sweep):
    def fastest(l2_cache):
        folder = sweep(name=l2_cache, device="none", l2_cache=l2_cache, shapes="16x4096x4096")
        return measurements(folder)["predicted_us"].min()

    assert fastest("warm") < fastest("cold")


def test_a_row_beyond_the_model_is_left_empty(predict):
    status, said = predict("soc,m,n,k\n310P3,64,64,64\n910B1,64,64,64\n")
    assert "Not predicted, since the chip '310P3' is not an A2, A3 or 950 (1 row)" in said
    assert (status, list(pd.read_csv("out.csv")["predicted_us"].isna())) == (0, [True, False])


def test_remarks_and_totals_are_kept_and_not_predicted(predict):
    assert predict("group,m,n,k\n# warm\na,64,64,64\n\nTotal,64,64,64\n")[0] == 0
    _, remark, row, *rest = Path("out.csv").read_text().splitlines()
    assert (remark, rest) == ("# warm", ["", "Total,64,64,64,"])
    assert float(row.removeprefix("a,64,64,64,")) > 0


def test_a_spreadsheets_file_goes_back_as_it_came(predict):
    head = "Times\r\nM;N;K;Duration us;Note\r\n"
    assert predict(f"{head}64;64;64;1,5;caf\xe9\r\n".encode("latin-1"))[0] == 0
    *kept, time_us = Path("out.csv").read_bytes().splitlines()[2].split(b";")
    assert kept == [b"64", b"64", b"64", b"1,5", b"caf\xe9"]
    assert 1 < float(time_us.replace(b",", b".")) < 100


def test_a_calibration_and_a_chip_can_be_given(predict):
    def predicted(*keys):
        assert predict("m,n,k\n64,64,64\n", *keys)[0] == 0
        return pd.read_csv("out.csv")["predicted_us"].item()

    launches = (f"calibration={{a2: {{launch_cycles: {cycles}}}}}" for cycles in (1500, 4500))
    low, high = (predicted("soc=910B4", each) for each in launches)
    assert high - low == pytest.approx(2, abs=0.002)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("a,b\n1,2\n", "no header that names the columns m, n and k"),
        ("m,n,k\n", "no row that the model can predict"),
        ("m,n,k\n1,2,3\n1,0,3\n", "line 3: n is '0'"),
        ("m,n,k\n1.000,2,3\n", "line 2: m is '1.000'"),
        ("m,n,k\n1,2\n", "line 2: k is ''"),
        ("m,n,k\n1,024,2,3\n", "the header has 3 fields, and this row 4"),
        ('m,n,k,note\n1,2,3,"a\n4,5,6,b\n', "line 2"),
        ("m,n,k,M\n1,2,3,4\n", "column 'm' twice"),
        ("m,n,k,l2_cache\n1,2,3,hot\n", "must be cold or warm"),
        ("m,n,k,l1_m\n1,2,3,0\n", "l1_m is '0'"),
        ("m,n,k,swizzle_direction\n1,2,3,2\n", "must be 0 or 1"),
    ],
)
def test_a_bad_table_is_refused_and_nothing_is_written(predict, content, words):
    Path("out.csv").write_text("kept")
    status, said = predict(content)
    assert (status, Path("out.csv").read_text()) == (1, "kept")
    assert words in said


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Ascend910_9589", "Ascend950PR_9589"),
        ("Ascend910_957b", "Ascend950PR_957b"),
        ("950", "Ascend950PR_9589"),
        ("950DT", "Ascend950DT_9581"),
        ("Ascend 910 B4", "Ascend910B4"),
        ("Ascend910B4_1", "Ascend910B4-1"),
        ("Ascend910-9362", "Ascend910_9362"),
        ("9391", "Ascend910_9391"),
        ("910B (variant not stated)", "Ascend910B3"),
        ("Atlas 800T A2, 24 cores", "Ascend910B1"),
        ("A3 (24 cores)", "Ascend910_9382"),
    ],
)
def test_a_series_stands_for_its_usual_chip(text, name):
    assert nearest_chip(text)[0].name == name


@pytest.mark.parametrize("text", ["NVIDIA A2", "gfx950", "910A", "310P3", "H100"])
def test_another_chip_is_not_taken_for_ours(text):
    with pytest.raises(LookupError, match="not an A2, A3 or 950"):
        nearest_chip(text)


def test_mstuners_row_of_a_family_that_we_lack_keeps_its_types_and_tile():
    name = "catlass_gemm_99_new_int8xRowMajor_int8xColumnMajor_int32xRowMajor"
    row = {"description": f"{name}_64x96x128_64x96x32_swizzle2x1", "a": "int8:row"}
    case = case_of(SHAPE | row | {"b": "int8:column", "c": "int32:row"}, CONTEXT)
    assert case.problem == problem(256, 512, 1024, dtype="int8", layout="rc")
    assert case.tile == tile(64, 96, 128, 32, 1) | {"swizzle_offset": 2, "unit_flag": 1}


def test_it_says_where_a_calibration_or_the_model_does_not_apply(predict):
    keys = f"family_dir={ROOT}/config/examples/families", "calibration={a3: {issue_cycles: 9}}"
    status, said = predict("family,m,n,k\none_stage,64,64,64\n", *keys)
    assert (status, "one_stage has other axes than the model reads" in said) == (0, True)
    assert "The calibration has no arch=a2" in said


def test_each_chip_is_found_by_its_name():
    for name in (name for arch in architectures() for name in chip_names(arch)):
        assert (nearest_chip(name)[0].name, nearest_chip(name)[1]) == (name, True)


@pytest.mark.parametrize(
    ("given", "cells", "taken"),
    [
        ("quant split-k", {}, "52_quant_multi_core_splitk_matmul_tla"),
        ("gelu split-k", {}, "27_matmul_gelu with split-K"),
        ("QuantMatmul, full load", {}, "44_quant_matmul_full_loadA_tla"),
        ("SingleCoreSplitK", {}, "34_single_core_splitk_matmul"),
        ("WeightQuantBatchMatmulV2", {}, "30_w8a16_matmul"),
        ("GroupedMatmulSwigluQuant", {}, "ascendc_grouped_swiglu"),
        ("GroupedMatmul slice k", {}, "08_grouped_matmul"),
        ("06_optimized_matmul", {"k": "1000"}, "06_optimized_matmul_padding_a_only"),
        ("someone's gemm", {"soc": "950"}, "43_ascend950_basic_matmul"),
        ("someone's gemm", {"batch": "4"}, "01_batched_matmul"),
        ("MatMulV3", {"m": "16", "k": "32768"}, "37_streamk_matmul with the Matmul API's loads"),
        ("MatMulV3", {"k": "128"}, "00_basic_matmul with the Matmul API's loads"),
        ("MatMulV3", {"soc": "950", "k": "127"}, "43_ascend950_basic_matmul"),
    ],
)
def test_an_unknown_family_is_taken_as_the_nearest(given, cells, taken):
    case = case_of(SHAPE | {"family": given} | cells, CONTEXT)
    assert case.family.name == taken
    assert f"There is no family {given!r}, so it is taken as {taken}" in case.assumptions


@pytest.mark.parametrize(
    ("cells", "converted"),
    [
        ({}, ""),
        ({"k": "1152", "n": "640"}, ""),
        ({"k": "1000"}, "a"),
        ({"k": "1000", "layout": "rc"}, "ab"),
        ({"k": "1000", "layout": "cr"}, ""),
        ({"n": "17"}, "b"),
        ({"n": "17", "layout": "rz"}, ""),
        ({"n": "48"}, ""),
        ({"k": "65536"}, "a"),
        ({"k": "1001", "dtype": "fp32"}, ""),
        ({"m": "8193", "k": "47", "dtype": "fp32"}, "a"),
        ({"m": "8193", "k": "49", "dtype": "fp32"}, ""),
        ({"m": "4096", "n": "16384", "k": "8192", "soc": "910B3"}, ""),
        ({"m": "4096", "n": "16384", "k": "8192", "soc": "910B2"}, "b"),
        ({"m": "4096", "n": "7168", "k": "16384", "layout": "rc", "soc": "910B2"}, "b"),
    ],
)
def test_matmul_v3_converts_the_operands_that_its_source_does(cells, converted):
    row = SHAPE | {"family": "MatMulV3", "l1_m": "128", "l1_n": "256", "l1_k": "256"} | cells
    family = case_of(row, CONTEXT).family
    assert ("".join(family.pads), family.mixed) == (converted, bool(converted))
    assert family.name.startswith("00_basic_matmul")


def test_l2_is_as_a_column_says_or_else_the_key_or_else_a_note(predict):
    def predicted(*keys):
        cells = "warm,", "cold,L2 is warm", ",so L2 is warm", ",", ",warm-up, not warm L2"
        rows = "".join(f"16,4096,4096,{x.replace(', ', ' ')}\n" for x in cells)
        assert predict(f"m,n,k,l2_cache,note\n{rows}", *keys)[0] == 0
        return list(pd.read_csv("out.csv")["predicted_us"])

    warm, cold, *others = predicted()
    assert (warm < 0.8 * cold, others) == (True, [warm, cold, cold])
    assert predicted("l2_cache=warm") == [warm, cold, warm, warm, warm]
    assert predicted("l2_cache=cold") == [warm, cold, cold, cold, cold]


def test_a_row_keeps_its_options_scales_and_narrow_type():
    row = SHAPE | {"family": "12_quant_matmul", "scales": "fp32", "l1_stages": "3"}
    case = case_of(row | {"shuffle_k": "0"}, CONTEXT)
    assert (case.tile["l1_stages"], case.tile["shuffle_k"], case.tile["l0c_stages"]) == (3, 0, 1)
    assert case.problem.kind.scales == "fp32"
    row = SHAPE | {"family": "54_ascend950_fp4_mx_matmul", "dtype": "fp4", "bias": "True"}
    kind = case_of(row, CONTEXT).problem.kind
    assert (kind.dtype, kind.bias) == ("fp4", True)


def test_a_sweeps_count_of_groups_stands_for_all_of_its_draws():
    row = SHAPE | {"family": "ascendc_grouped"}
    assert len(case_of(row | {"groups": "8"}, CONTEXT).problem.routings) == 3
    assert len(case_of(row | {"group_count": "8"}, CONTEXT).problem.routings) == 1


def test_a_familys_other_op_has_its_own_usual_types_and_layout():
    found = case_of(SHAPE | {"family": "pp_matmul", "op": "dequant"}, CONTEXT).problem
    assert found == problem(256, 512, 1024, dtype="int8", layout="rc", op="dequant")
    with pytest.raises(LookupError, match="matmul_api has no op 'einsum'"):
        case_of(SHAPE | {"family": "matmul_api", "op": "einsum"}, CONTEXT)


@pytest.mark.parametrize("cells", [{"op": "sparse"}, {"op": "Complex"}, {"family": "cutlass_simt"}])
def test_a_gpus_work_is_not_taken_for_a_plain_product(cells):
    with pytest.raises(LookupError, match="is for GPUs only"):
        case_of(SHAPE | cells, CONTEXT)


def test_a_kernels_name_gives_its_family_types_and_tile():
    named = kernel(tile(64, 96, 128, 32), "09_splitk_matmul", "bf16", "cr")
    case = case_of(SHAPE | {"description": named.name}, CONTEXT)
    assert (case.family.name, case.problem.kind, case.tile) == (
        named.family,
        named.kind,
        named.axes,
    )


@pytest.mark.parametrize(("layout_a", "total"), [("row", 256), ("column", 1024)])
def test_groups_divide_the_shape_and_do_not_repeat_it(layout_a, total):
    row = SHAPE | {"family": "08_grouped_matmul", "batch": "8", "layout_a": layout_a}
    grouped = case_of(row, CONTEXT).problem
    assert (len(grouped.groups), sum(grouped.groups)) == (8, total)
    assert grouped.flops == 2 * 256 * 512 * 1024


def test_every_published_row_is_predicted(predict):
    assert predict(shared_file("data/timings/tile_timings.csv").read_bytes())[0] == 0
    rows = pd.read_csv("out.csv")
    assert rows["predicted_us"].notna().all()
    rows = rows.dropna(subset=["soc", "dtype", "l1_m"])
    assert (rows["predicted_us"] / rows["duration_us"] - 1).abs().median() < 0.15


def test_matmul_v3_on_a_910b3_is_predicted_within_15_percent(predict):
    assert predict(shared_file("data/timings/mmv3_910b3_timings.csv").read_bytes())[0] == 0
    rows = pd.read_csv("out.csv")
    assert (rows["predicted_us"] / rows["duration_us"] - 1).abs().median(skipna=False) < 0.15


def test_a_sweeps_rows_have_the_groups_that_it_timed(sweep):
    row = {"op": "grouped_m", "m": 32, "n": 16, "k": 16, "group_sizes": [3, 0, 8, 1]}
    keys = {"families": "ascendc_grouped", "shapes": None, "workload": [row], "device": "none"}
    _, record, context = next(timings._of_folder(sweep(**keys), CONTEXT))
    assert [each.groups for each in case_of(record, context).problem.routings] == [(3, 0, 8, 1)]
