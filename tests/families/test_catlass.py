"""CATLASS's own kernels on the emulator. $TILESWEEP_TEST_SAMPLE draws more of each family."""

import os
import random
import re
import subprocess
from pathlib import Path

import pytest

from support import kernel, problem, source_of
from tilesweep.backends.ascend.toolchain.emulator import kernel_toolchain
from tilesweep.core.problem import Op, Problem, Shape
from tilesweep.core.status import Status
from tilesweep.families.catlass.common import CATLASS
from tilesweep.families.enumeration import broken_constraints, enumerate_tiles
from tilesweep.families.family import Target
from tilesweep.families.registry import all_families
from tilesweep.families.tiling import tile
from tilesweep.hardware.chip import find_chip
from tilesweep.toolchain.compiler import find_clang
from tilesweep.workloads.groups import group_sizes

SAMPLE = int(os.environ.get("TILESWEEP_TEST_SAMPLE", "3"))
FAMILIES = {name: each for name, each in all_families().items() if each.library is CATLASS}
# Tails on every axis. The last three take CATLASS's other way of padding, and split K.
SHAPES = [(1, 1, 5), (211, 307, 401), (1100, 37, 45), (45, 1100, 37), (17, 19, 4099)]
SMALL = tile(32, 64, 64, 32)


@pytest.fixture(params=FAMILIES.values(), ids=FAMILIES)
def family(request):
    return request.param


def toolchain_for(family, catlass):
    return kernel_toolchain(find_clang(), find_chip(family.archs[0]), CATLASS, Path(catlass))


@pytest.fixture
def run(lab, catlass):
    """Run a small tile of a family of A2."""

    def run(name, problem):
        kind = problem.kind
        tested = kernel(SMALL, name, kind.dtype, kind.layout, kind.out_dtype)
        return lab.run(tested, problem, toolchain=toolchain_for(FAMILIES[name], catlass))

    return run


def wide_tiles(family, kind, count, draw):
    target = Target(find_chip(family.archs[0]), kind.dtype, kind.out_dtype)
    tiles = enumerate_tiles(family, family.wide, target)
    picks = draw.sample(range(len(tiles)), count)
    return [{axis: int(column[pick]) for axis, column in tiles.columns.items()} for pick in picks]


def test_a_sample_of_the_wide_space_matches_numpy(lab, catlass, family):
    draw = random.Random(family.name)
    kinds = draw.sample(family.kinds, len(family.kinds)) * SAMPLE
    kernels = [
        kernel(
            *wide_tiles(family, kind, 1, draw), family.name, kind.dtype, kind.layout, kind.out_dtype
        )
        for kind in kinds[:SAMPLE]
    ]
    sources = {each.name: source_of(each) for each in kernels}
    builds = lab.compile(sources, toolchain_for(family, catlass))
    assert [build.error for build in builds.values() if not build.library] == []

    failures = []
    with lab.supervise(find_chip(family.archs[0])) as supervisor:
        for each in kernels:
            faulty = family.op is Op.GROUPED_M and not each.kind.layout.a_row_major
            for sizes in SHAPES:
                shape = Shape(2 if family.batched else 1, *sizes)
                groups = group_sizes(family.op, shape, 1 if faulty else 5, seed=0)
                library = lab.cache.library_path(builds[each.name].library)
                result = supervisor.measure(Problem(each.kind, shape, groups), library, each.name)
                if result.status is not Status.OK:
                    failures.append((each.name, sizes, result.detail))
    assert failures == []


def across_each_limit(family, kind):
    """For each rule, find a tile that breaks it alone, and a legal one a step away."""
    target = Target(find_chip(family.archs[0]), kind.dtype, kind.out_dtype)
    unit, pairs = max(16, 32 // kind.dtype.bytes), {}
    moves = [("l1_m", "l0_m"), ("l1_n", "l0_n"), ("l1_k",), ("l0_k",), ("l0_m",), ("l0_n",)]
    # CATLASS lets fp32 tiles, and the 950's, end inside a fractal. We don't.
    steps = (unit,) if kind.dtype.bytes == 4 or "950" in family.archs else (unit, unit // 2)
    for inside in wide_tiles(family, kind, 400, random.Random(0)):
        for axes, step in ((axes, step) for axes in moves for step in steps):
            outside = inside | {axis: inside[axis] + step for axis in axes}
            # On these chips, a tile that is too large for UB is too large for L0C as well.
            broken = {each.name for each in broken_constraints(family, outside, target)} - {
                "fits_ub"
            }
            if len(broken) == 1:
                pairs.setdefault(*broken, (inside, outside))
    return pairs


def test_our_limits_are_catlasss_static_asserts(catlass, family, tmp_path):
    kernels = {True: [], False: []}
    for kind in {kind.dtype.bytes: kind for kind in family.kinds}.values():
        pairs = across_each_limit(family, kind)
        assert {"fits_l1", "fits_l0a", "fits_l0b", "fits_l0c", "l0_k_within_l1_k"} <= pairs.keys()
        for pair in pairs.values():
            for legal, axes in zip(kernels, pair, strict=True):
                kernels[legal] += [
                    kernel(axes, family.name, kind.dtype, kind.layout, kind.out_dtype)
                ]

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
