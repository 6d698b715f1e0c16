"""What the terminal, the exit status and the history say of ranges, on made-up sweeps."""

import math

import pandas as pd
import pytest

from made_up_ranges import VENDOR_WON, Span, write_ranges
from support import summary
from tilesweep.core.errors import UserError
from tilesweep.results.winners import check_all_worked
from tilesweep.store.intervals import TOO_LATE

WORKLOAD = {"file": "w.csv", "kind": "shape table", "skipped": {}, "notes": []}
ON_CARDS = {"source": "measured", "config": {"name": "a2", "soc": "B3", "timer": "auto"}}
HAZARD = "no kernel worked (at M = 9, hazard)"


def lines(folder, width=300):
    return [" ".join(line.split()) for line in summary(folder, width).splitlines()]


def test_a_range_is_shown_by_its_intervals_and_its_gain_is_weighted_by_their_shares(tmp_path):
    spans = [Span(1, 63, "a", speedup=2), Span(64, 255, "b", us=40, speedup=1)]
    shown = lines(write_ranges(tmp_path, spans, label="qkv", workload=WORKLOAD))
    assert shown[0] == "1..255x64x64 fp16 rr qkv: ascendc_matmul, emulated times"
    assert shown[3:5] == [
        "1..63 16x16x64/64 sw3x0 75% 32 10.00 2.00x",
        "64..255 32x16x64/64 sw3x0 25% 159 40.00 1.00x",
    ]
    assert f"1..255x64x64 fp16 rr qkv 2 - {2**0.75:.2f}x emulated" in shown
    # 5 calls of 20 us, 75 of 10 and 25 of 40. The default tiles take 30, 20 and 40.
    assert f"Workload: about 1.850 ms emulated, {2650 / 1850:.2f}x vs the default tiles." in shown
    # The anchor's winner is slower than its baseline, but it doesn't ship.
    assert not [line for line in shown if line.startswith("9x64x64") or "slower" in line]


def test_the_total_follows_the_times_inside_an_interval(tmp_path):
    folder = write_ranges(tmp_path, [Span(1, 255, "a", us=0, us_a_row=1)], workload=WORKLOAD)
    mean_m = sum(m * math.log((m + 1) / m, 256) for m in range(1, 256))
    assert f"Workload: about {(100 + 100 * mean_m) / 1000:.3f} ms" in summary(folder)


def test_declined_intervals_say_why_and_are_in_no_gain_or_total(tmp_path):
    spans = [Span(1, 15, "a", vendor_speedup=1.2), Span(16, 31, VENDOR_WON, vendor_speedup=0.8)]
    spans += [Span(32, 63, VENDOR_WON, speedup=9), Span(64, 255, "no kernel is legal")]
    shown = lines(write_ranges(tmp_path, spans, workload=WORKLOAD, **ON_CARDS))
    for line in (
        "16..31 declined: keep aclnn 12% 23 10.00 2.00x 0.80x",
        "64..255 declined: no kernel is legal 25% - - - -",
        "1..255x64x64 fp16 rr 1 50% 2.00x 1.20x measured",
        f"1..255x64x64 fp16 rr declines M = 16..63: {VENDOR_WON}.",
        "Workload (without 3 declined intervals): about 0.600 ms measured, "
        "1.92x vs the default tiles.",
    ):
        assert line in shown


def test_a_gain_says_when_it_lacks_a_default_tile(tmp_path):
    spans = [Span(1, 15, "a"), Span(16, 255, "b", speedup=None)]
    shown = lines(write_ranges(tmp_path, spans, workload=WORKLOAD))
    assert "That leaves out 1 interval with no time for a default tile." in shown
    assert "Workload: about 1.100 ms emulated." in shown


def test_at_a_time_limit_the_anchors_are_the_best_so_far(tmp_path):
    late = [Span(1, 255, TOO_LATE)]
    shown = lines(write_ranges(tmp_path, late, late, stopped=True, workload=WORKLOAD))
    assert "Anchors on Ascend910B3" in shown
    assert any(line.startswith("9x128x64 ascendc_matmul 1,000.00") for line in shown)
    assert f"2 ranges decline every M: {TOO_LATE}." in shown
    assert any(line.startswith("Workload (without 2 declined intervals): 0.100") for line in shown)


@pytest.mark.long
def test_an_interval_takes_one_line_of_80_columns_and_only_the_heaviest_ranges_get_them(tmp_path):
    ranges = [[Span(1, 8191, "a", us=1000 + n), Span(8192, 16384, "b")] for n in range(11)]
    shown = lines(write_ranges(tmp_path, *ranges), 80)
    assert shown[0].startswith("1..16384x128x64")
    assert shown.index("intervals.parquet also has the 1 range with less time.") == 10 * (2 + 4)
    assert sum(line.endswith("2.00x emulated") for line in shown) == 11


@pytest.mark.parametrize(
    ("spans", "anchor", "fails"),
    [
        ([Span(1, 255, HAZARD)], "hazard", True),
        ([Span(1, 255, HAZARD)], "ok", True),
        ([Span(1, 255, "no kernel ran (not_run)")], "compile_failed", True),
        ([Span(1, 15, HAZARD), Span(16, 255, "a")], "hazard", False),
        ([Span(1, 15, HAZARD), Span(16, 255, VENDOR_WON)], "ok", False),
        ([Span(1, 255, TOO_LATE)], "ok", False),
    ],
)
def test_a_sweep_fails_only_if_a_range_has_no_kernel_and_no_excuse(tmp_path, spans, anchor, fails):
    folder = write_ranges(tmp_path, spans, anchor=anchor)
    if fails:
        with pytest.raises(UserError, match=r"No kernel worked for 1\.\.255x64x64 fp16 rr\. "):
            check_all_worked(folder)
    else:
        check_all_worked(folder)
    assert f": {spans[0].what}." in summary(folder)


def test_the_history_has_what_ships_in_place_of_anchors(tmp_path):
    folder = write_ranges(tmp_path / "ranges", [Span(1, 15, "a"), Span(16, 255, VENDOR_WON)])
    rows = pd.read_parquet(folder / "history.parquet")
    assert list(rows["m"]) == [8, 8, 135]
    assert list(rows["calls"]) == pytest.approx([5, 50, 50])
    assert list(rows["m_to"].fillna(0)) == [0, 15, 255]
    assert list(rows["time_us"].fillna(0)) == [20, 10, 0]
    assert list(rows["declined"].fillna("")) == ["", "", VENDOR_WON]
    assert set(rows["device"]) == {"emulator"}
    fixed = write_ranges(tmp_path / "fixed")
    assert len(pd.read_parquet([each / "history.parquet" for each in (fixed, folder)])) == 4
