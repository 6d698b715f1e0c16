import pytest
from typer.testing import CliRunner

from tilesweep.cli.main import app
from tilesweep.core.problem import Shape
from tilesweep.hardware.chip import find_chip
from tilesweep.measure.leases import try_lease
from tilesweep.pipeline import checkup


@pytest.fixture(autouse=True)
def _a_small_problem(monkeypatch):
    monkeypatch.setattr(checkup, "SHAPE", Shape(1, 32, 48, 64))


def doctor(cache_dir, *pairs):
    """Return the exit status, and the lines with single spaces."""
    done = CliRunner().invoke(
        app, ["doctor", f"cache_dir={cache_dir}", *pairs], catch_exceptions=False
    )
    return done.exit_code, "\n".join(" ".join(line.split()) for line in done.output.splitlines())


def test_on_cards_it_runs_a_kernel_and_aclnn(machine):
    machine.set_chip(find_chip("a3"))
    machine.occupy(0)
    status, said = doctor(machine.cache_dir, "device=npu")
    assert status == 0, said
    for words in (
        "ok CANN 8.5.0 in",
        "ok driver 25.2.0",
        "ok cards Ascend910_9382, free: 1",
        "note cards Skipped: card 0 is in use by process 4242",
        "note cards Sweeps on these need arch=a3.",
        "note CATLASS For its families, set catlass= or $CATLASS_HOME to a checkout of v1.6.3.",
        "ok timer MSPTI",
        "ok kernel ascendc_matmul is right on 32x48x64 fp16 rr",
        "ok aclnn aclnn is right on 32x48x64 fp16 rr: 35.00 us, emulated on card 1 at 1800 MHz",
    ):
        assert words in said


def test_it_names_the_catlass_that_fits_this_cann(machine):
    machine.set_release("8.3.RC1")
    checkout = machine.catlass("basic_matmul", "batched_matmul_tla")
    status, said = doctor(machine.cache_dir, "device=npu", f"catlass={checkout}")
    assert status == 1
    assert "needs CANN 8.5, and you have 8.3.RC1; run 'git checkout v1.5.0' in it." in said
    assert "FAIL kernel No family can be built here" in said


def test_a_card_that_fails_fails_the_check(machine):
    machine.set(cards=1, failing_card=0, error=507015)
    status, said = doctor(machine.cache_dir, "device=npu")
    assert status == 1
    assert "card 0 failed: an empty kernel doesn't run: EE9999" in said


def test_it_does_not_wait_for_a_card_that_another_sweep_has(machine):
    with try_lease(0):
        status, said = doctor(machine.cache_dir, "device=npu", "cards=0")
    assert status == 1
    assert "card 0 is with another sweep" in said


def test_it_reports_every_fault_at_once(tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-c++")
    monkeypatch.delenv("ASCEND_HOME_PATH", raising=False)
    status, said = doctor(tmp_path, "device=npu", f"catlass={tmp_path}")
    failed = [line.split()[1] for line in said.splitlines() if line.startswith("FAIL")]
    assert (status, failed) == (1, ["compiler", "CANN", "CATLASS"])
    assert "set_env.sh" in said


def test_without_a_card_it_checks_the_emulator(cache_dir):
    status, said = doctor(cache_dir, "device=emulator")
    assert status == 0
    assert "sweeps use the emulator and measure nothing" in said
    assert "us, emulated\n" in said
