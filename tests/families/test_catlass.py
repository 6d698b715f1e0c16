"""CATLASS's own kernels on the emulator. $TILESWEEP_TEST_SAMPLE draws more of each family."""

import os
import random
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from support import measurements, problem, source_of
from tilesweep.backends.ascend.toolchain.emulator import kernel_toolchain
from tilesweep.core.problem import Op, Problem, Shape
from tilesweep.core.status import Status
from tilesweep.families.candidates import kernel_of
from tilesweep.families.catlass.common import CATLASS
from tilesweep.families.enumeration import (
    broken_constraints,
    broken_on,
    enumerate_tiles,
    legal_for_problem,
)
from tilesweep.families.family import Target
from tilesweep.families.registry import all_families
from tilesweep.families.tiling import tile
from tilesweep.hardware.chip import find_chip
from tilesweep.toolchain.compiler import find_clang
from tilesweep.workloads.groups import group_sizes

SAMPLE = int(os.environ.get("TILESWEEP_TEST_SAMPLE", "3"))
# These share one space of tiles, whose limits CATLASS asserts.
TILED = ["00", "01", "02", "05", "06", "08", "09", "10", "12", "21", "27", "37", "43", "102"]
SCHEDULED = ["25", "31", "34", "44", "52"]


def number(name):
    return name.partition("_")[0]


FAMILIES = {
    name: each
    for name, each in all_families().items()
    if each.library is CATLASS and number(name) in TILED + SCHEDULED
}
# Tails on every axis. The last three take CATLASS's other way of padding, and split K.
SHAPES = [(1, 1, 5), (211, 307, 401), (1100, 37, 45), (45, 1100, 37), (17, 19, 4099)]
# N and K are whole fractals, as groups of NZ weights need.
WHOLE_FRACTALS = (150, 352, 544)
# With a small tile, each core has a run of tiles that crosses rows, and K has several steps.
MANY_TILES = (900, 1300, 700)
SMALL = tile(32, 64, 64, 32)


@pytest.fixture(params=FAMILIES)
def family(request):
    return FAMILIES[request.param]


def toolchain_for(family, catlass):
    return kernel_toolchain(find_clang(), find_chip(family.archs[0]), CATLASS, Path(catlass))


@pytest.fixture
def run(lab, catlass):
    """Run a small tile of a family of A2."""

    def run(name, problem):
        family = FAMILIES[name]
        tested = kernel_of(family, problem.kind, {**family.default_tile, **SMALL})
        return lab.run(tested, problem, toolchain=toolchain_for(family, catlass))

    return run


def wide_tiles(family, kind, count, draw, *, unusual=False):
    """Draw legal tiles. Few have an option's other values, so `unusual` draws only from those."""
    target = Target(find_chip(family.archs[0]), kind.dtype, kind.out_dtype)
    columns = enumerate_tiles(family, family.wide, target).columns
    differs = np.zeros(len(columns["l1_m"]), dtype=bool)
    for axis, usual in family.options.items():
        differs |= columns[axis] != usual
    rows = np.flatnonzero(differs == (unusual and differs.any()))
    picks = rows[draw.sample(range(len(rows)), count)]
    return [{axis: int(column[pick]) for axis, column in columns.items()} for pick in picks]


def problems_for(family, kind):
    """Yield problems with tails. Groups of M have empty ones, and leave rows unused."""
    extra = [MANY_TILES] if number(family.name) in SCHEDULED else []
    extra += [WHOLE_FRACTALS] if family.op.grouped_axis else []
    for sizes in SHAPES + extra:
        shape = Shape(2 if family.batched else 1, *sizes)
        groups = group_sizes(family.op, shape, 5, seed=0)
        if family.op.grouped_axis == "m":
            groups = (0, *groups[:2], 0, max(groups[3:])) if shape.m > 1 else groups
            if not kind.layout.a_row_major:
                groups = (shape.m,)
        elif family.reads_group_list:
            groups = (0, *groups[:2], 0, 0, *groups[2:], 0)
        yield Problem(kind, shape, groups)
        if kind.layout.b_nz and groups:
            yield Problem(kind, shape, (shape.m,))


def declared_refusal(family, axes, problem):
    """Return what the source must say of a problem, where it has the declaration's rules."""
    broken = broken_on(family, axes, problem, find_chip(family.archs[0]))
    is_in_source = family.source_refuses or family.op is Op.GROUPED_M
    reason = family.why_not(problem) if is_in_source else None
    return reason or (broken[0].rule if broken else None)


def test_a_sample_of_the_wide_space_matches_numpy(lab, catlass, family):
    draw = random.Random(family.name)
    kinds = draw.sample(family.kinds, len(family.kinds)) * SAMPLE
    kernels = [
        kernel_of(family, kind, *wide_tiles(family, kind, 1, draw, unusual=index % 2 == 1))
        for index, kind in enumerate(kinds[:SAMPLE])
    ]
    sources = {each.name: source_of(each) for each in kernels}
    builds = lab.compile(sources, toolchain_for(family, catlass))
    assert [build.error for build in builds.values() if not build.library] == []

    failures, right = [], set()
    with lab.supervise(find_chip(family.archs[0])) as supervisor:
        for each in kernels:
            library = lab.cache.library_path(builds[each.name].library)
            for tested in problems_for(family, each.kind):
                result = supervisor.measure(tested, library, each.name)
                reason = declared_refusal(family, each.axes, tested)
                if result.status is Status.OK and not reason:
                    right.add(each.name)
                elif (result.status, result.detail) != (Status.REFUSED, reason):
                    failures.append((each.name, str(tested), result.detail))
    assert failures == []
    assert right == sources.keys()


def across_each_limit(family, kind, *, unusual=False):
    """For each rule, find a tile that breaks it alone, and a legal one a step away."""
    target = Target(find_chip(family.archs[0]), kind.dtype, kind.out_dtype)
    unit, pairs = max(16, 32 // kind.dtype.bytes), {}
    moves = [("l1_m", "l0_m"), ("l1_n", "l0_n"), ("l1_k",), ("l0_k",), ("l0_m",), ("l0_n",)]
    # CATLASS lets fp32 tiles, and the 950's, end inside a fractal. We don't.
    steps = (unit,) if kind.dtype.bytes == 4 or "950" in family.archs else (unit, unit // 2)
    for inside in wide_tiles(family, kind, 400, random.Random(0), unusual=unusual):
        for axes, step in ((axes, step) for axes in moves for step in steps):
            outside = inside | {axis: inside[axis] + step for axis in axes}
            names = (each.name for each in broken_constraints(family, outside, target))
            # A buffer whose stages are an axis has two rules.
            broken = {re.sub(r"(\w+)_stages_fit", r"fits_\1", name) for name in names}
            # On these chips, a tile that is too large for UB is too large for L0C as well.
            broken -= {"fits_ub"}
            if len(broken) == 1:
                pairs.setdefault(*broken, (inside, outside))
    return pairs


@pytest.mark.parametrize("family", [x for x in FAMILIES if number(x) in TILED], indirect=True)
def test_our_limits_are_catlasss_static_asserts(catlass, family, tmp_path):
    kernels = {True: [], False: []}
    for kind in {kind.dtype.bytes: kind for kind in family.kinds}.values():
        pairs = across_each_limit(family, kind)
        assert {"fits_l1", "fits_l0a", "fits_l0b", "fits_l0c", "l0_k_within_l1_k"} <= pairs.keys()
        if "l1_stages" in family.options:
            others = across_each_limit(family, kind, unusual=True)
            pairs |= {f"unusual {name}": pair for name, pair in others.items() if "fits" in name}
        for pair in pairs.values():
            for legal, axes in zip(kernels, pair, strict=True):
                kernels[legal].append(kernel_of(family, kind, axes))

    toolchain = toolchain_for(family, catlass)
    everything = {each.name: each for each in kernels[True] + kernels[False]}
    for name, each in everything.items():
        (tmp_path / f"{name}.cpp").write_text(source_of(each))
    command = [*toolchain.compiler.command, *toolchain.flags, "-fsyntax-only", "-ferror-limit=0"]
    command += [f"-I{folder}" for folder in (*toolchain.include_dirs, tmp_path)] + ["-xc++", "-"]
    unit = "".join(f'#include "{name}.cpp"\n' for name in everything)
    errors = subprocess.run(command, input=unit, capture_output=True, text=True).stderr
    rejected = set(re.findall(r"(\w+)\.cpp:\d+:\d+: (?:error|note: in instantiation)", errors))
    assert rejected == {each.name for each in kernels[False]}


@pytest.mark.parametrize("groups", [(0, 128, 0, 64), (1, 0, 0) * 21845], ids=["empty", "65535"])
def test_groups_of_m(run, groups):
    result = run(
        "02_grouped_matmul_slice_m", problem(sum(groups), 5, 3, op="grouped_m", groups=groups)
    )
    assert result.status is Status.OK, result.detail


def test_catlass_misaddresses_groups_of_a_column_major_a(run):
    faulty = problem(64, 64, 64, layout="cr", op="grouped_m", groups=(32, 32))
    result = run("02_grouped_matmul_slice_m", faulty)
    assert (result.status, result.detail[:12]) == (Status.HAZARD, "out of range")


@pytest.mark.parametrize(
    ("groups", "status"),
    [((3,) * 256, Status.OK), ((3,) * 257, Status.REFUSED), ((3, 0), Status.REFUSED)],
    ids=["256", "257", "empty"],
)
def test_the_source_and_the_declaration_refuse_the_same_groups_of_k(run, groups, status):
    grouped = problem(20, 20, sum(groups), op="grouped_k", groups=groups)
    result = run("08_grouped_matmul", grouped)
    assert result.status is status
    assert result.detail == (FAMILIES["08_grouped_matmul"].why_not(grouped) or "")


def test_padding_a_narrow_bf16_matrix(run):
    result = run("06_optimized_matmul_padding_ab", problem(1100, 37, 1100, dtype="bf16"))
    assert result.status is Status.OK, result.detail


def test_a_kernel_without_batches_refuses_one(run):
    result = run("00_basic_matmul", problem(16, 16, 16, batch=2))
    assert (result.status, result.detail) == (Status.REFUSED, "it takes no batch")


@pytest.mark.parametrize(
    ("name", "op", "dtype"),
    [
        ("02_grouped_matmul_slice_m", "grouped_m", "fp16"),
        ("10_grouped_matmul_slice_m_per_token_dequant", "grouped_quant", "int8"),
    ],
)
@pytest.mark.parametrize("layout", ["rz", "rs"])
def test_groups_of_nz_weights_must_be_whole_fractals(run, name, op, dtype, layout):
    """An int8 fractal is 16 x 32, and its long side is N in rz and K in rs."""
    refused = {"fp16": [], "int8": [(48, 64) if layout == "rz" else (64, 48)]}[dtype]
    refused += [(40, 64), (64, 40)]
    for n, k in [(48, 64), (64, 48), (40, 64), (64, 40)]:
        grouped = problem(50, n, k, dtype=dtype, layout=layout, op=op, groups=(7, 0, 40))
        result = run(name, grouped)
        assert result.status is (Status.REFUSED if (n, k) in refused else Status.OK), (n, k)
        assert result.detail == (FAMILIES[name].why_not(grouped) or "")


@pytest.mark.parametrize(
    ("name", "op", "dtype", "longest_k"),
    [
        ("25_matmul_full_loadA", "gemm", "fp16", 4096),
        ("31_small_matmul", "gemm", "fp16", 64),
        ("44_quant_matmul_full_loadA_tla", "quant", "int8", 8192),
    ],
)
def test_the_source_and_the_declaration_take_the_same_longest_k(run, name, op, dtype, longest_k):
    family = FAMILIES[name]
    axes = {**family.options, **SMALL}
    for k, status in ((longest_k, Status.OK), (longest_k + 1, Status.REFUSED)):
        tested = problem(40, 1500, k, dtype=dtype, op=op)
        result = run(name, tested)
        assert result.status is status, result.detail
        assert result.detail == (declared_refusal(family, axes, tested) or "")


def test_empty_groups_of_k_are_zeroed_in_several_turns(run):
    grouped = problem(601, 599, 9, layout="cr", op="grouped_k", groups=(0, 9, 0))
    result = run("05_grouped_matmul_slice_k", grouped)
    assert result.status is Status.OK, result.detail


@pytest.mark.parametrize("layout", ["rr", "rc", "cc"])
def test_each_group_of_k_has_dense_matrices_in_the_other_layouts(run, layout):
    grouped = problem(50, 70, 150, layout=layout, op="grouped_k", groups=(21, 0, 129))
    result = run("05_grouped_matmul_slice_k", grouped)
    assert result.status is Status.OK, result.detail


def worth_trying(name, tested):
    family, chip = FAMILIES[name], find_chip("a2")
    target = Target(chip, tested.kind.dtype, tested.kind.out_dtype)
    tiles = enumerate_tiles(family, family.wide, target).columns
    return legal_for_problem(family, tiles, tested, chip, family.wide.problem_pruning).sum()


@pytest.mark.parametrize(
    ("name", "suited", "unsuited"),
    [
        ("25_matmul_full_loadA", (128, 16384, 1024), (16, 1024, 1024)),
        ("31_small_matmul", (256, 512, 256), (2048, 2048, 256)),
        ("34_single_core_splitk_matmul", (2048, 4096, 4000), (256, 512, 4000)),
        ("44_quant_matmul_full_loadA_tla", (128, 16384, 1024), (128, 16384, 16384)),
        ("52_quant_multi_core_splitk_matmul_tla", (128, 256, 16384), (1024, 4096, 16384)),
    ],
)
def test_a_schedule_competes_only_where_it_can_win(name, suited, unsuited):
    kind = FAMILIES[name].kinds[0]
    assert 0 < worth_trying(name, Problem(kind, Shape(1, *suited))) < 5000
    assert worth_trying(name, Problem(kind, Shape(1, *unsuited))) == 0


def test_a_family_with_no_tile_worth_trying_gets_no_baseline_either(sweep):
    space = {"l1_m": [256], "l1_n": [128], "l0_k": [128, 64], "swizzle_offset": [20]}
    shapes = ["256x512x4000", "2048x4096x4000"]
    folder = sweep(families=["00*", "34*"], shapes=shapes, space=space, device="none")
    rows = measurements(folder)
    assert set(rows.loc[rows["family"].str.startswith("34"), "m"]) == {2048}
