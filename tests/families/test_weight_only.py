"""The kernels with narrow weights on the emulator. $TILESWEEP_TEST_SAMPLE draws more of each."""

import os
import random
import subprocess
import sys
from dataclasses import astuple
from pathlib import Path

import pytest

from results.export.exports import SPACE, Caller, build
from support import best, kind, source_of
from tilesweep.backends.ascend.paste import paste_for
from tilesweep.backends.ascend.toolchain.emulator import kernel_toolchain
from tilesweep.core.measurement import Rigour
from tilesweep.core.problem import Problem, Shape
from tilesweep.core.status import Status
from tilesweep.families.candidates import default_kernel, kernel_of
from tilesweep.families.catlass.common import CATLASS
from tilesweep.families.catlass.weight_only import FAMILIES
from tilesweep.families.enumeration import enumerate_tiles
from tilesweep.families.family import Target
from tilesweep.families.tiling import tile
from tilesweep.hardware.chip import find_chip
from tilesweep.toolchain.compiler import find_clang

SAMPLE = int(os.environ.get("TILESWEEP_TEST_SAMPLE", "3"))
CHIP = find_chip("a2")
# Tails on every axis. An axis along which int4 weights are packed takes a multiple of 8.
SHAPES = [(1, 1, 5), (211, 307, 402), (1100, 37, 46), (45, 1100, 37), (17, 19, 8202)]

each_family = pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.name)


def nearest_problem(family, its_kind, m, n, k):
    """Return the problem with N and K raised until the family takes them."""
    if its_kind.op == "w4a8":
        n, k = (n, k + -k % 8) if its_kind.layout.b_transposed else (n + -n % 8, k)
    tested = Problem(its_kind, Shape(1, m, n, k))
    return nearest_problem(family, its_kind, m, n, k + 1) if family.why_not(tested) else tested


def tile_at(family, its_kind, pick):
    """Return the legal tile whose row `pick` chooses, given the tiles' columns."""
    target = Target(CHIP, its_kind.dtype, its_kind.out_dtype)
    columns = enumerate_tiles(family, family.wide, target).columns
    row = pick(columns)
    return {axis: int(column[row]) for axis, column in columns.items()}


@pytest.fixture
def measure(lab, catlass):
    """Build kernels in one batch, and return the measurement of each on each of its problems."""
    toolchain = kernel_toolchain(find_clang(), CHIP, CATLASS, Path(catlass))

    def measure(trials):
        builds = lab.compile({each.name: source_of(each) for each, _ in trials}, toolchain)
        assert [each.error for each in builds.values() if not each.library] == []
        libraries = {name: lab.cache.library_path(x.library) for name, x in builds.items()}
        return [
            lab.supervisor.measure(tested, libraries[each.name], each.name, rigour=Rigour.FINAL)
            for each, tested in trials
        ]

    return measure


def assert_right(measure, trials):
    results = zip(trials, measure(trials), strict=True)
    assert [(x.name, str(on), r.detail) for (x, on), r in results if r.status != Status.OK] == []


@each_family
def test_a_sample_of_the_wide_space_matches_numpy(measure, family):
    draw, trials = random.Random(family.name), []
    # Neighbours in a family's list of kinds differ in layout.
    first = draw.randrange(len(family.kinds))
    for index in range(SAMPLE):
        its_kind = family.kinds[(first + index) % len(family.kinds)]
        axes = tile_at(family, its_kind, lambda columns: draw.randrange(len(columns["l1_m"])))
        drawn = kernel_of(family, its_kind, axes)
        trials += [(drawn, nearest_problem(family, its_kind, *sizes)) for sizes in SHAPES]
    assert_right(measure, trials)


@pytest.mark.long
@each_family
def test_the_longest_tile_along_each_axis_fits_the_vector_cores(measure, family):
    trials = []
    # The last kinds need the most room: bf16 with a bias.
    for its_kind in family.kinds[-3:]:
        for axis in ("l1_m", "l1_n", "l1_k"):
            axes = tile_at(family, its_kind, lambda columns, axis=axis: columns[axis].argmax())
            sizes = (axes[each] + 9 for each in ("l1_m", "l1_n", "l1_k"))
            trials.append(
                (kernel_of(family, its_kind, axes), nearest_problem(family, its_kind, *sizes))
            )
    assert_right(measure, trials)


@each_family
def test_a_core_with_many_tiles_reuses_its_slots(measure, family):
    its_kind = family.kinds[-1]
    small = kernel_of(family, its_kind, {**family.default_tile, **tile(64, 64, 64, 64)})
    shapes = (330, 1100, 30), (330, 1100, 150)
    assert_right(measure, [(small, nearest_problem(family, its_kind, *each)) for each in shapes])


def test_the_source_and_the_declaration_refuse_the_same_shapes(lab, catlass):
    toolchain = kernel_toolchain(find_clang(), CHIP, CATLASS, Path(catlass))
    family, refused = FAMILIES[-1], 0
    for layout in ("rr", "rc"):
        tested = default_kernel(family, kind("w4a8", "int8", layout))
        library = lab.library(tested.name, source_of(tested), toolchain)
        for n, k in (8, 8), (12, 8), (8, 12), (8, 9):
            asked = Problem(tested.kind, Shape(1, 1, n, k))
            assert source_refusal(lab, library, tested.name, asked.shape) == family.why_not(asked)
            refused += bool(family.why_not(asked))
    assert refused == 4


def source_refusal(lab, library, name, shape):
    """Call a kernel's refusal in a process of its own. A worker asks the op first."""
    script = (
        "import ctypes, sys\n"
        "emulator, kernels = map(ctypes.CDLL, sys.argv[1:3])\n"
        "ask = kernels[sys.argv[3] + '_refusal']\n"
        "ask.restype = ctypes.c_char_p\n"
        "print((ask((ctypes.c_int64 * 5)(*map(int, sys.argv[4:]))) or b'').decode())"
    )
    emulator, sizes = lab.cache.library_path(lab.runtime.linked), map(str, astuple(shape))
    command = [sys.executable, "-c", script, emulator, library, name, *sizes]
    return subprocess.check_output(command, text=True).strip() or None


@each_family
def test_no_example_is_offered_for_their_tiles(family):
    assert paste_for(default_kernel(family, family.kinds[0]), "a2") is None


@pytest.mark.long
def test_a_sweeps_export_gives_numpys_result(sweep, catlass, tmp_path):
    workload = tmp_path / "layers.csv"
    workload.write_text(
        "op,dtype,layout,bias,m,n,k\n"
        "w8a16,bf16,rz,true,33,72,200\n"
        "w4a8,int8,rr,false,33,72,201\n"
        "w4a8,int8,rz,false,5,72,4000\n"
    )
    space = SPACE | {"l1_m": [64], "l1_k": [128], "l0_k": [64]}
    keys = {"workload": str(workload), "shapes": None, "space": space, "catlass": catlass}
    folder = sweep(families=[each.name for each in FAMILIES], **keys)
    assert set(best(folder)["family"]) == {each.name for each in FAMILIES}

    build(folder / "export", f"CATLASS_HOME={catlass}")
    caller = Caller(folder / "export")
    caller.run(Problem(kind("w8a16", "bf16", "rz", bias=True), Shape(1, 33, 72, 200)))
    caller.run(Problem(kind("w4a8", "int8", "rr"), Shape(1, 33, 72, 201)))
    caller.run(Problem(kind("w4a8", "int8", "rz"), Shape(1, 5, 72, 4000)))
