"""Running a program's process, and judging what it did."""

import contextlib
import os
import sys

import psutil
import pytest

from tilesweep.core.measurement import Measurement
from tilesweep.core.status import Status
from tilesweep.measure.cards.device import Launches
from tilesweep.measure.programs import process
from tilesweep.measure.programs.process import Ending, run_process
from tilesweep.measure.programs.verdict import Standard, fault_in

ONE_LAUNCH = Launches([1.0])


def verdict(expect, as_written, output, launches=ONE_LAUNCH, exit_code=0):
    standard = Standard.set_by(expect, Ending(1, 1, as_written, 0), ONE_LAUNCH)
    return fault_in(Ending(1, 1, output, exit_code), launches, standard)


@pytest.mark.parametrize(
    ("expect", "as_written", "output"),
    [
        ("PASS", "PASSED", "all PASSED"),
        ("0 errors", "0 errors\r\n", "took 3 ms: 0 errors."),
        ("", "", "anything"),
        ("PASS", "\x1b[32mPASS\x1b[0m", "\x1b[32mPASS\x1b[0m"),
        ("正确", "结果正确", "结果正确"),
        ("error 0", "error 0.000", "error 0.000"),
        ("tied", "knot tied", "knot tied"),
        ("(ok)", "(ok)", "a(ok)b (ok)"),
    ],
)
def test_a_right_run(expect, as_written, output):
    assert verdict(expect, as_written, output) is None


@pytest.mark.parametrize(
    ("expect", "as_written", "output", "why"),
    [
        ("PASS", "PASS", "FAIL", "it didn't print 'PASS'; its last line is: FAIL"),
        ("match", "match", "mismatch", "didn't print"),
        ("0 errors", "0 errors", "10 errors", "didn't print"),
        ("error 0", "error 0", "error 0.5", "didn't print"),
        ("all equal", "all equal", "Not all equal", "text that may deny it"),
        ("正确", "结果正确", "结果不正确", "didn't print"),
        ("error 0", "error 0.000", "error 0.025", "didn't print"),
        ("PASS", "PASS PASS", "PASS FAIL", "less often"),
        ("done", "done", "Compare failed. Error count: 3\ndone", "it printed: Compare failed"),
    ],
)
def test_a_wrong_run(expect, as_written, output, why):
    fault = verdict(expect, as_written, output)
    assert fault.status is Status.WRONG_RESULT
    assert why in fault.detail


@pytest.mark.parametrize(("expect", "output"), [("0 errors", "10 errors"), ("right", "not right")])
def test_a_wrong_program_sets_no_standard(expect, output):
    assert "didn't print" in fault_in(Ending(1, 1, output, 0), ONE_LAUNCH, Standard(expect)).detail


def test_the_right_words_are_not_enough():
    hazard = Measurement(Status.HAZARD, "a race")
    assert verdict("ok", "ok", "ok", Launches([1.0], hazard), exit_code=-11) == hazard
    assert "status 3" in verdict("ok", "ok", "ok", exit_code=3).detail
    assert "Segmentation" in verdict("ok", "ok", "ok", exit_code=-11).detail
    assert verdict("ok", "ok", "k.cpp:7 aclError:107000\nok").status is Status.DEVICE_FAULT
    assert "no kernel" in verdict("ok", "ok", "ok", Launches([])).detail
    assert "2 NaN" in verdict("ok", "ok", "ok", Launches([1.0], nans=2)).detail


def test_the_programs_own_nan_excuse_no_more():
    ending = Ending(1, 1, "ok", 0)
    standard = Standard.set_by("ok", ending, Launches([1.0], nans=2))
    assert fault_in(ending, Launches([1.0], nans=2), standard) is None
    fault = fault_in(ending, Launches([1.0], nans=3), standard)
    assert fault.detail == "it read back 3 NaN, and the program as written 2"


def python(code, folder, limit_s=30):
    return run_process([sys.executable, "-ISc", code], os.environ, folder, limit_s)


def assert_ends(child):
    with contextlib.suppress(psutil.NoSuchProcess):
        psutil.wait_procs([psutil.Process(child)], 1)
        assert psutil.Process(child).status() == psutil.STATUS_ZOMBIE


def test_a_hang_ends_with_its_children(tmp_path):
    ending = run_process(["sh", "-c", "sleep 99 & echo $!; wait"], os.environ, tmp_path, 1)
    assert ending.stopped.status is Status.TIMEOUT
    assert_ends(int(ending.output))


def test_a_child_that_outlives_the_program_is_ended(tmp_path):
    ending = python("import os, time; print(os.fork() or time.sleep(99))", tmp_path)
    assert (ending.stopped, ending.exit_code) == (None, 0)
    assert_ends(int(ending.output))


def test_a_flood_of_output_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(process, "MAX_OUTPUT_BYTES", 1 << 20)
    ending = python("while True: print('x' * 999)", tmp_path)
    assert "over 1 MiB" in ending.stopped.detail
    assert len(ending.output) == 1 << 20


def test_output_need_not_be_text(tmp_path):
    ending = python(r"import os; os.write(1, b'\xff'); os.write(2, b'ok')", tmp_path)
    assert (ending.output, ending.exit_code) == ("\ufffdok", 0)
