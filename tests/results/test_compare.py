"""`tilesweep compare`, on copies of results that the first release wrote."""

import json
import shutil

import pandas as pd
import pytest

from support import ROOT, best, manifest, measurements
from tilesweep.results.winners import pick_winners
from user import command

OLD = ROOT / "tests/released/format-1"
WINNER = best(OLD)["kernel"].item()
RUNNER_UP = measurements(OLD).sort_values("time_us")["kernel"].iloc[1]


@pytest.fixture
def variant(tmp_path):
    """Copy OLD, with every other kernel 20% slower than its winner, and then some changes."""

    def write(name="new", winner=1.0, runner_up=1.2, status="ok", **columns):
        folder, rows = shutil.copytree(OLD, tmp_path / name), measurements(OLD)
        factors = rows["kernel"].map({WINNER: winner, RUNNER_UP: runner_up}).fillna(1.2)
        rows = rows.assign(time_us=factors * best(OLD)["time_us"].item(), **columns)
        if status != "ok":
            rows.loc[rows["kernel"] == WINNER, ["status", "time_us"]] = status, None
        rows = rows[rows["status"] != "absent"]
        rows.to_parquet(folder / "measurements.parquet")
        pick_winners(rows.assign(problem=0), pd.Series()).to_parquet(folder / "best.parquet")
        return folder

    return write


@pytest.mark.parametrize(
    ("changes", "status", "words"),
    [
        ({}, 0, "1 unchanged"),
        ({"winner": 1.015}, 0, "1 unchanged"),
        ({"winner": 1.1}, 1, "REGRESSION 96x80x160 fp16 rr: the same kernel is slower"),
        ({"winner": 1.1, "spread": 0.3}, 0, "1 unchanged"),
        ({"winner": 0.9}, 0, "the same kernel is faster"),
        ({"runner_up": 0.9}, 0, "rr: another kernel wins"),
        ({"winner": 1.1, "runner_up": 1.0}, 1, "the same kernel is slower"),
        ({"status": "wrong_result"}, 1, "the same kernel fails"),
        ({"status": "absent"}, 1, "the old winner was not tried"),
        ({"status": "absent", "runner_up": 0.9}, 0, "rr: another kernel wins"),
        ({"source": "measured"}, 2, "source=emulated, and the new source=measured"),
        ({"l2_cache": "warm"}, 2, "never compared"),
        ({"m": 7}, 2, "No problem has a time in both"),
    ],
    ids=str,
)
def test_verdicts(variant, changes, status, words):
    code, output = command("compare", OLD, variant(**changes))
    assert (code, words in output) == (status, True), output


def test_a_problem_that_is_no_longer_timed_is_not_passed_as_fine(variant):
    old, new = variant("old"), variant()
    for folder, status in ((old, "ok"), (new, "not_run")):
        second = best(folder).assign(m=7, status=status)
        pd.concat([best(folder), second]).to_parquet(folder / "best.parquet")
    code, output = command("compare", old, new)
    assert (code, "1 no longer timed; 1 unchanged" in output) == (2, True)


def test_it_names_both_kernels_and_the_tolerance_is_a_setting(variant):
    new = variant(winner=1.1, runner_up=1.05)
    output = command("compare", OLD, new)[1]
    for words in (f"old winner  {WINNER}", "(+10.0%)", f"new winner  {RUNNER_UP}", "(+5.0%)"):
        assert words in output
    assert "not measurements" in output
    assert command("compare", OLD, new, "--tolerance", "15")[0] == 0


def test_it_says_what_changed_in_the_environment(variant):
    new, changed = variant(), manifest(OLD)
    assert "are the same" in command("compare", OLD, new)[1]
    changed["environment"]["toolchains"]["ascendc_matmul"]["flags"].append("-O3")
    changed["versions"]["numpy"] = "9"
    changed["not_built"] = {"00_basic_matmul": "set catlass="}
    changed["config"] |= {"seed": 4, "name": "tonight"}
    (new / "manifest.json").write_text(json.dumps(changed))
    listed = command("compare", OLD, new)[1].partition("What changed:\n")[2].partition("\n\n")[0]
    assert listed.splitlines() == [
        "  kernels.flags: (none) -> -O3",
        f"  versions.numpy: {manifest(OLD)['versions']['numpy']} -> 9",
        "  not built: (none) -> 00_basic_matmul",
        "  config.seed: 0 -> 4",
    ]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("manifest.json", None, "not a sweep's folder"),
        ("manifest.json", b"{", "is damaged"),
        ("manifest.json", b"[]", "not the manifest of a sweep"),
        ("manifest.json", b'{"format_version": 2}', "from a later tilesweep"),
        ("best.parquet", b"PAR1", "Can't read"),
        ("measurements.parquet", None, "has no measurements.parquet"),
    ],
)
def test_a_bad_folder_is_not_taken_for_a_regression(variant, name, content, words):
    path = variant() / name
    path.write_bytes(content) if content else path.unlink()
    code, output = command("compare", OLD, path.parent)
    assert (code, words in output) == (2, True), output
