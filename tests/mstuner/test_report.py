"""msTuner's CSV and console formats, from rows that no sweep produced."""

import csv
import socket
from dataclasses import asdict

import pandas as pd
import pytest

from support import kernel, measurements, shared_file
from tilesweep.cli.mstuner import show_results
from tilesweep.core.errors import UserError
from tilesweep.families.tiling import tile
from tilesweep.mstuner.flags import parse_flags

HEADER = "case_id,task_duration(us),device_id,operation,description,m,n,k,A,B,C"
BASIC = "catlass_gemm_00_basic_matmul_fp16xRowMajor_fp16xRowMajor_fp16xRowMajor"


def row(time_us, m=32, family="00_basic_matmul", dtype="fp16", layout="rr", **columns):
    one = kernel(tile(m, 128, 128, l0_k=32), family, dtype, layout)
    return {
        **{"kernel": one.name, "family": family, **asdict(one.kind), **one.axes},
        **{"batch": 1, "m": 256, "n": 512, "k": 1024, "groups": 0},
        **{"card": 0, "host": socket.gethostname()},
        **{"status": "ok", "detail": None, "source": "measured", "time_us": time_us, **columns},
    }


@pytest.fixture
def show(tmp_path, capsys):
    def run(*rows, **flags):
        show_results(pd.DataFrame(rows), parse_flags({"output": f"{tmp_path}/r.csv", **flags}))
        return capsys.readouterr().out, (tmp_path / "r.csv").read_text()

    return run


def test_a_measured_run_has_exactly_mstuners_format(show, tmp_path):
    console, table = show(row(7.0626, card=3), device="3")
    name = f"{BASIC}_32x128x128_32x128x32_swizzle3x0"
    assert table == f"{HEADER}\n1,7.063,3,Gemm,{name},256,512,1024,fp16:row,fp16:row,fp16:row\n"
    assert console == (
        f"{'=' * 32}\n\n"
        "             case_id : 1\n"
        "   task_duration(us) : 7.063\n"
        "           device_id : 3\n"
        "           operation : Gemm\n"
        f"         description : {name}\n"
        "       l0_tile_shape : 32x128x32\n"
        "       l1_tile_shape : 32x128x128\n"
        "             swizzle : swizzle3x0\n"
        "                   m : 256\n"
        "                   n : 512\n"
        "                   k : 1024\n"
        "                   A : fp16:row\n"
        "                   B : fp16:row\n"
        "                   C : fp16:row\n"
        f"\n{'=' * 32}\nTop 10:\n{table}"
        f"[INFO ] Save profile data to {tmp_path.resolve()}/r.csv success\n"
    )


def test_a_case_is_as_in_mstuners_own_log(show):
    theirs = shared_file("data/golden/mstuner_stdout_excerpt.txt").read_text().split("=" * 32)
    assert show(row(19.38))[0].split("=" * 32)[1] == theirs[1]


def test_order_extra_columns_and_the_type_of_c(show):
    console, table = show(
        row(1.0, family="27_matmul_gelu"),
        row(2.0, family="12_quant_matmul", dtype="int8", layout="cc"),
        row(3.0, family="08_grouped_matmul", layout="cr", groups=4),
        row(4.0, m=112),
        row(5.0, m=48),
    )
    assert table.startswith(f"{HEADER},element_size,group_count\n")
    assert [[*cells[:2], *cells[8:]] for cells in csv.reader(table.splitlines()[1:])] == [
        ["1", "5.000", "fp16:row", "fp16:row", "fp16:row", "", ""],
        ["2", "4.000", "fp16:row", "fp16:row", "fp16:row", "", ""],
        ["3", "3.000", "fp16:column", "fp16:row", "fp16:row", "", "4"],
        ["4", "2.000", "int8:column", "int8:column", "int32:row", "", ""],
        ["5", "1.000", "fp16:row", "fp16:row", "fp32:row", "4", ""],
    ]
    assert console.count("group_count : 4") == console.count("group_count :") == 1


def test_the_top_ten_are_sorted_as_numbers(show):
    console, _ = show(*(row(16.0 - i, m=16 * i) for i in range(1, 13)))
    top = csv.DictReader(console.partition("Top 10:\n")[2].splitlines()[:-1])
    assert [float(case["task_duration(us)"]) for case in top] == list(range(4, 14))


def test_a_failed_kernel_has_no_time_and_no_rank(show):
    wrong = {"status": "wrong_result", "detail": "C[0, 0] is off"}
    console, table = show(row(None, **wrong), row(None, m=48, **wrong), row(9.0, m=64))
    assert [cells[:2] for cells in csv.reader(table.splitlines()[1:])] == [["1", "9.000"]]
    (mention,) = [line for line in console.splitlines() if "_32x128x128_" in line]
    assert mention.startswith("[ERROR] 00_basic_matmul: 2 kernels failed with wrong_result")
    assert mention.endswith("C[0, 0] is off")


def test_no_working_kernel_is_an_error_and_leaves_no_old_rows(show, tmp_path):
    show(row(1.0))
    with pytest.raises(UserError, match="No kernel worked"):
        show(row(None, status="hazard"))
    assert (tmp_path / "r.csv").read_text() == f"{HEADER}\n"


def test_a_cached_time_keeps_the_card_that_took_it(show):
    console, table = show(
        row(1.0, card=1), row(2.0, 48), row(3.0, 64, card=1, host="other"), device="1"
    )
    assert [case["device_id"] for case in csv.DictReader(table.splitlines())] == ["1", "0", "1"]
    assert "[WARN ] 2 cached times are from another card" in console


def test_an_emulated_run_says_so_everywhere(show):
    console, table = show(row(2.0, source="emulated"), device="3")
    (case,) = csv.DictReader(table.splitlines())
    assert (case["device_id"], case["source"]) == ("-1", "emulated")
    assert "[WARN ] These times are emulated" in console
    assert table in console


@pytest.mark.parametrize("dropped", [[], ["source"]])
def test_an_emulated_csv_is_imported_as_emulated(show, tilesweep, tmp_path, dropped):
    show(row(2.0, source="emulated"))
    pd.read_csv("r.csv").drop(columns=dropped).to_csv("r.csv")
    status, text = tilesweep("import", "r.csv")
    assert (status, "not measurements" in text) == (0, True)
    rows = measurements(tmp_path / "results" / "imported")
    assert rows[["source", "device", "time_us"]].to_numpy().tolist() == [
        ["emulated", "emulator", 2]
    ]
