"""What an export holds, and `tilesweep export`."""

import html
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from results.export.exports import edit, export, table
from support import COMPILER, ROOT, best, measurements
from tilesweep.families.registry import all_families
from tilesweep.results.export import describe_export, rows_to_cover
from tilesweep.results.export.nearest import Limit, limit_of


def contents(out):
    return {path.relative_to(out): path.read_bytes() for path in out.rglob("*") if path.is_file()}


def test_it_is_the_same_wherever_the_sweep_is(swept, copied, tmp_path):
    files = contents(export(swept, tmp_path / "one"))
    assert files == contents(export(copied, tmp_path / "two"))
    for place in (ROOT, swept.parent, tmp_path):
        assert not [name for name, content in files.items() if bytes(place) in content]
    for kernel in table(tmp_path / "one")["kernels"]:
        own = swept / "sources" / f"{kernel['name']}.cpp"
        assert files[Path(kernel["file"])] == own.read_bytes()


def test_only_emulated_times_are_marked_so(copied, tmp_path):
    emulated = export(copied, tmp_path / "emulated")
    for name in ("best", "measurements"):
        edit(copied, name, {row: {"source": "measured"} for row in range(99)})
    measured = export(copied, tmp_path / "measured")
    for name in ("tilesweep_dispatch.h", "tilesweep_gemm.h", "dispatch.json", "README.md"):
        assert "EMULATED:" in (emulated / name).read_text()[:400]
        assert "EMULATED:" not in (measured / name).read_text()
    assert {row["source"] for row in table(emulated)["problems"]} == {"emulated"}
    assert "(emulated times); 2 declined" in describe_export(emulated)


def test_labels_stay_text(swept, tmp_path, labels):
    out = export(swept, tmp_path / "out")
    assert [row["label"] for row in table(out)["problems"]][: len(labels)] == labels
    lines = (out / "README.md").read_text().splitlines()
    cells = [line.split("|")[2].strip() for line in lines if " fp16 r" in line][: len(labels)]
    assert [html.unescape(cell) for cell in cells] == [" ".join(x.split()) for x in labels]
    assert not set("".join(cells)) & set("<>[]`*\\$")
    assert cells[2] == labels[2]


def test_a_wider_tolerance_takes_fewer_kernels(tilesweep, swept, tmp_path):
    for name, options in {
        "tight": ["--tolerance=0"],
        "loose": ["--tolerance=90"],
        "each": ["--tolerance=90", "--shape-tolerance=0"],
    }.items():
        assert tilesweep("export", str(swept), f"--out={name}", *options)[0] == 0
    tight, loose, each = (table(tmp_path / name) for name in ("tight", "loose", "each"))
    assert len(loose["kernels"]) == 2 < len(tight["kernels"]) == len(each["kernels"])
    assert tight["cover"]["worst_loss"] == each["cover"]["worst_loss"] == 0
    served = pd.DataFrame(loose["problems"]).dropna(subset="kernel")
    loss = served["time_us"].sum() / served["best_us"].sum() - 1
    assert 0 < loose["cover"]["loss"] == pytest.approx(loss, abs=1e-5)


def test_rows_checked_by_sample_are_not_exported(tilesweep, copied, tmp_path):
    edit(copied, "measurements", {row: {"verified": 0.1} for row in range(99)})
    edit(copied, "best", {0: {"verified": 0.1}})
    tilesweep("export", str(copied), "--out=out", "--tolerance=90")
    first, *others = table(tmp_path / "out")["problems"]
    assert "not checked in full" in first["declined"]
    for row, winner in zip(others, best(copied)["kernel"][1:], strict=True):
        assert row["kernel"] in (None, winner)


def test_the_second_looks_winner_counts_as_the_best(tilesweep, copied, tmp_path):
    rows = measurements(copied).query("m == 96 and layout == 'rr'")
    slowest = rows.loc[rows["time_us"].idxmax()].to_dict()
    assert slowest["kernel"] != best(copied)["kernel"][0]
    edit(copied, "best", {0: slowest | {"final_check": True}})
    tilesweep("export", str(copied), "--out=out", "--tolerance=0")
    assert table(tmp_path / "out")["problems"][0]["kernel"] == slowest["kernel"]


def test_the_vendors_problems_are_left_out_of_the_cover():
    rows = pd.DataFrame({"problem": [0, 1, 2], "kernel": "a", "status": "ok", "time_us": 1.0})
    winners = rows.assign(vendor_us=[None, 2.0, 1.0], beats_vendor=[None, True, False])
    assert list(rows_to_cover(winners, rows)["problem"]) == [0, 1]
    assert list(rows_to_cover(rows, rows)["problem"]) == [0, 1, 2]


def test_a_sweep_in_which_nothing_ran_declines_everything(sweep, tmp_path):
    out = export(sweep(device="none", families="00_basic_matmul"), tmp_path / "export")
    assert describe_export(out) == "no kernels; 1 problem declined"
    (row,) = table(out)["problems"]
    assert (row["source"], row["declined"]) == ("predicted", "no kernel ran (not_built)")
    flags = ["-std=c++17", "-fsyntax-only", f"-I{ROOT}/workflow/tilesweep/native/emulator/include"]
    assert not subprocess.call([*COMPILER.command, *flags, out / "src/gemm.cpp"])


def test_a_sweep_in_which_all_failed_declines_everything(copied, tmp_path):
    failed = {"status": "timeout"} | dict.fromkeys(("kernel", "family", "time_us", "verified"))
    for name in ("best", "measurements"):
        edit(copied, name, dict.fromkeys(range(99), failed))
    assert describe_export(export(copied, tmp_path / "out")) == "no kernels; 10 problems declined"


def test_problems_that_look_alike_keep_their_own_winners(copied, tmp_path):
    edit(copied, "best", {2: {"m": 96, "n": 80, "k": 160}})
    rows, winners = table(export(copied, tmp_path / "out"))["problems"], best(copied)["kernel"]
    assert [rows[0]["kernel"], rows[2]["kernel"]] == [winners[0], winners[2]]


def test_an_imported_sweep_was_never_checked(tilesweep, tmp_path):
    name = (
        "catlass_gemm_00_basic_matmul" + "_fp16xRowMajor" * 3 + "_64x128x256_64x128x32_swizzle3x0"
    )
    header = "case_id,task_duration(us),device_id,operation,description,m,n,k,A,B,C"
    Path("old.csv").write_text(f"{header}\n1,20.0,0,Gemm,{name},256,512,1024,a,b,c\n")
    assert tilesweep("import", "old.csv")[0] == 0
    assert tilesweep("export", "results/imported", "--out=out")[0] == 0
    assert "not checked" in table(tmp_path / "out")["problems"][0]["declined"]
    status, said = tilesweep("best", "name=imported", "250x512x1024", "--nearest")
    assert (status, name in said) == (0, True)


def test_an_old_sweep_without_sources_has_them_emitted_again(tilesweep, tmp_path):
    old = str(ROOT / "tests/released/format-1")
    status, said = tilesweep("export", old, "--out=.", "--shape-tolerance=none")
    assert (status, "1 kernel for 1 problem" in said) == (0, True)
    (kernel,) = table(tmp_path)["kernels"]
    assert kernel["emitted_again"]
    assert "emitted again" in (tmp_path / "README.md").read_text()
    assert f"{kernel['name']}_launch" in (tmp_path / kernel["file"]).read_text()
    # Its winner is slower than the default tile, of which it has only the time.
    assert "no kernels; 1 problem declined" in tilesweep("export", old, "--out=default")[1]


def test_bad_input_writes_nothing(tilesweep, copied, tmp_path):
    def refusal(*arguments):
        status, said = tilesweep("export", *arguments)
        assert status == 1
        assert [path.name for path in tmp_path.iterdir()] == ["results"]
        return said

    assert "already exists" in refusal("results/a2", "--out=results")
    assert "not a sweep's folder" in refusal("results", "--out=out")
    assert "below 100" in refusal("results/a2", "--out=out", "--tolerance=nan")
    for source in (copied / "sources").iterdir():
        source.write_text("// edited")
    assert "has changed since it was verified" in refusal("results/a2", "--out=out")


def test_the_header_knows_every_bundled_familys_limits():
    tuned_only = [name for name in all_families() if limit_of(name) is Limit.TUNED_ONLY]
    assert tuned_only == [name for name, family in all_families().items() if family.struct]
    assert limit_of("someones_own") is Limit.TUNED_ONLY
