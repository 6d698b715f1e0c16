"""An export, built with its own Makefile and called from C++ on the emulator."""

import random
import subprocess

import pytest

from results.export.exports import (
    AWKWARD,
    BAD_ARGUMENT,
    DECLINED,
    OK,
    Caller,
    build,
    export,
    make,
    python_picks,
    table,
)
from results.export.replays import Replayer
from support import COMPILER, problem


@pytest.fixture(scope="module")
def caller(swept, tmp_path_factory):
    out = export(swept, tmp_path_factory.mktemp("built") / AWKWARD)
    build(out)
    return Caller(out)


def test_tuned_shapes_match_numpy_with_the_tables_kernel(caller):
    served = [row for row in table(caller.out)["problems"] if row["kernel"]]
    assert len(served) == 8
    for row in served:
        wanted = problem(row["m"], row["n"], row["k"], row["batch"], layout=row["layout"])
        assert caller.run(wanted).words == row["kernel"]


@pytest.mark.parametrize(
    ("untuned", "tuned"),
    [
        (problem(97, 83, 171), 0),
        (problem(1, 600, 70, layout="rc"), 3),
        (problem(50, 60, 70, batch=3), 4),
    ],
)
def test_an_untuned_shape_is_declined_or_gets_the_nearest_kernel(caller, untuned, tuned):
    assert caller.ask([untuned], nearest=False) == [(DECLINED, -1, 0, "this problem was not tuned")]
    assert caller.run(untuned, nearest=True).tuned == tuned


@pytest.mark.parametrize(
    ("wanted", "status", "words"),
    [
        (problem(200, 200, 32), DECLINED, "vendor's operator was not beaten"),
        (problem(210, 200, 32), DECLINED, "not beaten on the nearest"),
        (problem(7, 9, 300), DECLINED, "no kernel worked (hazard)"),
        (problem(96, 80, 160, dtype="bf16"), DECLINED, "no tuned kernel can run"),
        (problem(2**16, 64, 2**15, layout="rc"), DECLINED, "no tuned kernel can run"),
        (problem(2**32 + 96, 80, 160), DECLINED, "too large"),
        (problem(0, 80, 160), DECLINED, "a size is 0"),
        (problem(-1, 80, 160), BAD_ARGUMENT, "negative"),
        (problem(96, 80, 160, groups=[96]), BAD_ARGUMENT, "only a grouped op"),
        (problem(96, 80, 160, op="grouped_m", groups=[90, 7]), BAD_ARGUMENT, "don't add up"),
    ],
)
def test_what_even_the_nearest_rule_turns_down(caller, wanted, status, words):
    (answer,) = caller.ask([wanted], nearest=True)
    assert answer.status == status
    assert words in answer.words


def test_python_and_the_header_pick_the_same_nearest_shape(caller, swept):
    draw = random.Random(0)
    # Powers of two make ties, and the largest make operands of over 32 bits.
    sizes = [*(2**power for power in range(18)), 7, 9, 48, 80, 96, 160, 200, 300]
    problems = [
        problem(*draw.choices(sizes, k=3), draw.choice([1, 1, 2, 5]), layout=layout)
        for layout in ("rr", "rc") * 250
    ]
    answers = caller.ask(problems, nearest=True)
    assert [answer.tuned for answer in answers] == python_picks(swept, problems)
    assert {answer.tuned for answer in answers} >= {-1, 0, 1, 2, 3, 4, 5, 6, 7, 9}
    assert {answer.status for answer in answers} == {OK, DECLINED}


def test_a_graph_replays_a_plan_that_was_made_during_its_capture(caller):
    assert Replayer(caller.out).replay(problem(97, 83, 171)).startswith("ascendc_matmul")


def test_labels_reach_a_program_unchanged(caller, labels):
    assert caller.labels()[: len(labels)] == labels


def test_the_interface_is_plain_c(caller):
    flags = ["-x", "c", "-std=c99", "-pedantic", "-Werror", "-fsyntax-only"]
    assert not subprocess.call([*COMPILER.command, *flags, caller.out / "tilesweep_gemm.h"])


def test_make_names_what_is_missing(caller):
    assert "set_env.sh" in make(caller.out, "DEVICE=npu", "ASCEND_HOME_PATH=").stderr
    assert "must be npu or emulator" in make(caller.out, "DEVICE=gpu").stderr
