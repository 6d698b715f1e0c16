"""The family that uses the Matmul object: its declaration, and its kernel against numpy."""

import functools
import itertools
import re

import numpy as np
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from support import CHIP, problem
from tilesweep.backends.ascend.emulator.clock import ClockSupervisor
from tilesweep.backends.ascend.toolchain.emulator import kernel_toolchain
from tilesweep.core.kernel import Kernel
from tilesweep.core.problem import DType, Layout
from tilesweep.core.status import Status
from tilesweep.families.ascendc.matmul_api_tiling import usage_of
from tilesweep.families.ascendc.structs.cube import FIELDS
from tilesweep.families.ascendc.structs.cube_rules import RANGES, RULES
from tilesweep.families.enumeration import broken_constraints, enumerate_tiles
from tilesweep.families.family import Target
from tilesweep.families.registry import all_families
from tilesweep.families.render import render
from tilesweep.families.rounding import cdiv
from tilesweep.hardware.chip import find_chip

FAMILY = all_families()["matmul_api"]
CHIPS = {"a2": CHIP, "950": find_chip("950")}


class ProblemOnDevice:
    """Every kind's kernel, from one compilation."""

    def __init__(self, lab, chip, supervisor):
        self.chip, self._supervisor = chip, supervisor
        texts = {
            self.name(kind): render(FAMILY, Kernel(self.name(kind), FAMILY.name, kind, {}))
            for kind in FAMILY.kinds
        }
        builds = lab.compile(texts, kernel_toolchain(lab.compiler, chip))
        assert all(build.library for build in builds.values()), builds
        self._libraries = {name: lab.cache.library_path(b.library) for name, b in builds.items()}

    @staticmethod
    def name(kind):
        return f"api_{kind.op}_{kind.dtype}_{kind.layout}"

    def measure(self, tile, problem, supervisor=None):
        name, arguments = self.name(problem.kind), FAMILY.arguments(tile, problem, self.chip)
        supervisor = supervisor or self._supervisor
        return supervisor.measure(problem, self._libraries[name], name, arguments)

    def time(self, tile, problem):
        assert broken(tile, problem, self.chip) == []
        result = self.measure(tile, problem)
        assert result.status is Status.OK, result.detail
        return result.time_us


@pytest.fixture(scope="module")
def a2(lab):
    return ProblemOnDevice(lab, CHIP, lab.supervisor)


@pytest.fixture(scope="module")
def on_950(lab):
    with lab.supervise(CHIPS["950"]) as supervisor:
        yield ProblemOnDevice(lab, CHIPS["950"], supervisor)


def target(chip):
    return Target(chip, DType.FP16, DType.FP16)


def broken(tile, problem, chip):
    """Name the family's constraints that a tile breaks."""
    return [rule.name for rule in broken_constraints(FAMILY, tile, target(chip))] or [
        rule.name
        for rule in FAMILY.problem_constraints
        if not rule.holds(chip, problem, *(np.array(tile[axis]) for axis in rule.axes))
    ]


def struct_of(tile, problem, chip):
    return dict(zip(FIELDS, FAMILY.arguments(tile, problem, chip), strict=True))


def broken_rules(tile, problem, chip):
    """Name the rules of `tilesweep tiling matmul` that its struct breaks."""
    tiling, usage = (
        struct_of(tile, problem, chip),
        usage_of(problem.kind.dtype, problem.kind.layout),
    )
    rules = (r for r in (*RANGES, *RULES) if r.applies(usage, chip))
    return [r.name for r in rules if not r.holds(tiling, usage, chip)]


def tiling(base, steps=(1, 1, 1, 1), buffers=(2, 2), cores=(1, 1), order=0, db=(2, 2, 1)):
    """`steps` are along M, N, Ka and Kb, and `buffers` are A's and B's in L1."""
    depths = steps[0] * steps[2] * buffers[0], steps[1] * steps[3] * buffers[1]
    return dict(zip(FAMILY.wide.axes, (*cores, *base, *steps, *depths, order, *db), strict=True))


@st.composite
def problems(draw, sizes):
    layout = draw(st.sampled_from(Layout))
    m, n, k = (draw(sizes) for _ in range(3))
    if layout.b_nz:
        n, k = cdiv(n, 16) * 16, cdiv(k, 16) * 16
    dtype, op = draw(st.sampled_from(["fp16", "bf16"])), draw(st.sampled_from(["gemm", "bias"]))
    return problem(m, n, k, dtype=dtype, layout=layout, op=op)


@st.composite
def cases(draw):
    """Most are legal, and few are in `wide`."""
    drawn = draw(problems(st.sampled_from([1, 15, 16, 17, 256, 509]) | st.integers(1, 400)))
    base = [16 * draw(st.integers(1, 3) | st.integers(1, 12)) for _ in range(3)]
    k_tiles, one_or_two = cdiv(drawn.shape.k, base[2]), st.integers(1, 2)
    step_k = [draw(st.integers(1, 6) | st.integers(k_tiles, k_tiles + 1)) for _ in range(2)]
    steps = [draw(st.integers(1, 3)) if step >= k_tiles else 1 for step in step_k]
    return drawn, tiling(
        base,
        steps + step_k,
        draw(st.tuples(one_or_two, one_or_two)),
        draw(st.sampled_from([(1, 1), (1, 1), (1, 2), (2, 1), (3, 2), (4, 5), (1, 20), (20, 1)])),
        draw(st.integers(0, 1)),
        draw(st.tuples(one_or_two, one_or_two, one_or_two)),
    )


@settings(max_examples=250)
@given(cases())
@example((problem(1, 1, 1, op="bias"), tiling((128, 256, 64), cores=(4, 5))))
@example((problem(1031, 40, 37, layout="cr"), tiling((1024, 32, 16), (1, 1, 3, 3))))
@example((problem(17, 19, 8209, layout="rc"), tiling((16, 16, 1024), (1, 1, 4, 4))))
def test_legal_tilings_match_numpy(a2, case):
    drawn, tile = case
    assume(not broken(tile, drawn, CHIP))
    a2.time(tile, drawn)


@settings(max_examples=80)
@given(cases())
@example((problem(300, 1100, 70, op="bias"), tiling((64, 1024, 16))))
def test_legal_tilings_match_numpy_on_the_950(on_950, case):
    drawn, tile = case
    assume(not broken(tile, drawn, on_950.chip))
    on_950.time(tile, drawn)


@settings(max_examples=300)
@given(cases(), st.sampled_from(list(CHIPS.values())))
@example((problem(64, 512, 64, op="bias"), tiling((16, 272, 16))), CHIP)
@example((problem(64, 64, 64, op="bias"), tiling((128, 128, 64), (1, 1, 8, 8))), CHIP)
@example((problem(64, 64, 64), tiling((16, 16, 16), (2, 1, 2, 2))), CHIP)
@example((problem(64, 64, 64), tiling((16, 16, 16), (1, 1, 3, 2))), CHIP)
def test_the_family_and_the_checker_agree(case, chip):
    drawn, tile = case
    ours = {name.removesuffix("_with_bias") for name in broken(tile, drawn, chip)}
    theirs = set(broken_rules(tile, drawn, chip))
    assert ours <= theirs
    assert bool(ours) == bool(theirs)


@pytest.mark.parametrize(
    ("drawn", "tile", "message"),
    [
        (problem(64, 512, 64, op="bias"), tiling((16, 272, 16)), "fit in the bias table"),
        (problem(64, 64, 64, op="bias"), tiling((128, 128, 64), (1, 1, 8, 8)), "fit in L1"),
        (problem(64, 64, 64), tiling((16, 16, 16), (1, 2, 2, 2)), "unless stepKb covers K"),
        (problem(64, 64, 80), tiling((16, 16, 16), (1, 1, 1, 4)), "number of loads"),
        (problem(64, 64, 64), tiling((16, 16, 16), (1, 1, 3, 2)), "one of stepKa and stepKb"),
    ],
)
def test_the_object_rejects_what_each_problem_constraint_does(a2, drawn, tile, message):
    assert len(broken(tile, drawn, CHIP)) == 1
    result = a2.measure(tile, drawn)
    assert result.status is Status.HAZARD
    assert message in result.detail


@pytest.mark.parametrize("layout", ["rr", "cc"])
def test_rows_on_both_sides_of_the_stride_limit(a2, layout):
    for size in (65534, 65536):
        for shape in ((size, 3, 5), (3, size, 5), (3, 5, size)):
            drawn = problem(*shape, layout=layout)
            a2.time(FAMILY.heuristic(drawn, CHIP), drawn)


def test_nz_strips_further_apart_than_a_copy_can_step(a2):
    drawn = problem(2, 32, 66560, layout="rz")
    a2.time(tiling((16, 32, 256)), drawn)


@pytest.mark.parametrize(
    ("drawn", "reason"),
    [
        (problem(16, 24, 16, layout="rz"), "multiples of 16"),
        (problem(16, 16, 24, layout="cs"), "multiples of 16"),
        (problem(16, 2**17, 2**14), "under 2^31 elements"),
        (problem(16, 16, 16, batch=2), "no batch"),
    ],
)
def test_refusals(drawn, reason):
    assert reason in FAMILY.why_not(drawn)


def test_a_large_input_with_short_rows_is_not_refused():
    assert FAMILY.why_not(problem(16, 2**17, 2**14, layout="rc")) is None


def test_the_struct_is_filled_as_canns_host_code_fills_it():
    tile = tiling((128, 96, 64), (1, 1, 4, 2), cores=(3, 6), order=1, db=(2, 2, 2))
    filled = struct_of(tile, problem(1000, 70, 512, op="bias"), CHIP)
    assert {field: value for field, value in filled.items() if value} == {
        **{"usedCoreNum": 15, "M": 1000, "N": 70, "Ka": 512, "Kb": 512},
        **{"singleCoreM": 336, "singleCoreN": 16, "singleCoreK": 512},
        **{"baseM": 128, "baseN": 96, "baseK": 64, "depthA1": 8, "depthB1": 4},
        **{"stepM": 1, "stepN": 1, "stepKa": 4, "stepKb": 2, "isBias": 1, "iterateOrder": 1},
        **{"shareL1Size": 131072 + 49152 + 384, "shareL0CSize": 49152},
        **{"batchM": 1, "batchN": 1, "singleBatchM": 1, "singleBatchN": 1},
        **{"dbL0A": 2, "dbL0B": 2, "dbL0C": 2},
    }


@settings(max_examples=200)
@given(
    problems(st.integers(1, 300) | st.integers(1, 20000) | st.integers(1, 2**31 - 16)),
    st.sampled_from([*CHIPS.values(), find_chip("a3")]),
)
@example(problem(512, 640, 512, op="bias"), CHIP)
def test_the_baseline_is_always_legal(drawn, chip):
    tile = FAMILY.heuristic(drawn, chip)
    assert list(tile) == list(FAMILY.wide.axes)
    assert broken(tile, drawn, chip) == broken_rules(tile, drawn, chip) == []


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((4096, 5120, 4096), tiling((128, 256, 64), (1, 1, 4, 4), cores=(1, 20))),
        ((16, 4096, 4096), tiling((16, 208, 64), (1, 1, 8, 8), cores=(1, 20))),
        ((5120, 256, 128), tiling((128, 256, 64), (2, 1, 2, 2), cores=(20, 1))),
    ],
)
def test_the_baseline_is_the_documented_starting_point(shape, expected):
    assert FAMILY.heuristic(problem(*shape), CHIP) == expected


@functools.cache
def wide(arch):
    return enumerate_tiles(FAMILY, FAMILY.wide, target(CHIPS[arch]))


@pytest.mark.parametrize("arch", CHIPS)
def test_wide_is_small_and_varies_every_axis(arch):
    assert 10_000 < len(wide(arch)) <= 100_000
    assert all(len(np.unique(column)) > 1 for column in wide(arch).columns.values())
    assert broken_constraints(FAMILY, FAMILY.default_tile, target(CHIPS[arch])) == []


@pytest.mark.parametrize(
    ("tile", "expected"),
    [
        (tiling((32, 32, 32), (1, 1, 2, 1)), {"a_reuse": 1, "b_reuse": 1, "l1_k": 32}),
        (tiling((32, 32, 32), (1, 2, 4, 4)), {"a_reuse": 2, "b_reuse": 4, "l1_k": 128}),
        (tiling((32, 32, 32), (2, 1, 4, 4), order=1), {"a_reuse": 6, "b_reuse": 2}),
        (tiling((32, 32, 32), (4, 1, 4, 2), (1, 2)), {"a_reuse": 6, "l1_stages": 2}),
        (tiling((32, 32, 32), buffers=(1, 2), db=(2, 1, 2)), {"l1_stages": 1, "l0_stages": 1}),
        (tiling((32, 32, 32), cores=(20, 1)), {"cores": 8, "core_m": 16, "core_n": 192}),
    ],
)
def test_the_tile_that_the_model_sees(tile, expected):
    axes = {axis: np.array([value]) for axis, value in tile.items()}
    translated = FAMILY.as_tile(axes, problem(128, 192, 128))
    assert {key: translated[key].item() for key in expected} == expected


def test_the_object_loads_what_the_model_is_told(lab, a2, tmp_path):
    """The steps divide the 4 x 6 tiles, so that reuse is a whole number."""
    drawn, trace = problem(64, 96, 32), tmp_path / "trace"
    trace.touch()
    clock = ClockSupervisor(lab.context, lab.cache, CHIP, trace=(trace, 10**6))
    with clock, trace.open() as instructions:
        for *steps, order in itertools.product((1, 2, 4), (1, 3, 6), (1, 2), (1, 2), (0, 1)):
            if broken(tile := tiling((16, 16, 16), steps, order=order), drawn, CHIP):
                continue
            assert a2.measure(tile, drawn, clock).status is Status.OK
            copies = re.findall(r"\tMTE2\t.*\tbytes=(\d+)", instructions.read())
            told = FAMILY.as_tile({axis: np.array(value) for axis, value in tile.items()}, drawn)
            elements = 64 * 32 * 6 / told["a_reuse"] + 96 * 32 * 4 / told["b_reuse"]
            assert sum(map(int, copies)) == 2 * elements, tile


BASE, LONG_K, SHORT_K = (128, 128, 64), problem(256, 256, 1024), problem(512, 512, 128)
# So little work for each load that loads set the time.
THIN = {"base": (32, 32, 64), "steps": (1, 1, 2, 2), "db": (2, 2, 2)}


@pytest.mark.parametrize(
    ("drawn", "slower", "faster"),
    [
        pytest.param(LONG_K, {}, {"steps": (1, 1, 4, 4)}, id="longer-loads"),
        pytest.param(LONG_K, {"buffers": (1, 2)}, {}, id="two-buffers-for-a"),
        pytest.param(LONG_K, {"buffers": (2, 1)}, {}, id="two-buffers-for-b"),
        pytest.param(LONG_K, {}, {"cores": (2, 2)}, id="more-cores"),
        pytest.param(SHORT_K, THIN, THIN | {"steps": (16, 1, 2, 2)}, id="a-stays"),
        pytest.param(SHORT_K, THIN, THIN | {"steps": (1, 4, 2, 2)}, id="b-is-wider"),
        pytest.param(
            SHORT_K,
            {"steps": (1, 1, 2, 1), "order": 0, "db": (2, 2, 2)},
            {"steps": (1, 1, 2, 1), "order": 1, "db": (2, 2, 2)},
            id="the-order-that-keeps-a",
        ),
        pytest.param(
            SHORT_K,
            {"steps": (4, 4, 2, 2), "db": (1, 1, 1)},
            {"steps": (4, 4, 2, 2)},
            id="two-buffers-in-l0",
        ),
        pytest.param(
            SHORT_K,
            {"steps": (4, 4, 2, 2)},
            {"steps": (4, 4, 2, 2), "db": (2, 2, 2)},
            id="two-buffers-in-l0c",
        ),
    ],
)
def test_each_axis_changes_the_time(a2, drawn, slower, faster):
    slow, fast = (a2.time(tiling(**{"base": BASE} | each), drawn) for each in (slower, faster))
    assert fast < 0.97 * slow


def test_l0a_and_l0b_have_two_buffers_only_together(a2):
    single = a2.time(tiling(BASE, db=(1, 1, 1)), SHORT_K)
    assert {a2.time(tiling(BASE, db=db), SHORT_K) for db in ((1, 2, 1), (2, 1, 1))} == {single}
