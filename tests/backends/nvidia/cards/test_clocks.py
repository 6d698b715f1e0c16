"""Times that were taken under other clocks or another power limit are not served."""

import pytest

from support import manifest, measurements, work_done
from tilesweep.measure.cards.leases import try_lease
from tilesweep.measure.cards.supervisor import Supervisor
from tilesweep.measure.clocks import Clocks, as_first_read
from tilesweep.stages import probe
from tilesweep.stages.resume import prepare
from tilesweep.stages.work.workspace import Workspace
from tilesweep.store.cache import Cache
from tilesweep.sweep.resolve import load_settings, resolve

USUAL = Clocks(1410, 1593, 400)


@pytest.mark.parametrize(
    ("reading", "card", "is_like"),
    [
        (Clocks(1395, 1593, 400), "NVIDIA A100", True),
        (Clocks(1350, 1593, 400), "NVIDIA A100", False),
        (Clocks(1350, 1593, 400), "NVIDIA GeForce RTX 3090", True),
        (Clocks(1410, 1590, 400), "NVIDIA A100", False),
        (Clocks(1410, 1593, 395), "NVIDIA A100", False),
        (Clocks(None, None, 400), "NVIDIA A100", False),
    ],
)
def test_only_a_wavering_sm_clock_keeps_its_key(tmp_path, reading, card, is_like):
    assert as_first_read(USUAL, card, Cache(tmp_path)) == USUAL
    assert as_first_read(reading, card, Cache(tmp_path)) == (USUAL if is_like else reading)


def test_a_hot_card_has_not_changed_its_settings_but_a_hot_start_vouches_for_none():
    hot = Clocks(power_limit_w=400)
    assert hot.difference(USUAL, "A100") == ""
    assert USUAL.difference(hot, "A100").endswith("1410 MHz, and the sweep's is not known")


@pytest.mark.long
def test_each_setting_has_times_of_its_own_in_the_cache_and_is_in_the_manifest(machine):
    def sweep(name):
        folder = machine.sweep(name=name, cards="0")
        device = manifest(folder)["environment"]["device"]
        return device["sm_clock_mhz"], device["power_limit_w"], work_done(folder)[3]

    assert sweep("usual") == (1410, 400, 0)
    machine.log("sm_mhz", 0, 1350)
    assert sweep("locked") == (1350, 400, 0)
    machine.log("sm_mhz", 0, 1395)
    assert sweep("wavering") == (1410, 400, 3)
    machine.log("watts", 0, 250)
    assert sweep("limited") == (1395, 250, 0)


@pytest.mark.long
def test_a_finished_sweep_begins_anew_once_the_clocks_are_locked(machine):
    def is_still_finished():
        sweep = resolve(load_settings(machine.config))
        prepare(work := Workspace.of(sweep, machine.folder / "out"), sweep)
        return work.is_published

    machine.sweep()
    assert is_still_finished()
    machine.log("sm_mhz", 0, 1200)
    assert not is_still_finished()


@pytest.mark.long
def test_a_second_run_says_why_it_waits_for_a_card(machine, monkeypatch, caplog):
    machine.sweep(cards="0")
    sweep = resolve(load_settings(machine.config | {"cards": "0"}))
    work, usual = Workspace.of(sweep, machine.folder / "out"), probe._open_device
    prepare(work, sweep)
    assert "Waiting to read" not in caplog.text

    def once_the_card_is_back(sweep):
        lease.close()
        return usual(sweep)

    monkeypatch.setattr(probe, "_open_device", once_the_card_is_back)
    with try_lease(sweep.device.cards[0].lock) as lease:
        prepare(work, sweep)
    assert "Waiting to read a card's clocks" in caplog.text


@pytest.mark.long
def test_no_time_is_cached_after_a_change_during_a_sweep(machine, monkeypatch):
    usual = Supervisor.measure

    def measure(supervisor, problem, library, name, **options):
        if name.startswith("plain"):
            machine.log("watts", 0, 250)
        return usual(supervisor, problem, library, name, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Supervisor, "measure", measure)
        details = set(measurements(machine.sweep(cards="0"))["detail"])
    assert details == {"the card's power limit is 250 W, and the sweep's is 400 W"}
    machine.log("watts", 0, 400)
    assert work_done(machine.sweep(name="again", cards="0"))[3] == 0
