"""MSPTI's times, when its records come late, in pieces, among others, or wrong."""

import pytest

from support import CHIP, kernel, problem, source_of
from tilesweep.backends.ascend.cards.setup import choose_device
from tilesweep.backends.ascend.toolchain import npu
from tilesweep.core.settings import parse_settings
from tilesweep.core.status import Timer
from tilesweep.families.tiling import tile
from tilesweep.measure.cards.device import DeviceContext
from tilesweep.measure.cards.runner import Runner
from tilesweep.store.cache import Cache
from tilesweep.toolchain.batches import build_kernels
from tilesweep.toolchain.compiler import host_compiler

# The install's cache has this kernel.
KERNEL, PROBLEM = kernel(tile(16, 64, 64, l0_k=32)), problem(32, 32, 64)
# The stand-in card's costs. Its aclnn is two kernels, which take this long on a cold L2.
EVENT_GAP_US, ACLNN_US = 2, 35


@pytest.fixture
def measure(machine):
    """Measure "ours" or "aclnn", as often as they are named, in one worker."""
    _, found = choose_device(parse_settings({"device": "npu", "cards": "0"}))
    cache, source = Cache(machine.cache_dir), machine.folder / f"{KERNEL.name}.cpp"
    source.write_text(source_of(KERNEL))
    toolchain = npu.kernel_toolchain(found.cann, CHIP)
    build = build_kernels([source], toolchain, [], cache)[source]
    runtime = npu.build_runtime(host_compiler(), found.cann, toolchain, cache)
    kernels = {
        "ours": (cache.library_path(build.library), KERNEL.name),
        "aclnn": (cache.library_path(runtime.vendor_gemm.library), found.vendor_kernel(PROBLEM)),
    }

    def run(*names, timer=Timer.MSPTI):
        runner = Runner(DeviceContext(found, runtime, timer), cache, CHIP)
        return runner.map(
            lambda supervisor, name: supervisor.measure(PROBLEM, *kernels[name]), names
        )

    return run


@pytest.mark.parametrize(
    "settings",
    [
        pytest.param({}, id="late"),
        pytest.param({"mspti_lag_s": 0}, id="at once"),
        pytest.param({"mspti_lag_s": 0.15}, id="after the batch was tried again"),
        pytest.param({"mspti_records_at_once": 1}, id="one by one"),
        pytest.param({"copy_kernel_us": 100}, id="among the flush's kernels"),
        pytest.param({"mspti_lag_s": 1e6, "mspti_disable_delivers": 1}, id="only when asked for"),
    ],
)
@pytest.mark.long
def test_a_time_is_the_launchs_own_however_its_records_come(machine, measure, settings):
    (by_events,) = measure("ours", timer=Timer.EVENTS)
    ours_us = by_events.time_us - EVENT_GAP_US
    machine.set(**settings)
    results = measure("ours", "aclnn", "ours")
    assert [each.time_us for each in results] == pytest.approx(
        [ours_us, ACLNN_US, ours_us], abs=0.002
    )
    assert [(each.spread, each.samples) for each in results] == [(0, 10)] * 3


def test_a_worker_enables_mspti_once_and_waits_for_one_delivery_a_batch(machine, measure):
    measure("ours", "aclnn")
    # Each kernel has a batch to warm up, and one that is timed.
    assert (len(machine.events("enable")), len(machine.events("delivery"))) == (1, 4)


@pytest.mark.parametrize("from_end", [1, 4, 20], ids=["last", "middle", "first"])
@pytest.mark.long
def test_a_launch_that_lost_one_of_its_kernels_is_never_used(machine, measure, from_end):
    machine.set(mspti_loses_every=1, mspti_loses_from_end=from_end)
    (result,) = measure("aclnn")
    assert result.status == "device_fault"
    assert "MSPTI gave 19 records for 10 launches" in result.detail


def test_a_time_longer_than_the_events_around_it_is_refused(machine, measure):
    machine.set(mspti_adds_us=2)
    (result,) = measure("aclnn")
    assert (result.status, result.cacheable) == ("device_fault", False)
    assert "MSPTI gave 39.0 us for a launch that took 37.0 by events" in result.detail


def test_a_time_within_rounding_of_the_events_is_kept(machine, measure):
    machine.set(mspti_adds_us=1.25)
    (result,) = measure("aclnn")
    assert result.time_us == ACLNN_US + EVENT_GAP_US + 0.5
