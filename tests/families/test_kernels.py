"""The two buildable families, on the emulator, against numpy."""

import re
import shutil
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from support import CHIP, Lab, kernel, problem, source_of
from tilesweep.core.problem import DType
from tilesweep.core.status import Status
from tilesweep.families.catlass.common import CATLASS
from tilesweep.families.enumeration import broken_constraints, enumerate_tiles
from tilesweep.families.family import Space, Target
from tilesweep.families.registry import all_families
from tilesweep.families.tiling import WIDE, tile
from tilesweep.toolchain.compiler import find_clang
from tilesweep.toolchain.emulator import kernel_toolchain

FP16 = Target(CHIP, DType.FP16, DType.FP16)
ONE_SWIZZLE = {"swizzle_offset": [3], "swizzle_direction": [0]}
LEGAL = enumerate_tiles(all_families()["ascendc_matmul"], Space(WIDE.axes | ONE_SWIZZLE), FP16)
LAYOUTS = ["rr", "rc", "cr", "cc"]


@st.composite
def tiles(draw):
    index = draw(st.integers(0, len(LEGAL) - 1))
    swizzle = {
        "swizzle_offset": draw(st.integers(1, 5)),
        "swizzle_direction": draw(st.integers(0, 1)),
    }
    return {axis: int(column[index]) for axis, column in LEGAL.columns.items()} | swizzle


SIZES = st.sampled_from([1, 2, 15, 16, 17, 97, 251, 256, 509, 1031]) | st.integers(1, 700)
CASES = {
    "axes": tiles(),
    "shape": st.tuples(SIZES, SIZES, SIZES),
    "dtype": st.sampled_from(["fp16", "bf16"]),
    "layout": st.sampled_from(LAYOUTS),
}


def assert_ok(result):
    assert result.status is Status.OK, result.detail


@pytest.fixture(scope="module")
def catlass_toolchain(catlass):
    return kernel_toolchain(find_clang(), CHIP, CATLASS, Path(catlass))


@settings(max_examples=120)
@given(**CASES, batch=st.sampled_from([1, 1, 2, 5]))
@example(axes=tile(128, 256, 256, 64), shape=(1, 1, 1), dtype="fp16", layout="rr", batch=1)
@example(axes=tile(16, 16, 16, 16), shape=(1, 1, 1), dtype="bf16", layout="cc", batch=41)
@example(axes=tile(32, 48, 80, 32), shape=(211, 307, 401), dtype="fp16", layout="cr", batch=3)
@example(axes=tile(1024, 32, 16, 16), shape=(1031, 67, 37), dtype="fp16", layout="rc", batch=1)
@example(axes=tile(16, 16, 4096, 1024), shape=(17, 19, 8209), dtype="bf16", layout="cr", batch=1)
def test_ascendc_matmul_matches_numpy(lab, axes, shape, dtype, layout, batch):
    tested = kernel(axes, dtype=dtype, layout=layout)
    assert_ok(lab.run(tested, problem(*shape, batch, dtype, layout)))


@settings(max_examples=30)
@given(**CASES)
@example(axes=tile(128, 256, 256, 64), shape=(1, 1, 1), dtype="fp16", layout="rr")
@example(axes=tile(32, 32, 64, 32), shape=(3, 5, 65537), dtype="bf16", layout="rc")
def test_catlass_basic_matmul_matches_numpy(lab, catlass_toolchain, axes, shape, dtype, layout):
    tested = kernel(axes, "00_basic_matmul", dtype, layout)
    assert_ok(lab.run(tested, problem(*shape, 1, dtype, layout), toolchain=catlass_toolchain))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("size", [65535, 65536])
def test_rows_on_both_sides_of_the_stride_limit(lab, layout, size):
    for shape in ((size, 3, 5), (3, size, 5), (3, 5, size)):
        assert_ok(lab.run(kernel(layout=layout), problem(*shape, layout=layout)))


def test_gcc_builds_the_emulator_and_the_kernel_to_the_same_result(lab, tmp_path, monkeypatch):
    if not shutil.which("g++"):
        pytest.skip("g++ is not installed")
    usual = lab.run(kernel(), problem(100, 90, 300))
    monkeypatch.setenv("CXX", "g++")
    other = Lab(tmp_path, tmp_path / "cache")
    with other.supervisor:
        assert other.run(kernel(), problem(100, 90, 300)) == usual


def test_catlass_refuses_a_batch(lab, catlass_toolchain):
    tested = kernel(family="00_basic_matmul")
    result = lab.run(tested, problem(16, 16, 16, batch=2), toolchain=catlass_toolchain)
    assert (result.status, result.detail) == (Status.REFUSED, "it takes no batch")


def test_our_limits_are_catlasss_static_asserts(lab, catlass_toolchain):
    inside = [(128, 256, 336, 64), (256, 128, 256, 64), (16, 16, 64, 64)]
    outside = [(128, 256, 352, 64), (128, 256, 256, 80), (256, 128, 256, 80), (144, 256, 256, 64)]
    outside += [(16, 16, 64, 80), (24, 16, 64, 64)]
    kernels = [kernel(tile(*sizes), "00_basic_matmul") for sizes in inside + outside]
    builds = lab.compile({each.name: source_of(each) for each in kernels}, catlass_toolchain)
    family = all_families()["00_basic_matmul"]
    legal = [not broken_constraints(family, each.axes, FP16) for each in kernels]
    assert [bool(builds[each.name].library) for each in kernels] == legal
    assert sum(legal) == len(inside)


SOURCE = source_of(kernel())
# Several blocks to a core, several K steps to a block, and several slices to a step.
BUSY = problem(250, 250, 300)


def calls(name):
    found = list(re.finditer(rf"(?:AscendC::)?{name}<(\w+::)?(?P<what>\w+)>\(\w*\);", SOURCE))
    assert found
    return [pytest.param(call, id=f"{call['what']}-{i}") for i, call in enumerate(found)]


def without(call):
    return f"{SOURCE[: call.start()]};{SOURCE[call.end() :]}"


@pytest.mark.parametrize("call", calls("WaitFlag"))
def test_deleting_any_waitflag_is_caught(lab, call):
    result = lab.run(kernel(), BUSY, without(call))
    assert result.status is Status.HAZARD
    assert result.detail.startswith(f"missing synchronisation at {kernel().name}.cpp:")


@pytest.mark.parametrize("call", calls("SetFlag"))
def test_deleting_any_setflag_is_caught(lab, call):
    result = lab.run(kernel(), BUSY, without(call))
    assert result.status is Status.HAZARD
    assert result.detail.startswith(("deadlock", "missing synchronisation"))


@pytest.mark.parametrize("event", sorted(set(re.findall(r"HardEvent::(\w+)", SOURCE))))
def test_deleting_both_sides_of_a_flag_is_caught_as_a_race(lab, event):
    """The flags still pair up, so only the happens-before check can see this."""
    text = re.sub(rf"(Set|Wait)Flag<HardEvent::{event}>\(\w+\);", ";", SOURCE)
    assert "no flag orders them" in lab.run(kernel(), BUSY, text).detail


def test_deleting_the_barrier_between_small_mmads_is_caught(lab):
    text = SOURCE.replace("AscendC::PipeBarrier<PIPE_M>();", ";")
    assert "no PipeBarrier orders them" in lab.run(kernel(), BUSY, text).detail


@pytest.mark.parametrize("family", ["ascendc_matmul", "00_basic_matmul"])
def test_every_axis_reaches_the_source(family):
    base = tile(32, 48, 128, 16)
    changes = [{"l1_m": 64, "l0_m": 64}, {"l1_n": 64, "l0_n": 64}, {"l1_k": 64}, {"l0_k": 32}]
    changes += [{}, {"swizzle_offset": 1}, {"swizzle_direction": 1}]
    kernels = [kernel(base | change, family) for change in changes]
    kernels += [kernel(base, family, dtype="bf16")]
    kernels += [kernel(base, family, layout=layout) for layout in LAYOUTS[1:]]
    code = {re.sub("//.*", "", source_of(each).replace(each.name, "")) for each in kernels}
    assert len(code) == len(kernels)
