"""Checking a sample of a result, and the emulator's computing only that."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import CHIP, kernel, problem, reference_of, sample_of, source_of
from tilesweep.backends.ascend.toolchain.emulator import kernel_toolchain
from tilesweep.core.measurement import KernelError
from tilesweep.core.status import Status
from tilesweep.families.catlass.common import CATLASS
from tilesweep.families.tiling import tile
from tilesweep.measure.limits import is_large
from tilesweep.measure.worker import reference
from tilesweep.measure.worker.device_library import Buffer
from tilesweep.measure.worker.operands import make_operands
from tilesweep.measure.worker.sample import check_sample

KERNEL = kernel()
# 35 tiles, of which the first of 20 cores has two.
PROBLEM = problem(200, 150, 70)
PROBLEMS = [
    problem(70, 50, 40, batch=2, layout="cc", dtype="bf16"),
    problem(1, 100, 40, layout="rz"),
    problem(60, 40, 33, op="grouped_m", groups=(21, 0, 38, 1)),
    problem(33, 17, 40, op="grouped_k", groups=(10, 30)),
    problem(40, 50, 64, batch=2, op="quant", dtype="int8"),
    problem(40, 50, 64, dtype="int8"),
    problem(40, 50, 16, op="gelu"),
    problem(40, 50, 16, 3, op="einsum", layout="cs"),
    problem(40, 50, 16, 2, op="bias"),
    problem(40, 50, 16, 2, op="accumulate"),
    problem(40, 50, 64, 2, op="dequant_asymm", dtype="int8"),
    problem(40, 50, 64, 2, op="dequant_token", dtype="int8"),
]


class Card:
    """It holds the right result of a problem, and counts the bytes that leave it."""

    def __init__(self, tested, seed=0):
        inputs = make_operands(tested, seed)
        self.sample = sample_of(tested, inputs, seed)
        right = reference_of(tested, inputs).expected.reshape(-1, tested.shape.n)
        self.output = right.astype(tested.kind.out_dtype.numpy)
        self.copied = 0

    def download(self, buffer, offset, size):
        self.copied += size
        return self.output.ravel().view(np.uint8)[offset : offset + size]

    def check(self):
        return check_sample(self.sample, self, Buffer(0, self.output.nbytes), has_gaps=False)


@pytest.mark.parametrize("tested", PROBLEMS, ids=str)
def test_any_one_wrong_tile_of_the_smallest_size_is_caught(tested):
    card = Card(tested)
    assert card.check()[0] <= 0.51
    right, m = card.output.copy(), tested.shape.m
    heights = tested.groups if tested.kind.op == "grouped_m" else [m] * tested.output_matrices
    in_memory = np.arange(len(right))
    if tested.kind.op == "einsum":
        in_memory = in_memory.reshape(m, -1).T.ravel()
    for first, height in zip(np.cumsum([0, *heights]), heights, strict=False):
        for row, column in itertools.product(range(0, height, 16), range(0, tested.shape.n, 16)):
            card.output = right.copy()
            rows = in_memory[first + row : first + min(row + 16, height)]
            card.output[rows, column : column + 16] += 64
            with pytest.raises(KernelError, match="sampled elements are wrong"):
                card.check()


@settings(max_examples=20)
@given(st.integers(1, 90), st.integers(1, 90), st.integers(0, 2**32))
def test_a_wrong_last_row_or_column_is_caught_and_located(m, n, seed):
    for edge, words in ((np.s_[-1], f"row {m - 1},"), (np.s_[:, -1], f"column {n - 1},")):
        card = Card(problem(m, n, 8), seed)
        card.output[edge] = np.nan
        with pytest.raises(KernelError, match=words):
            card.check()


def test_a_sample_costs_a_fraction_of_the_copying_and_of_the_arithmetic():
    card = Card(problem(1024, 32768, 1))
    _, compared = card.check()
    assert compared == card.sample.expected.size < card.output.size / 240
    assert card.copied < card.output.nbytes / 15


@pytest.mark.parametrize("tested", PROBLEMS, ids=str)
def test_the_reference_is_the_same_in_small_pieces(tested, monkeypatch):
    inputs = make_operands(tested, 0)
    whole = reference_of(tested, inputs)
    monkeypatch.setattr(reference, "_MULTIPLIED", 7 * 2048)
    monkeypatch.setattr(reference, "_COMPARED", 30)
    assert np.allclose(reference_of(tested, inputs).expected, whole.expected, rtol=1e-6)
    output = whole.expected.astype(tested.kind.out_dtype.numpy)
    output[-31] += 64
    with pytest.raises(KernelError, match=f"1 of {output.size} elements"):
        whole.check(output.view(np.uint8))


def test_a_large_operand_repeats_but_none_of_its_rows_does(monkeypatch):
    monkeypatch.setattr("tilesweep.measure.worker.random_values._PERIOD", 1009)
    (a,) = make_operands(problem(200, 1, 64), 0).stored["A"]
    assert (a.ravel()[1009:] == a.ravel()[:-1009]).all()
    assert len(np.unique(a, axis=0)) == 200


def test_the_default_problems_are_not_large():
    assert not is_large(problem(256, 4096, 4096))
    assert is_large(problem(257, 4096, 4096))
    assert is_large(problem(1, 24576, 4096))


def run(lab, text=None, tested=PROBLEM, chosen=KERNEL, toolchain=None):
    """Return the results with a sample, and in full."""
    library = lab.library(chosen.name, text or source_of(chosen), toolchain)
    return [lab.supervisor.measure(tested, library, chosen.name, sampled=x) for x in (True, False)]


def test_the_emulator_times_every_core_and_computes_one(lab):
    sampled, whole = run(lab)
    assert (sampled.status, sampled.time_us) == (Status.OK, whole.time_us)
    # Two tiles of 2 x 2 fractals, and at most the first row and column besides.
    assert 8 <= round(sampled.verified * PROBLEM.output_elements) <= 18
    assert whole.verified == 1


@pytest.mark.parametrize(
    ("old", "new", "statuses"),
    [
        ("mmad.k = depth;", "mmad.k = depth - 1;", ["wrong_result"] * 2),
        (
            "AscendC::Fixpipe(",
            "if (AscendC::GetBlockIdx() != 7) AscendC::Fixpipe(",
            ["wrong_result"] * 2,
        ),
        ("if (m_fractals * n_fractals < 10)", "if (false)", ["hazard"] * 2),
        (
            "mmad.k = depth;",
            "mmad.k = depth - (AscendC::GetBlockIdx() == 7);",
            ["ok", "wrong_result"],
        ),
    ],
)
def test_a_sample_misses_only_wrong_values_from_the_other_cores(lab, old, new, statuses):
    assert [each.status for each in run(lab, source_of(KERNEL).replace(old, new))] == statuses


def test_all_cores_compute_if_the_first_has_no_result(lab):
    backwards = "task = AscendC::GetBlockNum() - 1 - AscendC::GetBlockIdx();"
    text = source_of(KERNEL).replace("task = AscendC::GetBlockIdx();", backwards)
    sampled, _ = run(lab, text, problem(64, 64, 64))
    assert sampled.status is Status.OK
    assert sampled.verified >= 1 / 256


@pytest.mark.parametrize(
    ("family", "tested"),
    [
        ("09_splitk_matmul", problem(64, 64, 4096)),
        ("37_streamk_matmul", problem(200, 150, 512)),
        ("27_matmul_gelu", problem(400, 300, 64, op="gelu")),
        ("12_quant_matmul", problem(400, 300, 64, op="quant", dtype="int8", layout="rc")),
        ("06_optimized_matmul_padding_ab", problem(250, 500, 1000)),
    ],
)
def test_cores_that_pass_data_on_never_spoil_a_sample(lab, catlass, family, tested):
    toolchain = kernel_toolchain(lab.compiler, CHIP, CATLASS, Path(catlass))
    chosen = kernel(tile(32, 32, 64, l0_k=32), family, tested.kind.dtype, tested.kind.layout)
    sampled, whole = run(lab, None, tested, chosen, toolchain)
    assert (sampled.status, sampled.time_us, whole.status) == (Status.OK, whole.time_us, Status.OK)
    assert 0 < sampled.verified < 0.01
