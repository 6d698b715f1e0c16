"""Our own kernel, on the emulator, against numpy."""

import re
import shutil

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from support import CHIP, Lab, kernel, problem, source_of
from tilesweep.backends.ascend.toolchain.emulator import kernel_toolchain
from tilesweep.core.problem import DType
from tilesweep.core.status import Status
from tilesweep.families.enumeration import enumerate_tiles
from tilesweep.families.family import Space, Target
from tilesweep.families.registry import all_families
from tilesweep.families.tiling import WIDE, tile
from tilesweep.hardware.chip import find_chip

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
def on_950(lab):
    chip = find_chip("950")
    with lab.supervise(chip) as supervisor:
        yield {"supervisor": supervisor, "toolchain": kernel_toolchain(lab.compiler, chip)}


@pytest.mark.long
@settings(max_examples=100)
@given(**CASES, batch=st.sampled_from([1, 1, 2, 5]))
@example(axes=tile(128, 256, 256, 64), shape=(1, 1, 1), dtype="fp16", layout="rr", batch=1)
@example(axes=tile(16, 16, 16, 16), shape=(1, 1, 1), dtype="bf16", layout="cc", batch=41)
@example(axes=tile(32, 48, 80, 32), shape=(211, 307, 401), dtype="fp16", layout="cr", batch=3)
@example(axes=tile(1024, 32, 16, 16), shape=(1031, 67, 37), dtype="fp16", layout="rc", batch=1)
@example(axes=tile(16, 16, 4096, 1024), shape=(17, 19, 8209), dtype="bf16", layout="cr", batch=1)
def test_ascendc_matmul_matches_numpy(lab, axes, shape, dtype, layout, batch):
    tested = kernel(axes, dtype=dtype, layout=layout)
    assert_ok(lab.run(tested, problem(*shape, batch, dtype, layout)))


@settings(max_examples=20)
@given(**CASES)
@example(axes=tile(256, 256, 256, 64), shape=(300, 517, 601), dtype="fp16", layout="cr")
@example(axes=tile(16, 16, 16, 16), shape=(1, 1, 1), dtype="bf16", layout="rc")
def test_ascendc_matmul_matches_numpy_on_the_950(lab, on_950, axes, shape, dtype, layout):
    tested = kernel(axes, dtype=dtype, layout=layout)
    assert_ok(lab.run(tested, problem(*shape, 2, dtype, layout), **on_950))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("size", [65535, 65536])
def test_rows_on_both_sides_of_the_stride_limit(lab, layout, size):
    for shape in ((size, 3, 5), (3, size, 5), (3, 5, size)):
        assert_ok(lab.run(kernel(layout=layout), problem(*shape, layout=layout)))


@pytest.mark.long
def test_gcc_builds_the_emulator_and_the_kernel_to_the_same_result(lab, tmp_path, monkeypatch):
    if not shutil.which("g++"):
        pytest.skip("g++ is not installed")
    usual = lab.run(kernel(), problem(100, 90, 300))
    monkeypatch.setenv("CXX", "g++")
    other = Lab(tmp_path, tmp_path / "cache")
    with other.supervisor:
        assert other.run(kernel(), problem(100, 90, 300)) == usual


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
