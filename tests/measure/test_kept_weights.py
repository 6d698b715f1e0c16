"""What a worker keeps while only M changes, which must never show in a result."""

import hashlib
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from support import kernel, problem, source_of
from tilesweep.core.measurement import Rigour
from tilesweep.core.problem import Op
from tilesweep.core.status import Status
from tilesweep.measure import limits
from tilesweep.measure.limits import kept_weights, weights_key
from tilesweep.measure.worker import exact_values, reference
from tilesweep.measure.worker.operands import draw_weights, make_operands
from tilesweep.measure.worker.reference import KnownRows, make_references

KERNEL = kernel({**kernel().axes, "l1_n": 128, "l0_n": 128}, layout="rc")
BUNDLED = [op for op in Op if op.is_bundled]


@pytest.fixture
def small_weights_too(monkeypatch):
    monkeypatch.setattr(limits, "_KEPT_ELEMENTS", 1)


def problem_of(op, m, layout="rc"):
    groups = {"m": (m - 9, 0, 5), "k": (100, 0, 28)}.get(op.grouped_axis, ())
    return problem(m, 32, 128, 1, op.usual_dtype, layout, op, groups)


def bytes_of(operands):
    return {name: x.tobytes() for name, x in (operands.stored | operands.initial).items()}


def assert_same_answers(ours, theirs):
    for one, other in zip(ours, theirs, strict=True):
        # The last bits of a sum depend on the shape that the BLAS gets.
        np.testing.assert_allclose(one.expected, other.expected, rtol=1e-6, atol=1e-9)


@pytest.mark.usefixtures("small_weights_too")
@pytest.mark.parametrize("layout", ["rc", "cr"])
@pytest.mark.parametrize("op", BUNDLED)
def test_inputs_and_answers_are_the_same_after_any_other_m(op, layout):
    first, known = problem_of(op, 96, layout), KnownRows()
    weights = {exact: draw_weights(first, 3, exact=exact) for exact in (False, True)}
    assert weights[False].stored
    for m in (96, 32, 128, 64):
        tested = problem_of(op, m, layout)
        assert weights_key(tested) == weights_key(first)
        for exact in (True, False):
            kept = make_operands(tested, 3, exact=exact, weights=weights[exact])
            fresh = make_operands(tested, 3, exact=exact)
            assert bytes_of(kept) == bytes_of(fresh)
        answers = make_references(tested, kept, known=known)
        assert_same_answers(answers, make_references(tested, fresh))


@pytest.mark.usefixtures("small_weights_too")
@pytest.mark.parametrize("op", [op for op in BUNDLED if op.spec.pointwise])
def test_exact_products_cancel_when_the_weights_are_drawn_first(op, monkeypatch):
    tested = problem_of(op, 32)
    few = make_operands(tested, 5, exact=True)
    monkeypatch.setattr(exact_values.ExactValues, "uncancelled", lambda *_: slice(None))
    every = make_operands(tested, 5, exact=True)
    assert_same_answers(*(make_references(tested, replace(x, exact=False)) for x in (few, every)))


@pytest.mark.usefixtures("small_weights_too")
def test_each_row_of_the_reference_is_worked_out_once(monkeypatch):
    rows, compute, known = Counter(), reference.compute, KnownRows()

    def counted(tested, inputs, outputs):
        rows[tested.shape.m] += outputs[0].values.shape[1]
        compute(tested, inputs, outputs)

    monkeypatch.setattr(reference, "compute", counted)
    for tested in (problem_of(Op.GEMM, m) for m in (48, 16, 80, 79)):
        make_references(tested, make_operands(tested, 0), known=known)
    assert rows == {48: 48, 80: 32}


def test_only_problems_that_differ_in_m_alone_share_weights():
    others = [
        problem(8, 1024, 1024),
        problem(8, 1024, 1024, batch=2),
        problem(8, 1024, 1024, layout="rc"),
        problem(8, 1024, 1024, dtype="bf16"),
        problem(8, 2048, 1024),
        problem(8, 1024, 2048),
        problem(8, 1024, 1024, op="grouped_m", groups=(4, 4)),
        problem(8, 1024, 1024, op="grouped_m", groups=(4, 4, 0)),
        problem(8, 1024, 1024, op="grouped_k", groups=(1000, 24)),
        problem(8, 1024, 1024, op="grouped_k", groups=(24, 1000)),
        problem(8, 64, 64),
        problem(9, 64, 64),
    ]
    assert len({weights_key(each) for each in others}) == len(others)
    assert weights_key(problem(9, 1024, 1024)) == weights_key(others[0])


def test_the_inputs_of_kept_weights_are_those_of_the_cached_results():
    """If they must change, see METHOD."""
    tested = problem(3, 1024, 1024, layout="rc")
    drawn = (bytes_of(make_operands(tested, 7, exact=exact)) for exact in (False, True))
    joined = b"".join(array for each in drawn for array in each.values())
    assert hashlib.sha256(joined).hexdigest()[:16] == "3fbde86c68b46b85"


def weight_at(m):
    tested = problem(m, 1024, 1024, layout="rc")
    assert kept_weights(tested)
    return tested


def test_a_result_does_not_depend_on_the_workers_last_problem(lab):
    library = lab.library(KERNEL.name, source_of(KERNEL))
    # AGAIN leaves the exact weights on the device.
    steps = [(40, Rigour.AGAIN), (7, Rigour.ONCE), (50, Rigour.FINAL), (41, Rigour.FINAL)]

    def results(steps):
        measure = lab.supervisor.measure
        return [measure(weight_at(m), library, KERNEL.name, rigour=x) for m, x in steps]

    lab.supervisor.start()
    forwards, workers = results(steps), len(lab.supervisor.worker_ids)
    lab.supervisor.measure(problem(8, 16, 16, layout="rc"), library, KERNEL.name)
    assert forwards == results(steps[::-1])[::-1]
    assert {each.status for each in forwards} == {Status.OK}
    # A failure would have been tried again in a new one.
    assert len(lab.supervisor.worker_ids) == workers


def test_a_kernel_that_is_wrong_only_at_a_later_m_is_caught(lab):
    wrong = source_of(KERNEL).replace("mmad.k = depth;", "mmad.k = depth - (m == 7);")
    library = lab.library(KERNEL.name, wrong)
    results = [lab.supervisor.measure(weight_at(m), library, KERNEL.name) for m in (8, 7)]
    assert [each.status for each in results] == [Status.OK, Status.WRONG_RESULT]


def test_a_problem_with_no_operands_leaves_the_last_one_set_up(lab):
    library = lab.library(KERNEL.name, source_of(KERNEL))
    usual, odd = problem(8, 16, 16, layout="rc"), problem(8, 8, 30, dtype="int8", op="sparse")
    lab.supervisor.start()
    workers = len(lab.supervisor.worker_ids)
    statuses = [lab.supervisor.measure(x, library, KERNEL.name).status for x in (usual, odd, usual)]
    assert statuses == [Status.OK, Status.REFUSED, Status.OK]
    assert len(lab.supervisor.worker_ids) == workers
