"""`tilesweep compare` on ranges, with made-up sweeps."""

import pandas as pd
import pytest

from made_up import write_sweep
from made_up_ranges import ANCHOR, KERNELS, VENDOR_WON, WEIGHT, Span, rows_of, write_ranges
from support import problem
from tilesweep.results.winners import pick_winners
from tilesweep.store.intervals import TOO_LATE
from user import command

FIRST, SECOND = Span(1, 63, "a"), Span(64, 255, "b", us_a_row=1)


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    return write_ranges(tmp_path_factory.mktemp("old"), [FIRST, SECOND])


@pytest.mark.parametrize(
    ("spans", "status", "words"),
    [
        ([FIRST, SECOND], 0, "Problems: 1 unchanged.\nIntervals: 2 unchanged."),
        (
            [Span(1, 63, "a", us=11), SECOND],
            1,
            "1..63x64x64 fp16 rr: the same kernel is slower",
        ),
        ([FIRST, Span(64, 255, "it broke")], 1, "declined    it broke"),
    ],
)
def test_verdicts(old, tmp_path, spans, status, words):
    code, output = command("compare", old, write_ranges(tmp_path, spans))
    assert (code, words in output) == (status, True), output


@pytest.mark.long
@pytest.mark.parametrize(
    ("spans", "extra", "status", "words"),
    [
        ([Span(1, 63, "a", us=10.1), SECOND], [], 0, "Intervals: 2 unchanged."),
        ([Span(1, 63, "a", us_a_row=0.005), SECOND], [], 1, "10.31 us at M = 63 (+3.1%)"),
        ([Span(1, 63, "a", us=9), SECOND], [], 0, "1 the same kernel is faster"),
        ([Span(1, 63, "c", us=9), SECOND], [], 0, "1..63x64x64 fp16 rr: another kernel ships"),
        ([Span(1, 63, "c", us=11), SECOND], [], 1, "1..63x64x64 fp16 rr: a slower kernel ships"),
        ([Span(1, 63, "c"), SECOND], [(32, "a", 12)], 1, "the same kernel is slower"),
        ([Span(1, 63, "c"), SECOND], [(70, "a", "hazard")], 1, "at M = 70, hazard"),
        ([FIRST, Span(64, 255, VENDOR_WON)], [], 1, "now declined for the vendor's operator"),
        ([Span(1, 255, TOO_LATE)], [], 2, "Intervals: 2 no longer timed."),
        ([Span(1, 255, TOO_LATE)], [(32, "a", 12)], 1, "1 the same kernel is slower"),
        ([FIRST, Span(64, 511, "b", us_a_row=1)], [], 0, "256..511x64x64 fp16 rr: only in the new"),
    ],
)
def test_finer_verdicts(old, tmp_path, spans, extra, status, words):
    code, output = command("compare", old, write_ranges(tmp_path, spans, extra=extra))
    assert (code, words in output) == (status, True), output


@pytest.mark.parametrize(("us", "status"), [(0, 0), (130, 1)])
def test_kernels_that_were_timed_at_other_m_are_compared_by_bounds(old, tmp_path, us, status):
    """The old kernel took 74 us at M = 64 and 169 at 159, and was not timed between them."""
    middle = Span(81, 128, "c", us=10 + us, us_a_row=1)
    spans = [FIRST, Span(64, 80, "b", us_a_row=1), middle, Span(129, 255, "b", us_a_row=1)]
    code, output = command("compare", old, write_ranges(tmp_path, spans))
    assert code == status
    if status:
        assert "REGRESSION 81..128x64x64 fp16 rr: a slower kernel ships" in output
        assert f"new kernel  {KERNELS['c'].name}" in output
        assert "169.00 us at M = 159 -> 268.00 us at M = 128" in output


def test_an_anchor_is_not_judged_and_an_interval_that_ships_again_is_no_regression(tmp_path):
    before = write_ranges(tmp_path / "old", [FIRST, Span(64, 255, VENDOR_WON)])
    after = write_ranges(tmp_path / "new", [FIRST, SECOND], anchor="timeout")
    code, output = command("compare", before, after)
    assert (code, "Intervals: 1 no longer declined; 1 unchanged." in output) == (0, True)
    assert "not measurements" in output


def write_fixed(folder, m, name, us):
    """Write a sweep of one fixed shape of the ranges' weight."""
    problems = [problem(m, WEIGHT.n, WEIGHT.k)]
    rows = rows_of([(problems[0], name, us)], "emulated")
    return write_sweep(folder, problems, rows, pick_winners(rows, pd.Series([30.0])))


@pytest.mark.parametrize(
    ("fixed", "status", "words"),
    [
        ((ANCHOR, "a", 10), 2, "9x64x64 fp16 rr: still ships, but has no times to compare"),
        ((44, "c", 10), 2, "44x64x64 fp16 rr: still ships, but has no times to compare"),
        ((32, "a", 10), 0, "1 unchanged"),
        ((32, "c", 10), 0, "32x64x64 fp16 rr: another kernel ships"),
        ((44, "a", 5), 1, "REGRESSION 44x64x64 fp16 rr: the same kernel is slower"),
        ((44, "c", 5), 1, "REGRESSION 44x64x64 fp16 rr: a slower kernel ships"),
        ((70, "a", 10), 1, "REGRESSION 70x64x64 fp16 rr: now declined"),
    ],
)
def test_a_fixed_shape_is_judged_by_its_interval(ranged, tmp_path, fixed, status, words):
    code, output = command("compare", write_fixed(tmp_path, *fixed), ranged)
    assert (code, words in output, "only in the old" in output) == (status, True, False), output


@pytest.fixture(scope="module")
def ranged(tmp_path_factory):
    """Its anchor has a winner, which doesn't ship, and `c` fails at an M where it never shipped."""
    folder = tmp_path_factory.mktemp("ranged")
    return write_ranges(folder, [FIRST, Span(64, 255, "it broke")], extra=[(50, "c", "hazard")])


def test_a_fixed_shape_is_judged_against_the_interval_that_had_it(old, tmp_path):
    code, output = command("compare", old, write_fixed(tmp_path, ANCHOR, "d", 900))
    assert (code, "9x64x64 fp16 rr: a slower kernel ships" in output) == (1, True), output
