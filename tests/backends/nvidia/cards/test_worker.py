"""Verifying and timing kernels and cuBLAS on the stand-in cards, and what their failures cost."""

import functools
import itertools
import shutil

import pytest

from support import problem
from tilesweep.backends.nvidia.cards import inventory
from tilesweep.backends.nvidia.cards.gpus import cublas_kernel
from tilesweep.backends.nvidia.toolchain.cuda import kernel_toolchain
from tilesweep.core.errors import UserError
from tilesweep.core.kernel import source_name
from tilesweep.core.paths import users_path
from tilesweep.core.problem import PLAIN_LAYOUTS
from tilesweep.families.candidates import default_kernel
from tilesweep.families.registry import all_families
from tilesweep.families.render import render
from tilesweep.measure.cards import card_lease
from tilesweep.toolchain.batches import build_kernels

PROBLEM = problem(64, 24, 40)
# As in fakes/cuda/family/plain.cu.j2.
NONE, ILLEGAL_ADDRESS, HANG, REFUSAL, PAST_THE_END, WRONG, TOO_MANY_THREADS, GREEDY = range(8)
long = functools.partial(pytest.param, marks=pytest.mark.long)


@pytest.fixture
def measure(machine):
    """Run the kernel once with each fault. `before` gets each task's number and supervisor."""

    def run(*faults, before=lambda number, supervisor: None, sustained=False, **config):
        runner = machine.runner(**config)
        family = all_families(users_path(machine.config["family_dir"]))["plain"]
        kernel, card_set = default_kernel(family, PROBLEM.kind), runner.context.device
        source = machine.folder / f"{source_name(kernel.name)}.cu"
        source.write_text(render(family, kernel))
        builds = build_kernels(
            [source], kernel_toolchain(card_set.cuda, card_set.gpu), [], runner.cache
        )
        library = runner.cache.library_path(builds[source].library)

        def perform(supervisor, task):
            before(task[0], supervisor)
            return supervisor.measure(
                PROBLEM, library, kernel.name, (8, task[1]), sustained=sustained
            )

        return runner.map(perform, list(enumerate(faults)))

    return run


@pytest.mark.long
def test_a_time_has_none_of_the_hosts_and_a_cold_l2_unless_asked(machine, measure):
    machine.set(host_us=500)
    cold, again = measure(NONE, NONE)
    assert machine.events("warmed") == [0]
    (warm,) = measure(NONE, l2_cache="warm")
    assert (cold.time_us, again.time_us, warm.time_us) == (7, 7, 4)


def test_a_launch_that_the_host_queued_too_late_is_dropped(machine, measure):
    machine.set(stalls=2)
    (result,) = measure(NONE, busy_cards="use")
    assert (result.time_us, result.samples, result.cacheable) == (7, 10, True)


@pytest.mark.long
def test_a_time_is_in_doubt_if_every_launch_is_queued_too_late(machine, measure):
    machine.set(stalls=3)
    (result,) = measure(NONE, busy_cards="use")
    assert (result.status, result.cacheable) == ("ok", False)
    assert "includes the host's" in result.detail


@pytest.mark.long
def test_a_sustained_timing_lasts_and_resolves_less_than_a_step_of_the_events(machine, measure):
    # With its flush, a launch takes half a millisecond, and starts at any phase of a step.
    machine.set(waking_us=370.618, event_step_us=2)
    (result,) = measure(NONE, sustained=True, busy_cards="use")
    assert result.samples == pytest.approx(400, rel=0.1)
    assert result.time_us == pytest.approx(7, abs=0.2)


def test_a_sticky_error_costs_its_row_and_the_next_kernel_gets_a_new_worker(machine, measure):
    failed, fine = measure(ILLEGAL_ADDRESS, NONE)
    assert (failed.status, failed.cacheable, fine.status, fine.card) == (
        "device_fault",
        False,
        "ok",
        0,
    )
    assert "cudaErrorIllegalAddress" in failed.detail
    assert machine.events("open") == [0, 0]


@pytest.mark.parametrize(
    ("fault", "status", "words"),
    [
        (REFUSAL, "device_fault", "the launch failed: Error Misaligned Operand"),
        long(TOO_MANY_THREADS, "device_fault", "cudaErrorInvalidConfiguration"),
        long(HANG, "timeout", "still running after 1 s"),
        (PAST_THE_END, "hazard", "a guard band of the output"),
        long(WRONG, "wrong_result", "1536 of 1536 elements are wrong"),
        long(GREEDY, "out_of_memory", "cudaErrorMemoryAllocation"),
    ],
)
def test_each_fault_has_its_status(measure, fault, status, words):
    (result,) = measure(fault, timeout_s=1 if fault == HANG else None, busy_cards="use")
    assert (result.status, result.time_us) == (status, None)
    assert words in result.detail


@pytest.mark.parametrize(
    ("fault", "words"),
    [({"error": 214}, "cudaErrorECCUncorrectable"), long({"falls_off": 1}, "fallen off the bus")],
)
def test_a_sick_card_is_left_and_no_kernel_is_blamed(machine, measure, caplog, fault, words):
    machine.set(failing_card=0, **fault)
    (result,) = measure(NONE)
    assert (result.status, result.card) == ("ok", 1)
    assert words in caplog.text


@pytest.mark.long
def test_heat_puts_a_time_in_doubt_on_a_mig_instance_too(machine, measure):
    machine.set_cards("MIG 8.0 14 NVIDIA A100-SXM4-40GB MIG 1g.5gb")
    machine.set(clock_reasons=0x24)
    (hot,) = measure(NONE)
    assert (hot.status, hot.cacheable) == ("ok", False)
    assert hot.detail == "the clock was held at 1275 MHz by a thermal slowdown"


@pytest.mark.long
def test_an_older_driver_that_lacks_some_functions_still_reports_a_slowdown(machine, measure):
    machine.rename_in_driver(
        nvmlDeviceGetCurrentClocksEventReasons="nvmlDeviceGetCurrentClocksThrottleReasons",
        nvmlDeviceGetMPSComputeRunningProcesses_v3="absent1",
        nvmlDeviceGetMemoryInfo_v2="absent2",
    )
    machine.set(clock_reasons=0x40)
    assert machine.choose().device.watched
    (hot,) = measure(NONE)
    assert hot.detail == "the clock was held at 1275 MHz by a thermal slowdown"


@pytest.mark.long
def test_with_no_nvml_a_time_has_no_clock(machine, measure):
    (machine.home / "driver/libnvidia-ml.so.1").unlink()
    (result,) = measure(NONE)
    assert (result.time_us, result.clock_mhz) == (7, None)


@pytest.mark.long
def test_in_a_container_a_stranger_is_still_told_from_our_worker(machine, measure, monkeypatch):
    machine.set(pid_shift=1000)
    monkeypatch.setattr(card_lease, "LOOK_EVERY_S", 0)

    def intrude(number, supervisor):
        if (number, supervisor.card) == (1, 0):
            supervisor.before_each = lambda: machine.log("stranger", 0)

    assert [result.card for result in measure(NONE, NONE, before=intrude)] == [0, 1]


@pytest.mark.parametrize(
    ("settings", "word"),
    [
        ({}, "unlisted"),
        long({"omits_workers": 1}, "busy"),
        long({"mps": 1}, "stranger"),
        long({"hides_shares": 1}, "stranger"),
    ],
)
@pytest.mark.long
def test_work_moves_off_a_card_when_someone_else_arrives_and_not_before(
    machine, measure, monkeypatch, settings, word
):
    machine.set(**settings)
    monkeypatch.setattr(card_lease, "LOOK_EVERY_S", 0)

    def intrude(number, supervisor):
        if (number, supervisor.card) == (1, 0):
            supervisor.before_each = lambda: machine.log(word, 0)
            monkeypatch.setattr(inventory, "SETTLE_S", 0.2)

    assert [result.card for result in measure(NONE, NONE, before=intrude)] == [0, 1]


@pytest.mark.long
def test_a_driver_that_stops_answering_ends_the_job(machine, measure):
    with pytest.raises(UserError, match="NVML has stopped answering"):
        measure(NONE, before=lambda *_: machine.set(nvml_error=999))


@pytest.mark.long
def test_cublas_is_right_for_every_kind_that_it_has(machine):
    kinds = [("gemm", dtype) for dtype in ("fp16", "bf16", "fp32", "int8")] + [("complex", "fp32")]
    problems = [
        problem(12, 20, 28, batch, dtype, layout, op)
        for (op, dtype), layout, batch in itertools.product(kinds, PLAIN_LAYOUTS, (1, 3))
    ]
    runner = machine.runner(busy_cards="use")
    library = runner.cache.library_path(runner.context.runtime.vendor_gemm.library)
    *results, odd = runner.map(
        lambda supervisor, each: supervisor.measure(each, library, cublas_kernel(each.kind)),
        [*problems, problem(12, 20, 27, dtype="int8")],
    )
    assert [(each.status, each.detail) for each in results] == [("ok", "")] * 40
    assert (odd.status, "multiples of 4" in odd.detail) == ("refused", True)


@pytest.mark.parametrize(("arch", "card"), [("sm80", "8.0 108 A100"), long("sm90", "9.0 132 H100")])
@pytest.mark.long
def test_only_the_vendors_library_may_sum_the_parts_of_k_in_16_bits(
    machine, monkeypatch, arch, card
):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(machine.home / "lib"), prepend=":")
    machine.set_cards(f"GPU {card}")
    runner, deep = machine.runner(arch=arch, busy_cards="use"), problem(8, 8, 2048, dtype="bf16")
    vendors = runner.cache.library_path(runner.context.runtime.vendor_gemm.library)
    libraries = [vendors, shutil.copy(vendors, machine.folder / "ours.so")]
    results = runner.map(
        lambda supervisor, each: supervisor.measure(deep, each, cublas_kernel(deep.kind)), libraries
    )
    assert [each.status for each in results] == ["ok", "wrong_result"]


@pytest.mark.parametrize("kind", [{"op": "planar"}, {"op": "sparse"}, {"out_dtype": "fp32"}])
def test_cublas_has_no_other_kind(kind):
    assert cublas_kernel(problem(32, 32, 32, **kind).kind) is None
