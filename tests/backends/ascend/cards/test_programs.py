"""A user's whole program on the stand-in cards."""

import shutil

import pytest

from support import FAKES, best, measurements
from tilesweep.core.errors import UserError

pytestmark = pytest.mark.long


@pytest.fixture
def tune(machine, tmp_path):
    program = shutil.copytree(FAKES / "programs", tmp_path / "my code") / "doubling.cpp"
    usual = {"program": str(program), "expect": "results agree", "program_args": "1024"}
    usual |= {
        "families": None,
        "shapes": None,
        "space": None,
        "defines": "STANDIN_BISHENG",
        "cards": 1,
    }
    return lambda **changes: machine.sweep(**usual | changes)


def test_its_time_is_that_of_its_own_launches_on_the_leased_card(tune, machine):
    machine.set(mspti_records_at_once=1)
    (machine.folder / "log").write_text("")
    folder = tune(configs=[{"kTile": 64}, {"kTile": 512}, {"kTile": 1024, "kTrick": "kSkips"}])
    rows = measurements(folder).set_index("kTile")
    assert rows["status"].to_dict() == {64: "ok", 512: "ok", 1024: "wrong_result"}
    (winner,) = best(folder).to_dict("records")
    assert (winner["kTile"], winner["samples"], winner["card"]) == (512, 5, 1)
    assert (winner["timer"], winner["l2_cache"]) == ("mspti", "warm")
    assert {card for _, card in machine.events("open")} == {1}
    assert not any("-DNDEBUG" in words for words in machine.commands() if "program" in words)

    # The stand-in card runs at half its clock until it is warm.
    emulated = tune(device="emulator", defines=None, space={"kTile": [512]}, name="emulated")
    assert winner["time_us"] == pytest.approx(2 * best(emulated)["time_us"][0], abs=0.01)


def test_a_log_that_never_arrives_gives_no_time(tune, machine, monkeypatch):
    with pytest.raises(UserError, match="needs MSPTI"):
        tune(space={"kTile": [512]}, timer="events")
    script = machine.folder / "build.sh"
    script.write_text(
        "echo '#!/bin/sh\necho begin > $TILESWEEP_TIMER_LOG; echo results agree' > \"$2\""
    )
    with pytest.raises(UserError, match="task log was not whole"):
        tune(space={"kTile": [512]}, build_script=str(script))


def test_a_build_script_is_called_as_mskl_calls_it(tune, machine):
    script, home = machine.folder / "my build.sh", machine.home
    script.write_text(
        f'{home}/*-linux/ccec_compiler/bin/bisheng -std=c++17 --npu-arch=dav-2201 -x asc "$1" '
        f'-DSTANDIN_BISHENG -I{home}/include -I{home}/asc/include -c -o "$1.o" &&\n'
        f'{home}/*-linux/ccec_compiler/bin/bisheng "$1.o" -L{home}/lib64 -lruntime -o "$2"\n'
    )
    folder = tune(space={"kTile": [512, "oops"]}, build_script=str(script), defines=None)
    assert list(measurements(folder)["status"]) == ["ok", "compile_failed"]
    assert "kTile = 512;" in (folder / "export/tuned.patch").read_text()
