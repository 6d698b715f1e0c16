"""Slow and failing cards, several cards in one job, and cards that Slurm gave."""

import os
import subprocess
import sys
import tempfile
import threading
from dataclasses import replace
from pathlib import Path

import pytest

from support import manifest, measurements, summary, work_done
from tilesweep.backends.ascend.cards import npus
from tilesweep.backends.ascend.toolchain.cann import find_cann
from tilesweep.core.errors import UserError
from tilesweep.core.measurement import CardError
from tilesweep.core.settings import parse_settings
from tilesweep.measure.cards import availability
from tilesweep.measure.cards.health import CanaryKernel, CardLog, Reading
from tilesweep.measure.cards.leases import try_lease
from tilesweep.measure.cards.supervisor import Supervisor
from tilesweep.results.card_report import report_on_cards, warnings_about
from tilesweep.stages.job import STAGES
from tilesweep.sweep import resolve

FAST = {"timer": "events", "job_time": "0.05s"}


@pytest.fixture
def after_the_probe(monkeypatch):
    def arrange(change):
        usual = STAGES["probe"]
        monkeypatch.setitem(STAGES, "probe", lambda work: (usual(work), change()))

    return arrange


def changing_midway(machine, **settings):
    """Return a Supervisor.measure under which the cards change as the second kernel starts."""
    usual = Supervisor.measure

    def measure(supervisor, problem, library, name, **options):
        if "_96x64x" in name:
            machine.set(**settings)
            supervisor.start()
        return usual(supervisor, problem, library, name, **options)

    return measure


@pytest.mark.long
def test_a_card_that_keeps_failing_is_set_aside_and_blames_no_kernel(machine, after_the_probe):
    # An error that any bad kernel could give, too.
    after_the_probe(lambda: machine.set(failing_card=0, error=507015))
    folder = machine.sweep(**FAST)
    rows = measurements(folder)
    assert set(zip(rows["status"], rows["card"], strict=True)) == {("ok", 1)}
    assert "was set aside. It failed: the reference kernel gave device_fault" in summary(folder)
    # The probe's two workers and the first shard's two tries. Later shards leave it alone.
    assert [card for _, card in machine.events("open")].count(0) == 4


@pytest.mark.long
def test_a_card_that_fails_midway_loses_its_work_to_another(machine, monkeypatch):
    measure = changing_midway(machine, failing_card=0, error=507015)
    monkeypatch.setattr(Supervisor, "measure", measure)
    rows = measurements(machine.sweep(timer="events"))
    assert (list(rows["status"]), rows["card"][1]) == (["ok", "ok"], 1)


@pytest.mark.long
def test_a_slow_card_is_flagged_and_its_times_stay_out_of_the_cache(machine, after_the_probe):
    after_the_probe(lambda: machine.set(slow_card=0, slowdown=1.3))
    folder = machine.sweep(timer="events")
    assert measurements(folder)["detail"].str.contains("slow on the reference kernel").all()
    assert "% slow on the reference kernel. Doubt its times." in summary(folder)
    (card,) = manifest(folder)["cards"]["timed"]
    # Before and after the search, the final check and the second look.
    assert (card["card"], card["flagged"], card["readings"]) == (0, True, 6)
    after_the_probe(lambda: machine.set(slowdown=1))
    machine.set(slowdown=1)
    again = machine.sweep(timer="events", name="again")
    assert (work_done(again)[2:], "Doubt" in summary(again)) == ((2, 0), False)


@pytest.mark.long
def test_times_from_a_card_that_slowed_during_a_job_are_withdrawn(machine, monkeypatch):
    measure = changing_midway(machine, slow_card=0, slowdown=1.3)
    with monkeypatch.context() as patch:
        patch.setattr(Supervisor, "measure", measure)
        assert "drifted by" in summary(machine.sweep(timer="events"))
    machine.set(slowdown=1)
    assert work_done(machine.sweep(timer="events", name="again"))[2:] == (2, 0)


@pytest.mark.long
def test_a_kernel_that_cards_fail_under_costs_two_cards_and_its_row(machine, monkeypatch):
    machine.set(cards=3)
    usual = Supervisor.measure

    def measure(supervisor, problem, library, name, **options):
        if "_96x64x" in name:
            raise CardError("lost its heartbeat")
        return usual(supervisor, problem, library, name, **options)

    monkeypatch.setattr(Supervisor, "measure", measure)
    folder = machine.sweep(timer="events")
    assert list(measurements(folder)["detail"]) == ["", "2 cards failed while it ran"]
    assert [card["card"] for card in manifest(folder)["cards"]["set_aside"]] == [1, 0]


def test_cards_are_judged_against_the_others_and_over_time(tmp_path):
    log = CardLog(tmp_path, "run")
    times = {0: [100, 101], 1: [99, 100], 2: [120, 122], 3: [100, 100, 110], 4: [100] * 20 + [150]}
    for card, readings in times.items():
        for time_us in readings:
            log.add_reading(Reading("n1", card, time_us))
    # The sweep began on the slow one.
    report = report_on_cards(log, CanaryKernel(None, "kernel", "library", 120))
    assert [line.partition(" on the")[0] for line in warnings_about(report)] == [
        "Card 2 of n1 was 21% slow",
        "Card 3 of n1 drifted by 10%",
    ]


@pytest.mark.long
def test_one_job_works_on_all_of_its_cards_at_once(machine, monkeypatch):
    usual_placement, usual_measure = resolve.on_this_machine, Supervisor.measure
    monkeypatch.setattr(
        resolve, "on_this_machine", lambda *given: replace(usual_placement(*given), cards_per_job=2)
    )
    both = threading.Barrier(2, timeout=60)

    def measure(supervisor, problem, library, name, **options):
        if "x64x64_" in name and threading.current_thread() is not threading.main_thread():
            both.wait()
        return usual_measure(supervisor, problem, library, name, **options)

    monkeypatch.setattr(Supervisor, "measure", measure)
    rows = measurements(machine.sweep(timer="events"))
    assert (sorted(rows["card"]), list(rows["status"])) == ([0, 1], ["ok", "ok"])
    assert rows["measured_at"].notna().all()


@pytest.mark.parametrize(
    ("count", "visible", "granted", "expected"),
    [
        (8, None, [2, 3], [(2, 2, 2), (3, 3, 3)]),
        (8, "2,3", [2, 3], [(0, 2, 2), (1, 3, 3)]),
        (2, None, [4, 5], [(0, 4, 4), (1, 5, 5)]),
        (8, "6,7", None, [(0, 0, 6), (1, 1, 7)]),
    ],
    ids=["no prolog", "a prolog", "a cgroup", "only a prolog"],
)
def test_a_job_uses_the_cards_that_it_was_given(
    machine, monkeypatch, count, visible, granted, expected
):
    machine.set(cards=count)
    monkeypatch.setattr(availability, "granted_indices", lambda _: granted)
    if visible:
        monkeypatch.setenv(npus.ACL.variable, visible)
    found = npus.find_npus(find_cann(), parse_settings({"cards_per_job": 2}), in_job=True)
    assert [(card.id, card.number, card.lock) for card in found.cards] == expected


def test_a_job_that_cannot_tell_its_cards_takes_none(machine):
    with pytest.raises(UserError, match="doesn't say which of the 2 cards"):
        npus.find_npus(find_cann(), parse_settings({}), in_job=True)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can be two users")
def test_two_users_take_turns_whatever_their_umask(monkeypatch):
    script = (
        "import os; from tilesweep.measure.cards.leases import try_lease\n"
        "os.umask(0o077); os.setgid({0}); os.setuid({0})\n"
        "held = try_lease(0); print(bool(held), flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    first, second = ([sys.executable, "-c", script.format(uid)] for uid in (60001, 60002))
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder).chmod(0o1777)
        monkeypatch.setenv("TILESWEEP_LOCK_DIR", f"{folder}/cards")
        with subprocess.Popen(first, **pipes) as holder:
            assert holder.stdout.readline() == "True\n"
            assert subprocess.check_output(second, input="\n", text=True) == "False\n"
            assert try_lease(0) is None
            holder.kill()
        assert subprocess.check_output(second, input="\n", text=True) == "True\n"
