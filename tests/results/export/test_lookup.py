"""`tilesweep best` and the Python API."""

import json
import subprocess
import sys

import pytest

import tilesweep as api
from results.export.exports import edit
from support import ROOT, best


def test_importing_the_package_is_cheap():
    code = "import sys, tilesweep; print(*{'numpy', 'pandas', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_tables_are_read_when_used(copied):
    (copied / "candidates.parquet").write_text("damaged")
    results = api.load(str(copied))
    assert (len(results.best), len(results.measurements)) == (10, 40)
    assert results.manifest["config"]["soc"] == "Ascend910B3"
    with pytest.raises(api.UserError, match="Can't read"):
        _ = results.candidates


def test_a_look_up_in_an_old_sweep():
    results = api.load(ROOT / "tests/released/format-1")
    assert len(results.candidates) == 6
    match = results.lookup((96, 80, 160))
    assert (match.time_us, match.source, match.exact) == (10.954, "emulated", True)
    assert (match.tile["l1_m"], match.row["label"], match.vendor_won) == (16, None, False)
    with pytest.raises(LookupError, match="not tuned"):
        results.lookup("97x80x160")
    assert results.lookup("97x80x160", nearest=True).kernel == match.kernel


@pytest.mark.parametrize(
    "arguments",
    [
        ["results/a2", "96x80x160", "layout=rc"],
        ["layout=rc", "1x96X80x160"],
        ["name=a2", "shapes=96x80x160", "layout=rc", "dtype=fp16", "op=gemm"],
        ["100x80x160", "layout=rc", "--nearest"],
    ],
)
def test_best_shows_the_winner_and_where_its_time_is_from(tilesweep, copied, arguments):
    status, said = tilesweep("best", *arguments)
    winner = best(copied).iloc[1]
    assert status == 0
    assert winner["kernel"] in said
    assert f"{winner['time_us']:.2f} us (emulated, not a measurement)" in said
    assert ("was not tuned" in said) == ("--nearest" in arguments)


def test_with_no_shape_it_lists_every_winner(tilesweep, copied, labels):
    status, said = tilesweep("best")
    assert (status, said.count("  kernel  "), said.count("keep aclnn")) == (0, 9, 1)
    assert "no kernel worked: hazard" in said
    rows = json.loads(tilesweep("best", "layout=rr", "--json")[1])
    assert [row["vendor_won"] for row in rows] == [False, False, False, True, False]
    assert (rows[0]["label"], rows[0]["source"], rows[4]["time_us"]) == (
        labels[0],
        "emulated",
        None,
    )


def test_a_predicted_pick_has_no_time(tilesweep, copied):
    edit(copied, "best", {0: {"source": "predicted", "status": "not_run", "time_us": None}})
    assert api.load(copied).lookup("96x80x160", layout="rr").time_us is None
    assert "(predicted: it never ran)" in tilesweep("best", "96x80x160", "layout=rr")[1]


def test_best_marks_a_winner_that_was_checked_by_a_sample(tilesweep, copied):
    edit(copied, "best", {1: {"verified": 0.1}})
    assert "only a sample" in tilesweep("best", "96x80x160", "layout=rc")[1]
    assert "only a sample" not in tilesweep("best", "96x80x160", "layout=rr")[1]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["96x80x160"], "Add one of: layout=rr; layout=rc."),
        (["97x80x160", "--nearest"], "Add one of: layout=rr; layout=rc."),
        (["97x80x160", "layout=rc"], "The nearest that were: 96x80x160 fp16 rc;"),
        (["96x80x160", "dtype=bf16"], "has no dtype=bf16. It has: op=gemm dtype=fp16"),
        (["96x80x160", "groups=2"], "Leave out groups"),
        (["7x9x300", "layout=rr"], "No kernel worked for 7x9x300"),
        (["65536x64x32768", "layout=rc", "--nearest"], "is known to run"),
        (["96x80"], "write MxNxK"),
        (["96x80x160", "dtype=fp17"], "Bad dtype"),
        (["96x80x160", "layout=rr,rc"], "takes one value"),
        (["96x80x160", "dtpye=fp16"], "Did you mean 'dtype'?"),
        (["results/a2", "96,80,160"], "shapes as MxNxK"),
        (["results/a2", "name=a2"], "leave them out"),
        (["arch=950", "96x80x160"], "results/950 is not a folder. Name one of: results/a2."),
    ],
)
def test_misses_and_bad_input_say_what_to_do(tilesweep, copied, arguments, words):
    status, said = tilesweep("best", *arguments)
    assert status == 1
    assert words in said
