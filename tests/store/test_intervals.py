import pytest
from hypothesis import given
from hypothesis import strategies as st

from tilesweep.core.errors import UserError
from tilesweep.core.kernel import Kernel
from tilesweep.core.m_range import Calls, MRange, Weight
from tilesweep.core.problem import DType, Kind, Layout, Op
from tilesweep.store.intervals import Interval, read_intervals, runs_of, write_intervals
from tilesweep.store.manifest import INTERVALS, SweepRecord

WEIGHT = Weight(Kind.of(Op.QUANT, DType.INT8, Layout.RC), 1, 256, 512)
RANGES = [MRange(WEIGHT, (Calls(1, 64, 3),), "up")]
RECORD = SweepRecord(config={}, problems=[], environment={}, ranges=RANGES)


def test_intervals_and_ranges_read_back_as_they_were_written(tmp_path):
    kernel = Kernel("a-1", "mine", WEIGHT.kind, {"share": 2, "m_to": 16})
    runs = runs_of(1, [(m, 7) for m in range(1, 17)])
    intervals = [
        Interval(WEIGHT, 1, 16, kernel, argument_runs=runs, m_inside=7, time_us=2.5, share=0.5),
        Interval(WEIGHT, 17, 64, None, "the vendor's operator won", vendor_won=True),
    ]
    write_intervals(tmp_path, intervals)
    assert read_intervals(tmp_path, RECORD) == intervals
    assert SweepRecord.model_validate_json(RECORD.model_dump_json()).ranges == RANGES
    (tmp_path / INTERVALS).write_text("text")
    with pytest.raises(UserError, match="Can't read"):
        read_intervals(tmp_path, RECORD)


@given(st.lists(st.tuples(st.integers(-2, 2), st.integers(0, 1)), min_size=1), st.integers(1, 99))
def test_runs_give_back_every_argument(arguments, first):
    last = first + len(arguments) - 1
    interval = Interval(WEIGHT, first, last, None, argument_runs=runs_of(first, arguments))
    assert [tuple(interval.arguments_at(m)) for m in range(first, last + 1)] == arguments


def test_a_tiling_takes_one_run_for_each_count_of_tiles():
    assert len(runs_of(1, [(m, -(-m // 128), 64) for m in range(1, 1025)])) == 8
