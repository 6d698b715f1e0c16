import json
import subprocess
import sys

import pyarrow as pa
import pytest

from support import ROOT
from tilesweep.core.config.config_file import parse_yaml
from tilesweep.core.errors import UserError
from tilesweep.store import tables
from tilesweep.store.columns import PROBLEM_COLUMNS
from tilesweep.store.results import read_table
from tilesweep.workloads.read import as_rows
from user import command

TABLE = """op,dtype,out_dtype,layout,batch,m,n,k,groups,count,label,profile_us
gemm,bf16,fp32,rc,2,16,32,64,0,3,"=a, [b]",0.1
gemm,bf16,fp32,rc,2,16,32,64,0,4,null,1234.567
grouped_m,fp16,,,1,100,32,64,5,1,,1e-05
grouped_m,fp16,,,1,100,32,64,1,1,total,
grouped_k,fp16,,,1,16,32,2,0 2 0,1,007,
quant,int8,bf16,rz,1,16,32,64,0,1, x ,
"""


@pytest.mark.parametrize("parse", [json.loads, lambda text: parse_yaml(text, "workload")])
def test_rows_read_back_whatever_the_settings(read, parse):
    first = read(TABLE)
    keys = {"tokens": 7, "tp": 2, "ep": 2, "dtype": "fp32", "out_dtype": "fp32", "layout": "cc"}
    again = read(parse(json.dumps(as_rows(first))), **keys, op="gelu", groups="1,2", seed=9)
    assert list(again.usages.items()) == list(first.usages.items())
    assert not again.notes
    assert not again.skipped


def test_out_reads_back(read, tmp_path):
    first, out = read(TABLE), tmp_path / "out.csv"
    status, _ = command("workload", tmp_path / "input", "--out", out)
    assert status == 0
    assert out.read_text().startswith("op,dtype,layout,batch,m,n,k,count,out_dtype,groups\n")
    assert [(each, usage.count) for each, usage in read(out).usages.items()] == [
        (each, usage.count) for each, usage in first.usages.items()
    ]


def test_a_sweeps_workload_csv_reads_back(read, tmp_path):
    rows = read_table(ROOT / "tests/released/format-1", "best.parquet")[[*PROBLEM_COLUMNS, "count"]]
    tables.write_csv(path := tmp_path / "workload.csv", pa.Table.from_pandas(rows))
    workload = read(path)
    assert [row | {"groups": 0} for row in as_rows(workload)] == [
        row | {"group_sizes": [], "label": "", "profile_us": None}
        for row in rows.to_dict("records")
    ]
    assert not workload.notes


def test_out_never_replaces_the_input(tmp_path):
    (path := tmp_path / "shapes.csv").write_text(TABLE)
    (link := tmp_path / "link.csv").symlink_to(path)
    for source, out in ((path, path), (link, path), (path, link)):
        with pytest.raises(UserError, match="the workload itself"):
            command("workload", source, "--out", out)
    assert path.read_text() == TABLE


def test_the_command_prints_a_csv_without_loading_large_libraries(tmp_path):
    (path := tmp_path / "shapes.csv").write_text("m,n,k,dtype\n1,2,3,bf16\n1,2,3,e5m2\n")
    script = (
        "import sys; from tilesweep.cli.main import app; app(standalone_mode=False); "
        "assert not {'pandas', 'pyarrow', 'openpyxl'} & sys.modules.keys()"
    )
    arguments = [sys.executable, "-c", script, "workload", path, "layout=rc"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert done.stdout == "op,dtype,layout,batch,m,n,k,count\ngemm,bf16,rc,1,1,2,3,1\n"
    assert "Skipped 1 row: tilesweep has no fp8 but e4m3." in done.stderr
