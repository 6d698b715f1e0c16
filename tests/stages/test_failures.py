"""Failing kernels in a whole sweep. A wrapped compiler spoils their sources."""

import pandas as pd
import pytest

from support import best, measurements, work_done, wrap_compiler
from tilesweep.core.errors import UserError
from tilesweep.stages import deliver

START = "AscendC::InitSocState();"
FAULTS = {
    "_16x32x": ("compile_failed", "not C++"),
    "_16x64x": ("wrong_result", "return;"),
    "_32x32x": ("hazard", "c[-1] = 0;"),
    "_32x64x": ("device_fault", "__builtin_trap();"),
    "_48x32x": ("timeout", "for (volatile bool spin = true; spin;) {}"),
}


def spoil(monkeypatch, code_by_tile):
    hook = (
        "for source in sources:\n"
        f"    for tile, code in {code_by_tile!r}.items():\n"
        "        if tile in source.name:\n"
        f"            source.write_text(source.read_text().replace({START!r}, code))\n"
    )
    wrap_compiler(monkeypatch, hook)


@pytest.mark.long
def test_each_fault_costs_one_row_and_only_passing_ones_are_retried(sweep, monkeypatch):
    healthy = measurements(sweep(name="healthy"))
    spoil(monkeypatch, {tile: code for tile, (_, code) in FAULTS.items()})
    folder = sweep(timeout_s=3)
    rows = measurements(folder)
    assert list(rows["status"]) == [*(status for status, _ in FAULTS.values()), "ok"]
    assert list(rows["time_us"].notna()) == [False] * 5 + [True]
    assert (rows["detail"][:5] != "").all()
    pd.testing.assert_series_equal(rows.iloc[5], healthy.assign(final_check=True).iloc[5])
    assert list(best(folder)["kernel"]) == [rows["kernel"][5]]

    assert work_done(sweep(timeout_s=3)) == (0, 6, 2, 3)


@pytest.mark.parametrize(
    ("code", "status"), [("return;", "wrong_result"), ("not C++", "compile_failed")]
)
@pytest.mark.long
def test_when_no_kernel_works_the_sweep_fails_and_still_has_its_tables(
    sweep, tmp_path, monkeypatch, code, status
):
    spoil(monkeypatch, {"x64_": code})
    with pytest.raises(UserError, match="No kernel worked for 96x80x160"):
        sweep()
    folder = tmp_path / "out" / "a2"
    assert list(measurements(folder)["status"]) == [status] * 6
    assert list(best(folder)["status"]) == [status]
    assert best(folder)[["time_us", "speedup"]].isna().all(axis=None)


@pytest.mark.parametrize("writer", ["write_export", "write_report"])
@pytest.mark.long
def test_the_tables_are_published_even_if_what_is_made_from_them_fails(sweep, monkeypatch, writer):
    folder = sweep(shapes="16x16x16")
    with monkeypatch.context() as patch:
        patch.setattr(deliver, writer, lambda *_: 1 / 0)
        with pytest.raises(UserError, match=r"The tables are in .*ZeroDivisionError"):
            sweep()
    assert list(best(folder)["m"]) == [96]
    assert not (folder / "report.html").exists()
    assert (folder / "export/dispatch.json").exists() == (writer == "write_report")

    sweep()
    assert (folder / "report.html").exists()
    assert '"m": 96' in (folder / "export/dispatch.json").read_text()
