"""Finding cards, sharing them, and leaving those that are busy or sick."""

import itertools
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from support import CHIP, kernel, problem, shared_file, source_of
from tilesweep.backends.ascend.cards import npus
from tilesweep.backends.ascend.cards.setup import choose_device
from tilesweep.backends.ascend.cards.smi import parse_smi
from tilesweep.backends.ascend.toolchain import npu
from tilesweep.cli.mstuner import with_cards_arch
from tilesweep.core.errors import UserError
from tilesweep.core.settings import parse_settings
from tilesweep.core.status import Status, Timer
from tilesweep.families.tiling import tile
from tilesweep.hardware.chip import find_chip
from tilesweep.measure.cards import availability, card_lease, pool
from tilesweep.measure.cards.card import Card, CardStatus
from tilesweep.measure.cards.device import DeviceContext
from tilesweep.measure.cards.leases import try_lease
from tilesweep.measure.cards.runner import Runner
from tilesweep.stages.measuring.measurer import CachedMeasurer
from tilesweep.stages.resume import prepare
from tilesweep.stages.work.workspace import Workspace
from tilesweep.store.cache import Cache
from tilesweep.sweep.resolve import load_settings, resolve
from tilesweep.toolchain.batches import build_kernels
from tilesweep.toolchain.compiler import host_compiler

# The install's cache has this kernel.
KERNEL, PROBLEM = kernel(tile(16, 64, 64, l0_k=32)), problem(32, 32, 64)

ASCEND_950 = """\
| npu-smi 25.7.rc1        Version: 25.7.rc1 |
| NPU ID | Name        | Health       | Power(W)    Temp(C) |
|        |             | Bus-Id       | NPU Util(%) HBM-Usage(MB) |
| 4      | Ascend950PR | Critical     | 200.0       60 |
|        |             | 0000:01:00.0 | 0           5000 / 131072 |
| 7      | Ascend950PR | OK           | 200.0       60 |
|        |             | 0000:02:00.0 | 0           5000 / 131072 |
| NPU ID | Process id | Process name | Process memory(MB) | Process id in container |
| No running processes found in NPU 4 |
| 7      | 31         |              | 284                | NA |
"""


def choose(**config):
    return choose_device(parse_settings({"device": "npu"} | config))


@pytest.fixture
def measure(machine):
    """Measure one kernel so many times, calling `before` with each task's number."""

    def set_up(text=None, **config):
        _, found = choose(**config)
        cache, source = Cache(machine.cache_dir), machine.folder / f"{KERNEL.name}.cpp"
        source.write_text(text or source_of(KERNEL))
        kernels = npu.kernel_toolchain(found.cann, CHIP)
        build = build_kernels([source], kernels, [], cache)[source]
        runtime = npu.build_runtime(host_compiler(), found.cann, kernels, cache)
        context = DeviceContext(found, runtime, Timer.MSPTI)

        def run(count=1, before=lambda number, supervisor: None):
            def perform(supervisor, number):
                before(number, supervisor)
                return supervisor.measure(PROBLEM, cache.library_path(build.library), KERNEL.name)

            return list(Runner(context, cache, CHIP).map(perform, range(count)))

        return run

    return set_up


def test_npu_smi_is_read_on_a2_and_a3():
    a2 = parse_smi(shared_file("data/npu_smi/910B3.txt").read_text())
    assert (a2.driver, a2.devices) == ("24.1.rc2", [CardStatus("OK", {6277: "python"})])
    text = shared_file("data/npu_smi/A3.txt").read_text()
    assert parse_smi(text).devices == [CardStatus("OK")] * 8
    busy = parse_smi(text + "| 2       1    | 77    | vllm    | 900    |\n")
    assert [bool(device.processes) for device in busy.devices] == [i == 5 for i in range(8)]


def test_npu_smi_is_read_on_the_950():
    reasons = map(availability.why_unusable, parse_smi(ASCEND_950).devices)
    assert list(reasons) == ["is in critical health", "is in use by process 31"]


@pytest.mark.parametrize(
    "text", ["", ASCEND_950.partition("| NPU ID | Process")[0], ASCEND_950 + "| 9 | 5 | x | 1 |"]
)
def test_an_unknown_table_is_never_taken_for_free_cards(text):
    with pytest.raises(UserError, match=r"unknown form\. busy_cards=use"):
        parse_smi(text)


def test_cards_are_numbered_among_the_visible_ones(machine, monkeypatch):
    machine.set(cards=6)
    machine.occupy(0, 3)
    monkeypatch.setenv("ASCEND_RT_VISIBLE_DEVICES", "1,3,4,9")
    _, found = choose()
    assert (found.free, list(found.skipped)) == ([0, 2], [1])
    assert choose(cards="2")[1].cards == [Card(id=2, logical_id=4)]
    with pytest.raises(UserError, match=r"no card 4\. ACL sees cards 0 to 2\. .* renumbers"):
        choose(cards="4")


def test_a_busy_card_is_refused_even_when_it_is_named(machine):
    machine.occupy(1)
    with pytest.raises(UserError, match="No card is free: card 1 is in use by process 4242"):
        choose(cards="1")


def test_a_card_that_another_of_our_sweeps_has_is_waited_for(machine):
    machine.occupy(0, 1)
    with try_lease(1):
        assert choose()[1].free == [1]


@pytest.mark.parametrize(
    ("chip", "config", "words"),
    [
        (find_chip("a3"), {}, "cards are Ascend910_9382. Set arch=a3."),
        (CHIP, {"soc": "910B4"}, "cards are Ascend910B3. Drop soc."),
        (replace(CHIP, name="Ascend310P3"), {}, "Ascend310P3, which tilesweep doesn't know"),
    ],
)
def test_settings_for_another_chip_are_refused(machine, chip, config, words):
    machine.set_chip(chip)
    with pytest.raises(UserError, match=re.escape(words)):
        choose(**config)


def test_auto_takes_a_driver_and_never_falls_back(machine, monkeypatch):
    monkeypatch.setattr(npus, "DRIVER_DEVICE", machine.folder / "davinci_manager")
    assert choose(device="auto")[1] is None
    npus.DRIVER_DEVICE.touch()
    assert choose(device="auto")[1].soc == "Ascend910B3"
    machine.set(cards=0)
    with pytest.raises(UserError, match=r"(?s)ACL finds no card: error 207004.*device=emulator"):
        choose(device="auto")


def test_four_jobs_take_turns_on_two_cards(machine, measure):
    run, both = measure(), threading.Barrier(2, timeout=120)
    with ThreadPoolExecutor(4) as jobs:
        results = list(jobs.map(lambda _: run(1, lambda *_: both.wait()), range(4)))
    assert sorted(result.card for (result,) in results) == [0, 0, 1, 1]
    for card in (0, 1):
        launches = [pid for pid, where in machine.events("kernel") if where == card]
        assert len(list(itertools.groupby(launches))) == 2


def test_a_killed_jobs_card_is_free_again(machine):
    code = "from tilesweep.measure.cards.leases import *\n"
    code += "held = try_lease(0); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as job:
        job.stdout.readline()
        assert try_lease(0) is None
        job.kill()
    with try_lease(0) as lease:
        assert not lease.closed


@pytest.mark.parametrize("pid_shift", [0, 1000])
@pytest.mark.long
def test_timings_since_the_last_clean_look_are_taken_again(
    machine, measure, monkeypatch, pid_shift
):
    machine.set(pid_shift=pid_shift)
    monkeypatch.setattr(card_lease, "LOOK_EVERY_S", 0)
    run, tried = measure(), []

    def intrude(number, supervisor):
        tried.append((number, supervisor.card))
        if number == 1:
            supervisor.before_each = lambda: machine.occupy(0)

    assert [result.card for result in run(3, intrude)] == [0, 1, 1]
    assert tried == [(0, 0), (1, 0), (1, 1), (2, 1)]


def test_a_job_gives_up_when_others_keep_every_card(machine, measure, monkeypatch):
    monkeypatch.setattr(pool, "PATIENCE_S", 0)
    run = measure()
    machine.occupy(0, 1)
    with pytest.raises(UserError, match=r"No card can be used: card 0 is in use .* card 1"):
        run()


def test_a_launch_gets_the_sync_address(measure):
    launch = "  TILESWEEP_LAUNCH(Entry"
    text = source_of(KERNEL).replace(launch, f"  if (sync_address) {launch}")
    assert text != source_of(KERNEL)
    assert measure(text)()[0].status is Status.OK


@pytest.mark.long
def test_a_sick_card_is_left_and_no_kernel_is_blamed(machine, measure):
    machine.set(failing_card=0, error=507054)
    (result,) = measure()()
    assert (result.status, result.card) == (Status.OK, 1)
    with pytest.raises(UserError, match=r"card 0 failed: EE9999.*\(ACL 507054\)"):
        measure(cards="0")()


@pytest.mark.parametrize(("code", "status"), [(507015, "device_fault"), (507014, "timeout")])
@pytest.mark.long
def test_a_kernels_fault_costs_a_row_and_a_worker(machine, measure, code, status):
    machine.set(failing_card=0, error=code)
    failed, fine = measure()(2, lambda number, _: number and machine.set(failing_card=-1))
    assert (failed.status, failed.cacheable, fine.status, fine.card) == (status, False, "ok", 0)
    assert len(machine.events("open")) == 2


@pytest.mark.long
def test_a_card_that_is_held_below_its_rating_says_so(machine, measure):
    (rated,) = measure(l2_cache="warm")()
    machine.set(top_mhz=1200)
    (slow,) = measure(l2_cache="warm")()
    assert (rated.clock_mhz, rated.detail, rated.spread) == (1800, "", 0)
    assert (slow.clock_mhz, slow.detail) == (1200, "the clock was at 1200 of its rated 1800 MHz")
    assert (rated.cacheable, slow.cacheable) == (True, False)
    assert (rated.provisional, slow.provisional) == (False, True)
    assert slow.time_us == pytest.approx(1.5 * rated.time_us, abs=0.01)


def test_records_that_come_late_are_waited_for(machine, measure):
    machine.set(mspti_lag_s=0.09)
    assert measure()()[0].status == "ok"


def test_a_launch_that_the_runtime_rejects_is_not_the_kernels_wrong_result(machine, measure):
    machine.set(launch_error=107000)
    (result,) = measure()()
    assert (result.status, result.cacheable) == ("device_fault", False)


@pytest.mark.long
def test_a_resumed_sweep_locks_and_watches_the_card_that_it_sees_now(machine, monkeypatch):
    monkeypatch.setenv("ASCEND_RT_VISIBLE_DEVICES", "0")
    machine.sweep()
    monkeypatch.setenv("ASCEND_RT_VISIBLE_DEVICES", "1")
    sweep = resolve(load_settings(machine.config))
    work = Workspace.of(sweep, machine.folder / "out")
    prepare(work, sweep)
    assert [
        card.logical_id for card in CachedMeasurer(work, sweep).runner().context.device.cards
    ] == [1]


def test_mstuner_takes_its_arch_from_the_cards(machine):
    machine.set_chip(find_chip("a3"))
    assert with_cards_arch({"device": "npu"})["arch"] == "a3"
    assert "arch" not in with_cards_arch({"device": "emulator"})


@pytest.mark.long
def test_a_batch_with_a_lost_record_is_never_used(machine, measure):
    machine.set(mspti_loses_every=2)
    (retried,) = measure()()
    machine.set(mspti_loses_every=1)
    (lost,) = measure()()
    assert (retried.status, retried.samples, lost.status) == ("ok", 10, "device_fault")
    assert "MSPTI gave 9 records for 10 launches" in lost.detail
