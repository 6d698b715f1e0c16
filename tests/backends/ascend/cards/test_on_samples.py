"""Sweeps on cards that check samples. Here every problem counts as large."""

import pytest

from support import best, measurements, summary
from tilesweep.core.measurement import Measurement
from tilesweep.core.status import Status
from tilesweep.measure.cards.second_look import Retiming
from tilesweep.stages import confirm
from tilesweep.stages.work import sources

END = "AscendC::PipeBarrier<PIPE_ALL>();"


@pytest.fixture(autouse=True)
def _all_are_large(monkeypatch):
    monkeypatch.setattr("tilesweep.sweep.sweep.is_large", lambda _: True)


@pytest.mark.long
def test_the_winner_is_checked_in_full_and_then_timed_against_the_vendor(machine):
    folder = machine.sweep()
    rows, winner = measurements(folder).sort_values("time_us"), best(folder).iloc[0]
    assert list(rows["status"]) == ["ok", "ok"]
    assert rows["verified"].iloc[0] == winner["verified"] == 1
    assert 1 / 256 <= rows["verified"].iloc[1] < 1 / 128
    assert winner["confirmed_us"] == winner["time_us"] < winner["vendor_us"]
    assert "Export: 1 kernel for 1 problem" in summary(folder)


@pytest.mark.parametrize("status", [Status.WRONG_RESULT, Status.TIMEOUT])
@pytest.mark.long
def test_a_winner_that_fails_its_second_look_gives_way_to_the_next(machine, monkeypatch, status):
    fastest, other = measurements(machine.sweep(name="first")).sort_values("time_us")["kernel"]
    race = confirm.race

    def spoilt(*arguments):
        looks = race(*arguments)
        return (
            looks | {fastest: Retiming(failure=Measurement(status))} if fastest in looks else looks
        )

    monkeypatch.setattr(confirm, "race", spoilt)
    winner = best(machine.sweep(max_age=0)).iloc[0]
    assert list(winner[["kernel", "verified"]]) == [other, 1]
    assert winner["vendor_us"] > 0


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("mmad.k = depth;", "mmad.k = depth - (AscendC::GetBlockIdx() == 7);", "sampled elements"),
        (END, END + "c[m * n * 2] = 0;", "guard band of the output"),
    ],
)
@pytest.mark.long
def test_a_sample_catches_a_fault_of_any_core(machine, monkeypatch, old, new, words):
    render = sources.render

    def spoilt(family, kernel):
        text = render(family, kernel)
        return text.replace(old, new) if kernel.axes["l1_m"] == 16 else text

    monkeypatch.setattr(sources, "render", spoilt)
    row = measurements(machine.sweep()).set_index("l1_m").loc[16]
    assert words in row["detail"]
    assert not row["detail"].startswith("in the final check")


@pytest.mark.long
def test_every_kernel_on_a_card_is_checked_after_its_timed_launches(machine, monkeypatch):
    """The slower of the two is no finalist, and goes wrong only once it has been timed."""
    render, launch = sources.render, "  TILESWEEP_LAUNCH(Entry"
    tire = "static int launches = 0; static const int64_t shallow[] = {1, 96, 80, 159, 0};"
    tire += "if (++launches > 5) shape = shallow;"
    slowest = measurements(machine.sweep(name="first")).sort_values("time_us")["kernel"].iloc[-1]

    def spoilt(family, kernel):
        return render(family, kernel).replace(launch, tire * (kernel.name == slowest) + launch)

    monkeypatch.setattr(sources, "render", spoilt)
    row = measurements(machine.sweep()).set_index("kernel").loc[slowest]
    assert row["status"] == "wrong_result"
    assert row["detail"].startswith("launched again")
