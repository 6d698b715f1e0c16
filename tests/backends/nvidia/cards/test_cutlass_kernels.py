"""CUTLASS's real kernels, run on a stand-in card by the interpreter in ptx/, against numpy.

`--draws N` adds N random kernels for each family and instruction set.
"""

import random
import shlex
import shutil
import sys
from collections import namedtuple

import pytest

import cuda_spaces
from backends.nvidia.cards.graphs import check_kernels, in_own_process
from cuda_spaces import FAMILIES, TMA, build, checkout, draw
from cutlass_kernels import ONE_OF_EACH, named
from support import FAKES, kind
from tilesweep.backends.nvidia.toolchain.cuda import find_cuda
from tilesweep.core.errors import UserError
from tilesweep.core.kernel import source_name
from tilesweep.core.problem import Problem, Shape
from tilesweep.core.status import Status
from tilesweep.families.candidates import kernel_of
from tilesweep.families.enumeration import broken_on
from tilesweep.toolchain.compiler import host_compiler

pytestmark = pytest.mark.long

# Few, so that persistent blocks take several tiles, and stream-K has a last wave to share.
SMS = 6
SHAPES = [
    Shape(1, 272, 304, 144),  # Several tiles, with partial ones along each axis.
    Shape(1, 160, 272, 256),  # The same, for a sparse A.
    Shape(3, 32, 80, 256),
    Shape(1, 67, 45, 131),
    Shape(1, 66, 70, 134),
    Shape(1, 1, 528, 72),
    Shape(3, 1, 80, 64),
]
# The first has uneven slices, but would leave the last of many empty, which is refused.
LONG_KS = [Shape(1, 16, 48, 4112), Shape(1, 16, 48, 4080)]

Fault = namedtuple("Fault", "kernel shape status detail")


@pytest.fixture(scope="session")
def draws(request):
    return request.config.getoption("--draws") or pytest.skip("needs --draws")


@pytest.fixture(scope="module")
def interpreter(tmp_path_factory):
    """The toolkit's headers, and a libcudart that has the interpreter."""
    try:
        checkout()
        cuda = find_cuda()
    except UserError as error:
        pytest.skip(str(error))
    if not cuda.release.startswith("13.") or not shutil.which("g++"):
        pytest.skip("the interpreter needs g++, and the headers of CUDA 13")
    folder, run = tmp_path_factory.mktemp("ptx"), host_compiler().run
    flags, includes = ("-std=c++17", "-O2", "-fPIC"), f"-I{FAKES}/cuda/include"
    sources, joined = sorted(FAKES.glob("ptx/*.cpp")), folder / "ptx.o"
    run([*flags, f"-I{cuda.headers}", includes, *sources, "-r", "-nostdlib", "-o", joined])
    library = folder / "libcudart.so.13"
    linking = ("-shared", f"-Wl,-soname,{library.name}", "-o", library)
    run([*flags, includes, FAKES / "cuda/runtime.cpp", joined, *linking])
    return cuda.headers, library


@pytest.fixture
def run(interpreter, machine, monkeypatch):
    """Run kernels on each of the shapes that they take. Return what went wrong.

    If nothing did, each is also replayed from a graph, on the last of its shapes.
    """
    headers, library = interpreter
    shutil.copy(library, machine.home / "lib")
    words = [sys.executable, "-IS", FAKES / "ptx/nvcc.py", machine.home / "bin/nvcc", headers]
    (nvcc := machine.folder / "nvcc").write_text(
        f'#!/bin/sh\nexec {shlex.join(map(str, words))} "$@"\n'
    )
    nvcc.chmod(0o755)
    monkeypatch.setenv("CUDACXX", str(nvcc))

    def run_on(arch, kernels):
        machine.set_cards(f"GPU {arch[2]}.{arch[3]} {SMS} A stand-in")
        runner = machine.runner(timeout_s=60, arch=arch, busy_cards="use")
        names = [kernel.name for kernel in kernels]
        builds = dict(zip(names, build(kernels, arch, machine.folder), strict=True))
        assert {name: each.error for name, each in builds.items() if each.error} == {}
        trials = [(each, problem) for each in kernels for problem in taken(each, runner.chip)]
        assert {kernel.name for kernel, _ in trials} == set(names)

        def case(kernel, problem):
            arguments = FAMILIES[kernel.family].arguments(kernel.axes, problem, runner.chip)
            library = runner.cache.library_path(builds[kernel.name].library)
            return library, source_name(kernel.name), problem, arguments

        def measure(supervisor, trial):
            library, _, problem, arguments = case(*trial)
            return supervisor.measure(problem, library, trial[0].name, arguments)

        results = runner.map(measure, trials)
        print(f"{len(kernels)} kernels, {len(trials)} runs")
        faults = [
            Fault(kernel.name, problem.shape, result.status, result.detail)
            for (kernel, problem), result in zip(trials, results, strict=True)
            if result.status is not Status.OK
        ]
        if not faults:
            cases = {kernel.name: case(kernel, problem) for kernel, problem in trials}
            in_own_process(check_kernels, library, SMS, list(cases.values()))
        return faults

    return run_on


def taken(kernel, gpu):
    family = FAMILIES[kernel.family]
    shapes = SHAPES + LONG_KS * (kernel.axes.get("split_k", 1) > 1)
    for problem in (Problem(kernel.kind, shape) for shape in shapes):
        if not family.why_not(problem) and not broken_on(family, kernel.axes, problem, gpu):
            yield problem


def test_a_kernel_of_each_family_is_right(run):
    assert run("sm80", ONE_OF_EACH) == []


def test_turings_instructions_are_right(run):
    kernels = named(
        "tensorop_f16_s1688gemm_f16_64x64_32x2_nt_align1_warp32x32x32-swizzle4_splitk1",
        "tensorop_i8816gemm_s8_64x64_64x2_tn_align16_warp32x32x64-swizzle1_splitk3",
    )
    assert run("sm75", kernels) == []


@pytest.mark.parametrize(
    ("of", "changes"),
    [
        (kind(), {"tile_m": 128, "tile_n": 112, "stream_k": 1, "split_k": 2}),
        (
            kind(dtype="int8", layout="rc"),
            {"tile_m": 16, "tile_n": 64, "tile_k": 128, "cluster_n": 2, "pingpong": 1},
        ),
    ],
    ids=["stream_k", "swapped"],
)
def test_hoppers_kernels_are_right(run, of, changes):
    family = FAMILIES[TMA]
    assert run("sm90", [kernel_of(family, of, family.default_tile | changes)]) == []


@pytest.mark.parametrize(
    ("right", "slip", "status"),
    [
        ("sizeof(typename Kernel::SharedStorage)", "4096", Status.DEVICE_FAULT),
        ("LayoutA(s.k)", "LayoutA(s.k - 8)", Status.WRONG_RESULT),
    ],
)
def test_a_slip_in_a_source_is_caught(run, monkeypatch, right, slip, status):
    render = cuda_spaces.render
    monkeypatch.setattr(cuda_spaces, "render", lambda *each: render(*each).replace(right, slip))
    name = "tensorop_f16_s16816gemm_f16_64x64_32x3_tn_align8_warp32x32x32-swizzle1_splitk1"
    assert {each.status for each in run("sm80", named(name))} == {status}


@pytest.mark.parametrize(
    ("name", "arch"),
    [
        (name, arch)
        for name, family in FAMILIES.items()
        # Later ones have sm80's instructions.
        for arch in family.archs
        if arch in ("sm75", "sm80") or name == TMA
    ],
)
def test_random_kernels_are_right(draws, run, name, arch):
    rng = random.Random(f"{name} {arch}")
    drawn = [draw(name, arch, rng) for _ in range(draws)]
    assert run(arch, list({source_name(each.name): each for each in drawn}.values())) == []
