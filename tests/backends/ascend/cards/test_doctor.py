import pytest
from typer.testing import CliRunner

from tilesweep import __version__
from tilesweep.backends import checkup
from tilesweep.cli.main import app
from tilesweep.core.problem import Shape
from tilesweep.hardware.chip import find_chip
from tilesweep.measure.cards.leases import try_lease

STEPS = ("compile", "link", "load", "launch", "time", "cold")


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
        "ok compile bisheng compiles an empty kernel\nok link bisheng links it\n"
        "ok load It loads on card 1\nok launch It runs on card 1\nok time ",
        "ok cold ascendc_matmul takes ",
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


def steps_of(said):
    lines = [line.split()[:2] for line in said.splitlines() if line.startswith(("ok", "FAIL"))]
    return [f"{level} {subject}" for level, subject in lines if subject in (*STEPS, "kernel")]


@pytest.mark.parametrize(
    ("step", "fault", "words"),
    [
        ("compile", {"bisheng_refuses": "-Wno-unused-value"}, "Try remove_flags=-Wno-unused-value"),
        ("link", {"bisheng_refuses": "-Wl,-z,noexecstack"}, "remove_flags=-Wl,-z,noexecstack"),
        ("load", {"unloadable": "empty_kernel.cpp"}, "undefined symbol, set add_flags=-lNAME"),
        ("launch", {"unlaunchable": "empty_kernel.cpp"}, "try remove_flags=-fvisibility=hidden"),
        ("time", {"event_error": 107006}, "doesn't get a time: (ACL 107006)"),
        ("cold", {"copy_error": 107000}, "Set l2_cache=warm"),
    ],
)
@pytest.mark.long
def test_it_stops_at_the_step_that_fails_and_says_what_to_try(machine, step, fault, words):
    machine.set(cards=1, **fault)
    status, said = doctor(machine.cache_dir, "device=npu")
    passed = [f"ok {each}" for each in STEPS[: STEPS.index(step)]]
    assert (status, steps_of(said)) == (1, [*passed, f"FAIL {step}"]), said
    assert words in said


@pytest.mark.long
def test_its_advice_for_a_missing_library_works(machine):
    (machine.home / "lib64/libmmpa.so").unlink()
    keys = ("device=npu", "timer=events", "l2_cache=warm")
    status, said = doctor(machine.cache_dir, *keys)
    assert (status, "Try remove_flags=-lmmpa\n" in said) == (1, True), said
    status, said = doctor(machine.cache_dir, *keys, "remove_flags=-lmmpa")
    assert (status, " cold " in said) == (0, False), said


def test_its_advice_keeps_the_flags_that_are_already_removed(machine):
    (machine.home / "lib64/libmmpa.so").unlink()
    _, said = doctor(machine.cache_dir, "device=npu", "remove_flags=-Wno-unused-value")
    assert "Try remove_flags='-Wno-unused-value -lmmpa'\n" in said


@pytest.mark.long
def test_it_notes_a_bad_card_and_a_flush_that_leaves_l2_warm(machine):
    machine.set_release("8.5.1")
    machine.set(uncompilable="l2_reader.cpp", prefetch_error=207000, failing_card=0, error=507010)
    status, said = doctor(machine.cache_dir, "device=npu", "timer=events")
    assert status == 0, said
    for words in (
        "note launch card 0 failed: an empty kernel doesn't run",
        "ok launch It runs on card 1",
        "note cold In the flush of L2 the prefetch fails with ACL 207000",
        "us without, so the flush may leave L2 warm",
        "note cold The flush of L2 lacks its read kernel: bisheng can't build it",
    ):
        assert words in said


@pytest.mark.long
def test_its_file_has_the_commands_and_the_workers_words_but_no_names(machine, monkeypatch):
    monkeypatch.setenv("HOME", str(machine.folder))
    monkeypatch.setenv("USER", "wanda")
    monkeypatch.setenv("API_TOKEN", "hunter2")
    machine.set(prefetch_error=207000)
    out = machine.folder / "report.txt"
    keys = ("device=npu", "timer=events", "add_flags=-I/scratch/wanda/include")
    status, said = doctor(machine.cache_dir, *keys, "--out", str(out))
    assert status == 0, said
    text = out.read_text()
    for words in (
        f"tilesweep {__version__}",
        "add_flags=-I/scratch/<user>/include",
        "ASCEND_HOME_PATH=~/cann",
        "ok    CANN      8.5.0 in ~/cann",
        "/bisheng --version\nclang version 15.0.5",
        "-I~/cann/include",
        "$ ~/cann/driver/npu-smi info\n",
        "L2 is flushed without its prefetch",
    ):
        assert words in text
    assert [word for word in (str(machine.folder), "wanda", "hunter2") if word in text] == []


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
