"""Our own quantised and grouped kernels, on the emulator, against numpy.

The worker also checks each launch for races, flags that stay set, and writes to unused rows.
"""

import itertools
import random
import re

import numpy as np
import pytest
from hypothesis import example, given, seed, settings
from hypothesis import strategies as st

from support import CHIP, source_of
from tilesweep.backends.ascend.emulator.chip_table import chip_environment
from tilesweep.backends.ascend.toolchain.emulator import kernel_toolchain
from tilesweep.core.measurement import Rigour
from tilesweep.core.problem import MAX_GROUPS, Op, Problem, Shape
from tilesweep.core.status import Status
from tilesweep.core.tensor import GROUP_LIST, WORKSPACE
from tilesweep.families.ascendc.quant_and_grouped import FAMILIES
from tilesweep.families.candidates import default_kernel, kernel_of
from tilesweep.families.enumeration import enumerate_tiles
from tilesweep.families.family import Space, Target
from tilesweep.families.tiling import WIDE, tile
from tilesweep.hardware.chip import find_chip
from tilesweep.measure.worker.device_library import DeviceLibrary, LoadedKernel
from tilesweep.measure.worker.operands import make_operands

GROUPED, QUANT, GROUPED_QUANT, SWIGLU = FAMILIES
SMALL = tile(32, 32, 64, l0_k=32)
# The last has several patches of UB to a vector core, and slices that don't divide a step.
TILES = [SMALL, tile(64, 96, 128, 64, swizzle_direction=1), SMALL, tile(128, 256, 160, 64)]

SIZES = st.sampled_from([1, 2, 15, 16, 17, 31, 32, 33, 97, 256, 257]) | st.integers(1, 400)
GROUP_SIZES = st.sampled_from([0, 0, 1, 2, 16, 33, 129]) | st.integers(0, 70)
CASES = {
    "groups": st.lists(GROUP_SIZES, min_size=1, max_size=7).filter(any),
    "unused": st.sampled_from([0, 1, 40]),
    "n": SIZES,
    "k": SIZES,
}


def each_of(*families):
    return pytest.mark.parametrize("family", families, ids=lambda family: family.name)


def problem_for(kind, groups, n, k, unused=0):
    """Return a problem with so many rows. For SwiGLU, `n` counts the output's columns."""
    shape = Shape(1, sum(groups) + unused, 2 * n if kind.op is Op.GROUPED_SWIGLU else n, k)
    return Problem(kind, shape, tuple(groups) if kind.op.grouped_axis else ())


class Batch:
    """Kernels that are compiled together."""

    def __init__(self, lab, kernels, chip=CHIP, supervisor=None):
        texts = {each.name: source_of(each) for each in kernels}
        builds = lab.compile(texts, kernel_toolchain(lab.compiler, chip))
        assert [build.error for build in builds.values() if not build.library] == []
        self.kernels = kernels
        self.libraries = {name: lab.cache.library_path(x.library) for name, x in builds.items()}
        self.supervisor = supervisor or lab.supervisor

    def check(self, kernel, rigour=Rigour.ONCE, **case):
        problem, library = problem_for(kernel.kind, **case), self.libraries[kernel.name]
        result = self.supervisor.measure(problem, library, kernel.name, rigour=rigour)
        assert result.status is Status.OK, (kernel.name, problem, result.detail)


@pytest.fixture(scope="module")
def batches(lab):
    """Each family's kernel for each layout. Their types, scales and biases differ too."""

    def kernels(family):
        by_layout = [[x for x in family.kinds if x.layout is each] for each in family.layouts]
        kinds = [own[at % len(own)] for own, at in zip(by_layout, (0, 3, 5, 6), strict=True)]
        return [kernel_of(family, *pair) for pair in zip(kinds, TILES, strict=True)]

    return {family.name: Batch(lab, kernels(family)) for family in FAMILIES}


@each_of(*FAMILIES)
@settings(max_examples=12)
@given(**CASES, which=st.integers(0, 3))
@example(groups=[1], unused=0, n=1, k=1, which=0)
@example(groups=[0, 0, 1, 0], unused=40, n=33, k=65, which=2)
@example(groups=[17, 0, 65], unused=1, n=97, k=130, which=1)
@example(groups=[131, 3], unused=1, n=270, k=161, which=3)
def test_it_matches_numpy(batches, family, which, groups, unused, n, k):
    batch = batches[family.name]
    batch.check(batch.kernels[which], groups=groups, unused=unused, n=n, k=k)


@each_of(*FAMILIES)
def test_it_passes_the_final_check_with_more_tiles_to_a_core_than_slots(batches, family):
    """That also has rubbish in the workspace, all rows in the last group, and no rows at all."""
    batch = batches[family.name]
    batch.check(batch.kernels[2], Rigour.FINAL, groups=[1, 0, 70, 33, 90], unused=3, n=490, k=70)


@pytest.mark.parametrize("width", [6144, 6145, 50001])
def test_swiglu_takes_rows_that_do_not_fit_in_ub(batches, width):
    batch = batches[SWIGLU.name]
    batch.check(batch.kernels[3], groups=[1, 2], n=width, k=3)


def test_swiglu_takes_more_short_rows_than_a_patch_has(batches):
    batch = batches[SWIGLU.name]
    batch.check(batch.kernels[3], groups=[1500], n=5, k=3)


@pytest.fixture
def launch(lab, batches, monkeypatch):
    """Launch a family's first kernel on inputs that the worker wouldn't draw, in this process.

    That gives the bytes of each output's rows, or the kernel's refusal.
    """
    for name, value in chip_environment(CHIP).items():
        monkeypatch.setenv(name, value)
    libraries = (lab.cache.library_path(each) for each in (lab.runtime.linked, lab.runtime.device))
    device = DeviceLibrary(*map(str, libraries))

    def outputs(family, problem, inputs):
        name, buffers = batches[family.name].kernels[0].name, {}
        library = str(batches[family.name].libraries[name])
        kernel = LoadedKernel(library, name, problem.shape, problem.groups)
        if reason := kernel.refusal():
            return reason
        for each in problem.tensors:
            buffers[each.name] = device.allocate(each.stored_bytes, writable=each.is_written)
            poison = np.full(each.stored_bytes, 0xFF, np.uint8)
            device.upload(buffers[each.name], inputs.get(each.name, poison))
        if size := kernel.workspace_bytes(device.cores):
            buffers[WORKSPACE] = device.allocate(size, writable=True)
        device.run(kernel.call(buffers))
        found = [device.download(buffers[x.name], 0, x.bytes) for x in problem.outputs]
        for buffer in buffers.values():
            device.free(buffer)
        return [each.reshape(problem.shape.m, -1) for each in found]

    return outputs


def test_swiglu_gives_a_row_of_zeros_the_scale_0_and_zeros(launch):
    problem = problem_for(SWIGLU.kinds[0], groups=[50, 40], n=37, k=20)
    inputs = make_operands(problem, seed=0).stored
    inputs["token_scales"] = inputs["token_scales"].clip(1 / 256)
    usual = launch(SWIGLU, problem, inputs)
    a, tokens = inputs["A"].reshape(90, 20).copy(), inputs["token_scales"].reshape(90).copy()
    a[[1, 89]], tokens[50] = 0, 0
    found = launch(SWIGLU, problem, inputs | {"A": a, "token_scales": tokens})
    for ours, expected in zip(found, usual, strict=True):
        assert expected.any(axis=1).all()
        expected[[1, 50, 89]] = 0
        np.testing.assert_array_equal(ours, expected)


def test_swiglus_source_refuses_an_odd_n_as_the_op_does(launch):
    problem = Problem(SWIGLU.kinds[0], Shape(1, 4, 7, 8), (4,))
    assert launch(SWIGLU, problem, {}) == SWIGLU.why_not(problem)


@each_of(GROUPED, GROUPED_QUANT, SWIGLU)
@pytest.mark.parametrize(
    ("listed", "meant"),
    [([-5, 30, 10, 40], [0, 30, 30, 40]), ([20, 2**32 + 25, 45, 2**62], [20, 50, 50, 50])],
)
def test_an_end_that_goes_back_or_past_the_buffer_is_cut(launch, family, listed, meant):
    problem = problem_for(family.kinds[0], groups=[20, 10, 10, 10], n=20, k=20)
    inputs = make_operands(problem, seed=0).stored
    found, expected = (
        launch(family, problem, inputs | {GROUP_LIST: np.array(ends, np.int64)})
        for ends in (listed, meant)
    )
    np.testing.assert_equal(found, expected)


@pytest.mark.long
@pytest.mark.parametrize("arch", ["a2", "950"])
@each_of(*FAMILIES)
def test_every_kind_matches_numpy_with_any_tile(lab, family, arch):
    chip, draw = find_chip(arch), random.Random(f"{family.name} {arch}")
    first, one_swizzle = family.kinds[0], {"swizzle_offset": [3], "swizzle_direction": [0]}
    target = Target(chip, first.dtype, first.out_dtype)
    legal = enumerate_tiles(family, Space(WIDE.axes | one_swizzle), target)

    def any_tile():
        index = draw.randrange(len(legal))
        swizzle = {"swizzle_offset": draw.randint(1, 5), "swizzle_direction": draw.randint(0, 1)}
        return {axis: int(column[index]) for axis, column in legal.columns.items()} | swizzle

    kinds = itertools.islice(itertools.cycle(family.kinds), max(len(family.kinds), 16))
    kernels = [kernel_of(family, kind, any_tile()) for kind in kinds]
    with lab.supervise(chip) as supervisor:
        batch = Batch(lab, [*kernels, default_kernel(family, first)], chip, supervisor)

        @settings(max_examples=5)
        @given(**CASES, more=st.randoms(use_true_random=False))
        def matches(kernel, groups, unused, n, k, more):
            # So that even the largest tiles have neighbours.
            sides = [kernel.axes[axis] * more.randint(0, 1) for axis in ("l1_m", "l1_n", "l1_k")]
            groups = [*groups, sides[0]]
            batch.check(kernel, groups=groups, unused=unused, n=n + sides[1], k=k + sides[2])

        for number, kernel in enumerate(batch.kernels):
            seed(number)(matches)(kernel)


@pytest.mark.long
@each_of(*FAMILIES)
def test_sizes_on_both_sides_of_the_16_bit_strides(batches, family):
    batch = batches[family.name]
    for kernel in batch.kernels:
        # In NZ, the field is the gap between a tile's columns.
        for size in (65535 + 300,) if kernel.kind.layout.b_nz else (65535, 65536):
            batch.check(kernel, groups=[2, 1], n=3, k=size)
            batch.check(kernel, groups=[2, 1], n=size, k=5)


@pytest.mark.long
@each_of(GROUPED, SWIGLU)
def test_the_most_groups(batches, family):
    groups = [0] * MAX_GROUPS
    groups[0], groups[40000], groups[-1] = 1, 35, 2
    batch = batches[family.name]
    batch.check(batch.kernels[0], groups=groups, unused=1, n=3, k=2)


@pytest.mark.long
def test_a_row_at_a_time_is_written_alike(lab):
    """That is for rows over 4 GiB apart, so this lowers the limit."""
    kernel = kernel_of(SWIGLU, SWIGLU.kinds[0], SMALL)
    text, count = re.subn("gap <= 0xFFFFFFFF", "gap <= 8", source_of(kernel))
    result = lab.run(kernel, problem_for(kernel.kind, [70, 30], 45, 20, unused=2), text)
    assert (count, result.status) == (1, Status.OK)
