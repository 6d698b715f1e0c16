"""Our kernel for PpMatmulTilingData, on the emulator, against numpy."""

import ctypes

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import CHIP, problem
from tilesweep.backends.ascend.emulator.clock import ClockSupervisor
from tilesweep.core.kernel import Kernel
from tilesweep.core.problem import Problem, Shape
from tilesweep.core.status import Status
from tilesweep.families.ascendc.structs.pp_matmul import FIELDS, TilingChoice, pack
from tilesweep.families.enumeration import broken_on, enumerate_tiles
from tilesweep.families.family import Target
from tilesweep.families.registry import all_families
from tilesweep.families.render import render
from tilesweep.hardware.chip import find_chip
from tilesweep.measure.worker.device_library import LoadedKernel

FAMILY = all_families()["pp_matmul"]
KINDS = FAMILY.kinds
OPS = list(dict.fromkeys(kind.op for kind in KINDS))


def tiling(m0, n0, k0, count=3, direct=0, blocks=20):
    return TilingChoice(m0, n0, k0, count, direct, blocks)._asdict()


def of_op(op, *shape, **more):
    return problem(*shape, op=op, dtype="int8" if "dequant" in op else "fp16", **more)


def name_of(kind):
    return f"pp_{kind.op}_{kind.dtype}_{kind.out_dtype}_{kind.layout}"


def source_of(kind):
    return render(FAMILY, Kernel(name_of(kind), FAMILY.name, kind, {}))


class Kernels:
    """Every kind, compiled as one batch."""

    def __init__(self, lab):
        self.lab = lab
        self.builds = lab.compile({name_of(kind): source_of(kind) for kind in KINDS})

    def library(self, kind):
        build = self.builds[name_of(kind)]
        assert build.library, build.error
        return self.lab.cache.library_path(build.library)

    def run(self, tested, tile, *, fields=None, text=None, supervisor=None, sampled=False):
        name = name_of(tested.kind)
        library = self.lab.library(name, text) if text else self.library(tested.kind)
        values = dict(zip(FIELDS, FAMILY.arguments(tile, tested, CHIP), strict=True))
        arguments = list((values | (fields or {})).values())
        supervisor = supervisor or self.lab.supervisor
        return supervisor.measure(tested, library, name, arguments, sampled=sampled)

    def check(self, tested, tile):
        assert broken_on(FAMILY, tile, tested, CHIP) == []
        result = self.run(tested, tile)
        assert result.status is Status.OK, f"{tested} {tile}: {result.detail}"


@pytest.fixture(scope="module")
def kernels(lab):
    return Kernels(lab)


SIZES = st.sampled_from([1, 2, 15, 16, 17, 33, 97, 256, 509, 1031]) | st.integers(1, 400)
PROBLEMS = st.builds(
    Problem,
    st.sampled_from(KINDS),
    st.builds(Shape, st.sampled_from([1, 1, 2, 5]), SIZES, SIZES, SIZES),
)


def legal_tiling(tested, random):
    """Half of them fill L1."""
    while True:
        m0, n0 = (16 * int(2 ** random.uniform(0, 6.05)) for _ in range(2))
        tile = tiling(m0, n0, 32, random.randint(1, 9), random.randint(0, 1), random.randint(1, 20))
        if not broken_on(FAMILY, tile, tested, CHIP):
            break
    step = 32 // tested.kind.dtype.bytes
    most = 8192 // (m0 + n0) if random.random() < 0.5 else random.randint(1, 12)
    deeper = (tile | {"k0": step * count} for count in range(most, 0, -1))
    return next(each for each in deeper if not broken_on(FAMILY, each, tested, CHIP))


@pytest.mark.parametrize("op", OPS)
def test_every_kind_matches_numpy(kernels, op):
    """There are tails on every axis, and a core has several tiles, steps and slices."""
    for kind in (kind for kind in KINDS if kind.op is op):
        kernels.check(Problem(kind, Shape(2, 50, 270, 333)), tiling(48, 224, 192, blocks=2))


@settings(max_examples=150)
@given(PROBLEMS, st.randoms(use_true_random=True))
def test_legal_tilings_match_numpy(kernels, tested, random):
    kernels.check(tested, legal_tiling(tested, random))


@settings(max_examples=60)
@given(PROBLEMS)
def test_the_heuristics_tilings_match_numpy(kernels, tested):
    kernels.check(tested, FAMILY.heuristic(tested, CHIP))


LARGE = st.integers(0, 17).flatmap(lambda bits: st.integers(1 << bits >> 1 or 1, 1 << bits))


@settings(max_examples=300)
@given(st.sampled_from(KINDS), st.builds(Shape, st.integers(1, 128), LARGE, LARGE, LARGE))
def test_the_heuristics_tilings_are_legal(kind, shape):
    tested = Problem(kind, shape)
    for chip in (CHIP, find_chip("a3")):
        assert broken_on(FAMILY, FAMILY.heuristic(tested, chip), tested, chip) == []


def test_the_heuristic_can_split_nz_columns_once_its_sizes_wrap():
    tested = of_op("dequant", 2555, 31, 848_070, layout="rz")
    (rule,) = broken_on(FAMILY, FAMILY.heuristic(tested, CHIP), tested, CHIP)
    assert rule.name == "whole_nz_columns"


@pytest.mark.parametrize(
    ("tested", "tile"),
    [
        (problem(1031, 40, 130, layout="cr"), tiling(1024, 32, 112)),
        (problem(9, 1000, 300, layout="rs"), tiling(16, 496, 256)),
        (problem(17, 19, 8209, layout="cz"), tiling(16, 16, 4096)),
        (of_op("bias", 130, 300, 700), tiling(128, 256, 336)),
        (of_op("dequant_token", 1023, 70, 450, layout="cr"), tiling(512, 64, 416, blocks=1)),
        (of_op("dequant_asymm", 190, 190, 700, layout="cr"), tiling(176, 176, 640)),
        (of_op("dequant", 1, 48, 9000, layout="rz"), tiling(16, 48, 2656)),
    ],
    ids=str,
)
def test_tilings_at_the_limits_of_the_buffers(kernels, tested, tile):
    kernels.check(tested, tile)


@pytest.mark.parametrize(
    ("op", "layout", "shape"),
    [
        ("dequant", "rc", (3, 3, 65536)),
        ("dequant", "cr", (65536, 3, 3)),
        ("gemm", "rz", (3, 17, 65536 + 512)),
        ("dequant", "rs", (3, 65536 + 256, 33)),
        ("einsum", "rr", (3, 3, 32768, 2)),
    ],
)
def test_strides_past_16_bits(kernels, op, layout, shape):
    kernels.check(of_op(op, *shape, layout=layout), tiling(128, 128, 256))


@pytest.mark.parametrize("op", OPS)
def test_a_sample_and_the_clock_alone_give_the_full_runs_time(kernels, lab, op):
    tested, tile = of_op(op, 100, 150, 70, 3), tiling(32, 48, 32, blocks=5)
    whole, sample = (kernels.run(tested, tile, sampled=each) for each in (False, True))
    assert (whole.status, sample.status, sample.time_us) == (Status.OK, Status.OK, whole.time_us)
    assert 0 < sample.verified < 0.01
    with ClockSupervisor(lab.context, lab.cache, CHIP) as clock:
        assert kernels.run(tested, tile, supervisor=clock).time_us == whole.time_us


def test_every_axis_changes_the_time(kernels):
    tested, base = problem(700, 1100, 600), tiling(64, 96, 256)
    changes = {"m0": 128, "n0": 128, "k0": 64, "swizzle_count": 1, "swizzle_direct": 1}
    usual = kernels.run(tested, base, sampled=True).time_us
    for axis, value in (changes | {"block_dim": 7}).items():
        assert kernels.run(tested, base | {axis: value}, sampled=True).time_us != usual, axis


@pytest.mark.parametrize(
    ("direct", "order"),
    [(0, "00 10 01 11 02 12 22 21 20"), (1, "00 01 10 11 20 21 22 12 02")],
)
def test_tiles_go_in_upstreams_order(kernels, direct, order):
    """Block i stores nothing, and the check says where its tile is."""
    tested, tile = problem(48, 48, 16), tiling(16, 16, 16, 2, direct)
    # The key's low bits drive nothing, so they can carry i.
    text = source_of(tested.kind).replace("t{};", "t{}; t.tiling_key = fields.GetValue(12) % 32;")
    text = text.replace("AscendC::Fixpipe(", "if (AscendC::GetBlockIdx() != t.tiling_key) Fixpipe(")
    for block in (1, 2, 6):
        down, across = order.split()[block]
        result = kernels.run(tested, tile, fields={"tilingKey": direct << 5 | block}, text=text)
        assert f"row {16 * int(down)}, column {16 * int(across)}," in result.detail


def test_the_table_is_the_packed_struct(kernels, lab):
    tested = of_op("dequant_token", 100, 200, 300, 2)
    values = FAMILY.arguments(tiling(32, 64, 96), tested, CHIP)
    ctypes.CDLL(str(lab.cache.library_path(lab.runtime.linked)))
    library, name = str(kernels.library(tested.kind)), name_of(tested.kind)
    assert LoadedKernel(library, name, tested.shape, (), values).table().tobytes() == pack(values)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"splitk": 1}, "splitk"),
        ({"enShuffleK": 1}, "enShuffleK"),
        ({"opShape.k": 99}, "another shape"),
        ({"opShape.m0": 0}, "is 0"),
        ({"swizzlCount": 0}, "is 0"),
        ({"swizzlCount": -1}, "32 bits"),
        ({"kLoop": 9}, "kLoop"),
        ({"coreLoop": 3}, "coreLoop"),
        ({"blockDim": 17}, "blockDim"),
        ({"swizzlDirect": 2}, "neither 0 nor 1"),
        ({"swizzlDirect": 1}, "tilingKey"),
        ({"quantMode": 2}, "quantMode"),
    ],
    ids=str,
)
def test_fields_that_dont_fit_are_refused(kernels, fields, reason):
    result = kernels.run(problem(100, 100, 100), tiling(32, 32, 32), fields=fields)
    assert result.status is Status.REFUSED
    assert reason in result.detail


@pytest.mark.parametrize(
    ("op", "layout", "tile", "rule", "reason"),
    [
        ("gemm", "rr", (24, 16, 16), "m0_range", "multiple of 16"),
        ("gemm", "rr", (16, 1040, 16), "n0_range", "half of L0"),
        ("gemm", "rr", (144, 256, 16), "fits_l0c", "L0C"),
        ("gemm", "rr", (128, 128, 528), "fits_l1", "half of L1"),
        ("bias", "rr", (128, 128, 512), "bias_fits_l1", "half of L1"),
        ("bias", "rr", (16, 272, 16), "bias_fits_table", "bias table"),
        ("dequant", "rc", (16, 16, 48), "k0_aligned", "multiple of 32"),
        ("dequant", "rc", (16, 272, 32), "n0_range", "n0 up to 256"),
        ("dequant", "rc", (528, 16, 32), "m0_range", "m0 up to 512"),
        ("dequant", "cr", (16, 16, 4128), "squares_fit_l1", "half of L1"),
        ("dequant", "rz", (16, 48, 32), "whole_nz_columns", "splits"),
    ],
)
def test_an_illegal_tiling_breaks_a_rule_and_is_refused(kernels, op, layout, tile, rule, reason):
    tested = of_op(op, 100, 100, 100, layout=layout)
    assert [each.name for each in broken_on(FAMILY, tiling(*tile), tested, CHIP)] == [rule]
    result = kernels.run(tested, tiling(*tile))
    assert result.status is Status.REFUSED
    assert reason in result.detail


@pytest.mark.parametrize(
    ("op", "old", "new", "finding"),
    [
        ("accumulate", "AscendC::SetAtomicAdd<float>();", "", "elements are wrong"),
        ("accumulate", "AscendC::SetAtomicNone();", "", "atomic add on"),
        ("bias", "loading.batch * t.n + ", "", "at matrix 1"),
        ("bias", "WaitFlag<HardEvent::M_MTE1>(kBiasEvent);", "", "missing synchronisation"),
        (
            "dequant",
            "AscendC::CrossCoreWaitFlag(kSlotFree + slot);",
            ";",
            "missing synchronisation",
        ),
    ],
)
def test_a_broken_kernel_is_caught(kernels, op, old, new, finding):
    tested = of_op(op, 70, 70, 70, 2)
    text = source_of(tested.kind).replace(old, new)
    assert finding in kernels.run(tested, tiling(32, 32, 32, blocks=2), text=text).detail


@pytest.mark.parametrize(("arch", "blocks"), [("a2", [12, 16, 20]), ("a3", [16, 20, 24])])
def test_wide_has_all_cores_and_a_few_less(arch, blocks):
    kind = KINDS[0]
    tiles = enumerate_tiles(FAMILY, FAMILY.wide, Target(find_chip(arch), kind.dtype, kind.dtype))
    assert np.unique(tiles.columns["block_dim"]).tolist() == blocks
    assert 40_000 < len(tiles) < 55_000


@pytest.mark.parametrize(
    ("tested", "l0_k", "cores"),
    [
        (problem(500, 500, 999), 64, 8),
        (problem(5000, 500, 999), 64, 16),
        (problem(20, 40, 999), 256, 1),
        (of_op("dequant", 500, 130, 999, layout="rr"), 192, 4),
    ],
    ids=str,
)
def test_the_cost_model_gets_the_kernels_slices(tested, l0_k, cores):
    axes = {axis: np.array([value]) for axis, value in tiling(128, 256, 256, 5, 1, 16).items()}
    assert {name: x.item() for name, x in FAMILY.as_tile(axes, tested).items()} == {
        **{"l1_m": 128, "l1_n": 256, "l1_k": 256, "l0_k": l0_k},
        **{"swizzle_offset": 5, "swizzle_direction": 1, "cores": cores},
    }
