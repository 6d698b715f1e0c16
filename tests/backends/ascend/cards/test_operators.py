"""CANN's own operators as the rivals of each op's winner, on the stand-in card."""

import shutil

import pytest

from aclnn_cases import A2, AFTER_CANN_9_0, ON_950, ON_A2, ONLY_ON_950, case, experts
from support import CHIP, best, summary
from tilesweep.backends.ascend.cards.aclnn.operators import NoOperatorError, operator_call
from tilesweep.backends.ascend.cards.npus import Npus
from tilesweep.backends.ascend.cards.setup import choose_device
from tilesweep.backends.ascend.toolchain import npu
from tilesweep.core.problem import Op
from tilesweep.core.settings import parse_settings
from tilesweep.core.status import Timer
from tilesweep.families.registry import all_families
from tilesweep.hardware.chip import find_chip
from tilesweep.measure.cards.device import DeviceContext
from tilesweep.measure.cards.runner import Runner
from tilesweep.store.cache import Cache
from tilesweep.toolchain.compiler import host_compiler

# The stand-in card's costs.
ACLNN_US, COLD_US, EVENT_GAP_US = 30, 5, 2
QUANT_NZ, SWIGLU = case("quant", "int8", "rs"), experts("grouped_swiglu", "int8", "rz")


@pytest.fixture
def measure(machine):
    """Check and time the operators of some problems, in one worker for as long as it lasts."""
    settings = parse_settings({"device": "npu", "cards": "0", "l2_cache": "warm"})
    _, cards = choose_device(settings)
    cache, toolchain = Cache(machine.cache_dir), npu.kernel_toolchain(cards.cann, CHIP)
    runtime = npu.build_runtime(host_compiler(), cards.cann, toolchain, cache)
    launcher = cache.library_path(runtime.vendor_gemm.library)

    def run(*problems, timer=Timer.MSPTI):
        runner = Runner(DeviceContext(cards, runtime, timer), cache, CHIP)
        return runner.map(lambda each, tested: each.measure(tested, launcher, "aclnn"), problems)

    return run


def outcomes(results):
    return [f"{each.status}: {each.detail}" if each.detail else each.status for each in results]


@pytest.mark.parametrize(("soc", "cases"), [(A2, ON_A2), (ON_950, ONLY_ON_950)], ids=["a2", "950"])
def test_each_operator_is_verified_and_timed(machine, measure, soc, cases):
    machine.set_chip(find_chip("a2" if soc == A2 else "950"))
    for name, problems in cases.items():
        assert {operator_call(each, soc).name for each in problems} == {name}
    problems = [each for some in cases.values() for each in some]
    results = measure(*problems, timer=Timer.EVENTS)
    found = dict(zip(map(str, problems), outcomes(results), strict=True))
    assert found == dict.fromkeys(found, "ok")
    assert {round(each.time_us) for each in results} == {ACLNN_US + EVENT_GAP_US}


def test_the_cases_cover_every_op_that_has_an_operator():
    covered = {x.kind.op for cases in (ON_A2, ONLY_ON_950) for some in cases.values() for x in some}
    assert set(Op) - covered == {"complex", "planar", "sparse"}


@pytest.mark.parametrize(
    ("tested", "why"),
    [
        (case("complex", "fp32", "rr"), "none of CANN's operators computes complex"),
        (case("gelu", "fp16", "rr"), "only on the 950"),
        (case("dequant", "int8", "rc", batch=2), "one set of scales for a whole batch"),
        (case("grouped_k", "fp16", "rr", groups=(72,)), "only in the layout cr"),
        (experts("grouped_quant", "int8", "rz", n=48), "only in whole fractals"),
        (experts("grouped_swiglu", "int8", "rs"), "only the layout rz"),
    ],
    ids=["complex", "gelu", "dequant", "grouped_k", "grouped_quant", "grouped_swiglu"],
)
def test_a_problem_that_no_operator_computes_is_declined_with_the_reason(tested, why):
    with pytest.raises(NoOperatorError, match=why):
        operator_call(tested, A2)


def test_an_operator_is_planned_once_for_a_batch_of_launches_if_it_can_be_repeated(
    machine, measure
):
    (repeated,) = measure(QUANT_NZ)
    plans, launches = len(machine.events("plan")), len(machine.events("kernel")) // 2
    assert plans < launches / 4
    machine.set(aclnn_repeats=0)
    (single,) = measure(QUANT_NZ)
    assert len(machine.events("plan")) - plans > launches
    assert [repeated.time_us, single.time_us] == pytest.approx([ACLNN_US] * 2, abs=0.002)


@pytest.mark.long
def test_an_operators_own_refusal_and_its_failed_launch_are_told(machine, measure):
    machine.set(aclnn_launch_status=561002)
    assert outcomes(measure(SWIGLU, case("gemm", "fp32", "rz"))) == [
        "device_fault: aclnnGroupedMatmulSwigluQuantWeightNZ returned 561002",
        "refused: aclnnMatmulWeightNz returned 161002: EZ1001: expected b->Is16Bit()",
    ]


@pytest.mark.long
def test_what_a_cann_lacks_costs_only_those_operators(machine, measure):
    (newer,), library = (
        AFTER_CANN_9_0["aclnnTransposeBatchMatMulWeightNz"],
        "libopapi_transformer.so",
    )
    (machine.home / "lib64" / library).write_text("cut short")
    lacking, broken, present = outcomes(measure(newer, SWIGLU, QUANT_NZ))
    assert lacking.startswith("refused: this CANN has no aclnnTransposeBatchMatMulWeightNz")
    assert broken.startswith("refused: this CANN has no aclnnGroupedMatmulSwigluQuantWeightNZ")
    assert library in broken
    assert present == "ok"


@pytest.mark.long
def test_operators_are_also_found_in_the_one_library_of_an_older_cann(machine, measure):
    shutil.move(machine.home / "lib64/libopapi_nn.so", machine.home / "lib64/libopapi.so")
    assert outcomes(measure(QUANT_NZ)) == ["ok"]


def sweep_default_tile(machine, family, **keys):
    space = {axis: [value] for axis, value in all_families()[family].default_tile.items()}
    return machine.sweep(families=family, op=all_families()[family].op, space=space, **keys)


@pytest.mark.long
@pytest.mark.parametrize(
    ("family", "keys", "aclnn_us", "beats"),
    [
        ("ascendc_quant", {"layout": "rz"}, 2, False),
        ("ascendc_grouped", {"groups": 4}, 300, True),
        ("ascendc_grouped_swiglu", {"groups": 4}, 2, False),
    ],
)
def test_a_sweep_ships_a_winner_only_if_it_beats_the_operator(
    machine, tilesweep, family, keys, aclnn_us, beats
):
    machine.set(aclnn_us=aclnn_us)
    folder = sweep_default_tile(machine, family, shapes="24x64x128", **keys)
    (winner,) = best(folder).to_dict("records")
    assert winner["vendor_us"] == pytest.approx(aclnn_us + COLD_US)
    assert winner["beats_vendor"] == (winner["shipped_kernel"] == winner["kernel"]) == beats
    assert (winner["declined"] == "the vendor's operator was not beaten") != beats
    assert ("use the kernel" if beats else "keep aclnn") in summary(folder)
    assert ("the kernel beats it" if beats else "keep aclnn") in tilesweep("best", str(folder))[1]


@pytest.mark.long
def test_a_sweep_says_why_a_problem_has_no_operator_and_goes_on(machine, tilesweep):
    shapes = "8x48x128,8x64x128"
    folder = sweep_default_tile(machine, "ascendc_grouped_quant", shapes=shapes, groups=2)
    padded, whole = best(folder).to_dict("records")
    why = "aclnnGroupedMatmulWeightNz takes NZ weights only in whole fractals"
    assert padded["vendor_detail"].startswith(why)
    assert padded["shipped_kernel"] == padded["kernel"]
    assert whole["vendor_us"] == pytest.approx(ACLNN_US + COLD_US)
    assert f"No time for aclnn: {why}" in summary(folder)
    assert f"aclnn   no time: {why}" in tilesweep("best", str(folder))[1]
    assert tilesweep("report", str(folder))[0] == 0
    assert f"No time for aclnn: {why}" in (folder / "report.html").read_text()


MISDESCRIBING_WORKER = """
from dataclasses import replace
from tilesweep.backends.ascend.cards import npu_device
from tilesweep.backends.ascend.cards.aclnn.arguments import *

def wrong(x):
    if isinstance(x, TensorList):
        return TensorList(wrong(x.only))
    return {mistake} if isinstance(x, View) and x.operand == {operand!r} else x

def misdescribed(problem, soc, right=npu_device.operator_call):
    call = right(problem, soc)
    return replace(call, arguments=tuple(map(wrong, call.arguments)))

npu_device.operator_call = misdescribed
npu_device.serve(npu_device.Worker(npu_device.NpuDevice))
"""


@pytest.mark.long
@pytest.mark.parametrize(
    ("tested", "operand", "mistake", "status"),
    [
        (
            case("quant", "int8", "rs", n=64, k=64),
            "B",
            "replace(x, strides=(64, 1))",
            "wrong_result",
        ),
        (QUANT_NZ, "B", "replace(x, fractals=(1, 1, 16, 32))", "refused"),
        (QUANT_NZ, "token_scales", "replace(x, dtype=AclType.FLOAT16, make=None)", "refused"),
        (
            experts("grouped_quant", "int8", "rz"),
            "channel_scales",
            "replace(x, make=None)",
            "wrong_result",
        ),
        (
            experts("grouped_quant", "int8", "rz"),
            "channel_scales",
            "replace(x, strides=(0, 1))",
            "wrong_result",
        ),
    ],
    ids=["untransposed", "storage", "type", "unconverted", "first_groups_scales"],
)
def test_a_wrong_description_of_a_tensor_gets_no_time(
    machine, measure, monkeypatch, tested, operand, mistake, status
):
    script = machine.folder / "misdescribing.py"
    script.write_text(MISDESCRIBING_WORKER.format(operand=operand, mistake=mistake))
    monkeypatch.setenv("PYTHONPATH", str(machine.folder), prepend=":")
    monkeypatch.setattr(Npus, "worker_module", script.stem)
    (result,) = measure(tested)
    assert (result.status, result.time_us) == (status, None)
