"""Inputs whose sums are exact, and the launches after the first."""

from dataclasses import replace

import numpy as np
import pytest

from support import kernel, problem, reference_of, source_of, stored_bytes
from tilesweep.core.measurement import KernelError, Rigour
from tilesweep.core.problem import Op
from tilesweep.core.status import Status
from tilesweep.measure.worker import exact_values
from tilesweep.measure.worker.operands import make_operands

KERNEL = kernel()
PROBLEM = problem(70, 50, 130)


def problem_of(op, layout, k):
    groups = {"m": (20, 0, 12), "k": (k // 3, 0, k - k // 3)}.get(op.grouped_axis, ())
    batch = 1 if groups or op in (Op.QUANT, Op.W4A8) else 2
    return problem(32, 8 if op is Op.W4A8 else 9, k, batch, op.usual_dtype, layout, op, groups)


@pytest.mark.parametrize("layout", ["rr", "cc", "rs"])
@pytest.mark.parametrize("op", [op for op in Op if op.spec.pointwise])
def test_the_products_that_are_left_out_do_cancel(op, layout, monkeypatch):
    for k in (32, 96) if op in (Op.SPARSE, Op.W4A8) else (1, 2, 3, 4, 5, 64, 301):
        has_nz = op.parts == 1 and op is not Op.GROUPED_K
        tested = problem_of(op, layout if has_nz else layout.replace("s", "c"), k)
        few = make_operands(tested, 5, exact=True)
        with monkeypatch.context() as patch:
            patch.setattr(exact_values.ExactValues, "uncancelled", lambda *_: slice(None))
            every = make_operands(tested, 5, exact=True)
        assert [array.nbytes for array in few.stored.values()] == stored_bytes(tested)
        assert all(array.flags.c_contiguous for array in few.stored.values())
        answers = (reference_of(tested, replace(x, exact=False)).expected for x in (few, every))
        assert np.array_equal(*answers)


@pytest.mark.parametrize("dtype", ["fp16", "bf16", "fp32"])
@pytest.mark.parametrize("k", [7, 4096, 2**22 + 1])
def test_fp32_sums_pass_in_any_order_and_the_least_product_is_missed(dtype, k):
    tested = problem(1, 1, k, dtype=dtype)
    operands = make_operands(tested, 1, exact=True)
    reference = reference_of(tested, operands)
    products = np.prod([x.ravel().astype(np.float32) for x in operands.stored.values()], axis=0)

    def check(total):
        return reference.check(np.array([total]).astype(tested.kind.out_dtype.numpy).view(np.uint8))

    for order in (products, products[::-1], np.concatenate([products[::2], products[1::2]])):
        assert check(np.cumsum(order)[-1]) == 0
    for lost in (exact_values.UNIT, -exact_values.UNIT):
        with pytest.raises(KernelError):
            check(products.sum(dtype=np.float64) - lost)
    assert np.abs(products).min() >= exact_values.UNIT


@pytest.mark.parametrize("k", [64, 61440, 2**21])
def test_partial_sums_in_fp16_fail(k):
    tested = problem(2, 2, k)
    operands = make_operands(tested, 1, exact=True)
    a, b = (x[0].astype(np.float32) for x in operands.stored.values())
    halves = [(a[:, half] @ b[half]).astype(np.float16) for half in np.split(np.arange(k), 2)]
    with pytest.raises(KernelError):
        reference_of(tested, operands).check(sum(halves).ravel().view(np.uint8))


def test_the_answer_for_exact_inputs_is_no_larger_than_the_output():
    reference = reference_of(PROBLEM, make_operands(PROBLEM, 0, exact=True))
    assert reference.expected.nbytes == PROBLEM.output_bytes


# It still launches, but finds no rows to do.
IDLE = "{ static const int64_t no_rows[] = {1, 0, 50, 130, 0}; shape = no_rows; }"
LAUNCH = "  TILESWEEP_LAUNCH(Entry"
# Each is host code before the launch, with 64 bytes of workspace.
STATEFUL = {
    "stops after its first launch": "static int launches = 0; if (launches++) IDLE;",
    "needs the workspace that it first met": (
        "auto* flag = (uint8_t*)workspace; if (*flag == 7) IDLE; *flag = 7;"
    ),
    "keeps the first addresses": (
        "static std::remove_cv_t<std::remove_reference_t<decltype(operands[0])>> kept[] = "
        "{operands[0], operands[1], operands[2]}; operands = kept;"
    ),
    "takes poison for a clean workspace": "if (*(int8_t*)workspace > 0) IDLE;",
}


def spoilt(fault):
    text = source_of(KERNEL).replace("uint32_t cores) {", "uint32_t cores) { return 64;")
    assert text.count(LAUNCH) == 1
    return "#include <type_traits>\n" + text.replace(LAUNCH, f"{fault}\n{LAUNCH}").replace(
        "IDLE", IDLE
    )


@pytest.mark.parametrize(
    ("fault", "caught_by", "words"),
    [
        ("stops after its first launch", Rigour.AGAIN, "sums are exact: 3500 of 3500"),
        ("needs the workspace that it first met", Rigour.AGAIN, "3500 were never written"),
        ("keeps the first addresses", Rigour.FINAL, "on other buffers"),
        ("takes poison for a clean workspace", Rigour.FINAL, "on other buffers"),
    ],
)
def test_a_kernel_with_a_memory_is_caught(lab, fault, caught_by, words):
    library = lab.library(KERNEL.name, spoilt(STATEFUL[fault]))
    with lab.supervise() as supervisor:
        result = supervisor.measure(PROBLEM, library, KERNEL.name, rigour=caught_by)
    assert result.status is not Status.OK
    assert words in result.detail


def test_a_right_kernel_passes_every_level_with_the_same_time_and_error(lab):
    library = lab.library(KERNEL.name, spoilt(""))
    results = [lab.supervisor.measure(PROBLEM, library, KERNEL.name, rigour=x) for x in Rigour]
    assert results[0].status is Status.OK
    assert results == results[:1] * 3
