"""The 950's MX, grouped, stream-K and batched families. $TILESWEEP_TEST_SAMPLE draws more."""

import ctypes
import os
import random
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from support import kind, source_of
from tilesweep.backends.ascend.toolchain.emulator import kernel_toolchain
from tilesweep.core.measurement import Rigour
from tilesweep.core.problem import Problem, Shape
from tilesweep.core.status import Status
from tilesweep.families.candidates import kernel_of
from tilesweep.families.catlass.common import CATLASS
from tilesweep.families.enumeration import broken_constraints, enumerate_tiles
from tilesweep.families.family import Target
from tilesweep.families.registry import all_families
from tilesweep.families.tiling import tile
from tilesweep.hardware.chip import find_chip
from tilesweep.measure.worker.device_library import LoadedKernel
from tilesweep.toolchain.compiler import find_clang

SAMPLE = int(os.environ.get("TILESWEEP_TEST_SAMPLE", "4"))
CHIP = find_chip("950")
NUMBERS = ("53", "54", "58", "60", "66", "67")
FAMILIES = {name[:2]: each for name, each in all_families().items() if name[:2] in NUMBERS}
SMALL = tile(64, 64, 64, 64)
# Tails on every axis. Some sizes are even, as fp4 needs, and some N take a bias.
SHAPES = [(1, 1, 5), (1, 8, 4), (211, 307, 401), (210, 328, 402), (1100, 1304, 66), (18, 24, 4130)]


@pytest.fixture(params=NUMBERS)
def family(request):
    return FAMILIES[request.param]


@pytest.fixture
def toolchain(catlass):
    return kernel_toolchain(find_clang(), CHIP, CATLASS, Path(catlass))


def target_of(its_kind):
    return Target(CHIP, its_kind.dtype, its_kind.out_dtype)


def wide_tile(family, its_kind, draw, *, unusual):
    """Draw a legal tile. Few have an option's other values, so `unusual` draws only from those."""
    columns = enumerate_tiles(family, family.wide, target_of(its_kind)).columns
    differs = np.any([columns[axis] != usual for axis, usual in family.options.items()], axis=0)
    row = draw.choice(np.flatnonzero(differs == unusual))
    return {axis: int(column[row]) for axis, column in columns.items()}


def problem_of(family, its_kind, sizes):
    """Groups have empty ones among them, and leave rows unused."""
    m = sizes[0]
    groups = (0, m // 2, 1, 0, m // 5) if its_kind.op.grouped_axis else ()
    return Problem(its_kind, Shape(3 if family.batched else 1, *sizes), groups)


def test_a_sample_of_the_wide_space_matches_numpy(lab, toolchain, family):
    draw = random.Random(family.name)
    kinds = (draw.sample(family.kinds, len(family.kinds)) * SAMPLE)[:SAMPLE]
    kernels = [
        kernel_of(family, each, wide_tile(family, each, draw, unusual=index % 2 == 1))
        for index, each in enumerate(kinds)
    ]
    builds = lab.compile({each.name: source_of(each) for each in kernels}, toolchain)
    assert [build.error for build in builds.values() if not build.library] == []

    failures = []
    ctypes.CDLL(lab.cache.library_path(lab.runtime.linked))
    with lab.supervise(CHIP) as supervisor:
        for each in kernels:
            library = lab.cache.library_path(builds[each.name].library)
            for sizes in SHAPES:
                problem = problem_of(family, each.kind, sizes)
                result = supervisor.measure(problem, library, each.name, rigour=Rigour.FINAL)
                reason = family.why_not(problem)
                assert LoadedKernel(str(library), each.name, problem.shape).refusal() == reason
                if result.status is not (Status.REFUSED if reason else Status.OK):
                    failures.append((each.name, sizes, result.detail))
    assert failures == []


@pytest.fixture
def run(lab, toolchain):
    """Run a tile on a problem, with any change to its source."""
    with lab.supervise(CHIP) as supervisor:

        def run(name, problem, sizes, change=str):
            family = all_families()[name]
            kernel = kernel_of(family, problem.kind, {**family.default_tile, **sizes})
            text = change(source_of(kernel))
            return lab.run(kernel, problem, text, supervisor=supervisor, toolchain=toolchain)

        yield run


@pytest.mark.parametrize(("number", "op", "dtype"), [("58", "mx", "fp4"), ("67", "gemm", "bf16")])
def test_a_batch_of_one_takes_as_long_as_the_twin(run, number, op, dtype):
    family, problem = FAMILIES[number], Problem(kind(op, dtype, "rc"), Shape(1, 300, 500, 200))
    own, twin = (run(name, problem, SMALL) for name in (family.name, family.twin(problem)))
    assert (own.status, own) == (Status.OK, twin)


def test_catlass_reads_past_a_bias_that_ends_inside_a_block(run):
    problem = Problem(kind("mx", "fp8", "rc", bias=True), Shape(1, 16, 20, 64))
    result = run(FAMILIES["53"].name, problem, SMALL, lambda text: text.replace("% 8", "% 1"))
    assert (result.status, result.detail[:12]) == (Status.HAZARD, "out of range")


def test_stream_k_adds_up_rows_only_as_long_as_our_limit(run):
    family, problem = FAMILIES["66"], Problem(kind(), Shape(1, 16, 1008, 1024))
    for n, is_legal in ((992, True), (1008, False)):
        sizes = tile(16, n, 16, 16)
        broken = broken_constraints(family, family.default_tile | sizes, target_of(problem.kind))
        result = run(family.name, replace(problem, shape=replace(problem.shape, n=n)), sizes)
        assert (not broken, result.status is Status.OK) == (is_legal, is_legal), result.detail


def test_each_default_tile_is_legal(family):
    for each in family.kinds:
        assert not broken_constraints(family, family.default_for(each), target_of(each))


# The rule, a tile just inside it, and one just outside.
LIMITS = {
    "53": [
        ("l1_k_scaled", tile(64, 64, 128, 64), tile(64, 64, 96, 64)),
        ("l0_k_scaled", tile(64, 64, 128, 64), tile(64, 64, 128, 32)),
        ("scales_fit_l1", tile(256, 256, 320, 64), tile(256, 256, 384, 64)),
        ("fits_l0a", tile(256, 64, 256, 128), tile(288, 64, 256, 128)),
        ("l1_stages", SMALL | {"l1_stages": 3}, SMALL | {"l1_stages": 4}),
    ],
    "54": [
        ("scales_fit_l1", tile(256, 256, 512, 64), tile(256, 256, 576, 64)),
        ("fits_l0b", tile(64, 256, 256, 256), tile(64, 320, 256, 256)),
    ],
}


def test_the_limits_of_mx_are_catlasss_static_asserts(toolchain, tmp_path):
    names = {True: set(), False: set()}
    for number, limits in LIMITS.items():
        family = FAMILIES[number]
        its_kind = kind("mx", family.dtypes[0], "rc", bias=True)
        for rule, *pair in limits:
            for legal, sizes in zip(names, pair, strict=True):
                axes = {**family.default_tile, **sizes}
                broken = [x.name for x in broken_constraints(family, axes, target_of(its_kind))]
                assert broken == ([] if legal else [rule])
                kernel = kernel_of(family, its_kind, axes)
                names[legal].add(kernel.name)
                (tmp_path / f"{kernel.name}.cpp").write_text(source_of(kernel))

    command = [*toolchain.compiler.command, *toolchain.flags, "-fsyntax-only", "-ferror-limit=0"]
    command += [f"-I{folder}" for folder in (*toolchain.include_dirs, tmp_path)] + ["-xc++", "-"]
    unit = "".join(f'#include "{name}.cpp"\n' for name in sorted(names[True] | names[False]))
    errors = subprocess.run(command, input=unit, capture_output=True, text=True).stderr
    rejected = re.findall(r"(\w+)\.cpp:\d+:\d+: (?:error|note: in instantiation)", errors)
    assert set(rejected) == names[False]
