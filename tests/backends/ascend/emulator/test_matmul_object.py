"""The emulator's Matmul object, called directly. One compilation holds every test's kernel."""

import re

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from support import line_of
from tilesweep.core.measurement import KernelError
from tilesweep.core.paths import NATIVE
from tilesweep.core.problem import Shape
from tilesweep.core.status import Status
from tilesweep.families.ascendc.structs.cube import FIELDS, fill
from tilesweep.measure.worker.device_library import LoadedKernel

SOURCE = """\
#include <kernel_operator.h>
#define ASCENDC_CUBE_ONLY
#include "lib/matmul_intf.h"
using namespace AscendC;
template <class T, CubeFormat kFormat = CubeFormat::ND, bool kTrans = false, bool kShared = false>
using Gm = MatmulType<TPosition::GM, kFormat, T, kTrans, LayoutMode::NONE, kShared>;
using In = Gm<half, CubeFormat::ND, true>;
template <const MatmulConfig& kConfig, class A = In, class B = In, class Bias = Gm<float>>
using With = Matmul<A, B, Gm<float>, Bias, kConfig>;
#define CONFIG(name, from, changes) \\
  constexpr MatmulConfig name = [] { MatmulConfig c = from; changes; return c; }()
CONFIG(kOrderN, CFG_NORM, c.iterateOrder = IterateOrder::ORDER_N);
CONFIG(kIntraBlock, CFG_NORM, c.intraBlockPartSum = true);
CONFIG(kConstant, CFG_MDL, c.singleCoreM = 32);
CONFIG(kBasic, GetBasicConfig(16, 16, 16), );
CONFIG(kSpecial, kBasic, c.doBasicBlock = false; c.doSpecialBasicBlock = true; c.singleCoreM = 16;
       c.singleCoreN = 32; c.singleCoreK = 20; c.stepM = c.stepN = 1);
using Norm = With<CFG_NORM>;
using Mdl = With<CFG_MDL>;
using Shared = With<CFG_IBSHARE_NORM, In, Gm<half, CubeFormat::ND, false, true>>;
#define START(...) TPipe pipe; __VA_ARGS__ mm; REGIST_MATMUL_OBJ(&pipe, nullptr, mm, &tiling)
#define INPUTS mm.SetTensorA(a); mm.SetTensorB(b)
#define ALL INPUTS; mm.IterateAll(c)
void Entry(int which, uint8_t** operands, const int64_t* values) {
  TCubeTiling tiling;
  for (int i = 0; i < 50; ++i) reinterpret_cast<int32_t*>(&tiling)[i] = values[i];
  const int64_t* x = values + 50;
  GlobalTensor<half> a, b;
  GlobalTensor<float> c;
  a.SetGlobalBuffer(reinterpret_cast<half*>(operands[0]));
  b.SetGlobalBuffer(reinterpret_cast<half*>(operands[1]));
  c.SetGlobalBuffer(reinterpret_cast<float*>(operands[2]));
  switch (which) {
CASES
  }
}
#pragma GCC visibility push(default)
extern "C" const char* test_refusal(const int64_t*) { return nullptr; }
extern "C" uint64_t test_workspace_bytes(const int64_t*, uint32_t) { return 0; }
extern "C" uint64_t test_table(const int64_t*, uint8_t*) { return 0; }
extern "C" void test_launch(const int64_t* shape, uint8_t** operands, void*, uint32_t, void* s) {
  TILESWEEP_LAUNCH(Entry, 1, s, shape[1], operands, shape + 5);
}
"""
BODIES = []


def kernel(body):
    """Add a kernel to the source. It finds its own numbers in `x`."""
    if body not in BODIES:
        BODIES.append(body)
    return body


def source():
    cases = (f"case {number}: {{ {body}; break; }}" for number, body in enumerate(BODIES))
    return SOURCE.replace("CASES", "\n".join(cases))


@pytest.fixture(scope="module")
def library(lab):
    return str(lab.library("test", source()))


def tiling(m, n, k, **changes):
    shape = {"M": m, "N": n, "Ka": k, "Kb": k, "singleCoreM": m, "singleCoreN": n, "singleCoreK": k}
    ones = dict.fromkeys(("stepM", "stepN", "stepKa", "stepKb", "dbL0C"), 1)
    twos = dict.fromkeys(("depthA1", "depthB1", "dbL0A", "dbL0B"), 2)
    return shape | ones | twos | {"baseM": 16, "baseN": 16, "baseK": 16} | changes


def matrix(rows, columns, seed=0):
    """Small whole numbers, so that products are exact."""
    return np.random.default_rng(seed).integers(-4, 5, (rows, columns)).astype(np.float16)


def times(a, b):
    return a.astype(np.float32) @ b.astype(np.float32)


class Runner:
    def __init__(self, device, library):
        self._device, self._library = device, library

    def __call__(self, body, tiling, a, b, out, x=()):
        """Return the output, of the shape `out`, with NaN where nothing was written."""
        device, buffers = self._device, []
        for array in map(np.ascontiguousarray, (a, b)):
            buffers.append(device.allocate(array.nbytes, writable=False))
            device.upload(buffers[-1], array)
        output = device.allocate(4 * int(np.prod(out)), writable=True)
        device.fill(output, 0xFF)
        which = Shape(1, BODIES.index(body), 1, 1)
        loaded = LoadedKernel(self._library, "test", which, (), [*fill(tiling), *x])
        self._call = loaded.call(dict(enumerate([*buffers, output])))
        device.run(self._call)
        return device.download(output, 0, output.bytes).view(np.float32).reshape(out)

    def time(self, body, tiling):
        m, n, k = tiling["M"], tiling["N"], tiling["Ka"]
        a, b = matrix(m, k), matrix(k, n, 1)
        np.testing.assert_array_equal(self(body, tiling, a, b, (m, n), (0, 0)), times(a, b))
        return self._device.time(self._call, 1)[0]


@pytest.fixture
def run(emulator, library):
    return Runner(emulator.device, library)


def test_the_struct_has_the_fields_that_python_fills():
    header = (NATIVE / "emulator/include/kernel_tiling/kernel_tiling.h").read_text()
    assert tuple(re.findall(r"(\w+)\{\}", header)) == FIELDS


TRANSPOSING = "mm.SetTensorA(a, x[0]); mm.SetTensorB(b, x[1]); mm.IterateAll(c); mm.End()"
NORM, MDL = (kernel(f"START({each}); {TRANSPOSING}") for each in ("Norm", "Mdl"))


@settings(max_examples=150, suppress_health_check=list(HealthCheck))
@given(
    shape=st.tuples(*[st.integers(1, 90)] * 3),
    transposed=st.tuples(st.booleans(), st.booleans()),
    changes=st.fixed_dictionaries(
        dict.fromkeys(("baseM", "baseN", "baseK"), st.sampled_from([16, 32, 48]))
        | dict.fromkeys(("stepM", "stepN"), st.integers(1, 3))
        | dict.fromkeys(("depthA1", "depthB1"), st.integers(1, 12))
        | dict.fromkeys(("dbL0A", "dbL0B", "dbL0C"), st.integers(1, 2))
        | {"iterateOrder": st.integers(0, 1)}
    ),
)
def test_norm_matches_numpy(run, shape, transposed, changes):
    m, n, k = shape
    a, b = matrix(m, k), matrix(k, n, 1)
    stored = (each.T if flip else each for each, flip in zip((a, b), transposed, strict=True))
    found = run(NORM, tiling(*shape, **changes), *stored, (m, n), transposed)
    np.testing.assert_array_equal(found, times(a, b))


STRIDED = "mm.SetOrgShape(x[2], x[3], x[4], x[5], x[6]); " + TRANSPOSING


@pytest.mark.parametrize("body", [kernel(f"START({each}); {STRIDED}") for each in ("Norm", "Mdl")])
@pytest.mark.parametrize("trans_a", [False, True])
@pytest.mark.parametrize("trans_b", [False, True])
@pytest.mark.parametrize("kc", [0, 71])
def test_the_original_shape_gives_the_strides(run, body, trans_a, trans_b, kc):
    a, b = matrix(41, 59), matrix(67, 53, 1)
    stored = a.T if trans_a else a, b.T if trans_b else b
    x = (trans_a, trans_b, 41, 53, 59, 67, kc)
    found = run(body, tiling(20, 35, 40), *stored, (41, kc or 53), x)
    expected = np.full_like(found, np.nan)
    expected[:20, :35] = times(a[:20, :40], b[:40, :35])
    np.testing.assert_array_equal(found, expected)


SHORT_FORM = kernel("START(Mdl); mm.SetOrgShape(9, 9, 9, 9, 9); mm.SetOrgShape(41, 53, 59); ALL")


@pytest.mark.parametrize(
    ("body", "changes"), [(SHORT_FORM, {}), (MDL, {"M": 41, "N": 53, "Ka": 59, "Kb": 59})]
)
def test_c_is_as_wide_as_b_unless_kc_says_otherwise(run, body, changes):
    a, b = matrix(41, 59), matrix(59, 53, 1)
    found = run(body, tiling(20, 35, 40, **changes), a, b, (41, 53), (0, 0))
    np.testing.assert_array_equal(found[:20, :35], times(a[:20, :40], b[:40, :35]))


TAILS = kernel("START(Mdl); mm.SetTail(x[0], x[1], x[2]); mm.SetSingleShape(x[3], x[4], x[5]); ALL")


@pytest.mark.parametrize(
    ("x", "shape"),
    [
        ((-1, -1, -1, -1, -1, -1), (40, 50, 60)),
        ((7, -1, -1, -1, -1, -1), (7, 50, 60)),
        ((-1, 17, -1, -1, -1, 33), (40, 17, 33)),
        ((1, 1, 1, -1, 50, -1), (1, 50, 1)),
    ],
)
def test_a_tail_of_minus_one_keeps_the_last_value(run, x, shape):
    (m, n, k), a, b = shape, matrix(40, 60), matrix(60, 50, 1)
    expected = np.full((40, 50), np.nan)
    expected[:m, :n] = times(a[:m, :k], b[:k, :n])
    np.testing.assert_array_equal(run(TAILS, tiling(40, 50, 60), a, b, (40, 50), x), expected)


ONE_BY_ONE = "INPUTS; for (int i = 0; mm.Iterate(); ++i) mm.GetTensorC(c[256 * i], 0, true)"
BY_NORM, BY_MDL, BY_CONFIG = (
    kernel(f"START({each}); {ONE_BY_ONE}") for each in ("Norm", "Mdl", "With<kOrderN>")
)
STEPS = {"stepM": 2, "stepN": 2, "depthA1": 4, "depthB1": 4}


@pytest.mark.parametrize(
    ("body", "changes", "order"),
    [
        (BY_MDL, {}, "00 10 20 01 11 21 02 12 22"),
        (BY_MDL, {"iterateOrder": 1}, "00 01 02 10 11 12 20 21 22"),
        (BY_MDL, STEPS, "00 01 10 11 20 21 02 12 22"),
        (BY_NORM, STEPS | {"iterateOrder": 1}, "00 10 01 11 02 12 20 21 22"),
        (BY_CONFIG, {"iterateOrder": 0}, "00 01 02 10 11 12 20 21 22"),
    ],
)
def test_iterate_gives_one_base_tile_at_a_time(run, body, changes, order):
    a, b = matrix(48, 16), matrix(16, 48, 1)
    tiles = times(a, b).reshape(3, 16, 3, 16)
    found = run(body, tiling(48, 48, 16, **changes), a, b, (9, 16, 16))
    np.testing.assert_array_equal(found, [tiles[int(i), :, int(j)] for i, j in order.split()])


HALVES = (
    "mm.SetTail(-1, -1, 32); INPUTS; FIRST; mm.SetTensorA(a[32]); mm.SetTensorB(b[512]); SECOND"
)


@pytest.mark.parametrize(
    "body",
    [
        kernel("START(Mdl); " + HALVES.replace("FIRST", first).replace("SECOND", second))
        for first, second in [
            ("mm.Iterate()", "mm.Iterate(true); mm.GetTensorC(c)"),
            ("mm.IterateAll(c); PipeBarrier<PIPE_FIX>()", "mm.IterateAll(c, 1)"),
        ]
    ],
    ids=["in-l0c", "atomically"],
)
def test_two_halves_of_k_add_up(run, body):
    a, b = matrix(16, 64), matrix(64, 16, 1)
    np.testing.assert_array_equal(run(body, tiling(16, 16, 64), a, b, (16, 16)), times(a, b))


HALF_BIAS = kernel(
    "START(With<CFG_NORM, In, In, Gm<half>>); mm.SetBias(a); ALL; "
    "mm.DisableBias(); INPUTS; mm.IterateAll(c[20 * 40])"
)


def test_a_bias_applies_until_it_is_disabled(run):
    a, b = matrix(20, 40), matrix(40, 40, 1)
    found = run(HALF_BIAS, tiling(20, 40, 40, isBias=1), a, b, (2, 20, 40))
    np.testing.assert_array_equal(found, [times(a, b) + a[0], times(a, b)])


NZ_A = kernel("START(With<CFG_NORM, Gm<half, CubeFormat::NZ>>); ALL")


def test_a_in_the_nz_format(run):
    a, b = matrix(48, 32), matrix(32, 20, 1)
    found = run(NZ_A, tiling(48, 20, 32), a.reshape(48, 2, 16).swapaxes(0, 1), b, (48, 20))
    np.testing.assert_array_equal(found, times(a, b))


BASIC, SPECIAL = (kernel(f"START(With<{each}>); ALL") for each in ("kBasic", "kSpecial"))


@pytest.mark.parametrize(("body", "shape"), [(BASIC, (32, 48, 40)), (SPECIAL, (16, 32, 20))])
def test_only_the_special_basic_block_takes_its_shape_from_the_config(run, body, shape):
    (m, n, k), a, b = shape, matrix(32, 40), matrix(40, 48, 1)
    expected = np.full((32, 48), np.nan)
    expected[:m, :n] = times(a[:m, :k], b[:k, :n])
    np.testing.assert_array_equal(run(body, tiling(32, 48, 40), a, b, (32, 48)), expected)


def test_norm_reloads_only_the_tiles_that_its_depth_has_no_room_for(run):
    base = tiling(128, 256, 512, baseN=256, baseK=64, depthA1=8)
    none, some, every = (run.time(NORM, base | {"depthB1": depth}) for depth in (2, 6, 8))
    assert every < 0.9 * some < 0.81 * none


def test_the_unit_flag_takes_the_place_of_a_second_buffer_in_l0c(run):
    base = tiling(256, 256, 32, baseM=128, baseN=128, baseK=32)
    assert run.time(NORM, base) == run.time(NORM, base | {"dbL0C": 2}) < run.time(MDL, base)


def finding(run, body, changes, status):
    ones = np.ones(1 << 12, np.float16)
    with pytest.raises(KernelError) as caught:
        run(body, tiling(32, 32, 64, **changes), ones, ones, 1 << 12, (0, 0))
    assert caught.value.measurement.status is status
    return caught.value.measurement.detail


def cases(rows):
    return [pytest.param(kernel(body), changes, text, id=text) for body, changes, text in rows]


MISUSES = [
    (MDL, {"baseM": 24}, "positive multiples of 16"),
    (NORM, {"stepN": 0}, "depthB1 must be positive"),
    (MDL, {"dbL0B": 3}, "must be 1 or 2"),
    (MDL, {"iterateOrder": 2}, "must be 0 or 1"),
    (MDL, {"depthA1": 3}, "depthA1 must be stepM * stepKa"),
    (MDL, {"stepKb": 4}, "depthB1 must be stepN * stepKb"),
    (MDL, {"baseM": 144, "baseK": 128}, "don't fit in L0A"),
    (MDL, {"baseN": 144, "baseK": 128}, "don't fit in L0B"),
    (MDL, {"baseM": 128, "baseN": 144, "dbL0C": 2}, "don't fit in L0C"),
    (NORM, {"depthA1": 1023}, "don't fit in L1"),
    (MDL, {"stepM": 2}, "stepM must be 1 unless"),
    (MDL, {"singleCoreK": 0}, "singleCoreK must be positive"),
    (MDL, {"Kb": 0}, "Ka and Kb must be positive"),
    (MDL, {"Ka": 8}, "narrower than the part"),
    (MDL, {"N": 65536}, "needs intrinsicsCheck"),
    (NZ_A, {"singleCoreM": 24}, "NZ input's original and single-core shapes"),
    (NZ_A, {"M": 16, "baseM": 32}, "shorter than the part"),
    (NZ_A.replace("ALL", "mm.SetTensorA(a, true)"), {}, "to transpose A"),
    ("START(Shared); mm.SetTensorB(b, true)", {}, "to transpose B"),
    ("START(Mdl); mm.SetOrgShape(32, 32, 64, 0)", {}, "SetOrgShape takes a positive"),
    ("START(Mdl); mm.SetTail(-1, -2)", {}, "or -1 to keep one"),
    ("START(Norm); mm.SetTail(-1, -1, 48); ALL", {"singleCoreK": 32}, "and K is larger"),
    ("START(Mdl); mm.SetBias(c)", {}, "needs the tiling's isBias"),
    (BASIC, {"baseK": 32}, "must equal the config's basicM"),
    (BASIC, {"singleCoreM": 24}, "singleCoreM to be a multiple of basicM"),
    ("START(With<kBasic>); mm.SetTail(16, 8)", {}, "singleCoreN to be a multiple of basicN"),
    ("START(Shared); mm.SetTail(32, 32, 65)", {}, "a tail can't exceed"),
    ("START(With<CFG_IBSHARE_NORM>)", {}, "exactly one of A and B"),
    ("Mdl mm; mm.Init(&tiling)", {}, "needs a TPipe"),
    ("Mdl mm; ALL", {}, "before it has a tiling"),
    ("START(Mdl); mm.SetTensorA(a); mm.Iterate()", {}, "needs SetTensorA and SetTensorB"),
    ("START(Mdl); ALL; mm.Iterate()", {}, "or its last tile"),
    ("START(Mdl); INPUTS; mm.Iterate(); mm.SetTail(8); mm.Iterate()", {}, "after a new shape"),
    ("START(Mdl); INPUTS; mm.Iterate(); mm.Iterate()", {}, "never stored"),
    ("START(Mdl); INPUTS; mm.GetTensorC(c)", {}, "no result of Iterate"),
    ("START(Mdl); INPUTS; mm.Iterate(); mm.Iterate(true)", {}, "enPartialSum needs"),
]


@pytest.mark.parametrize(("body", "changes", "message"), cases(MISUSES))
def test_a_misuse_names_the_rule_and_the_kernels_line(run, body, changes, message):
    detail = finding(run, body, changes, Status.HAZARD)
    assert detail.startswith(f"misuse at test.cpp:{line_of(source(), f'{{ {body}; ')}: ")
    assert message in detail


IN_UB = "MatmulType<TPosition::VECOUT, CubeFormat::ND, half>"
UNEMULATED = [
    ("START(With<kIntraBlock>)", {}, "intraBlockPartSum"),
    ("START(With<kConstant>)", {}, "a constant tiling"),
    (f"START(With<CFG_NORM, {IN_UB}>)", {}, "outside global memory"),
    ("START(With<CFG_NORM, Gm<half, CubeFormat::VECTOR>>)", {}, "another format than ND or NZ"),
    ("START(Shared); mm.SetTail(32, 32, 64); ALL", {}, "IBShare, which is for mixed kernels"),
    (MDL, {"shareMode": 1}, "shareMode"),
    (SPECIAL, {"stepM": 2}, "steps are not the tiling's"),
    ("START(Mdl); INPUTS; mm.IterateAll(c, 2)", {}, "atomic max or min"),
    ("START(Mdl); INPUTS; mm.IterateAll(c, 0, true)", {}, "enSequentialWrite"),
    ("START(Mdl); Norm other; other.Init(&tiling)", {}, "given out L0A"),
    ("TPipe p; Mdl m, n; REGIST_MATMUL_OBJ(&p, 0, m, &tiling, n, &tiling)", {}, "several Matmul"),
]


@pytest.mark.parametrize(("body", "changes", "message"), cases(UNEMULATED))
def test_what_is_not_emulated_stops_the_launch(run, body, changes, message):
    detail = finding(run, body, changes, Status.DEVICE_FAULT)
    assert "not emulated at test.cpp:" in detail
    assert message in detail


RACE = kernel(
    "START(Mdl); ALL; DataCopy(LocalTensor<half>(TPosition::A1, 0, 16), a, DataCopyParams(1, 1))"
)


def test_a_race_with_the_object_is_found_as_any_other(run):
    assert "no flag orders them" in finding(run, RACE, {}, Status.HAZARD)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("#define ASCENDC_CUBE_ONLY", "", "client runs on the vector cores"),
        ("Gm<half, CubeFormat::ND, true>", "Gm<int8_t>", "not both half or both bfloat16_t"),
        (
            "Gm<half, CubeFormat::ND, true>",
            "MatmulTypeWithScale<TPosition::GM, TPosition::GM, CubeFormat::ND, half>",
            "MX scales",
        ),
    ],
)
def test_what_is_not_emulated_fails_to_compile(lab, old, new, message):
    text = SOURCE.replace(old, new).replace("CASES", "default: START(Mdl);")
    assert message in lab.compile({"test": text})["test"].error
